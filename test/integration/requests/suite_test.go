// Package requests_test checks scaling on requests for both kinds, with real controllers and real activators.
package requests_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/test/activators"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestRequests(t *testing.T) { testenv.RunSpecs(t, "scaling on requests") }

var (
	env                       *testenv.Env
	workload, router, classic *testenv.Process
	// vllm is the address of a server with vLLM's metrics and no load, and plain of one with no metrics.
	vllm, plain string
	ns          string
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.LeaderWorkerSet), testenv.WithValues("config: {ingress: {enableGatewayApi: true}}"))
	env.CreateDefaultGateway()
	workload, router, classic = env.Run(testenv.WorkloadController), env.Run(testenv.RouterController), env.Run(testenv.ISVCController)
	serve := func(text string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
		DeferCleanup(server.Close)
		return server.Listener.Addr().String()
	}
	vllm = serve("vllm:num_requests_running 0\nvllm:num_requests_waiting 0\nvllm:prompt_tokens_total 0\nvllm:generation_tokens_total 0\n")
	plain = serve("")
})

var _ = BeforeEach(func() { ns = env.Namespace() })

const sleeps = "scaling: {minReplicas: 0, maxReplicas: 2, requests: {idleAfter: 1s}}"

func llm() *fixture.Builder { return fixture.LLMService(ns, "m").Spec(sleeps) }

func isvc(name string) *fixture.Builder {
	return fixture.New(fixture.InferenceService, ns, name).Spec("predictor: {containers: [{name: kserve-container, image: server}]}")
}

func create(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := b.Obj()
	env.Create(service)
	return service
}

// model is a workload and its activator.
type model struct {
	*activators.Activator
	workload *unstructured.Unstructured
	server   string
	starts   int
}

// run starts an activator, and the first pod of its workload.
func run(ctx context.Context, workload *unstructured.Unstructured, activator, server string) *model {
	GinkgoHelper()
	m := &model{Activator: activators.Start(ctx, env, ns, activator), workload: workload, server: server}
	m.startPod()
	return m
}

func runDeployment(ctx context.Context, name, server string) *model {
	GinkgoHelper()
	return run(ctx, fixture.Deployment.Named(ns, name), name+"-activator", server)
}

func replicasOf(workload *unstructured.Unstructured) func() int64 {
	return func() int64 {
		env.Await(workload)
		replicas, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
		return replicas
	}
}

// startPod waits for a replica to be wanted, and makes it ready.
func (m *model) startPod() {
	GinkgoHelper()
	Eventually(replicasOf(m.workload)).Should(BeEquivalentTo(1))
	m.starts++
	m.SetModel(fmt.Sprint("model-", m.starts), m.server)
	env.MarkAvailable(m.workload)
}

// awaitSleep plays the Deployment controller, also for an activator that joins a pool.
func (m *model) awaitSleep() {
	GinkgoHelper()
	Eventually(func() int64 {
		if env.Get(m.Deployment); m.Deployment.Status.ObservedGeneration < m.Deployment.Generation {
			env.MarkAvailable(m.Deployment)
		}
		return replicasOf(m.workload)()
	}).Should(BeZero())
	m.SetModel("", "")
	env.MarkAvailable(m.workload)
}

// expectToDrain waits for the activator's removal, in which its pod can forward requests for as long as it exists.
func (m *model) expectToDrain(controller *testenv.Process) {
	GinkgoHelper()
	name := m.Deployment.Name
	needed := []client.Object{fixture.Lease.Named(ns, name), fixture.Role.Named(ns, name), fixture.Service.Named(ns, name+"-pods")}
	env.AwaitGone(m.Deployment)
	controller.AwaitIdle()
	Expect(needed).To(HaveEach(Satisfy(env.Exists)))
	Eventually(m.ask()).Should(Receive(Equal(http.StatusOK)))
	env.Delete(m.Pod)
	env.AwaitGone(needed...)
}

// ask sends a request in the background, and yields its status.
func (m *model) ask() <-chan int {
	status := make(chan int, 1)
	go func() {
		if response, err := http.Post(m.URL+"/v1/completions", "application/json", nil); err == nil {
			response.Body.Close()
			status <- response.StatusCode
		}
	}()
	return status
}

// leadsToActivator reports whether the workload Service selects the activator, and not the model.
func leadsToActivator() bool {
	return testenv.Await[corev1.Service](env, ns, workloadService).Spec.Selector[activation.Label] != ""
}

func lacks(conditionType string) OmegaMatcher {
	return WithTransform(testenv.Conditions, Not(ContainElement(HaveField("Type", conditionType))))
}
