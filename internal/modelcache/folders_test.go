package modelcache

import (
	"encoding/json"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/storage"
)

func mustJSON[T any](t *testing.T, value T) []byte {
	t.Helper()
	raw, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestAHandWrittenListOfDownloadsIsCutAtTheLimitOfSources(t *testing.T) {
	workload, _ := scenario{}.attach(t)
	check := podspec.Container(workload.Spec.Template.Spec.InitContainers, checkContainer)
	check.Args = slices.Repeat(check.Args, 10*storage.MaxSources)
	if got := len(downloadsOfWorkload(workload)); got != storage.MaxSources {
		t.Errorf("got %d downloads, want %d", got, storage.MaxSources)
	}
}

func TestARevisionIsUnpackedOneWorkloadAtATime(t *testing.T) {
	workload, _ := scenario{}.attach(t)
	raw := mustJSON(t, map[string]*corev1.PodTemplateSpec{"": &workload.Spec.Template})
	packed := history.Templates{Stored: pinrecord.Digest(raw), Packed: pinrecord.Pack(raw)}
	revision := &appsv1.ControllerRevision{}
	revision.Data.Raw = mustJSON(t, history.Content{
		Workloads: map[string]history.Templates{"chat": packed, "damaged": {Stored: "other", Packed: packed.Packed}},
		Fallback:  map[string]history.Templates{"chat": packed},
	})

	var sizes []int
	for templates := range templatesOf(revision) {
		sizes = append(sizes, len(templates))
	}
	if slices.Sort(sizes); !slices.Equal(sizes, []int{0, 1, 1}) {
		t.Errorf("got batches of %v templates, want one each for the workload and its fallback, and none for the damaged one", sizes)
	}
}
