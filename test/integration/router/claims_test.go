package router

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// onPath is the spec of a route with one rule, which leads to the service.
const onPath = `router: {route: {http: {spec: {rules: [{name: only, matches: [{path: {value: %q}}],
	backendRefs: [{name: "{{ .Name }}-kserve-workload-svc", port: 8000}]}]}}}}`

func atPath(namespace, name, path string) *fixture.Builder {
	return fixture.LLMService(namespace, name).Spec(onPath, path)
}

func ruleNamesOf(service *unstructured.Unstructured) func() []string {
	return func() (names []string) {
		for _, rule := range awaitRoute(service).Spec.Rules {
			names = append(names, string(*rule.Name))
		}
		return names
	}
}

var _ = Describe("An address", Label("bad-day"), func() {
	var ours, theirs, path string
	BeforeEach(func() {
		ours, theirs = env.Namespace(), env.Namespace()
		path = "/claimed-by-" + ours[len(ours)/2:]
	})
	expectDenied := func(service *unstructured.Unstructured, parts ...string) string {
		GinkgoHelper()
		return env.AwaitCondition(service, "HTTPRoutesReady", "False", "AddressInUse", parts...).Message
	}
	create := func(builder *fixture.Builder) *unstructured.Unstructured {
		GinkgoHelper()
		service := builder.Obj()
		env.Create(service)
		return service
	}

	It("stays with the first tenant through a restart, a stop and a successor, and then goes to the next", func() {
		first := serveRouted(atPath(ours, "secret", path))
		second := create(atPath(theirs, "chat", path))
		Expect(expectDenied(second, path, "another namespace")).NotTo(Or(ContainSubstring("secret"), ContainSubstring(ours)))
		Expect(routingStatus(second).URL).To(BeEmpty())
		stillWaits := func() {
			GinkgoHelper()
			testenv.AwaitIdle(workload, router)
			Expect(env.Exists(routeOf(second))).To(BeFalse())
		}
		stillWaits()

		router.ResetRequests()
		router.Restart()
		stillWaits()
		Expect(slices.Concat(router.Requests().Writes().In(ours), router.Requests().Writes().In(theirs))).To(BeEmpty())

		env.StopService(first)
		env.AwaitGone(routeOf(first))
		stillWaits()

		successor := create(atPath(ours, "successor", path))
		awaitRoute(successor)
		env.Delete(first)
		stillWaits()

		env.Delete(successor)
		awaitRoute(second)
	})

	It("cannot be taken by an older service's edit, by a longer path, or by a copied record", func() {
		old := serveRouted(atPath(theirs, "old", path+"-old"))
		route := awaitRoute(old)
		young := serveRouted(fixture.LLMService(ours, "young").Route())
		for key, value := range routingStatus(young).Annotations {
			env.Annotate(old, key, value)
		}
		env.Patch(old, "spec: {"+onPath+"}", "/"+ours+"/young/v1/embeddings")
		expectDenied(old, "/young/v1/embeddings")
		expectRouteUntouched(route)
		env.AwaitCondition(young, "Ready", "True", "")
	})

	It("stays with the route that has it when the status is lost", func() {
		first := serveRouted(atPath(ours, "chat", path))
		route := awaitRoute(first)
		second := create(atPath(theirs, "chat", path))
		expectDenied(second)

		router.Stop()
		DeferCleanup(router.Start)
		for _, service := range []*unstructured.Unstructured{first, second} {
			env.UpdateStatus(service, func() { service.Object["status"] = map[string]any{} })
		}
		router.Start()
		expectDenied(second)
		env.AwaitGone(routeOf(second))
		expectRouteUntouched(route)
	})

	It("that is a serving model's name is not shared with a copy, which inherits it", func() {
		serving := serveRouted(fixture.LLMService(ours, "serving").Route().Spec("model: {name: chat}"))
		claimed := modelname.Read(routingStatus(serving).Annotations)
		copied := create(fixture.LLMService(ours, "a-copy").Route().Spec("model: {name: chat}"))
		Expect(ruleNamesOf(copied)()).To(ConsistOf(
			"v1-completions-path", "v1-chat-completions-path", "v1-responses-path", "v1-messages-path", "v1-catch-all-path"))
		env.AwaitCondition(copied, "ModelNameCollision", "True", "", "LLMInferenceService serving", "only under its own path")
		Expect(urlsOf(copied)()).To(ConsistOf(HaveSuffix("/a-copy")))

		By("handing the name over when the first service stops, for good")
		env.StopService(serving)
		Eventually(ruleNamesOf(copied)).Should(ContainElement("v1-model-routing"))
		env.AwaitGone(routeOf(serving))
		env.ResumeService(serving)
		Expect(ruleNamesOf(serving)()).NotTo(ContainElement("v1-model-routing"))
		Expect(modelname.Read(routingStatus(copied).Annotations)).To(And(Equal(claimed), HaveField("Claims", HaveLen(1))))
	})

	It("stays with the first of an InferenceService and an LLMInferenceService", func() {
		env.SetConfig("ingress", `{"enableGatewayApi": true}`)
		env.Run(testenv.ISVCController, "--leader-elect=false")
		classic := func(name string) *unstructured.Unstructured {
			GinkgoHelper()
			service := create(fixture.New(fixture.InferenceService, ours, name).Spec("predictor: {containers: [{name: kserve-container, image: server}]}"))
			env.MarkAvailable(fixture.Deployment.Named(ours, name+"-predictor"))
			return service
		}
		onHostOf := func(name string) *unstructured.Unstructured {
			GinkgoHelper()
			return create(atPath(theirs, name, "/").Spec("router: {route: {http: {spec: {hostnames: [%s-%s.example.com]}}}}", name, ours))
		}
		env.AwaitCondition(classic("early"), "PredictorReady", "True", "")
		router.AwaitIdle()
		expectDenied(onHostOf("early"), "early-"+ours)

		first := onHostOf("late")
		env.AwaitCondition(first, "HTTPRoutesReady", "False", "HTTPRoutesNotReady")
		env.AwaitCondition(classic("late"), "IngressReady", "False", "AddressInUse")
		env.Delete(first)
		env.Await(fixture.HTTPRoute.Named(ours, "late"))
	})

	It("under /openai/v1 is the OpenAI endpoint's", func() {
		env.SetConfig("ingress", `{"openaiEndpointGateway": "`+testenv.SystemNamespace+"/"+testenv.GatewayName+`"}`)
		router.AwaitIdle()
		expectDenied(create(atPath(ours, "chat", "/openai/v1/chat/completions")), "OpenAI endpoint")
	})
})
