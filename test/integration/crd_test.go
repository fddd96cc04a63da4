package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// maxCRDBytes keeps a CRD within the 256 KiB annotation that a client-side apply writes.
const maxCRDBytes = 250_000

func runKubectl(ctx context.Context, e *testenv.Env, args ...string) string {
	GinkgoHelper()
	cmd := exec.CommandContext(ctx, e.Kubectl(), append([]string{"--kubeconfig", e.Kubeconfig, "--cache-dir", GinkgoT().TempDir()}, args...)...)
	out, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", out)
	return string(out)
}

func beRefusedWith(text string) OmegaMatcher {
	return And(MatchError(apierrors.IsInvalid, "IsInvalid"), MatchError(ContainSubstring(text)))
}

var _ = Describe("The CRDs", Ordered, ContinueOnFailure, func() {
	var ns string
	BeforeAll(func() { ns = env.Namespace() })

	It("are small, marked as ours, and need no webhook", func(ctx context.Context) {
		crds, err := testenv.Quartet(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(crds).To(HaveLen(6))
		for _, crd := range crds {
			text, err := json.Marshal(crd)
			Expect(err).NotTo(HaveOccurred())
			Expect(len(text)).To(BeNumerically("<", maxCRDBytes), crd.Name)
			Expect(crd.Annotations).To(HaveKeyWithValue(api.CRDFormatAnnotation, api.CRDFormat))
			Expect(crd.Spec.Conversion).To(BeNil())
		}
	})

	for _, name := range slices.Sorted(maps.Keys(acceptedManifests)) {
		It("store "+name+" as it is", func(ctx context.Context) {
			m := acceptedManifests[name]
			obj := m.object(ns, "accepted")
			Expect(env.Client.Create(ctx, obj, client.DryRunAll, client.FieldValidation("Strict"))).To(Succeed())
			Expect(obj.Object["spec"]).To(Equal(m.object(ns, "accepted").Object["spec"]))
		})
	}

	refused := refusedManifests()
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		It("refuse "+name, func(ctx context.Context) {
			r := refused[name]
			Expect(env.Client.Create(ctx, r.object(ns, "refused"), client.DryRunAll)).To(beRefusedWith(r.want))
		})
	}

	DescribeTable("limit a list", func(ctx context.Context, limit int, item string, within func(string) manifest, spec string) {
		create := func(count int) error {
			m := within(strings.Replace(spec, "ITEMS", numbered(item, count), 1))
			return env.Client.Create(ctx, m.object(ns, "limited"), client.DryRunAll)
		}
		Expect(create(limit)).To(Succeed())
		for _, count := range []int{limit + 1, 10 * limit} {
			Expect(create(count)).To(beRefusedWith("must have at most " + strconv.Itoa(limit)))
		}
	},
		Entry("of a predictor's containers", 32, `{name: c#, image: a}`, classicService, `predictor: {containers: [ITEMS]}`),
		Entry("of a predictor's variables", 1024, `{name: V#}`, classicService, `predictor: {sklearn: {env: [ITEMS]}}`),
		Entry("of a runtime's containers", 32, `{name: c#, image: a}`, servingRuntime, `containers: [ITEMS]`),
		Entry("of canaries", 15, `{trafficPercent: 1, predictor: {name: c#, `+aModel+`}}`, classicService, withCanary+`[ITEMS]`),
	)

	DescribeTable("judge an InferenceService's name", func(ctx context.Context, name string, m manifest, want OmegaMatcher) {
		Expect(env.Client.Create(ctx, m.object(ns, name), client.DryRunAll)).To(want)
	},
		Entry("with a dot", "a.b", predictorWith(""), beRefusedWith("start it with a letter")),
		Entry("that just fits", strings.Repeat("a", 48), predictorWith(""), Succeed()),
		Entry("that is too long", strings.Repeat("a", 49), predictorWith(""), beRefusedWith("shorten it")),
		Entry("that is too long for workers", strings.Repeat("a", 42), predictorWith(`workerSpec: {}`), beRefusedWith("shorten it")),
		Entry("that is too long for a transformer", strings.Repeat("a", 47),
			classicService(`predictor: {sklearn: {}}, transformer: {`+aServer+`}`), beRefusedWith("shorten it")),
	)

	fixedSize := beRefusedWith("pods in a group")
	DescribeTable("judge an edit", func(ctx context.Context, before manifest, after string, want OmegaMatcher) {
		obj := before.object(ns, "edited")
		env.Create(obj)
		defer env.Delete(obj)
		obj.Object["spec"] = manifest{before.kind, after}.object(ns, "edited").Object["spec"]
		Expect(env.Client.Update(ctx, obj)).To(want)
	},
		Entry("that resizes groups", llmService(`parallelism: {data: 4, dataLocal: 2}`), `parallelism: {data: 4, dataLocal: 1}`, fixedSize),
		Entry("that starts using groups", llmService(``), `worker: {}, parallelism: {pipeline: 2}`, Succeed()),
		Entry("that stops using groups", llmService(`worker: {}, parallelism: {pipeline: 2}`), ``, Succeed()),
		Entry("that resizes groups with workers", llmService(`worker: {}, parallelism: {pipeline: 2}`), `worker: {}, parallelism: {pipeline: 3}`, fixedSize),
		Entry("that keeps the groups' size", llmService(`parallelism: {data: 4, dataLocal: 2}`), `parallelism: {pipeline: 2, tensor: 8}`, Succeed()),
		Entry("that resizes prefill groups", llmService(`prefill: {parallelism: {pipeline: 2}}`), `prefill: {parallelism: {pipeline: 3}}`, fixedSize),
		Entry("that adds prefill groups", llmService(``), `prefill: {parallelism: {pipeline: 3}}`, Succeed()),
		Entry("that resizes groups over a config", llmService(inheriting+`parallelism: {pipeline: 2}`), inheriting+`parallelism: {pipeline: 3}`, fixedSize),
		Entry("that moves the size into a config", llmService(`parallelism: {pipeline: 2}`), inheriting, Succeed()),
		Entry("that changes a config's size", llmConfig(`parallelism: {pipeline: 2}`), `parallelism: {pipeline: 3}`, Succeed()),
		Entry("that breaks a rule", llmService(`template: `+aPod), `template: `+aPod+`, worker: {}`, beRefusedWith("worker requires")),
		Entry("that only renames a predictor", predictorWith(`name: a`), `predictor: {name: b, `+aModel+`}`, beRefusedWith("change storageUri too")),
		Entry("that promotes a canary of the same model", classicService(withCanary+`[`+trialCanary+`]`), `canary: null, predictor: {name: trial, `+aModel+`}`, Succeed()),
		Entry("that promotes a new model", predictorWith(`name: a`), `predictor: {name: b, model: {storageUri: "pvc://a/c"}}`, Succeed()),
		Entry("that takes a runtime's workers away", servingRuntime(aServer+`, workerSpec: {`+aServer+`}`), aServer, beRefusedWith("depend on workerSpec")),
	)

	It("drop the null containers that Go clients send", func(ctx context.Context) {
		obj := llmService(`template: {containers: null}`).object(ns, "typed")
		Expect(env.Client.Create(ctx, obj, client.DryRunAll)).To(Succeed())
		Expect(obj.Object["spec"]).To(HaveKeyWithValue("template", BeEmpty()))
	})

	DescribeTable("show URL, Ready, the reason and age, and then the rollout", func(ctx context.Context, m manifest, own, lastHeader, lastValue string) {
		obj := m.object(ns, "shown")
		env.Create(obj)
		env.UpdateStatus(obj, func() {
			obj.Object["status"] = map[string]any{"url": "http://example.com", "conditions": []any{
				map[string]any{"type": "Other", "status": "True"},
				map[string]any{"type": "Ready", "status": "False", "reason": "Stopped", "message": "Service is stopped"},
				map[string]any{"type": "RolledOut", "status": "False", "reason": "RolledBack"},
			}}
			maps.Copy(obj.Object["status"].(map[string]any), fixture.Map("{annotations: {quartet.serving.kserve.io/model: small}, %s}", own))
		})
		columns := `^NAME +URL +READY +REASON +AGE%s +MODEL +REPLICAS +ROLLOUT` + lastHeader + `\nshown +http://example.com +False +Stopped +\w+%s +small +2 +RolledBack` + lastValue + `\n$`
		get := []string{"get", m.kind.Name, "shown", "-n", ns}
		Expect(runKubectl(ctx, env, get...)).To(MatchRegexp(columns, "", ""))
		Expect(runKubectl(ctx, env, append(get, "-o", "wide")...)).To(MatchRegexp(columns, " +MESSAGE", " +Service is stopped"))
	},
		Entry("of an LLMInferenceService", llmService(``),
			`workloads: {primary: {kind: Deployment, name: d, readyReplicas: 2}}, router: {group: {name: g, url: "http://example.com/g"}}`, " +GROUP URL", " +http://example.com/g"),
		Entry("of an InferenceService", predictorWith(``), `modelStatus: {copies: {failedCopies: 0, totalCopies: 2}}`, "", ""),
	)

	It("let kubectl scale an LLMInferenceService that has no replicas", func(ctx context.Context) {
		obj := llmService(`model: {uri: "hf://a/b"}`).object(ns, "scaled")
		env.Create(obj)
		runKubectl(ctx, env, "scale", "llmisvc/scaled", "-n", ns, "--replicas=3")
		env.Get(obj)
		Expect(obj.Object["spec"]).To(HaveKeyWithValue("replicas", int64(3)))
	})

	It("warn users of v1alpha1", func(ctx context.Context) {
		Expect(runKubectl(ctx, env, "get", "llminferenceservices.v1alpha1."+api.Group, "-n", ns)).
			To(ContainSubstring("is deprecated: change apiVersion to serving.kserve.io/v1alpha2"))
	})
})

