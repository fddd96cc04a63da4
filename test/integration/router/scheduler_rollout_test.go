package router

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A running scheduler", Label("scheduler"), func() {
	const election = "--ha-enable-leader-election"
	var s *scheduled
	BeforeEach(func() { s = newScheduled(env.Namespace()) })

	// systemPreset takes the stock one's place until the spec ends.
	systemPreset := func() *unstructured.Unstructured {
		preset := fixture.LLMConfig(testenv.SystemNamespace, "kserve-config-llm-scheduler").Spec(`
router:
  scheduler:
    annotations: {app.kubernetes.io/version: 0.8.0}
    template:
      containers: [{name: main, image: "picker:1", ports: [{name: grpc, containerPort: 9002}]}]`).Obj()
		env.Create(preset)
		DeferCleanup(func() {
			env.Delete(preset)
			env.AwaitGone(preset)
			testenv.AwaitIdle(workload, router)
		})
		testenv.AwaitIdle(workload, router)
		return preset
	}
	const newer = `spec: {router: {scheduler: {template: {containers: [{name: main, image: "picker:2", ports: [{name: grpc, containerPort: 9012}]}]}}}}`
	port := func() int32 { return testenv.Await[corev1.Service](env, s.ns, "chat-epp-service").Spec.Ports[0].Port }

	It("rolls, alone, when it goes from one replica to two, and for no other count or weight", func() {
		s.serve("{tokenizer: {}}", "router: {route: {group: g, weight: 1}}")
		model, picker, tokenizer := s.template(s.model), s.template(s.picker), s.template(s.tokenizer)
		s.edit("{replicas: 3, router: {route: {weight: 9}, scheduler: {replicas: 1}}}")
		Expect(s.template(s.picker)).To(Equal(picker))

		s.edit("{router: {scheduler: {replicas: 2}}}")
		Expect(s.args()).To(ContainElement(election))
		Expect(testenv.As[appsv1.Deployment](s.picker).Spec.Strategy.RollingUpdate.MaxUnavailable.String()).To(Equal("99%"))
		picker = s.template(s.picker)

		By("keeping the count, and so the election, when replicas is removed")
		s.edit("{router: {scheduler: {replicas: 3}}}")
		s.edit("{router: {scheduler: {replicas: null}}}")
		Expect(s.template(s.picker)).To(Equal(picker))
		Expect(testenv.As[appsv1.Deployment](s.picker).Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))

		s.edit("{router: {scheduler: {replicas: 1}}}")
		Expect(s.args()).NotTo(ContainElement(election))
		Expect(env.Exists(s.lease())).To(BeTrue(), "the old leader serves until its successor is ready")
		s.markAvailable()
		Expect(env.List(fixture.Lease, s.ns)).To(BeEmpty())
		Expect(s.template(s.model)).To(Equal(model))
		Expect(s.template(s.tokenizer)).To(Equal(tokenizer))
	})

	It("gives the pods of each revision a Lease, and keeps the old leader's until it has been replaced", func() {
		s.serve("{replicas: 2}")
		Expect(s.args()).To(ContainElement("--ha-lease-name=epp-" + s.ns + "-chat-inference-pool.$(POD_TEMPLATE_HASH)"))
		old := env.List(fixture.Pod, s.ns)[0]
		mayRenew := func(lease *unstructured.Unstructured) bool {
			return s.may("chat-epp-sa", authorizationv1.ResourceAttributes{
				Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: s.ns, Name: lease.GetName(),
			})
		}

		s.edit("{router: {scheduler: {labels: {edited: 'yes'}}}}")
		s.startPod("Not_A_Hash")
		s.startPod("second")
		next := s.leaseEndingIn("second")
		env.Await(next)
		Eventually(mayRenew).WithArguments(next).Should(BeTrue())
		Expect(env.Exists(s.lease()) && mayRenew(s.lease())).To(BeTrue())

		env.Delete(&old)
		s.markAvailable()
		Expect(env.List(fixture.Lease, s.ns)).To(HaveLen(1))
		Eventually(mayRenew).WithArguments(s.lease()).Should(BeFalse())
	})

	It("loses the Leases that it no longer needs, although someone else keeps changing its template", func() {
		s.serve("{replicas: 2}")
		for range 4 {
			env.Patch(s.picker, "spec: {template: {spec: {priorityClassName: theirs}}}")
			testenv.AwaitIdle(workload, router)
		}
		env.AwaitCondition(s.service, "RouterFieldsContested", "True", "", "priorityClassName")

		s.edit("{router: {scheduler: {replicas: 1}}}")
		s.markAvailable()
		Eventually(env.List).WithArguments(fixture.Lease, s.ns).Should(BeEmpty())
	})

	It("says that a new pod fails while the old one serves", func() {
		s.serve("{}")
		pod := s.startPod("second")
		env.UpdateStatus(pod, func() {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
			}}
		})
		env.AwaitCondition(s.service, "SchedulerDegraded", "True", "ImagePullFailed", s.picker.GetName())
		Expect(s.service).To(testenv.HaveCondition("SchedulerWorkloadReady", "True", ""))

		env.Delete(pod)
		Eventually(env.Object(s.service)).ShouldNot(testenv.HaveCondition("SchedulerDegraded", "", ""))
	})

	It("holds a changed system preset, with the ports and the account that its pods have, until it is released", func() {
		preset := systemPreset()
		env.Create(fixture.ServiceAccount.Named(s.ns, "shared"))
		s.serve("{}")
		before := s.template(s.picker)

		env.Patch(preset, newer)
		env.Patch(preset, "spec: {router: {scheduler: {template: {serviceAccountName: shared}}}}")
		env.AwaitCondition(s.service, "UpdatePending", "True", "UpdateHeld", "picker:1 to picker:2", "serviceAccount")
		s.edit("{replicas: 2}")
		Expect(s.template(s.picker)).To(Equal(before))
		Expect(port()).To(BeEquivalentTo(9002))
		account := fixture.ServiceAccount.Named(s.ns, "chat-epp-sa")
		Expect(env.Exists(account) && s.reviews()).To(BeTrue())

		env.Annotate(s.service, "serving.kserve.io/rollout", "1")
		Eventually(port).Should(BeEquivalentTo(9012))
		router.AwaitIdle()
		Expect(env.Exists(account)).To(BeTrue(), "the old picker still uses it")
		listPods := authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods", Namespace: s.ns}
		Eventually(s.may).WithArguments("shared", listPods).Should(BeTrue())
		Expect(s.may("chat-epp-sa", listPods)).To(BeTrue())
		s.markAvailable()
		Eventually(s.may).WithArguments("chat-epp-sa", listPods).Should(BeFalse())
		env.AwaitGone(account)
		Eventually(s.reviews).Should(BeFalse())
		Expect(s.template(s.picker).Spec.Containers[0].Image).To(Equal("picker:2"))
		Eventually(env.Object(s.service)).ShouldNot(testenv.HaveCondition("UpdatePending", "", ""))
	})

	It("takes a changed system preset at once if it never had a ready pod", func() {
		preset := systemPreset()
		s.create("{}")
		env.MarkFailing(s.picker, "", "")
		env.Patch(preset, newer)
		Eventually(port).Should(BeEquivalentTo(9012))
	})

	It("holds a system preset that adds a tokenizer sidecar, and settles once that is released", func() {
		preset := systemPreset()
		s.serve("{}")
		env.Patch(preset, `spec: {router: {scheduler: {template: {containers: [
			{name: main, image: "picker:1", ports: [{name: grpc, containerPort: 9002}]}, {name: tokenizer, image: "uds:1"}]}}}}`)
		env.AwaitCondition(s.service, "UpdatePending", "True", "UpdateHeld", "containers[tokenizer] (added)")

		env.Annotate(s.service, "serving.kserve.io/rollout", "1")
		Eventually(func() []corev1.Container { return s.template(s.picker).Spec.Containers }).Should(HaveLen(2))
		s.markAvailable()
		s.edit("{model: {uri: 'hf://another/model'}}")
		Expect(s.template(s.picker).Spec.InitContainers[0].Args).To(ContainElement("hf://another/model"))
	})

	It("turns to TLS when the model pods do, and not when the ConfigMap does", func() {
		s.serve("{}")
		before := s.template(s.picker)
		env.SetConfig("ingress", `{"enableLLMInferenceServiceTLS": true}`)
		env.AwaitCondition(s.service, "WorkloadUpdatePending", "True", "UpdateHeld")
		router.AwaitIdle()
		Expect(s.template(s.picker)).To(Equal(before))

		s.edit("{labels: {edited: 'yes'}}")
		Expect(s.template(s.picker)).To(Equal(before))
		env.MarkAvailable(s.model)
		Eventually(s.config).Should(ContainSubstring("scheme: https"))
		Expect(s.template(s.picker).Spec.Containers[0].Command).To(ContainElement("--cert-path=/var/run/kserve/tls"))
	})

	It("is taken over as KServe left it, with the tokenizer that it sends to and the Lease that it made", func() {
		s.serve("{replicas: 2, annotations: {app.kubernetes.io/version: 0.10.0}, template: {containers: [{name: main, image: picker}]}, " +
			"config: {inline: {plugins: [{type: token-producer}]}}}")
		lease := s.leaseEndingIn("llm-d.ai")
		router.Stop()
		DeferCleanup(router.Start)
		env.Patch(s.service, "spec: {router: {scheduler: {config: null}}}")
		env.Patch(s.picker, "metadata: {annotations: null}")
		env.Patch(lease, "{metadata: {labels: null, annotations: null, ownerReferences: null}, spec: {holderIdentity: leader}}")
		picker, tokenizer := s.template(s.picker), s.template(s.tokenizer)

		router.Start()
		env.AwaitCondition(s.service, "SchedulerUpdatePending", "True", "UpdateHeld", "args")
		Eventually(env.Object(lease)).Should(HaveField("Object", And(
			HaveKeyWithValue("metadata", HaveKey("ownerReferences")), HaveKeyWithValue("spec", HaveKeyWithValue("holderIdentity", "leader")))))
		router.AwaitIdle()
		Expect(s.template(s.picker)).To(Equal(picker))
		Expect(env.Exists(s.tokenizer)).To(BeTrue())
		Expect(s.template(s.tokenizer)).To(Equal(tokenizer))

		env.Annotate(s.service, "serving.kserve.io/rollout", "1")
		Eventually(s.template).WithArguments(s.picker).ShouldNot(Equal(picker))
		router.AwaitIdle()
		Expect(env.Exists(s.tokenizer)).To(BeTrue(), "the old picker still sends to it")
		s.markAvailable()
		env.AwaitGone(s.tokenizer)
	})
})
