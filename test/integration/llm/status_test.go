package llm_test

import (
	"os/exec"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// expectAgreement checks a summary against its inputs without the code that derives it.
func expectAgreement(version *unstructured.Unstructured, summary string, inputs ...string) {
	GinkgoHelper()
	got := testenv.Condition(version, summary)
	var reasons []string
	var statuses []metav1.ConditionStatus
	for _, name := range inputs {
		input := testenv.Condition(version, name)
		statuses = append(statuses, input.Status)
		if input.Status == metav1.ConditionFalse {
			reasons = append(reasons, input.Reason)
		}
		if got.Status == metav1.ConditionTrue {
			Expect(got.ObservedGeneration).To(BeNumerically("<=", input.ObservedGeneration), "%s is newer than %s in %v", summary, name, version.Object["status"])
		}
	}
	want := metav1.ConditionTrue
	if len(reasons) > 0 {
		want = metav1.ConditionFalse
		Expect(reasons).To(ContainElement(got.Reason), "%s in %v", summary, version.Object["status"])
	} else if slices.ContainsFunc(statuses, func(s metav1.ConditionStatus) bool { return s != metav1.ConditionTrue }) {
		want = metav1.ConditionUnknown
	}
	Expect(got.Status).To(Equal(want), "%s in %v", summary, version.Object["status"])
}

var _ = Describe("The shared status", func() {
	It("agrees with itself in every version that is stored, from creation through an edit, a stop and a resume", func() {
		service := fixture.LLMService(ns, "chat").Route().Obj()
		history := env.Record(service)
		env.Create(service)
		bringUp(service)
		settled := len(history.Versions())

		env.Patch(service, `spec: {model: {name: renamed}}`)
		env.AwaitCondition(service, "PresetsCombined", "True", "")
		settle()
		bringUp(service)
		Expect(history.Versions()[settled:]).To(HaveEach(WithTransform(func(v *unstructured.Unstructured) metav1.ConditionStatus {
			return testenv.Condition(v, "Ready").Status
		}, Equal(metav1.ConditionTrue))), "an edit made Ready flap")

		env.StopService(service)
		env.AwaitGone(deployment(), route())
		env.AwaitCondition(service, "RouterReady", "False", "Stopped")
		env.AwaitCondition(service, "WorkloadsReady", "False", "Stopped")
		Expect(service.Object["status"]).NotTo(Or(HaveKey("url"), HaveKey("addresses"), HaveKey("router"), HaveKey("workloads")))
		env.ResumeService(service)
		bringUp(service)

		seen := map[string]bool{}
		for _, version := range history.Versions()[1:] {
			expectAgreement(version, "Ready", "PresetsCombined", "WorkloadsReady", "RouterReady")
			expectAgreement(version, "WorkloadsReady", "MainWorkloadReady")
			if testenv.Condition(version, "RouterRequested").Status == metav1.ConditionTrue {
				expectAgreement(version, "RouterReady", "HTTPRoutesReady")
			}
			ready := testenv.Condition(version, "Ready")
			seen[string(ready.Status)+ready.Reason] = true
		}
		Expect(seen).To(And(HaveKey("True"), HaveKey("FalseStopped")))
	})

	It("keeps a stranger's condition, and mends an overwritten one", func() {
		service := fixture.LLMService(ns, "chat").Route().Obj()
		env.Create(service)
		bringUp(service)
		env.UpdateStatus(service, func() {
			service.Object["status"] = fixture.Map(`conditions: [{type: Billed, status: "True"}, {type: HTTPRoutesReady, status: "False", reason: Wrong}]`)
		})
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(testenv.Condition(service, "Billed").Status).To(Equal(metav1.ConditionTrue))
		Expect(service.Object["status"]).To(And(HaveKey("url"), HaveKey("appliedConfigs")))
	})

	It("is what kubectl get shows", func(ctx SpecContext) {
		service := fixture.LLMService(ns, "chat").Route().Obj()
		env.Create(service)
		env.Accept(route())
		env.AwaitCondition(service, "HTTPRoutesReady", "True", "")
		env.AwaitCondition(service, "Ready", "False", "Progressing")
		table, err := exec.CommandContext(ctx, env.Kubectl(), "--kubeconfig", env.Kubeconfig, "-n", ns, "get", "llmisvc").Output()
		Expect(err).NotTo(HaveOccurred())
		Expect(string(table)).To(MatchRegexp(`chat +http://%s/%s/chat +False +Progressing +\d+s`, testenv.GatewayAddress, ns))
	})
})

var _ = Describe("With router-controller down", func() {
	It("a service with no router becomes Ready, even from a stop, and one with a route says whom it waits for", func() {
		plain := fixture.LLMService(ns, "plain").Stopped().Obj()
		env.Create(plain)
		env.AwaitCondition(plain, "RouterReady", "False", "Stopped")
		router.Stop()
		DeferCleanup(router.Start)

		env.ResumeService(plain)
		env.MarkAvailable(fixture.Deployment.Named(ns, "plain-kserve"))
		env.AwaitCondition(plain, "Ready", "True", "")

		routed := fixture.LLMService(ns, "chat").Route().Obj()
		env.Create(routed)
		env.MarkAvailable(deployment())
		env.AwaitCondition(routed, "WorkloadsReady", "True", "")
		Expect(testenv.Condition(routed, "Ready")).To(And(
			HaveField("Status", metav1.ConditionUnknown), HaveField("Message", ContainSubstring("router-controller"))))

		router.Start()
		bringUp(routed)
	})
})
