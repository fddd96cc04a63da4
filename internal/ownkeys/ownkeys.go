// Package ownkeys tells the labels and annotations that a controller has set on a child from other people's.
package ownkeys

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/memo"
	"github.com/quartet-serving/quartet/shared/names"
)

// Annotation holds a Record, so that a key which is no longer wanted can be removed without touching anyone else's.
const Annotation = names.Prefix + "keys"

// Record is a stored format.
type Record struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// Of returns a child's record. Without a readable one, as on a child that KServe made, every key counts as someone else's.
// Callers share the lists, and must not change them.
func Of(child metav1.Object) Record {
	text := child.GetAnnotations()[Annotation]
	return memo.OfText(decoded, text, func() (r Record) {
		_ = json.Unmarshal([]byte(text), &r)
		return r
	})
}

var decoded = memo.New[string, Record](32)

// Encode returns the record of some labels and annotations.
func Encode(labels, annotations map[string]string) string {
	// Lists of strings always encode.
	raw, _ := json.Marshal(Record{slices.Sorted(maps.Keys(labels)), slices.Sorted(maps.Keys(annotations))})
	return string(raw)
}

// Metadata returns what to write of a live child's metadata when the child is changed without being rendered.
// It leaves out other people's keys, or the write would make them ours to remove. Those in also are ours, recorded or not.
func Metadata(live metav1.Object, also Record) metav1.ObjectMeta {
	ours := Of(live)
	return metav1.ObjectMeta{
		Name: live.GetName(), Namespace: live.GetNamespace(),
		Labels:      Pick(live.GetLabels(), slices.Concat(ours.Labels, also.Labels)),
		Annotations: Pick(live.GetAnnotations(), slices.Concat(ours.Annotations, also.Annotations)),
	}
}

// Pick returns the entries that have one of the keys. It is never nil.
func Pick(from map[string]string, keys []string) map[string]string {
	picked := make(map[string]string, len(keys))
	for _, key := range keys {
		if value, ok := from[key]; ok {
			picked[key] = value
		}
	}
	return picked
}

// Without returns the entries that have none of the keys. It is never nil.
func Without[V any](from map[string]V, keys ...string) map[string]V {
	rest := make(map[string]V, len(from))
	maps.Copy(rest, from)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}
