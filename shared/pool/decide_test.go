package pool_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/test/fixture"
)

var (
	both         = pool.Served{V1: true, V1alpha2: true}
	onlyV1       = pool.Served{V1: true}
	onlyV1alpha2 = pool.Served{V1alpha2: true}
)

func TestDecide(t *testing.T) {
	now := time.Unix(1000, 0)
	aged := func(age time.Duration) *inferencev1.InferencePool {
		return &inferencev1.InferencePool{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-age))}}
	}
	old, annotated := routeOn(poolOf("chat", v1alpha2)), routeOn(poolOf("chat", v1alpha2))
	annotated.Annotations = map[string]string{pool.MigratedAnnotation: "v1"}
	offered, mirror := pool.Progress{Offered: true}, &pool.Mirror{}
	onV1, onMirror := pool.Decision{Group: v1, Migrated: true}, pool.Decision{Group: v1alpha2}
	waiting, noCRD := &problem.Problem{Reason: "Progressing"}, &problem.Problem{Reason: problem.CRDNotInstalled}

	for name, tc := range map[string]struct {
		facts pool.Facts
		want  pool.Decision
	}{
		"a new route takes an offered mirror": {pool.Facts{Served: both, Progress: offered, Mirror: mirror}, onMirror},
		"an annotated route moves":            {pool.Facts{Served: both, Route: annotated}, onV1},
		"a route on v1 gains the annotation":  {pool.Facts{Served: both, Progress: offered, Mirror: mirror, Route: routeOn(poolOf("chat", v1))}, onV1},
		"the verdict moves a route":           {pool.Facts{Served: both, Progress: pool.Progress{Migrated: true}, Route: old}, onV1},
		"the record outlives the route":       {pool.Facts{Served: both, Progress: pool.Progress{Offered: true, Recorded: true}, Mirror: mirror}, onV1},
		"a pin moves a route":                 {pool.Facts{Served: both, Pins: pool.Pins{V1: true}, Route: old}, onV1},
		"a route keeps its group unattended":  {pool.Facts{Served: both, Route: old, V1: aged(time.Hour)}, onMirror},
		"a route leaves a group that is gone": {pool.Facts{Served: onlyV1, Route: old}, onV1},
		"no wait without the v1alpha2 CRD":    {pool.Facts{Served: onlyV1}, onV1},
		"the wait ends":                       {pool.Facts{Served: both, V1: aged(pool.MirrorWait)}, onV1},
		"a new route waits for the migrator": {
			pool.Facts{Served: both, V1: aged(4 * time.Second)},
			pool.Decision{Group: v1, Migrated: true, Wait: true, Why: waiting, RecheckAfter: 6 * time.Second},
		},
		"an offer without a mirror is not taken": {
			pool.Facts{Served: both, Progress: offered},
			pool.Decision{Group: v1, Migrated: true, Wait: true, Why: waiting, RecheckAfter: pool.MirrorWait},
		},
		"a route older than its scheduler serves meanwhile": {
			pool.Facts{Served: both, Route: routeOn("{name: chat-kserve-workload-svc}"), V1: aged(time.Second)},
			pool.Decision{Why: waiting, RecheckAfter: 9 * time.Second},
		},
		"a pin waits for the v1 CRD":     {pool.Facts{Served: onlyV1alpha2, Pins: pool.Pins{V1: true}, Route: old}, onMirror},
		"no CRD":                         {pool.Facts{Route: old}, pool.Decision{Why: noCRD}},
		"no v1 CRD and no migrator":      {pool.Facts{Served: onlyV1alpha2}, pool.Decision{Why: noCRD}},
		"no return when the v1 CRD goes": {pool.Facts{Served: onlyV1alpha2, Progress: pool.Progress{Offered: true, Recorded: true}, Mirror: mirror}, pool.Decision{Migrated: true, Why: noCRD}},
	} {
		t.Run(name, func(t *testing.T) {
			tc.facts.Service = service
			if diff := cmp.Diff(tc.want, pool.Decide(tc.facts, now), cmpopts.IgnoreFields(problem.Problem{}, "Message")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestMemberGroup(t *testing.T) {
	for name, tc := range map[string]struct {
		routeGroup string
		member     pool.Progress
		served     pool.Served
		want       string
	}{
		"a route on v1 names no mirror":               {v1, pool.Progress{Offered: true}, both, v1},
		"a migrated member follows an older route":    {v1alpha2, pool.Progress{Offered: true, Migrated: true}, both, v1alpha2},
		"a withdrawn mirror is not named":             {v1alpha2, pool.Progress{Migrated: true}, both, v1},
		"a mirror that is being remade is waited for": {v1alpha2, pool.Progress{}, both, v1alpha2},
		"a route with no pool follows an old member":  {"", pool.Progress{Offered: true}, both, v1alpha2},
		"a route with no pool follows a moved member": {"", pool.Progress{Offered: true, Recorded: true}, both, v1},
		"only v1 is served":                           {"", pool.Progress{}, onlyV1, v1},
		"the member has no pool at all":               {"", pool.Progress{}, onlyV1alpha2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := pool.MemberGroup(tc.routeGroup, tc.member, tc.served); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAMoveIsRecordedOnceAndBeforeItIsMade(t *testing.T) {
	fresh := fixture.LLMService("team", "chat").Obj()
	recorded := fixture.LLMService("team", "chat").Merge("status: {annotations: {%s: v1}}", llmstatus.PoolKey).Obj()
	move := pool.Decision{Group: v1, Migrated: true}
	for name, tc := range map[string]struct{ got, want bool }{
		"about to move":         {pool.MustRecord(fresh, nil, move), true},
		"stopping a v1 route":   {pool.MustRecord(fresh, routeOn(poolOf("chat", v1)), pool.Decision{}), true},
		"stopping an old route": {pool.MustRecord(fresh, routeOn(poolOf("chat", v1alpha2)), pool.Decision{}), false},
		"still waiting":         {pool.MustRecord(fresh, nil, pool.Decision{Group: v1, Migrated: true, Wait: true}), false},
		"already recorded":      {pool.MustRecord(recorded, nil, move), false},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: got %t", name, tc.got)
		}
	}
}

func TestNoReportRemovesTheRecord(t *testing.T) {
	for _, owner := range []llmstatus.Owner{llmstatus.Workload, llmstatus.Router, llmstatus.Migrator} {
		stored := &llmstatus.Status{}
		stored.Annotations = map[string]string{llmstatus.PoolKey: "v1"}
		if owner.Merge(stored, &llmstatus.Status{}, 1); !pool.ProgressOf(stored).Recorded {
			t.Errorf("%s removed it", owner.Name)
		}
	}
}
