package workload_test

import (
	"context"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// setSpec lays a spec over that of chat(), gives it to the service, and waits until the controller has acted on it.
func setSpec(service *unstructured.Unstructured, spec string) {
	GinkgoHelper()
	env.Update(service, func() { service.Object["spec"] = chat().Spec(spec).Obj().Object["spec"] })
	env.AwaitCondition(service, "PresetsCombined", "True", "")
}

// reportPods gives the Deployment the status of a rollout whose one new pod is not ready yet.
func reportPods(oldReady int32) {
	GinkgoHelper()
	d := deployment()
	env.UpdateStatus(d, func() {
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: oldReady + 1, UpdatedReplicas: 1, UnavailableReplicas: 1,
			ReadyReplicas: oldReady, AvailableReplicas: oldReady,
			Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"}},
		}
	})
}

// addReplicaSet gives a Deployment one, with a ready pod.
func addReplicaSet(d *appsv1.Deployment) *appsv1.ReplicaSet {
	GinkgoHelper()
	env.CreatePod(d, readyPod)
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
	set.Namespace, set.Name, set.Labels = ns, "chat-kserve-1", d.Spec.Template.Labels
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	env.Create(set)
	controller.AwaitIdle()
	return set
}

func revisionsOf(service *unstructured.Unstructured) []history.Revision {
	GinkgoHelper()
	revisions, err := history.Model.List(context.Background(), env.Client, service)
	Expect(err).NotTo(HaveOccurred())
	return revisions
}

// warnings lists the reasons of the namespace's Warning events.
func warnings() (reasons []string) {
	GinkgoHelper()
	var events corev1.EventList
	Expect(env.Client.List(context.Background(), &events, client.InNamespace(ns), client.MatchingFields{"type": corev1.EventTypeWarning})).To(Succeed())
	for _, event := range events.Items {
		reasons = append(reasons, event.Reason)
	}
	return reasons
}

func withLabel(key string) []appsv1.Deployment {
	GinkgoHelper()
	var list appsv1.DeploymentList
	Expect(env.Client.List(context.Background(), &list, client.InNamespace(ns), client.HasLabels{key})).To(Succeed())
	return list.Items
}

var (
	noGPU = corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		Message: "0/1 nodes are available: 1 Insufficient nvidia.com/gpu.", LastTransitionTime: metav1.Unix(1e9, 0),
	}}}
	badFlag = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Name: "main", RestartCount: 2, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 2, Message: "unrecognized arguments: --bad"}},
	}}}
	readyPod = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
)

