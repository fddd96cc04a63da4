package workload_test

import (
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const directKEDA = `scaling: {maxReplicas: 4, keda: {fallback: {failureThreshold: 3, replicas: 2}, triggers: [{type: cpu, metadata: {value: "50"}}]}}`

var _ = Describe("Scaling", func() {
	replicas := func() int32 { return *deployment().Spec.Replicas }

	It("works through the scale subresource, and rolls nothing", func(ctx SpecContext) {
		service := serve(chat().Replicas(1))
		before := template()
		out, err := exec.CommandContext(ctx, env.Kubectl(), "--kubeconfig", env.Kubeconfig, "-n", ns, "scale", "llmisvc/chat", "--replicas=3").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(out))
		Eventually(replicas).Should(BeEquivalentTo(3))
		Expect(template()).To(Equal(before))

		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "Ready", "True", "")
		raw := &unstructured.Unstructured{}
		raw.SetGroupVersionKind(autoscalingv1.SchemeGroupVersion.WithKind("Scale"))
		Expect(env.Client.SubResource("scale").Get(ctx, service, raw)).To(Succeed())
		scale := testenv.As[autoscalingv1.Scale](raw)
		Expect(scale.Status.Replicas).To(BeEquivalentTo(3))
		selector, err := labels.Parse(scale.Status.Selector)
		Expect(err).NotTo(HaveOccurred())
		Expect(selector.Empty()).To(BeFalse())
		Expect(selector.Matches(labels.Set(before.Labels))).To(BeTrue())
	})

	It("leaves the count to the scaler, and removes one scaler before it makes the next", func() {
		service := create(chat().Spec(`scaling: {minReplicas: 2, maxReplicas: 5, wva: {hpa: {behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}}`))
		hpa := testenv.Await[autoscalingv2.HorizontalPodAutoscaler](env, ns, "chat-kserve-hpa")
		Expect(hpa.Spec.Metrics[0].External.Metric.Name).To(Equal("wva_desired_replicas"))
		Expect(replicas()).To(BeEquivalentTo(2))
		env.Patch(deployment(), `spec: {replicas: 4}`)
		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "Ready", "False", "HPAProgressing")
		env.UpdateStatus(hpa, func() {
			hpa.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Status: corev1.ConditionTrue}}
		})
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(writesDuring(controller.Restart)).To(BeEmpty())

		By("keeping the old scaler while the new one cannot be made")
		env.Patch(service, `spec: {scaling: {wva: {hpa: null, keda: {}}}}`)
		env.AwaitCondition(service, "ScalingReady", "False", "InvalidConfigMap", "prometheus.url")
		Expect(env.Exists(hpa)).To(BeTrue())

		scaler := child(fixture.ScaledObject, "-kserve-keda")
		writes := writesDuring(func() {
			env.SetConfig("autoscaling-wva-controller-config", `{"prometheus": {"url": "https://prometheus.monitoring:9090"}}`)
			env.Await(scaler)
		})
		Expect(writes.Where(func(r testenv.Request) bool { return r.Subresource == "" && r.Resource != "events" })).To(HaveExactElements(
			// The first is a dry run.
			And(HaveField("Verb", "create"), HaveField("Resource", "scaledobjects")),
			And(HaveField("Verb", "delete"), HaveField("Resource", "horizontalpodautoscalers")),
			And(HaveField("Verb", "create"), HaveField("Resource", "scaledobjects"))))
		Expect(replicas()).To(BeEquivalentTo(4))
	})

	It("starts a Deployment at zero when it gets an HPA", func() {
		service := create(chat().Replicas(0))
		Expect(deployment().Spec.Replicas).To(HaveValue(BeZero()))
		env.Patch(service, `spec: {replicas: null, scaling: {minReplicas: 2, maxReplicas: 4, wva: {hpa: {}}}}`)
		Eventually(deployment).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))))
	})

	It("follows KEDA's verdict, and keeps KEDA's label and finalizer", func() {
		service := create(chat().Spec(directKEDA))
		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "Ready", "False", "ScaledObjectProgressing")
		scaler := child(fixture.ScaledObject, "-kserve-keda")
		env.Patch(scaler, `metadata: {labels: {scaledobject.keda.sh/name: chat-kserve-keda}, finalizers: [finalizer.keda.sh]}`)
		DeferCleanup(func() { env.Patch(scaler, `metadata: {finalizers: null}`) })
		env.UpdateStatus(scaler, func() { scaler.Object["status"] = fixture.Map(`conditions: [{type: Ready, status: "True"}]`) })
		env.AwaitCondition(service, "Ready", "True", "")

		env.Patch(service, `spec: {scaling: {maxReplicas: 9}}`)
		Eventually(env.Object(scaler)).Should(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("maxReplicaCount", BeEquivalentTo(9)))))
		Expect(scaler.GetLabels()).To(HaveKey("scaledobject.keda.sh/name"))
		Expect(scaler.GetFinalizers()).To(ConsistOf("finalizer.keda.sh"))
	})
})
