package health

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/shared/api"
)

const (
	available = `{type: Available, status: "True", reason: MinimumReplicasAvailable}, `
	tooFew    = `{type: Available, status: "False", reason: MinimumReplicasUnavailable}, `
	rolling   = `{type: Progressing, status: "True", reason: ReplicaSetUpdated}, `
	rolledOut = `{type: Progressing, status: "True", reason: NewReplicaSetAvailable}, `
	late      = `{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}, `
	overQuota = `{type: ReplicaFailure, status: "True", message: "exceeded quota: gpus"}, `
)

// counts are the replicas that are wanted, that exist, that are updated and that are ready.
type counts [4]int

func object[T any](t *testing.T, n counts, conditions string) *T {
	t.Helper()
	obj := new(T)
	text := fmt.Sprintf(`{metadata: {name: m, generation: 1}, spec: {replicas: %d}, status: {observedGeneration: 1, replicas: %d, updatedReplicas: %d,
  readyReplicas: %d, availableReplicas: %[4]d, conditions: [%s]}}`, n[0], n[1], n[2], n[3], conditions)
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

// summary gives the state, and the reason of the condition and of the notice that follow from it.
func summary(w Workload) string {
	text := string(w.State())
	if c := w.Condition("", nil); c.Status != "True" {
		text += ", not ready: " + c.Reason
	}
	if c := Degraded("", nil, w); c != nil {
		text += ", degraded: " + c.Reason
	}
	return text
}

var (
	crashing = []corev1.Pod{server(waiting("CrashLoopBackOff", ""))}
	gated    = []corev1.Pod{{Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}}}}
)

