package watch

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestACacheCoversAListOnlyIfItLacksNothing(t *testing.T) {
	stored := &metav1.PartialObjectMetadataList{
		ListMeta: metav1.ListMeta{ResourceVersion: "20"},
		Items:    []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "10"}}},
	}
	for name, c := range map[string]struct {
		versions map[string]string
		want     bool
	}{
		"the same":            {map[string]string{"a": "10"}, true},
		"a later edit":        {map[string]string{"a": "100"}, true},
		"a later creation":    {map[string]string{"a": "10", "b": "21"}, true},
		"an edit unseen":      {map[string]string{"a": "9"}, false},
		"a creation unseen":   {nil, false},
		"a deletion not seen": {map[string]string{"a": "10", "b": "15"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var cached []unstructured.Unstructured
			for name, version := range c.versions {
				var obj unstructured.Unstructured
				obj.SetName(name)
				obj.SetResourceVersion(version)
				cached = append(cached, obj)
			}
			if got := covers(cached, stored); got != c.want {
				t.Errorf("got %t, want %t", got, c.want)
			}
		})
	}
}
