package isvc_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func vendorContainer() *fixture.Builder {
	return fixture.New(fixture.ClusterStorageContainer, "", "vendor-"+ns).Spec(`{container: {name: any, image: "vendor:1"}, supportedUriFormats: [{prefix: "vendor://"}]}`)
}

var _ = Describe("Metadata for tools and routes", Label("bad-day"), func() {
	stamp := func(version string) string {
		return strings.ReplaceAll(`metadata:
  labels: {helm.sh/chart: m-X, app.kubernetes.io/version: vX, kustomize.toolkit.fluxcd.io/name: aX, velero.io/restore-name: rX}
  annotations: {kubernetes.io/change-cause: cX, argocd.argoproj.io/tracking-id: tX, nginx.ingress.kubernetes.io/proxy-body-size: Xm}
spec: {predictor: {labels: {helm.sh/chart: m-X}}}`, "X", version)
	}

	It("restarts nothing and releases no held update, while a checksum does both", func() {
		service := create(sklearn("m").Merge(stamp("1")))
		check := keepsPods()
		Expect(template("m-predictor").Annotations).NotTo(HaveKey("argocd.argoproj.io/tracking-id"))
		env.Patch(service, stamp("2"))
		Eventually(deployment).WithArguments("m-predictor").Should(HaveField("Labels", HaveKeyWithValue("helm.sh/chart", "m-2")))
		markAvailable("m-predictor")
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(service).NotTo(testenv.HaveCondition("UpdatePending", "", ""))

		env.SetConfig("storageInitializer", `{"image": "initializer:2"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "", "initializer:2")
		env.Patch(service, stamp("3"))
		Eventually(ingress).WithArguments("m").Should(HaveField("Annotations", HaveKeyWithValue("nginx.ingress.kubernetes.io/proxy-body-size", "3m")))
		check()

		env.Annotate(service, "checksum/config", "abc")
		Eventually(template).WithArguments("m-predictor").Should(HaveField("Spec.InitContainers", ConsistOf(HaveField("Image", "initializer:2"))))
	})

	It("restarts nothing when it is in a runtime's spec", func() {
		runtime := create(runtimeFor(ns, "own", "sklearn").Spec(`labels: {helm.sh/chart: r-1}`))
		controller.AwaitIdle()
		service := serve(sklearn("m"))
		check := keepsPods()
		env.SetConfig("storageInitializer", `{"image": "initializer:2"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "")
		env.Patch(runtime, `spec: {labels: {helm.sh/chart: r-2}}`)
		Eventually(deployment).WithArguments("m-predictor").Should(HaveField("Labels", HaveKeyWithValue("helm.sh/chart", "r-2")))
		check()
	})
})

var _ = Describe("A manifest that was written for another platform", Label("bad-day"), func() {
	cpuTarget := func() int32 { return *hpa("m-predictor").Spec.Metrics[0].Resource.Target.AverageUtilization }

	It("is told of each setting that has no effect", func() {
		service := serve(sklearn("m").Spec(`predictor: {scaleTarget: 5, maxReplicas: 3}`).Annotation("serving.kserve.io/stopp", "true").
			Annotation("autoscaling.knative.dev/target", "5").Annotation("autoscaling.knative.dev/maxScale", "3"))
		env.AwaitCondition(service, "FieldsIgnored", "True", "", "did you mean serving.kserve.io/stop?",
			"autoscaling.knative.dev/target", "autoscaling.knative.dev/maxScale", "spec.predictor.scaleTarget has no scaleMetric")
		Expect(cpuTarget()).To(BeEquivalentTo(80))
	})

	It("keeps a bare scaleTarget that its autoscaler already reads as a percentage", func() {
		service := serve(sklearn("m").Spec(`predictor: {scaleMetric: cpu, scaleTarget: 60}`))
		env.Patch(service, `spec: {predictor: {scaleMetric: null}}`)
		env.AwaitCondition(service, "FieldsIgnored", "True", "", "goes on reading it as 60% of CPU")
		Expect(cpuTarget()).To(BeEquivalentTo(60))
	})

	It("is told of the ConfigMap's settings that an Ingress cannot honour", func() {
		env.SetConfig("ingress", `{"ingressDomain": "example.com", "pathTemplate": "/{{.Name}}", "additionalIngressDomains": ["example.org"]}`)
		env.AwaitCondition(create(sklearn("m")), "FieldsIgnored", "True", "", "ingress.pathTemplate", "ingress.additionalIngressDomains")
	})

	It("has its server's hub token reach the download", func() {
		create(sklearn("m").Spec(`predictor: {model: {storageUri: "hf://a/b", env: [{name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}]}}`))
		Expect(template("m-predictor").Spec.InitContainers[0].Env).To(ContainElement(And(HaveField("Name", "HF_TOKEN"), HaveField("ValueFrom", Not(BeNil())))))
	})

	It("is told of a storage Secret with no usable key, and still runs", func() {
		create(fixture.New(fixture.Secret, ns, "hub").Merge(`stringData: {token: sesame}`))
		service := serve(sklearn("m").Spec(`predictor: {model: {storageUri: "hf://a/b"}}`).Annotation("serving.kserve.io/storageSecretName", "hub"))
		env.AwaitCondition(service, "WorkloadDegraded", "True", "InvalidCredentials", "HF_TOKEN")
	})

	It("runs a URI that is only a storage container's prefix", func() {
		create(vendorContainer())
		create(sklearn("m").Spec(`predictor: {model: {storageUri: "vendor://"}}`))
		Expect(template("m-predictor").Spec.InitContainers).To(ConsistOf(HaveField("Image", "vendor:1")))
	})

	It("gets the operator's images, as a held update if it runs", func() {
		service := serve(sklearn("m"))
		env.SetConfig("images", `{"mirror": "mirror.example.com"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "", "to mirror.example.com/")
		create(sklearn("new"))
		Expect(server("new-predictor").Image).To(And(HavePrefix("mirror.example.com/"), ContainSubstring("sklearnserver")))
	})

	It("has the timings of its probes applied to the default one", func() {
		create(sklearn("m").Spec(`predictor: {model: {readinessProbe: {initialDelaySeconds: 90}, livenessProbe: {periodSeconds: 30}}}`))
		Expect(server("m-predictor")).To(And(
			HaveField("ReadinessProbe", And(HaveField("InitialDelaySeconds", int32(90)), HaveField("TCPSocket.Port.IntVal", int32(8080)))),
			HaveField("LivenessProbe", And(HaveField("PeriodSeconds", int32(30)), HaveField("TCPSocket.Port.IntVal", int32(8080)))),
		))
	})

	It("passes JSON as one argument, and is refused one that Linux cannot pass", func() {
		const config = `{"model":"draft","n":{"k":5}}`
		service := create(sklearn("m").Spec(`predictor: {model: {args: [--speculative-config, '%s']}}`, config))
		Expect(server("m-predictor").Args).To(ContainElement(config))
		env.Patch(service, `spec: {predictor: {model: {args: [%s]}}}`, strings.Repeat("x", 128<<10))
		env.AwaitCondition(service, "Ready", "False", "InvalidSpec", "128 KiB")
	})
})
