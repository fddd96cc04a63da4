package tenants_test

import (
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// The specs are the steps of one cluster's life, in which no controller is restarted.
var _ = Describe("All four controllers, with Roles only and no optional CRD,", Ordered, func() {
	const ns = "team"
	var (
		bare      *testenv.Env
		processes []*testenv.Process
		t         tenant

		chat, large, scaled, iris, collected, unwatched *unstructured.Unstructured
	)
	// Each kind's absence shows only once those that a service needs sooner are there.
	first := []testenv.CRDs{testenv.GatewayAPI, testenv.InferencePoolV1Alpha2, testenv.LeaderWorkerSet, testenv.KEDA}
	second := []testenv.CRDs{testenv.InferencePool, testenv.OpenTelemetry}

	BeforeAll(func() {
		bare = testenv.Start(testenv.WithValues("watchNamespaces: [team, other]"))
		bare.SetConfig(config.KeyIngress, `{"enableGatewayApi": true}`)
		processes = runAll(bare)

		outsider := newTenant(bare)
		unwatched = outsider.create(outsider.llm("chat"))
		t = newTenant(bare, ns)
		chat = t.create(t.llm("chat").Route().Scheduler())
		large = t.create(t.llm("large").Spec(multiNode))
		scaled = t.create(t.llm("scaled").Spec(`scaling: {maxReplicas: 4, keda: {triggers: [{type: cpu, metadata: {value: "50"}}]}}`))
		iris = t.create(t.classic("iris"))
		collected = t.create(t.classic("collected").Annotation("serving.kserve.io/autoscalerClass", "keda").Spec(`
			predictor:
			  autoScaling:
			    metrics:
			    - type: PodMetric
			      podmetric: {metric: {backend: opentelemetry, metricNames: [queue], query: queue}, target: {type: Value, value: "4"}}`))
		bare.MarkAvailable(fixture.Deployment.Named(ns, "iris-predictor"))
	})

	expectAllMissed := func() {
		GinkgoHelper()
		bare.AwaitCondition(chat, "HTTPRoutesReady", "False", "CRDNotInstalled", "Gateway API")
		bare.AwaitCondition(chat, "InferencePoolReady", "False", "CRDNotInstalled", "InferencePool")
		bare.AwaitCondition(large, "Ready", "False", "CRDNotInstalled", "LeaderWorkerSet")
		bare.AwaitCondition(scaled, "ScalingReady", "False", "CRDNotInstalled", "KEDA")
		bare.AwaitCondition(iris, "Ready", "False", "CRDNotInstalled", "HTTPRoute")
		bare.AwaitCondition(collected, "Ready", "False", "CRDNotInstalled", "KEDA")
	}
	expectAllServed := func() {
		GinkgoHelper()
		bringUp(bare, chat)
		bare.Await(fixture.ScaledObject.Named(ns, "scaled-kserve-keda"), fixture.ScaledObject.Named(ns, "collected-predictor"),
			fixture.OpenTelemetryCollector.Named(ns, "collected-predictor"))
		bare.MarkAvailable(fixture.LeaderWorkerSet.Named(ns, "large-kserve-mn"), fixture.Deployment.Named(ns, "collected-predictor"))
		for _, name := range []string{"iris-predictor", "iris", "collected-predictor", "collected"} {
			bare.Accept(fixture.HTTPRoute.Named(ns, name))
		}
		for _, service := range []client.Object{large, iris, collected} {
			bare.AwaitCondition(service, "Ready", "True", "")
		}
		Eventually(bare.Object(scaled)).ShouldNot(testenv.HaveCondition("ScalingReady", "", "CRDNotInstalled"))
	}

	It("name the CRD that each service lacks", func() { expectAllMissed() })

	It("serve each service as its CRDs arrive", func() {
		bare.InstallCRDs(first...)
		bare.CreateDefaultGateway()
		bare.Await(fixture.InferencePoolV1Alpha2.Named(ns, "chat-inference-pool"))
		bare.AwaitCondition(collected, "Ready", "False", "CRDNotInstalled", "OpenTelemetry")

		bare.InstallCRDs(second...)
		expectAllServed()
	})

	It("say in status what they cannot do without a ClusterRole", func() {
		bare.Create(fixture.New(fixture.ClusterServingRuntime, "", "custom").Spec(
			"{supportedModelFormats: [{name: custom, autoSelect: true}], containers: [{name: kserve-container, image: custom}]}").Obj())
		named := t.create(t.classic("named").Spec("predictor: {model: {runtime: custom, modelFormat: {name: custom}}}"))
		automatic := t.create(t.classic("automatic").Spec("predictor: {model: {modelFormat: {name: custom}}}"))
		bare.AwaitCondition(named, "Ready", "False", "RuntimeNotRecognized", "watchNamespaces", "ServingRuntime in this namespace")
		bare.AwaitCondition(automatic, "Ready", "False", "NoSupportingRuntime", "watchNamespaces")
		fetched := t.create(t.classic("fetched").Spec(`predictor: {model: {storageUri: "custom://iris"}}`))
		bare.AwaitCondition(fetched, "Ready", "False", "", "ClusterStorageContainer", "watchNamespaces")
		bare.AwaitCondition(chat, "RouterFieldsIgnored", "True", "", "system:auth-delegator")
	})

	It("say so when the CRDs go, and recover when they return", func() {
		bare.RemoveCRDs(second...)
		bare.AwaitCondition(collected, "Ready", "False", "CRDNotInstalled", "OpenTelemetry")
		bare.RemoveCRDs(first...)
		expectAllMissed()

		bare.InstallCRDs(slices.Concat(first, second)...)
		bare.CreateDefaultGateway()
		expectAllServed()
	})

	It("have meanwhile rolled no model, logged little, and asked for nothing outside their namespaces", func() {
		testenv.AwaitIdle(processes...)
		for _, name := range []string{"chat-kserve", "chat-kserve-router-scheduler", "iris-predictor"} {
			Expect(bare.Object(fixture.Deployment.Named(ns, name))()).To(HaveField("GetGeneration()", BeEquivalentTo(1)), name)
		}
		for i, process := range processes {
			// The test's own probes add a line each, for as long as a start takes.
			lines := strings.Count(process.Logs(), "\n") - strings.Count(process.Logs(), "healthz check failed")
			AddReportEntry(string(components[i])+" log lines", lines, ReportEntryVisibilityFailureOrVerbose)
			Expect(lines).To(BeNumerically("<", 200), "%s", components[i])
			// An error for each service would be a flood in a large cluster.
			Expect(process.Logs()).NotTo(ContainSubstring("Reconciler error"), "%s", components[i])
			Expect(process.Requests().Where(func(r testenv.Request) bool {
				return r.Resource != "" && !slices.Contains([]string{ns, "other", testenv.SystemNamespace}, r.Namespace)
			})).To(BeEmpty())
		}
		bare.Get(unwatched)
		Expect(testenv.Conditions(unwatched)).To(BeEmpty())
	})

	It("serve metrics to nobody until they may review tokens", func() {
		bare.AllowForbidden(func(r testenv.Request) bool { return r.Resource == "tokenreviews" })
		standby := bare.Run(testenv.PoolMigrator, "--metrics-secure=true")
		bindToAccount(bare, "system:monitoring", ns, "default")
		token := bare.Token(ns, "default")
		Eventually(scrape).WithArguments(standby, token).Should(Equal(http.StatusInternalServerError))

		bindToAccount(bare, "system:auth-delegator", testenv.SystemNamespace, "quartet-pool-migrator")
		Eventually(scrape).WithArguments(standby, token).Should(Equal(http.StatusOK))
	})
})
