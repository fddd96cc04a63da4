package llm_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A settled service", func() {
	requests := func() testenv.Requests { return append(workload.Requests(), router.Requests()...) }
	settle := func() {
		testenv.AwaitIdle(workload, router)
		workload.ResetRequests()
		router.ResetRequests()
	}

	BeforeEach(func() {
		service := fixture.LLMService(ns, "chat").Route().Obj()
		env.Create(service)
		bringUp(service)
		settle()
	})

	It("causes no request, also when it is reconciled again", func() {
		before := workload.Reconciles() + router.Reconciles()
		env.Annotate(fixture.LLMInferenceService.Named(ns, "chat"), "example.com/note", "wake up")
		Eventually(func() int { return workload.Reconciles() + router.Reconciles() }).Should(BeNumerically(">=", before+2))
		// Longer than the interval of discovery, the only timer that a settled controller has.
		Consistently(func() testenv.Requests { return requests().Foreground() }).WithTimeout(6 * time.Second).Should(BeEmpty())
	})

	It("causes no write when the controllers restart", func() {
		workload.Restart()
		router.Restart()
		testenv.AwaitIdle(workload, router)
		Expect(workload.Reconciles()).To(BeNumerically(">", 0))
		Expect(router.Reconciles()).To(BeNumerically(">", 0))
		Expect(requests().Writes()).To(BeEmpty())
	})

	It("gets its route back when that is deleted or edited", func() {
		original := route()
		env.Get(original)
		env.Patch(route(), `spec: {hostnames: [added.example.com]}`)
		Eventually(env.Object(route())).Should(HaveField("Object", HaveKeyWithValue("spec", Equal(original.Object["spec"]))))

		env.Delete(route())
		Eventually(env.Object(route())).Should(HaveField("GetUID()", Not(Equal(original.GetUID()))))
	})
})
