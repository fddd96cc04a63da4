package driver

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

var (
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("over quota"))
	errSpec      = problem.New(problem.InvalidSpec, "spec is wrong")
)

func TestGroupsAreWrittenAndTheRestIsPruned(t *testing.T) {
	a, b, c := child("a", 1), child("b", 1), child("c", 1)
	headless := child("a", 1)
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	// Each case begins with the children a and b.
	for name, tc := range map[string]struct {
		groups         []Group
		rejected, want string
		renderErr      error
	}{
		"children that match cost nothing": {groups: []Group{Apply(a, b)}},
		"writes come in order, and before the prune": {
			groups: []Group{Apply(c), Apply(child("a", 2))}, want: "create c, update a, delete b",
		},
		"an immutable field is validated, then replaced": {groups: []Group{Apply(headless, b)}, want: "create a, delete a, create a"},
		"a rejected replacement deletes nothing":         {groups: []Group{Apply(headless, b)}, rejected: "create a", want: "create a"},
		"nor does one whose companion is rejected":       {groups: []Group{Apply(headless, c)}, rejected: "create c", want: "create a, create c"},
		"a successor is tried before what it supersedes": {groups: []Group{Supersede(named("b")), Apply(a, c)}, want: "create c, delete b, create c"},
		"a rejected successor supersedes nothing":        {groups: []Group{Supersede(named("b")), Apply(a, c)}, rejected: "create c", want: "create c"},
		"a failed render keeps everything":               {groups: []Group{Keep(All, errSpec)}, renderErr: errSpec},
		"a kept group leaves the rest to be pruned":      {groups: []Group{Keep(named("a"), errSpec)}, want: "delete b", renderErr: errSpec},
		"a removal comes before its successor":           {groups: []Group{Remove(named("b")), Apply(a, c)}, want: "delete b, create c"},
		"a removal overrides a keep":                     {groups: []Group{Keep(All, nil), Remove(named("b"))}, want: "delete b"},
		"a rejection ends the writes and the prune":      {groups: []Group{Apply(c), Apply(child("a", 2))}, rejected: "create c", want: "create c"},
		"one rejected deletion does not stop another":    {rejected: "delete a", want: "delete a, delete b"},
		"a fallback is unused while writes succeed":      {groups: []Group{Apply(a, b), Fallback(child("a", 3))}},
		"a fallback does not undo a write": {
			groups:   []Group{Apply(child("a", 2), c), Fallback(child("a", 3), child("b", 3))},
			rejected: "create c", want: "update a, create c, update b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.run(Apply(a, b))
			r.fail[tc.rejected] = errForbidden
			retry := r.run(tc.groups...)
			same(t, "requests", tc.want, strings.Join(r.requests, ", "))
			same(t, "render error", tc.renderErr, r.written.RenderErr)
			same(t, "rejection is reported", tc.rejected != "", problem.From(r.written.WriteErr) != nil)
			same(t, "is retried", tc.rejected != "", retry > 0)
		})
	}
}

func TestAStopPrunesEverythingWithoutRendering(t *testing.T) {
	for unmanaged, want := range map[bool]string{false: "delete a", true: ""} {
		r := newRig(t)
		r.steps.Unmanaged = func(*Service) bool { return unmanaged }
		r.run(Apply(child("a", 1)))
		r.service.SetAnnotations(map[string]string{names.StopAnnotation: "true"})
		r.run(Keep(All, errSpec))
		same(t, "requests", want, strings.Join(r.requests, ", "))
		same(t, "was rendered", unmanaged, r.renders == 2)
	}
}

func TestLargeServicesTakeTurns(t *testing.T) {
	large := strings.Repeat("x", largeService)
	for text, want := range map[string]int{"small": 2, large: 1} {
		r := newRig(t)
		r.service.SetAnnotations(map[string]string{"text": large})
		var retry time.Duration
		observe := r.steps.Observe
		r.steps.Observe = func(ctx context.Context, s *Service) (*Service, error) {
			// A second service is reconciled in the middle of the large one.
			r.steps.Observe = observe
			r.service.SetName("second")
			r.service.SetAnnotations(map[string]string{"text": text})
			retry = r.run()
			return observe(ctx, s)
		}
		r.run()
		same(t, "renders", want, r.renders)
		same(t, "the second is retried", want == 1, retry > 0)
		r.run()
		same(t, "renders once the large one is done", want+1, r.renders)
	}
}

