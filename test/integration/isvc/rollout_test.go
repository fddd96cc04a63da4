package isvc_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var (
	serving  = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	crashing = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
		Name: "kserve-container", RestartCount: 2, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 2, Message: "unknown flag"}},
	}}}
)

func addServingPod(hash string) {
	GinkgoHelper()
	env.Patch(env.CreatePod(deployment("m-predictor"), serving), "metadata: {labels: {pod-template-hash: %s}}", hash)
}

// markSurging reports a Deployment with one ready pod that is old, and one new pod that is not ready.
func markSurging(name string) {
	GinkgoHelper()
	d := deployment(name)
	env.UpdateStatus(d, func() {
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: 2, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1, UnavailableReplicas: 1,
			Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"}},
		}
	})
}

func reject(resource string) (admit func()) {
	GinkgoHelper()
	return env.AddWebhook(ns, []string{resource}, func(*unstructured.Unstructured) testenv.Admission {
		return testenv.Admission{Deny: http.StatusForbidden, Message: "not today"}
	})
}

func beReadyAt(generation int64) OmegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", "Ready"), HaveField("Status", BeEquivalentTo("True")), HaveField("ObservedGeneration", generation))))
}

var _ = Describe("A rollout", func() {
	It("keeps Ready at the last generation while an only pod has no room, and names the field to set", func() {
		service := serve(sklearn("m"))
		Expect(service).To(testenv.HaveCondition("RolledOut", "True", ""))
		Expect(env.List(fixture.ControllerRevision, ns)).To(BeEmpty())
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}}`)
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Args", ContainElement("-v")))
		markSurging("m-predictor")
		pod := env.CreatePod(deployment("m-predictor"), corev1.PodStatus{Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "0/1 nodes are available: 1 Insufficient nvidia.com/gpu.",
		}}})
		env.AwaitCondition(service, "RolledOut", "False", "RolloutBlocked", "spec.predictor.deploymentStrategy.rollingUpdate.maxUnavailable")
		Expect(statusOf(service)).To(beReadyAt(1))
		Eventually(eventsOf("RolloutBlocked")).ShouldNot(BeEmpty())

		env.Delete(pod)
		markAvailable("m-predictor")
		Eventually(statusOf).WithArguments(service).Should(beReadyAt(2))
		Expect(env.List(fixture.ControllerRevision, ns)).To(HaveLen(2))
	})

	DescribeTable("is undone when its pods crash in the old ones' place, also across a restart", func(build func() *fixture.Builder, edit string, names ...string) {
		service := create(build().Spec(`predictor: {deploymentStrategy: {type: Recreate}}`))
		markAvailable(names...)
		env.AwaitCondition(service, "Ready", "True", "")
		var before []corev1.PodTemplateSpec
		for _, name := range names {
			before = append(before, template(name))
		}
		env.Patch(service, edit)
		for i, name := range names {
			Eventually(template).WithArguments(name).ShouldNot(Equal(before[i]))
		}
		env.MarkFailing(deployment(names[0]), "", "")
		pod := env.CreatePod(deployment(names[0]), crashing)
		env.AwaitCondition(service, "RolledOut", "False", "RolledBack", "unknown flag")
		env.Delete(pod)
		for _, name := range names {
			controller.KeepAvailable(deployment(name))
		}
		Eventually(statusOf).WithArguments(service).Should(beReadyAt(1))

		controller.AwaitIdle()
		controller.ResetRequests()
		controller.Restart()
		controller.AwaitIdle()
		Expect(controller.Requests().In(ns).Writes()).To(BeEmpty())
		for i, name := range names {
			Expect(template(name)).To(Equal(before[i]))
		}
		env.Annotate(service, rolloutAnnotation, "again")
		Eventually(server).WithArguments(names[0]).Should(HaveField("Args", ContainElement("--bad")))
	},
		Entry("with its transformer", func() *fixture.Builder { return sklearn("m").Spec(withTransformer) },
			`spec: {predictor: {model: {args: [--bad]}}, transformer: {containers: [{image: "transformer:1", args: [-v]}]}}`, "m-predictor", "m-transformer"),
		Entry("with its workers", multiNode, `spec: {predictor: {model: {args: [--bad]}}}`, "llama-predictor", "llama-predictor-worker"),
	)

	It("leaves an old head its workers until it has stopped serving", func() {
		service := create(multiNode())
		markAvailable("llama-predictor", "llama-predictor-worker")
		head := env.CreatePod(deployment("llama-predictor"), serving)
		env.AwaitCondition(service, "Ready", "True", "")
		controller.AwaitIdle()
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}}`)
		Eventually(deployment).WithArguments("llama-predictor-worker").Should(HaveField("Spec.MinReadySeconds", Not(BeZero())))
		env.Delete(head)
		Eventually(deployment).WithArguments("llama-predictor-worker").Should(HaveField("Spec.MinReadySeconds", BeZero()))
	})

	It("is not started by a held runtime when a rejected write makes the service not Ready", func() {
		runtime := create(runtimeFor(ns, "own", "sklearn"))
		controller.AwaitIdle()
		service := serve(sklearn("m").Annotation(optOutAnnotation, "true"))
		upgrade(runtime)
		reject("horizontalpodautoscalers")
		env.Patch(service, `spec: {predictor: {maxReplicas: 3}}`)
		env.AwaitCondition(service, "Ready", "False", "ChildRejected")
		env.Patch(service, `spec: {predictor: {maxReplicas: 4}}`)
		env.AwaitCondition(service, "Ready", "False", "ChildRejected")
		controller.AwaitIdle()
		Expect(server("m-predictor").Image).To(Equal("server:1"))
	})

	It("counts a removed transformer's last seconds from when the route has really changed", func() {
		const retiring = "quartet.serving.kserve.io/retiring-since"
		service := serve(sklearn("m").Spec(withTransformer))
		admit := reject("ingresses")
		env.Patch(service, `spec: {transformer: null}`)
		env.AwaitCondition(service, "IngressReady", "False", "ChildRejected")
		Expect(statusOf(service).Annotations).NotTo(HaveKey(retiring))

		admit()
		env.Patch(service, `spec: {predictor: {maxReplicas: 3}}`)
		Eventually(statusOf).WithArguments(service).Should(HaveField("Annotations", HaveKey(retiring)))
		Expect(rules()).To(ContainElement("m>m-predictor"))
	})

	It("has a budget for each component with several replicas", func() {
		create(sklearn("m").Spec(withTransformer).Spec(`predictor: {minReplicas: 2}`))
		Expect(testenv.Await[policyv1.PodDisruptionBudget](env, ns, "m-predictor").Spec.Selector.MatchLabels).To(Equal(map[string]string{"app": "isvc.m-predictor"}))
		Expect(env.List(fixture.PodDisruptionBudget, ns)).To(HaveLen(1))
	})

	It("moves the Service to the agent's port only together with its pods, and not at all if the edit is undone", func() {
		service := serve(sklearn("m"))
		addServingPod("old")
		controller.AwaitIdle()
		leadsTo := func(hash string, port int32) OmegaMatcher {
			return HaveField("Spec", And(HaveField("Selector", HaveKeyWithValue("pod-template-hash", hash)), HaveField("Ports", ConsistOf(HaveField("TargetPort.IntVal", port)))))
		}
		for _, logger := range []string{"{}", "null", "{}"} {
			env.Patch(service, `spec: {predictor: {logger: %s}}`, logger)
			if logger == "null" {
				Eventually(kubeService).WithArguments("m-predictor").Should(HaveField("Spec.Selector", HaveLen(1)))
			} else {
				Eventually(kubeService).WithArguments("m-predictor").Should(leadsTo("old", 8080))
			}
		}
		addServingPod("new")
		markSurging("m-predictor")
		Eventually(kubeService).WithArguments("m-predictor").Should(leadsTo("new", 9081))
	})

	It("keeps a service Ready, at its address, until a new transformer has a pod", func() {
		service := serve(sklearn("m"))
		address := statusOf(service).Address
		env.Patch(service, "spec: {%s}", withTransformer)
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		controller.AwaitIdle()
		Expect(statusOf(service)).To(And(beReadyAt(1), HaveField("Address", address)))
		Expect(rules()).To(ContainElement("m>m-predictor"))

		markAvailable("m-transformer")
		Eventually(statusOf).WithArguments(service).Should(beReadyAt(2))
		Expect(rules()).To(ContainElement("m>m-transformer"))
	})
})

