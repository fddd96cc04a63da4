package router

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const rolloutKey = "serving.kserve.io/rollout"

// expectUnchanged checks that the controllers settle after an event without changing the spec of some objects.
func expectUnchanged(event func(), objects ...*unstructured.Unstructured) {
	GinkgoHelper()
	versions := func() (all []any) {
		testenv.AwaitIdle(workload, router)
		for _, obj := range objects {
			env.Get(obj)
			all = append(all, obj.GetUID(), obj.Object["spec"])
		}
		return all
	}
	before := versions()
	event()
	Expect(versions()).To(Equal(before))
}

var _ = Describe("An input that goes missing", Label("bad-day"), func() {
	var s *scheduled
	BeforeEach(func() { s = newScheduled(env.Namespace()) })
	// replace deletes an object and creates it again, as `kubectl replace --force` does, with a restart in between.
	replace := func(input *fixture.Builder, name string) func() {
		return func() {
			GinkgoHelper()
			env.Delete(input.Obj())
			env.AwaitCondition(s.service, "RouterInputMissing", "True", "InputMissing", name)
			router.Restart()
			router.AwaitIdle()
			env.AwaitCondition(s.service, "SchedulerWorkloadReady", "True", "")
			env.Create(input.Obj())
			Eventually(env.Object(s.service)).ShouldNot(testenv.HaveCondition("RouterInputMissing", "", ""))
		}
	}

	It("moves no route to the default Gateway, until a person asks for that", func() {
		env.CreateGateway(s.ns, "private", "private.example.com")
		preset := fixture.LLMConfig(s.ns, "kserve-config-llm-router-route").Spec(onPath, "/chat").
			Spec("router: {route: {http: {spec: {parentRefs: [{name: private}]}}}}").Obj()
		env.Create(preset)
		service := serveRouted(fixture.LLMService(s.ns, "chat").Route())
		expectUnchanged(func() {
			env.Delete(preset)
			env.AwaitCondition(service, "RouterInputMissing", "True", "InputMissing", "kserve-config-llm-router-route")
			router.Restart()
			env.AwaitCondition(service, "Ready", "True", "")
			env.Patch(service, "spec: {model: {name: renamed}}")
			env.AwaitCondition(service, "HTTPRoutesReady", "False", "ConfigNotFound", "An edit is waiting")
		}, routeOf(service))

		env.Annotate(service, rolloutKey, "1")
		Eventually(ruleNamesOf(service)).Should(ContainElement("v1-model-routing"))
	})

	DescribeTable("changes neither the scheduler nor its pool", func(spec string) {
		preset := fixture.LLMConfig(s.ns, "kserve-config-llm-scheduler").
			Spec("router: {scheduler: {template: {containers: [{name: main, image: picker:v1.0.0, ports: [{name: grpc, containerPort: 9002}]}]}}}").Spec(spec)
		env.Create(preset.Obj())
		s.serve("{}")
		expectUnchanged(replace(preset, "kserve-config-llm-scheduler"), s.picker, poolOf(s.service), routeOf(s.service))
	},
		Entry("if it is a preset of the pods", "{}"),
		Entry("if it is a preset of the pool too", "router: {scheduler: {pool: {spec: {targetPorts: [{number: 8001}]}}}}"),
	)

	DescribeTable("restarts no scheduler", func(optional string) {
		plugins := fixture.New(fixture.ConfigMap, s.ns, "plugins").Merge("data: {epp: %q}", tokenizingConfig)
		env.Create(plugins.Obj())
		s.serve("{config: {ref: {name: plugins, key: epp, optional: " + optional + "}}}")
		expectUnchanged(replace(plugins, "plugins"), s.picker, s.tokenizer, routeOf(s.service))
	},
		Entry("if it is the ConfigMap of its plugins", "false"),
		Entry("if that ConfigMap is optional", "true"),
	)

	It("blocks only the pods' template if it is a Secret of the default ServiceAccount", func() {
		secret := fixture.New(fixture.Secret, s.ns, "hub").Merge("stringData: {HF_TOKEN: x}").Obj()
		env.Create(secret)
		env.Apply(s.ns, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, secrets: [{name: hub}]}")
		s.serve("{tokenizer: {}}")
		env.AwaitCondition(s.service, "TokenizerReady", "True", "")

		expectUnchanged(func() {
			env.Delete(secret)
			env.AwaitCondition(s.service, "RouterInputMissing", "True", "InputMissing", "hub")
			service := fixture.Service.Named(s.ns, "chat-epp-service")
			env.Delete(service)
			env.Await(service)
			s.edit("{router: {scheduler: {replicas: 2}}}")
		}, s.tokenizer)
		Expect(env.Object(s.picker)()).To(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("replicas", int64(2)))))
		s.markAvailable()
		env.AwaitCondition(s.service, "TokenizerReady", "True", "")
	})

	It("is named at once if a variable of the scheduler needs it", func() {
		s.create("{template: {containers: [{name: main, env: [{name: KEY, valueFrom: {secretKeyRef: {name: absent, key: key}}}]}]}}")
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "", "Secret", "absent")
	})
})

