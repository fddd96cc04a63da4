package workload_test

import (
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// owned lists the namespace's children as Kind/name.
func owned() []string {
	var names []string
	for _, kind := range []fixture.Kind{
		fixture.Deployment, fixture.LeaderWorkerSet, fixture.Service, fixture.Secret, fixture.ServiceAccount,
		fixture.Role, fixture.RoleBinding, fixture.HorizontalPodAutoscaler, fixture.ScaledObject, fixture.PodDisruptionBudget,
	} {
		for _, obj := range env.List(kind, ns) {
			if len(obj.GetOwnerReferences()) > 0 {
				names = append(names, kind.Name+"/"+obj.GetName())
			}
		}
	}
	return names
}

var _ = Describe("Topologies", func() {
	It("runs pipeline parallelism on a group of that size", func() {
		service := create(chat().Spec(`{parallelism: {pipeline: 2}, worker: {containers: [{name: main}]}}`))
		set := testenv.Await[lwsv1.LeaderWorkerSet](env, ns, "chat-kserve-mn")
		group := set.Spec.LeaderWorkerTemplate
		Expect(group.Size).To(HaveValue(BeEquivalentTo(2)))
		Expect(group.LeaderTemplate.Spec.Containers[0].Command[2]).To(And(
			ContainSubstring("--pipeline-parallel-size 2"), ContainSubstring("--nnodes 2"), Not(ContainSubstring("--headless"))))
		Expect(group.WorkerTemplate.Spec.Containers[0].Command[2]).To(ContainSubstring("--headless"))

		env.MarkAvailable(set)
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(statusOf(service).Workloads.Primary).To(And(HaveField("Kind", "LeaderWorkerSet"), HaveField("ReadyReplicas", HaveValue(BeEquivalentTo(1)))))
	})

	It("prunes what no longer applies as the topology changes", func() {
		const groupOfOne = `{parallelism: {data: 2, dataLocal: 2}, worker: {containers: [{name: main}]}}`
		always := []string{"Service/chat-kserve-workload-svc", "Secret/chat-kserve-self-signed-certs"}
		service := create(chat())
		become := func(spec string, children ...string) {
			GinkgoHelper()
			env.Update(service, func() { service.Object["spec"] = chat().Spec(spec).Obj().Object["spec"] })
			Eventually(owned).Should(ConsistOf(append(children, always...)))
		}
		become(`prefill: {}`, "Deployment/chat-kserve", "Deployment/chat-kserve-prefill",
			"ServiceAccount/chat-kserve", "Role/chat-kserve-role", "RoleBinding/chat-kserve-rb")
		Expect(deployment().Spec.Selector.MatchLabels).To(HaveKeyWithValue("llm-d.ai/role", "decode"))

		By("sending the Service's traffic to decode pods alone")
		selector := labels.SelectorFromSet(testenv.Await[corev1.Service](env, ns, "chat-kserve-workload-svc").Spec.Selector)
		Expect(selector.Matches(labels.Set(template().Labels))).To(BeTrue())
		prefill := env.CreatePod(child(fixture.Deployment, "-kserve-prefill"), corev1.PodStatus{})
		Expect(selector.Matches(labels.Set(prefill.Labels))).To(BeFalse())

		become(`prefill: `+groupOfOne, "Deployment/chat-kserve", "LeaderWorkerSet/chat-kserve-mn-prefill",
			"ServiceAccount/chat-kserve", "Role/chat-kserve-role", "RoleBinding/chat-kserve-rb", "ServiceAccount/chat-kserve-mn-prefill")
		become(groupOfOne, "LeaderWorkerSet/chat-kserve-mn", "ServiceAccount/chat-kserve-mn")
		become(`{}`, "Deployment/chat-kserve")
		expectNoCondition(service, "WorkerWorkloadReady")
		expectNoCondition(service, "PrefillWorkerWorkloadReady")
	})

	It("treats v1alpha1 as v1alpha2", func() {
		create(fixture.LLMConfig(ns, "team").Version("v1alpha1").Spec(`parallelism: {tensor: 4}`))
		service := serve(chat().Version("v1alpha1").BaseRefs("team"))
		Expect(script()).To(ContainSubstring("--tensor-parallel-size 4"))
		Expect(statusOf(service).AppliedConfigs).To(HaveExactElements(HaveField("Name", "kserve-config-llm-template"), HaveField("Name", "team")))
	})

	It("claims devices, and replaces the claim's template when the request changes", func() {
		service := serve(chat().Annotation("serving.kserve.io/exp-dra-device-class", "gpu.example.com"))
		count := func() int64 {
			return testenv.Await[resourcev1.ResourceClaimTemplate](env, ns, "chat-managed-dra").Spec.Spec.Devices.Requests[0].Exactly.Count
		}
		Expect(count()).To(BeEquivalentTo(1))
		Expect(server().Resources.Claims).To(ConsistOf(HaveField("Name", "managed-device")))
		Expect(writesDuring(controller.Restart)).To(BeEmpty())
		before := template()

		env.Annotate(service, "serving.kserve.io/exp-dra-device-count", "2")
		Eventually(count).Should(BeEquivalentTo(2))
		Eventually(template).ShouldNot(Equal(before))
	})

	DescribeTable("each example gets the children that render prints, in one write each", func(ctx SpecContext, file, workload string) {
		path := filepath.Join(toolchain.RepoRoot(), "examples", "llm", file)
		binary, err := toolchain.Binary(ctx, string(testenv.WorkloadController))
		Expect(err).NotTo(HaveOccurred())
		printed, err := exec.CommandContext(ctx, binary, "render", "-n", ns, "-f", path).Output()
		Expect(err).NotTo(HaveOccurred())
		rendered, err := fixture.Parse(string(printed))
		Expect(err).NotTo(HaveOccurred())
		var names []string
		for _, obj := range rendered {
			names = append(names, obj.GetKind()+"/"+obj.GetName())
		}
		Expect(names).To(ContainElement(workload))

		text, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		var applied []*unstructured.Unstructured
		writes := writesDuring(func() {
			applied = env.Apply(ns, string(text))
			Eventually(owned).Should(ConsistOf(names))
		})
		Expect(writes.Where(func(r testenv.Request) bool { return r.Group != "serving.kserve.io" && r.Resource != "events" })).To(HaveLen(len(names)))
		service := applied[len(applied)-1]
		env.AwaitCondition(service, "PresetsCombined", "True", "")
		expectNoCondition(service, "FieldsIgnored")
	},
		Entry(nil, "single-node.yaml", "Deployment/qwen-kserve"),
		Entry(nil, "data-parallel.yaml", "LeaderWorkerSet/moe-kserve-mn"),
		Entry(nil, "pipeline-parallel.yaml", "LeaderWorkerSet/large-kserve-mn"),
		Entry(nil, "prefill-decode.yaml", "Deployment/split-kserve-prefill"),
		Entry(nil, "prefill-decode-multi-node.yaml", "LeaderWorkerSet/mixed-kserve-mn"),
		Entry(nil, "adapters-and-scaling.yaml", "ScaledObject/tuned-kserve-keda"),
	)
})

var _ = Describe("An optional CRD", func() {
	DescribeTable("may be absent at start, arrive and go again", func(crds testenv.CRDs, kind fixture.Kind, suffix, spec, condition string) {
		env.RemoveCRDs(crds)
		DeferCleanup(func() { env.InstallCRDs(crds); controller.Restart() })
		controller.Restart()
		logged := len(controller.Logs())
		service := create(chat().Spec(spec))
		env.AwaitCondition(service, condition, "False", "CRDNotInstalled", kind.Name, "install")
		Expect(env.Exists(child(fixture.Deployment, "-kserve"))).To(Equal(kind == fixture.ScaledObject))

		env.InstallCRDs(crds)
		env.Await(child(kind, suffix))
		env.RemoveCRDs(crds)
		env.AwaitCondition(service, condition, "False", "CRDNotInstalled")
		Expect(len(controller.Logs()) - logged).To(BeNumerically("<", 20_000))
	},
		Entry("LeaderWorkerSet", testenv.LeaderWorkerSet, fixture.LeaderWorkerSet, "-kserve-mn", multiNode, "WorkerWorkloadReady"),
		Entry("KEDA", testenv.KEDA, fixture.ScaledObject, "-kserve-keda", directKEDA, "ScalingReady"),
	)
})
