package router

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// scheduled is a service named chat that has a scheduler, in a namespace of its own.
type scheduled struct {
	ns string
	// service and the Deployments are filled in by whichever helper read them last.
	service, model, picker, tokenizer *unstructured.Unstructured
}

func newScheduled(ns string) *scheduled {
	return &scheduled{
		ns: ns, model: fixture.Deployment.Named(ns, "chat-kserve"),
		picker: fixture.Deployment.Named(ns, "chat-kserve-router-scheduler"), tokenizer: fixture.Deployment.Named(ns, "chat-tokenizer"),
	}
}

// create takes router.scheduler as YAML, and any more of the spec.
func (s *scheduled) create(scheduler string, spec ...string) {
	GinkgoHelper()
	builder := fixture.LLMService(s.ns, "chat").Route().Scheduler().Spec("router: {scheduler: " + scheduler + "}")
	for _, more := range spec {
		builder.Spec(more)
	}
	s.service = builder.Obj()
	env.Create(s.service)
	s.startPod("first")
}

// startPod plays the part of the picker's ReplicaSet of one revision.
func (s *scheduled) startPod(revision string) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "picker"}}}}
	pod.Namespace, pod.GenerateName, pod.Labels = s.ns, "picker-", llm.Labels("chat", llm.ComponentScheduler)
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = revision
	env.Create(pod)
	return pod
}

// serve is create, and then brings all the pods up.
func (s *scheduled) serve(scheduler string, spec ...string) {
	GinkgoHelper()
	s.create(scheduler, spec...)
	s.markAvailable()
}

func (s *scheduled) markAvailable() {
	GinkgoHelper()
	env.Await(s.picker)
	testenv.AwaitIdle(workload, router)
	env.MarkAvailable(s.model, s.picker)
	if env.Exists(s.tokenizer) {
		env.MarkAvailable(s.tokenizer)
	}
	env.AwaitCondition(s.service, "SchedulerWorkloadReady", "True", "")
	testenv.AwaitIdle(workload, router)
}

// edit patches the spec, and waits until both controllers have acted on it.
func (s *scheduled) edit(spec string) {
	GinkgoHelper()
	env.Patch(s.service, "spec: "+spec)
	env.AwaitCondition(s.service, "PresetsCombined", "", "")
	env.AwaitCondition(s.service, "HTTPRoutesReady", "", "")
	testenv.AwaitIdle(workload, router)
}

func (*scheduled) template(deployment *unstructured.Unstructured) corev1.PodTemplateSpec {
	GinkgoHelper()
	env.Await(deployment)
	return testenv.As[appsv1.Deployment](deployment).Spec.Template
}

func (s *scheduled) args() []string {
	GinkgoHelper()
	return s.template(s.picker).Spec.Containers[0].Args
}

func (s *scheduled) config() string {
	GinkgoHelper()
	args := s.args()
	Expect(args).To(ContainElement("--config-text"))
	return args[slices.Index(args, "--config-text")+1]
}

func (s *scheduled) lease() *unstructured.Unstructured { return s.leaseEndingIn("first") }

func (s *scheduled) leaseEndingIn(ending string) *unstructured.Unstructured {
	return fixture.Lease.Named(s.ns, "epp-"+s.ns+"-chat-inference-pool."+ending)
}

// everything lists the objects of a scheduler with two replicas and a tokenizer.
func (s *scheduled) everything() []client.Object {
	return []client.Object{
		s.picker, s.tokenizer, s.lease(),
		fixture.Service.Named(s.ns, "chat-epp-service"), fixture.Service.Named(s.ns, "chat-tokenizer"),
		fixture.InferencePool.Named(s.ns, "chat-inference-pool"), fixture.ServiceAccount.Named(s.ns, "chat-epp-sa"),
		fixture.Role.Named(s.ns, "chat-epp-role"), fixture.RoleBinding.Named(s.ns, "chat-epp-rb"),
	}
}

