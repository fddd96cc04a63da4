// Package health_test checks that both kinds of service report their workloads and routes by the same rules.
package health_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestHealth(t *testing.T) { testenv.RunSpecs(t, "health") }

var (
	env                       *testenv.Env
	workload, router, classic *testenv.Process
	// ns is a new namespace for each spec, in which the service is called m.
	ns string
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool, testenv.LeaderWorkerSet))
	env.CreateDefaultGateway()
	workload, router, classic = env.Run(testenv.WorkloadController), env.Run(testenv.RouterController), env.Run(testenv.ISVCController)
})

var _ = BeforeEach(func() { ns = env.Namespace() })

func llm() *fixture.Builder { return fixture.LLMService(ns, "m") }

func llmWithScheduler() *fixture.Builder { return llm().Spec(`router: {scheduler: {}}`) }

func llmOnTwoNodes() *fixture.Builder {
	return llm().Spec(`{parallelism: {data: 2, dataLocal: 1, tensor: 1}, worker: {containers: [{name: main}]}}`)
}

func isvc() *fixture.Builder {
	return fixture.New(fixture.InferenceService, ns, "m").Spec(`predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris"}}`)
}

func awaitIdle() {
	GinkgoHelper()
	testenv.AwaitIdle(workload, router, classic)
}

// start creates a service, and reports each of its workloads available.
func start(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := b.Obj()
	env.Create(service)
	env.AwaitCondition(service, "Ready", "False", "")
	awaitIdle()
	markAllAvailable()
	return service
}

func markAllAvailable() {
	GinkgoHelper()
	for _, w := range append(env.List(fixture.Deployment, ns), env.List(fixture.LeaderWorkerSet, ns)...) {
		env.MarkAvailable(&w)
	}
}

// serve starts a service whose routes need no gateway, and waits until it is Ready.
func serve(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := start(b)
	env.AwaitCondition(service, "Ready", "True", "")
	return service
}

// warnings leaves out those of the API server, which are about Kubernetes Services.
func warnings() (notes []string) {
	for _, event := range env.List(fixture.Event, ns) {
		kind, _, _ := unstructured.NestedString(event.Object, "regarding", "kind")
		if event.Object["type"] == "Warning" && kind != "Service" {
			notes = append(notes, fmt.Sprint(event.Object["reason"], " ", event.Object["note"]))
		}
	}
	return notes
}
