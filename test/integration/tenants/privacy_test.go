package tenants_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// private starts everything that the tenant must not learn, and nothing that it writes.
const private = "hush-"

// everythingIn returns, as JSON, all that the controllers may have written in a namespace.
func everythingIn(namespace string) string {
	GinkgoHelper()
	testenv.AwaitIdle(controllers...)
	var text strings.Builder
	for _, kind := range []fixture.Kind{
		fixture.LLMInferenceService, fixture.InferenceService, fixture.Event, fixture.Deployment, fixture.Service, fixture.ServiceAccount,
		fixture.ConfigMap, fixture.HTTPRoute, fixture.Ingress, fixture.InferencePool, fixture.InferencePoolV1Alpha2,
	} {
		Expect(json.NewEncoder(&text).Encode(env.List(kind, namespace))).To(Succeed())
	}
	return text.String()
}

// notTell fails with the words around what was told, and not the whole text.
func notTell() OmegaMatcher {
	return WithTransform(func(text string) string {
		if i := strings.Index(text, private); i >= 0 {
			return text[max(0, i-200):min(len(text), i+200)]
		}
		return ""
	}, BeEmpty())
}

var _ = Describe("A tenant learns nothing", Ordered, ContinueOnFailure, func() {
	const next, system = "next-door", testenv.SystemNamespace
	var t tenant
	BeforeEach(func() { t = newTenant(env) })

	BeforeAll(func() {
		neighbour := newTenant(env, next)
		plugins := "data: {epp: '{plugins: [{type: queue-scorer, name: hush-plugin}]}'}"
		env.Create(
			fixture.LLMConfig(next, "tuning").Spec("annotations: {note: hush-config}").Obj(),
			fixture.New(fixture.ConfigMap, next, "config-scheduler-theirs").Merge(plugins).Obj(),
			fixture.New(fixture.ConfigMap, system, "unshared").Merge(plugins).Obj(),
			fixture.New(fixture.ServiceAccount, next, "reader").Annotation("eks.amazonaws.com/role-arn", "hush-role").Obj(),
			fixture.New(fixture.ServingRuntime, next, "theirs").Spec(
				"{supportedModelFormats: [{name: sklearn, autoSelect: true, priority: 9}], containers: [{name: kserve-container, image: hush-image}]}").Obj(),
			fixture.New(fixture.Ingress, next, "web").Spec(
				"rules: [{host: hush-host.example.com, http: {paths: [{path: /hush-path, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]").Obj(),
		)
		env.Patch(env.CreateGateway(next, "closed", "hush-address.example.com"), "spec: {listeners: [{name: http, protocol: HTTP, port: 80}]}")

		neighbour.create(neighbour.llm("hush-peer").Spec("{model: {name: chat}, router: {route: {group: chat, weight: 1}}}"))
		env.MarkAvailable(fixture.Deployment.Named(next, "hush-peer-kserve"))
		namesake := neighbour.create(neighbour.llm("chat"))
		env.CreatePod(fixture.Deployment.Named(next, "chat-kserve"), corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: "hush-fault"}},
		}}})
		env.MarkFailing(fixture.Deployment.Named(next, "chat-kserve"), "", "")
		env.AwaitCondition(namesake, "Ready", "False", "", "hush-fault")
		Expect(everythingIn(next)).NotTo(notTell())
	})

	DescribeTable("of a neighbour's", func(content, condition, reason, words string) {
		service := t.create(t.llm("chat").Merge(content))
		env.AwaitCondition(service, condition, "", reason, words)
		Expect(everythingIn(t.ns)).To(notTell())
	},
		Entry("config, through baseRefs", "spec: {baseRefs: [{name: tuning}]}", "Ready", "ConfigNotFound", "tuning"),
		Entry("config, through a name with a namespace", "spec: {baseRefs: [{name: next-door/tuning}]}", "Ready", "ConfigNotFound", "tuning"),
		Entry("config, through a pinned preset name", "metadata: {annotations: {serving.kserve.io/config-llm-template: tuning}}", "PresetsCombined", "", ""),
		Entry("scheduler config", "spec: {router: {scheduler: {config: {ref: {name: config-scheduler-theirs, key: epp}}}}}",
			"Ready", "CombineBaseError", "no ConfigMap"),
		Entry("account", "spec: {template: {serviceAccountName: reader}, router: {scheduler: {}}}", "Ready", "ServiceAccountNotFound", "reader"),
		Entry("Ingress", "spec: {router: {ingress: {refs: [{namespace: next-door, name: web}]}}}", "RouterFieldsIgnored", "NotHonoured", "another namespace"),
		Entry("Gateway, through gateway.refs", "spec: {router: {route: {}, gateway: {refs: [{namespace: next-door, name: closed}]}}}",
			"GatewaysReady", "RefsInvalid", "allowedRoutes"),
		Entry("Gateway, through a route's parents", "spec: {router: {route: {http: {spec: {parentRefs: [{namespace: next-door, name: closed}]}}}}}",
			"HTTPRoutesReady", "RefsInvalid", "allowedRoutes"),
		Entry("service of the same name, group and model", "spec: {router: {route: {group: chat, weight: 1}}}", "GroupReady", "", ""),
		Entry("service of the same model, outside a group", "spec: {router: {route: {}}}", "HTTPRoutesReady", "", ""),
	)

	It("of a neighbour's runtime", func() {
		t.create(t.classic("automatic"))
		named := t.create(t.classic("named").Spec("predictor: {model: {runtime: theirs}}"))
		env.Await(fixture.Deployment.Named(t.ns, "automatic-predictor"))
		env.AwaitCondition(named, "Ready", "False", "RuntimeNotRecognized")
		Expect(everythingIn(t.ns)).To(notTell())
	})

	It("of whether a closed Gateway exists", func() {
		complaint := func(gateway string) string {
			service := t.create(t.llm(gateway).Spec("router: {route: {}, gateway: {refs: [{namespace: next-door, name: %s}]}}", gateway))
			return strings.ReplaceAll(env.AwaitCondition(service, "GatewaysReady", "False", "").Message, gateway, "")
		}
		Expect(complaint("closed")).To(Equal(complaint("absent")))
	})

	It("of a shared Gateway's listeners until they admit its namespace", func() {
		env.Patch(env.CreateGateway(next, "shared", "192.0.2.1"), `
			spec:
			  listeners:
			  - {name: all, protocol: HTTP, port: 80, hostname: open.example.com, allowedRoutes: {namespaces: {from: All}}}
			  - {name: own, protocol: HTTP, port: 80, hostname: hush-own.example.com}
			  - {name: some, protocol: HTTP, port: 80, hostname: hush-club.example.com,
			     allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {club: member}}}}}`)
		t.create(t.llm("chat").Spec("router: {route: {}, gateway: {refs: [{namespace: next-door, name: shared}]}}"))
		Eventually(everythingIn).WithArguments(t.ns).Should(And(ContainSubstring("http://open.example.com/"), notTell()))

		env.Patch(fixture.Kind{APIVersion: "v1", Name: "Namespace"}.Named("", t.ns), "metadata: {labels: {club: member}}")
		Eventually(everythingIn).WithArguments(t.ns).Should(And(ContainSubstring("http://hush-club.example.com/"), Not(ContainSubstring("hush-own"))))
	})

	It("of the system namespace but what is offered there", func() {
		env.Create(fixture.New(fixture.ConfigMap, system, "trust").Merge("data: {cabundle.crt: offered-bundle, tls.key: hush-key}").Obj())
		env.SetConfig(config.KeyStorageInitializer, `{"caBundleConfigMapName": "trust"}`)
		env.SetConfig(config.KeyWVA, `{"prometheus": {"url": "http://hush-prometheus:9090"}}`)

		unshared := t.create(t.llm("unshared").Spec("router: {scheduler: {config: {ref: {name: unshared, key: epp}}}}"))
		t.create(t.llm("chat").Model("s3://models/chat").Spec(`template: {containers: [{name: main, env: [{name: ALL, value: "{{ . }}"}]}]}`))
		env.AwaitCondition(unshared, "Ready", "False", "CombineBaseError", "no ConfigMap")
		env.Await(fixture.Deployment.Named(t.ns, "chat-kserve"))
		Expect(everythingIn(t.ns)).To(And(ContainSubstring("offered-bundle"), ContainSubstring("InferencePoolNamespacedName"), notTell()))
	})

	It("of a Secret's value in its own namespace, except through a pod", func() {
		env.Create(
			fixture.New(fixture.Secret, t.ns, "s3").Merge("stringData: {AWS_ACCESS_KEY_ID: hush-id, AWS_SECRET_ACCESS_KEY: hush-key}").Obj(),
			fixture.New(fixture.ServiceAccount, t.ns, "reader").Merge("secrets: [{name: s3}]").Obj())
		for _, service := range []*unstructured.Unstructured{
			t.create(t.llm("chat").Model("s3://models/chat").Spec("template: {serviceAccountName: reader}")),
			t.create(t.classic("iris").Spec("predictor: {serviceAccountName: reader}")),
		} {
			env.AwaitCondition(service, "Ready", "", "")
		}
		Expect(everythingIn(t.ns)).To(And(ContainSubstring(`"key":"AWS_SECRET_ACCESS_KEY"`), notTell()))
	})
})
