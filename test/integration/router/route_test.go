package router

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func adapterList(from, to int) string {
	var items []string
	for i := from; i < to; i++ {
		items = append(items, fmt.Sprintf("{name: a%03d, uri: hf://example/a%03d}", i, i))
	}
	return "model: {lora: {adapters: [" + strings.Join(items, ", ") + "]}}"
}

// headerMatches counts, for each value of the model header, its matches over all routes of a namespace.
func headerMatches(namespace string) map[string]int {
	counts := map[string]int{}
	for _, item := range env.List(fixture.HTTPRoute, namespace) {
		for _, rule := range testenv.As[gatewayv1.HTTPRoute](&item).Spec.Rules {
			for _, match := range rule.Matches {
				for _, header := range match.Headers {
					counts[header.Value]++
				}
			}
		}
	}
	return counts
}

var _ = Describe("The managed route", func() {
	var ns string
	BeforeEach(func() { ns = env.Namespace() })

	It("is one HTTPRoute, which goes on stop and returns on resume", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route())
		Expect(env.List(fixture.HTTPRoute, ns)).To(HaveLen(1))
		Expect(backendsOf(service, "v1-completions-path")()).To(ConsistOf("chat-kserve-workload-svc=1"))
		Expect(routingStatus(service).URL).To(Equal("http://gateway.example.com/" + ns + "/chat"))
		Expect(service.GetFinalizers()).To(BeEmpty())

		env.StopService(service)
		for _, condition := range []string{"GatewaysReady", "HTTPRoutesReady", "InferencePoolReady", "SchedulerWorkloadReady", "TokenizerReady", "RouterReady"} {
			env.AwaitCondition(service, condition, "False", "Stopped")
		}
		Expect(env.List(fixture.HTTPRoute, ns)).To(BeEmpty())
		Expect(routingStatus(service)).To(And(HaveField("URL", ""), HaveField("Addresses", BeEmpty()), HaveField("Router", BeNil())))

		env.ResumeService(service)
		env.AwaitCondition(service, "HTTPRoutesReady", "False", "HTTPRoutesNotReady", "has not reported")
		env.Accept(routeOf(service))
		env.AwaitCondition(service, "RouterReady", "True", "")
		Expect(testenv.Condition(service, "TokenizerReady")).To(BeZero())
	})

	It("goes with its URL when the spec no longer asks for it", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route())
		env.Patch(service, "spec: {router: null}")
		env.AwaitGone(routeOf(service))
		Eventually(urlsOf(service)).Should(ConsistOf("http://chat-kserve-workload-svc." + ns + ".svc.cluster.local:8000"))
		Expect(routingStatus(service).URL).To(BeEmpty())
	})

	It("returns when deleted, undoes an edit, and keeps other people's metadata", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route())
		env.Delete(awaitRoute(service))
		env.AwaitCondition(service, "HTTPRoutesReady", "False", "HTTPRoutesNotReady")

		route := awaitRoute(service)
		env.Update(route, func() {
			route.Spec.Rules = route.Spec.Rules[:11]
			route.Labels["team"], route.Annotations["example.com/note"] = "search", "kept"
		})
		Eventually(awaitRoute).WithArguments(service).Should(And(
			HaveField("Spec.Rules", HaveLen(12)),
			HaveField("Labels", HaveKeyWithValue("team", "search")),
			HaveField("Annotations", HaveKeyWithValue("example.com/note", "kept"))))
	})

	It("stays Ready, on the older generation, until the gateway has judged an edit", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route())
		env.Patch(service, "spec: {router: {route: {http: {spec: {hostnames: [chat.example.com]}}}}}")
		Eventually(urlsOf(service)).Should(ContainElement("gateway-external http://chat.example.com/" + ns + "/chat"))
		Expect(testenv.Condition(service, "Ready")).To(And(HaveField("Status", BeEquivalentTo("True")), HaveField("ObservedGeneration", int64(1))))

		env.Refuse(routeOf(service), testenv.Refusal{Condition: "Accepted", Reason: "NoMatchingListenerHostname"})
		env.AwaitCondition(service, "Ready", "False", "HTTPRouteRejected", "NoMatchingListenerHostname")
	})

	It("holds the most adapters that a service may have, and moves none when one is added", func() {
		service := fixture.LLMService(ns, "chat").Route().Spec(adapterList(1, llm.MaxAdapters)).Obj()
		env.Create(service)
		Eventually(headerMatches).WithArguments(ns).Should(And(HaveLen(llm.MaxAdapters), HaveEach(9)))
		for _, route := range env.List(fixture.HTTPRoute, ns) {
			env.Accept(&route)
		}
		env.AwaitCondition(service, "HTTPRoutesReady", "True", "")

		testenv.AwaitIdle(workload, router)
		router.ResetRequests()
		env.Patch(service, "spec: {"+adapterList(0, llm.MaxAdapters)+"}")
		Eventually(headerMatches).WithArguments(ns).Should(And(HaveLen(llm.MaxAdapters+1), HaveEach(9)))
		router.AwaitIdle()
		Expect(router.Requests().In(ns).For("httproutes").Writes()).To(HaveLen(1))

		env.Patch(service, "spec: {model: {lora: null}}")
		Eventually(env.List).WithArguments(fixture.HTTPRoute, ns).Should(HaveLen(1))
	})

	It("has no regular expression, and no timeout once the ConfigMap says so", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route())
		Expect(awaitRoute(service).Spec.Rules).To(HaveEach(And(
			HaveField("Timeouts.Request", HaveValue(BeEquivalentTo("0s"))),
			HaveField("Matches", HaveEach(HaveField("Path.Type", HaveValue(Not(Equal(gatewayv1.PathMatchRegularExpression)))))))))

		env.SetConfig("ingress", `{"disableHTTPRouteTimeout": true}`)
		Eventually(awaitRoute).WithArguments(service).Should(HaveField("Spec.Rules", HaveEach(HaveField("Timeouts", BeNil()))))
	})

	It("names the fields that Gateway API's standard channel drops, and is not written again for them", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Spec("router: {route: {http: {spec: {rules: [{retry: {attempts: 2}}]}}}}"))
		Expect(service).To(testenv.HaveCondition("RouterFieldsIgnored", "True", "NotHonoured", "rules[].retry", "experimental channel"))
		Expect(router.Requests().In(ns).For("httproutes").Writes()).To(HaveLen(3), "the route, and the note of what was admitted, which has a dry run first")
	})

	It("stops matching on the model when the default Gateway opts out", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route())
		gateway := fixture.Gateway.Named(testenv.SystemNamespace, testenv.GatewayName)
		env.Annotate(gateway, llm.ModelRoutingAnnotation, "false")
		DeferCleanup(env.Annotate, gateway, llm.ModelRoutingAnnotation, "true")
		Eventually(headerMatches).WithArguments(ns).Should(BeEmpty())
		Eventually(urlsOf(service)).Should(HaveLen(2))
	})

	It("serves a model whose name no match may hold under the service's path, and says so", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route().Spec("model: {name: %q}", "my \"model\" `x` $(id)"))
		env.AwaitCondition(service, "RouterFieldsIgnored", "True", "NotHonoured", "spec.model.name")
		Expect(awaitRoute(service).Spec.Rules).To(HaveLen(5))
		Expect(urlsOf(service)()).To(ConsistOf("gateway-external http://gateway.example.com/" + ns + "/chat"))
	})

	It("keeps its conditions through a failing API server, and catches up", func() {
		service := serveRouted(fixture.LLMService(ns, "chat").Route())
		history := env.Record(service)
		router.ResetRequests()
		recovered := router.FailRequests(http.StatusInternalServerError, func(r testenv.Request) bool { return r.Resource == "httproutes" && r.IsWrite() })
		DeferCleanup(recovered)
		env.Patch(service, "spec: {router: {route: {http: {spec: {hostnames: [chat.example.com]}}}}}")
		Eventually(func() int { return len(router.Requests().In(ns).For("httproutes")) }).Should(BeNumerically(">", 1))
		recovered()

		Eventually(awaitRoute).WithArguments(service).Should(HaveField("Spec.Hostnames", HaveLen(1)))
		for _, version := range history.Versions() {
			Expect(testenv.Condition(version, "Ready").Status).To(BeEquivalentTo("True"))
		}
	})
})

