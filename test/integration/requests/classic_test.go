package requests_test

import (
	"net/http"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

const (
	classKey   = "serving.kserve.io/autoscalerClass"
	modeKey    = "serving.kserve.io/deploymentMode"
	rolloutKey = "serving.kserve.io/rollout"
	knative    = "autoscaling.knative.dev/"
)

const knativeCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: services.serving.knative.dev}
spec:
  group: serving.knative.dev
  names: {kind: Service, plural: services}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// leftByEarlierRelease creates a service with a status that no running controller wrote.
func leftByEarlierRelease(b *fixture.Builder, conditionType, status, reason string) *unstructured.Unstructured {
	GinkgoHelper()
	service := create(b)
	env.UpdateStatus(service, func() {
		service.Object["status"] = fixture.Map(`conditions: [{type: %s, status: %q, reason: %s, observedGeneration: 1}]`, conditionType, status, reason)
	})
	return service
}

var _ = DescribeTable("The example", func(file, activator string, target float64, idleAfter time.Duration) {
	text, err := os.ReadFile(filepath.Join(toolchain.RepoRoot(), "examples", "scaling", file))
	Expect(err).NotTo(HaveOccurred())
	service := env.Apply(ns, string(text))[0]
	orders := activation.Read(testenv.Await[coordinationv1.Lease](env, ns, activator).Annotations).Orders
	Expect(orders).To(And(HaveField("Min", BeZero()), HaveField("Target", target), HaveField("IdleAfter", idleAfter)))
	testenv.AwaitIdle(workload, classic)
	Expect(env.Object(service)()).To(lacks("FieldsIgnored"))
},
	Entry("of an LLM service has the settings that it describes", "llm.yaml", "assistant-kserve-activator", 8.0, 15*time.Minute),
	Entry("of an InferenceService has the settings that it describes", "classic.yaml", "flowers-predictor-activator", 7.0, 5*time.Minute),
)

