package workload_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const (
	updates = "quartet.serving.kserve.io/updates"
	optOut  = "serving.kserve.io/disable-auto-update"
)

// storageContainer makes one that comes before the default by name.
func storageContainer(prefix string) *unstructured.Unstructured {
	GinkgoHelper()
	container := env.Apply("", `{apiVersion: serving.kserve.io/v1alpha1, kind: ClusterStorageContainer, metadata: {name: a-`+ns+`},
		spec: {container: {name: storage-initializer, image: "example.com/vendor:1"}, supportedUriFormats: [{prefix: "`+prefix+`"}]}}`)[0]
	DeferCleanup(func() {
		if env.Exists(container) {
			env.Delete(container)
		}
	})
	controller.AwaitIdle()
	return container
}

func hubSecret() *unstructured.Unstructured {
	return create(fixture.New(fixture.Secret, ns, "hub").Merge(`stringData: {HF_TOKEN: sesame}`))
}

// expectUnharmed checks that a service stays Ready on its pods, scales, and gets its Service back.
func expectUnharmed(service *unstructured.Unstructured, harm func(), notice string, words ...string) {
	GinkgoHelper()
	before := template()
	harm()
	env.AwaitCondition(service, notice, "True", "", words...)
	env.AwaitCondition(service, "Ready", "True", "")

	address := child(fixture.Service, "-kserve-workload-svc")
	env.Delete(address)
	env.Await(address)
	env.Patch(service, `spec: {replicas: 3}`)
	Eventually(deployment).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))
	env.MarkAvailable(deployment())
	env.AwaitCondition(service, "Ready", "True", "")
	Expect(template()).To(Equal(before))
}

