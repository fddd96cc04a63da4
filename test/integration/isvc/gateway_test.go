package isvc_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const useGateway = `{"enableGatewayApi": true}`

func route(name string) *gatewayv1.HTTPRoute {
	GinkgoHelper()
	return testenv.Await[gatewayv1.HTTPRoute](env, ns, name)
}

func weights(name string) (words []string) {
	GinkgoHelper()
	for _, backend := range route(name).Spec.Rules[0].BackendRefs {
		words = append(words, fmt.Sprintf("%s=%d", backend.Name, *backend.Weight))
	}
	return words
}

// serveByGateway is serve for a service named m that has only a predictor.
func serveByGateway(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := create(b)
	markAvailable("m-predictor")
	env.Accept(route("m-predictor"), route("m"))
	env.AwaitCondition(service, "Ready", "True", "")
	return service
}

var _ = Describe("HTTPRoutes", func() {
	It("are ready only once their own Gateway has accepted each", func() {
		env.SetConfig("ingress", useGateway)
		service := create(sklearn("m").Spec(withTransformer))
		markAvailable("m-predictor")
		env.Accept(route("m-predictor"))
		env.AwaitCondition(service, "IngressReady", "False", "Transformer Deployment NotReady")
		Expect(env.List(fixture.HTTPRoute, ns)).To(HaveLen(1))

		markAvailable("m-transformer")
		env.AwaitCondition(service, "Ready", "False", "ParentStatusNotAvailable", "Gateway kserve/kserve-ingress-gateway", "m-transformer")
		env.Accept(route("m-transformer"))
		env.Refuse(route("m"), testenv.Refusal{Condition: "Accepted", Reason: "NotAllowedByListeners", Message: "no listener admits it"})
		env.AwaitCondition(service, "Ready", "False", "NotAllowedByListeners", "InferenceService no listener admits it")
		Expect(statusOf(service).URL).To(BeEmpty())

		env.Accept(route("m"))
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(statusOf(service).URL).To(Equal("http://" + host("m")))
		Expect(weights("m")).To(Equal([]string{"m-transformer=1"}))
	})

	It("move to the Gateway that the service names, whose word is then needed", func() {
		env.SetConfig("ingress", useGateway)
		service := serveByGateway(sklearn("m"))
		env.Annotate(service, "serving.kserve.io/gateway", "tenant")
		env.AwaitCondition(service, "Ready", "False", "ParentStatusNotAvailable", "Gateway "+ns+"/tenant")
		Expect(route("m").Spec.ParentRefs).To(ConsistOf(HaveField("Name", BeEquivalentTo("tenant"))))
	})

	It("can do without regular expressions and timeouts", func() {
		env.SetConfig("ingress", `{"enableGatewayApi": true, "disableHTTPRouteTimeout": true, "ingressDomain": "example.com", "pathTemplate": "/{{.Namespace}}/{{.Name}}"}`)
		create(custom("m", `ports: [{name: web, containerPort: 8080}, {name: grpc, containerPort: 9000}]`).Spec(withExplainer))
		markAvailable("m-predictor", "m-explainer")
		Expect(route("m").Spec.Rules).To(HaveLen(3))
		for _, name := range []string{"m", "m-predictor", "m-explainer", "m-path"} {
			Expect(route(name).Spec.Rules).To(HaveEach(And(HaveField("Timeouts", BeNil()), HaveField("Matches", HaveEach(And(
				HaveField("Headers", BeEmpty()), HaveField("Path.Type", HaveValue(BeElementOf(gatewayv1.PathMatchPathPrefix, gatewayv1.PathMatchExact)))))))))
		}
	})

	It("leave a service Ready while a new path waits for the gateway", func() {
		env.SetConfig("ingress", useGateway)
		service := serveByGateway(sklearn("m"))
		env.SetConfig("ingress", `{"enableGatewayApi": true, "ingressDomain": "example.com", "pathTemplate": "/{{.Namespace}}/{{.Name}}"}`)
		route("m-path")
		controller.AwaitIdle()
		Expect(env.Object(service)()).To(testenv.HaveCondition("Ready", "True", ""))
	})

	It("replace the Ingress once they are accepted, and lose a host that the ConfigMap drops", func() {
		service := serve(sklearn("m"))
		env.SetConfig("ingress", `{"enableGatewayApi": true, "additionalIngressDomains": ["example.org"]}`)
		env.AwaitCondition(service, "IngressReady", "True", "ParentStatusNotAvailable", "The Ingress serves")
		Expect(service).To(testenv.HaveCondition("Ready", "True", ""))
		Expect(env.Exists(fixture.Ingress.Named(ns, "m"))).To(BeTrue())
		env.Accept(route("m"), route("m-predictor"))
		env.AwaitGone(fixture.Ingress.Named(ns, "m"))
		Expect(route("m").Spec.Hostnames).To(ConsistOf(BeEquivalentTo(host("m")), BeEquivalentTo("m-"+ns+".example.org")))
		env.SetConfig("ingress", useGateway)
		Eventually(route).WithArguments("m").Should(HaveField("Spec.Hostnames", HaveLen(1)))
	})
})

