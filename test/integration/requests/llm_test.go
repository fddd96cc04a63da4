package requests_test

import (
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/test/activators"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const workloadService = "m-kserve-workload-svc"

var _ = Describe("An LLM service that scales on requests", func() {
	It("is Ready while it sleeps and wakes, and a restart of the controller writes nothing", func(ctx SpecContext) {
		service := create(llm())
		m := runDeployment(ctx, "m-kserve", vllm)
		ready := env.AwaitCondition(service, "Ready", "True", "")
		m.awaitSleep()
		env.AwaitCondition(service, "Asleep", "True", "Asleep")
		Expect(leadsToActivator()).To(BeTrue())
		text, _, _ := unstructured.NestedString(service.Object, "status", "selector")
		Expect(labels.Parse(text)).To(Satisfy(func(s labels.Selector) bool { return !s.Matches(labels.Set(m.Deployment.Spec.Template.Labels)) }))

		workload.AwaitIdle()
		workload.ResetRequests()
		workload.Restart()
		workload.AwaitIdle()
		Expect(workload.Requests().In(ns).Where(func(r testenv.Request) bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) })).To(BeEmpty())

		answer := m.ask()
		Eventually(replicasOf(m.workload)).Should(BeEquivalentTo(1))
		env.MarkFailing(m.workload, "", "")
		env.AwaitCondition(service, "Asleep", "True", "Waking")
		Expect(answer).NotTo(Receive())
		m.startPod()
		Eventually(answer).Should(Receive(Equal(http.StatusOK)))
		Eventually(env.Object(service)).Should(lacks("Asleep"))
		Expect(testenv.Condition(service, "Ready")).To(Equal(ready))
	})

	It("says that it is waking while its pod waits for a node", func(ctx SpecContext) {
		service := create(llm())
		m := runDeployment(ctx, "m-kserve", vllm)
		m.awaitSleep()
		m.ask()
		Eventually(replicasOf(m.workload)).Should(BeEquivalentTo(1))
		env.CreatePod(m.workload, corev1.PodStatus{Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "1 Insufficient nvidia.com/gpu",
		}}})
		env.MarkFailing(m.workload, "", "")
		env.AwaitCondition(service, "Ready", "False", "Unschedulable")
		Expect(service).To(testenv.HaveCondition("Asleep", "True", "Waking"), "the OpenAI endpoint goes by this")
	})

	It("wakes while its spec cannot be merged", func(ctx SpecContext) {
		service := create(llm())
		m := runDeployment(ctx, "m-kserve", plain)
		m.awaitSleep()
		env.AwaitCondition(service, "Asleep", "True", "Asleep")
		env.Patch(service, "spec: {baseRefs: [{name: missing}]}")
		env.AwaitCondition(service, "PresetsCombined", "False", "")
		Expect(service).To(testenv.HaveCondition("Asleep", "True", "Asleep"), "the OpenAI endpoint goes by this")
		answer := m.ask()
		m.startPod()
		Eventually(answer).Should(Receive(Equal(http.StatusOK)))
	})

	It("starts when scaling is removed during its sleep, and keeps its activator until it is ready and the activator has drained", func(ctx SpecContext) {
		service := create(llm())
		m := runDeployment(ctx, "m-kserve", plain)
		m.awaitSleep()
		env.Patch(service, "spec: {scaling: null}")
		Eventually(replicasOf(m.workload)).Should(BeEquivalentTo(1))
		workload.AwaitIdle()
		Expect(leadsToActivator()).To(BeTrue())
		m.startPod()
		m.expectToDrain(workload)
		Expect(leadsToActivator()).To(BeFalse())
	})

	It("is not woken by an activator that is leaving", func(ctx SpecContext) {
		service := create(llm())
		m := runDeployment(ctx, "m-kserve", plain)
		m.awaitSleep()
		env.Patch(service, "spec: {scaling: null, replicas: 0}")
		env.AwaitGone(m.Deployment)
		Eventually(env.Object(service)).Should(lacks("Asleep"))
		workload.AwaitIdle()
		workload.ResetRequests()
		m.ask()
		Eventually(m.Lease).Should(Satisfy(func(l activation.Lease) bool { return l.Reports.Busy() }))
		workload.AwaitIdle()
		Expect(workload.Requests().In(ns).For("deployments").Writes()).To(BeEmpty())
		Expect(env.Exists(m.Deployment)).To(BeFalse())
	})

	It("measures only its own pods if another service joins its pool", func() {
		create(llm())
		create(fixture.LLMService(ns, "guest").Spec(sleeps).Spec("labels: {app.kubernetes.io/name: m}"))
		create(fixture.LLMService(ns, "other").Spec("labels: {app.kubernetes.io/name: m}"))
		measured := func(service string) (found []string) {
			selector := labels.SelectorFromSet(testenv.Await[corev1.Service](env, ns, service+"-kserve-activator-pods").Spec.Selector)
			for _, name := range []string{"m", "guest", "other"} {
				if selector.Matches(labels.Set(testenv.Await[appsv1.Deployment](env, ns, name+"-kserve").Spec.Template.Labels)) {
					found = append(found, name)
				}
			}
			return found
		}
		Expect(measured("m")).To(ConsistOf("m"))
		Expect(measured("guest")).To(ConsistOf("guest"))
	})

	It("still measures its old groups while their labels change in place", func() {
		service := create(llm().Spec("{parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}}"))
		set := fixture.LeaderWorkerSet.Named(ns, "m-kserve-mn")
		old := env.CreatePod(set, corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}})
		workload.KeepAvailable(set)
		env.Patch(service, "spec: {labels: {app.kubernetes.io/name: host}}")
		Eventually(env.Object(set.DeepCopy())).Should(HaveField("GetGeneration()", BeNumerically(">", set.GetGeneration())))
		workload.AwaitIdle()
		selector := testenv.Await[corev1.Service](env, ns, "m-kserve-activator-pods").Spec.Selector
		Expect(labels.SelectorFromSet(selector).Matches(labels.Set(old.Labels))).To(BeTrue(), "%v", selector)
	})

	It("keeps the activator of a sleeping prefill side that is removed, until the picker has been replaced", func(ctx SpecContext) {
		service := create(llm().Scheduler().Spec("prefill: {" + sleeps + "}"))
		picker := fixture.Deployment.Named(ns, "m-kserve-router-scheduler")
		env.MarkAvailable(picker)
		decode, prefill := runDeployment(ctx, "m-kserve", vllm), runDeployment(ctx, "m-kserve-prefill", vllm)
		decode.awaitSleep()
		prefill.awaitSleep()
		env.AwaitCondition(service, "SchedulerWorkloadReady", "True", "")

		env.Patch(service, "spec: {prefill: null}")
		Eventually(replicasOf(decode.workload)).Should(BeEquivalentTo(1))
		testenv.AwaitIdle(workload, router)
		Expect(env.Exists(prefill.Deployment)).To(BeTrue())
		answer := prefill.ask()
		prefill.startPod()
		Eventually(answer).Should(Receive(Equal(http.StatusOK)))
		router.KeepAvailable(picker, decode.workload)
		env.AwaitGone(prefill.Deployment, prefill.workload)
	})

	It("wakes its prefill side together with a group of decode pods", func(ctx SpecContext) {
		create(llm().Spec("{parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}, prefill: {" + sleeps + "}}"))
		decode := run(ctx, fixture.LeaderWorkerSet.Named(ns, "m-kserve-mn"), "m-kserve-activator", vllm)
		prefill := runDeployment(ctx, "m-kserve-prefill", vllm)
		decode.awaitSleep()
		prefill.awaitSleep()
		Expect(prefill.Deployment.Spec.Template.Labels).To(HaveKeyWithValue("llm-d.ai/role", "prefill"))
		for key, value := range testenv.Await[corev1.Service](env, ns, "m-kserve-prefill-activator-pods").Spec.Selector {
			Expect(prefill.Deployment.Spec.Template.Labels).To(HaveKeyWithValue(key, value), "it has no other Service in which to see that it has joined")
		}
		decode.ask()
		Eventually(replicasOf(decode.workload)).Should(BeEquivalentTo(1))
		Eventually(replicasOf(prefill.workload)).Should(BeEquivalentTo(1))
	})

	It("keeps its share of a group while it sleeps", func(ctx SpecContext) {
		const member = "{model: {name: chat}, router: {route: {group: chat, weight: 1}}}"
		service := create(llm().Route().Spec(member))
		create(fixture.LLMService(ns, "peer").Route().Spec(member))
		env.MarkAvailable(fixture.Deployment.Named(ns, "peer-kserve"))
		runDeployment(ctx, "m-kserve", plain).awaitSleep()
		env.AwaitCondition(service, "Asleep", "True", "Asleep")
		Eventually(func() (backends []string) {
			env.Accept(fixture.HTTPRoute.Named(ns, "m-kserve-route"))
			env.Accept(fixture.HTTPRoute.Named(ns, "peer-kserve-route"))
			testenv.AwaitIdle(workload, router)
			for _, rule := range testenv.Await[gatewayv1.HTTPRoute](env, ns, "peer-kserve-route").Spec.Rules {
				for _, ref := range rule.BackendRefs {
					backends = append(backends, string(ref.Name))
				}
			}
			return backends
		}).Should(ContainElement(workloadService))
	})

	It("serves without an activator whose image cannot be pulled, and names the pull secret", func() {
		service := create(llm())
		env.MarkAvailable(fixture.Deployment.Named(ns, "m-kserve"))
		env.CreatePod(fixture.Deployment.Named(ns, "m-kserve-activator"), corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "activator", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "401 Unauthorized"}},
		}}})
		env.AwaitCondition(service, "ScalingDegraded", "True", "ActivatorUnavailable", "pull secret")
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(service).To(lacks("WorkloadDegraded"))
		Expect(leadsToActivator()).To(BeFalse())
	})

	It("has an activator with a restricted pod, which can write only its own Lease", func(ctx SpecContext) {
		create(llm())
		create(fixture.LLMService(ns, "other").Spec(sleeps))
		template := testenv.Await[appsv1.Deployment](env, ns, "m-kserve-activator").Spec.Template
		admit := func(spec corev1.PodSpec) error {
			return env.Client.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "pod"}, Spec: spec}, client.DryRunAll)
		}
		env.Patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns}}, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
		// Admission reads namespaces from a cache, and until that has the label it would admit anything.
		unconfined := *template.Spec.DeepCopy()
		unconfined.SecurityContext = nil
		Eventually(admit).WithArguments(unconfined).Should(MatchError(ContainSubstring("violates PodSecurity")))
		Expect(admit(template.Spec)).To(Succeed())

		activator := env.ClientFor("system:serviceaccount:" + ns + ":" + template.Spec.ServiceAccountName)
		write := func(kind fixture.Kind, name string) error {
			return activator.Patch(ctx, kind.Named(ns, name), client.RawPatch(types.MergePatchType, []byte("{}")))
		}
		Eventually(write).WithArguments(fixture.Lease, "m-kserve-activator").Should(Succeed())
		Expect([]error{write(fixture.Lease, "other-kserve-activator"), write(fixture.Deployment, "m-kserve"), write(fixture.LLMInferenceService, "m")}).
			To(HaveEach(Satisfy(apierrors.IsForbidden)))
	})

	It("holds a new image of its activator until the rollout annotation", func(ctx SpecContext) {
		service := create(llm().Spec("scaling: {minReplicas: 1}"))
		a := activators.Start(ctx, env, ns, "m-kserve-activator")
		env.MarkAvailable(fixture.Deployment.Named(ns, "m-kserve"))
		Eventually(a.Lease).Should(HaveField("Orders.Proven", Not(BeEmpty())))
		image := func() string {
			return testenv.Await[appsv1.Deployment](env, ns, a.Deployment.Name).Spec.Template.Spec.Containers[0].Image
		}
		before := image()
		DeferCleanup(func() { workload.Env = nil; workload.Restart() })
		workload.Env = []string{"ACTIVATOR_IMAGE=example.com/proxy:2"}
		workload.Restart()
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "m-kserve-activator", "image")
		Expect(image()).To(Equal(before))
		env.Annotate(service, "serving.kserve.io/rollout", "1")
		Eventually(image).Should(Equal("example.com/proxy:2"))
	})
})
