package watch

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/sizelimit"
)

func podSink() *itemSink {
	return &itemSink{feed: &feed{Kind: Kind{Object: &corev1.Pod{}}, set: &Set{}}}
}

func TestAListIsShrunkItemByItem(t *testing.T) {
	const named = `{"metadata": {"namespace": "team", "name": "pod", "managedFields": [{}]}, "spec": `
	sink := podSink()
	rest, err := sink.read(json.NewDecoder(strings.NewReader(`{"kind": "PodList", "items": [` +
		named + `{"hostname": "fine"}},` +
		named + `{"volumes": [{}` + strings.Repeat(",{}", sizelimit.MaxValues) + `]}},` +
		named + `{"overhead": {"cpu": "1e1.5"}}}], "metadata": {"continue": "more"}}`)))
	if want := `{"items":[],"kind":"PodList","metadata":{"continue":"more"}}`; err != nil || string(rest) != want || len(sink.items) != 3 {
		t.Fatalf("got %d items and %s, %v; want 3 and %s", len(sink.items), rest, err, want)
	}
	for i, item := range sink.items {
		pod := item.(*corev1.Pod)
		if whole := i == 0; pod.Name != "pod" || pod.ManagedFields != nil || (sizelimit.Err(pod) == nil) != whole || (pod.Spec.Hostname == "fine") != whole {
			t.Errorf("item %d is %.500v", i, pod)
		}
	}
}

func TestAListThatIsCutShortFails(t *testing.T) {
	const list = `{"metadata": {}, "items": [{"spec": {}}, {"spec": {}}]}`
	for length := range len(list) {
		if _, err := podSink().read(json.NewDecoder(strings.NewReader(list[:length]))); err == nil {
			t.Errorf("%q was taken for a whole list", list[:length])
		}
	}
}
