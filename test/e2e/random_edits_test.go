//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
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
	"github.com/quartet-serving/quartet/test/stack/light"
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

// A loader starts requests to a service, and returns the function that expects none to have failed.
type loader func(ctx context.Context, stream uint64, via *http.Client, baseURL, model string) (expectLossless func(what string))

func steadily(ctx context.Context, _ uint64, via *http.Client, baseURL, model string) func(string) {
	return harness.StartTraffic(ctx, via, baseURL, model).ExpectLossless
}

// rarely leaves a service time to fall asleep between requests.
func rarely(ctx context.Context, stream uint64, via *http.Client, baseURL, model string) func(string) {
	random, sent := rand.New(rand.NewPCG(stream, harness.Seed())), 0
	waits := &http.Client{Timeout: patient.Timeout, Transport: via.Transport}
	load := harness.StartLoad(ctx, 1, func(ctx context.Context) error {
		if sent++; sent%10 == 0 {
			// The pause is the spec's input, and waits for nothing.
			<-time.After(time.Duration(random.Int64N(int64(30 * time.Second))))
		}
		_, err := light.Request{Model: model, Tokens: 3, Stream: true}.Send(ctx, waits, baseURL)
		return err
	})
	return func(what string) { load.ExpectNoFailure(what) }
}

type shape func(m *lightModel, version string) *fixture.Builder

// editLLM changes a service's shape, its version or one of its traits at a time. Each trait has alternatives.
// It begins with the first shape and the first alternatives.
func editLLM(ctx SpecContext, what string, stream uint64, m *lightModel, load loader, shapes []shape, traits ...[]string) {
	current, version, chosen := 0, 0, make([]string, len(traits))
	for i, alternatives := range traits {
		chosen[i] = alternatives[0]
	}
	build := func() *fixture.Builder {
		b := shapes[current](m, fmt.Sprint("v", version))
		for _, spec := range chosen {
			b = b.Spec(spec)
		}
		return b
	}
	harness.AwaitReady(m.start(build()).service)
	expectLossless := load(ctx, stream, harness.HTTP, harness.URL(m.service), "chat")
	editAtRandom(stream, func(random *rand.Rand) string {
		switch i := random.IntN(len(traits) + 2); i {
		case len(traits):
			version++
		case len(traits) + 1:
			current = (current + 1 + random.IntN(len(shapes)-1)) % len(shapes)
		default:
			others := slices.DeleteFunc(slices.Clone(traits[i]), func(spec string) bool { return spec == chosen[i] })
			chosen[i] = others[random.IntN(len(others))]
		}
		harness.SetSpec(m.service, build())
		return fmt.Sprintf("shape %d, version %d, %.60s", current, version, chosen)
	})
	// Another shape may be one that cannot start.
	current = 0
	harness.SetSpec(m.service, build())
	awaitSettled(m.service)
	expectLossless("random edits of " + what)
}

var _ = Describe(longRunOfEdits, func() {
	BeforeEach(harness.SkipUnlessNamed)
	shapesWith := func(prefill shape) []shape { return []shape{(*lightModel).spec, prefill, (*lightModel).inGroups} }

	DescribeTable("loses no request of an LLM", Label(needs.Whole), func(ctx SpecContext, stream uint64) {
		editLLM(ctx, "an LLM", stream, newLightModel(1, 0), steadily, shapesWith((*lightModel).withPrefill), sizes)
	}, streams)

	DescribeTable("loses no request of an LLM behind Istio", Label(stack.LLMD), func(ctx SpecContext, stream uint64) {
		editLLM(ctx, "an LLM and its scheduler", stream, newLightModel(1, 0), steadily, shapesWith((*lightModel).disaggregated), sizes, schedulers)
	}, streams)

	DescribeTable("loses no request of an LLM that sleeps", Label(needs.Whole), func(ctx SpecContext, stream uint64) {
		const sleeps = "{replicas: null, scaling: {minReplicas: 0, maxReplicas: %d, requests: {idleAfter: 2s}}}"
		scaling := []string{fmt.Sprintf(sleeps, 1), fmt.Sprintf(sleeps, 2), "replicas: 1"}
		editLLM(ctx, "an LLM that sleeps", stream, newLightModel(1, 0), rarely, shapesWith((*lightModel).withPrefill), scaling)
	}, streams)

	DescribeTable("loses no request of a multi-node LLM", Label(needs.Whole), func(ctx SpecContext, stream uint64, gpus int, replicas []string) {
		awaitLWS()
		crashing := func(m *lightModel, version string) *fixture.Builder { return broken(m.inGroups(version)) }
		shapes := []shape{(*lightModel).inGroups, (*lightModel).inGroups, crashing}
		editLLM(ctx, fmt.Sprintf("a multi-node LLM on %d GPUs", gpus), stream, newLightModel(1, gpus), steadily, shapes, replicas)
	},
		Entry("with room", uint64(1), 3, sizes[:2]),
		Entry("without room", uint64(2), 2, []string{"replicas: 2", "{replicas: 2, " + oneUnavailable + "}"}),
	)

	// The light server exits at once, which cuts a transformer's connections. So no predictor restarts behind one.
	version := func(v string) string { return fmt.Sprintf("spec: {predictor: {"+lightRuntime+"}}", v) }
	predictor := []string{version("v2"), version("v3"), "spec: {predictor: {minReplicas: 1}}", "spec: {predictor: {minReplicas: 2}}", "spec: {predictor: {name: a}}", "spec: {predictor: {name: null}}"}
	const class = "metadata: {annotations: {serving.kserve.io/autoscalerClass: %s}}"
	classic := func(what string, load loader, patches ...string) {
		DescribeTable("loses no request of "+what, Label(needs.Whole), func(ctx SpecContext, stream uint64) {
			service := serveClassic(harness.Namespace())
			expectLossless := load(ctx, stream, harness.ViaGateway, harness.URL(service), "m")
			editAtRandom(stream, func(random *rand.Rand) string {
				patch := patches[random.IntN(len(patches))]
				harness.Patch(service, patch)
				return patch
			})
			awaitSettled(service)
			expectLossless("random edits of " + what)
		}, streams)
	}
	transformer := func(more string) string { return "spec: {" + strings.TrimSuffix(starring, "}") + ", " + more + "}}" }
	classic("a predictor and its logger", steadily, slices.Concat(loggers, predictor)...)
	classic("a predictor and its scaler", steadily, append([]string{fmt.Sprintf(class, "requests"), fmt.Sprintf(class, "none")}, predictor...)...)
	const sleeps = `{metadata: {annotations: {serving.kserve.io/autoscalerClass: requests, autoscaling.knative.dev/window: 6s}}, spec: {predictor: {minReplicas: 0}}}`
	classic("a predictor that sleeps", rarely, sleeps, sleeps, sleeps, version("v2"), version("v3"), "spec: {predictor: {minReplicas: 1}}", "spec: {predictor: {name: a}}", "spec: {predictor: {name: null}}")
	classic("a transformer", steadily, "spec: {transformer: null}", transformer("logger: null"), transformer(withLogger))
})
