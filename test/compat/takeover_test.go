//go:build compat

package compat

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/takeover"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/plugin"
	"github.com/quartet-serving/quartet/test/runbook"
	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// settleTimeout covers several rounds over every recording on a loaded machine.
const settleTimeout = 3 * time.Minute

var components = []testenv.Component{testenv.WorkloadController, testenv.RouterController, testenv.PoolMigrator, testenv.ISVCController}

// The specs are the steps of one move, on an API server of their own.
var _ = Describe("Taking over from KServe", Ordered, ContinueOnFailure, func() {
	var (
		c          kserveCluster
		page       *runbook.Page
		recordings []recording
		plans      []dryrun.Report
		processes  []*testenv.Process
		heirs      map[string]*heir
		after      snapshot
		kserve     *plugin.KServe
		original   map[string]map[string]any
	)

	BeforeAll(func(ctx SpecContext) {
		c = kserveCluster{testenv.Start(testenv.WithoutChart(), testenv.WithCRDs(testenv.OptionalCRDs...))}
		helm, err := toolchain.Tool(ctx, "helm")
		Expect(err).NotTo(HaveOccurred())
		quartet := plugin.Build(ctx, c.Kubeconfig)
		programs := []string{helm, c.Kubectl(), quartet.Path}
		for _, component := range components {
			binary, err := toolchain.Binary(ctx, string(component))
			Expect(err).NotTo(HaveOccurred())
			programs = append(programs, binary)
		}
		page = runbook.Open("moving-from-kserve.md", programs...)
		page.Env = append(page.Env, "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(GinkgoT().TempDir(), "cache"),
			"REGISTRY=registry.example.com")

		stopConversion := c.installCRDs(ctx, page)
		kserve = plugin.PlayKServe(c.Env)
		c.installPlatform(ctx)
		c.CreateDefaultGateway()
		for _, name := range recordingNames("*") {
			recordings = append(recordings, withHistory(loadRecording(name)))
			c.inherit(recordings[len(recordings)-1])
		}
		c.inheritBinding("llm-scheduler")

		for _, component := range components {
			plans = append(plans, page.Plan(ctx, string(component), "", dryrun.ExitBlocked))
			for _, reason := range []string{takeover.KServeRunning, takeover.KServeWebhook, takeover.ForeignCRD} {
				Expect(plans[len(plans)-1].Blockers).To(ContainElement(HaveField("Reason", reason)))
			}
		}

		page.Run(ctx, "Install Quartet")
		manifest, err := page.Shell(ctx, "helm get manifest quartet --namespace kserve 2>/dev/null")
		Expect(err).NotTo(HaveOccurred())
		release, err := fixture.Parse(manifest)
		Expect(err).NotTo(HaveOccurred())
		c.UseRelease(release)
		for _, component := range components {
			processes = append(processes, c.NewProcess(component, "--leader-elect=false"))
			processes[len(processes)-1].Launch()
		}
		expectRefusal(processes, takeover.KServeRunning, takeover.ForeignCRD)
		original = kserve.Objects()

		Expect(page.RunExiting(ctx, "See what would happen", dryrun.ExitEndsPods)).To(And(
			ContainSubstring("/iris-predictor\n"), ContainSubstring("Store every LLM service and config as v1alpha2")))
		heirs = c.takeOverWithCrashes(quartet, recordings, processes, stopConversion)
		Expect(page.Run(ctx, "Take over")).To(HavePrefix("The takeover is complete."))
		out, _ := page.Shell(ctx, "helm uninstall --namespace kserve "+kserveRelease)
		Expect(out).To(ContainSubstring("not found"))
		after = c.settle(heirs, processes...)
		Expect(page.Run(ctx, "Look at the services")).To(ContainSubstring("llm-scheduler"))
	})

	for _, name := range recordingNames("*") {
		It("keeps "+name+" serving, and does what plan said", func() {
			h := heirs[name]
			h.expectKept(after[name])
			changes, held := foretold(plans, name)
			Expect(h.happened(after[name])).To(ConsistOf(changes))
			Expect(testenv.Condition(after[name][label(h.service)], "UpdatePending").Message).To(Equal(strings.Join(held, ". ")))
		})
	}

	It("binds schedulers through a shared ClusterRoleBinding, in place of KServe's", func(ctx SpecContext) {
		c.AwaitGone(fixture.ClusterRoleBinding.Named("", "llm-scheduler-chat-epp-auth-rb"))
		Expect(testenv.BoundSchedulers(ctx, c.Client)).To(ContainElement("llm-scheduler/chat-epp-sa"))
	})

	It("leaves nothing for a second plan", func(ctx SpecContext) {
		for _, component := range components {
			Expect(page.Plan(ctx, string(component), "", 0).Services).To(HaveEach(HaveField("Changes", BeEmpty())))
		}
	})

	It("releases the finalizer of a preset, and keeps that of a config until it is unused", func() {
		Eventually(c.Object(fixture.LLMInferenceServiceConfig.Named(testenv.SystemNamespace, currentPreset))).
			Should(HaveField("GetFinalizers()", BeEmpty()))
		config := fixture.LLMInferenceServiceConfig.Named("llm-base-refs", "team-model")
		c.Delete(config)
		testenv.AwaitIdle(processes...)
		Expect(c.Exists(config)).To(BeTrue())
		c.Delete(heirs["llm-base-refs"].service)
		c.AwaitGone(heirs["llm-base-refs"].service, config)
	})

	It("renders KServe's presets, by their pinned names, once a service is released", func() {
		for name, preset := range map[string]string{"llm-minimal": currentPreset, "llm-route": olderPreset} {
			c.Annotate(heirs[name].service, names.RolloutAnnotation, "1")
			Eventually(func() any {
				return testenv.Await[appsv1.Deployment](c.Env, name, "chat-kserve").Spec.Template.Spec.Containers[0]
			}).
				Should(And(HaveField("Image", "example.com/"+preset+":1"), HaveField("Command", ContainElement(ContainSubstring(`--served-model-name "`)))))
		}
	})

	for i, first := range components[:3] {
		It("keeps LLM services Ready when "+string(first)+" writes first", func() {
			for _, p := range processes {
				p.Stop()
			}
			var copies []recording
			for _, name := range []string{"llm-minimal", "llm-route", "llm-scheduler-ha", "llm-prefill-decode", "llm-multi-node-prefill"} {
				copies = append(copies, copyOf(loadRecording(name), name+"-"+string(first)))
			}
			copies = append(copies, migrated(copyOf(loadRecording("llm-scheduler"), "migrated-"+string(first))))
			for _, r := range copies {
				c.inherit(r)
			}
			late := c.watch(copies)

			for _, p := range slices.Concat(processes[i:3], processes[:i]) {
				p.Start()
				p.AwaitIdle()
			}
			now := c.settle(late, processes[:3]...)
			for name, h := range late {
				h.expectKept(now[name])
			}
		})
	}

	It("can be undone", func(ctx SpecContext) {
		for _, p := range processes {
			p.Stop()
		}
		before := c.snapshot()
		Expect(page.RunExiting(ctx, "Finish", 1)).To(ContainSubstring("nothing was changed"))
		page.Stdin = "y\n"
		Expect(page.Run(ctx, "Undo the takeover")).To(And(
			ContainSubstring("  Deployment llm-minimal/chat-kserve\n"), ContainSubstring("/iris-predictor\n"), Not(ContainSubstring(" llm-scheduler/"))))
		Eventually(func() string { return cmp.Diff(original, kserve.Objects()) }).Should(BeEmpty())
		page.Run(ctx, "Remove Quartet")
		Expect(page.Unfinished()).To(BeEmpty())

		Expect(page.Shell(ctx, "helm list --namespace kserve --short 2>/dev/null")).To(Equal(kserveRelease + "\n"))
		h := &heir{before: before["llm-scheduler"]}
		now := c.snapshot()["llm-scheduler"]
		Expect(h.happened(now)).To(BeEmpty())
		Expect(testenv.BoundSchedulers(ctx, c.Client)).To(BeEmpty())
		Expect(now["LLMInferenceService/chat"].GetFinalizers()).To(BeEmpty())
	})
})

