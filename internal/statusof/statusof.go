// Package statusof decodes the status of an object that is cached without being decoded.
package statusof

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quartet-serving/quartet/internal/memo"
)

// Decode returns an empty status for one that does not fit its Go type.
func Decode[S any](obj *unstructured.Unstructured) *S {
	status := new(S)
	content, _ := obj.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, status) != nil {
		return new(S)
	}
	return status
}

// One version of a service is decoded for its event, for the reconcile and for the write, within moments.
var recent = memo.New[memo.Version, any](32)

// Stored is Decode for an object whose status is still as the API server sent it. It remembers the
// statuses that can copy themselves, as those of our API do.
func Stored[S any](obj *unstructured.Unstructured) *S {
	if s, ok := memo.OfObject(recent, obj, func() any { return Decode[S](obj) }).(interface{ DeepCopy() *S }); ok {
		return s.DeepCopy()
	}
	return Decode[S](obj)
}
