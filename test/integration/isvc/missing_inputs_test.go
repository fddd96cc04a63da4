package isvc_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// keepsPods returns a check that m-predictor has had no other template since the call.
func keepsPods() (check func()) {
	GinkgoHelper()
	const name = "m-predictor"
	before, history := template(name), env.Record(deployment(name))
	return func() {
		GinkgoHelper()
		controller.AwaitIdle()
		Expect(template(name)).To(BeComparableTo(before))
		for _, version := range history.Versions() {
			Expect(version.Object["spec"]).To(HaveKeyWithValue("template", history.Versions()[0].Object["spec"].(map[string]any)["template"]))
		}
	}
}

func awaitNo(service *unstructured.Unstructured, conditionTypes ...string) {
	GinkgoHelper()
	for _, conditionType := range conditionTypes {
		Eventually(env.Object(service)).ShouldNot(testenv.HaveCondition(conditionType, "", ""))
	}
}

// expectLookedAfter checks that a serving service named m is still Ready, scaled and repaired.
func expectLookedAfter(service *unstructured.Unstructured) {
	GinkgoHelper()
	env.Patch(service, `spec: {predictor: {minReplicas: 3}}`)
	Eventually(hpa).WithArguments("m-predictor").Should(HaveField("Spec.MinReplicas", HaveValue(BeEquivalentTo(3))))
	old := kubeService("m-predictor")
	env.Delete(old.DeepCopy())
	Eventually(kubeService).WithArguments("m-predictor").ShouldNot(HaveField("UID", old.UID))
	markAvailable("m-predictor")
}

func s3Keys() *fixture.Builder {
	return fixture.New(fixture.Secret, ns, "keys").Merge(`stringData: {AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret}`)
}

var _ = Describe("An input that goes missing", Label("bad-day"), func() {
	DescribeTable("restarts nothing if it is a runtime, also after a restart, and its return is no change", func(name, named string) {
		own := runtimeFor(ns, name, "sklearn").Spec(`annotations: {%s: none}`, classAnnotation)
		runtime := create(own)
		controller.AwaitIdle()
		service := serve(sklearn("m").Spec(`predictor: {model: {runtime: %s}}`, named))
		check := keepsPods()

		env.Delete(runtime)
		env.AwaitCondition(service, "InputMissing", "True", "InputMissing", "ServingRuntime "+name)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "server:1 to kserve/sklearnserver")
		controller.Restart()
		check()
		Expect(env.List(fixture.HorizontalPodAutoscaler, ns)).To(BeEmpty())
		env.AwaitCondition(service, "Ready", "True", "")

		runtime = create(own)
		awaitNo(service, "InputMissing", "UpdatePending")
		check()

		By("going for good, with an edit meanwhile")
		env.Delete(runtime)
		env.AwaitCondition(service, "InputMissing", "True", "")
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}}`)
		Eventually(server).WithArguments("m-predictor").Should(And(HaveField("Args", ConsistOf("-v")), HaveField("Image", "server:1")))
		env.Annotate(service, rolloutAnnotation, "1")
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Image", ContainSubstring("sklearnserver")))
		awaitNo(service, "InputMissing")
	},
		Entry("that was chosen by format", "own", "null"),
		Entry("that hides a stock one", "kserve-sklearnserver", "kserve-sklearnserver"),
	)

	It("does not restart a model that is still loading", func() {
		runtime := create(runtimeFor(ns, "own", "sklearn"))
		controller.AwaitIdle()
		service := create(sklearn("m"))
		check := keepsPods()
		env.Delete(runtime)
		env.AwaitCondition(service, "InputMissing", "True", "")
		check()
	})

	It("holds the change of initializer that follows from a storage container", func() {
		own := fixture.New(fixture.ClusterStorageContainer, "", "a-"+ns).Spec(`{container: {name: any, image: "own:1"}, supportedUriFormats: [{prefix: "s3://%s/"}]}`, ns)
		container := create(own)
		controller.AwaitIdle()
		service := serve(sklearn("m").Spec(`predictor: {model: {storageUri: "s3://%s/m"}}`, ns))
		check := keepsPods()
		env.Delete(container)
		env.AwaitCondition(service, "InputMissing", "True", "", "ClusterStorageContainer a-"+ns)
		env.AwaitCondition(service, "UpdatePending", "True", "", "own:1 to")
		create(own)
		awaitNo(service, "InputMissing", "UpdatePending")
		check()
	})

	DescribeTable("blocks only the pod template if nothing can take its place", func(setUp func() (*fixture.Builder, *fixture.Builder)) {
		input, b := setUp()
		stored := create(input)
		service := serve(b)
		check := keepsPods()
		env.Delete(stored)
		env.AwaitCondition(service, "InputMissing", "True", "InputMissing")
		expectLookedAfter(service)
		env.AwaitCondition(service, "Ready", "True", "")

		By("an edit of the pods, which waits")
		env.Patch(service, `spec: {predictor: {logger: {}}}`)
		env.AwaitCondition(service, "Ready", "False", "")
		check()
		Expect(kubeService("m-predictor").Spec.Ports[0].TargetPort.IntValue()).To(Equal(8080))
		create(input)
		Eventually(template).WithArguments("m-predictor").Should(HaveField("Spec.Containers", HaveLen(2)))
		awaitNo(service, "InputMissing")
	},
		Entry("a Secret that the default ServiceAccount lists", func() (input, service *fixture.Builder) {
			env.Patch(fixture.ServiceAccount.Named(ns, "default"), `secrets: [{name: keys}]`)
			return s3Keys(), sklearn("m")
		}),
		Entry("the annotated Secret", func() (input, service *fixture.Builder) {
			return s3Keys(), sklearn("m").Annotation("serving.kserve.io/storageSecretName", "keys")
		}),
		Entry("the ServiceAccount", func() (input, service *fixture.Builder) {
			return fixture.New(fixture.ServiceAccount, ns, "own"), sklearn("m").Spec(`predictor: {serviceAccountName: own}`)
		}),
		Entry("a ServiceAccount that gives no credentials", func() (input, service *fixture.Builder) {
			return fixture.New(fixture.ServiceAccount, ns, "own"), sklearn("m").Spec(`predictor: {serviceAccountName: own, model: {storageUri: "pvc://models/iris"}}`)
		}),
		Entry("the named runtime", func() (input, service *fixture.Builder) {
			return runtimeFor(ns, "own", "sklearn"), onRuntime("m", "own")
		}),
		Entry("the storage container of a vendor's scheme", func() (input, service *fixture.Builder) {
			return vendorContainer(), sklearn("m").Spec(`predictor: {model: {storageUri: "vendor://m"}}`)
		}),
	)

	It("blocks nothing if it is a listed Secret that the pods do not use", func() {
		unrelated := create(fixture.New(fixture.Secret, ns, "unrelated"))
		env.Patch(fixture.ServiceAccount.Named(ns, "default"), `secrets: [{name: unrelated}]`)
		service := serve(sklearn("m"))
		env.Delete(unrelated)
		env.AwaitCondition(service, "WorkloadDegraded", "True", "SecretNotFound", "unrelated")
		expectLookedAfter(service)
		env.AwaitCondition(service, "Ready", "True", "")
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}}`)
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Args", ContainElement("-v")))
	})

	It("keeps the pods from an edit if it is a ServiceAccount that gives them no credentials", func() {
		service := serve(custom("m", ""))
		check := keepsPods()
		env.Patch(service, `spec: {predictor: {serviceAccountName: typo}}`)
		env.AwaitCondition(service, "RolledOut", "False", "ServiceAccountNotFound", "spec.predictor.serviceAccountName")
		check()
	})

	It("blocks only a new component that needs it", func() {
		service := serve(sklearn("m"))
		env.Patch(service, `spec: {transformer: {serviceAccountName: absent, logger: {}, containers: [{image: t}]}}`)
		env.AwaitCondition(service, "TransformerReady", "False", "ServiceAccountNotFound")
		expectLookedAfter(service)
		Expect(rules()).To(HaveEach(ContainSubstring("m-predictor")))
		Expect(env.List(fixture.Deployment, ns)).To(HaveLen(1))
	})

	It("leaves a service scaled and repaired if it is a key of the ConfigMap that is broken", func() {
		service := serve(sklearn("m"))
		check := keepsPods()
		env.SetConfig("storageInitializer", `{"`)
		env.AwaitCondition(service, "ConfigMapInvalid", "True", "")
		expectLookedAfter(service)
		env.AwaitCondition(service, "Ready", "True", "")
		check()
	})
})

