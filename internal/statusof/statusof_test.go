package statusof

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/api"
)

func TestEachCallerGetsItsOwnObjectsStatus(t *testing.T) {
	object := func(name, version, note string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": name, "uid": "u", "resourceVersion": version},
			"status":   map[string]any{"annotations": map[string]any{"note": note}},
		}}
	}
	Stored[api.Status](object("chat", "1", "first")).Annotations["note"] = "changed by a caller"
	for _, c := range []struct{ name, version, note string }{{"chat", "1", "first"}, {"chat", "2", "later"}, {"copy", "1", "copied"}} {
		if got := Stored[api.Status](object(c.name, c.version, c.note)).Annotations["note"]; got != c.note {
			t.Errorf("%s at version %s has the note %q, want %q", c.name, c.version, got, c.note)
		}
	}
}