func TestADeletedServiceIsOnlyFinalized(t *testing.T) {
	r := newRig(t)
	r.run(Apply(child("a", 1)))
	r.service.SetDeletionTimestamp(new(metav1.Now()))
	r.steps.Finalize = func(context.Context, *Service) (Report[llmstatus.Status], error) {
		return Report[llmstatus.Status]{RecheckAfter: time.Minute}, nil
	}
	same(t, "recheck", time.Minute, r.run())
	same(t, "requests", nil, r.requests)
}

func TestATemporaryErrorIsRetriedWithAnEventAndNoReport(t *testing.T) {
	r := newRig(t)
	r.fail["create a"] = apierrors.NewServiceUnavailable("later")
	r.plan.Groups = []Group{Apply(child("a", 1))}
	_, err := r.Reconcile(t.Context(), reconcile.Request{})
	same(t, "is the server's error", true, apierrors.IsServiceUnavailable(err))
	same(t, "report", nil, r.written)
	same(t, "events", []string{"Warning InternalError"}, r.recorded())
}

func TestSomeoneElsesObjectIsLeftAlone(t *testing.T) {
	r := newRig(t)
	theirs := child("a", 9)
	theirs.Labels = nil
	must(t, r.server.Create(t.Context(), theirs))
	r.run(Apply(child("a", 1)))
	same(t, "requests", []string{"create a"}, r.requests)
	same(t, "reason", problem.NameConflict, problem.From(r.written.WriteErr).Reason)
}

func TestAChildOutsideTheCacheIsRenderedAgainBeforeItIsWritten(t *testing.T) {
	r := newRig(t)
	r.run(Apply(child("a", 1)))
	r.edit("a", func(s *corev1.Service) { s.Labels = nil })
	r.run(Apply(child("a", 2)))
	same(t, "requests", []string{"create a", "patch a", "update a"}, r.requests)
	same(t, "renders", 3, r.renders)
	same(t, "events", []string{"Normal Updated"}, r.recorded())
}

func TestADryRunListsTheWritesAndSendsNone(t *testing.T) {
	r := newRig(t)
	r.run(Apply(child("changed", 1), child("replaced", 1), child("same", 1), child("unlabelled", 1), child("unwanted", 1)))
	r.edit("unlabelled", func(s *corev1.Service) { s.Labels = nil })
	replaced := child("replaced", 1)
	replaced.Spec.ClusterIP = corev1.ClusterIPNone
	r.plan.Groups = []Group{Apply(child("new", 1), child("changed", 2), replaced, child("same", 1), child("unlabelled", 2))}

	recorder := &dryrun.Client{Client: r.server}
	r.writeTo(recorder)
	planned, err := dryrun.Rehearsal{Client: recorder, Reconciler: r, Diff: true}.Run(t.Context(), r.service)
	must(t, err)
	var got []string
	for _, c := range planned.Changes {
		got = append(got, c.Action+" "+c.Name)
	}
	same(t, "changes", []string{"create new", "change changed", "change replaced", "change unlabelled", "delete unwanted"}, got)
	same(t, "the diff has the new port", true, strings.Contains(planned.Changes[3].Diff, "+  - port: 2"))
	same(t, "requests", nil, r.requests)
}

