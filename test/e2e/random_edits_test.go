//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
)

const longRunOfEdits = "The long run of edits"

var (
	// Each of the streams makes other edits from the same seed.
	streams    = []TableEntry{Entry(nil, uint64(1)), Entry(nil, uint64(2))}
	sizes      = []string{"replicas: 1", "replicas: 2", "{replicas: null, scaling: {minReplicas: 1, maxReplicas: 2, requests: {}}}"}
	loggers    = []string{"spec: {predictor: {" + withLogger + "}}", "spec: {predictor: {logger: null}}"}
	schedulers = []string{"{}", "router: {scheduler: " + smallScheduler + "}"}
)

// editAtRandom makes edits at random intervals, so that most interrupt the rollout of an earlier one.
func editAtRandom(stream uint64, edit func(*rand.Rand) string) {
	GinkgoHelper()
	const edits, longestInterval = 15, 16 * time.Second
	random := rand.New(rand.NewPCG(harness.Seed(), stream))
	for range edits {
		By(edit(random))
		// The interval is the spec's input, and waits for nothing.
		<-time.After(time.Duration(random.Int64N(int64(longestInterval))))
	}
}

// awaitSettled waits until a service has rolled out, and the old pods have ended.
func awaitSettled(service *unstructured.Unstructured) {
	GinkgoHelper()
	harness.AwaitCondition(service, "RolledOut", "True", "")
	harness.AwaitReady(service)
	Eventually(harness.Pods).WithArguments(service.GetNamespace()).Should(HaveEach(Satisfy(harness.IsReady)))
}

// editLLM changes one of a service's traits at a time. Each trait has alternatives, of which it begins with the first.
func editLLM(ctx SpecContext, what string, stream uint64, withPrefill func(*lightModel, string) *fixture.Builder, traits ...[]string) {
	m := newLightModel(1, 0)
	shapes := []func(*lightModel, string) *fixture.Builder{(*lightModel).spec, withPrefill, (*lightModel).inGroups}
	shape, version, chosen := 0, 0, make([]string, len(traits))
	for i, alternatives := range traits {
		chosen[i] = alternatives[0]
	}
	build := func() *fixture.Builder {
		b := shapes[shape](m, fmt.Sprint("v", version))
		for _, spec := range chosen {
			b = b.Spec(spec)
		}
		return b
	}
	harness.AwaitReady(m.start(build()).service)
	traffic := m.traffic(ctx)
	editAtRandom(stream, func(random *rand.Rand) string {
		switch i := random.IntN(len(traits) + 2); i {
		case len(traits):
			version++
		case len(traits) + 1:
			shape = (shape + 1 + random.IntN(len(shapes)-1)) % len(shapes)
		default:
			others := slices.DeleteFunc(slices.Clone(traits[i]), func(spec string) bool { return spec == chosen[i] })
			chosen[i] = others[random.IntN(len(others))]
		}
		harness.SetSpec(m.service, build())
		return fmt.Sprintf("shape %d, version %d, %.60s", shape, version, chosen)
	})
	awaitSettled(m.service)
	traffic.ExpectLossless("random edits of " + what)
}

var _ = Describe(longRunOfEdits, func() {
	BeforeEach(harness.SkipUnlessNamed)

	DescribeTable("loses no request of an LLM", Label(needs.Whole), func(ctx SpecContext, stream uint64) {
		editLLM(ctx, "an LLM", stream, (*lightModel).withPrefill, sizes)
	}, streams)

	DescribeTable("loses no request of an LLM behind Istio", Label(stack.LLMD), func(ctx SpecContext, stream uint64) {
		editLLM(ctx, "an LLM and its scheduler", stream, (*lightModel).disaggregated, sizes, schedulers)
	}, streams)

	// The light server exits at once, which cuts a transformer's connections. So no predictor restarts behind one.
	version := func(v string) string { return fmt.Sprintf("spec: {predictor: {"+lightRuntime+"}}", v) }
	predictor := []string{version("v2"), version("v3"), "spec: {predictor: {minReplicas: 1}}", "spec: {predictor: {minReplicas: 2}}", "spec: {predictor: {name: a}}", "spec: {predictor: {name: null}}"}
	const class = "metadata: {annotations: {serving.kserve.io/autoscalerClass: %s}}"
	classic := func(what string, patches ...string) {
		DescribeTable("loses no request of "+what, Label(needs.Whole), func(ctx SpecContext, stream uint64) {
			service := serveClassic(harness.Namespace())
			traffic := classicTraffic(ctx, service)
			editAtRandom(stream, func(random *rand.Rand) string {
				patch := patches[random.IntN(len(patches))]
				harness.Patch(service, patch)
				return patch
			})
			awaitSettled(service)
			traffic.ExpectLossless("random edits of " + what)
		}, streams)
	}
	transformer := func(more string) string { return "spec: {" + strings.TrimSuffix(starring, "}") + ", " + more + "}}" }
	classic("a predictor and its logger", slices.Concat(loggers, predictor)...)
	classic("a predictor and its scaler", append([]string{fmt.Sprintf(class, "requests"), fmt.Sprintf(class, "none")}, predictor...)...)
	classic("a transformer", "spec: {transformer: null}", transformer("logger: null"), transformer(withLogger))
})
