package llm_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const pickerName, prefillName = "chat-kserve-router-scheduler", "chat-kserve-prefill"

func divides() bool {
	GinkgoHelper()
	main := testenv.Await[appsv1.Deployment](env, ns, pickerName).Spec.Template.Spec.Containers[0]
	return strings.Contains(strings.Join(append(main.Command, main.Args...), " "), "prefill-filter")
}

func hasPrefill() bool { return env.Exists(fixture.Deployment.Named(ns, prefillName)) }

var _ = Describe("A config's change to prefill", func() {
	serve := func(config *fixture.Builder) (service, stored *unstructured.Unstructured) {
		GinkgoHelper()
		service, stored = fixture.LLMService(ns, "chat").Scheduler().BaseRefs("base").Obj(), config.Obj()
		env.Create(stored, service)
		env.Await(fixture.Deployment.Named(ns, pickerName))
		settle()
		env.AwaitCondition(service, "RolledOut", "True", "")
		return service, stored
	}

	It("reaches the picker with the release of the held addition", func() {
		service, config := serve(heldConfig().Spec("replicas: 1"))
		env.Patch(config, "spec: {prefill: {}}")
		settle()
		Expect([]bool{hasPrefill(), divides()}).To(HaveEach(BeFalse()))

		env.Annotate(service, names.RolloutAnnotation, "1")
		Eventually(hasPrefill).Should(BeTrue())
		settle()
		Expect(divides()).To(BeTrue())
	})

	It("reaches the picker when an edit of the model releases the held removal", func() {
		service, config := serve(heldConfig().Spec("prefill: {}"))
		env.Patch(config, "spec: {prefill: null}")
		settle()
		Expect([]bool{hasPrefill(), divides()}).To(HaveEach(BeTrue()))

		env.Patch(service, newArgument)
		env.AwaitCondition(service, "RolledOut", "False", "")
		settle()
		Eventually(hasPrefill).Should(BeFalse())
		Expect(divides()).To(BeFalse())
	})

	It("stays held for the picker when the service's status is lost", func() {
		service, config := serve(heldConfig().Spec("replicas: 1"))
		env.Patch(config, "spec: {prefill: {}}")
		settle()
		workload.Stop()
		DeferCleanup(workload.Start)
		env.UpdateStatus(service, func() { service.Object["status"] = map[string]any{} })
		env.AwaitCondition(service, "SchedulerWorkloadReady", "", "")
		router.AwaitIdle()
		Expect(divides()).To(BeFalse())
	})

	It("leaves the picker as it is while the new prefill workload cannot be made", func() {
		service, config := serve(fixture.LLMConfig(ns, "base").Spec("prefill: {}"))
		env.Patch(config, "spec: {prefill: {parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}}}")
		env.AwaitCondition(service, "PrefillWorkerWorkloadReady", "False", "CRDNotInstalled")
		testenv.AwaitIdle(workload, router)
		Expect(divides()).To(BeTrue())
	})

	It("does not have the picker divide for a prefill workload that was never made", func() {
		service, config := serve(fixture.LLMConfig(ns, "base").Spec("replicas: 1"))
		env.Patch(config, "spec: {prefill: {parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}}}")
		env.AwaitCondition(service, "PrefillWorkerWorkloadReady", "False", "CRDNotInstalled")
		env.MarkFailing(deployment(), "", "")
		env.AwaitCondition(service, "MainWorkloadReady", "False", "")
		testenv.AwaitIdle(workload, router)
		Expect(divides()).To(BeFalse())
	})

	DescribeTable("removes no prefill pod while router-controller is down", func(alsoEdit string) {
		service, config := serve(fixture.LLMConfig(ns, "base").Spec("prefill: {}"))
		router.Stop()
		DeferCleanup(router.Start)
		env.Patch(service, alsoEdit)
		env.Patch(config, "spec: {prefill: null}")
		Eventually(env.Object(deployment())).Should(WithTransform(yaml.Marshal, ContainSubstring("llm-d.ai/role: both")))
		workload.KeepAvailable(deployment())
		Expect(hasPrefill()).To(BeTrue())

		router.Start()
		settle()
		Eventually(hasPrefill).Should(BeFalse())
	},
		Entry("by itself", "spec: {}"),
		Entry("together with the scheduler", "spec: {router: {scheduler: null}}"),
	)
})

var _ = It("A picker divides requests only while prefill and decode pods serve", func() {
	picker, prefill := fixture.Deployment.Named(ns, pickerName), fixture.Deployment.Named(ns, prefillName)
	service := fixture.LLMService(ns, "chat").Scheduler().Obj()
	env.Create(service)
	env.MarkAvailable(deployment(), picker)
	env.AwaitCondition(service, "RolledOut", "True", "")
	pod := env.CreatePod(deployment(), corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}})
	testenv.AwaitIdle(workload, router)

	By("keeping the picker while the new workloads are rejected")
	admit := env.AddWebhook(ns, []string{"deployments"}, func(obj *unstructured.Unstructured) testenv.Admission {
		if obj.GetName() == pickerName {
			return testenv.Admission{}
		}
		return testenv.Admission{Deny: http.StatusForbidden, Message: "not today"}
	})
	env.Patch(service, `spec: {prefill: {}}`)
	env.AwaitCondition(service, "MainWorkloadReady", "False", "ChildRejected")
	testenv.AwaitIdle(workload, router)
	Expect(divides()).To(BeFalse())

	env.Patch(service, `spec: {prefill: {template: {serviceAccountName: absent, containers: [{name: main}]}}}`)
	env.AwaitCondition(service, "PrefillWorkloadReady", "False", "ServiceAccountNotFound")
	admit()
	testenv.AwaitIdle(workload, router)
	Expect(divides()).To(BeFalse())

	env.Patch(service, `spec: {prefill: {template: null}}`)
	env.MarkAvailable(prefill)
	Eventually(env.Object(deployment())).Should(HaveField("GetFinalizers()", Not(BeEmpty())))
	old := deployment()
	env.Update(old, func() { old.SetFinalizers(nil) })
	testenv.AwaitIdle(workload, router)
	Expect(divides()).To(BeFalse())
	env.MarkAvailable(deployment())
	Eventually(divides).Should(BeTrue())
	env.Delete(pod)
	env.MarkAvailable(picker)
	env.AwaitCondition(service, "RolledOut", "True", "")

	By("keeping the prefill pods until the picker that needs them has gone")
	admit = env.AddWebhook(ns, []string{"deployments"}, func(obj *unstructured.Unstructured) testenv.Admission {
		if obj.GetName() != pickerName {
			return testenv.Admission{}
		}
		return testenv.Admission{Deny: http.StatusForbidden, Message: "not today"}
	})
	env.Patch(service, `spec: {prefill: null}`)
	env.AwaitCondition(service, "SchedulerWorkloadReady", "False", "ChildRejected")
	testenv.AwaitIdle(workload, router)
	env.MarkAvailable(deployment())
	testenv.AwaitIdle(workload, router)
	Expect(env.Exists(prefill)).To(BeTrue(), "the picker's change is rejected")

	admit()
	env.Patch(service, `spec: {replicas: 1}`)
	Eventually(divides).Should(BeFalse())
	testenv.AwaitIdle(workload, router)
	env.MarkAvailable(deployment())
	testenv.AwaitIdle(workload, router)
	Expect(env.Exists(prefill)).To(BeTrue())
	env.MarkAvailable(picker)
	env.AwaitGone(prefill)
})
