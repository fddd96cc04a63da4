//go:build compat

package compat

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/test/fixture"
)

// withdrawnField is an experimental field that Gateway API v1.6 no longer has, so
// no route could carry it. Our CRDs store it, and strict decoding names it.
const withdrawnField = "spec.router.route.http.spec.rules.[].sessionPersistence.idleTimeout"

// kindUnderTest says how a kind's rules keep its fields from all being in one object.
type kindUnderTest struct {
	plural     string
	goType     runtime.Object
	exclusions []exclusion
	// forbidden fields are in KServe's schema, yet its webhook refuses any value, as our rules do.
	forbidden []string
}

func llmKind(plural string, goType runtime.Object, forbidden ...string) kindUnderTest {
	kind := kindUnderTest{plural: plural, goType: goType, forbidden: forbidden, exclusions: []exclusion{
		{"spec.router.route.http.refs", "spec.router.route.http.spec"},
		{"spec.router.route.group", "spec.router.route.http.refs", "spec.router.ingress"},
		{"spec.router.route.weight", "spec.router.route.http.refs", "spec.router.ingress"},
		{"spec.router.scheduler.config.inline", "spec.router.scheduler.config.ref"},
		{"spec.router.scheduler.pool.ref", "spec.router.scheduler.pool.spec"},
	}}
	workloads := []string{"spec", "spec.prefill"}
	for _, w := range workloads {
		tier := w + ".kvCacheOffloading.secondary.[].fileSystem"
		kind.exclusions = append(kind.exclusions,
			exclusion{w + ".replicas", w + ".scaling"},
			exclusion{w + ".parallelism.pipeline", w + ".parallelism.data"},
			exclusion{w + ".parallelism.pipeline", w + ".parallelism.dataLocal"},
			exclusion{tier + ".emptyDir", tier + ".pvc.ref", tier + ".pvc.spec"})
		for _, other := range workloads {
			kind.exclusions = append(kind.exclusions,
				exclusion{w + ".scaling.keda", other + ".scaling.wva"},
				exclusion{w + ".scaling.wva.hpa", other + ".scaling.wva.keda"})
		}
		kind.forbidden = append(kind.forbidden,
			w+".scaling.keda.advanced.horizontalPodAutoscalerConfig.name",
			w+".scaling.wva.keda.advanced.horizontalPodAutoscalerConfig.name",
			w+".scaling.wva.keda.advanced.scalingModifiers")
	}
	return kind
}

func inferenceServiceKind() kindUnderTest {
	const canary = "spec.canary.[].predictor"
	kind := kindUnderTest{
		plural:     "inferenceservices",
		goType:     &v1beta1.InferenceService{},
		exclusions: []exclusion{{"spec.explainer.art", "spec.explainer.containers"}},
		forbidden: []string{
			canary + ".workerSpec", canary + ".maxReplicas", canary + ".scaleTarget", canary + ".scaleMetric", canary + ".autoScaling",
		},
	}
	for _, predictor := range []string{"spec.predictor", canary} {
		var models exclusion
		for _, model := range []string{
			"model", "sklearn", "xgboost", "tensorflow", "pytorch", "triton", "onnx", "huggingface", "pmml", "lightgbm", "paddle",
		} {
			models = append(models, predictor+"."+model)
			kind.forbidden = append(kind.forbidden, predictor+"."+model+".name")
		}
		kind.exclusions = append(kind.exclusions, models)
	}
	return kind
}

