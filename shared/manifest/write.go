package manifest

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"
)

// Write prints objects as YAML documents, without the nulls and empty status that Go's types leave behind.
// If one cannot be printed, nothing is.
func Write(w io.Writer, objects []client.Object, scheme *runtime.Scheme) error {
	var out bytes.Buffer
	for _, object := range objects {
		text, err := marshal(object, scheme)
		if err != nil {
			return fmt.Errorf("print %s: %w", client.ObjectKeyFromObject(object), err)
		}
		// A separator before each document lets the output of several commands be joined.
		out.WriteString("---\n")
		out.Write(text)
	}
	_, err := out.WriteTo(w)
	return err
}

func marshal(object client.Object, scheme *runtime.Scheme) ([]byte, error) {
	gvk, err := apiutil.GVKForObject(object, scheme)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	var content map[string]any
	if err := json.Unmarshal(data, &content); err != nil {
		return nil, err
	}
	content["apiVersion"], content["kind"] = gvk.ToAPIVersionAndKind()
	dropNulls(content)
	if isEmpty(content["status"]) {
		delete(content, "status")
	}
	return yaml.Marshal(content)
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, field any) bool {
			dropNulls(field)
			return field == nil
		})
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// isEmpty says whether value holds only zeros, at any depth.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	default:
		return value == nil || reflect.ValueOf(value).IsZero()
	}
}
