package baddays_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("Status names", badDay, func() {
	DescribeTable("a webhook for Deployments, in a message that stays the same", func(admission testenv.Admission, message string) {
		calls := 0
		env.AddWebhook(ns, []string{"deployments"}, func(*unstructured.Unstructured) testenv.Admission {
			calls++
			answer := admission
			answer.Message = fmt.Sprintf("out of order (request r%d)", calls)
			return answer
		})
		services := []*unstructured.Unstructured{create(llm.service("chat")), create(classic.service("iris"))}
		for _, service := range services {
			env.AwaitCondition(service, "Ready", "False", "ChildRejected", message)
		}
		writes := writesDuring(func() {
			for _, service := range services {
				env.Annotate(service, "try", "again")
			}
		})
		Expect(writes.For("deployments")).NotTo(BeEmpty())
		Expect(writes.Where(func(r testenv.Request) bool { return r.Subresource == "status" })).To(BeEmpty())
	},
		Entry("that denies with 500", testenv.Admission{Deny: http.StatusInternalServerError}, "out of order"),
		Entry("that denies with 409", testenv.Admission{Deny: http.StatusConflict}, "out of order"),
		Entry("that answers 500", testenv.Admission{Fail: http.StatusInternalServerError}, "failed calling webhook"),
		Entry("that times out", testenv.Admission{Hang: true}, "failed calling webhook"),
	)

	It("a child that a finalizer keeps, whether it is still wanted or its service is stopped", func() {
		const hold, release = "metadata: {finalizers: [example.com/backup]}", "metadata: {finalizers: null}"
		chat, iris := llm.serve(llm.service("chat").Route()), classic.serve(classic.service("iris"))
		wanted, route, stopped := llm.deployment("chat"), fixture.HTTPRoute.Named(ns, "chat-kserve-route"), classic.deployment("iris")
		for _, child := range []client.Object{wanted, route, stopped} {
			env.Patch(child, hold)
		}
		env.Delete(wanted, route)
		env.StopService(iris)
		env.AwaitCondition(chat, "ReconcileFailing", "True", "FinalizerPending", "Deployment chat-kserve", "example.com/backup")
		env.AwaitCondition(chat, "RouterReconcileFailing", "True", "FinalizerPending", "HTTPRoute chat-kserve-route")
		env.AwaitCondition(iris, "ReconcileFailing", "True", "FinalizerPending", "Deployment iris-predictor")
		Expect(writesDuring(func() { env.Annotate(chat, "try", "again"); isvc.Restart() })).To(BeEmpty())

		for _, child := range []client.Object{wanted, route, stopped} {
			env.Patch(child, release)
		}
		expectNo(chat, "ReconcileFailing")
		expectNo(chat, "RouterReconcileFailing")
		expectNo(iris, "ReconcileFailing")
		Expect(llm.deployment("chat").DeletionTimestamp).To(BeNil())
	})

	It("the missing input of a predictor whose Deployment is deleted, and leaves the other components as they are", func() {
		account := fixture.New(fixture.ServiceAccount, ns, "own")
		stored := create(account)
		iris := classic.serve(classic.service("iris").Spec("{predictor: {serviceAccountName: own}, transformer: {containers: [{image: t}]}}"))
		env.Delete(stored)
		env.AwaitCondition(iris, "InputMissing", "True", "")
		settle()
		others := specs()
		delete(others, "Deployment iris-predictor")

		env.Delete(classic.deployment("iris"))
		env.AwaitCondition(iris, "Ready", "False", "ServiceAccountNotFound", ns+"/own")
		settle()
		Expect(specs()).To(Equal(others))

		create(account)
		classic.makeReady(iris)
		Expect(specs()).To(HaveKeyWithValue("Deployment iris-transformer", others["Deployment iris-transformer"]))
	})

	It("reads, writes and finalizers that keep failing, until they work", func() {
		running := classic.serve(classic.service("running"))
		var mends []func()
		for _, p := range []*testenv.Process{workload, isvc} {
			mends = append(mends, p.FailRequests(http.StatusInternalServerError, func(r testenv.Request) bool {
				return r.Namespace == ns && ((r.Verb == "get" && r.Name == "unreadable") || (r.Verb == "create" && r.Resource == "deployments") ||
					(r.Verb == "patch" && r.Name == "running" && r.Resource == "inferenceservices" && r.Subresource == ""))
			}))
		}
		env.Create(fixture.ServiceAccount.Named(ns, "unreadable"))
		env.Patch(running, "metadata: {finalizers: [inferenceservice.finalizers]}")
		var reading, writing []*unstructured.Unstructured
		for _, k := range kinds {
			reading = append(reading, create(k.service("reading").Spec("%s: {serviceAccountName: unreadable}", k.podField)))
			writing = append(writing, create(k.service("writing")))
		}
		for i := range kinds {
			env.AwaitCondition(reading[i], "Ready", "False", "ReconcileFailed", "unreadable")
			env.AwaitCondition(writing[i], "Ready", "False", "ChildRejected", "Deployment writing")
		}
		env.AwaitCondition(running, "ReconcileFailing", "True", "ReconcileFailed", "finalizer")
		Expect(running).To(testenv.HaveCondition("Ready", "True", ""))

		for _, mend := range mends {
			mend()
		}
		env.Annotate(running, "try", "again")
		expectNo(running, "ReconcileFailing")
		for i, k := range kinds {
			env.Annotate(reading[i], "try", "again")
			k.makeReady(reading[i])
			expectNo(reading[i], "ReconcileFailing")
		}
	})
})

