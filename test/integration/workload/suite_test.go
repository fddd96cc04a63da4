// Package workload_test runs workload-controller alone, so every spec also shows that it needs no other component.
package workload_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestWorkload(t *testing.T) { testenv.RunSpecs(t, "workload-controller") }

var (
	env        *testenv.Env
	controller *testenv.Process
	// ns is a new namespace for each spec, in which the service is called chat.
	ns string
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.LeaderWorkerSet, testenv.KEDA, testenv.InferencePool))
	// A restart then need not wait for an election.
	controller = env.Run(testenv.WorkloadController, "--leader-elect=false")
})

var _ = BeforeEach(func() { ns = env.Namespace() })

const multiNode = `{parallelism: {data: 2, dataLocal: 1, tensor: 1}, worker: {containers: [{name: main}]}}`

func chat() *fixture.Builder { return fixture.LLMService(ns, "chat") }

func child(kind fixture.Kind, suffix string) *unstructured.Unstructured {
	return kind.Named(ns, "chat"+suffix)
}

func create(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	obj := b.Obj()
	env.Create(obj)
	return obj
}

// serve creates a single-node service and brings it up.
func serve(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := create(b)
	env.MarkAvailable(fixture.Deployment.Named(ns, service.GetName()+"-kserve"))
	env.AwaitCondition(service, "Ready", "True", "")
	return service
}

func deployment() *appsv1.Deployment {
	GinkgoHelper()
	return testenv.Await[appsv1.Deployment](env, ns, "chat-kserve")
}

func template() corev1.PodTemplateSpec { return deployment().Spec.Template }

func server() corev1.Container { return template().Spec.Containers[0] }

func script() string { return strings.Join(server().Command, " ") }

func statusOf(service *unstructured.Unstructured) v1alpha2.LLMInferenceServiceStatus {
	GinkgoHelper()
	env.Get(service)
	return testenv.As[v1alpha2.LLMInferenceService](service).Status
}

func expectNoCondition(service *unstructured.Unstructured, conditionType string) {
	GinkgoHelper()
	Eventually(env.Object(service)).Should(WithTransform(testenv.Conditions, Not(ContainElement(HaveField("Type", conditionType)))))
}

// writesDuring returns what the controller writes in the namespace because of an action.
func writesDuring(action func()) testenv.Requests {
	GinkgoHelper()
	controller.AwaitIdle()
	controller.ResetRequests()
	action()
	controller.AwaitIdle()
	return controller.Requests().In(ns).Writes()
}
