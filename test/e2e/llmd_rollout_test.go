//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/stack/vllm"
)

// askOrStream returns a request for one token from the model chat, of which every other is a stream.
func askOrStream(baseURL string) func(context.Context) error {
	var sent atomic.Int64
	return func(ctx context.Context) error {
		stream := sent.Add(1)%2 == 0
		body := fmt.Sprintf(`{"model": "chat", "prompt": "Monday, Tuesday, Wednesday,", "max_tokens": 1, "temperature": 0, "stream": %t}`, stream)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/v1/completions", strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := keepAlive.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if text := string(answer); err == nil && (!strings.Contains(text, " Thursday") || stream != strings.Contains(text, "data: [DONE]")) {
			err = fmt.Errorf("POST %s: %s: %s", request.URL, response.Status, text)
		}
		return err
	}
}

// These specs share their services, and start vLLM three times in all.
var _ = Describe("Changing a running vLLM behind Istio", Label(stack.LLMD), Ordered, ContinueOnFailure, func() {
	var (
		ns     string
		stable *unstructured.Unstructured
	)
	member := func(name string, weight int) *fixture.Builder {
		return harness.VLLMService(ns, name, vllm.SchedulerConfig).Scheduler().Spec("{model: {name: chat}, router: {route: {group: chat, weight: %d}}}", weight)
	}

	BeforeAll(func() {
		ns = harness.Namespace()
		stable = member("chat-v2", 50).Obj()
		harness.Create(stable)
		harness.AwaitServing(stable)
	})

	It("loses no request in an edit", func(ctx SpecContext) {
		load := harness.StartLoad(ctx, 1, askOrStream(harness.URL(stable)))
		harness.Patch(stable, `spec: {template: {containers: [{name: main, env: [{name: EDIT, value: "1"}]}]}}`)
		harness.AwaitServing(stable)
		harness.AwaitRolledOut(stable, 2)
		load.ExpectNoFailure("an edit of one vLLM replica")
	})

	It("loses no request in a canary, from creation to promotion", func(ctx SpecContext) {
		load, canary := harness.StartLoad(ctx, 1, askOrStream(groupURL(stable))), member("chat-v1", 50).Obj()
		harness.Create(canary)
		promote(stable, canary, func() {
			harness.AwaitServing(canary)
			pod := harness.Pods(ns, client.MatchingLabels{llm.LabelName: "chat-v1", llm.LabelServing: llm.Serving})[0]
			Eventually(func() float64 { return harness.PodMetrics(pod, "8000").Sum("vllm:request_success_total") }).Should(BeNumerically(">", 2))
		})
		harness.AwaitRolledOut(canary, 2)
		load.ExpectNoFailure("a vLLM canary, from creation to promotion")
	})
})

const smallScheduler = "{template: {containers: [{name: main, args: [--refresh-metrics-interval=500ms], resources: {requests: {cpu: 10m, memory: 128Mi}}}]}}"

var _ = Describe("Changing a running light server behind llm-d and Istio", Label(stack.LLMD), func() {
	// A model takes longer to start than a picker does.
	picked := func(b *fixture.Builder) *fixture.Builder {
		return withPod(b, "containers: [{name: main, env: [{name: START_DELAY, value: 20s}]}]").BaseRefs(vllm.SchedulerConfig).Scheduler()
	}

	It("loses no request when prefill is added with one spare GPU", func(ctx SpecContext) {
		m := newLightModel(1, 2)
		harness.AwaitRolledOut(m.start(picked(m.spec("v1"))).service, 2)
		m.change(ctx, "adding prefill with one spare GPU, with llm-d's picker and sidecar", picked(m.prefillTakesGPU(m.disaggregated("v2"))), "v2", 3)
	})

	It("loses no request while prefill comes and goes", func(ctx SpecContext) {
		m := newLightModel(1, 0)
		harness.AwaitRolledOut(m.start(picked(m.spec("v1"))).service, 2)
		m.change(ctx, "adding prefill, with llm-d's picker and sidecar", picked(m.disaggregated("v2")), "v2", 3)
		m.change(ctx, "removing prefill, with llm-d's picker and sidecar", picked(m.spec("v3")), "v3", 2)
	})

	It("loses no request while a scheduler comes and goes", func(ctx SpecContext) {
		m := newLightModel(1, 0)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 1)
		log := followAccessLog(ctx, m.service)
		change := func(what, scheduler string, pods int, picked OmegaMatcher) {
			By(what)
			traffic := m.traffic(ctx)
			harness.Patch(m.service, "spec: {router: {scheduler: %s}}", scheduler)
			harness.AwaitRolledOut(m.service, pods)
			Eventually(log.next).WithArguments(ctx).Should(And(Not(BeEmpty()), HaveEach(HaveField("Picked", picked))))
			traffic.ExpectLossless(what)
		}
		// The second time, the service is known to be on the v1 pool.
		for _, nth := range []string{"first", "second"} {
			change("adding a scheduler for the "+nth+" time", smallScheduler, 2, Not(BeEmpty()))
			// This answer outlasts the pool and the picker's Deployment.
			long := sleeper{service: m.service, url: harness.URL(m.service), client: patient}.askLater(ctx, 1500)
			change("removing it", "null", 1, BeEmpty())
			Expect(<-long).To(Succeed())
			harness.AwaitGone(fixture.Service.Named(m.namespace, "chat-epp-service"))
		}
	})
})