var _ = Describe("KServe's schemas", func() {
	for _, kind := range []kindUnderTest{
		llmKind("llminferenceservices", &v1alpha2.LLMInferenceService{}),
		llmKind("llminferenceserviceconfigs", &v1alpha2.LLMInferenceServiceConfig{}, "spec.baseRefs"),
		inferenceServiceKind(),
		{plural: "servingruntimes", goType: &v1alpha1.ServingRuntime{}},
		{plural: "clusterservingruntimes", goType: &v1alpha1.ClusterServingRuntime{}},
		{plural: "clusterstoragecontainers", goType: &v1alpha1.ClusterStorageContainer{}},
	} {
		theirs := readKServeCRD(kind.plural)

		It(kind.plural+" has the same names, scope and versions", func() {
			ours := &apiextensionsv1.CustomResourceDefinition{}
			ours.Name = theirs.Name
			env.Get(ours)
			// A category of our own is how the controllers tell our CRDs from these.
			ours.Spec.Names.Categories = slices.DeleteFunc(ours.Spec.Names.Categories, func(c string) bool { return c == api.Category })
			Expect(ours.Spec.Names.Categories).To(ConsistOf(theirs.Spec.Names.Categories))
			ours.Spec.Names.Categories = theirs.Spec.Names.Categories
			Expect(ours.Spec.Names).To(Equal(theirs.Spec.Names))
			Expect(ours.Spec.Scope).To(Equal(theirs.Spec.Scope))
			Expect(versionsOf(ours)).To(Equal(versionsOf(theirs)))
		})

		for _, version := range theirs.Spec.Versions {
			Describe(kind.plural+" "+version.Name, func() { describeVersion(kind, theirs, version) })
		}
	}

	It("are replaced by CRDs that accept every recorded input", func(ctx context.Context) {
		inputs, err := filepath.Glob(filepath.Join(compatDir, "compat", "*", "input.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(inputs).NotTo(BeEmpty())
		namespace := env.Namespace()
		for _, input := range inputs {
			text, err := os.ReadFile(input)
			Expect(err).NotTo(HaveOccurred())
			objects, err := fixture.Parse(string(text))
			Expect(err).NotTo(HaveOccurred())
			for _, obj := range objects {
				if obj.GroupVersionKind().Group == api.Group {
					obj.SetNamespace(namespace)
					Expect(env.Client.Create(ctx, obj, client.FieldValidation("Strict"), client.DryRunAll)).To(Succeed(), input)
				}
			}
		}
	})
})

func describeVersion(kind kindUnderTest, crd *apiextensionsv1.CustomResourceDefinition, version apiextensionsv1.CustomResourceDefinitionVersion) {
	var fields []schemaField
	var namespace string
	BeforeEach(func() {
		fields = schemaFields(version.Schema.OpenAPIV3Schema)
		Expect(fields).NotTo(BeEmpty())
		if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			namespace = env.Namespace()
		}
	})
	object := func(name string, fields []schemaField) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{Object: assemble(fields)}
		obj.SetAPIVersion(api.Group + "/" + version.Name)
		obj.SetKind(crd.Spec.Names.Kind)
		obj.SetNamespace(namespace)
		obj.SetName(name)
		return obj
	}

	It("keeps every field through the Go types", func() {
		typed := kind.goType.DeepCopyObject()
		if i := slices.IndexFunc(fields, func(field schemaField) bool { return field.path == withdrawnField }); i >= 0 {
			err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object("sample", fields).Object, typed, true)
			Expect(err).To(MatchError(ContainSubstring("sessionPersistence.idleTimeout")))
			AddReportEntry("stored, but reported as unknown when decoded", withdrawnField)
			fields = slices.Delete(fields, i, i+1)
			typed = kind.goType.DeepCopyObject()
		}
		want := object("sample", fields).Object
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(want, typed, true)).To(Succeed())
		got, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed.DeepCopyObject())
		Expect(err).NotTo(HaveOccurred())
		expectSame(want, got)
	})

	It("keeps every field through the API server, and through a write in each version", func(ctx context.Context) {
		allowed := slices.DeleteFunc(slices.Clone(fields), func(field schemaField) bool {
			return slices.ContainsFunc(kind.forbidden, field.under)
		})
		sets := partition(allowed, kind.exclusions)
		for i, set := range sets {
			want := object(fmt.Sprintf("sample-%d", i), set)
			store(ctx, want, hasStatus(version))
			for _, other := range crd.Spec.Versions {
				rewrite(want, api.Group+"/"+other.Name)
			}
			got := want.DeepCopy()
			env.Get(got)
			expectSame(content(want), content(got))
			env.Delete(got)
		}
		AddReportEntry("coverage", fmt.Sprintf("%d fields in %d objects, and %d that no object may have",
			len(allowed), len(sets), len(fields)-len(allowed)))
	})

	if len(kind.forbidden) == 0 {
		return
	}
	It("knows the forbidden fields, and refuses them rather than dropping them", func(ctx context.Context) {
		isForbidden := func(field schemaField) bool { return slices.ContainsFunc(kind.forbidden, field.under) }
		sets := partition(fields, kind.exclusions)
		for _, path := range kind.forbidden {
			inPath := func(field schemaField) bool { return field.under(path) }
			i := slices.IndexFunc(sets, func(set []schemaField) bool { return slices.ContainsFunc(set, inPath) })
			Expect(i).NotTo(BeNumerically("<", 0), "%s is not in the schema", path)
			set := slices.DeleteFunc(slices.Clone(sets[i]), func(field schemaField) bool { return isForbidden(field) && !inPath(field) })

			// An unknown field would be a bad request instead.
			err := env.Client.Create(ctx, object("sample", set), client.FieldValidation("Strict"), client.DryRunAll)
			Expect(err).To(MatchError(apierrors.IsInvalid, "IsInvalid"), path)
		}
	})
}

func store(ctx context.Context, want *unstructured.Unstructured, withStatus bool) {
	GinkgoHelper()
	obj := want.DeepCopy()
	Expect(env.Client.Create(ctx, obj, client.FieldValidation("Strict"))).To(Succeed())
	if withStatus {
		env.UpdateStatus(obj, func() { obj.Object["status"] = want.DeepCopy().Object["status"] })
	}
}

// rewrite reads an object in the given version and writes it back with one more label.
func rewrite(stored *unstructured.Unstructured, apiVersion string) {
	GinkgoHelper()
	obj := stored.DeepCopy()
	obj.SetAPIVersion(apiVersion)
	env.Update(obj, func() { obj.SetLabels(map[string]string{"written-as": obj.GroupVersionKind().Version}) })
}

// expectSame prints the whole difference, which a matcher would cut short.
func expectSame(want, got map[string]any) {
	GinkgoHelper()
	if diff := cmp.Diff(want, got); diff != "" {
		Fail("the object changed (-want +got):\n" + diff)
	}
}

func content(obj *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(obj.Object)
	delete(fields, "metadata")
	return fields
}

func hasStatus(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return version.Subresources != nil && version.Subresources.Status != nil
}

func versionsOf(crd *apiextensionsv1.CustomResourceDefinition) []string {
	var versions []string
	for _, v := range crd.Spec.Versions {
		versions = append(versions, fmt.Sprintf("%s served=%t stored=%t status=%t", v.Name, v.Served, v.Storage, hasStatus(v)))
	}
	return versions
}
