package keda

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

func hpaName(t *testing.T, scaledObject string) string {
	t.Helper()
	obj, err := ScaledObject(metav1.ObjectMeta{Name: scaledObject}, Spec{})
	if err != nil {
		t.Fatal(err)
	}
	name, _, _ := unstructured.NestedString(obj.Object, "spec", "advanced", "horizontalPodAutoscalerConfig", "name")
	return name
}

func TestANameThatFitsKeepsTheDefault(t *testing.T) {
	if got := hpaName(t, strings.Repeat("a", 54)); got != "" {
		t.Errorf("got %q, want no name", got)
	}
}

func TestLongNamesGetDistinctLabelValues(t *testing.T) {
	seen := map[string]bool{"": true}
	for _, end := range []string{"a", "b", "-kserve-k"} {
		got := hpaName(t, strings.Repeat("a", 54)+end)
		if faults := validation.IsDNS1123Label(got); len(faults) > 0 || seen[got] {
			t.Errorf("got %q %v, want a valid name of its own", got, faults)
		}
		seen[got] = true
	}
}