var _ = Describe("A rollout", func() {
	const (
		badArgument = `template: {containers: [{name: main, args: [--bad]}]}`
		consent     = `rolloutStrategy: {maxUnavailable: 1}`
	)
	readyGeneration := func(service *unstructured.Unstructured) int64 {
		env.Get(service)
		ready := testenv.Condition(service, "Ready")
		Expect(ready.Status).To(Equal(metav1.ConditionTrue))
		return ready.ObservedGeneration
	}

	It("keeps Ready at the last generation that rolled out, and records both specs", func() {
		service := serve(chat())
		env.AwaitCondition(service, "RolledOut", "True", "Complete")
		setSpec(service, `replicas: 1`)
		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(controller.Requests().In(ns).Where(func(r testenv.Request) bool { return r.Resource == "controllerrevisions" })).To(BeEmpty())

		setSpec(service, `{replicas: 1, model: {name: renamed}}`)
		reportPods(1)
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		controller.AwaitIdle()
		Expect(readyGeneration(service)).To(BeEquivalentTo(2))
		Expect(statusOf(service).Annotations).To(HaveKeyWithValue(history.ModelKey, "chat"))

		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "RolledOut", "True", "")
		Expect(readyGeneration(service)).To(BeEquivalentTo(3))
		Expect(statusOf(service).Annotations).To(HaveKeyWithValue(history.ModelKey, "renamed"))
		Expect(writesDuring(controller.Restart)).To(BeEmpty())

		By("keeping the history through a stop")
		env.Annotate(service, fixture.StopAnnotation, "true")
		env.AwaitCondition(service, "RolledOut", "False", "Stopped")
		revisions := revisionsOf(service)
		Expect(revisions).To(HaveExactElements(HaveField("Outcome", history.RolledOut), HaveField("Outcome", history.RolledOut)))
		Expect(history.Undo(service, revisions[0])).To(Succeed())
		Expect(service.Object["spec"]).To(Equal(chat().Spec(`replicas: 1`).Obj().Object["spec"]))
	})

	It("gives up one of three pods for a new one that has no room", func() {
		service := serve(chat().Spec(`replicas: 3`))
		setSpec(service, `{replicas: 3, `+badArgument+`}`)
		reportPods(3)
		env.CreatePod(deployment(), noGPU)
		Eventually(deployment).Should(HaveField("Spec.Strategy.RollingUpdate.MaxUnavailable.IntVal", BeEquivalentTo(1)))
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		expectNoCondition(service, "WorkloadDegraded")
	})

	It("asks before it stops the only pod, and then rolls a crash back", func() {
		service := serve(chat())
		good := template()
		setSpec(service, `{model: {name: renamed}, `+badArgument+`}`)
		reportPods(1)
		pod := env.CreatePod(deployment(), noGPU)
		env.AwaitCondition(service, "RolledOut", "False", "RolloutBlocked", "spec.rolloutStrategy.maxUnavailable", "nvidia.com/gpu")
		Eventually(warnings).Should(ContainElement("RolloutBlocked"))

		setSpec(service, `{model: {name: renamed}, `+badArgument+`, `+consent+`}`)
		reportPods(0)
		env.AwaitCondition(service, "Ready", "False", "")
		env.UpdateStatus(pod, func() { pod.Status.Conditions, pod.Status.ContainerStatuses = nil, badFlag.ContainerStatuses })
		env.AwaitCondition(service, "RolledOut", "False", "RolledBack", "CrashLoop", "--bad")
		Eventually(warnings).Should(ContainElement("RolledBack"))
		Expect(template()).To(Equal(good))
		env.Delete(pod)
		controller.KeepAvailable(deployment())
		Expect(readyGeneration(service)).To(BeEquivalentTo(1))
		Expect(statusOf(service).Annotations).To(HaveKeyWithValue(history.ModelKey, "chat"))
		expectNoCondition(service, "UpdatePending")
		Expect(writesDuring(controller.Restart)).To(BeEmpty())

		By("trying again on the annotation")
		env.Annotate(service, "serving.kserve.io/rollout", "again")
		Eventually(server).Should(HaveField("Args", ContainElement("--bad")))
		Expect(revisionsOf(service)).To(HaveExactElements(
			HaveField("Outcome", history.RolledOut), HaveField("Outcome", history.RolledBack), HaveField("Outcome", history.RollingOut)))
	})

	It("pulls a new image before an old pod may go", func() {
		service := serve(chat().Spec(consent))
		good := template()
		setSpec(service, `{template: {containers: [{name: main, image: "example.com/newer:1", resources: {limits: {nvidia.com/gpu: 1}}}]}, `+consent+`}`)
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut", "example.com/newer:1")
		puller := &withLabel(rolling.PullLabel)[0]
		Expect(puller.Spec.Template.Spec.InitContainers[0].Resources.Limits).NotTo(HaveKey(BeEquivalentTo("nvidia.com/gpu")))
		pod := env.CreatePod(puller, corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}},
		}}})
		env.AwaitCondition(service, "RolledOut", "False", "ImagePullFailed", "not found")
		Eventually(warnings).Should(ContainElement("RolloutFailed"))
		Expect(template()).To(Equal(good))
		Expect(writesDuring(controller.Restart)).To(BeEmpty())

		env.UpdateStatus(pod, func() {
			pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError"}}
		})
		Eventually(server).Should(HaveField("Image", "example.com/newer:1"))
		Eventually(withLabel).WithArguments(rolling.PullLabel).Should(BeEmpty())
	})

	It("keeps a Deployment until the groups that replace it are ready, and they surge", func() {
		service := serve(chat())
		setSpec(service, multiNode)
		set := testenv.Await[lwsv1.LeaderWorkerSet](env, ns, "chat-kserve-mn")
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		Expect(readyGeneration(service)).To(BeEquivalentTo(1))
		Expect(writesDuring(controller.Restart)).To(BeEmpty())
		Expect(owned()).To(ContainElement("Deployment/chat-kserve"))

		env.MarkAvailable(set)
		env.AwaitCondition(service, "RolledOut", "True", "")
		Expect(owned()).NotTo(ContainElement("Deployment/chat-kserve"))

		env.Update(service, func() { service.Object["spec"] = chat().Spec(multiNode).Spec(badArgument).Obj().Object["spec"] })
		Eventually(env.Object(set)).Should(HaveField("Spec.RolloutStrategy.RollingUpdateConfiguration",
			And(HaveField("MaxSurge.IntVal", BeEquivalentTo(1)), HaveField("MaxUnavailable.IntVal", BeZero()))))
	})

	It("says that groups which were rolled back are not autoscaled", func() {
		service := serve(chat())
		env.Update(service, func() {
			service.Object["spec"] = chat().Spec(multiNode).Spec(consent).Spec(`scaling: {maxReplicas: 4, wva: {hpa: {}}}`).Obj().Object["spec"]
		})
		set := testenv.Await[lwsv1.LeaderWorkerSet](env, ns, "chat-kserve-mn")
		Eventually(owned).Should(ContainElement(HavePrefix("HorizontalPodAutoscaler/")))
		pod := env.CreatePod(set, noGPU)
		Eventually(deployment).Should(HaveField("Spec.Replicas", HaveValue(BeZero())))

		env.UpdateStatus(pod, func() { pod.Status.Conditions, pod.Status.ContainerStatuses = nil, badFlag.ContainerStatuses })
		env.AwaitCondition(service, "RolledOut", "False", "RolledBack")
		env.AwaitCondition(service, "FieldsIgnored", "True", "NoEffect", "spec.scaling", "rolled back")
		Expect(owned()).NotTo(ContainElement(HavePrefix("HorizontalPodAutoscaler/")))
		Expect(deployment().Spec.Replicas).To(HaveValue(BeEquivalentTo(1)))
	})

	It("makes another keeper if the first is deleted while it gets the pods", func(ctx SpecContext) {
		const keeps = "quartet.serving.kserve.io/keeps"
		service := serve(chat())
		set := addReplicaSet(deployment())
		deleteKeeper := sync.OnceValue(func() error {
			return env.Client.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(ns), client.HasLabels{keeps})
		})
		env.AddWebhook(ns, []string{"replicasets"}, func(*unstructured.Unstructured) testenv.Admission {
			_ = deleteKeeper() // It is checked below.
			return testenv.Admission{}
		})
		setSpec(service, `prefill: {}`)
		Eventually(deployment).Should(HaveField("Finalizers", ConsistOf(metav1.FinalizerOrphanDependents)))
		Expect(deleteKeeper()).To(Succeed())
		keepers := withLabel(keeps)
		Expect(keepers).To(HaveLen(1))
		Expect(env.Object(set)()).To(HaveField("OwnerReferences", ContainElement(HaveField("UID", keepers[0].UID))))
	})

	It("hands the pods to a keeper when prefill changes the selector", func() {
		role := func() string {
			return testenv.Await[corev1.Service](env, ns, "chat-kserve-workload-svc").Spec.Selector["llm-d.ai/role"]
		}
		service := serve(chat())
		old := deployment()
		set := addReplicaSet(old)
		setSpec(service, `prefill: {}`)
		Eventually(deployment).Should(HaveField("Finalizers", ConsistOf(metav1.FinalizerOrphanDependents)))
		keeper := withLabel("quartet.serving.kserve.io/keeps")[0]
		Expect(keeper.Spec.Paused).To(BeTrue())
		Expect(keeper.Spec.Template).To(Equal(old.Spec.Template))
		Expect(role()).To(Equal("both"))
		Eventually(env.Object(set)).Should(HaveField("OwnerReferences", ConsistOf(HaveField("UID", keeper.UID))), "the pods must go with the keeper")

		By("finishing the deletion, as the garbage collector would")
		env.Update(old, func() { old.Finalizers = nil })
		Eventually(deployment).Should(HaveField("Spec.Selector.MatchLabels", HaveKeyWithValue("llm-d.ai/role", "decode")))
		env.MarkAvailable(deployment())
		Expect(writesDuring(controller.Restart)).To(BeEmpty())
		Expect(readyGeneration(service)).To(BeEquivalentTo(1))
		Expect(role()).To(Equal("both"))

		env.MarkAvailable(child(fixture.Deployment, "-kserve-prefill"))
		env.AwaitCondition(service, "RolledOut", "True", "")
		Expect(role()).To(Equal("decode"))
		Expect(env.Exists(&keeper)).To(BeFalse())
	})
})

