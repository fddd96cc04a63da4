package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/manifest"
)

const (
	yamlA = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	yamlB = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n"
	jsonA = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`
	jsonB = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`
)

func read(t *testing.T, text string) *manifest.Set {
	t.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(text), "team")
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func configMaps(set *manifest.Set) string {
	var found []string
	for _, o := range set.Objects(schema.GroupKind{Kind: "ConfigMap"}) {
		found = append(found, fmt.Sprintf("%s@%d", o.GetName(), o.Line))
	}
	return strings.Join(found, " ")
}

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(yamlA)
		return text
	}
	for name, tc := range map[string]struct{ text, want string }{
		"nothing":                      {"", ""},
		"documents in file order":      {yamlB + "---\n" + yamlA, "b@1 a@6"},
		"empty documents and comments": {"# top\n---\n\n--- # note\n" + yamlA + "...\n---\nnull\n", "a@5"},
		"a directive":                  {"%YAML 1.1\n---\n" + yamlA, "a@3"},
		"an indented document":         {"  apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: a}", "a@1"},
		"dashes inside a value":        {yamlA + "data:\n  k: |\n    ---\n    text\n", "a@1"},
		"CR":                           {strings.ReplaceAll(yamlA+"---\n"+yamlB, "\n", "\r"), "a@1 b@6"},
		"CRLF":                         {strings.ReplaceAll(yamlA+"---\n"+yamlB, "\n", "\r\n"), "a@1 b@6"},
		"joined files with marks":      {"\uFEFF" + yamlA + "\uFEFF---\n" + yamlB, "a@1 b@6"},
		"UTF-16, little-endian":        {utf16(unicode.LittleEndian), "a@1"},
		"UTF-16, big-endian":           {utf16(unicode.BigEndian), "a@1"},
		"JSON with a mark and tabs":    {"\uFEFF\t" + jsonA, "a@1"},
		"concatenated JSON":            {jsonA + "\n\n" + jsonB + "\n", "a@1 b@3"},
		"a JSON array":                 {"[" + jsonA + "," + jsonB + "]", "a@1 b@1"},
		"JSON between separators":      {jsonA + "\n--- " + jsonB, "a@1 b@2"},
		"flow style":                   {"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "a@1"},
		"a List":                       {"apiVersion: v1\nkind: List\nitems:\n- " + jsonA + "\n- " + jsonB, "a@1 b@1"},
		"an empty List":                {"apiVersion: v1\nkind: List\nitems:\n", ""},
		"a typed list":                 {"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}", "a@1"},
		"other kinds":                  {"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n---\n" + yamlA, "a@4"},
		"the same object twice":        {yamlA + "---\n" + jsonA, "a@1"},
		"a merged key overridden":      {yamlA + "  labels: &l {k: one}\ndata:\n  <<: *l\n  k: two\n", "a@1"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := configMaps(read(t, tc.text)); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestErrorsGiveThePlace(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	for name, tc := range map[string]struct{ text, want string }{
		"bad YAML in a later document": {yamlA + "---\n" + yamlB + "a: b: c\n", "line 10: mapping values are not allowed"},
		"a duplicate YAML key":         {yamlA + "---\n" + yamlB + "kind: Secret\n", `line 10: key "kind" already set`},
		"a duplicate JSON key":         {`{"kind": "A", "kind": "B"}`, `line 1: duplicate field "kind"`},
		"bad JSON after good":          {jsonA + "\n{\n\"a\" 1}", "line 3: invalid character '1'"},
		"no kind":                      {"metadata: {name: a}", "line 1: apiVersion or kind is missing"},
		"prose":                        {"Error from server", "line 1: not a Kubernetes object"},
		"a bad item":                   {"apiVersion: v1\nkind: List\nitems: [" + jsonA + ", 3]", "line 1, items[1]: not a Kubernetes object"},
		"a service with no name":       {"apiVersion: serving.kserve.io/v1beta1\nkind: InferenceService", "line 1: metadata.name is missing"},
		"a number as a label":          {yamlA + "  labels: {v: 1}", "line 1: ConfigMap team/a: metadata.labels.v is not a string"},
		"plain text in data":           {secret + "data: {k: hunter-2}", "line 1: Secret team/s: data.k is not base64"},
		"two objects of one name": {
			yamlA + "---\n" + yamlA + "data: {k: v}",
			"line 6: ConfigMap team/a: also defined in standard input: line 1",
		},
		"aliases of a long text": {
			yamlA + "---\na: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1000) + "]",
			"line 6: its YAML aliases stand for more",
		},
		"binary data": {"a\x00b", "not UTF-8 text"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := manifest.Read([]string{"-"}, strings.NewReader(tc.text), "team")
			if err == nil || !strings.HasPrefix(err.Error(), "standard input: "+tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestReadsADirectory(t *testing.T) {
	dir := t.TempDir()
	if _, err := manifest.Read([]string{dir}, nil, "team"); err == nil {
		t.Error("an empty directory was accepted")
	}
	for name, text := range map[string]string{"1.yml": yamlB, "2.json": jsonA, "values.yaml": "replicas: 2", "README.md": "a: b: c"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set, err := manifest.Read([]string{dir}, nil, "team")
	if err != nil {
		t.Fatal(err)
	}
	if got := configMaps(set); got != "b@1 a@1" {
		t.Errorf("got %q", got)
	}
	if got := set.Objects(schema.GroupKind{Kind: "ConfigMap"})[0].File; got != filepath.Join(dir, "1.yml") {
		t.Errorf("file is %q", got)
	}
}

const cluster = `
{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {a: b2xk, b: a2VwdA==}, stringData: {a: new}}
---
{apiVersion: serving.kserve.io/v1alpha1, kind: LLMInferenceService, metadata: {name: chat}}
---
{apiVersion: serving.kserve.io/v1alpha1, kind: ClusterServingRuntime, metadata: {name: sklearn, namespace: stray}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bad}, spec: {containers: [{name: c, resources: {limits: {cpu: lots}}}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: z, labels: {app: x}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other, labels: {app: x}}}
`

func TestGetAnswersAsTheAPIWould(t *testing.T) {
	set := read(t, cluster)
	secret := corev1.Secret{Type: "stale"}
	if err := set.Get(t.Context(), client.ObjectKey{Namespace: "team", Name: "keys"}, &secret); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%s %s %q", secret.Data, secret.StringData, secret.Type); got != `map[a:new b:kept] map[] ""` {
		t.Errorf("got %s", got)
	}
	for kind, key := range map[string]client.ObjectKey{"LLMInferenceService": {Namespace: "team", Name: "chat"}, "ClusterServingRuntime": {Name: "sklearn"}} {
		var u unstructured.Unstructured
		u.SetGroupVersionKind(schema.GroupVersionKind{Group: "serving.kserve.io", Version: "v1alpha2", Kind: kind})
		if err := set.Get(t.Context(), key, &u); err != nil || client.ObjectKeyFromObject(&u) != key || u.GroupVersionKind().Version != "v1alpha2" {
			t.Errorf("%s at another version: got %v, %v", kind, u, err)
		}
	}
	if err := set.Get(t.Context(), client.ObjectKey{Namespace: "other", Name: "keys"}, &secret); !apierrors.IsNotFound(err) {
		t.Errorf("another namespace: got %v", err)
	}
	err := set.Get(t.Context(), client.ObjectKey{Namespace: "team", Name: "bad"}, &corev1.Pod{})
	if err == nil || !strings.Contains(err.Error(), "line 8: Pod team/bad: spec.containers[0].resources.limits") {
		t.Errorf("a bad field: got %v", err)
	}
}

func TestListSelectsAndSorts(t *testing.T) {
	set := read(t, cluster)
	for want, opts := range map[string][]client.ListOption{
		"amz": nil,
		"mz":  {client.InNamespace("team")},
		"az":  {client.MatchingLabels{"app": "x"}},
	} {
		var typed corev1.ConfigMapList
		var generic unstructured.UnstructuredList
		generic.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
		for _, list := range []client.ObjectList{&typed, &generic} {
			if err := set.List(t.Context(), list, opts...); err != nil {
				t.Fatal(err)
			}
		}
		var got string
		for _, item := range typed.Items {
			got += item.Name
		}
		for _, item := range generic.Items {
			got += item.GetName()
		}
		if got != want+want {
			t.Errorf("got %q, want %q twice", got, want)
		}
	}
	if err := set.List(t.Context(), &corev1.ConfigMapList{}, client.MatchingFields{"index": "x"}); err == nil {
		t.Error("a field selector was ignored")
	}
}

func TestWritePrintsCleanYAML(t *testing.T) {
	var out strings.Builder
	err := manifest.Write(&out, []client.Object{
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
		&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "b"},
			Spec:       corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning},
		},
	}, scheme.Scheme)
	if err != nil {
		t.Fatal(err)
	}
	const want = `---
apiVersion: v1
kind: Service
metadata:
  name: a
spec: {}
---
apiVersion: v1
kind: Pod
metadata:
  name: b
spec:
  volumes:
  - emptyDir: {}
    name: v
status:
  phase: Running
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}