func TestTheStateOfADeployment(t *testing.T) {
	for name, tc := range map[string]struct {
		replicas   Replicas
		counts     counts
		conditions string
		pods       []corev1.Pod
		want       string
	}{
		"not reported yet":               {Independent, counts{1, 0, 0, 0}, "", nil, "Starting, not ready: Progressing"},
		"starting":                       {Independent, counts{1, 1, 1, 0}, tooFew + rolling, nil, "Starting, not ready: MinimumReplicasUnavailable"},
		"ready":                          {Independent, counts{1, 1, 1, 1}, available + rolledOut, nil, "Ready"},
		"adding a replica":               {Independent, counts{2, 2, 2, 1}, tooFew + rolledOut, nil, "RollingOut"},
		"replacing a pod":                {Independent, counts{1, 2, 1, 1}, available + rolling, nil, "RollingOut"},
		"late, with an old pod":          {Independent, counts{1, 2, 1, 1}, available + late, nil, "Stalled, degraded: ProgressDeadlineExceeded"},
		"late, with no pod":              {Independent, counts{1, 1, 1, 0}, tooFew + late, nil, "Failed, not ready: ProgressDeadlineExceeded"},
		"late, because a pod crashes":    {Independent, counts{1, 2, 1, 1}, available + late, crashing, "Stalled, degraded: CrashLoop"},
		"a second replica over quota":    {Independent, counts{2, 1, 1, 1}, tooFew + overQuota, nil, "Stalled, degraded: QuotaExceeded"},
		"a second replica behind a gate": {Independent, counts{2, 2, 2, 1}, tooFew + rolledOut, gated, "RollingOut"},
		"late, behind a gate":            {Independent, counts{1, 2, 1, 1}, available + late, gated, "Stalled, degraded: SchedulingGated"},
		"the only replica behind a gate": {Independent, counts{1, 1, 1, 0}, tooFew + rolling, gated, "Failed, not ready: SchedulingGated"},
		"scaled to zero":                 {Independent, counts{0, 0, 0, 0}, available + rolledOut, nil, "Idle"},
		"a missing worker":               {Cooperating, counts{2, 2, 2, 1}, tooFew + rolling, nil, "Starting, not ready: MinimumReplicasUnavailable"},
		"a leader and its standby":       {Elected, counts{2, 2, 2, 1}, tooFew + late, nil, "RollingOut"},
		"late, with only an old leader":  {Elected, counts{2, 3, 1, 1}, tooFew + late, nil, "Stalled, degraded: ProgressDeadlineExceeded"},
	} {
		if got := summary(Deployment(object[appsv1.Deployment](t, tc.counts, tc.conditions), tc.replicas, tc.pods...)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestTheStateOfALeaderWorkerSet(t *testing.T) {
	const all, some = `{type: Available, status: "True", reason: AllGroupsReady}`, `{type: Available, status: "False", reason: AllGroupsReady}`
	leader := corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	ending, pending := leader, corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}}
	ending.DeletionTimestamp = &metav1.Time{}
	for name, tc := range map[string]struct {
		counts     counts
		conditions string
		pods       []corev1.Pod
		want       string
	}{
		"starting":             {counts{1, 1, 1, 0}, "", nil, "Starting, not ready: Progressing"},
		"ready":                {counts{1, 1, 1, 1}, all, nil, "Ready"},
		"adding a group":       {counts{2, 2, 2, 1}, some, nil, "RollingOut"},
		"one group crashes":    {counts{2, 2, 1, 1}, some, crashing, "Stalled, degraded: CrashLoop"},
		"its only one crashes": {counts{1, 1, 1, 0}, some, crashing, "Failed, not ready: CrashLoop"},
		"scaled to zero":       {counts{0, 0, 0, 0}, all, nil, "Idle"},

		"its only leader is terminating": {counts{1, 1, 1, 1}, all, []corev1.Pod{ending}, "Starting, not ready: Progressing"},
		"and has just been replaced":     {counts{1, 1, 1, 1}, all, []corev1.Pod{pending}, "Starting, not ready: Progressing"},
		"an extra leader is terminating": {counts{1, 2, 2, 2}, all, []corev1.Pod{leader, ending}, "Ready"},
	} {
		if got := summary(LeaderWorkerSet(object[lwsv1.LeaderWorkerSet](t, tc.counts, tc.conditions), tc.pods, nil)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnExtraGroupDoesNotHideThatAQuotaKeepsAnotherOut(t *testing.T) {
	set := object[lwsv1.LeaderWorkerSet](t, counts{1, 1, 1, 0}, "")
	rejected := corev1.Event{InvolvedObject: corev1.ObjectReference{Name: set.Name}, LastTimestamp: metav1.Now(), Message: `pods "p" is forbidden: exceeded quota: team`}
	for index, missing := range map[string]bool{"0": false, "1": true} {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{lwsv1.GroupIndexLabelKey: index}}}
		if got := LeaderWorkerSet(set, []corev1.Pod{pod}, []corev1.Event{rejected}).Problem; (got != nil) != missing {
			t.Errorf("with only group %s, the problem is %v", index, got)
		}
	}
}

func TestAStatusAboutAnOlderSpecChangesNoCondition(t *testing.T) {
	d := object[appsv1.Deployment](t, counts{1, 2, 1, 1}, available+late)
	d.Generation++
	w := Deployment(d, Independent)
	stored := &api.Condition{Status: "True", Reason: "Stored", ObservedGeneration: 7}
	if ready, degraded := w.Condition("", stored), Degraded("", stored, w); ready != *stored || degraded != stored {
		t.Errorf("got %v and %v, want the stored conditions", ready, degraded)
	}
	if got, want := summary(w), "RollingOut, not ready: Progressing"; got != want {
		t.Errorf("with nothing stored, got %q, want %q", got, want)
	}
}

func TestOnlyPodsOfTheCurrentTemplateShowThatItServed(t *testing.T) {
	for name, tc := range map[string]struct {
		counts     counts
		conditions string
		want       bool
	}{
		"starting":                       {counts{1, 1, 1, 0}, rolling, false},
		"only an old pod is ready":       {counts{1, 2, 1, 1}, rolling, false},
		"a new pod is ready":             {counts{2, 3, 1, 3}, rolling, true},
		"finished, and failing since":    {counts{1, 1, 1, 0}, rolledOut, true},
		"between the pods of a Recreate": {counts{1, 0, 0, 0}, rolledOut, false},
	} {
		if got := Deployment(object[appsv1.Deployment](t, tc.counts, tc.conditions), Independent).Served; got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheKeysOfTemplatesThatServedAreThoseAlreadyStored(t *testing.T) {
	const prefix = "quartet.serving.kserve.io/"
	stored := map[string]string{prefix + "proven-kserve": "a", prefix + "router-proven-scheduler": "b", prefix + "proven.m-predictor": "c", prefix + "scheme": "http"}
	got := stored[ModelServed.Key("-kserve")] + stored[RouterServed.Key("scheduler")] + stored[ComponentServed.Key("m-predictor")]
	if n := CountServed(stored); got != "abc" || n != 3 {
		t.Errorf("found %q and counted %d, want abc and 3", got, n)
	}
}
