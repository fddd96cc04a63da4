// Package llm_test checks what workload-controller and router-controller promise together.
package llm_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestLLM(t *testing.T) { testenv.RunSpecs(t, "workload-controller with router-controller") }

var (
	env              *testenv.Env
	workload, router *testenv.Process
	ns               string
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI))
	env.CreateDefaultGateway()
	workload, router = env.Run(testenv.WorkloadController), env.Run(testenv.RouterController)
})

var _ = BeforeEach(func() { ns = env.Namespace() })

func deployment() *unstructured.Unstructured { return fixture.Deployment.Named(ns, "chat-kserve") }

func route() *unstructured.Unstructured { return fixture.HTTPRoute.Named(ns, "chat-kserve-route") }

// bringUp plays the Deployment controller and the gateway.
func bringUp(service *unstructured.Unstructured) {
	GinkgoHelper()
	env.MarkAvailable(deployment())
	env.Accept(route())
	env.AwaitCondition(service, "Ready", "True", "")
}

const newArgument = "spec: {template: {containers: [{name: main, args: [--new]}]}}"

func heldConfig() *fixture.Builder {
	return fixture.LLMConfig(ns, "base").Annotation("quartet.serving.kserve.io/updates", "Held")
}

// settle plays the Deployment controller until Quartet's controllers have nothing left to change.
func settle() {
	GinkgoHelper()
	Eventually(func() (behind []string) {
		testenv.AwaitIdle(workload, router)
		for _, d := range env.List(fixture.Deployment, ns) {
			if observed, _, _ := unstructured.NestedInt64(d.Object, "status", "observedGeneration"); observed != d.GetGeneration() {
				behind = append(behind, d.GetName())
				env.MarkAvailable(&d)
			}
		}
		return behind
	}).Should(BeEmpty())
}
