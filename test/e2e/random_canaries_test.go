//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
)

// member is a service of the routing group chat. Its service is nil while it does not exist.
type member struct {
	*lightModel
	weight, version int
	stopped         bool
	// trait is merged over its spec.
	trait string
}

func (m *member) build() *fixture.Builder {
	return m.spec(fmt.Sprint(m.name, m.version)).Spec("router: {route: {group: chat, weight: %d}}", m.weight).Spec(m.trait)
}

// carries reports whether the member can take all of the group's requests, once it is Ready.
func (m *member) carries() bool { return m.service != nil && !m.stopped && m.weight > 0 }

// editGroup changes one member at a time. Before one gives up its share, another is Ready to take it.
func editGroup(ctx SpecContext, what string, stream uint64, traits ...string) {
	var members []*member
	ns := harness.Namespace()
	for _, name := range []string{"a", "b", "c"} {
		members = append(members, &member{lightModel: &lightModel{namespace: ns, name: name, replicas: 1}, weight: 50, trait: traits[0]})
	}
	first := members[1]
	harness.AwaitReady(first.start(first.build()).service)
	traffic := harness.StartTraffic(ctx, harness.HTTP, groupURL(first.service), "chat")
	editAtRandom(stream, func(random *rand.Rand) string {
		m := members[random.IntN(len(members))]
		heir := slices.IndexFunc(members, func(other *member) bool { return other != m && other.carries() })
		edit := random.IntN(6)
		switch {
		case m.service == nil:
			m.stopped = false
			m.start(m.build())
			return "creating " + m.name
		case m.stopped && edit > 0:
			m.stopped = false
			harness.Resume(m.service)
			return "resuming " + m.name
		case edit < 3 && heir >= 0:
			harness.AwaitReady(members[heir].service)
			return m.giveUpShare(edit)
		case edit == 3:
			m.weight = 1 + random.IntN(100)
		case edit == 4:
			m.version++
		default:
			m.trait = traits[random.IntN(len(traits))]
		}
		harness.SetSpec(m.service, m.build())
		return fmt.Sprintf("%s: weight %d, version %d, %.60s", m.name, m.weight, m.version, m.trait)
	})
	for _, m := range members {
		if m.service != nil && !m.stopped {
			awaitSettled(m.service)
		}
	}
	traffic.ExpectLossless("random edits of " + what)
}

func (m *member) giveUpShare(how int) string {
	switch how {
	case 0:
		harness.Kubectl("delete", "llmisvc", m.name, "--namespace", m.namespace, "--timeout=2m")
		m.service = nil
		return "deleting " + m.name
	case 1:
		m.stopped = true
		harness.Stop(m.service)
		return "stopping " + m.name
	}
	m.weight = 0
	harness.SetSpec(m.service, m.build())
	return "taking the weight of " + m.name
}

// variant is the stable predictor of an InferenceService, or a canary.
type variant struct {
	name             string
	version, percent int
}

func (v variant) predictor() string {
	return fmt.Sprintf("name: %s, "+lightRuntime, v.name, fmt.Sprint("v", v.version))
}

// editCanaries adds, changes, removes and promotes canaries.
// Between those edits it makes others, which are the patches in turn.
func editCanaries(ctx SpecContext, stream uint64, patches ...string) {
	service := serveClassic(harness.Namespace())
	traffic := classicTraffic(ctx, service)
	stable, version, replicas := variant{name: "null", version: 1}, 1, 1
	var canaries []variant
	editAtRandom(stream, func(random *rand.Rand) string {
		if random.IntN(3) == 0 {
			patch := patches[0]
			patches = append(slices.Clone(patches[1:]), patch)
			harness.Patch(service, patch)
			return patch
		}
		version++
		name := []string{"a", "b", "c"}[random.IntN(3)]
		i, edit := slices.IndexFunc(canaries, func(c variant) bool { return c.name == name }), random.IntN(4)
		switch {
		case name == stable.name && edit < 2:
			stable.version = version
		case name == stable.name:
			replicas = 3 - replicas
		case i < 0:
			canaries = append(canaries, variant{name, version, 30})
		case edit == 0:
			canaries[i].version = version
		case edit == 1:
			canaries = slices.Delete(canaries, i, i+1)
		default:
			stable = canaries[i]
			canaries = slices.Delete(canaries, i, i+1)
		}
		var entries []string
		for _, c := range canaries {
			entries = append(entries, fmt.Sprintf("{trafficPercent: %d, predictor: {%s}}", c.percent, c.predictor()))
		}
		harness.Patch(service, "spec: {predictor: {minReplicas: %d, %s}, canary: [%s]}", replicas, stable.predictor(), strings.Join(entries, ", "))
		return fmt.Sprintf("%d of %v, with the canaries %v", replicas, stable, canaries)
	})
	awaitSettled(service)
	traffic.ExpectLossless("random edits of an InferenceService's canaries")
}

var _ = Describe(longRunOfEdits, func() {
	BeforeEach(harness.SkipUnlessNamed)

	DescribeTable("loses no request of a routing group", Label(needs.Whole), func(ctx SpecContext, stream uint64) {
		editGroup(ctx, "a routing group", stream, append([]string{withWorkers}, sizes...)...)
	}, streams, Entry(nil, uint64(3)), Entry(nil, uint64(4)))

	DescribeTable("loses no request of a routing group behind Istio", Label(stack.LLMD), func(ctx SpecContext, stream uint64) {
		editGroup(ctx, "a routing group and its schedulers", stream, schedulers...)
	}, streams)

	It("loses no request of an InferenceService with canaries", Label(needs.Whole), Serial, func(ctx SpecContext) {
		configureIngress(`{"enableGatewayApi": true}`)
		editCanaries(ctx, 1, loggers...)
	})
})