var _ = Describe("A canary", func() {
	const canary = `
		predictor: {minReplicas: 4}
		canary: [{trafficPercent: %d, predictor: {name: v2, model: {modelFormat: {name: sklearn}, storageUri: "s3://models/v2"}}}]`

	It("degrades the service if it crashes after it has rolled out", func() {
		env.SetConfig("ingress", useGateway)
		service := serveByGateway(sklearn("m").Spec(canary, 25))
		markAvailable("m-v2-predictor")
		env.AwaitCondition(service, "CanaryPredictorReady", "True", "")

		env.CreatePod(deployment("m-v2-predictor"), corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "kserve-container", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		}}})
		env.MarkFailing(deployment("m-v2-predictor"), "", "")
		env.AwaitCondition(service, "WorkloadDegraded", "True", "CrashLoop", "m-v2-predictor")
		Expect(service).To(testenv.HaveCondition("Ready", "True", ""))
	})

	It("gets its share once ready, and is reweighted and promoted without a restart", func() {
		env.SetConfig("ingress", useGateway)
		service := serveByGateway(sklearn("m").Spec(canary, 25))
		Expect(service).To(testenv.HaveCondition("CanaryPredictorReady", "False", "CanariesNotReady", "v2"))
		Expect(weights("m")).To(Equal([]string{"m-predictor=1"}))
		stable, trial := template("m-predictor"), template("m-v2-predictor")

		markAvailable("m-v2-predictor")
		env.AwaitCondition(service, "CanaryPredictorReady", "True", "AllCanariesReady")
		Expect(weights("m")).To(Equal([]string{"m-predictor=75", "m-v2-predictor=25"}))
		Expect(*hpa("m-predictor").Spec.MinReplicas).To(BeEquivalentTo(3))
		Expect(statusOf(service).CanaryStatuses).To(Equal([]v1beta1.CanaryStatus{{Name: "v2", Ready: true, TrafficPercent: 25}}))

		env.Patch(service, "spec: {canary: [{trafficPercent: 50, predictor: {name: v2, model: {modelFormat: {name: sklearn}, storageUri: 's3://models/v2'}}}]}")
		Eventually(weights).WithArguments("m").Should(Equal([]string{"m-predictor=50", "m-v2-predictor=50"}))
		Expect(*deployment("m-v2-predictor").Spec.Replicas).To(BeEquivalentTo(2))
		Expect(template("m-predictor")).To(Equal(stable))

		env.Patch(service, `spec: {canary: null, predictor: {name: v2, model: {storageUri: "s3://models/v2"}}}`)
		Eventually(deployment).WithArguments("m-v2-predictor").Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(4))))
		markAvailable("m-v2-predictor")
		Eventually(childrenLeft).Should(ConsistOf("Service m-predictor",
			"Deployment m-v2-predictor", "Service m-v2-predictor", "HorizontalPodAutoscaler m-v2-predictor", "HTTPRoute m", "HTTPRoute m-predictor"))
		Expect(weights("m")).To(Equal([]string{"m-v2-predictor=1"}))
		Expect(template("m-v2-predictor")).To(Equal(trial))
	})

	DescribeTable("has a share only while it is ready, in routes that otherwise stay as they are", Label("bad-day"), func(edit, reason string, prepare func()) {
		env.SetConfig("ingress", useGateway)
		service := serveByGateway(sklearn("m").Spec(canary, 25))
		markAvailable("m-v2-predictor")
		Eventually(weights).WithArguments("m").Should(HaveLen(2))
		env.Annotate(route("m"), "example.com/theirs", "kept")
		before := route("m")
		expectWeights := func(want ...string) {
			GinkgoHelper()
			for _, name := range []string{"m", "m-predictor"} {
				Eventually(weights).WithArguments(name).Should(Equal(want))
			}
			Eventually(statusOf).WithArguments(service).Should(HaveField("CanaryStatuses", ConsistOf(HaveField("Ready", len(want) > 1))))
		}

		prepare()
		env.Patch(service, "spec: {predictor: {timeout: 5, %s}}", edit)
		env.AwaitCondition(service, "Ready", "False", reason)
		env.MarkFailing(deployment("m-v2-predictor"), "", "")
		expectWeights("m-predictor=1")
		Expect(route("m").Spec.Rules[0].Timeouts).To(Equal(before.Spec.Rules[0].Timeouts))

		markAvailable("m-v2-predictor")
		expectWeights("m-predictor=75", "m-v2-predictor=25")
		Expect(route("m")).To(And(HaveField("Spec", before.Spec), HaveField("Labels", before.Labels), HaveField("Annotations", before.Annotations)))
	},
		Entry("because the spec does not parse", "volumes: [{title: v}]", "InvalidSpec", func() {}),
		Entry("because the pods cannot be rendered", "model: {ports: [{containerPort: 8080}, {containerPort: 80}]}", "InvalidSpec", func() {}),
		Entry("because the ConfigMap is broken", "", "InvalidConfigMap", func() { env.SetConfig("ingress", `{"`); controller.AwaitIdle() }),
		Entry("because an earlier write is rejected", "model: {args: [-v]}", "ChildRejected", func() { reject("deployments") }),
		Entry("because the stable predictor is not ready", "", "", func() { env.MarkFailing(deployment("m-predictor"), "", ""); controller.AwaitIdle() }),
	)

	It("gets its first share while the spec is invalid, also after a restart", Label("bad-day"), func() {
		env.SetConfig("ingress", useGateway)
		service := serveByGateway(sklearn("m").Spec(canary, 25))
		env.Patch(service, "spec: {canary: null, predictor: {volumes: [{title: v}]}}")
		env.AwaitCondition(service, "Ready", "False", "InvalidSpec")
		controller.Restart()
		markAvailable("m-v2-predictor")
		Eventually(weights).WithArguments("m").Should(Equal([]string{"m-predictor=75", "m-v2-predictor=25"}))

		By("losing its routes for good once it is private")
		env.Patch(service, "metadata: {labels: {%s: cluster-local}}", visibilityLabel)
		env.MarkFailing(deployment("m-v2-predictor"), "", "")
		env.AwaitGone(fixture.HTTPRoute.Named(ns, "m"))
		controller.AwaitIdle()
		Expect(env.List(fixture.HTTPRoute, ns)).To(BeEmpty())
	})

	It("does not shrink the stable predictor behind an Ingress, and says why", func() {
		service := serve(sklearn("m").Spec(canary, 25))
		markAvailable("m-v2-predictor")
		env.AwaitCondition(service, "CanaryPredictorReady", "True", "")
		Expect(service).To(testenv.HaveCondition("FieldsIgnored", "True", "", "trafficPercent", "not split"))
		Expect(*hpa("m-predictor").Spec.MinReplicas).To(BeEquivalentTo(4))
	})
})
