package plugin_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/plugin"
	"github.com/quartet-serving/quartet/test/testenv"
)

type previewed struct {
	dryrun.Service
	HeldChanges []dryrun.Change
}

func diff(exit int, builders ...*fixture.Builder) []previewed {
	GinkgoHelper()
	// What a controller has yet to write would show as a change, in any namespace.
	testenv.AwaitIdle(controllers...)
	return plugin.JSON[struct{ Services []previewed }](quartet.Reading(manifestOf(builders...)).Run(exit, "diff", "-f", "-", "-o", "json")).Services
}

func serveRouted(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := b.Obj()
	env.Create(service)
	env.MarkAvailable(llm.deployment(service.GetName()))
	// The route of a group's member changes as that comes up.
	Eventually(func() *unstructured.Unstructured {
		env.Accept(fixture.HTTPRoute.Named(ns, service.GetName()+"-kserve-route"))
		env.Get(service)
		return service
	}).Should(testenv.HaveCondition("Ready", "True", ""))
	return service
}

var _ = Describe("diff", func() {
	DescribeTable("says whether an edit would restart pods, and makes none", func(s subject) {
		service := s.serve(s.service("one"))
		Expect(quartet.Reading(manifestOf(s.service("one"))).Run(0, "diff", "-f", "-").Out).To(Equal("✔ No pod would restart (1 service).\n"))
		Expect(quartet.Reading(manifestOf(s.with("one", "--second"))).Run(3, "diff", "-f", "-").Out).To(And(
			ContainSubstring("  restart  Deployment one"+s.suffix+"\n"), MatchRegexp(`\n    - +- --first\n    \+ +- --second\n`),
			HaveSuffix("Pods would restart or be removed in 1 of 1 service.\n")))
		Expect(diff(3, s.service("one").Stopped())).To(ConsistOf(HaveField("Changes", ContainElement(HaveField("Action", dryrun.Delete)))))
		Expect(diff(0, s.service("new"))).To(ConsistOf(And(HaveField("Name", "new"), HaveField("Changes", ContainElement(HaveField("Name", "new"+s.suffix))))))

		env.Get(service)
		Expect(service.GetGeneration()).To(BeEquivalentTo(1))
		Expect(env.List(fixture.Deployment, ns)).To(ConsistOf(HaveField("Object", HaveKeyWithValue("metadata", HaveKeyWithValue("generation", BeEquivalentTo(1))))))
	}, bothKinds)

	It("sees that a field goes, however the service was applied", func(ctx SpecContext) {
		selective := func(name string) *fixture.Builder { return llm.service(name).Spec("template: {nodeSelector: {a: b}}") }
		last, err := selective("client").Obj().MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		llm.serve(selective("client").Annotation("kubectl.kubernetes.io/last-applied-configuration", string(last)).Replicas(2))
		llm.serve(selective("helm"))
		Expect(env.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(selective("server").Obj()), client.FieldOwner("flux"))).To(Succeed())
		env.MarkAvailable(llm.deployment("server"))

		removal := HaveField("Changes", ContainElement(And(HaveField("Action", dryrun.Restart), HaveField("Diff", MatchRegexp(`\n- +a: b\n`)))))
		Expect(diff(3, llm.service("client"), llm.service("helm"), llm.service("server"))).To(And(HaveLen(3), HaveEach(removal)))
		// Someone else set the replicas, so an apply leaves them.
		Expect(diff(0, selective("client"))).To(ConsistOf(HaveField("Changes", Not(ContainElement(HaveField("Kind", "Deployment"))))))
	})

	It("shows the services that a config concerns, and that it would fix one", func() {
		config := func(name, value string) *fixture.Builder {
			return fixture.LLMConfig(ns, name).Spec("template: {nodeSelector: {a: %s}}", value)
		}
		env.Create(config("base", "old").Obj())
		llm.serve(llm.service("user").BaseRefs("base"))
		llm.serve(llm.service("bystander"))
		broken := llm.service("broken").Route().BaseRefs("missing").Obj()
		env.Create(broken)
		env.AwaitCondition(broken, "Ready", "False", "ConfigNotFound")

		Expect(diff(3, config("base", "new"))).To(ConsistOf(HaveField("Name", "user")))
		Expect(diff(0, config("missing", "x"))).To(ConsistOf(And(HaveField("Name", "broken"), HaveField("Blockers", BeEmpty()))))
		Expect(diff(4, llm.service("user").BaseRefs("typo"))).To(ConsistOf(HaveField("Blockers", ContainElement(HaveField("Reason", "ConfigNotFound")))))
	})

	It("is blocked by an address that another service has, and not once the edit gives it up", func() {
		atPath := func(name, path string) *fixture.Builder {
			return llm.service(name).Spec(`router: {route: {http: {spec: {rules: [{matches: [{path: {value: "/of-%s/%s"}}],
				backendRefs: [{name: "{{ .Name }}-kserve-workload-svc", port: 8000}]}]}}}}`, ns[len(ns)/2:], path)
		}
		env.Create(atPath("first", "taken").Obj())
		env.Await(fixture.HTTPRoute.Named(ns, "first-kserve-route"))
		second := atPath("second", "taken").Obj()
		env.Create(second)
		env.AwaitCondition(second, "HTTPRoutesReady", "False", "AddressInUse")

		Expect(diff(4, atPath("second", "taken"))).To(ConsistOf(HaveField("Blockers", ConsistOf(HaveField("Reason", "AddressInUse")))))
		Expect(diff(0, atPath("second", "free"))).To(ConsistOf(HaveField("Blockers", BeEmpty())))
	})

	It("shows where the requests end up when a scheduler is added to a serving model, and not the step before", func() {
		serveRouted(llm.service("one").Route())
		Expect(diff(0, llm.service("one").Route().Spec("router: {scheduler: {}}"))).To(ConsistOf(HaveField("Changes", ContainElement(And(
			HaveField("Kind", "HTTPRoute"), HaveField("Diff", And(ContainSubstring("one-inference-pool"), Not(ContainSubstring("pool-trial")))))))))
	})

	It("shows no change to a group's routes while a member's edit is not applied", func() {
		member := func(name string) *fixture.Builder {
			return llm.service(name).Route().Spec("{model: {name: chat}, router: {route: {group: chat, weight: 1}}}")
		}
		stable := serveRouted(member("stable"))
		serveRouted(member("canary"))
		env.Patch(stable, "spec: {router: {gateway: {refs: [{name: absent}]}}}")
		env.AwaitCondition(stable, "RouterReady", "False", "RefsInvalid")
		Eventually(env.Object(fixture.HTTPRoute.Named(ns, "canary-kserve-route"))).Should(WithTransform(yaml.Marshal, ContainSubstring("stable-kserve-workload-svc")))

		Expect(diff(0, member("canary"))).To(ConsistOf(And(HaveField("Name", "canary"), HaveField("Changes", BeEmpty()))))
	})

	It("shows the services that an edit of a cluster's runtime or storage container concerns", func() {
		runtime := func(tag string) *fixture.Builder {
			return fixture.New(fixture.ClusterServingRuntime, "", ns).
				Spec(`{supportedModelFormats: [{name: sklearn}], containers: [{name: kserve-container, image: "example.com/server:%s"}]}`, tag)
		}
		downloader := func(tag string) *fixture.Builder {
			return fixture.New(fixture.ClusterStorageContainer, "", ns).
				Spec(`{supportedUriFormats: [{prefix: "own://"}], container: {name: storage-initializer, image: "example.com/downloader:%s"}}`, tag)
		}
		for _, shared := range []client.Object{runtime("1").Obj(), downloader("1").Obj()} {
			env.Create(shared)
			DeferCleanup(func(ctx SpecContext) error { return env.Client.Delete(ctx, shared) })
		}
		classic.serve(classic.service("user").Spec(`predictor: {model: {runtime: %s, storageUri: "own://iris"}}`, ns))
		classic.serve(classic.service("bystander"))

		shows := func(field, image string) OmegaMatcher {
			return ConsistOf(And(HaveField("Name", "user"), HaveField(field, ContainElement(HaveField("Diff", ContainSubstring(image))))))
		}
		Expect(diff(3, runtime("2"))).To(shows("Changes", "example.com/server:2"))
		Expect(diff(0, downloader("2"))).To(shows("HeldChanges", "example.com/downloader:2"))
	})

	DescribeTable("renders an activator with the installation's image", func(s subject, scaled func(*fixture.Builder) *fixture.Builder) {
		s.serve(scaled(s.service("one")))
		env.Await(fixture.Deployment.Named(ns, "one"+s.suffix+"-activator"))
		Expect(quartet.Run(0, "diff").Out).NotTo(ContainSubstring("quartet-proxy"))
	},
		Entry("LLMInferenceService", llm, func(b *fixture.Builder) *fixture.Builder { return b.Spec("scaling: {maxReplicas: 2, requests: {}}") }),
		Entry("InferenceService", classic, func(b *fixture.Builder) *fixture.Builder {
			return b.Annotation("serving.kserve.io/autoscalerClass", "requests")
		}),
	)

	It("shows held changes line by line", func() {
		hold(llm.serve(llm.service("chat")), classic.serve(classic.service("iris")))
		Expect(quartet.Run(0, "diff").Out).To(And(
			MatchRegexp(`(?s)held     Deployment chat-kserve\n.*\+ +- name: AWS_ACCESS_KEY_ID.*rollout release llmisvc/chat.*held     Deployment iris-predictor\n`),
			Not(ContainSubstring("sesame")), HaveSuffix("An update would be held in 2 of 2 services.\n")))
		Expect(quartet.Run(0, "diff", "iris").Out).NotTo(ContainSubstring("chat"))
	})

	It("takes a new chart's objects, with its update policy", func(ctx SpecContext) {
		llm.serve(llm.service("chat"))
		classic.serve(classic.service("iris").Annotation("serving.kserve.io/disable-auto-update", "true"))
		chart := func(values ...string) plugin.Plugin {
			release, err := testenv.Render(ctx, testenv.SystemNamespace, append(values, "config: {storageInitializer: {image: example.com/initializer:2}}")...)
			Expect(err).NotTo(HaveOccurred())
			list, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": release})
			Expect(err).NotTo(HaveOccurred())
			return everywhere.Reading(string(list))
		}
		Expect(chart().Run(0, "diff", "-f", "-").Out).To(MatchRegexp(`(?s)held     Deployment chat-kserve\n.*\+ +image: example.com/initializer:2`))
		Expect(chart("updatePolicy: Automatic").Run(3, "diff", "-f", "-").Out).To(ContainSubstring("Pods would restart or be removed in 1 of"))
	})
})