var _ = Describe("A running model outlives", Label("bad-day"), func() {
	It("a Secret that its ServiceAccount lists, which holds back no edit if the pods do not use it", func() {
		secret := create(fixture.New(fixture.Secret, ns, "unrelated"))
		env.Apply(ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, secrets: [{name: unrelated}]}`)
		service := serve(chat())
		expectUnharmed(service, func() { env.Delete(secret) }, "WorkloadDegraded", "unrelated", "ServiceAccount default")

		env.Patch(service, `spec: {labels: {team: a}}`)
		Eventually(template).Should(HaveField("Labels", HaveKey("team")))
		serve(fixture.LLMService(ns, "late"))
	})

	It("its adapter's credentials, and takes an edit once they are back", func() {
		secret := hubSecret()
		env.Apply(ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, secrets: [{name: hub}]}`)
		service := serve(chat().Model("pvc://base").Spec(`model: {lora: {adapters: [{name: a, uri: "hf://a/b"}]}}`))
		expectUnharmed(service, func() { env.Delete(secret) }, "InputMissing", "Secret "+ns+"/hub")

		env.Patch(service, `spec: {labels: {team: a}}`)
		env.AwaitCondition(service, "Ready", "False", "SecretNotFound")
		Expect(template().Labels).NotTo(HaveKey("team"))
		hubSecret()
		Eventually(template).Should(HaveField("Labels", HaveKey("team")))
		expectNoCondition(service, "InputMissing")
	})

	It("its ServiceAccount", func() {
		account := env.Apply(ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`)[0]
		expectUnharmed(serve(chat().Spec(`template: {serviceAccountName: own}`)), func() { env.Delete(account) }, "InputMissing", `ServiceAccount "own"`)
	})

	DescribeTable("the ServiceAccount of a prefill workload", func(before, after string) {
		account := env.Apply(ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`)[0]
		service, prefill := create(chat().Spec(before)), child(fixture.Deployment, "-kserve-prefill")
		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "MainWorkloadReady", "True", "")
		running := template()
		env.Delete(account)
		controller.AwaitIdle()
		if env.Patch(service, "spec: "+after); env.Exists(prefill) {
			env.Delete(prefill)
		}
		env.AwaitCondition(service, "PrefillWorkloadReady", "False", "ServiceAccountNotFound")

		address := child(fixture.Service, "-kserve-workload-svc")
		env.Delete(address)
		env.Await(address)
		env.Patch(service, `spec: {replicas: 3}`)
		Eventually(deployment).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))
		Expect(template()).To(Equal(running))
		Expect(labels.SelectorFromSet(testenv.As[corev1.Service](address).Spec.Selector).Matches(labels.Set(running.Labels))).To(BeTrue())

		env.Apply(ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`)
		env.Await(prefill)
	},
		Entry("that was deleted too", "prefill: {template: {serviceAccountName: own}}", "{}"),
		Entry("that is being added", "{}", "{prefill: {template: {serviceAccountName: own}}}"))

	It("the CA bundle, which a service that does not mount it never needs", func() {
		original := create(fixture.New(fixture.ConfigMap, testenv.SystemNamespace, ns).Merge(`data: {cabundle.crt: one}`))
		env.SetConfig("storageInitializer", `{"caBundleConfigMapName": "`+ns+`"}`)
		controller.AwaitIdle()
		expectUnharmed(serve(chat().Model("s3://bucket/model/")), func() { env.Delete(original) }, "ConfigMapInvalid", "cabundle.crt")
		serve(fixture.LLMService(ns, "late"))
	})

	It("a typo in the ConfigMap", func() {
		expectUnharmed(serve(chat()), func() { env.SetConfig("ingress", `{`) }, "ConfigMapInvalid", "ingress")
	})

	It("its scheduler's config", func() {
		plugins := create(fixture.New(fixture.ConfigMap, ns, "plugins").Merge(`data: {epp: "plugins: []"}`))
		service := create(chat().Spec(`router: {scheduler: {config: {ref: {name: plugins, key: epp}}}}`))
		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "WorkloadsReady", "True", "")
		env.Delete(plugins)
		env.AwaitCondition(service, "InputMissing", "True", "", `"plugins"`)
		env.AwaitCondition(service, "PresetsCombined", "True", "")
		env.Patch(service, `spec: {replicas: 3}`)
		Eventually(deployment).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))
	})

	DescribeTable("its storage container", func(prefix, uri, words string) {
		container := storageContainer(prefix)
		service := serve(chat().Model(uri))
		Expect(template().Spec.InitContainers).To(HaveExactElements(And(HaveField("Image", "example.com/vendor:1"), HaveField("Args", ContainElement(uri)))))
		expectUnharmed(service, func() { env.Delete(container) }, "InputMissing", words)
	},
		Entry("for a scheme of its own", "vendor://", "vendor://", "vendor:// is not supported"),
		Entry("for a stock scheme", "hf://vendor/", "hf://vendor/model", "ClusterStorageContainer a-"),
	)

	It("its namespace's preset, until its tenant releases that", func() {
		newPreset := func() *unstructured.Unstructured {
			return create(fixture.LLMConfig(ns, "kserve-config-llm-template").Spec(`template: {containers: [{name: main, image: "example.com/own:1"}]}`))
		}
		preset := newPreset()
		controller.AwaitIdle()
		service := serve(chat())
		remove := func() { env.Delete(preset); env.AwaitGone(preset) }
		expectUnharmed(service, func() { remove(); controller.Restart() }, "InputMissing", ns+"/kserve-config-llm-template")

		before := template()
		preset = newPreset()
		expectNoCondition(service, "InputMissing")
		Expect(template()).To(Equal(before))

		remove()
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld")
		env.Annotate(service, rollout, "1")
		Eventually(server).Should(HaveField("Image", ContainSubstring("llm-d-cuda")))
		expectNoCondition(service, "InputMissing")
	})
})

var _ = Describe("A running model is not restarted", Label("bad-day"), func() {
	shared := func() *unstructured.Unstructured {
		return create(fixture.LLMConfig(testenv.SystemNamespace, ns).Spec(`template: {containers: [{name: main, image: "example.com/vllm:1"}]}`))
	}
	const edit = `spec: {template: {containers: [{name: main, image: "example.com/vllm:%d"}]}}`

	It("by a config whose updates are held, nor by that annotation coming and going", func() {
		config := shared()
		service := serve(chat().BaseRefs(ns))
		before := template()
		env.Annotate(config, updates, "Held")
		env.Patch(config, edit, 2)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "vllm:2")
		env.Patch(config, `metadata: {annotations: {%s: null}}`, updates)
		controller.Restart()
		controller.AwaitIdle()
		Expect(template()).To(Equal(before))

		env.Patch(config, edit, 3)
		Eventually(server).Should(HaveField("Image", "example.com/vllm:3"))
	})

	It("by any config if it opted out", func() {
		config := shared()
		service := serve(chat().BaseRefs(ns).Annotation(optOut, "true"))
		env.Patch(config, edit, 2)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "vllm:2")
		env.Patch(service, `metadata: {annotations: {%s: null}}`, optOut)
		controller.AwaitIdle()
		Expect(server().Image).To(Equal("example.com/vllm:1"))
		env.Annotate(service, rollout, "1")
		Eventually(server).Should(HaveField("Image", "example.com/vllm:2"))
	})

	It("by a deploy tool's metadata, which releases no held update either", func() {
		const metadata = `{labels: {helm.sh/chart: chat-%[1]d}, annotations: {kubernetes.io/change-cause: "%[1]d"}}`
		service := serve(chat().Spec(metadata, 1))
		before := template()
		env.SetConfig("storageInitializer", `{"image": "example.com/initializer:2"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld")
		env.Patch(service, "spec: "+metadata, 2)
		Eventually(env.Object(child(fixture.Service, "-kserve-workload-svc"))).Should(HaveField("GetLabels()", HaveKeyWithValue("helm.sh/chart", "chat-2")))
		Expect(template()).To(Equal(before))

		env.Patch(service, `spec: {annotations: {checksum/config: a}}`)
		Eventually(template).Should(HaveField("Annotations", HaveKey("checksum/config")))
	})

	It("by the fleet's image or mirror, until it is released", func() {
		service := serve(chat())
		env.SetConfig("images", `{"llmServer": "example.com/vllm:2", "mirror": "mirror.example.com"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "example.com/vllm:2", "mirror.example.com/kserve/storage-initializer")
		Expect(server().Image).To(ContainSubstring("llm-d-cuda"))
		env.Annotate(service, rollout, "1")
		Eventually(server).Should(And(HaveField("Image", "example.com/vllm:2"), HaveField("Command", Not(BeEmpty()))))
	})
})