var _ = DescribeTable("A held config's change of shape waits for the rollout annotation", func(edit, successor string) {
	config := create(fixture.LLMConfig(ns, "team").Annotation("quartet.serving.kserve.io/updates", "Held").Spec(`labels: {team: a}`))
	service := serve(chat().BaseRefs("team"))
	before, children := template(), owned()
	env.Patch(config, "spec: "+edit)
	env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "its shape")
	env.Patch(service, "spec: {replicas: 0}")
	Eventually(deployment).Should(HaveField("Spec.Replicas", HaveValue(BeZero())))
	Expect(template()).To(Equal(before))
	Expect(owned()).To(ConsistOf(children))

	env.Annotate(service, "serving.kserve.io/rollout", "now")
	Eventually(owned).Should(ContainElement(successor))
},
	Entry("to prefill", `{prefill: {}}`, "Deployment/chat-kserve-prefill"),
	Entry("to workers", multiNode, "LeaderWorkerSet/chat-kserve-mn"),
)

var _ = Describe("A workload keeps its replicas while a change of shape that would have fewer", func() {
	It("is held", func() {
		config := create(fixture.LLMConfig(ns, "team").Annotation("quartet.serving.kserve.io/updates", "Held").Spec(`replicas: 8`))
		service := serve(chat().BaseRefs("team"))
		env.Patch(config, "spec: {replicas: 2, prefill: {replicas: 6}}")
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "its shape")
		Expect(deployment().Spec.Replicas).To(HaveValue(BeEquivalentTo(8)))
	})

	It("cannot be made", func() {
		service := serve(chat().Spec(`replicas: 8`))
		env.Patch(service, "spec: {replicas: 2, prefill: {replicas: 6, template: {serviceAccountName: absent}}}")
		env.AwaitCondition(service, "PrefillWorkloadReady", "False", "ServiceAccountNotFound")
		Expect(deployment().Spec.Replicas).To(HaveValue(BeEquivalentTo(8)))
	})
})

var _ = Describe("A disruption budget", func() {
	It("covers two or more replicas, unless someone else's does", func() {
		budgets := func() (names []string) {
			var list policyv1.PodDisruptionBudgetList
			Expect(env.Client.List(context.Background(), &list, client.InNamespace(ns))).To(Succeed())
			for _, budget := range list.Items {
				names = append(names, budget.Name)
			}
			return slices.Sorted(slices.Values(names))
		}
		serve(chat().Spec(`replicas: 2`))
		Expect(testenv.Await[policyv1.PodDisruptionBudget](env, ns, "chat-kserve").Spec.Selector).To(Equal(deployment().Spec.Selector))
		Expect(writesDuring(controller.Restart)).To(BeEmpty())

		theirs := &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "theirs"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		}
		env.Create(theirs)
		Eventually(budgets).Should(Equal([]string{"theirs"}))
		env.Delete(theirs)
		Eventually(budgets).Should(Equal([]string{"chat-kserve"}))
	})
})