// laxCRDs stands for an earlier release: the same kinds, with no rule and no schema.
func laxCRDs(ctx context.Context) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := testenv.Quartet(ctx)
	lax := make([]*apiextensionsv1.CustomResourceDefinition, len(crds))
	for i, crd := range crds {
		lax[i] = crd.DeepCopy()
		for _, version := range lax[i].Spec.Versions {
			version.Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		}
	}
	return lax, err
}

// addConversionWebhook makes a CRD convert as KServe's does. Nothing in these specs
// needs converting, so the webhook need not answer.
func addConversionWebhook(e *testenv.Env) {
	webhook := httptest.NewTLSServer(http.NotFoundHandler())
	DeferCleanup(webhook.Close)
	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = "llminferenceservices." + api.Group
	e.Patch(crd, `spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q}}}}`, webhook.URL)
}

var _ = Describe("After a client-side apply of the CRDs over older ones", Ordered, ContinueOnFailure, func() {
	var older *testenv.Env
	refused := refusedManifests()
	names := append(slices.Sorted(maps.Keys(refused)), "a name that is too long and has a dot")
	stored := map[string]*unstructured.Unstructured{}

	BeforeAll(func(ctx context.Context) {
		older = testenv.Start(testenv.WithoutChart(), testenv.WithCRDs(laxCRDs))
		for i, name := range names {
			obj := predictorWith("").object("default", strings.Repeat("a.", 30)+"a")
			if r, ok := refused[name]; ok {
				obj = r.object("default", fmt.Sprint("old-", i))
			}
			obj.SetFinalizers([]string{"example.com/hold"})
			older.Create(obj)
			stored[name] = obj
		}

		addConversionWebhook(older)
		runKubectl(ctx, older, "apply", "--server-side=false", "-f", filepath.Join(testenv.ChartDir(), "crds"))
		for _, m := range []manifest{llmService(`replicas: -1`), llmConfig(`replicas: -1`), classicService(``), servingRuntime(``)} {
			Eventually(func() error { return older.Client.Create(ctx, m.object("default", "new"), client.DryRunAll) }).
				Should(MatchError(apierrors.IsInvalid, "IsInvalid"))
		}
	})

	for _, name := range names {
		It("an object with "+name+" can take a status, be stopped and be deleted", func() {
			obj := stored[name]
			if obj.GetKind() != fixture.ServingRuntime.Name {
				older.UpdateStatus(obj, func() { obj.Object["status"] = map[string]any{"observedGeneration": int64(1)} })
			}
			older.StopService(obj)
			older.Delete(obj)
			older.Patch(obj, `metadata: {finalizers: null}`)
			older.AwaitGone(obj)
		})
	}
})
