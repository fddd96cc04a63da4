package router

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("An edit of a scheduler", Label("scheduler"), func() {
	// Pickers of this version share one Lease, so the old leader has to stop first.
	const oldLeaderStopsFirst = "{replicas: 2, tokenizer: {}, annotations: {app.kubernetes.io/version: 0.10.0}, template: {containers: [{name: main, image: 'picker:1'}]}}"
	var s *scheduled
	BeforeEach(func() { s = newScheduled(env.Namespace()) })

	// serveWithLeader has only one picker ready, as after an election, and waits for readiness at the generation that has rolled out.
	serveWithLeader := func(rolledOut int64) {
		GinkgoHelper()
		env.MarkAvailable(s.model, s.tokenizer)
		// The end of a rollout is a write, which the Deployment's status must observe too.
		Eventually(func() metav1.Condition {
			picker := testenv.Await[appsv1.Deployment](env, s.ns, s.picker.GetName())
			env.UpdateStatus(picker, func() {
				picker.Status = appsv1.DeploymentStatus{
					ObservedGeneration: picker.Generation, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 1, AvailableReplicas: 1, UnavailableReplicas: 1,
				}
			})
			env.Get(s.service)
			return testenv.Condition(s.service, "SchedulerWorkloadReady")
		}).Should(And(HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", rolledOut)))
		testenv.AwaitIdle(workload, router)
	}
	outcomes := func(part history.Part) (all []history.Outcome) {
		GinkgoHelper()
		revisions, err := part.List(context.Background(), env.Client, s.service)
		Expect(err).NotTo(HaveOccurred())
		for _, r := range revisions {
			all = append(all, r.Outcome)
		}
		return all
	}
	waiting := func(reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{Name: "main", RestartCount: 2, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}

	It("is rolled back, with its tokenizer, when the new pickers crash and the old leader is gone", func() {
		s.create(oldLeaderStopsFirst)
		serveWithLeader(1)
		model, picker, tokenizer := s.template(s.model), s.template(s.picker), s.template(s.tokenizer)

		s.edit("{router: {scheduler: {labels: {edit: bad}, tokenizer: {template: {priorityClassName: other}}}}}")
		Expect(s.template(s.tokenizer)).NotTo(Equal(tokenizer))
		env.MarkFailing(s.picker, "", "")
		failed := env.CreatePod(s.picker, corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: waiting("CrashLoopBackOff")})
		env.AwaitCondition(s.service, "RolledOut", "False", "RolledBack", "CrashLoop")
		Expect(s.template(s.picker)).To(Equal(picker))
		Expect(s.template(s.tokenizer)).To(Equal(tokenizer))

		By("staying rolled back across a restart, with Ready at the generation that serves")
		env.Delete(failed)
		router.Stop()
		router.Start()
		serveWithLeader(1)
		Expect(s.template(s.picker)).To(Equal(picker))

		By("rolling out a fix, although its standby never becomes ready")
		s.edit("{router: {scheduler: {labels: {edit: good}}}}")
		serveWithLeader(3)
		env.AwaitCondition(s.service, "RolledOut", "True", "")
		Expect(outcomes(history.Scheduler)).To(HaveExactElements(history.RolledOut, history.RolledBack, history.RolledOut))
		Expect(outcomes(history.Model)).To(HaveLen(1))
		Expect(s.template(s.model)).To(Equal(model))
	})

	It("is no failure while a new picker waits for the room of an old one", func() {
		s.create(oldLeaderStopsFirst)
		serveWithLeader(1)
		s.edit("{router: {scheduler: {labels: {edit: next}}}}")
		picker := testenv.Await[appsv1.Deployment](env, s.ns, s.picker.GetName())
		env.UpdateStatus(picker, func() { picker.Status.ObservedGeneration, picker.Status.UpdatedReplicas = picker.Generation, 1 })
		env.CreatePod(s.picker, corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: "0/1 nodes are available: 1 Insufficient cpu.", LastTransitionTime: metav1.Now(),
		}}})
		testenv.AwaitIdle(workload, router)
		env.AwaitCondition(s.service, "RolledOut", "False", "RollingOut")
		Expect(s.service).NotTo(testenv.HaveCondition("SchedulerDegraded", "", ""))
	})

	It("stops no leader until the new image has been pulled", func() {
		s.create(oldLeaderStopsFirst)
		serveWithLeader(1)
		before := s.template(s.picker)

		s.edit("{router: {scheduler: {template: {containers: [{name: main, image: 'picker:2'}]}}}}")
		var pullers appsv1.DeploymentList
		Expect(env.Client.List(context.Background(), &pullers, client.InNamespace(s.ns), client.HasLabels{rolling.PullLabel})).To(Succeed())
		Expect(pullers.Items).To(HaveLen(1))
		pod := env.CreatePod(&pullers.Items[0], corev1.PodStatus{InitContainerStatuses: waiting("ImagePullBackOff")})
		env.AwaitCondition(s.service, "RolledOut", "False", "ImagePullFailed", "keeps its old pods")
		Expect(s.template(s.picker)).To(Equal(before))

		env.UpdateStatus(pod, func() { pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "main", ImageID: "pulled"}} })
		Eventually(s.template).WithArguments(s.picker).Should(HaveField("Spec.Containers", ConsistOf(HaveField("Image", "picker:2"))))
		env.AwaitGone(&pullers.Items[0])
	})

	It("keeps a tokenizer that it removes for as long as a rollback may need it", func() {
		s.create(oldLeaderStopsFirst, "router: {scheduler: {tokenizer: null, config: {inline: {plugins: [{type: token-producer}]}}}}")
		serveWithLeader(1)
		s.edit("{router: {scheduler: {tokenizer: null, config: null}}}")
		env.MarkFailing(s.picker, "", "")
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "")
		router.AwaitIdle()
		Expect(env.Exists(s.tokenizer)).To(BeTrue())
		serveWithLeader(2)
		env.AwaitGone(s.tokenizer, fixture.Service.Named(s.ns, s.tokenizer.GetName()))
	})

	DescribeTable("says that it is blocked when no new picker has room", func(scheduler string) {
		s.serve(scheduler)
		s.edit("{router: {scheduler: {labels: {edited: 'yes'}}}}")
		picker := testenv.Await[appsv1.Deployment](env, s.ns, s.picker.GetName())
		env.UpdateStatus(picker, func() {
			picker.Status.ObservedGeneration = picker.Generation
			picker.Status.Replicas, picker.Status.ReadyReplicas, picker.Status.AvailableReplicas = picker.Status.UpdatedReplicas+1, 1, 1
		})
		env.CreatePod(picker, corev1.PodStatus{Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "0/1 nodes are available: 1 Insufficient cpu.",
		}}})
		env.AwaitCondition(s.service, "RolledOut", "False", "RolloutBlocked", "Add capacity", "Insufficient cpu")
	}, Entry("beside a single one", "{}"), Entry("beside a leader", "{replicas: 2}"))

	It("gives a budget to replicas that all serve, and none to a leader and its standbys", func() {
		budgets := func() []policyv1.PodDisruptionBudget {
			var list policyv1.PodDisruptionBudgetList
			Expect(env.Client.List(context.Background(), &list, client.InNamespace(s.ns))).To(Succeed())
			return list.Items
		}
		s.serve("{replicas: 2, tokenizer: {}}")
		env.Patch(s.tokenizer, "spec: {replicas: 2}")
		Eventually(budgets).Should(ConsistOf(HaveField("Name", s.tokenizer.GetName())))

		s.edit("{router: {scheduler: {template: {containers: [{name: main, args: [--ha-enable-leader-election=false]}]}}}}")
		Eventually(budgets).Should(ContainElement(HaveField("Spec.Selector.MatchLabels", Equal(s.template(s.picker).Labels))))
		env.StopService(s.service)
		Eventually(budgets).Should(BeEmpty())
		Eventually(env.List).WithArguments(fixture.Deployment, s.ns).Should(BeEmpty())
	})
})
