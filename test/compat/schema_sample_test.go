//go:build compat

package compat

import (
	"compress/gzip"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// schemaField is a leaf of a schema, with a value for it. In its dotted path, "[]"
// is the one item of a list and "key" the one key of a map.
type schemaField struct {
	path  string
	value any
}

func (f schemaField) under(path string) bool {
	rest, ok := strings.CutPrefix(f.path, path)
	return ok && (rest == "" || rest[0] == '.')
}

func readKServeCRD(plural string) *apiextensionsv1.CustomResourceDefinition {
	file, err := os.Open(filepath.Join(compatDir, "schemas", plural+".serving.kserve.io.json.gz"))
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	text, err := gzip.NewReader(file)
	Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	Expect(json.NewDecoder(text).Decode(&crd)).To(Succeed())
	return &crd
}

// schemaFields lists every leaf of a kind's schema, but for its type and metadata.
func schemaFields(root *apiextensionsv1.JSONSchemaProps) []schemaField {
	var fields []schemaField
	var walk func(path string, s apiextensionsv1.JSONSchemaProps)
	walk = func(path string, s apiextensionsv1.JSONSchemaProps) {
		switch {
		case len(s.Properties) > 0:
			for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
				walk(path+"."+name, s.Properties[name])
			}
		case s.Items != nil:
			walk(path+".[]", *s.Items.Schema)
		case s.AdditionalProperties != nil:
			walk(path+".key", *s.AdditionalProperties.Schema)
		default:
			fields = append(fields, schemaField{path, sampleValue(path, s)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(root.Properties)) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata"}, name) {
			walk(name, root.Properties[name])
		}
	}
	return fields
}

// particularValues are for the fields that a rule or a Go type is particular
// about, by the end of their path.
var particularValues = map[string]any{
	".lora.adapters":            []any{map[string]any{"name": "adapter", "uri": "hf://a/b", "criticality": "Sheddable"}},
	".config.inline":            map[string]any{"plugins": []any{map[string]any{"type": "queue-scorer", "weight": int64(2)}}},
	".confidential.resourceId":  "kbs:///a/b/c",
	".variantCost":              "2.5",
	".idleReplicaCount":         int64(1),
	".maxUnavailable":           int64(2),
	".httpGet.port":             "http",
	".tcpSocket.port":           int64(2),
	".maxSurge":                 "25%",
	".storageUri":               "pvc://claim/model",
	".metrics.[].type":          "External",
	".canary.[].predictor.name": "trial",
	".lastTransitionTime":       "2026-01-02T03:04:05Z",
	".lastFailureInfo.time":     "2026-01-02T03:04:05Z",
	".conditions.[].status":     "True",
}

// sampleValue is never a zero value, which a lost field would also read as.
func sampleValue(path string, s apiextensionsv1.JSONSchemaProps) any {
	for suffix, value := range particularValues {
		if strings.HasSuffix(path, suffix) {
			return value
		}
	}
	switch {
	case len(s.Enum) > 0:
		var last any
		Expect(utiljson.Unmarshal(s.Enum[len(s.Enum)-1].Raw, &last)).To(Succeed())
		return last
	case s.XIntOrString: // A quantity: the others are in particularValues.
		return "2Gi"
	case s.Type == "integer":
		return int64(2)
	case s.Type == "boolean":
		return true
	case s.Type == "string":
		return "sample"
	}
	Expect(s.Type).To(Equal("object"), "no sample value for %s", path)
	return map[string]any{}
}

// assemble builds the object that has just the given fields.
func assemble(fields []schemaField) map[string]any {
	var set func(parent any, steps []string, value any) any
	set = func(parent any, steps []string, value any) any {
		if len(steps) == 0 {
			return runtime.DeepCopyJSONValue(value)
		}
		if steps[0] == "[]" {
			list, ok := parent.([]any)
			if !ok {
				list = []any{nil}
			}
			list[0] = set(list[0], steps[1:], value)
			return list
		}
		object, ok := parent.(map[string]any)
		if !ok {
			object = map[string]any{}
		}
		object[steps[0]] = set(object[steps[0]], steps[1:], value)
		return object
	}
	root := map[string]any{}
	for _, field := range fields {
		set(root, strings.Split(field.path, "."), field.value)
	}
	return root
}

// exclusion is a set of paths of which one object may have only one.
type exclusion []string

// partition returns sets of fields that break no exclusion, and that between them
// have every field. Each set is as full as it can be.
func partition(fields []schemaField, exclusions []exclusion) [][]schemaField {
	var sets [][]schemaField
	for missing := fields; len(missing) > 0; {
		var barred []string
		isBarred := func(field schemaField) bool { return slices.ContainsFunc(barred, field.under) }
		// The fields that no set has yet get first choice.
		for _, field := range slices.Concat(missing, fields) {
			if isBarred(field) {
				continue
			}
			for _, paths := range exclusions {
				if !slices.ContainsFunc(paths, field.under) {
					continue
				}
				for _, path := range paths {
					if !field.under(path) && !slices.Contains(barred, path) {
						barred = append(barred, path)
					}
				}
			}
		}
		sets = append(sets, slices.DeleteFunc(slices.Clone(fields), isBarred))
		missing = slices.DeleteFunc(slices.Clone(missing), func(field schemaField) bool { return !isBarred(field) })
	}
	return sets
}
