// Package argocd_test holds the real controllers' status to what docs/troubleshooting.md says that
// Argo CD shows. Argo CD does not run here: each matcher states what its rule for a kind looks at.
package argocd_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestArgoCD(t *testing.T) { testenv.RunSpecs(t, "what Argo CD reads") }

var (
	env *testenv.Env
	ns  string
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI))
	env.CreateDefaultGateway()
	env.Run(testenv.WorkloadController)
	env.Run(testenv.RouterController)
	env.Run(testenv.ISVCController)
})

var _ = BeforeEach(func() { ns = env.Namespace() })

type matcher = types.GomegaMatcher

func conditions(m matcher) matcher { return WithTransform(testenv.Conditions, m) }

func condition(conditionType string, status metav1.ConditionStatus) matcher {
	return conditions(ContainElement(And(HaveField("Type", conditionType), HaveField("Status", status))))
}

func because(reason string) matcher { return conditions(ContainElement(HaveField("Reason", reason))) }

func statusHas(key string, value any) matcher {
	return HaveField("Object", HaveKeyWithValue("status", HaveKeyWithValue(key, value)))
}

// expect waits until one stored version of the service matches all.
func expect(service *unstructured.Unstructured, all ...matcher) {
	GinkgoHelper()
	Eventually(env.Object(service)).Should(And(all...))
}

var (
	serving       = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	unschedulable = corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}}
)

func crashed(container string) corev1.PodStatus {
	end := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}}
	return corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: container, State: end}}}
}

func changeThePlatform() { env.SetConfig("storageInitializer", `{"image": "initializer:2"}`) }

var _ = Describe("An LLMInferenceService", func() {
	var (
		// Nothing else counts until the status and Ready are both about the current spec.
		current = Satisfy(func(service *unstructured.Unstructured) bool {
			observed, _, _ := unstructured.NestedInt64(service.Object, "status", "observedGeneration")
			return observed == service.GetGeneration() && testenv.Condition(service, "Ready").ObservedGeneration == observed
		})
		// One reason Stopped, on whichever condition, outweighs Ready.
		suspended = And(current, because("Stopped"))
		healthy   = And(current, Not(because("Stopped")), condition("Ready", "True"))
		degraded  = And(current, Not(because("Stopped")), condition("Ready", "False"))

		service, deployment, route *unstructured.Unstructured
	)

	BeforeEach(func() {
		service = fixture.LLMService(ns, "chat").Route().Obj()
		deployment, route = fixture.Deployment.Named(ns, "chat-kserve"), fixture.HTTPRoute.Named(ns, "chat-kserve-route")
		env.Create(service)
		env.Accept(route)
	})

	It("is Degraded while it starts, Healthy with an update held, Progressing after an edit, and Suspended only while stopped", func() {
		expect(service, degraded, condition("HTTPRoutesReady", "True"), because("Progressing"))
		env.MarkAvailable(deployment)
		expect(service, healthy)
		changeThePlatform()
		expect(service, healthy, condition("UpdatePending", "True"))

		env.Patch(service, `spec: {replicas: 0}`)
		env.AwaitCondition(service, "PresetsCombined", "True", "")
		Expect(service).To(statusHas("observedGeneration", BeEquivalentTo(service.GetGeneration()-1)))
		env.MarkAvailable(deployment)
		expect(service, healthy)

		env.StopService(service)
		env.AwaitGone(deployment, route)
		expect(service, suspended)
		env.Patch(service, `spec: {replicas: 1}`)
		expect(service, suspended)
		env.ResumeService(service)
		env.MarkAvailable(deployment)
		env.Accept(route)
		expect(service, healthy)
	})

	It("is Degraded by a fault, unless old pods serve on", func() {
		env.CreatePod(deployment, crashed("main"))
		expect(service, degraded, because("CrashLoop"))
		env.MarkAvailable(deployment)
		expect(service, healthy, condition("WorkloadDegraded", "True"))
		env.Refuse(route, testenv.Refusal{Reason: "BackendNotFound"})
		expect(service, degraded, because("HTTPRoutesNotReady"))
		env.Patch(service, `spec: {baseRefs: [{name: missing}]}`)
		expect(service, degraded, because("ConfigNotFound"))
	})
})

var _ = Describe("An InferenceService", func() {
	transition := func(values ...string) matcher {
		return statusHas("modelStatus", HaveKeyWithValue("transitionStatus", BeElementOf(values)))
	}
	var (
		running = condition("Stopped", "False")
		// Any condition that is not True, whatever it is about, withholds Healthy.
		healthy = And(running, transition("UpToDate"),
			conditions(HaveEach(Or(HaveField("Type", "Stopped"), HaveField("Status", metav1.ConditionTrue)))))
		// No condition makes a service Degraded. Only the model's status does.
		degraded    = And(running, transition("BlockedByFailedLoad", "InvalidSpec"))
		progressing = And(running, transition("InProgress"))
		// A modelStatus with no transitionStatus would end the rule in an error.
		suspended = And(condition("Stopped", "True"), Not(statusHas("modelStatus", Not(HaveKey("transitionStatus")))))

		service, deployment *unstructured.Unstructured
	)

	BeforeEach(func() {
		service = fixture.New(fixture.InferenceService, ns, "iris").Spec(`predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris"}}`).Obj()
		deployment = fixture.Deployment.Named(ns, "iris-predictor")
		env.Create(service)
	})

	It("is Progressing while it starts, Healthy with an update held, and Suspended only while stopped", func() {
		expect(service, progressing)
		env.CreatePod(deployment, serving)
		env.MarkAvailable(deployment)
		expect(service, healthy)
		changeThePlatform()
		expect(service, healthy, condition("UpdatePending", "True"))

		env.StopService(service)
		env.AwaitGone(deployment)
		expect(service, suspended)
		env.ResumeService(service)
		env.MarkAvailable(deployment)
		expect(service, healthy)
	})

	It("is Degraded by a crash, though old pods serve on, and by an invalid spec", func() {
		pod := env.CreatePod(deployment, crashed("kserve-container"))
		env.MarkAvailable(deployment)
		expect(service, degraded, condition("Ready", "True"))
		env.Delete(pod)
		env.Patch(service, `spec: {predictor: {model: {runtime: missing}}}`)
		expect(service, degraded, because("RuntimeNotRecognized"))
	})

	It("is Progressing while no node takes its pod", func() {
		env.CreatePod(deployment, unschedulable)
		env.MarkFailing(deployment, "", "")
		expect(service, progressing, because("Unschedulable"))
	})

	It("is Progressing while it is scaled to zero", func() {
		env.Patch(service, `{metadata: {annotations: {serving.kserve.io/autoscalerClass: none}}, spec: {predictor: {minReplicas: 0}}}`)
		Eventually(env.Object(deployment)).Should(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("replicas", BeZero()))))
		env.MarkAvailable(deployment)
		expect(service, progressing, condition("Ready", "True"))
	})
})
