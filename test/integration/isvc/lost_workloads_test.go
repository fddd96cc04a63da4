package isvc_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// losePredictorWith deletes an input, and then the Deployment, which cannot be made again without it.
func losePredictorWith(service, input *unstructured.Unstructured) {
	GinkgoHelper()
	env.Delete(input)
	env.AwaitCondition(service, "InputMissing", "True", "")
	env.Delete(deployment("m-predictor"))
	env.AwaitCondition(service, "Ready", "False", "", input.GetName())
}

func expectRecreatedService(name string) {
	GinkgoHelper()
	old := kubeService(name)
	env.Delete(old.DeepCopy())
	Eventually(kubeService).WithArguments(name).Should(And(Not(HaveField("UID", old.UID)), HaveField("Spec.Selector", old.Spec.Selector)))
}

var _ = Describe("A Deployment that cannot be created", Label("bad-day"), func() {
	account := func() *fixture.Builder { return fixture.New(fixture.ServiceAccount, ns, "own") }
	onAccount := func() *fixture.Builder { return sklearn("m").Spec(`predictor: {serviceAccountName: own}`) }

	DescribeTable("blocks nothing else", func(setUp func() (*fixture.Builder, *fixture.Builder), minReplicas int) {
		input, b := setUp()
		stored := create(input)
		service := serve(b.Spec(withTransformer).Spec(withExplainer))
		predictor, transformer := template("m-predictor"), template("m-transformer")
		losePredictorWith(service, stored)

		expectRecreatedService("m-transformer")
		expectRecreatedService("m-predictor")
		env.Patch(service, `spec: {predictor: {minReplicas: 3}, transformer: {minReplicas: 2}, explainer: {containers: [{image: "explainer:2"}]}}`)
		Eventually(server).WithArguments("m-explainer").Should(HaveField("Image", "explainer:2"))
		Expect(hpa("m-transformer").Spec.MinReplicas).To(HaveValue(BeEquivalentTo(2)))
		Expect(hpa("m-predictor").Spec.MinReplicas).To(HaveValue(BeEquivalentTo(minReplicas)))
		env.Patch(service, `spec: {explainer: null}`)
		Eventually(rules).ShouldNot(ContainElement(ContainSubstring("m-explainer")))
		env.AwaitCondition(service, "PredictorReady", "False", "", stored.GetName())
		Expect(service).To(testenv.HaveCondition("RolledOut", "False", ""))
		Expect(status.IsTrue(statusOf(service).Conditions, "TransformerReady")).To(BeTrue())
		Expect(env.Exists(fixture.Deployment.Named(ns, "m-predictor"))).To(BeFalse())

		create(input)
		markAvailable("m-predictor", "m-transformer")
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(template("m-predictor")).To(Equal(predictor))
		Expect(template("m-transformer")).To(Equal(transformer))
	},
		Entry("without its ServiceAccount", func() (input, service *fixture.Builder) { return account(), onAccount() }, 3),
		Entry("without its runtime, which its scaler depends on too", func() (input, service *fixture.Builder) {
			return runtimeFor(ns, "own", "sklearn"), onRuntime("m", "own")
		}, 1),
	)

	It("does not restart the callers of a headless Service that is lost with it", func() {
		env.SetConfig("service", `{"serviceClusterIPNone": true}`)
		controller.AwaitIdle()
		input := create(account())
		service := serve(onAccount().Spec(`predictor: {model: {ports: [{containerPort: 9000}]}}`).Spec(withTransformer))
		before := template("m-transformer")
		Expect(before.Spec.Containers[0].Args).To(ContainElement(HaveSuffix(":9000")))
		losePredictorWith(service, input)
		expectRecreatedService("m-predictor")
		create(account())
		deployment("m-predictor")
		controller.AwaitIdle()
		Expect(deployment("m-transformer")).To(And(HaveField("Generation", BeEquivalentTo(1)), HaveField("Spec.Template", before)))
		Expect(kubeService("m-predictor").Spec.Ports[0].TargetPort.IntValue()).To(Equal(9000))
	})

	It("keeps its activator and its model's name", func() {
		input := create(account())
		service := serve(onAccount().Annotation(classAnnotation, "requests").Annotation(keys.OpenAIPath, "/v1"))
		before, records := childrenLeft(), statusOf(service).Annotations
		Expect(before).To(ContainElement("Deployment m-predictor-activator"))
		losePredictorWith(service, input)
		env.AwaitCondition(service, "IngressReady", "False", "")
		Expect(append(childrenLeft(), "Deployment m-predictor")).To(ConsistOf(before))
		Expect(statusOf(service).Annotations).To(And(HaveKeyWithValue(modelname.Key, records[modelname.Key]), HaveKeyWithValue(keys.OpenAIPath, "/v1")))
	})

	It("leaves the requests with the predictor that it is to replace", func() {
		service := serve(sklearn("m").Spec(withTransformer))
		env.Patch(service, `spec: {predictor: {name: v2, serviceAccountName: own, model: {storageUri: "s3://models/v2"}}, transformer: {minReplicas: 2}}`)
		Eventually(hpa).WithArguments("m-transformer").Should(HaveField("Spec.MinReplicas", HaveValue(BeEquivalentTo(2))))
		env.AwaitCondition(service, "Ready", "False", "ServiceAccountNotFound")
		controller.AwaitIdle()
		Expect(statusOf(service).Annotations).NotTo(HaveKey(HaveSuffix("retiring-since")))
		Expect(kubeService("m-predictor").Spec.Selector).To(HaveKeyWithValue("app", "isvc.m-predictor"))
		Expect(deployment("m-predictor").Spec.Replicas).To(HaveValue(BeEquivalentTo(1)))
	})

	It("does not have a change that was rolled back tried again", func() {
		input := create(account())
		service := serve(onAccount().Spec(withTransformer).Spec(`transformer: {deploymentStrategy: {type: Recreate}}`))
		before := template("m-transformer")
		env.Patch(service, `spec: {transformer: {containers: [{image: "transformer:1", args: [--bad]}]}}`)
		Eventually(server).WithArguments("m-transformer").Should(HaveField("Args", ContainElement("--bad")))
		pod := env.CreatePod(deployment("m-transformer"), crashing)
		env.MarkFailing(deployment("m-transformer"), "", "")
		env.AwaitCondition(service, "RolledOut", "False", "RolledBack")
		env.Delete(pod)
		controller.KeepAvailable(deployment("m-transformer"))

		losePredictorWith(service, input)
		expectRecreatedService("m-transformer")
		create(account())
		deployment("m-predictor")
		controller.AwaitIdle()
		Expect(template("m-transformer")).To(Equal(before))
		Expect(env.List(fixture.ControllerRevision, ns)).To(HaveLen(2))
	})

	It("leaves the head running and repaired if it is the workers'", func() {
		service := create(multiNode())
		markAvailable("llama-predictor", "llama-predictor-worker")
		env.AwaitCondition(service, "Ready", "True", "")
		before, head := childrenLeft(), deployment("llama-predictor")
		env.SetConfig("security", `{"`)
		env.AwaitCondition(service, "ConfigMapInvalid", "True", "")
		env.Delete(deployment("llama-predictor-worker"))
		env.AwaitCondition(service, "Ready", "False", "")
		expectRecreatedService("llama-predictor")
		controller.AwaitIdle()
		Expect(append(childrenLeft(), "Deployment llama-predictor-worker")).To(ConsistOf(before))
		Expect(deployment("llama-predictor").Spec).To(Equal(head.Spec))
	})
})

var _ = DescribeTable("A broken key of the ConfigMap blocks nothing else when a lost child needs it", Label("bad-day"), func(key string, lost fixture.Kind) {
	service := serve(sklearn("m").Spec(withTransformer).Spec(`transformer: {annotations: {%s: none}}`, classAnnotation))
	before := template("m-transformer")
	env.SetConfig(key, `{"`)
	env.AwaitCondition(service, "ConfigMapInvalid", "True", "")
	env.Delete(lost.Named(ns, "m-predictor"))
	env.AwaitCondition(service, "Ready", "False", "InvalidConfigMap")
	env.Patch(service, `spec: {transformer: {minReplicas: 2}}`)
	Eventually(deployment).WithArguments("m-transformer").Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))))
	Expect(template("m-transformer")).To(Equal(before))
	Expect(env.Exists(lost.Named(ns, "m-predictor"))).To(BeFalse())
},
	Entry("a Deployment", "storageInitializer", fixture.Deployment),
	Entry("a Service", "service", fixture.Service),
)
