package isvc_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const onPodMetric = `
	predictor:
	  autoScaling:
	    metrics:
	    - type: PodMetric
	      podmetric: {metric: {backend: opentelemetry, metricNames: [queue], query: queue}, target: {type: Value, value: "4"}}`

func hpa(name string) *autoscalingv2.HorizontalPodAutoscaler {
	GinkgoHelper()
	return testenv.Await[autoscalingv2.HorizontalPodAutoscaler](env, ns, name)
}

var _ = Describe("Autoscaling", func() {
	It("changes class with one scaler at a time, holding the replicas and the pods", func() {
		service := serve(sklearn("m").Spec(`predictor: {maxReplicas: 5}`))
		env.Patch(deployment("m-predictor"), `spec: {replicas: 3}`)
		markAvailable("m-predictor")
		before := template("m-predictor")
		autoscaler, scaled := fixture.HorizontalPodAutoscaler.Named(ns, "m-predictor"), fixture.ScaledObject.Named(ns, "m-predictor")

		_, requests := cost(func() {
			env.Annotate(service, classAnnotation, "keda")
			env.Await(scaled)
		})
		Expect(requests.Where(func(r testenv.Request) bool { return r.Group == "autoscaling" || r.Group == "keda.sh" })).To(HaveExactElements(
			And(HaveField("Verb", "delete"), HaveField("Group", "autoscaling")), And(HaveField("Verb", "create"), HaveField("Group", "keda.sh"))))
		markAvailable("m-predictor")
		expectNoCost(func() {
			env.UpdateStatus(scaled, func() { scaled.Object["status"] = fixture.Map(`hpaName: keda-hpa`) })
		})

		By("waiting for KEDA's finalizer on the way back")
		env.Patch(scaled, `metadata: {finalizers: [finalizer.keda.sh]}`)
		env.Annotate(service, classAnnotation, "hpa")
		Eventually(env.Object(scaled)).Should(HaveField("GetDeletionTimestamp()", Not(BeNil())))
		controller.AwaitIdle()
		Expect(env.Exists(autoscaler)).To(BeFalse())
		env.Patch(scaled, `metadata: {finalizers: null}`)
		env.Await(autoscaler)

		Expect(*deployment("m-predictor").Spec.Replicas).To(BeEquivalentTo(3))
		Expect(template("m-predictor")).To(Equal(before))
	})

	DescribeTable("names KEDA's HPA only if KEDA's own name would be too long", func(length int, want OmegaMatcher) {
		service := create(sklearn(strings.Repeat("a", length-len("-predictor"))).Annotation(classAnnotation, "keda"))
		scaled := fixture.ScaledObject.Named(ns, service.GetName()+"-predictor")
		env.Await(scaled)
		Expect(scaled.Object["spec"]).To(HaveKeyWithValue("advanced", HaveKeyWithValue("horizontalPodAutoscalerConfig", want)))
	},
		Entry("54 characters", 54, Not(HaveKey("name"))),
		Entry("55 characters", 55, HaveKeyWithValue("name", HaveLen(63))),
	)

	It("keeps one replica under an HPA, and warns that zero needs KEDA", func() {
		service := serve(sklearn("m").Spec(`predictor: {minReplicas: 0}`))
		Expect(*hpa("m-predictor").Spec.MinReplicas).To(BeEquivalentTo(1))
		Expect(service).To(testenv.HaveCondition("FieldsIgnored", "True", "", "spec.predictor.minReplicas", "KEDA"))
		Eventually(eventsOf("FieldsIgnored")).Should(ConsistOf(ContainSubstring("KEDA")))
	})

	It("fixes the count under none, and lifts it from zero for a new HPA", func() {
		service := create(sklearn("m").Annotation(classAnnotation, "none").Spec(`predictor: {minReplicas: 0}`))
		Expect(*deployment("m-predictor").Spec.Replicas).To(BeZero())
		env.Annotate(service, classAnnotation, "hpa")
		env.Await(fixture.HorizontalPodAutoscaler.Named(ns, "m-predictor"))
		Expect(*deployment("m-predictor").Spec.Replicas).To(BeEquivalentTo(1))
	})

	It("follows optional CRDs as they go and come", func() {
		optional := []testenv.CRDs{testenv.KEDA, testenv.OpenTelemetry, testenv.GatewayAPI}
		env.SetConfig("ingress", useGateway)
		routed := serveByGateway(sklearn("m"))
		scaled := create(sklearn("k").Annotation(classAnnotation, "keda").Spec(onPodMetric))
		env.Await(fixture.ScaledObject.Named(ns, "k-predictor"), fixture.OpenTelemetryCollector.Named(ns, "k-predictor"))

		DeferCleanup(func() { env.InstallCRDs(optional...) })
		env.RemoveCRDs(optional...)
		env.AwaitCondition(routed, "Ready", "False", "CRDNotInstalled", "HTTPRoute")
		env.AwaitCondition(scaled, "Ready", "False", "CRDNotInstalled", "KEDA")
		Expect(env.List(fixture.Deployment, ns)).To(HaveLen(2))

		env.InstallCRDs(optional...)
		env.Await(fixture.ScaledObject.Named(ns, "k-predictor"), fixture.OpenTelemetryCollector.Named(ns, "k-predictor"))
		env.Accept(route("m-predictor"), route("m"))
		env.AwaitCondition(routed, "Ready", "True", "")
	})
})
