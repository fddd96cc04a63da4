package router

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func groupMember(namespace, name string, weight int) *fixture.Builder {
	return fixture.LLMService(namespace, name).Route().Spec("{model: {name: chat}, router: {route: {group: chat, weight: %d}}}", weight)
}

func sharesOf(service *unstructured.Unstructured) func() []string {
	return backendsOf(service, "v1-model-routing")
}

var _ = Describe("A routing group", func() {
	const stableShare, canaryShare = "stable-kserve-workload-svc=90", "canary-kserve-workload-svc=10"
	var (
		ns             string
		stable, canary *unstructured.Unstructured
	)
	BeforeEach(func() {
		ns = env.Namespace()
		stable = serveRouted(groupMember(ns, "stable", 90))
	})
	joinCanary := func() {
		GinkgoHelper()
		canary = serveRouted(groupMember(ns, "canary", 10))
		for _, member := range []*unstructured.Unstructured{stable, canary} {
			Eventually(sharesOf(member)).Should(Equal([]string{canaryShare, stableShare}))
		}
	}

	It("shares the model's traffic by weight, and keeps each service's own path", func() {
		joinCanary()
		Expect(backendsOf(stable, "v1-completions-path")()).To(ConsistOf("stable-kserve-workload-svc=1"))
		Expect(awaitRoute(stable).Labels).To(HaveKeyWithValue("serving.kserve.io/routing-group", "chat"))
		env.AwaitCondition(stable, "GroupReady", "True", "")

		// Neither route's new generation is ever accepted here, and still neither member drops the other.
		env.Patch(canary, "spec: {router: {route: {weight: 50}}}")
		for _, member := range []*unstructured.Unstructured{stable, canary} {
			Eventually(sharesOf(member)).Should(Equal([]string{"canary-kserve-workload-svc=50", stableShare}))
		}
		testenv.AwaitIdle(workload, router)
		Expect(routingStatus(stable).Router.Group.Members).To(HaveExactElements(HaveField("Weight", int32(50)), HaveField("Weight", int32(90))))
		Expect(testenv.Condition(stable, "ModelNameCollision")).To(BeZero())

		router.ResetRequests()
		router.Restart()
		router.AwaitIdle()
		Expect(router.Requests().Writes().In(ns)).To(BeEmpty())
	})

	It("sends nothing to a member without a ready pod, or to a stopped one", func() {
		joinCanary()
		pods := fixture.Deployment.Named(ns, "canary-kserve")
		env.MarkFailing(pods, "", "")
		Eventually(sharesOf(stable)).Should(ConsistOf(stableShare))
		env.MarkAvailable(pods)
		Eventually(sharesOf(stable)).Should(HaveLen(2))

		env.StopService(canary)
		Eventually(sharesOf(stable)).Should(ConsistOf(stableShare))
		Eventually(routingStatus).WithArguments(stable).Should(HaveField("Router.Group.Members",
			HaveExactElements(And(HaveField("Name", "canary"), HaveField("Stopped", true)), HaveField("Stopped", false))))
	})

	It("includes a member whose group comes from a config", func() {
		env.Create(fixture.LLMConfig(ns, "split").Spec("{model: {name: chat}, router: {route: {group: chat, weight: 10}}}").Obj())
		canary = serveRouted(fixture.LLMService(ns, "canary").BaseRefs("split"))
		for _, member := range []*unstructured.Unstructured{stable, canary} {
			Eventually(sharesOf(member)).Should(Equal([]string{canaryShare, stableShare}))
		}
	})

	It("leaves out a member that serves another model, and warns once", func() {
		joinCanary()
		rename := func(model string) {
			GinkgoHelper()
			env.Patch(canary, "spec: {model: {name: %s}}", model)
			env.AwaitCondition(canary, "RolledOut", "False", "RollingOut")
			testenv.AwaitIdle(workload, router)
			rules := func() string {
				route := routeOf(canary)
				env.Get(route)
				return fmt.Sprint(route.Object["spec"])
			}
			Expect(rules()).NotTo(ContainSubstring("/models/"+model), "the old pods do not know the new name")
			env.MarkAvailable(fixture.Deployment.Named(ns, "canary-kserve"))
			Eventually(rules).Should(ContainSubstring("/models/" + model + "/v1"))
		}
		rename("other")
		env.AwaitCondition(stable, "GroupDegraded", "True", "MemberDivergence", "canary")
		Expect(sharesOf(stable)()).To(ConsistOf(stableShare))
		Eventually(warningsIn(ns, "MemberDivergence")).Should(ContainElement(HavePrefix("stable: ")))

		rename("chat")
		Eventually(sharesOf(stable)).Should(HaveLen(2))
		Eventually(env.Object(stable)).ShouldNot(testenv.HaveCondition("GroupDegraded", "", ""))
	})

	It("keeps a deleted member until no peer's route names it", func() {
		joinCanary()
		recovered := router.FailRequests(http.StatusInternalServerError, func(r testenv.Request) bool { return r.Name == "stable-kserve-route" && r.IsWrite() })
		DeferCleanup(recovered)
		env.Delete(canary)
		env.AwaitCondition(canary, "GroupReady", "False", "FinalizationPending", "stable")
		Expect(sharesOf(stable)()).To(ContainElement(canaryShare))

		recovered()
		env.AwaitGone(canary)
		Expect(sharesOf(stable)()).To(ConsistOf(stableShare))
	})

	It("keeps a stopped member's children until no route sends it shared requests", func() {
		joinCanary()
		recovered := router.FailRequests(http.StatusInternalServerError, func(r testenv.Request) bool { return r.Name == "stable-kserve-route" && r.IsWrite() })
		DeferCleanup(recovered)
		pods, front := fixture.Deployment.Named(ns, "canary-kserve"), fixture.Service.Named(ns, "canary-kserve-workload-svc")
		env.StopService(canary)
		Eventually(sharesOf(canary)).Should(ConsistOf(stableShare))
		Consistently(env.Object(pods)).Should(HaveField("GetDeletionTimestamp()", BeNil()))

		recovered()
		env.AwaitGone(pods, front, routeOf(canary))
		Expect(sharesOf(stable)()).To(ConsistOf(stableShare))
	})

	It("lets a member stop while router-controller is down", func() {
		joinCanary()
		router.Stop()
		DeferCleanup(router.Start)
		env.StopService(canary)
		env.AwaitCondition(canary, "MainWorkloadReady", "False", "Stopped")
		env.AwaitGone(fixture.Deployment.Named(ns, "canary-kserve"))
	})

	DescribeTable("lets a member be deleted while a peer's route is held", func(edit string) {
		joinCanary()
		env.Patch(stable, edit)
		env.AwaitCondition(stable, "Ready", "False", "")
		env.Delete(canary)
		env.AwaitGone(canary)
		Expect(sharesOf(stable)()).To(ConsistOf(stableShare))
	},
		Entry("for a missing config", "spec: {baseRefs: [{name: absent}]}"),
		Entry("for a missing Gateway", "spec: {router: {gateway: {refs: [{name: absent}]}}}"),
		Entry("for a missing route of its own", "spec: {router: {gateway: null, route: {group: null, weight: null, http: {refs: [{name: absent}]}}}}"),
		Entry("for a rule that Gateway API refuses", `spec: {router: {route: {http: {spec: {hostnames: ["{{ .Name }}_"]}}}}}`),
	)

	It("lets all members be deleted at once", func() {
		joinCanary()
		router.Stop()
		DeferCleanup(router.Start)
		env.Delete(stable, canary)
		router.Start()
		env.AwaitGone(stable, canary)
	})

	It("puts its finalizer in the place of KServe's, and takes it off a service that leaves", func() {
		canary = serveRouted(groupMember(ns, "canary", 10).Merge("metadata: {finalizers: [serving.kserve.io/llmisvc-finalizer]}"))
		Eventually(env.Object(canary)).Should(HaveField("GetFinalizers()", ConsistOf(routerFinalizer)))

		env.Patch(canary, "spec: {router: {route: {group: null, weight: null}}}")
		Eventually(env.Object(canary)).Should(HaveField("GetFinalizers()", BeEmpty()))
		Eventually(sharesOf(stable)).Should(ConsistOf(stableShare))
		Expect(awaitRoute(canary).Labels).NotTo(HaveKey("serving.kserve.io/routing-group"))
	})

	It("warns both sides of a service outside it that has the same model name, until that one goes", func() {
		outsider := serveRouted(fixture.LLMService(ns, "outsider").Route().Spec("model: {name: chat}"))
		env.AwaitCondition(stable, "ModelNameCollision", "True", "", "outsider", `"chat"`)
		Eventually(warningsIn(ns, "ModelNameCollision")).Should(ConsistOf(HavePrefix("stable: "), HavePrefix("outsider: ")))

		env.Delete(outsider)
		Eventually(env.Object(stable)).ShouldNot(testenv.HaveCondition("ModelNameCollision", "", ""))
	})
})