var _ = Describe("A scheduler", Label("scheduler"), func() {
	var s *scheduled
	BeforeEach(func() { s = newScheduled(env.Namespace()) })

	It("appears with its pool, leaves nothing behind when stopped, and returns", func() {
		gateways := fixture.New(fixture.Service, s.ns, "chat-inference-pool-ip").Spec("ports: [{port: 54321}]").Obj()
		env.Create(gateways)
		s.create("{replicas: 2, tokenizer: {}}")
		env.Await(s.everything()...)

		env.StopService(s.service)
		env.AwaitGone(s.everything()...)
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "Stopped")
		Eventually(s.reviews).Should(BeFalse())
		Expect(env.List(fixture.Lease, s.ns)).To(BeEmpty())
		Expect(env.Exists(gateways)).To(BeTrue())

		env.ResumeService(s.service)
		env.Await(s.everything()...)
		Eventually(s.reviews).Should(BeTrue())
	})

	DescribeTable("leaves nothing behind when the spec", func(scheduler string) {
		env.Create(ownPool(s.ns, "mine"))
		s.create("{replicas: 2, tokenizer: {}}")
		env.Await(s.everything()...)
		s.edit("{router: {scheduler: " + scheduler + "}}")
		env.AwaitGone(s.everything()...)
		Eventually(s.reviews).Should(BeFalse())
		Expect(testenv.Condition(s.service, "SchedulerWorkloadReady")).To(BeZero())
	},
		Entry("drops it", "null"),
		Entry("names a pool of the user's", "{pool: {ref: {name: mine}}}"),
	)

	It("is ready with one replica of two, and says why it has none", func() {
		s.create("{replicas: 2}")
		env.MarkFailing(s.picker, "", "")
		pod := env.CreatePod(s.picker, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", RestartCount: 3,
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "error: plugin type 'x' is not registered"}},
		}}})
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "CrashLoop", "plugin type 'x' is not registered")

		env.Delete(pod)
		picker := testenv.As[appsv1.Deployment](s.picker)
		env.UpdateStatus(picker, func() { picker.Status.ReadyReplicas, picker.Status.AvailableReplicas = 1, 1 })
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "True", "")
		Expect(s.service.Object).To(HaveKeyWithValue("status", HaveKeyWithValue("workloads", HaveKeyWithValue("scheduler",
			And(HaveKeyWithValue("name", s.picker.GetName()), HaveKeyWithValue("readyReplicas", int64(1)))))))
	})

	It("costs no request at rest, no reconcile for its Lease, and no write after a restart", func() {
		s.serve("{replicas: 2, config: {inline: {plugins: [{type: token-producer}, {type: predicted-latency-producer}]}}}")
		router.ResetRequests()
		reconciles := router.Reconciles()
		env.Patch(s.lease(), "spec: {holderIdentity: a-picker}")
		Consistently(router.Reconciles).Should(Equal(reconciles))
		Expect(router.Requests().Foreground()).To(BeEmpty())

		router.Restart()
		router.AwaitIdle()
		Expect(router.Requests().Writes()).To(BeEmpty())
		Expect(env.Object(s.lease())()).To(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("holderIdentity", "a-picker"))))
		for _, obj := range s.everything() {
			env.Get(obj)
			Expect(obj.GetAnnotations()).NotTo(HaveKey(HaveSuffix("/admitted")), "%s is not rendered as it is stored", obj.GetName())
		}
	})

	Describe("and its config", func() {
		It("follow a ConfigMap's edits, and return to the default when it is no longer named", func() {
			source := fixture.New(fixture.ConfigMap, s.ns, "plugins").Merge(`data: {epp: "plugins: [{type: queue-scorer}]"}`).Obj()
			env.Create(source)
			s.serve("{config: {ref: {name: plugins, key: epp}}}")
			Expect(s.config()).To(Equal("plugins: [{type: queue-scorer}]"))

			env.Patch(source, `data: {epp: "plugins: [{type: token-producer}, {type: predicted-latency-producer}]"}`)
			Eventually(s.config).Should(ContainSubstring("url: http://chat-tokenizer." + s.ns + ".svc.cluster.local:8000"))
			Expect(s.template(s.picker).Spec.Containers).To(ConsistOf(
				HaveField("Name", "main"), HaveField("Name", "training-server"), HaveField("Name", "prediction-server")))
			env.Await(s.tokenizer)

			s.edit("{router: {scheduler: {config: null}}}")
			Expect(s.config()).To(ContainSubstring("no-hit-lru-scorer"))
			Expect(s.template(s.picker).Spec.Containers).To(HaveLen(1))
			s.markAvailable()
			env.AwaitGone(s.tokenizer)
		})

		It("follow the service when it gains prefill and adapters", func() {
			s.serve("{}")
			s.edit("{prefill: {}, model: {lora: {adapters: [{name: sql, uri: 'hf://a/b'}]}}}")
			env.MarkAvailable(s.model, fixture.Deployment.Named(s.ns, "chat-kserve-prefill"))
			Eventually(s.config).Should(And(ContainSubstring("disagg-profile-handler"), ContainSubstring("lora-affinity-scorer")))
		})

		It("stay as they were while the config is broken or missing, and say so", func() {
			source := fixture.New(fixture.ConfigMap, s.ns, "plugins").Merge(`data: {epp: "plugins: [{type: token-producer}]"}`).Obj()
			env.Create(source)
			s.serve("{replicas: 2, config: {ref: {name: plugins, key: epp}}}")
			good := s.template(s.picker)

			env.Patch(source, `data: {epp: "plugins: ["}`)
			env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "InvalidSchedulerConfig", "spec.router.scheduler.config", "line 1")
			env.Patch(source, `data: {epp: " "}`)
			env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "InvalidSchedulerConfig", "write a mapping")
			env.Patch(source, "data: {epp: null}")
			env.AwaitCondition(s.service, "RouterInputMissing", "True", "InputMissing", `no key "epp"`)
			testenv.AwaitIdle(workload, router)
			for _, obj := range s.everything() {
				Expect(env.Exists(obj)).To(BeTrue(), "%s is gone", obj.GetName())
			}

			env.Patch(source, `data: {epp: "plugins: [{type: token-producer}]"}`)
			env.AwaitCondition(s.service, "SchedulerWorkloadReady", "True", "")
			Expect(s.template(s.picker)).To(Equal(good))
		})

		It("are upgraded from a deprecated plugin, with a word in status", func() {
			s.create("{config: {inline: {apiVersion: inference.networking.x-k8s.io/v1alpha1, plugins: [{type: precise-prefix-cache-scorer}]}}}")
			env.AwaitCondition(s.service, "RouterFieldsIgnored", "True", "", "precise-prefix-cache-scorer is deprecated")
			Expect(s.config()).To(And(ContainSubstring("llm-d.ai/v1alpha1"), ContainSubstring("precise-prefix-cache-producer")))
			env.Await(s.tokenizer)
		})
	})

	It("has a tokenizer that is judged apart from it", func() {
		s.serve("{tokenizer: {}}")
		env.MarkFailing(s.tokenizer, "", "")
		env.CreatePod(s.tokenizer, corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{
			Name:  "storage-initializer",
			State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "401 Unauthorized"}},
		}}})
		env.AwaitCondition(s.service, "TokenizerReady", "False", "ModelDownloadFailed", "chat-tokenizer", "401 Unauthorized")
		Expect(s.service).To(testenv.HaveCondition("SchedulerWorkloadReady", "True", ""))

		env.MarkAvailable(s.tokenizer)
		env.AwaitCondition(s.service, "TokenizerReady", "True", "")
		Expect(testenv.Await[corev1.Service](env, s.ns, "chat-tokenizer").Spec.Ports).To(ConsistOf(
			And(HaveField("Name", "render-http"), HaveField("Port", int32(8000)))))
	})
})
