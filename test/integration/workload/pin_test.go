package workload_test

import (
	"crypto/x509"
	"encoding/pem"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const rollout = "serving.kserve.io/rollout"

func initializer() corev1.Container { return template().Spec.InitContainers[0] }

var _ = Describe("A running model", func() {
	It("is not restarted by the ConfigMap until its tenant asks, even if its pods have since failed", func() {
		service, other := serve(chat()), serve(fixture.LLMService(ns, "other"))
		env.MarkFailing(deployment(), "", "")
		env.AwaitCondition(service, "Ready", "False", "")
		before := template()

		env.SetConfig("storageInitializer", `{"image": "example.com/initializer:2"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld",
			"Deployment chat-kserve", "initContainers[storage-initializer].image", "example.com/initializer:2", rollout)
		controller.Restart()
		controller.AwaitIdle()
		Expect(template()).To(Equal(before))

		env.Annotate(service, rollout, "1")
		Eventually(initializer).Should(HaveField("Image", "example.com/initializer:2"))
		expectNoCondition(service, "UpdatePending")
		env.AwaitCondition(other, "UpdatePending", "True", "UpdateHeld")
	})

	It("is not restarted by replicas, routing or control annotations while an update is held", func() {
		service := serve(chat())
		before := template()
		preset := create(fixture.LLMConfig(testenv.SystemNamespace, "kserve-config-llm-template").
			Spec(`template: {containers: [{name: main, image: "example.com/vllm:2"}]}`))
		DeferCleanup(func() { env.Delete(preset); env.AwaitGone(preset) })
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "example.com/vllm:2")

		create(fixture.LLMConfig(ns, "routed").Route())
		env.Patch(service, `spec: {replicas: 3, baseRefs: [{name: routed}], annotations: {serving.kserve.io/model-based-routing-enabled: "false"}}`)
		Eventually(deployment).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))
		Expect(template()).To(Equal(before))

		By("taking the held update with the tenant's own edit")
		env.Patch(service, `spec: {labels: {team: a}}`)
		Eventually(server).Should(HaveField("Image", "example.com/vllm:2"))
	})

	It("has the progress deadline of the probes that it runs, not of those that are held", func() {
		service := serve(chat())
		preset := create(fixture.LLMConfig(testenv.SystemNamespace, "kserve-config-llm-template").
			Spec(`template: {containers: [{name: main, image: "example.com/vllm:2", startupProbe: {tcpSocket: {port: 8000}, failureThreshold: 6}}]}`))
		DeferCleanup(func() { env.Delete(preset); env.AwaitGone(preset) })
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "example.com/vllm:2")
		Expect(deployment().Spec.ProgressDeadlineSeconds).To(HaveValue(BeEquivalentTo(4200)))

		env.Annotate(service, rollout, "1")
		Eventually(deployment).Should(HaveField("Spec.ProgressDeadlineSeconds", HaveValue(BeEquivalentTo(660))))
	})

	It("gets its tensor size from a baseRef, and rolls at once when that config changes", func() {
		config := create(fixture.LLMConfig(ns, "team").Spec(`parallelism: {tensor: 2}`))
		serve(chat().BaseRefs("team"))
		Expect(script()).To(ContainSubstring("--tensor-parallel-size 2"))
		env.Patch(config, `spec: {parallelism: {tensor: 4}}`)
		Eventually(script).Should(ContainSubstring("--tensor-parallel-size 4"))
	})

	It("keeps its scheme with its pods, and gets a certificate for each pod once it has TLS", func() {
		service := serve(chat())
		port := func() corev1.ServicePort {
			return testenv.Await[corev1.Service](env, ns, "chat-kserve-workload-svc").Spec.Ports[0]
		}
		secret := func() map[string][]byte {
			return testenv.Await[corev1.Secret](env, ns, "chat-kserve-self-signed-certs").Data
		}
		first := secret()
		env.CreatePod(deployment(), corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "192.0.2.7"})

		env.SetConfig("ingress", `{"enableLLMInferenceServiceTLS": true}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld")
		Expect(port().Name).To(Equal("http"))
		Expect(secret()).To(Equal(first))

		env.Annotate(service, rollout, "tls")
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		env.CreatePod(deployment(), corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "192.0.2.8"})
		for _, address := range []string{"192.0.2.7", "192.0.2.8"} {
			Eventually(func() error {
				block, _ := pem.Decode(secret()["tls.crt"])
				leaf, err := x509.ParseCertificate(block.Bytes)
				Expect(err).NotTo(HaveOccurred())
				return leaf.VerifyHostname(address)
			}).Should(Succeed())
		}
		Expect(secret()["ca.crt"]).To(Equal(first["ca.crt"]))
		Expect(port().Name).To(Equal("http"))
		controller.KeepAvailable(deployment())
		Expect(port()).To(HaveField("AppProtocol", HaveValue(Equal("https"))))
		Expect(writesDuring(func() { env.CreatePod(deployment(), corev1.PodStatus{Phase: corev1.PodPending}) })).To(BeEmpty())
	})
})

var _ = Describe("A model that never came up", func() {
	It("gets a fix from the platform at once", func() {
		service := create(chat())
		env.MarkFailing(deployment(), "", "")
		env.SetConfig("storageInitializer", `{"image": "example.com/initializer:fixed"}`)
		Eventually(initializer).Should(HaveField("Image", "example.com/initializer:fixed"))
		expectNoCondition(service, "UpdatePending")
	})

	It("gets credentials by reference once their Secret exists", func() {
		service := create(chat().Annotation("serving.kserve.io/storageSecretName", "hub"))
		env.AwaitCondition(service, "Ready", "False", "SecretNotFound", "hub")
		create(fixture.New(fixture.Secret, ns, "hub").Merge(`stringData: {HF_TOKEN: sesame}`))
		Expect(initializer().Env).To(ContainElement(And(HaveField("Name", "HF_TOKEN"), HaveField("ValueFrom.SecretKeyRef.Name", "hub"))))
		Expect(deployment().String()).NotTo(ContainSubstring("sesame"))
	})
})

var _ = Describe("The operator's CA bundle", func() {
	It("is copied to the namespace, and follows the original", func() {
		original := create(fixture.New(fixture.ConfigMap, testenv.SystemNamespace, ns).Merge(`data: {cabundle.crt: one}`))
		env.SetConfig("storageInitializer", `{"caBundleConfigMapName": "`+ns+`"}`)
		controller.AwaitIdle()
		serve(chat().Model("s3://bucket/model/"))
		bundle := func() string {
			return testenv.Await[corev1.ConfigMap](env, ns, "global-ca-bundle").Data["cabundle.crt"]
		}
		Expect(bundle()).To(Equal("one"))
		env.Patch(original, `data: {cabundle.crt: two}`)
		Eventually(bundle).Should(Equal("two"))
	})
})
