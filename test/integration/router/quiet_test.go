package router

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// reconcilesFor counts the passes that a change causes.
func reconcilesFor(change func()) int {
	GinkgoHelper()
	testenv.AwaitIdle(workload, router)
	before := router.Reconciles()
	change()
	testenv.AwaitIdle(workload, router)
	return router.Reconciles() - before
}

var _ = Describe("Among bystanders, the router", Ordered, func() {
	// A service's pass writes its status, which brings one more pass that finds nothing to do. So
	// does a write of its route. A change that woke the bystanders would cost more than all of these.
	const bystanders = 8
	var (
		ns      string
		edge    *gatewayv1.Gateway
		service *unstructured.Unstructured
	)
	BeforeAll(func() {
		ns = env.Namespace()
		for i := range bystanders {
			env.Create(fixture.LLMService(ns, fmt.Sprint("bystander-", i)).Route().Obj())
		}
		edge = env.CreateGateway(ns, "edge", "edge.example.com")
		service = serveRouted(fixture.LLMService(ns, "chat").Spec("router: {route: {}, gateway: {refs: [{name: edge}]}}"))
	})

	It("wakes only a Gateway's users when its address changes", func() {
		Expect(reconcilesFor(func() {
			env.ProgramGateway(edge, "moved.example.com")
			Eventually(routingStatus).WithArguments(service).Should(HaveField("URL", ContainSubstring("moved")))
		})).To(BeNumerically("<=", 2))
	})

	It("wakes nobody when a Gateway counts another route, or for objects that no service names", func() {
		Expect(reconcilesFor(func() {
			gateway := testenv.Await[gatewayv1.Gateway](env, testenv.SystemNamespace, testenv.GatewayName)
			env.UpdateStatus(gateway, func() { gateway.Status.Listeners[0].AttachedRoutes++ })
			env.CreateGateway(ns, "unused")
			env.Create(
				fixture.New(fixture.HTTPRoute, ns, "unused").Spec("hostnames: [a.example.com]").Obj(),
				fixture.New(fixture.ConfigMap, ns, "unused").Obj(),
				ownPool(ns, "unused"))
		})).To(BeZero())
	})

	It("wakes only a route's service when its status changes", func() {
		Expect(reconcilesFor(func() {
			env.Refuse(routeOf(service), testenv.Refusal{Reason: "BackendNotFound"})
			env.AwaitCondition(service, "HTTPRoutesReady", "False", "")
		})).To(BeNumerically("<=", 2))
	})

	It("wakes only a group when a member changes", func() {
		first, second := serveRouted(groupMember(ns, "first", 1)), serveRouted(groupMember(ns, "second", 1))
		Eventually(sharesOf(first)).Should(HaveLen(2))
		Expect(reconcilesFor(func() {
			env.Patch(second, "spec: {router: {route: {weight: 2}}}")
			Eventually(sharesOf(first)).Should(ContainElement(HaveSuffix("=2")))
		})).To(BeNumerically("<", bystanders))
	})

	It("asks nothing at rest, and writes nothing after a restart", func() {
		testenv.AwaitIdle(workload, router)
		router.ResetRequests()
		Consistently(func() testenv.Requests { return router.Requests().Foreground() }).Should(BeEmpty())

		router.Restart()
		router.AwaitIdle()
		Expect(router.Requests().Writes()).To(BeEmpty())
	})

	It("writes once for a service without a router", func() {
		plain := fixture.LLMService(ns, "plain").Obj()
		router.ResetRequests()
		env.Create(plain)
		env.MarkAvailable(fixture.Deployment.Named(ns, "plain-kserve"))
		env.AwaitCondition(plain, "Ready", "True", "")
		testenv.AwaitIdle(workload, router)
		stored := router.Requests().In(ns).Where(func(r testenv.Request) bool { return r.Code < 300 && r.Resource != "events" })
		Expect(stored.Foreground()).To(ConsistOf(HaveField("Subresource", "status")))
		Expect(urlsOf(plain)()).To(HaveLen(1))
	})
})

var _ = Describe("A service with a route and a scheduler", func() {
	It("reaches Ready within the router's share of the requests", func() {
		ns := env.Namespace()
		service := fixture.LLMService(ns, "chat").Route().Scheduler().Obj()
		env.Create(service)
		env.Accept(routeOf(service), poolOf(service))
		env.MarkAvailable(fixture.Deployment.Named(ns, "chat-kserve"), fixture.Deployment.Named(ns, "chat-kserve-router-scheduler"))
		env.AwaitCondition(service, "Ready", "True", "")
		testenv.AwaitIdle(workload, router)

		// How often a status write loses a race depends on the machine.
		requests := router.Requests().In(ns).Foreground().Where(func(r testenv.Request) bool { return r.Code != http.StatusConflict })
		Expect(len(requests)).To(BeNumerically("<=", 19), requests.GomegaString())
	})
})

var _ = Describe("With the router down", func() {
	It("a service without a route becomes Ready, and one with a route says whom it waits for", func() {
		ns := env.Namespace()
		router.Stop()
		DeferCleanup(router.Start)
		plain, routed := fixture.LLMService(ns, "plain").Obj(), fixture.LLMService(ns, "routed").Route().Obj()
		env.Create(plain, routed)
		env.MarkAvailable(fixture.Deployment.Named(ns, "plain-kserve"), fixture.Deployment.Named(ns, "routed-kserve"))
		env.AwaitCondition(plain, "Ready", "True", "")
		env.AwaitCondition(routed, "Ready", "Unknown", "WaitingForController", "router-controller")
	})
})
