package isvc_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/test/fixture"
)

var _ = Describe("While only the old pods are ready", func() {
	const recreate = "deploymentStrategy: {type: Recreate}"
	running := func(b *fixture.Builder) *unstructured.Unstructured {
		GinkgoHelper()
		service := serve(b)
		addServingPod("old")
		controller.AwaitIdle()
		return service
	}
	edit := func(service *unstructured.Unstructured, spec string) {
		GinkgoHelper()
		env.Patch(service, "spec: "+spec)
		env.AwaitCondition(service, "RolledOut", "False", "")
		controller.AwaitIdle()
	}
	crash := func(service *unstructured.Unstructured) {
		GinkgoHelper()
		env.MarkFailing(deployment("m-predictor"), "", "")
		env.CreatePod(deployment("m-predictor"), crashing)
		env.AwaitCondition(service, "RolledOut", "False", "RolledBack")
	}
	ports := func() []corev1.ServicePort { return kubeService("m-predictor").Spec.Ports }

	DescribeTable("the Service keeps their ports, and then leads to the new pods alone", func(before, after string) {
		service := running(sklearn("m").Spec("predictor: " + before))
		old := ports()
		edit(service, "{predictor: "+after+"}")
		Expect(ports()).To(Equal(old))

		addServingPod("new")
		markSurging("m-predictor")
		Eventually(ports).ShouldNot(Equal(old))
		Expect(kubeService("m-predictor").Spec.Selector).To(HaveKeyWithValue("pod-template-hash", "new"))
	},
		Entry("with no surge", "{deploymentStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}", "{model: {ports: [{containerPort: 9000}]}}"),
		Entry("for another protocol", "{model: {ports: [{name: http, containerPort: 8080}]}}", "{model: {ports: [{name: h2c, containerPort: 8080}]}}"),
		Entry("for another second port", "{model: {ports: [{name: http, containerPort: 8080}, {name: grpc, containerPort: 9000}]}}",
			"{model: {ports: [{name: http, containerPort: 8080}, {name: grpc, containerPort: 9001}]}}"),
	)

	It("the Service leads to them alone after an edit of the port is undone, until the new pods have gone", func() {
		service := running(sklearn("m"))
		edit(service, "{predictor: {model: {ports: [{containerPort: 9000}]}}}")
		pod := env.CreatePod(deployment("m-predictor"), corev1.PodStatus{})
		env.Patch(pod, "metadata: {labels: {pod-template-hash: new}}")
		edit(service, "{predictor: {model: {ports: null}}}")
		Expect(deployment("m-predictor").Spec.MinReadySeconds).To(BeZero())
		Expect(kubeService("m-predictor").Spec.Selector).To(HaveKeyWithValue("pod-template-hash", "old"))

		By("counting an evicted pod as gone")
		env.UpdateStatus(pod, func() { pod.Status.Phase = corev1.PodFailed })
		markSurging("m-predictor")
		Eventually(kubeService).WithArguments("m-predictor").ShouldNot(HaveField("Spec.Selector", HaveKey("pod-template-hash")))
	})

	It("a predictor that is replaced keeps its Service, even if its pods are ready and not available", func() {
		service := create(sklearn("m").Spec("predictor: {name: a}"))
		markAvailable("m-a-predictor")
		env.AwaitCondition(service, "Ready", "True", "")
		env.Patch(service, "spec: {predictor: {name: b, model: {storageUri: 's3://models/b'}}}")
		env.Await(fixture.Deployment.Named(ns, "m-b-predictor"))
		markAvailable("m-b-predictor")
		env.AwaitGone(fixture.Deployment.Named(ns, "m-a-predictor"))

		env.Patch(service, "spec: {predictor: {name: c, model: {storageUri: 's3://models/c'}}}")
		env.Await(fixture.Deployment.Named(ns, "m-c-predictor"))
		controller.AwaitIdle()
		old := deployment("m-b-predictor")
		env.UpdateStatus(old, func() { old.Status.AvailableReplicas = 0 })
		Consistently(env.Object(fixture.Service.Named(ns, "m-b-predictor"))).ShouldNot(BeNil())
	})

	It("they keep their requests beside the new pods if only a second port goes", func() {
		service := running(sklearn("m").Spec(`predictor: {deploymentStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}, ` +
			`model: {ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]}}`))
		edit(service, "{predictor: {model: {ports: [{name: http, containerPort: 8080}]}}}")
		addServingPod("new")
		markSurging("m-predictor")
		controller.AwaitIdle()
		Expect(kubeService("m-predictor").Spec).To(And(HaveField("Ports", HaveLen(1)), HaveField("Selector", Not(HaveKey("pod-template-hash")))))
	})

	It("a transformer leaves the agent's port of a headless Service at once, since their servers listen too", func() {
		env.SetConfig("service", `{"serviceClusterIPNone": true}`)
		controller.AwaitIdle()
		service := running(sklearn("m").Spec(withTransformer).Spec("predictor: {logger: {}}"))
		edit(service, "{predictor: {logger: null}}")
		Expect(server("m-transformer").Args).To(ContainElement(HaveSuffix(":8080")))
	})

	It("a transformer goes on calling their port of a headless Service", func() {
		env.SetConfig("service", `{"serviceClusterIPNone": true}`)
		controller.AwaitIdle()
		service := running(sklearn("m").Spec(withTransformer))
		before := template("m-transformer")
		edit(service, "{predictor: {model: {ports: [{containerPort: 9000}]}}}")
		Expect(template("m-transformer")).To(Equal(before))

		addServingPod("new")
		markSurging("m-predictor")
		Eventually(server).WithArguments("m-transformer").Should(HaveField("Args", ContainElement(HaveSuffix(":9000"))))
	})

	Describe("the OpenAI endpoint is told", func() {
		llm := func() *fixture.Builder {
			return sklearn("m").Spec(`predictor: {model: {modelFormat: {name: huggingface}, image: "server-cpu:1", args: [--model_name=a]}}`)
		}
		offer := func(service *unstructured.Unstructured) string {
			records := statusOf(service).Annotations
			return records[keys.OpenAIPath] + " " + modelname.Read(records).Base
		}

		DescribeTable("their model", func(spec, changed, then string) {
			service := running(llm())
			edit(service, spec)
			Expect(offer(service)).To(Equal("/openai/v1 a"))
			markAvailable(changed)
			Eventually(offer).WithArguments(service).Should(Equal(then))
		},
			Entry("after a rename", "{predictor: {model: {args: [--model_name=b]}}}", "m-predictor", "/openai/v1 b"),
			Entry("after a transformer is added", "{"+withTransformer+"}", "m-transformer", " "),
		)

		It("their path, also after a change of runtime is rolled back", func() {
			service := serve(llm().Spec("predictor: {" + recreate + "}"))
			edit(service, "{predictor: {model: {modelFormat: {name: vLLM}}}}")
			crash(service)
			Expect(offer(service)).To(Equal("/openai/v1 a"))
		})
	})

	Describe("and workers come or go,", func() {
		const workers = "workerSpec: {pipelineParallelSize: 2, containers: [{name: worker-container, image: \"server:1\"}]}"
		llm := func(more string) *fixture.Builder {
			return sklearn("m").Annotation(classAnnotation, "none").
				Spec(`predictor: {model: {modelFormat: {name: huggingface}, image: "server:1", storageUri: "pvc://weights/llama"}, %s}`, more)
		}

		It("a single node keeps the service Ready", func() {
			service := running(llm("minReplicas: 1"))
			edit(service, "{predictor: {"+workers+"}}")
			markSurging("m-predictor")
			env.MarkFailing(deployment("m-predictor-worker"), "", "")
			controller.AwaitIdle()
			Expect(statusOf(service)).To(beReadyAt(1))
		})

		It("workers that are rolled back give up their pods", func() {
			service := serve(llm(recreate))
			edit(service, "{predictor: {"+workers+"}}")
			crash(service)
			Eventually(deployment).WithArguments("m-predictor-worker").Should(HaveField("Spec.Replicas", HaveValue(BeZero())))

			By("trying both again on the annotation")
			env.Annotate(service, rolloutAnnotation, "again")
			Eventually(deployment).WithArguments("m-predictor-worker").Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(1))))
			const generation = "isvc.generation"
			Expect(template("m-predictor").Labels).To(HaveKeyWithValue(generation, template("m-predictor-worker").Labels[generation]))
		})

		It("a head that is restored has its Services", func() {
			service := create(llm(recreate + ", " + workers))
			markAvailable("m-predictor", "m-predictor-worker")
			env.AwaitCondition(service, "RolledOut", "True", "")
			edit(service, "{predictor: {workerSpec: null}}")
			crash(service)
			env.Await(fixture.Service.Named(ns, "m-head-1"), fixture.Service.Named(ns, "m-workers-1"))
		})
	})
})