var _ = Describe("lint", func() {
	It("agrees with the API server, as diff does, on what it would reject", func(ctx SpecContext) {
		for field, service := range map[string]*fixture.Builder{
			"replcas":     llm.service("a").Spec("replcas: 1"),
			"tensor":      llm.service("a").Spec("parallelism: {tensor: two}"),
			"route":       llm.service("a").Spec("router: {route: {weight: 1}}"),
			"criticality": llm.service("a").Spec("model: {criticality: High}"),
			"name":        llm.service("A"),
			"predictor":   classic.service("a").Spec("predictor: {xgboost: {storageUri: gs://a/b}}"),
		} {
			Expect(env.Client.Create(ctx, service.Obj(), client.DryRunAll, client.FieldValidation("Strict"))).NotTo(Succeed(), field)
			text := manifestOf(service)
			finding := plugin.JSON[struct{ Findings []struct{ Line int } }](quartet.Reading(text).Run(4, "lint", "-f", "-", "-o", "json")).Findings[0]
			Expect(strings.Split(text, "\n")[finding.Line-1]).To(ContainSubstring(field + ":"))
		}
		Expect(quartet.Reading(manifestOf(llm.service("a").Spec("replcas: 1"))).Run(4, "diff", "-f", "-").Out).
			To(MatchRegexp(`Rejected: <stdin>:\d+: LLMInferenceService/a: spec.replcas is an unknown field`))
	})

	It("shows the children that the controllers then make", func() {
		service := llm.service("chat").Route().Scheduler()
		children := plugin.JSON[struct{ Children []*unstructured.Unstructured }](quartet.Reading(manifestOf(service)).Run(0, "lint", "-f", "-", "--show", "-o", "json")).Children
		Expect(children).To(ContainElements(HaveField("GetName()", "chat-kserve"), HaveField("GetName()", "chat-epp-service")))
		env.Create(service.Obj())
		for _, child := range children {
			// This cluster does not serve the older pool.
			if child.GetAPIVersion() != fixture.InferencePoolV1Alpha2.APIVersion {
				env.Await(child)
			}
		}
	})
})

var _ = It("presets prints configs that the API server takes, and that change no pod until they are edited", func() {
	llm.serve(llm.service("chat"))
	presets := quartet.Run(0, "presets").Out
	Expect(quartet.Reading(presets).Run(0, "diff", "-f", "-").Out).To(ContainSubstring("No pod would restart"))
	env.Apply(ns, strings.Replace(quartet.Run(0, "presets", "template").Out, "name: main", "name: main\n      workingDir: /edited", 1))
	Eventually(func() ([]byte, error) {
		d := llm.deployment("chat")
		env.Get(d)
		return d.MarshalJSON()
	}).Should(ContainSubstring("/edited"))
})
