// Package sizelimit keeps objects that are too large out of the controllers' memory.
//
// Two bytes of JSON can stand for a struct of hundreds, so the API server's limit on bytes is no bound.
// An object over a limit is replaced by a stub that identifies it and says what is wrong. docs/limits.md
// states the limits.
package sizelimit

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// MaxValues is the most fields and list items in an object's metadata, and in the rest apart from its status.
	MaxValues = 20_000
	// MaxText is the most bytes of text in the spec of one of our own kinds.
	MaxText = 1 << 20
	// Reason is that of the problem with an object of another kind.
	Reason = reasons.TooLarge

	// marker holds the message of a stub. It is a key of the spec in our own kinds, where it makes decoding
	// fail as any other mistake does, and an annotation in other kinds.
	marker = names.Prefix + "too-large"
	// A stub keeps this much of a spec of our own kinds, so that small fields such as baseRefs still count.
	stubValues = 1000
	stubText   = 32 << 10
)

// identifying are the labels and annotations that say whose an object is, and whether it should run.
var identifying = []string{
	"app.kubernetes.io/name", "app.kubernetes.io/part-of", "app.kubernetes.io/component",
	"serving.kserve.io/inferenceservice", "serving.kserve.io/deploymentMode", names.StopAnnotation,
}

// CheckSpec returns the problem with a spec of one of our own kinds that is too large, or is that of a stub.
func CheckSpec(spec map[string]any) error {
	if message := cmp.Or(MarkOf(spec), sizeOf(spec).excess("spec", MaxText)); message != "" {
		return problem.New(problem.InvalidSpec, "%s", message)
	}
	return nil
}

// MarkOf returns the message in the spec of a stub of one of our own kinds, and otherwise the empty string.
func MarkOf(spec map[string]any) string {
	message, _ := spec[marker].(string)
	return message
}

// Err returns the problem with a stub of another kind than our own, and otherwise nil.
func Err(obj client.Object) error {
	message := obj.GetAnnotations()[marker]
	kind := cmp.Or(obj.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(obj).Elem().Name())
	if message == "" || obj.GetObjectKind().GroupVersionKind().Group == api.Group {
		return nil
	}
	return problem.New(Reason, "%s %s cannot be read: %.300s", kind, obj.GetName(), message)
}

// Bytes is roughly how much memory an object takes.
func Bytes(obj client.Object) int {
	s := sizeOf(obj)
	return s.text + 100*s.values
}

// Apply returns obj, or its stub if it is over a limit. An object outside any namespace is an
// administrator's, and has no limit.
func Apply(obj client.Object) client.Object {
	if obj.GetNamespace() == "" {
		return obj
	}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return applyUnstructured(u)
	}
	var metadata, content size
	value := reflect.ValueOf(obj).Elem()
	for i := range value.NumField() {
		switch value.Type().Field(i).Name {
		case "ObjectMeta":
			metadata.add(value.Field(i))
		case "Status":
		default:
			content.add(value.Field(i))
		}
	}
	message := cmp.Or(metadata.excess("metadata", 0), content.excess("its content", 0))
	if message == "" {
		return obj
	}
	stub := reflect.New(value.Type()).Interface().(client.Object)
	identify(stub, obj, metadata, map[string]string{marker: message})
	return stub
}

func applyUnstructured(u *unstructured.Unstructured) client.Object {
	ours, maxText := u.GroupVersionKind().Group == api.Group, 0
	if ours {
		maxText = MaxText
	}
	spec, _ := u.Object["spec"].(map[string]any)
	metadata := sizeOf(u.Object["metadata"])
	message := cmp.Or(metadata.excess("metadata", 0), sizeOf(spec).excess("spec", maxText))
	if message == "" {
		return u
	}
	stub := &unstructured.Unstructured{}
	if !ours {
		identify(stub, u, metadata, map[string]string{marker: message})
		return stub
	}
	identify(stub, u, metadata, nil)
	kept, total := map[string]any{marker: message}, size{}
	for _, key := range slices.Sorted(maps.Keys(spec)) {
		if s := sizeOf(spec[key]); total.values+s.values <= stubValues && total.text+s.text <= stubText {
			kept[key], total = spec[key], size{total.values + s.values, total.text + s.text}
		}
	}
	stub.Object["spec"] = kept
	if status, ok := u.Object["status"]; ok {
		stub.Object["status"] = status
	}
	return stub
}

