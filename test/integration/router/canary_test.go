package router

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A canary", Label("bad-day"), func() {
	var ns string
	BeforeEach(func() { ns = env.Namespace() })
	pods := func(member *unstructured.Unstructured) *unstructured.Unstructured {
		return fixture.Deployment.Named(ns, member.GetName()+"-kserve")
	}
	share := func(member *unstructured.Unstructured, weight string) string {
		return member.GetName() + "-kserve-workload-svc=" + weight
	}
	// expectShares checks every shared rule of each member's route, since a gateway may use any of them.
	expectShares := func(members []*unstructured.Unstructured, shares ...string) {
		GinkgoHelper()
		for _, member := range members {
			for _, rule := range []string{"v1-model-routing", "v1-completions-publisher-path", "v1-publisher-path-catch-all", "v1-catch-all-model-routing"} {
				Eventually(backendsOf(member, rule)).Should(ConsistOf(shares), "rule %s of %s", rule, member.GetName())
			}
		}
	}

	DescribeTable("has a share only while it is ready, from creation to promotion", func(stableName, canaryName string) {
		stable, canary := serveRouted(groupMember(ns, stableName, 90)), groupMember(ns, canaryName, 10).Obj()
		both := []*unstructured.Unstructured{stable, canary}
		env.Create(canary)
		Expect(awaitRoute(canary).Generation).To(BeEquivalentTo(1))
		Expect(sharesOf(canary)()).To(ConsistOf(share(stable, "90")))
		Expect(backendsOf(canary, "v1-completions-path")()).To(ConsistOf(share(canary, "1")))

		env.Accept(routeOf(canary))
		env.MarkAvailable(pods(canary))
		expectShares(both, share(stable, "90"), share(canary, "10"))
		for _, member := range both {
			Eventually(env.Object(member)).Should(HaveField("Object", HaveKeyWithValue("status", HaveKeyWithValue("router", HaveKeyWithValue("group",
				HaveKeyWithValue("url", "http://"+testenv.GatewayAddress+"/publishers/"+ns+"/models/chat"))))))
		}
		env.MarkFailing(pods(canary), "", "")
		expectShares(both, share(stable, "90"))
		env.MarkAvailable(pods(canary))
		expectShares(both, share(stable, "90"), share(canary, "10"))

		By("leaving no route that leads to the old member once it is gone")
		env.Delete(stable)
		expectShares(both, share(canary, "10"))
		env.Accept(routeOf(stable), routeOf(canary))
		env.AwaitGone(stable)
	},
		Entry("with a later name", "chat-v2", "chat-v3"),
		Entry("with an earlier name", "stable", "canary"),
	)

	It("is followed by the route of a member whose own spec is broken", func() {
		stable, canary := serveRouted(groupMember(ns, "stable", 90)), serveRouted(groupMember(ns, "canary", 10))
		both := []*unstructured.Unstructured{stable, canary}
		env.Patch(stable, "spec: {baseRefs: [{name: absent}]}")
		env.AwaitCondition(stable, "Ready", "False", "ConfigNotFound")

		env.MarkFailing(pods(canary), "", "")
		expectShares(both, share(stable, "90"))
		env.Patch(canary, "spec: {router: {route: {weight: 50}}}")
		env.AwaitCondition(canary, "PresetsCombined", "True", "")
		env.MarkAvailable(pods(canary))
		expectShares(both, share(stable, "90"), share(canary, "50"))
	})

	Describe("takes nothing from a member that still serves", func() {
		var stable, canary *unstructured.Unstructured
		expectSameShares := func() {
			GinkgoHelper()
			testenv.AwaitIdle(workload, router)
			Expect(sharesOf(canary)()).To(ConsistOf(share(stable, "90"), share(canary, "10")))
		}
		BeforeEach(func() {
			stable, canary = serveRouted(groupMember(ns, "stable", 90)), serveRouted(groupMember(ns, "canary", 10))
			expectSameShares()
		})

		It("while a change to its route is rejected", func() {
			env.AddWebhook(ns, []string{"httproutes"}, func(obj *unstructured.Unstructured) testenv.Admission {
				if obj.GetName() != routeOf(stable).GetName() {
					return testenv.Admission{}
				}
				return testenv.Admission{Deny: http.StatusForbidden, Message: "not today"}
			})
			env.Patch(stable, "spec: {router: {route: {weight: 80}}}")
			env.AwaitCondition(stable, "RouterReady", "False", "ChildRejected")
			Eventually(sharesOf(canary)).Should(ConsistOf(share(stable, "80"), share(canary, "10")))
			testenv.AwaitIdle(workload, router)
			Expect(sharesOf(canary)()).To(HaveLen(2))
		})

		It("while an edit names a Gateway that does not exist", func() {
			env.Patch(stable, "spec: {router: {gateway: {refs: [{name: absent}]}}}")
			env.AwaitCondition(stable, "RouterReady", "False", "RefsInvalid")
			expectSameShares()
		})

		It("while the workers that an edit asks for cannot be made", func() {
			env.Patch(stable, "spec: {parallelism: {data: 2, dataLocal: 1, tensor: 1}, worker: {containers: [{name: main}]}}")
			env.AwaitCondition(stable, "WorkerWorkloadReady", "False", "CRDNotInstalled")
			expectSameShares()
		})

		It("while prefill is added to it, even if a bad edit interrupts that", func() {
			old := pods(stable)
			env.CreatePod(old, corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}})
			testenv.AwaitIdle(workload, router)
			env.Patch(stable, "spec: {prefill: {}}")
			Eventually(env.Object(old)).Should(HaveField("GetFinalizers()", Not(BeEmpty())))
			expectSameShares()

			By("finishing the deletion and the adoption, as Kubernetes would")
			env.Update(old, func() { old.SetFinalizers(nil) })
			env.Await(fixture.Deployment.Named(ns, "stable-kserve-prefill"))
			expectSameShares()
			for _, d := range env.List(fixture.Deployment, ns) {
				if d.GetLabels()["quartet.serving.kserve.io/keeps"] != "" {
					env.MarkAvailable(fixture.Deployment.Named(ns, d.GetName()))
				}
			}

			env.Patch(stable, "spec: {baseRefs: [{name: absent}]}")
			env.AwaitCondition(stable, "Ready", "False", "ConfigNotFound")
			expectSameShares()
			env.Patch(stable, "spec: {baseRefs: null}")
			env.MarkAvailable(pods(stable), fixture.Deployment.Named(ns, "stable-kserve-prefill"))
			env.AwaitCondition(stable, "RolledOut", "True", "")
			expectSameShares()
		})
	})

	It("keeps the scheduler that it drops until no other member's route names its pool", func() {
		var members []*unstructured.Unstructured
		for _, name := range []string{"stable", "canary"} {
			member := groupMember(ns, name, 50).Scheduler().Obj()
			env.Create(member)
			env.MarkAvailable(pods(member), fixture.Deployment.Named(ns, name+"-kserve-router-scheduler"))
			Eventually(func() *unstructured.Unstructured {
				env.Accept(routeOf(member), fixture.InferencePool.Named(ns, name+"-inference-pool"))
				env.Get(member)
				return member
			}).Should(testenv.HaveCondition("Ready", "True", ""))
			members = append(members, member)
		}
		expectShares(members, "stable-inference-pool=50", "canary-inference-pool=50")
		stable, canary := members[0], members[1]
		needed := []client.Object{fixture.InferencePool.Named(ns, "canary-inference-pool"), fixture.Deployment.Named(ns, "canary-kserve-router-scheduler")}

		release := router.HoldRequests(func(r testenv.Request) bool { return r.IsWrite() && r.Name == routeOf(stable).GetName() })
		env.Patch(canary, "spec: {router: {scheduler: null}}")
		Eventually(routingStatus).WithArguments(canary).Should(HaveField("Router.Scheduler", BeNil()))
		Expect(needed).To(HaveEach(Satisfy(env.Exists)))
		release()
		env.AwaitGone(needed...)
	})

	It("that serves other adapters leaves the model's name to the member with traffic", func() {
		retired, current := serveRouted(groupMember(ns, "retired", 0)), serveRouted(groupMember(ns, "current", 100))
		env.Patch(current, "spec: {model: {lora: {adapters: [{name: sql, uri: hf://example/sql}]}}}")
		env.AwaitCondition(current, "RolledOut", "False", "RollingOut")
		workload.KeepAvailable(pods(current))
		testenv.AwaitIdle(workload, router)
		Expect(ruleNamesOf(retired)()).NotTo(ContainElement("v1-model-routing"))
		expectShares([]*unstructured.Unstructured{current}, share(current, "100"))
	})

	DescribeTable("changes no route for an edit whose pods are not ready, whichever controller sees it first", func(before, edit string) {
		stable, canary := serveRouted(groupMember(ns, "stable", 90).Spec(before)), serveRouted(groupMember(ns, "canary", 10).Spec(before))
		expectShares([]*unstructured.Unstructured{stable, canary}, share(stable, "90"), share(canary, "10"))
		testenv.AwaitIdle(workload, router)
		workload.Stop()
		DeferCleanup(workload.Start)
		router.ResetRequests()

		env.Patch(canary, "spec: {"+edit+"}")
		router.AwaitIdle()
		workload.Start()
		env.AwaitCondition(canary, "RolledOut", "False", "RollingOut")
		testenv.AwaitIdle(workload, router)
		Expect(router.Requests().In(ns).For("httproutes").Writes()).To(BeEmpty())
	},
		Entry("a first adapter", "model: {}", adapterList(0, 1)),
		Entry("one adapter fewer", adapterList(0, 2), adapterList(0, 1)),
		Entry("no adapter", adapterList(0, 1), "model: {lora: null}"),
		Entry("another model name", "model: {}", "model: {name: other}"),
	)
})
