// Package llm_test checks what workload-controller and router-controller promise together.
package llm_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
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