// Unreadable makes a stub of into, an empty object, for one of which only the metadata could be decoded.
func Unreadable(into client.Object, from *metav1.PartialObjectMetadata, cause error) {
	identify(into, from, sizeOf(from), map[string]string{marker: fmt.Sprintf("%.200s", cause.Error())})
}

// identify copies what is needed to report on an object, release it and delete it.
func identify(stub, from client.Object, metadata size, mark map[string]string) {
	stub.GetObjectKind().SetGroupVersionKind(from.GetObjectKind().GroupVersionKind())
	stub.SetNamespace(from.GetNamespace())
	stub.SetName(from.GetName())
	stub.SetUID(from.GetUID())
	stub.SetResourceVersion(from.GetResourceVersion())
	stub.SetGeneration(from.GetGeneration())
	stub.SetCreationTimestamp(from.GetCreationTimestamp())
	stub.SetDeletionTimestamp(from.GetDeletionTimestamp())
	stub.SetFinalizers(from.GetFinalizers())
	if owner := metav1.GetControllerOf(from); owner != nil {
		stub.SetOwnerReferences([]metav1.OwnerReference{*owner})
	}
	keep := func(all, kept map[string]string) map[string]string {
		for key, value := range all {
			if metadata.values <= stubValues || slices.Contains(identifying, key) {
				kept[key] = value
			}
		}
		return kept
	}
	annotations := keep(from.GetAnnotations(), map[string]string{})
	maps.Copy(annotations, mark)
	stub.SetLabels(keep(from.GetLabels(), map[string]string{}))
	stub.SetAnnotations(annotations)
}

type size struct{ values, text int }

// excess describes the limit that a part of an object is over, if any. A maxText of zero is no limit.
func (s size) excess(part string, maxText int) string {
	switch {
	case s.values > MaxValues:
		return fmt.Sprintf("%s has more than the limit of %d fields and list items; shorten its lists", part, MaxValues)
	case maxText > 0 && s.text > maxText:
		return fmt.Sprintf("%s has more than the limit of %d KiB of text; move long text to a ConfigMap", part, maxText>>10)
	}
	return ""
}

func sizeOf(value any) (s size) {
	s.addJSON(value)
	return s
}

func (s *size) addJSON(value any) {
	switch value := value.(type) {
	case map[string]any:
		s.values += len(value)
		for key, item := range value {
			s.text += len(key)
			s.addJSON(item)
		}
	case []any:
		s.values += len(value)
		for _, item := range value {
			s.addJSON(item)
		}
	case string:
		s.text += len(value)
	case *unstructured.Unstructured:
		s.addJSON(value.Object)
	case runtime.Object:
		s.add(reflect.ValueOf(value))
	}
}

// add counts only the entries of lists and maps, since a struct's fields take the same memory set or not.
func (s *size) add(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		s.add(value.Elem())
	case reflect.String:
		s.text += value.Len()
	case reflect.Struct:
		// Times and quantities have unexported fields, and no size to speak of.
		for i := range value.NumField() {
			if field := value.Field(i); field.CanInterface() {
				s.add(field)
			}
		}
	case reflect.Map:
		s.values += value.Len()
		for key, item := range value.Seq2() {
			s.add(key)
			s.add(item)
		}
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			s.text += value.Len()
			return
		}
		s.values += value.Len()
		for i := range value.Len() {
			s.add(value.Index(i))
		}
	}
}
