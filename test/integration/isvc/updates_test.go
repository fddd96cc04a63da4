package isvc_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const stockLabel = "quartet.serving.kserve.io/stock"

var _ = Describe("A running model", func() {
	It("rolls when its tenant's runtime is edited", func() {
		runtime := create(runtimeFor(ns, "own", "sklearn"))
		controller.AwaitIdle()
		serve(sklearn("m"))
		upgrade(runtime)
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Image", "server:2"))
	})

	It("holds a change to a stock runtime or the ConfigMap until a rollout is asked for", func() {
		runtime := create(runtimeFor("", "stock-"+ns, "sklearn").Label(stockLabel, "true").Spec(`supportedModelFormats: [{name: sklearn}]`))
		service := serve(onRuntime("m", runtime.GetName()))
		before := template("m-predictor")
		upgrade(runtime)
		env.SetConfig("storageInitializer", `{"image": "initializer:2"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "server:1 to server:2", "initializer:2")

		env.Patch(service, `{metadata: {annotations: {%s: "true"}}, spec: {predictor: {minReplicas: 2}}}`, optOutAnnotation)
		Eventually(hpa).WithArguments("m-predictor").Should(HaveField("Spec.MaxReplicas", int32(2)))
		Expect(template("m-predictor")).To(Equal(before))

		env.Annotate(service, rolloutAnnotation, "1")
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Image", "server:2"))
		Eventually(env.Object(service)).ShouldNot(testenv.HaveCondition("UpdatePending", "", ""))
		Expect(template("m-predictor").Annotations).NotTo(Or(HaveKey(rolloutAnnotation), HaveKey(optOutAnnotation)))
	})

	It("keeps the progress deadline of the probes that it runs", func() {
		runtime := create(runtimeFor("", "slow-"+ns, ns).Label(stockLabel, "true"))
		service := serve(sklearn("m").Spec(`predictor: {model: {modelFormat: {name: %s}}}`, ns))
		env.Patch(runtime, `spec: {containers: [{name: kserve-container, image: "server:1", startupProbe: {tcpSocket: {port: 8080}, failureThreshold: 360}}]}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "startupProbe")
		Expect(*deployment("m-predictor").Spec.ProgressDeadlineSeconds).To(BeEquivalentTo(600))

		env.Annotate(service, rolloutAnnotation, "1")
		Eventually(deployment).WithArguments("m-predictor").Should(HaveField("Spec.ProgressDeadlineSeconds", HaveValue(BeEquivalentTo(4200))))
	})

	It("holds the chart's version of a runtime that was KServe's", func() {
		runtime := create(runtimeFor("", "adopted-"+ns, "sklearn").Spec(`supportedModelFormats: [{name: sklearn}]`))
		service := serve(onRuntime("m", runtime.GetName()))
		env.Patch(runtime, `{metadata: {labels: {%s: "true"}}, spec: {containers: [{name: kserve-container, image: "server:2"}]}}`, stockLabel)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "server:1 to server:2")
		controller.AwaitIdle()
		Expect(server("m-predictor").Image).To(Equal("server:1"))

		env.Annotate(service, rolloutAnnotation, "1")
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Image", "server:2"))
	})

	It("names the runtime that it runs while a move to another stock one is held", func() {
		stock := func(name string) *fixture.Builder { return runtimeFor("", name+ns, ns).Label(stockLabel, "true") }
		old := create(stock("old-"))
		service := serve(sklearn("m").Spec(`predictor: {model: {modelFormat: {name: %s}}}`, ns))
		next := create(stock("next-").Spec(`containers: [{name: kserve-container, image: "next:1"}]`))
		env.Delete(old)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "server:1 to next:1")
		Expect(statusOf(service).ClusterServingRuntimeName).To(Equal(old.GetName()))

		controller.AwaitIdle()
		upgrade(next)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "server:1 to server:2")
		env.Annotate(service, rolloutAnnotation, "1")
		Eventually(statusOf).WithArguments(service).Should(HaveField("ClusterServingRuntimeName", next.GetName()))
	})

	It("still holds a change after an edit that was refused and taken back", func() {
		service := serve(sklearn("m"))
		before := template("m-predictor")
		env.MarkFailing(deployment("m-predictor"), "", "")
		env.SetConfig("storageInitializer", `{"image": "initializer:2"}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld")
		env.Patch(service, `spec: {predictor: {model: {volumeMounts: [{name: absent, mountPath: /a}]}}}`)
		env.AwaitCondition(service, "Ready", "False", "ChildRejected")
		env.Patch(service, `spec: {predictor: {model: {volumeMounts: null}}}`)
		env.AwaitCondition(service, "Ready", "False", "MinimumReplicasUnavailable")
		Expect(template("m-predictor")).To(Equal(before))
	})

	It("takes its own edits but not its runtime's while it is opted out", func() {
		runtime := create(runtimeFor(ns, "own", "sklearn"))
		controller.AwaitIdle()
		service := serve(sklearn("m"))
		_, requests := cost(func() { env.Annotate(service, optOutAnnotation, "true") })
		Expect(requests).To(BeEmpty())

		upgrade(runtime)
		controller.AwaitIdle()
		env.Patch(service, `spec: {predictor: {model: {args: [--verbose]}}}`)
		Eventually(server).WithArguments("m-predictor").Should(And(HaveField("Args", ConsistOf("--verbose")), HaveField("Image", "server:1")))
		env.AwaitCondition(service, "UpdatePending", "True", "", "ServingRuntime own")

		env.Annotate(service, optOutAnnotation, "false")
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Image", "server:2"))
	})

	It("stays Ready through an edit, and says which generation it has seen", func() {
		service := serve(sklearn("m"))
		history := env.Record(service)
		env.Patch(service, `spec: {predictor: {model: {args: [--verbose]}}}`)
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Args", ContainElement("--verbose")))
		controller.AwaitIdle()
		Expect(statusOf(service).ObservedGeneration).To(BeEquivalentTo(1))

		markAvailable("m-predictor")
		Eventually(statusOf).WithArguments(service).Should(HaveField("ObservedGeneration", int64(2)))
		for _, version := range history.Versions() {
			Expect(testenv.Condition(version, "Ready").Status).To(BeEquivalentTo("True"))
		}
	})

	DescribeTable("keeps its pods and routes through an invalid edit", func(edit, reason, message string) {
		service := serve(sklearn("m"))
		_, requests := cost(func() {
			env.Patch(service, edit)
			env.AwaitCondition(service, "Ready", "False", reason, message)
		})
		Expect(requests.Writes().Where(func(r testenv.Request) bool { return r.Code < 300 })).To(HaveEach(HaveField("Resource", BeElementOf("inferenceservices", "events"))))
		Expect(statusOf(service).URL).To(Equal("http://" + host("m")))
	},
		Entry("a quantity that does not parse", `spec: {predictor: {model: {resources: {limits: {cpu: "1e1.5"}}}}}`, "InvalidSpec", "spec.predictor.model.resources.limits[cpu]"),
		Entry("an unknown class", `metadata: {annotations: {`+classAnnotation+`: kpa}}`, "InvalidSpec", "write hpa, keda"),
		Entry("another mode", `metadata: {annotations: {serving.kserve.io/deploymentMode: ModelMesh}}`, "InvalidSpec", "cannot change"),
		Entry("a fault in a later component", `spec: {predictor: {model: {args: [-v]}}, transformer: {annotations: {`+classAnnotation+`: hpa}, scaleMetric: rps, containers: [{image: t}]}}`,
			"InvalidSpec", "spec.transformer.scaleMetric"),
		Entry("a pod that the API server refuses", `spec: {predictor: {model: {ports: [{containerPort: 7000}], volumeMounts: [{name: absent, mountPath: /a}]}}}`,
			"ChildRejected", "absent"),
		Entry("a bad Ingress class", `metadata: {annotations: {serving.kserve.io/ingressClassName: "Not A Class"}}`, "InvalidSpec", "IngressClass"),
	)

	DescribeTable("keeps its predictor through an edit whose transformer the API server refuses", func(had string) {
		service := serve(sklearn("m").Spec(had))
		before := template("m-predictor")
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}, transformer: {containers: [{image: t, volumeMounts: [{name: absent, mountPath: /a}]}]}}`)
		env.AwaitCondition(service, "TransformerReady", "False", "ChildRejected", "absent")
		Expect(template("m-predictor")).To(Equal(before))

		env.Patch(service, `spec: {transformer: {containers: [{image: t}]}}`)
		Eventually(server).WithArguments("m-predictor").Should(HaveField("Args", ContainElement("-v")))
		Eventually(server).WithArguments("m-transformer").Should(HaveField("Image", "t"))
	}, Entry("a new one", `predictor: {}`), Entry("one that runs", withTransformer))

	It("keeps its predictor through an edit whose transformer a webhook denies", func() {
		service := serve(sklearn("m").Spec(withTransformer))
		before := template("m-predictor")
		env.AddWebhook(ns, []string{"deployments"}, func(d *unstructured.Unstructured) (answer testenv.Admission) {
			if d.GetName() == "m-transformer" {
				answer.Deny, answer.Message = http.StatusBadRequest, "the image is not signed"
			}
			return answer
		})
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}, transformer: {containers: [{image: unsigned}]}}`)
		env.AwaitCondition(service, "TransformerReady", "False", "ChildRejected", "not signed")
		Expect(template("m-predictor")).To(Equal(before))
	})

	It("reports at the present generation a component that fails during a rollout", func() {
		service := serve(sklearn("m").Spec(withTransformer))
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}}`)
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		d := deployment("m-predictor")
		env.UpdateStatus(d, func() { d.Status.ObservedGeneration, d.Status.Replicas = d.Generation, 2 })
		env.MarkFailing(deployment("m-transformer"), "", "")
		env.AwaitCondition(service, "Ready", "False", "")
		Expect(service.Object).To(HaveKeyWithValue("status", HaveKeyWithValue("observedGeneration", service.GetGeneration())))
	})

	DescribeTable("stays Ready and routed while the ConfigMap is broken", func(key string) {
		service := serve(sklearn("m"))
		env.SetConfig(key, `{"`)
		env.AwaitCondition(service, "ConfigMapInvalid", "True", "InvalidConfigMap", "key "+key)
		Expect(service).To(testenv.HaveCondition("Ready", "True", ""))
		Expect(env.Exists(fixture.Ingress.Named(ns, "m"))).To(BeTrue())

		By("losing its pods, which is then the cause, and getting them back")
		env.MarkFailing(deployment("m-predictor"), "", "")
		env.AwaitCondition(service, "PredictorReady", "False", "")
		controller.AwaitIdle()
		env.AwaitCondition(service, "Ready", "False", "MinimumReplicasUnavailable")
		markAvailable("m-predictor")
		env.AwaitCondition(service, "Ready", "True", "")
	}, Entry(nil, "ingress"), Entry(nil, "storageInitializer"), Entry(nil, "rollouts"))

	It("does not keep a lifted strategy while the ConfigMap's own is broken", func() {
		service := create(sklearn("m"))
		maxUnavailable := func() string { return deployment("m-predictor").Spec.Strategy.RollingUpdate.MaxUnavailable.String() }
		env.MarkFailing(deployment("m-predictor"), "FailedCreate", "pods is forbidden: violates PodSecurity")
		env.AwaitCondition(service, "Ready", "False", "PodsRefused")
		env.Patch(service, `spec: {predictor: {model: {args: [-v]}}}`)
		Eventually(maxUnavailable).Should(Equal("1"))

		env.SetConfig("deploy", `{"`)
		controller.AwaitIdle()
		markAvailable("m-predictor")
		Eventually(maxUnavailable).Should(Equal("0"))

		By("taking a strategy of its own, which needs no ConfigMap")
		env.Patch(service, `spec: {predictor: {deploymentStrategy: {rollingUpdate: {maxUnavailable: 3}}}}`)
		Eventually(maxUnavailable).Should(Equal("3"))
	})

	It("gets its first URL while the ConfigMap is broken", func() {
		service := create(sklearn("m"))
		env.AwaitCondition(service, "PredictorReady", "False", "")
		env.SetConfig("storageInitializer", `{"`)
		env.AwaitCondition(service, "Ready", "False", "InvalidConfigMap")
		markAvailable("m-predictor")
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(statusOf(service).URL).To(HaveSuffix(".example.com"))
	})
})

var _ = Describe("A service that cannot be decoded", func() {
	It("does not stop its neighbours, also after a restart", func() {
		controller.Stop()
		DeferCleanup(controller.Start)
		bad := create(custom("bad", `resources: {limits: {cpu: "1e1.5"}}`))
		controller.Start()
		serve(sklearn("neighbour"))
		env.AwaitCondition(bad, "Ready", "False", "InvalidSpec", "spec.predictor.containers[0].resources.limits[cpu]")
	})
})