var _ = Describe("A promoted canary", func() {
	It("takes over once it has the stable predictor's size, and keeps its address, though only its env differs", func() {
		const model = `model: {modelFormat: {name: sklearn}, env: [{name: V, value: "2"}]}`
		env.SetConfig("ingress", useGateway)
		service := serveByGateway(sklearn("m").Spec(`predictor: {minReplicas: 2}`).
			Spec(`canary: [{trafficPercent: 25, predictor: {name: v2, %s}}]`, model))
		address := statusOf(service).Address
		markAvailable("m-v2-predictor")
		Eventually(weights).WithArguments("m").Should(HaveLen(2))

		env.Patch(service, `spec: {canary: null, predictor: {name: v2, %s}}`, model)
		Eventually(deployment).WithArguments("m-v2-predictor").Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))))
		markSurging("m-v2-predictor")
		controller.AwaitIdle()
		Expect(weights("m")).To(Equal([]string{"m-predictor=75", "m-v2-predictor=25"}))
		Expect(kubeService("m-predictor").Spec.Selector).To(HaveKeyWithValue("app", "isvc.m-predictor"))
		Expect(statusOf(service)).To(beReadyAt(1))

		markAvailable("m-v2-predictor")
		env.AwaitGone(fixture.Deployment.Named(ns, "m-predictor"))
		Expect(weights("m")).To(Equal([]string{"m-v2-predictor=1"}))
		Expect(kubeService("m-predictor").Spec.Selector).To(Equal(map[string]string{"app": "isvc.m-v2-predictor"}))
		Expect(statusOf(service).Address).To(Equal(address))

		env.StopService(service)
		Eventually(childrenLeft).Should(BeEmpty())
		env.Patch(service, `metadata: {annotations: {serving.kserve.io/stop: null}}`)
		Expect(kubeService("m-predictor").Spec.Selector).To(HaveKeyWithValue("app", "isvc.m-v2-predictor"))
	})

	DescribeTable("is not scaled down by its autoscaler before it has taken over", func(class string) {
		env.SetConfig("ingress", useGateway)
		service := create(sklearn("m").Annotation("serving.kserve.io/autoscalerClass", class).Spec(`predictor: {minReplicas: 1, maxReplicas: 6}`).
			Spec(`canary: [{trafficPercent: 10, predictor: {name: v2, model: {modelFormat: {name: sklearn}}}}]`))
		markAvailable("m-predictor", "m-v2-predictor")
		env.Patch(fixture.Deployment.Named(ns, "m-predictor"), `spec: {replicas: 4}`)
		markAvailable("m-predictor")
		controller.AwaitIdle()
		minimum := func() int32 {
			if class == "hpa" {
				return *testenv.Await[autoscalingv2.HorizontalPodAutoscaler](env, ns, "m-v2-predictor").Spec.MinReplicas
			}
			return activation.Read(testenv.Await[coordinationv1.Lease](env, ns, "m-v2-predictor-activator").Annotations).Orders.Min
		}

		env.Patch(service, `spec: {canary: null, predictor: {name: v2}}`)
		Eventually(deployment).WithArguments("m-v2-predictor").Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(4))))
		Eventually(minimum).Should(BeEquivalentTo(4))
		markAvailable("m-v2-predictor")
		env.AwaitGone(fixture.Deployment.Named(ns, "m-predictor"))
		Eventually(minimum).Should(BeEquivalentTo(1))
	}, Entry(nil, "hpa"), Entry(nil, "requests"))

	It("keeps its pods and the address, though only its runtime differs", func() {
		env.SetConfig("ingress", useGateway)
		create(runtimeFor(ns, "old", "sklearn"))
		create(runtimeFor(ns, "next", "sklearn").Spec(`containers: [{name: kserve-container, image: "server:2"}]`))
		service := serveByGateway(onRuntime("m", "old").
			Spec(`canary: [{trafficPercent: 25, predictor: {name: v2, model: {modelFormat: {name: sklearn}, runtime: next}}}]`))
		markAvailable("m-v2-predictor")
		Eventually(weights).WithArguments("m").Should(HaveLen(2))
		address, trial := statusOf(service).Address, template("m-v2-predictor")
		Expect(server("m-predictor").Image).To(Equal("server:1"))
		Expect(trial.Spec.Containers[0].Image).To(Equal("server:2"))

		env.Patch(service, `spec: {canary: null, predictor: {name: v2, model: {runtime: next}}}`)
		Eventually(func() []string {
			markAvailable("m-v2-predictor")
			return weights("m")
		}).Should(Equal([]string{"m-v2-predictor=1"}))
		Eventually(kubeService).WithArguments("m-predictor").Should(HaveField("Spec.Selector", HaveKeyWithValue("app", "isvc.m-v2-predictor")))
		env.AwaitCondition(service, "RolledOut", "True", "")
		Expect(template("m-v2-predictor")).To(Equal(trial))
		Expect(statusOf(service)).To(And(HaveField("Address", address), HaveField("ServingRuntimeName", "next")))
	})

	It("leaves its transformer running, and the old name free for the next canary", func() {
		const canary = `canary: [{trafficPercent: 10, predictor: {name: %s, model: {modelFormat: {name: sklearn}}}}]`
		service := create(sklearn("m").Spec(withTransformer).Spec(`predictor: {name: blue}`).Spec(canary, "green"))
		markAvailable("m-blue-predictor", "m-green-predictor", "m-transformer")
		env.AwaitCondition(service, "Ready", "True", "")
		before := template("m-transformer")

		env.Patch(service, `spec: {canary: null, predictor: {name: green}}`)
		Eventually(func() bool {
			markAvailable("m-green-predictor")
			return env.Exists(fixture.Deployment.Named(ns, "m-blue-predictor"))
		}).Should(BeFalse())
		env.Patch(service, "spec: {"+canary+"}", "blue")
		Expect(kubeService("m-blue-predictor-canary").Spec.Selector).To(HaveKeyWithValue("app", "isvc.m-blue-predictor"))
		Expect(kubeService("m-blue-predictor").Spec.Selector).To(HaveKeyWithValue("app", "isvc.m-green-predictor"))
		Expect(template("m-transformer")).To(Equal(before))
	})
})