var routesListed = regexp.MustCompile(`An optional kind changed.*HTTPRoute`)

var _ = Describe("A kind that cannot be listed", badDay, func() {
	It("harms only the services that use it, and they recover with it", func(ctx SpecContext) {
		converter := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
		DeferCleanup(converter.Close)
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: converter.Certificate().Raw})
		stop()
		env.InstallCRDs(testenv.OpenTelemetry)
		crd := fixture.Kind{APIVersion: "apiextensions.k8s.io/v1", Name: "CustomResourceDefinition"}.Named("", "opentelemetrycollectors.opentelemetry.io")
		const version = "served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
		env.Patch(crd, "spec: {versions: [{name: v1beta1, storage: false, %[1]s}, {name: v1, storage: true, %[1]s}]}", version)
		stored := fixture.Kind{APIVersion: "opentelemetry.io/v1", Name: "OpenTelemetryCollector"}.Named(ns, "theirs")
		Eventually(func() error { return env.Client.Create(ctx, stored) }).Should(Succeed())
		env.Patch(crd, "spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s}}}}",
			converter.URL, base64.StdEncoding.EncodeToString(authority))
		Eventually(func() error {
			return env.Client.Get(ctx, client.ObjectKeyFromObject(stored), fixture.OpenTelemetryCollector.Named(ns, "theirs"))
		}).Should(MatchError(ContainSubstring("conversion webhook")))
		DeferCleanup(func() { env.Patch(crd, "spec: {conversion: {strategy: None, webhook: null}}") })
		mend := workload.FailRequests(http.StatusInternalServerError, func(r testenv.Request) bool {
			return r.Resource == "leaderworkersets" || (r.Resource == "scaledobjects" && !r.IsWrite())
		})
		env.SetConfig("autoscaling-wva-controller-config", `{"prometheus": {"url": "https://prometheus.monitoring:9090"}}`)
		start()

		scaled := create(llm.service("scaled").Spec("scaling: {maxReplicas: 4, wva: {hpa: {}}}"))
		hpa := fixture.HorizontalPodAutoscaler.Named(ns, "scaled-kserve-hpa")
		env.Await(hpa)
		env.Patch(scaled, "spec: {scaling: {wva: {hpa: null, keda: {}}}}")
		group := create(llm.service("group").Spec("{parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}}"))
		classic.serve(classic.service("iris"))
		llm.serve(llm.service("chat"))
		Expect(isvc.Logs()).To(MatchRegexp("Cannot list an optional kind.*OpenTelemetryCollector"))
		env.AwaitCondition(group, "Ready", "False", "", "cannot list LeaderWorkerSet")
		env.AwaitCondition(scaled, "ScalingReady", "False", "", "cannot list ScaledObject")
		Expect(env.Exists(hpa)).To(BeTrue(), "a scaler must stay until its successor can be made")

		mend()
		Eventually(env.Object(fixture.LeaderWorkerSet.Named(ns, "group-kserve-mn")), "90s").ShouldNot(BeNil())
	})

	It("is not taken to have no objects, even by a reconcile during which its list arrives", func() {
		llm.serve(llm.service("chat").Route().Scheduler())
		const member = "{model: {name: shared}, router: {route: {group: shared, weight: 1}}}"
		llm.serve(llm.service("staying").Route().Spec(member))
		leaving := llm.serve(llm.service("leaving").Route().Spec(member))
		settle()
		router.Stop()
		env.Delete(leaving)
		// The router writes this Service before the route.
		env.Delete(testenv.Await[corev1.Service](env, ns, "chat-epp-service"))
		createsService := func(r testenv.Request) bool { return r.Verb == "create" && r.Resource == "services" }
		sendRoutes := router.HoldRequests(func(r testenv.Request) bool { return r.Resource == "httproutes" && !r.IsWrite() })
		createService := router.HoldRequests(createsService)
		router.ResetRequests()
		router.Launch()
		Eventually(func() testenv.Requests { return router.Requests().In(ns).Where(createsService) }, "30s").ShouldNot(BeEmpty())
		Eventually(router.Logs).Should(MatchRegexp(`"leaving".*cannot list HTTPRoute`))
		Expect(env.Exists(leaving)).To(BeTrue(), "its peer's route still leads to it")

		listed := func() int { return len(routesListed.FindAllString(router.Logs(), -1)) }
		before := listed()
		sendRoutes()
		// One watch is of the router's own routes, and the other of users'.
		Eventually(listed).Should(Equal(before + 2))
		createService()
		env.AwaitGone(leaving)
		settle()
		Expect(router.Requests().In(ns).For("httproutes")).NotTo(ContainElement(HaveField("Verb", "create")))
	})
})
