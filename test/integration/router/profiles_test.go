package router

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/watch"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// These specs install CRDs and change the chart, so they have a cluster of their own.
var _ = Describe("A gateway's profile", Ordered, Label("profiles"), func() {
	const (
		istio = "istio.io/gateway-controller"
		tlsOn = `{"enableLLMInferenceServiceTLS": true}`
	)
	var (
		e                *testenv.Env
		workload, router *testenv.Process
		ns               string
		chat             *unstructured.Unstructured
	)
	BeforeAll(func() {
		e = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool))
		workload, router = e.Run(testenv.WorkloadController), e.Run(testenv.RouterController)
	})
	BeforeEach(func() { ns = e.Namespace() })

	// attach makes a Gateway of a controller, and a service on it.
	attach := func(controller string, service *fixture.Builder) {
		GinkgoHelper()
		e.Create(fixture.New(fixture.GatewayClass, "", ns).Spec("controllerName: " + controller).Obj())
		gateway := fixture.New(fixture.Gateway, ns, "edge").Spec("{gatewayClassName: %s, listeners: [{name: http, protocol: HTTP, port: 80}]}", ns).Obj()
		e.Create(gateway)
		e.ProgramGateway(gateway, "edge.example.com")
		chat = service.Spec("router: {route: {}, gateway: {refs: [{name: edge}]}}").Obj()
		e.Create(chat)
	}
	scheduled := func() *fixture.Builder { return fixture.LLMService(ns, "chat").Scheduler() }
	picker := func() *unstructured.Unstructured { return fixture.Deployment.Named(ns, "chat-kserve-router-scheduler") }
	route := func() *gatewayv1.HTTPRoute { return testenv.Await[gatewayv1.HTTPRoute](e, ns, "chat-kserve-route") }
	ruleName := func() string { return string(*route().Spec.Rules[0].Name) }
	backend := func() string { return string(route().Spec.Rules[0].BackendRefs[0].Name) }
	qualified := func() string { return ns + ".chat-kserve-route.v1-completions-path" }
	policy := func(group, kind, backend string) *unstructured.Unstructured {
		obj := watch.Unstructured(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
		obj.SetNamespace(ns)
		obj.SetName("chat-gateway-" + backend)
		return obj
	}
	destinationRule := func(backend string) *unstructured.Unstructured {
		return policy("networking.istio.io", "DestinationRule", backend)
	}
	settle := func() { testenv.AwaitIdle(workload, router) }
	// acceptAs reports the route accepted, and lets the spec change that report.
	acceptAs := func(change func(*gatewayv1.RouteParentStatus)) {
		GinkgoHelper()
		r := route()
		e.Accept(r)
		e.UpdateStatus(r, func() { change(&r.Status.Parents[0]) })
	}
	byIstio := func(entry *gatewayv1.RouteParentStatus) { entry.ControllerName = istio }
	pickerComesUp := func() {
		GinkgoHelper()
		e.MarkAvailable(picker())
		e.AwaitCondition(chat, "SchedulerWorkloadReady", "True", "")
	}

	It("keeps a service from being ready until Istio's DestinationRule can be made, and owns that", func() {
		attach(istio, scheduled())
		Expect(ruleName()).To(Equal(qualified()))
		e.Accept(route())
		e.AwaitCondition(chat, "HTTPRoutesReady", "False", "CRDNotInstalled", "DestinationRule chat-gateway-scheduler", "networking.istio.io/v1")

		e.InstallCRDs(testenv.DestinationRule)
		rule := destinationRule("scheduler")
		e.Await(rule)
		e.AwaitCondition(chat, "HTTPRoutesReady", "True", "")

		By("undoing an edit")
		spec := rule.DeepCopy().Object["spec"]
		e.Patch(rule, "spec: {trafficPolicy: null}")
		Eventually(e.Object(rule)).Should(HaveField("Object", HaveKeyWithValue("spec", spec)))

		By("writing nothing after a restart")
		settle()
		e.Get(chat)
		e.Get(rule)
		versions := []string{chat.GetResourceVersion(), rule.GetResourceVersion(), route().ResourceVersion}
		router.Restart()
		settle()
		e.Get(chat)
		e.Get(rule)
		Expect([]string{chat.GetResourceVersion(), rule.GetResourceVersion(), route().ResourceVersion}).To(Equal(versions))

		e.StopService(chat)
		e.AwaitGone(rule)
		e.ResumeService(chat)
		e.Await(rule)
		e.Annotate(chat, "quartet.serving.kserve.io/gateway-policies", "false")
		e.AwaitGone(rule)
	})

	It("outlasts a GatewayClass, a Gateway and a route of the user's that are replaced", Label("bad-day"), func() {
		e.InstallCRDs(testenv.DestinationRule)
		attach(istio, scheduled())
		rule, managed := destinationRule("scheduler"), route()
		e.Await(rule)
		uid := rule.GetUID()
		replace := func(obj *unstructured.Unstructured) {
			GinkgoHelper()
			e.Get(obj)
			again := fixture.Kind{APIVersion: obj.GetAPIVersion(), Name: obj.GetKind()}.Named(obj.GetNamespace(), obj.GetName())
			again.Object["spec"] = obj.Object["spec"]
			e.Delete(obj)
			e.AwaitCondition(chat, "HTTPRoutesReady", "False", "RefsInvalid", obj.GetKind())
			settle()
			e.Create(again)
			e.AwaitCondition(chat, "HTTPRoutesReady", "False", "HTTPRoutesNotReady")
			e.Get(rule)
			Expect(rule.GetUID()).To(Equal(uid))
		}
		replace(fixture.GatewayClass.Named("", ns))
		replace(fixture.Gateway.Named(ns, "edge"))
		Expect(route().Generation).To(Equal(managed.Generation))

		own := fixture.New(fixture.HTTPRoute, ns, "own").Spec("parentRefs: [{name: edge}]").Obj()
		e.Create(own)
		e.Patch(chat, "spec: {router: {gateway: null, route: {http: {refs: [{name: own}]}}}}")
		e.AwaitGone(managed)
		replace(own)
	})

	It("leads to the Service while a picker that has been ready is lost, but not while a new or resumed one starts", func() {
		attach(istio, scheduled())
		e.MarkFailing(picker(), "", "")
		settle()
		Expect(backend()).To(Equal("chat-inference-pool"))
		pickerComesUp()

		e.MarkFailing(picker(), "", "")
		Eventually(backend).Should(Equal("chat-kserve-workload-svc"))
		e.AwaitCondition(chat, "RouterFieldsIgnored", "True", "", "bypass the scheduler")
		router.Restart()
		settle()
		Expect(backend()).To(Equal("chat-kserve-workload-svc"))
		pickerComesUp()
		Eventually(backend).Should(Equal("chat-inference-pool"))
		Eventually(e.Object(chat)).ShouldNot(testenv.HaveCondition("RouterFieldsIgnored", "", ""))

		e.StopService(chat)
		e.AwaitGone(routeOf(chat), picker())
		e.ResumeService(chat)
		Expect(backend()).To(Equal("chat-inference-pool"))
		settle()
		Expect(route().Generation).To(BeEquivalentTo(1))
	})

	It("keeps a route that serves on the Service until its first picker is ready", func() {
		attach(istio, fixture.LLMService(ns, "chat"))
		route()
		e.Patch(chat, "spec: {router: {scheduler: {}}}")
		e.Await(picker(), poolOf(chat))
		settle()
		Expect(backend()).To(Equal("chat-kserve-workload-svc"))
		pickerComesUp()
		Eventually(backend).Should(Equal("chat-inference-pool"))
	})

	serveWithoutScheduler := func(controller string) {
		GinkgoHelper()
		attach(controller, fixture.LLMService(ns, "chat").Annotation("quartet.serving.kserve.io/gateway-policies", "false"))
		e.MarkAvailable(fixture.Deployment.Named(ns, "chat-kserve"))
		e.Accept(route())
		e.AwaitCondition(chat, "Ready", "True", "")
	}
	// patience is the time that a gateway gets to act on a route.
	const patience = 5 * time.Second

	DescribeTable("gives a gateway time to prepare a new pool before requests move, and to leave it before it goes", func(controller string) {
		serveWithoutScheduler(controller)
		routes, began := e.Record(routeOf(chat)), time.Now()
		e.Patch(chat, "spec: {router: {scheduler: {}}}")
		pickerComesUp()
		Eventually(backend).Should(Equal("chat-inference-pool"))
		Expect(time.Since(began)).To(BeNumerically(">=", patience))
		onTrial := WithTransform(testenv.As[gatewayv1.HTTPRoute], HaveField("Spec.Rules", ContainElement(And(
			HaveField("Matches", ConsistOf(HaveField("Path.Value", HaveValue(HaveSuffix("/pool-trial"))))),
			HaveField("BackendRefs", ConsistOf(HaveField("Name", BeEquivalentTo("chat-inference-pool")))),
		))))
		Eventually(routes.Versions).Should(ContainElement(onTrial))
		Expect(e.Object(routeOf(chat))()).NotTo(onTrial)

		began = time.Now()
		e.Patch(chat, "spec: {router: {scheduler: null}}")
		Eventually(backend).Should(Equal("chat-kserve-workload-svc"))
		Eventually(func() bool { return e.Exists(picker()) && e.Exists(poolOf(chat)) }).Should(BeFalse())
		Expect(time.Since(began)).To(BeNumerically(">=", patience))
		e.AwaitGone(picker(), poolOf(chat))
	},
		Entry("on Istio", istio),
		Entry("on an unknown gateway", "example.com/other"),
	)

	It("sends no request to a new pool that fails closed and has no ready picker, or that the gateway rejects", func() {
		serveWithoutScheduler("example.com/other")
		e.Patch(chat, "spec: {router: {scheduler: {pool: {spec: {endpointPickerRef: {name: chat-epp-service, failureMode: FailClose}}}}}}")
		e.AwaitCondition(chat, "InferencePoolReady", "False", "WaitingForGateway", "time to prepare")
		Consistently(backend).WithTimeout(patience + time.Second).Should(Equal("chat-kserve-workload-svc"))

		e.Refuse(route(), testenv.Refusal{Reason: "InvalidKind"})
		e.AwaitCondition(chat, "InferencePoolReady", "False", "InferencePoolsUnsupported")
		pickerComesUp()
		settle()
		Expect(backend()).To(Equal("chat-kserve-workload-svc"))
		Expect(e.AwaitCondition(chat, "HTTPRoutesReady", "True", "").ObservedGeneration).To(Equal(chat.GetGeneration()))

		By("nor while it has not reported on an edit")
		generation := route().Generation
		e.Patch(chat, "spec: {router: {route: {http: {spec: {hostnames: [chat.example.com]}}}}}")
		Eventually(route).Should(HaveField("Generation", BeNumerically(">", generation)))
		settle()
		Expect(backend()).To(Equal("chat-kserve-workload-svc"))

		e.Accept(route())
		Eventually(backend).Should(Equal("chat-inference-pool"))
	})

	DescribeTable("stays on the pool of a lost picker", func(controller, scheduler string) {
		attach(controller, scheduled().Spec("router: {scheduler: "+scheduler+"}"))
		pickerComesUp()
		e.MarkFailing(picker(), "", "")
		e.AwaitCondition(chat, "SchedulerWorkloadReady", "False", "")
		settle()
		Expect(backend()).To(Equal("chat-inference-pool"))
	},
		Entry("on an unknown gateway", "example.com/other", "{}"),
		Entry("if the pool fails closed", istio, "{pool: {spec: {endpointPickerRef: {name: chat-epp-service, failureMode: FailClose}}}}"),
	)

	It("makes Istio's rules for TLS when the model pods turn to it, and not when the ConfigMap does", func() {
		attach(istio, scheduled())
		e.MarkAvailable(fixture.Deployment.Named(ns, "chat-kserve"))
		e.AwaitCondition(chat, "MainWorkloadReady", "True", "")
		e.SetConfig("ingress", tlsOn)
		e.AwaitCondition(chat, "WorkloadUpdatePending", "True", "UpdateHeld")
		settle()
		Expect(e.Exists(destinationRule("pool")) || e.Exists(destinationRule("workload"))).To(BeFalse())

		e.Annotate(chat, "serving.kserve.io/rollout", "1")
		e.AwaitCondition(chat, "WorkloadRolledOut", "False", "RollingOut")
		settle()
		Expect(e.Exists(destinationRule("pool")) || e.Exists(destinationRule("workload"))).To(BeFalse())
		e.MarkAvailable(fixture.Deployment.Named(ns, "chat-kserve"))
		e.Await(destinationRule("pool"), destinationRule("workload"))
	})

	It("gives Envoy Gateway a BackendTLSPolicy that Gateway API accepts, and no pool that it cannot reach", func() {
		e.InstallCRDs(testenv.BackendTLSPolicy)
		e.SetConfig("ingress", tlsOn)
		settle()
		attach("gateway.envoyproxy.io/gatewayclass-controller", scheduled())
		e.Await(policy(gatewayv1.GroupName, "BackendTLSPolicy", "workload"))
		Expect(backend()).To(Equal("chat-kserve-workload-svc"))
		e.AwaitCondition(chat, "RouterFieldsIgnored", "True", "", "cannot speak TLS")
	})

	It("needs GKE's health check, and only points out its missing timeout", func() {
		attach("networking.gke.io/gateway", fixture.LLMService(ns, "chat"))
		e.Accept(route())
		e.AwaitCondition(chat, "HTTPRoutesReady", "False", "CRDNotInstalled", "HealthCheckPolicy")
		e.InstallCRDs(testenv.HealthCheckPolicy)
		e.AwaitCondition(chat, "HTTPRoutesReady", "True", "")
		Expect(chat).To(testenv.HaveCondition("RouterFieldsIgnored", "True", "", "GCPBackendPolicy chat-gateway-workload", "30 seconds"))

		e.InstallCRDs(testenv.GCPBackendPolicy)
		e.Await(policy("networking.gke.io", "HealthCheckPolicy", "workload"), policy("networking.gke.io", "GCPBackendPolicy", "workload"))
		Eventually(e.Object(chat)).ShouldNot(testenv.HaveCondition("RouterFieldsIgnored", "", ""))
	})

	It("passes on what a gateway says that it ignores", func() {
		attach("gateway.nginx.org/nginx-gateway-controller", fixture.LLMService(ns, "chat"))
		acceptAs(func(entry *gatewayv1.RouteParentStatus) {
			accepted := meta.FindStatusCondition(entry.Conditions, "Accepted")
			accepted.Reason, accepted.Message = "UnsupportedField", "spec.rules[0].timeouts: Forbidden"
		})
		e.AwaitCondition(chat, "RouterFieldsIgnored", "True", "", "Gateway "+ns+"/edge", "timeouts: Forbidden")
		Expect(chat).To(testenv.HaveCondition("HTTPRoutesReady", "True", ""))
	})

	It("renames the rules of a route on Istio even while the spec cannot be read", func() {
		attach("example.com/other", fixture.LLMService(ns, "chat"))
		Expect(ruleName()).To(Equal("v1-completions-path"))
		e.Patch(chat, "spec: {baseRefs: [{name: missing}]}")
		e.AwaitCondition(chat, "PresetsCombined", "False", "")
		acceptAs(byIstio)
		Eventually(ruleName).Should(Equal(qualified()))
	})

	It("returns a route to the v1alpha2 pool that it left, although pool-migrator has stopped offering that", func() {
		e.InstallCRDs(testenv.InferencePoolV1Alpha2)
		migrator := e.Run(testenv.PoolMigrator)
		Eventually(router.Logs).Should(ContainSubstring("InferencePool." + llm.PoolGroupV1alpha2))
		attach(istio, scheduled())
		group := func() string { return pool.RouteGroup(chat, route()) }
		Expect(group()).To(Equal(llm.PoolGroupV1alpha2))
		pickerComesUp()
		migrator.Stop()
		e.UpdateStatus(chat, func() {
			conditions, _, _ := unstructured.NestedSlice(chat.Object, "status", "conditions")
			conditions = slices.DeleteFunc(conditions, func(c any) bool { return c.(map[string]any)["type"] == "PoolMirrored" })
			Expect(unstructured.SetNestedSlice(chat.Object, conditions, "status", "conditions")).To(Succeed())
		})

		e.MarkFailing(picker(), "", "")
		Eventually(group).Should(BeEmpty())
		pickerComesUp()
		Eventually(group).Should(Equal(llm.PoolGroupV1alpha2))
		e.RemoveCRDs(testenv.InferencePoolV1Alpha2)
	})

	It("comes from the route's status under Roles only, and is remembered through a stop", func() {
		workload.Stop()
		router.Stop()
		e.InstallChart("watchNamespaces: [" + ns + "]")
		workload.Start()
		router.Start()
		attach(istio, scheduled())
		Expect(ruleName()).To(Equal("v1-completions-path"))

		acceptAs(byIstio)
		Eventually(ruleName).Should(Equal(qualified()))
		e.Await(destinationRule("scheduler"))
		settle()

		e.StopService(chat)
		e.AwaitGone(routeOf(chat), destinationRule("scheduler"))
		router.Restart()
		e.ResumeService(chat)
		Expect(ruleName()).To(Equal(qualified()))
		Expect(route().Generation).To(BeEquivalentTo(1))
		Expect(e.Exists(destinationRule("scheduler"))).To(BeTrue())
	})
})
