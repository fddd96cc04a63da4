package router

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// These specs change what the cluster serves or grants, so they have one of their own.
var _ = Describe("A cluster that begins bare", Ordered, func() {
	var (
		bare    *testenv.Env
		process *testenv.Process
	)
	BeforeAll(func() {
		bare = testenv.Start()
		process = bare.Run(testenv.RouterController)
	})

	It("gets routes when Gateway API arrives, pools when their CRD does, and says so when they go", func() {
		service := fixture.LLMService(bare.Namespace(), "chat").Route().Scheduler().Obj()
		bare.Create(service)
		bare.AwaitCondition(service, "HTTPRoutesReady", "False", "CRDNotInstalled", "Gateway API")
		bare.AwaitCondition(service, "InferencePoolReady", "False", "CRDNotInstalled")
		firstBackend := func() string {
			route := testenv.Await[gatewayv1.HTTPRoute](bare, service.GetNamespace(), "chat-kserve-route")
			return string(route.Spec.Rules[0].BackendRefs[0].Name)
		}

		bare.InstallCRDs(testenv.GatewayAPI)
		bare.CreateDefaultGateway()
		Expect(firstBackend()).To(Equal("chat-kserve-workload-svc"))
		bare.AwaitCondition(service, "InferencePoolReady", "False", "CRDNotInstalled", "workload Service")

		bare.InstallCRDs(testenv.InferencePool)
		Eventually(firstBackend).Should(Equal("chat-inference-pool"))

		bare.RemoveCRDs(testenv.GatewayAPI)
		bare.AwaitCondition(service, "HTTPRoutesReady", "False", "CRDNotInstalled")
		Expect(service.Object["status"]).NotTo(HaveKey("url"))
		Expect(process.Ready()).To(Succeed())
	})

	It("is served with Roles alone, which says what it cannot see", func() {
		process.Stop()
		bare.InstallCRDs(testenv.GatewayAPI, testenv.InferencePool)
		bare.InstallChart("watchNamespaces: [tenant]")
		bare.CreateDefaultGateway()
		bare.CreateGateway(bare.Namespace("elsewhere"), "edge", "edge.example.com")
		process.Start()

		near := fixture.LLMService("tenant", "near").Route().Obj()
		far := fixture.LLMService("tenant", "far").Spec("router: {route: {}, gateway: {refs: [{namespace: elsewhere, name: edge}]}}").Obj()
		bare.Create(near, far)
		bare.Accept(routeOf(near), routeOf(far))

		bare.AwaitCondition(near, "HTTPRoutesReady", "True", "")
		Expect(near.Object["status"]).To(HaveKeyWithValue("url", "http://gateway.example.com/tenant/near"))
		bare.AwaitCondition(far, "HTTPRoutesReady", "True", "")
		Expect(far).To(testenv.HaveCondition("RouterFieldsIgnored", "True", "OutOfScope", "elsewhere/edge", "watchNamespaces"))
		Expect(far.Object["status"]).NotTo(HaveKey("url"))

		By("running a scheduler without a ClusterRoleBinding or a finalizer")
		s := newScheduled("tenant")
		service := fixture.LLMService(s.ns, "chat").Spec("router: {scheduler: {replicas: 2}}").Obj()
		bare.Create(service)
		bare.MarkAvailable(s.picker)
		bare.AwaitCondition(service, "SchedulerWorkloadReady", "True", "")
		Expect(service).To(testenv.HaveCondition("RouterFieldsIgnored", "True", "", "chat-epp-sa is not bound to system:auth-delegator"))
		Expect(service.GetFinalizers()).To(BeEmpty())
		Expect(testenv.BoundSchedulers(context.Background(), bare.Client)).NotTo(ContainElement(HavePrefix("tenant/")))
	})
})