// expectRefusal waits until every process refuses to write for exactly these reasons.
func expectRefusal(processes []*testenv.Process, reasons ...string) {
	GinkgoHelper()
	for _, p := range processes {
		Eventually(func() float64 { return p.Metrics().Sum("quartet_writes_blocked") }).Should(BeEquivalentTo(len(reasons)))
		Eventually(p.Reconciles).Should(BeNumerically(">", 0))
		for _, reason := range reasons {
			Expect(p.Metrics().Sum("quartet_writes_blocked", "reason", reason)).To(Equal(1.0))
			Expect(p.Logs()).To(MatchRegexp("Writes are blocked.*" + reason))
		}
		Expect(p.Ready()).To(MatchError(ContainSubstring("takeover")))
		Expect(p.Requests().Writes()).To(BeEmpty())
	}
}

// withHistory gives some recordings a past that a fresh service lacks.
func withHistory(r recording) recording {
	GinkgoHelper()
	if r.name == "llm-route" {
		Expect(unstructured.SetNestedField(r.service.Object, olderPreset, "status", "annotations", "serving.kserve.io/config-llm-template")).To(Succeed())
	}
	for _, child := range r.children {
		// A person or a scaler has changed a count that the spec leaves open.
		if child.GetKind() == "Deployment" && (r.name == "llm-minimal" || r.name == "isvc-legacy-shortcut") {
			Expect(unstructured.SetNestedField(child.Object, int64(4), "spec", "replicas")).To(Succeed())
		}
	}
	return r
}

func copyOf(r recording, namespace string) recording {
	r.service = replaced(r.service, r.name, namespace)
	for i, child := range r.children {
		r.children[i] = replaced(child, r.name, namespace)
	}
	r.name = namespace
	return r
}

// migrated is a recording whose route KServe has moved to the v1 pool.
func migrated(r recording) recording {
	for i, child := range r.children {
		if child.GetKind() == "HTTPRoute" {
			r.children[i] = replaced(child, llm.PoolGroupV1alpha2, llm.PoolGroupV1)
			r.children[i].SetAnnotations(map[string]string{pool.MigratedAnnotation: pool.MigratedValue})
		}
	}
	return r
}