func TestAKeptRenderLastsUntilAnInputChanges(t *testing.T) {
	newStatus := func(r *rig) {
		r.edit("a", func(s *corev1.Service) {
			s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
		})
	}
	for name, tc := range map[string]struct {
		plan    Plan[string]
		change  func(*rig)
		renders int
	}{
		"a child's status":               {Plan[string]{Reusable: true}, newStatus, 0},
		"the service's resource version": {Plan[string]{Reusable: true}, func(r *rig) { r.service.SetResourceVersion("9") }, 0},
		"a plan that reads statuses":     {Plan[string]{}, newStatus, 1},
		"a recheck that is due":          {Plan[string]{Reusable: true, RecheckAfter: time.Nanosecond}, newStatus, 1},
		"the spec":                       {Plan[string]{Reusable: true}, func(r *rig) { r.service.SetGeneration(2) }, 1},
		"a label":                        {Plan[string]{Reusable: true}, func(r *rig) { r.service.SetLabels(labels.Set{"a": "b"}) }, 1},
		"a child's spec": {
			Plan[string]{Reusable: true}, func(r *rig) { r.edit("a", func(s *corev1.Service) { s.Spec.Ports[0].Port = 9 }) }, 1,
		},
		"a deleted child": {Plan[string]{Reusable: true}, func(r *rig) { must(r.t, r.server.Delete(r.t.Context(), child("a", 1))) }, 1},
		"RenderReads":     {Plan[string]{Reusable: true}, func(r *rig) { r.steps.RenderReads = func(*Service) any { return 1 } }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.plan = tc.plan
			r.run(Apply(child("a", 1)))
			r.run(Apply(child("a", 1)))
			tc.change(r)
			r.renders = 0
			r.run(Apply(child("a", 1)))
			same(t, "renders", tc.renders, r.renders)
			same(t, "reported children", 1, r.written.Children.Len())
		})
	}
}

func TestChildrenHaveEventsOnlyAfterTheFirstCreation(t *testing.T) {
	r := newRig(t)
	r.run(Apply(child("a", 1), child("b", 1)))
	same(t, "at first", nil, r.recorded())

	r.service.SetGeneration(2)
	r.plan.Events = []Event{{Child: child("a", 0), Reason: "TakenOver"}, {Child: child("c", 0), Reason: "NotAnUpdate"}}
	r.run(Apply(child("a", 2), child("c", 1)))
	same(t, "after an edit", []string{"Normal TakenOver", "Normal Created", "Normal Deleted", "Normal Updated"}, r.recorded())
}

func TestStatusEvents(t *testing.T) {
	ready := status.True(status.Ready)
	notReady := func(reason string) api.Condition { return status.False(status.Ready, reason, "why") }
	degraded := func(message string) api.Condition {
		return status.Notice(llmstatus.WorkloadDegraded, "CrashLoop", message)
	}
	const warning = "Warning LLMInferenceServiceNotReady"
	for name, tc := range map[string]struct {
		before, after api.Condition
		want          []string
	}{
		"becoming ready":           {notReady("Progressing"), ready, []string{"Normal LLMInferenceServiceReady"}},
		"waiting":                  {api.Condition{}, notReady("Progressing"), nil},
		"a new failure":            {notReady("Progressing"), notReady("CrashLoop"), []string{warning}},
		"the same failure":         {notReady("CrashLoop"), notReady("CrashLoop"), nil},
		"losing the last pod":      {ready, notReady("MinimumReplicasUnavailable"), []string{warning}},
		"a stop":                   {ready, status.Stopped(status.Ready), nil},
		"a degraded workload":      {api.Condition{}, degraded("one"), []string{"Warning WorkloadDegraded"}},
		"the same degradation":     {degraded("one"), degraded("two"), nil},
		"a field that is not used": {api.Condition{}, status.Notice(llmstatus.FieldsIgnored, "NoEffect", "x"), []string{"Warning FieldsIgnored"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for _, c := range []api.Condition{tc.before, tc.after} {
				r.recorded()
				r.report.Update = func(s *llmstatus.Status) { s.Conditions = []api.Condition{c} }
				r.run()
			}
			same(t, "events", tc.want, r.recorded())
		})
	}
}

func TestPollsBackOffUntilTheStateChanges(t *testing.T) {
	var b timedState
	var seconds []float64
	now := time.Unix(0, 0)
	for _, state := range strings.Split("a,a,a,a,a,a,a,a,b,", ",") {
		next := b.next(state, now)
		seconds, now = append(seconds, next.Seconds()), now.Add(next)
	}
	same(t, "intervals", []float64{5, 5, 10, 20, 40, 80, 120, 120, 5, 0}, seconds)
}