var _ = Describe("An InferenceService", func() {
	It("that was written for Knative sleeps, and wakes its predictor with its transformer", func(ctx SpecContext) {
		service := create(isvc("m").Annotation(modeKey, "Serverless").Annotation(knative+"window", "6s").Annotation(knative+"minScale", "0").
			Annotation(knative+"target-burst-capacity", "0").Spec("transformer: {containers: [{image: transformer}]}"))
		predictor, transformer := runDeployment(ctx, "m-predictor", plain), runDeployment(ctx, "m-transformer", plain)
		predictor.awaitSleep()
		transformer.awaitSleep()
		env.AwaitCondition(service, "Asleep", "True", "Asleep")
		env.AwaitCondition(service, "PredictorReady", "True", "")
		Expect(service.Object).To(HaveKeyWithValue("status", HaveKeyWithValue("modelStatus", HaveKeyWithValue("transitionStatus", "UpToDate"))))
		Expect(testenv.Condition(service, "FieldsIgnored").Message).To(And(ContainSubstring("target-burst-capacity"), Not(ContainSubstring("window]"))))
		Expect(env.List(fixture.HorizontalPodAutoscaler, ns)).To(BeEmpty())
		Expect(testenv.Await[gatewayv1.HTTPRoute](env, ns, "m").Spec.Rules[0].Timeouts.Request).To(HaveValue(BeEquivalentTo("300s")))

		answer := transformer.ask()
		predictor.startPod()
		transformer.startPod()
		Eventually(answer).Should(Receive(Equal(http.StatusOK)))
	})

	It("with vLLM and no route names a timeout that nothing enforces, and says that it sleeps after a bad edit", func(ctx SpecContext) {
		service := create(isvc("m").Annotation(modeKey, "Serverless").Annotation(knative+"window", "6s").
			Label(visibility.Label, visibility.ClusterLocal).Spec("predictor: {minReplicas: 0, timeout: 30}"))
		predictor := runDeployment(ctx, "m-predictor", vllm)
		env.AwaitCondition(service, "FieldsIgnored", "True", "", "spec.predictor.timeout applies only while")
		predictor.awaitSleep()
		env.AwaitCondition(service, "Asleep", "True", "Asleep")

		env.Patch(service, `spec: {predictor: {containers: [{name: kserve-container, image: server, resources: {limits: {cpu: "1e1.5"}}}]}}`)
		env.AwaitCondition(service, "Ready", "False", "InvalidSpec")
		Expect(testenv.Condition(service, "Asleep").Reason).To(Equal("Asleep"), "the OpenAI endpoint goes by this")
	})

	It("gets its activators and its route although a policy rejects disruption budgets", func(ctx SpecContext) {
		env.AddWebhook(ns, []string{"poddisruptionbudgets"}, func(*unstructured.Unstructured) testenv.Admission {
			return testenv.Admission{Deny: http.StatusForbidden, Message: "not today"}
		})
		create(isvc("m").Annotation(classKey, "requests").Spec("{predictor: {minReplicas: 0}, transformer: {minReplicas: 0, containers: [{image: transformer}]}}"))
		runDeployment(ctx, "m-predictor", plain)
		runDeployment(ctx, "m-transformer", plain)
		env.Await(fixture.HTTPRoute.Named(ns, "m"))
		Expect(env.List(fixture.PodDisruptionBudget, ns)).To(BeEmpty())
	})

	It("gets Knative's progress deadline, and has each setting that is not read named", func() {
		b := isvc("m").Annotation(modeKey, "Serverless").Annotation("serving.knative.dev/progress-deadline", "45m").Spec("predictor: {canaryTrafficPercent: 10}")
		unread := []string{
			knative + "initial-scale", knative + "metric-aggregation-algorithm", knative + "panic-threshold-percentage", "serving.knative.dev/rollout-duration",
			"serving.kserve.io/enable-tag-routing", "serving.kserve.io/enable-metric-aggregation", "serving.knative.openshift.io/enablePassthrough",
		}
		for _, key := range unread {
			b.Annotation(key, "true")
		}
		notice := env.AwaitCondition(create(b), "FieldsIgnored", "True", "", append(unread, "canaryTrafficPercent")...)
		Expect(notice.Message).NotTo(ContainSubstring("progress-deadline"))
		Expect(testenv.Await[appsv1.Deployment](env, ns, "m-predictor").Spec.ProgressDeadlineSeconds).To(HaveValue(BeEquivalentTo(45 * 60)))
	})

	It("that chose Knative's other autoscaler gets a HorizontalPodAutoscaler with its meaning", func() {
		create(isvc("m").Annotation(modeKey, "Knative").Annotation(knative+"metric", "memory").Annotation(knative+"target", "512").Annotation(knative+"max-scale", "4"))
		hpa := testenv.Await[autoscalingv2.HorizontalPodAutoscaler](env, ns, "m-predictor")
		Expect(hpa.Spec.MaxReplicas).To(BeEquivalentTo(4))
		Expect(hpa.Spec.Metrics[0].Resource.Target.AverageValue.String()).To(Equal("512Mi"))
		Expect(env.List(fixture.Lease, ns)).To(BeEmpty())
	})

	It("keeps its HorizontalPodAutoscaler when the default class changes, until it is edited", func() {
		old := create(isvc("old").Spec("predictor: {minReplicas: 0}"))
		hpa := fixture.HorizontalPodAutoscaler.Named(ns, "old-predictor")
		env.AwaitCondition(old, "FieldsIgnored", "True", "", "autoscalerClass to requests")
		env.SetConfig("autoscaler", `{"defaultClass": "requests"}`)
		env.AwaitCondition(old, "FieldsIgnored", "True", "", "keeps its present autoscaler")
		create(isvc("new"))
		env.Await(fixture.Lease.Named(ns, "new-predictor-activator"))
		Expect(env.Exists(hpa)).To(BeTrue())

		env.Patch(old, "spec: {predictor: {maxReplicas: 3}}")
		env.Await(fixture.Lease.Named(ns, "old-predictor-activator"))
		env.AwaitGone(hpa)
	})

	DescribeTable("keeps its activator when the default that gave it is removed, until it is edited", func(ctx SpecContext, key, value string) {
		env.SetConfig(key, value)
		classic.AwaitIdle()
		service := create(isvc("m"))
		m := runDeployment(ctx, "m-predictor", plain)
		hpa := fixture.HorizontalPodAutoscaler.Named(ns, "m-predictor")
		env.AwaitCondition(service, "PredictorReady", "True", "")

		env.SetConfig(key, "{}")
		env.AwaitCondition(service, "FieldsIgnored", "True", "", "keeps its present autoscaler")
		classic.Restart()
		classic.AwaitIdle()
		Expect([]bool{env.Exists(m.Deployment), env.Exists(hpa)}).To(Equal([]bool{true, false}))

		env.Patch(service, "spec: {predictor: {maxReplicas: 3}}")
		env.Await(hpa)
		env.AwaitGone(m.Deployment)
		Eventually(env.Object(service)).Should(lacks("FieldsIgnored"))

		By("taking a new default for nobody's choice, also while the activator drains")
		env.SetConfig("autoscaler", `{"defaultClass": "requests"}`)
		env.AwaitCondition(service, "FieldsIgnored", "True", "", "keeps its present autoscaler")
		m.expectToDrain(classic)
		Expect(env.Exists(hpa)).To(BeTrue())
	},
		Entry("the class", "autoscaler", `{"defaultClass": "requests"}`),
		Entry("the mode", "deploy", `{"defaultDeploymentMode": "Serverless"}`),
	)

	It("is not started by an upgrade, nor while Knative runs it", func() {
		classic.Stop()
		DeferCleanup(classic.Start)
		env.Apply("", knativeCRD)
		ksvc := fixture.Kind{APIVersion: "serving.knative.dev/v1", Name: "Service"}.Named(ns, "knative-predictor")
		Eventually(env.Client.Create).WithArguments(GinkgoT().Context(), ksvc).Should(Succeed())
		running := create(isvc("knative").Annotation(modeKey, "Knative"))
		unmanaged := leftByEarlierRelease(isvc("unmanaged").Annotation(modeKey, "Knative"), "Unmanaged", "True", "UnsupportedDeploymentMode")
		rejected := leftByEarlierRelease(isvc("rejected").Spec("predictor: {scaleMetric: concurrency}"), "Ready", "False", "InvalidSpec")
		classic.Start()
		env.AwaitCondition(running, "Ready", "False", "UnsupportedDeploymentMode")
		env.AwaitCondition(unmanaged, "Ready", "False", "UnsupportedDeploymentMode", rolloutKey)
		env.AwaitCondition(rejected, "PredictorReady", "False", "InvalidSpec")
		classic.AwaitIdle()
		Expect(env.List(fixture.Deployment, ns)).To(BeEmpty())

		for _, service := range []*unstructured.Unstructured{running, unmanaged, rejected} {
			env.Annotate(service, rolloutKey, "1")
		}
		env.Await(fixture.Deployment.Named(ns, "unmanaged-predictor-activator"), fixture.Deployment.Named(ns, "rejected-predictor-activator"))
		classic.AwaitIdle()
		Expect(env.Exists(fixture.Deployment.Named(ns, "knative-predictor"))).To(BeFalse())
	})
})
