package health_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// listUnreadyPod gives a Service the EndpointSlice that Kubernetes would while its pod starts.
func listUnreadyPod(name string) *discoveryv1.EndpointSlice {
	GinkgoHelper()
	service := testenv.Await[corev1.Service](env, ns, name)
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: ns, Name: name + "-x", Labels: labels.Merge(service.Labels, labels.Set{discoveryv1.LabelServiceName: name})},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{"10.0.0.1"}, Conditions: discoveryv1.EndpointConditions{Ready: new(false)}}},
	}
	env.Create(slice)
	awaitIdle()
	return slice
}

func markListed(slice *discoveryv1.EndpointSlice) {
	GinkgoHelper()
	env.Update(slice, func() { slice.Endpoints[0].Conditions.Ready = new(true) })
}

// awaitRetries waits until a controller has looked at a service several times, and so has seen the last change.
func awaitRetries(controller *testenv.Process) {
	GinkgoHelper()
	Eventually(controller.Reconciles).Should(BeNumerically(">=", controller.Reconciles()+3))
}

var _ = Describe("A ready pod that its Service's EndpointSlices do not list yet", func() {
	DescribeTable("does not make a service Ready", func(build func() *fixture.Builder, kubeService string, controller **testenv.Process) {
		service := build().Obj()
		env.Create(service)
		slice := listUnreadyPod(kubeService)
		markAllAvailable()
		awaitRetries(*controller)
		env.Get(service)
		Expect(service).To(testenv.HaveCondition("Ready", "False", ""))

		markListed(slice)
		env.AwaitCondition(service, "Ready", "True", "")
	},
		Entry("in a model's Deployment", llm, "m-kserve-workload-svc", &workload),
		Entry("in a LeaderWorkerSet", llmOnTwoNodes, "m-kserve-workload-svc", &workload),
		Entry("in a scheduler", llmWithScheduler, "m-epp-service", &router),
		Entry("in a predictor", isvc, "m-predictor", &classic),
	)

	It("gets no requests", func() {
		backend := func() string {
			return testenv.Await[networkingv1.Ingress](env, ns, "m").Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name
		}
		service := serve(isvc())
		markListed(listUnreadyPod("m-predictor"))
		env.Patch(service, `spec: {transformer: {containers: [{image: transformer:1}]}}`)
		slice := listUnreadyPod("m-transformer")
		markAllAvailable()
		awaitRetries(classic)
		Expect(backend()).To(Equal("m-predictor"))

		markListed(slice)
		Eventually(backend).Should(Equal("m-transformer"))
	})

	It("holds a service up for a limited time, and only once", func() {
		service := isvc().Obj()
		env.Create(service)
		listUnreadyPod("m-predictor")
		markAllAvailable()
		Eventually(env.Object(service)).WithTimeout(time.Minute).Should(testenv.HaveCondition("Ready", "True", ""))

		awaitIdle()
		before := classic.Reconciles()
		env.Patch(service, `spec: {predictor: {maxReplicas: 3}}`)
		Eventually(env.Object(fixture.HorizontalPodAutoscaler.Named(ns, "m-predictor"))).Should(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("maxReplicas", int64(3)))))
		Expect(classic.Reconciles() - before).To(BeNumerically("<", 10))
	})

	It("does not hold up a stop", func() {
		service := isvc().Obj()
		env.Create(service)
		listUnreadyPod("m-predictor")
		markAllAvailable()
		awaitRetries(classic)
		before := classic.Reconciles()
		env.StopService(service)
		env.AwaitGone(fixture.Deployment.Named(ns, "m-predictor"))
		Expect(classic.Reconciles() - before).To(BeNumerically("<", 20))
	})
})