var _ = Describe("An obstacle to the pods", Label("bad-day"), func() {
	DescribeTable("is named before any pod has started", func(fields, reason, name string) {
		service := create(sklearn("m").Spec(`predictor: {%s}`, fields))
		env.AwaitCondition(service, "Ready", "False", reason, name)
		Expect(template("m-predictor").Spec.InitContainers).To(HaveLen(1))

		create(fixture.New(fixture.Secret, ns, "late").Merge(`stringData: {key: value}`))
		create(fixture.New(fixture.ConfigMap, ns, "late"))
		env.AwaitCondition(service, "Ready", "False", "MinimumReplicasUnavailable")
	},
		Entry("a Secret in env", `model: {env: [{name: A, valueFrom: {secretKeyRef: {name: late, key: key}}}]}`, "SecretNotFound", `Secret "late"`),
		Entry("a ConfigMap in envFrom", `model: {envFrom: [{configMapRef: {name: late}}]}`, "ContainerConfigError", `ConfigMap "late"`),
		Entry("a volume's Secret", `volumes: [{name: v, secret: {secretName: late}}]`, "SecretNotFound", "volume v"),
	)

	It("is named if it is a scheduling gate", func() {
		service := create(sklearn("m"))
		d := deployment("m-predictor")
		d.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
		pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
		pod.Namespace, pod.Name = ns, "gated"
		env.Create(pod)
		env.MarkFailing(deployment("m-predictor"), "", "")
		env.AwaitCondition(service, "Ready", "False", "SchedulingGated", "kueue.x-k8s.io/admission")
		Expect(service.Object).To(HaveKeyWithValue("status", HaveKeyWithValue("modelStatus", HaveKeyWithValue("transitionStatus", "InProgress"))))
	})

	It("may be that the cluster has no image volumes", func() {
		service := create(sklearn("m").Spec(`predictor: {model: {storageUri: "oci+native://example.com/model:1"}}`))
		env.AwaitCondition(service, "OciImageVolumeCompatible", "False", "ImageVolumeAlpha", "oci://")
	})

	It("is named if the Deployment was scaled to zero under its autoscaler", func() {
		service := serve(sklearn("m"))
		env.Patch(deployment("m-predictor"), `spec: {replicas: 0}`)
		markAvailable("m-predictor")
		env.AwaitCondition(service, "Ready", "False", "AutoscalerInactive")
	})
})
