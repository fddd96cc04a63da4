package takeover_test

import (
	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/plugin"
	"github.com/quartet-serving/quartet/test/testenv"
)

type takeoverPlan struct {
	Restarts, Unmanaged []string
	Blockers            []dryrun.Blocker
}

// The specs are the life of one cluster, on an API server of their own that starts with KServe's CRDs.
var _ = Describe("kubectl quartet takeover", Ordered, func() {
	const llmCRD = "llminferenceservices." + api.Group
	var (
		e                *testenv.Env
		quartet          plugin.Plugin
		kserve           *plugin.KServe
		controllers      []*testenv.Process
		chat, iris       *unstructured.Unstructured
		model, predictor *unstructured.Unstructured
		pod              *corev1.Pod
		original         map[string]map[string]any
		takeOver         = []string{"takeover", "--yes", "--observe=0s"}
	)

	expectOriginal := func() {
		GinkgoHelper()
		Eventually(func() string { return cmp.Diff(original, kserve.Objects()) }).Should(BeEmpty())
	}
	blockers := func(flags ...string) takeoverPlan {
		GinkgoHelper()
		return plugin.JSON[takeoverPlan](quartet.Run(4, append([]string{"takeover", "--yes", "-o", "json"}, flags...)...))
	}
	// stopHalfway leaves a takeover that has scaled KServe down, while it still holds its Leases.
	stopHalfway := func() {
		GinkgoHelper()
		kserve.Stuck.Store(true)
		defer kserve.Stuck.Store(false)
		session := quartet.Start(takeOver...)
		Eventually(e.Object(fixture.Deployment.Named(testenv.SystemNamespace, "kserve-controller-manager")), "2m").
			Should(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("replicas", BeZero()))))
		plugin.Await(session.Interrupt(), 130)
		Expect(quartet.Run(1, "takeover", "--yes", "--timeout=2s").Err).To(And(
			ContainSubstring("step stop-kserve"), ContainSubstring("gave up after 2s"), ContainSubstring("again to resume")))
		Expect(e.List(plugin.MutatingWebhook, "")).To(HaveLen(1))
	}

	BeforeAll(func(ctx SpecContext) {
		e = testenv.Start(testenv.WithoutChart(), testenv.WithCRDs(kserveCRDs))
		quartet, kserve = plugin.Build(ctx, e.Kubeconfig), plugin.PlayKServe(e)
		stored := plugin.CRD.Named("", llmCRD)
		e.UpdateStatus(stored, func() {
			Expect(unstructured.SetNestedStringSlice(stored.Object, []string{"v1alpha1", "v1alpha2"}, "status", "storedVersions")).To(Succeed())
		})
		e.Create(helmRelease(kserveRelease, 900<<10), helmRelease("someone-elses", 1))
		e.Namespace(team)
		chat, model = inheritLLM(e)
		iris, predictor = inheritClassic(e)
		pod = e.CreatePod(model, corev1.PodStatus{Phase: corev1.PodRunning})

		Expect(blockers().Blockers).To(ContainElement(And(HaveField("Reason", "QuartetNotRunning"), HaveField("Message", ContainSubstring("helm install")))))
		e.InstallChart("{configMap: {create: false}, runtimes: {create: false}, storageContainer: {create: false}}")
		for _, component := range []testenv.Component{testenv.WorkloadController, testenv.ISVCController} {
			controllers = append(controllers, e.NewProcess(component, "--leader-elect=false"))
		}
		original = kserve.Objects()
	})

	It("refuses on a blocker, under GitOps, and when it would leave something unmanaged", func() {
		others := []client.Object{
			fixture.LLMService(team, "broken").BaseRefs("missing").Obj(),
			fixture.New(fixture.InferenceService, team, "serverless").Spec("predictor: {sklearn: {storageUri: gs://a/b}}").Obj(),
			fixture.Kind{APIVersion: api.Group + "/v1alpha1", Name: "InferenceGraph"}.Named(team, "graph"),
			fixture.Kind{APIVersion: api.Group + "/v1alpha1", Name: "TrainedModel"}.Named(team, "trained"),
		}
		e.Create(others...)
		serverless := others[1].(*unstructured.Unstructured)
		e.UpdateStatus(serverless, func() { serverless.Object["status"] = fixture.Map("deploymentMode: Knative") })
		manager := fixture.Deployment.Named(testenv.SystemNamespace, "kserve-controller-manager")
		e.Annotate(manager, "argocd.argoproj.io/tracking-id", "platform:apps/Deployment:kserve/kserve-controller-manager")

		plan := blockers()
		Expect(plan.Unmanaged).To(ConsistOf(HavePrefix("isvc/serverless"), "InferenceGraph graph in team", "TrainedModel trained in team"))
		Expect(plan.Blockers).To(ConsistOf(HaveField("Reason", "ConfigNotFound"), HaveField("Reason", "WouldBeUnmanaged"),
			And(HaveField("Reason", "ManagedByGitOps"), HaveField("Message", HavePrefix("Argo CD (Application platform)")))))
		Expect(blockers("--leave-unmanaged", "--ignore-gitops").Blockers).To(ConsistOf(HaveField("Reason", "ConfigNotFound")))

		e.Delete(others...)
		e.Patch(manager, "metadata: {annotations: null}")
		expectOriginal()
	})

	It("refuses a user who could not take every step", func(ctx SpecContext) {
		e.Apply("", `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: reader}]`)
		Eventually(func() error { return e.ClientFor("reader").List(ctx, &corev1.PodList{}) }).Should(Succeed())
		Expect(blockers("--as", "reader").Blockers).To(And(HaveLen(5), HaveEach(HaveField("Reason", "StepWouldFail"))))
	})

	It("shows its plan, and changes nothing in a dry run or without a yes", func() {
		Expect(quartet.Run(3, "takeover", "--dry-run").Out).To(And(
			ContainSubstring("  Deployment team/iris-predictor\n"), Not(ContainSubstring("chat-kserve")), ContainSubstring("Make Helm forget kserve-crd,")))
		Expect(quartet.Reading("no\n").Run(1, "takeover").Err).To(And(ContainSubstring("Go on? [y/N]"), ContainSubstring("nothing was changed")))
		Expect(quartet.Run(1, "takeover", "--undo").Err).To(ContainSubstring("no takeover to undo"))
		expectOriginal()
	})

	It("waits for KServe's Lease before it goes on, and can be undone from there", func() {
		stopHalfway()
		Expect(blockers("--finish").Blockers).To(ConsistOf(HaveField("Message", ContainSubstring("not complete"))))

		By("checking the cluster again if KServe still runs")
		broken := fixture.LLMService(team, "broken").BaseRefs("missing").Obj()
		e.Create(broken)
		manager := fixture.Deployment.Named(testenv.SystemNamespace, "kserve-controller-manager")
		e.Patch(manager, "spec: {replicas: 1}")
		Expect(blockers().Blockers).To(ConsistOf(HaveField("Reason", "ConfigNotFound")))
		e.Delete(broken)

		Expect(quartet.Reading("y\n").Run(0, "takeover", "--undo").Out).To(ContainSubstring("KServe would restart no pod"))
		expectOriginal()
	})

	It("completes although it is killed before and after each step is recorded", func() {
		for _, p := range controllers {
			p.Launch()
		}
		template := testenv.As[appsv1.Deployment](model).Spec.Template
		// Each of the seven steps writes the journal, and one of them twice.
		Expect(quartet.RunWithCrashes(e.Config, func() {}, takeOver...)).To(Equal(2 * 8))

		for _, service := range []*unstructured.Unstructured{chat, iris} {
			e.Get(service)
			Expect(service).To(testenv.HaveCondition("Ready", "True", ""))
		}
		Expect(chat).To(testenv.HaveCondition("UpdatePending", "True", ""))
		Expect(testenv.Await[appsv1.Deployment](e, team, model.GetName()).Spec.Template).To(Equal(template))
		crd := testenv.Await[apiextensionsv1.CustomResourceDefinition](e, "", llmCRD)
		Expect(crd.Spec.Conversion.Strategy).To(Equal(apiextensionsv1.NoneConverter))
		Expect(crd.Status.StoredVersions).To(Equal([]string{"v1alpha2"}))
		Expect(e.Exists(helmRelease(kserveRelease, 0))).To(BeFalse())
		Expect(e.Exists(helmRelease("someone-elses", 0))).To(BeTrue())
		Expect(append(e.List(plugin.MutatingWebhook, ""), e.List(plugin.ValidatingWebhook, "")...)).To(BeEmpty())
		Expect(quartet.Run(0, "takeover").Out).To(HavePrefix("The takeover is complete."))
	})

	It("lists what KServe would restart, and restores each object although the undo is killed too", func() {
		e.Patch(chat, "metadata: {finalizers: [quartet.serving.kserve.io/router, example.com/other]}")
		Expect(plugin.JSON[takeoverPlan](quartet.Run(3, "takeover", "--undo", "--dry-run", "-o", "json")).Restarts).
			To(ConsistOf("Deployment team/" + predictor.GetName()))
		first := true
		Expect(quartet.RunWithCrashes(e.Config, func() {
			if *testenv.Await[appsv1.Deployment](e, testenv.SystemNamespace, "quartet-workload-controller").Spec.Replicas > 0 || !first {
				return
			}
			for _, p := range controllers {
				p.Stop()
			}
			first = false
			Expect(blockers().Blockers).To(ConsistOf(HaveField("Message", ContainSubstring("--undo was interrupted"))))
		}, "takeover", "--undo", "--yes")).To(Equal(2 * 10))

		Expect(first).To(BeFalse(), "Quartet's controllers were never scaled down")
		expectOriginal()
		e.Get(chat)
		Expect(chat.GetFinalizers()).To(ConsistOf("example.com/other"))
	})

	It("stops if an LLM pod or Ready has changed, lists that, and offers the way back", func() {
		stopHalfway()
		e.Delete(pod)
		e.UpdateStatus(chat, func() {
			chat.Object["status"] = fixture.Map(`conditions: [{type: PresetsCombined, status: "True", observedGeneration: 1}, {type: Ready, status: "False", reason: CrashLoop}]`)
		})
		Expect(quartet.Reading("y\ny\nn\n").Run(4, "takeover", "--observe=0s").Out).To(And(
			ContainSubstring("llmisvc/chat in team: pod "+pod.Name+" no longer runs"), ContainSubstring("llmisvc/chat in team is no longer Ready: CrashLoop"),
			ContainSubstring("To go back: kubectl quartet takeover --undo"), ContainSubstring("Restore KServe's 6 CRDs")))
	})

	It("finishes by deleting KServe's controllers, what only they were allowed, and the way back", func() {
		grants := e.Apply(testenv.SystemNamespace, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: kserve-controller-manager}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: kserve-manager-role}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kserve-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kserve-manager-role}
subjects: [{kind: ServiceAccount, namespace: kserve, name: kserve-controller-manager}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kserve-view}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: kserve-controller-manager}]`)
		quartet.RunWithCrashes(e.Config, func() {}, "takeover", "--finish", "--yes")

		for _, obj := range grants {
			Expect(e.Exists(obj)).To(BeFalse(), obj.GetName())
		}
		Expect(e.Exists(fixture.Kind{APIVersion: "rbac.authorization.k8s.io/v1", Name: "ClusterRole"}.Named("", "view"))).To(BeTrue())
		Expect(kserve.Objects()).NotTo(HaveKey(MatchRegexp("^Deployment/.*-controller-manager|quartet-takeover")))
		Expect(quartet.Run(0, "takeover").Out).To(HavePrefix("There is nothing to take over"))
	})
})
