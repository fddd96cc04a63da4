package rollout

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/status"
)

func TestWorkloadsAreFollowedByName(t *testing.T) {
	model, prefill, scheduler := health.ModelServed.Key("-kserve"), health.ModelServed.Key("-kserve-prefill"), health.RouterServed.Key("scheduler")
	at := func(served []string, conditions ...api.Condition) service {
		s := service{Unstructured: &unstructured.Unstructured{}, status: &api.Status{Conditions: conditions, Annotations: map[string]string{}}, ready: true}
		s.pending = status.IsTrue(conditions, "UpdatePending")
		for _, key := range served {
			s.status.Annotations[key] = "hash"
		}
		return s
	}
	owned := func(name string, complete bool) workload {
		return workload{&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}, complete}
	}
	held := status.Notice("UpdatePending", "UpdateHeld", "the image")
	record := at([]string{model, prefill, scheduler}, held).begin(time.Now()).String()
	main := []workload{owned("m-kserve", true)}
	for name, c := range map[string]struct {
		now   service
		owned []workload
		back  bool
	}{
		"the release has not been seen":       {at([]string{model, prefill, scheduler}, held), main, false},
		"something else is held now":          {at([]string{model}, status.Notice("UpdatePending", "UpdateHeld", "a probe")), main, true},
		"prefill and scheduler were removed":  {at([]string{model}), main, true},
		"the scheduler is starting":           {at([]string{model}, status.True("SchedulerWorkloadReady")), main, false},
		"an added workload is not waited for": {at([]string{model}), append(main, owned("m-other", false)), true},
		"nor does it stand in for another":    {at([]string{model, health.RouterServed.Key("tokenizer"), scheduler}), append(main, owned("m-kserve-prefill", true)), false},
	} {
		if c.now.resume(record, c.owned); c.now.back() != c.back {
			t.Errorf("%s: back is not %t", name, c.back)
		}
	}

	copied := at(nil)
	if copied.resume(update{UID: "another"}.String(), nil); !copied.gone {
		t.Error("a record that was copied from another service counts")
	}
}

func TestAFailureOfTheModelCachePausesUpdatesBeforeTheDeadline(t *testing.T) {
	now := time.Now()
	for reason, fails := range map[string]bool{
		reasons.CacheClaimFull: true, reasons.CacheClaimNotFound: true, reasons.CacheClaimUnsuitable: true, reasons.ModelDownloadFailed: true,
		reasons.Downloading: false, reasons.CacheClaimNotShared: false,
	} {
		s := observe(&unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": []any{
			map[string]any{"type": status.Ready, "status": "True"},
			map[string]any{"type": history.Condition, "status": "False", "reason": reason},
		}}}})
		s.resume(update{Since: now}.String(), nil)
		if next := (Policy{deadline: time.Hour}).decide([]service{s}, now); next.updating != 1 || (len(next.stuck) == 1) != fails {
			t.Errorf("%s: %d updating and %d stuck, want a failure to be %t", reason, next.updating, len(next.stuck), fails)
		}
	}
}