const tokenizingConfig = `{apiVersion: llm-d.ai/v1alpha1, kind: EndpointPickerConfig, plugins: [{type: token-producer}, {type: queue-scorer}]}`

var _ = Describe("A scheduler", Label("bad-day"), func() {
	var s *scheduled
	BeforeEach(func() { s = newScheduled(env.Namespace()) })

	DescribeTable("is not restarted by an edit to a shared config", func(configKey, configValue, serviceKey, serviceValue string) {
		const spec = "router: {scheduler: {template: {containers: [{name: main, args: [--v=%d]}]}}}"
		shared := fixture.LLMConfig(testenv.SystemNamespace, s.ns).Annotation(configKey, configValue).Spec(spec, 1).Obj()
		env.Create(shared)
		s.serve("{}", "baseRefs: [{name: "+s.ns+"}]")
		expectUnchanged(func() {
			env.Annotate(s.service, serviceKey, serviceValue)
			router.AwaitIdle()
			env.Patch(shared, "spec: {"+spec+"}", 2)
			env.AwaitCondition(s.service, "SchedulerUpdatePending", "True", "UpdateHeld")
		}, s.picker)
		env.Annotate(s.service, rolloutKey, "1")
		Eventually(s.args).Should(ContainElement("--v=2"))
	},
		Entry("that is held", "quartet.serving.kserve.io/updates", "Held", "example.com/note", ""),
		Entry("if the service has opted out", "example.com/note", "", "serving.kserve.io/disable-auto-update", "true"),
	)

	It("gets the tokenizer that a preset's plugins need, and a running one waits for its rollout", func() {
		const template = "template: {containers: [{name: main, image: picker:v1.0.0, ports: [{name: grpc, containerPort: 9002}]}]}"
		preset := fixture.LLMConfig(testenv.SystemNamespace, "kserve-config-llm-scheduler").Spec("router: {scheduler: {" + template + "}}").Obj()
		pinned := "serving.kserve.io/config-llm-scheduler"
		preset.SetName("tokenizing-kserve-config-llm-scheduler")
		env.Create(preset)
		s.service = fixture.LLMService(s.ns, "chat").Route().Scheduler().Annotation(pinned, preset.GetName()).Obj()
		env.Create(s.service)
		s.markAvailable()
		env.AwaitCondition(s.service, "RouterFieldsIgnored", "True", "", "has no command")

		expectUnchanged(func() {
			env.Patch(preset, "spec: {router: {scheduler: {config: {inline: "+tokenizingConfig+"}}}}")
			env.AwaitCondition(s.service, "SchedulerUpdatePending", "True", "UpdateHeld")
		}, s.picker)
		Expect(env.Exists(s.tokenizer)).To(BeFalse())

		env.Annotate(s.service, rolloutKey, "1")
		env.Await(s.tokenizer)
		Eventually(s.config).Should(ContainSubstring("chat-tokenizer." + s.ns))
	})

	It("says that a scheduling gate holds its pod", func() {
		s.create("{template: {schedulingGates: [{name: kueue.x-k8s.io/admission}], containers: [{name: main}]}}")
		env.Await(s.picker)
		env.MarkFailing(s.picker, "", "")
		pod := fixture.New(fixture.Pod, s.ns, "gated").Spec("{schedulingGates: [{name: kueue.x-k8s.io/admission}], containers: [{name: main, image: picker}]}").Obj()
		pod.SetLabels(s.template(s.picker).Labels)
		env.Create(pod)
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "SchedulingGated", "kueue")
	})

	It("has a pool that selects the pods of a second service which carry its labels", func() {
		s.serve("{}")
		pool := poolOf(s.service)
		env.Get(pool)
		selector, _, _ := unstructured.NestedStringMap(pool.Object, "spec", "selector", "matchLabels")
		second := fixture.LLMService(s.ns, "amd").Obj()
		Expect(unstructured.SetNestedStringMap(second.Object, selector, "spec", "labels")).To(Succeed())
		expectUnchanged(func() {
			env.Create(second)
			podLabels := s.template(fixture.Deployment.Named(s.ns, "amd-kserve")).Labels
			for key, value := range selector {
				Expect(podLabels).To(HaveKeyWithValue(key, value))
			}
		}, pool, s.picker)
	})
})

var _ = Describe("A rule that names the Service of a service with a long name", Label("bad-day"), func() {
	It("leads to the shortened one", func() {
		service := atPath(env.Namespace(), strings.Repeat("n", 47), "/long-name").Obj()
		env.Create(service)
		backend, _, _ := strings.Cut(backendsOf(service, "only")()[0], "=")
		env.Await(fixture.Service.Named(service.GetNamespace(), backend))
	})
})