var _ = Describe("A service's addresses", func() {
	var ns string
	BeforeEach(func() { ns = env.Namespace() })

	It("follow a named Gateway's address, and the Service before its pods", func() {
		gateway := env.CreateGateway(ns, "edge")
		service := serveRouted(fixture.LLMService(ns, "chat").Spec("router: {route: {}, gateway: {refs: [{name: edge, sectionName: http}]}}"))
		Expect(service).To(testenv.HaveCondition("GatewaysReady", "True", ""))
		Expect(urlsOf(service)()).To(BeEmpty())
		Expect(routingStatus(service).Router.Gateways).To(ConsistOf(HaveField("Listeners", ConsistOf("http"))))

		env.Create(fixture.New(fixture.Service, ns, "edge-proxy").Label(gatewayv1.GatewayNameLabelKey, "edge").Spec("ports: [{port: 80}]").Obj())
		Eventually(routingStatus).WithArguments(service).Should(HaveField("URL", fmt.Sprintf("http://edge-proxy.%s.svc.cluster.local/%[1]s/chat", ns)))

		env.ProgramGateway(gateway, "2001:db8::1")
		Eventually(routingStatus).WithArguments(service).Should(HaveField("URL", "http://[2001:db8::1]/"+ns+"/chat"))
	})

	It("come from the user's own route, which is never written", func() {
		service := fixture.LLMService(ns, "chat").Spec("router: {route: {http: {refs: [{name: mine}]}}}").Obj()
		env.Create(service)
		env.AwaitCondition(service, "HTTPRoutesReady", "False", "RefsInvalid", "http.refs[0]", "mine", "does not exist")

		mine := fixture.New(fixture.HTTPRoute, ns, "mine").Spec("rules: [{matches: [{path: {value: /llm}}]}]").Obj()
		env.Create(mine)
		env.AwaitCondition(service, "HTTPRoutesReady", "False", "RefsInvalid", "no parentRefs")

		env.Patch(mine, "spec: {parentRefs: [{namespace: %s, name: %s}]}", testenv.SystemNamespace, testenv.GatewayName)
		env.Accept(mine)
		env.AwaitCondition(service, "HTTPRoutesReady", "True", "")
		Expect(routingStatus(service).URL).To(Equal("http://gateway.example.com/llm"))

		env.StopService(service)
		env.AwaitCondition(service, "HTTPRoutesReady", "False", "Stopped")
		Expect(router.Requests().In(ns).For("httproutes").Writes()).To(BeEmpty())
	})

	It("come from the Ingresses that it names", func() {
		service := fixture.LLMService(ns, "chat").Spec("router: {ingress: {refs: [{name: web}]}}").Obj()
		env.Create(service)
		env.AwaitCondition(service, "RouterReady", "False", "RefsInvalid", "ingress.refs[0]", "web")

		env.Create(fixture.New(fixture.Ingress, ns, "web").Spec(`
			tls: [{hosts: [chat.example.com]}]
			rules:
			- host: chat.example.com
			  http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: chat-kserve-workload-svc, port: {number: 8000}}}}]}
		`).Obj())
		env.AwaitCondition(service, "IngressesReady", "True", "")
		Expect(routingStatus(service).URL).To(Equal("https://chat.example.com/"))
	})
})
