package takeover_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A tenant's edit during an automatic update", Label("bad-day"), func() {
	const updating = "quartet.serving.kserve.io/updating"
	var controller *testenv.Process

	// release starts the update of the Ready service a, while b waits for its turn.
	release := func(s subject, a *unstructured.Unstructured) {
		GinkgoHelper()
		b := s.serve("b")
		changePlatform()
		env.AwaitCondition(a, "UpdatePending", "True", "")
		env.AwaitCondition(b, "UpdatePending", "True", "")
		controller.Stop()
		controller = s.run("--update-policy=Automatic")
		Eventually(s.updated).WithArguments("a").Should(BeTrue())
		controller.AwaitIdle()
	}
	expectWaiting := func(s subject) {
		GinkgoHelper()
		controller.AwaitIdle()
		Expect(s.updated("b")).To(BeFalse())
	}

	It("does not stall the others by removing a transformer", func() {
		controller = classic.run()
		a := classic.service("a").Spec(`transformer: {containers: [{image: t}]}`).Obj()
		env.Create(a)
		env.MarkAvailable(classic.deployment("a"), fixture.Deployment.Named(ns, "a-transformer"))
		env.AwaitCondition(a, "Ready", "True", "")
		release(classic, a)
		env.Patch(a, `spec: {transformer: null}`)
		env.AwaitGone(fixture.Deployment.Named(ns, "a-transformer"))
		expectWaiting(classic)
		env.MarkAvailable(classic.deployment("a"))
		Eventually(classic.updated).WithArguments("b").Should(BeTrue())
	})

	DescribeTable("does not hurry them by replacing the manifest", func(s subject) {
		controller = s.run()
		a := s.serve("a")
		release(s, a)
		replace := func() { env.Update(a, func() { a.SetAnnotations(nil) }) }
		stillUpdating := func() {
			GinkgoHelper()
			Eventually(env.Object(a)).Should(HaveField("GetAnnotations()", HaveKey(updating)))
			expectWaiting(s)
		}
		replace()
		stillUpdating()

		By("doing so while the controller is down")
		controller.Stop()
		replace()
		controller.Start()
		stillUpdating()

		By("whereas an operator can end the update")
		env.Patch(a, `metadata: {annotations: {%s: null}}`, updating)
		Eventually(s.updated).WithArguments("b").Should(BeTrue())
	}, bothKinds)

	DescribeTable("does not pause them when the tenant's own pods fail", func(s subject, edit string) {
		controller = s.run()
		a := s.serve("a")
		release(s, a)
		env.Patch(a, edit)
		env.AwaitCondition(a, "RolledOut", "False", "")
		expectWaiting(s)
		env.MarkFailing(s.deployment("a"), "FailedCreate", "exceeded quota: gpus")
		Eventually(s.updated).WithArguments("b").Should(BeTrue())
	},
		Entry("LLMInferenceService", llm, `spec: {template: {nodeSelector: {pool: typo}}}`),
		Entry("InferenceService", classic, `spec: {predictor: {nodeSelector: {pool: typo}}}`),
	)

	It("is not a release of what follows from a missing runtime", func() {
		controller = classic.run("--update-policy=Automatic")
		runtime := fixture.New(fixture.ServingRuntime, ns, "own").
			Spec(`{supportedModelFormats: [{name: sklearn, autoSelect: true}], containers: [{name: kserve-container, image: "own:1"}]}`).Obj()
		env.Create(runtime)
		controller.AwaitIdle()
		a := classic.serve("a")
		env.Delete(runtime)
		env.AwaitCondition(a, "UpdatePending", "True", "")
		controller.AwaitIdle()
		env.Get(a)
		Expect(a.GetAnnotations()).To(BeEmpty())
	})
})
