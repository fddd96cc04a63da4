package rolling

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/startup"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

// progressAnnotation describes a workload's latest rollout. It stays when that has ended, which saves a write.
const progressAnnotation = names.Prefix + "progress"

// progress is a stored format.
type progress struct {
	// Revision is the number of the rollout. It is zero if someone restarted the pods, and then the record goes when they run.
	Revision int64 `json:"revision,omitempty"`
	// Since is when the templates were written or, if that is later, when old pods were allowed to go first.
	Since time.Time `json:"since,omitzero"`
	// Old names the revisions of the pods that ran before the templates were written.
	Old []string `json:"old,omitempty"`
	// Origins has the hash of the pinned templates that each of those was made from. Earlier releases
	// store only Old, which therefore stays.
	Origins map[string]string `json:"origins,omitempty"`
	// Ready is how many replicas were ready before the rollout.
	Ready int32 `json:"ready,omitempty"`
	// Yielding says that old pods may go before their successors are ready.
	Yielding bool `json:"yielding,omitempty"`
	// Floor is how many replicas stay ready, once room is being made.
	Floor *int32 `json:"floor,omitempty"`
	// Keep is Floor for this workload and its predecessors together.
	Keep *int32 `json:"keep,omitempty"`
	// Freed says that an old pod has left room in a quota, and Left is how many old pods there were then.
	Freed bool `json:"freed,omitempty"`
	Left  int  `json:"left,omitempty"`
	// Stuck says that a LeaderWorkerSet cannot get to its next group. The deadline begins again when it can.
	Stuck bool `json:"stuck,omitempty"`
	// AtOnce says that all old pods may go, since none is ready or likely to be.
	AtOnce bool `json:"atOnce,omitempty"`
	// Crashed is when the first new group was seen to fail.
	Crashed time.Time `json:"crashed,omitzero"`
	// Front says that a predecessor gets the requests again after a rollback. It is written after the Service.
	Front bool `json:"front,omitempty"`
	// Restored says that a rollback has finished. A revision says that only of a rollout that succeeded.
	Restored bool `json:"restored,omitempty"`
	// Replicas is what the workload had before the rollout scaled it down.
	Replicas *int32 `json:"replicas,omitempty"`
}

// progressOf returns nil for a workload that is not rolling. A damaged record counts as none.
func progressOf(w workload) *progress {
	p := &progress{}
	if w == nil || json.Unmarshal([]byte(w.GetAnnotations()[progressAnnotation]), p) != nil {
		return nil
	}
	return p
}

func (p *progress) store(w workload) {
	if p == nil {
		delete(w.GetAnnotations(), progressAnnotation)
		return
	}
	raw, _ := json.Marshal(p) // Numbers, strings and times that were decoded or are now always encode.
	annotate(w, progressAnnotation, string(raw))
}

func annotate(obj metav1.Object, key, value string) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	obj.SetAnnotations(annotations)
}

// A unit is one wanted workload, with what runs of it.
type unit struct {
	*Workload
	want workload
	// live is nil if there is none that could run want's pods.
	live workload
	// record is want's, and running is live's.
	record, running pinrecord.Record
	// changes says that writing want starts pods of other templates than live's.
	changes bool
	// pods are all that match the selector, also those that are terminating.
	pods []corev1.Pod
	// progress is nil unless a rollout is underway, and past is that of one which has ended.
	progress, past *progress
	// old are the workloads that this one replaces, and displaced is the Deployment that had its name.
	old       []*predecessor
	displaced workload
	// adopting says that it takes its pods back from the Deployment that had kept them.
	adopting bool

	// shortage is nil unless a new pod lacks room.
	shortage *shortage
	// blocked says why no room can be made, and waits what must happen before an old pod goes.
	blocked, waits *problem.Problem
	finished       bool
}

func (e *engine) observe() {
	var stored []*appsv1.ControllerRevision
	for _, child := range e.Children {
		if revision, ok := child.(*appsv1.ControllerRevision); ok {
			stored = append(stored, revision)
		}
	}
	e.revisions = history.Decode(stored)
	for _, w := range e.Workloads {
		u := &unit{Workload: w, want: wrap(w.Want)}
		w.Result = Result{Object: w.Want}
		u.record, _ = pinrecord.Load(u.want.GetAnnotations())
		u.live, u.pods = e.liveOf(u.want), podsOf(u.want, e.Pods)
		if d, ok := u.live.(deployment); ok && pin.SelectorsConflict(d.Deployment, w.Want.(*appsv1.Deployment)) {
			u.live, u.displaced = nil, u.live
		}
		if u.live != nil {
			u.running, _ = pinrecord.Load(u.live.GetAnnotations())
			u.pods, u.progress = podsOf(u.live, e.Pods), progressOf(u.live)
		}
		if u.progress != nil && e.hasEnded(u.progress) {
			u.progress, u.past = nil, u.progress
		}
		// A record without Rendered has just been made from the live templates.
		u.changes = u.live == nil || (u.record.Rendered != "" && u.record.Stored != u.running.Stored)
		if u.progress != nil && !u.changes && u.served() && !u.liveServed() {
			w.Outcome.Proven = ""
		}
		e.findPredecessors(u)
		e.units = append(e.units, u)
	}
	for _, obj := range e.Dropped {
		e.dropped = append(e.dropped, e.predecessors(wrap(obj))...)
	}
}

func (e *engine) hasEnded(p *progress) bool {
	rolledOut := func(r history.Revision) bool { return r.Number >= p.Revision && r.Outcome == history.RolledOut }
	adjusts := p.Floor != nil || p.Keep != nil || p.Replicas != nil
	return p.Revision > 0 && !adjusts && (p.Restored || len(e.revisions) == 0 || slices.ContainsFunc(e.revisions, rolledOut))
}

// liveOf returns the child of that kind and name, or nil.
func (e *engine) liveOf(want workload) workload {
	for _, child := range e.Children {
		if live := wrap(child); live != nil && live.kind() == want.kind() && live.GetName() == want.GetName() {
			return live
		}
	}
	return nil
}

// served reports whether want's templates have had a ready pod. Inherited ones count, and have no record while an input is missing.
func (u *unit) served() bool { return u.Outcome.Proven == u.record.Stored || u.record.Stored == "" }

// liveServed reports whether live's pinned templates have had a ready pod.
func (u *unit) liveServed() bool {
	if u.running.Stored == "" {
		return false
	}
	state := u.live.health(u.pods, nil)
	if d, ok := u.live.(deployment); ok && u.progress != nil {
		// A Deployment that goes to a ReplicaSet which it has had before, with no surge, still reports
		// the last rollout's success. Only a ready pod counts then.
		total, ready := d.counts(u.pods)
		state.Served = health.UpdatedPodIsReady(total, d.Status.UpdatedReplicas, ready)
	}
	return u.WasProven == u.running.Stored || u.running.Served(u.live.GetAnnotations()) || (state.Current && state.Served)
}

func (u *unit) ready() (ready int32) {
	if u.live != nil {
		_, ready = u.live.counts(u.pods)
	}
	return ready
}

// replicas is how many the workload should have once the rollout is over.
func (u *unit) replicas() int32 {
	if *u.want.replicaField() == nil && u.live != nil {
		return replicasOf(u.live)
	}
	return replicasOf(u.want)
}

// state evaluates the live workload by its new pods alone.
func (u *unit) state(rejections []corev1.Event) health.Workload {
	if u.live == nil {
		return health.Workload{Kind: u.want.kind(), Name: u.want.GetName(), OldPods: true}
	}
	state := u.live.health(u.pods, rejections)
	if fresh := u.newPods(); len(fresh) < len(u.pods) && health.Pods(u.pods) != nil {
		state.Problem = u.live.health(fresh, u.recent(rejections)).Problem
	}
	return state
}

// recent leaves out the events from before the rollout. An event outlasts its cause, and may be about the templates that want's fix.
func (u *unit) recent(rejections []corev1.Event) []corev1.Event {
	if u.progress == nil || u.changes {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(rejections), func(event corev1.Event) bool { return event.LastTimestamp.Time.Before(u.progress.Since) })
}

// newPods are those of want's templates, as far as that is known.
func (u *unit) newPods() []corev1.Pod {
	if u.changes {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(u.pods), u.isOld)
}

func (u *unit) isOld(pod corev1.Pod) bool {
	return u.progress != nil && slices.Contains(u.progress.Old, revisionOf(pod))
}

func revisionOf(pod corev1.Pod) string {
	return cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[lwsv1.RevisionKey], string(pod.UID))
}

func terminating(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// begin starts a unit's progress when its templates change, or when pods that someone else has
// restarted lack room.
func (e *engine) begin(u *unit) {
	switch {
	case u.changes && (u.live != nil || e.plan.Replacing):
		e.restart(u)
	case u.progress == nil && u.live != nil && len(u.old) > 0:
		// It runs already, as a canary does that is promoted.
		u.progress = &progress{Since: e.now()}
	case u.progress == nil && u.live != nil:
		if state := u.state(e.Rejections); state.Current && state.OldPods && e.shortageOf(u) != nil {
			u.progress = &progress{Since: e.now(), Ready: u.ready()}
		}
	}
	if u.live == nil && !u.FixedReplicas && len(u.old) > 0 {
		*u.want.replicaField() = new(max(replicasOf(u.want), original(u.old)))
	}
	if u.progress != nil && u.progress.Replicas != nil && !e.rolledBack() {
		// It was parked or being replaced, and is wanted again.
		*u.want.replicaField() = cmp.Or(*u.want.replicaField(), u.progress.Replicas)
		u.progress.Since, u.progress.Replicas, u.progress.Keep = e.now(), nil, nil
		u.progress.Yielding, u.progress.Restored = false, false
	}
}

// restart gives a unit the progress of templates that are about to be written. The capacity that an
// unfinished rollout has cost, and the room that it has made, carry over.
func (e *engine) restart(u *unit) {
	origins := e.origins(u)
	next := &progress{Since: e.now(), Old: slices.Sorted(maps.Keys(origins)), Origins: origins, Ready: u.ready()}
	if latest := e.latest(); latest != nil {
		next.Revision = latest.Number
	}
	if was := u.progress; was != nil {
		next.Ready, next.Replicas, next.Keep = max(next.Ready, was.Ready), was.Replicas, was.Keep
		if was.Floor != nil {
			next.Floor = new(max(*was.Floor, u.ready()-1))
		}
	}
	u.progress, u.changes = next, true
}

// origins returns progress.Origins for templates that are about to be written.
func (e *engine) origins(u *unit) map[string]string {
	origins := map[string]string{}
	_, isGroup := u.want.(groupSet)
	if isGroup && u.progress != nil {
		// A group that the rollout has not reached comes back with the templates that last rolled out, even if no pod has those now.
		maps.Copy(origins, u.progress.Origins)
		maps.DeleteFunc(origins, func(_, origin string) bool {
			return !slices.ContainsFunc(e.revisions, func(r history.Revision) bool { return r.Workloads[u.want.GetName()].Stored == origin })
		})
	}
	for _, pod := range u.pods {
		switch {
		case terminating(pod) && !isGroup:
		case u.isOld(pod):
			origins[revisionOf(pod)] = u.progress.Origins[revisionOf(pod)]
		default:
			origins[revisionOf(pod)] = u.running.Stored
		}
	}
	// An undo goes back to templates that still have pods, and their new pods get the same revision.
	maps.DeleteFunc(origins, func(_, origin string) bool {
		return origin != "" && origin == u.record.Stored && !e.rolledBack()
	})
	return origins
}

func (e *engine) now() time.Time { return e.Now.UTC().Truncate(time.Second) }

// use gives want other templates than it was rendered with. It reports false if those are damaged, or
// do not fit the selector.
func (u *unit) use(t history.Templates, rolledBack bool) bool {
	record := u.record
	record.Rendered, record.Stored, record.Packed, record.RolledBack = t.Rendered, t.Stored, t.Packed, rolledBack
	templates, err := record.Templates()
	if err != nil || !u.selects(templates) {
		return false
	}
	for role, current := range u.want.templates() {
		// The old pods have this too, and would otherwise be restarted.
		if at := current.Annotations[pinrecord.RestartedAt]; at != "" && templates[role] != nil {
			annotate(templates[role], pinrecord.RestartedAt, at)
		}
	}
	u.record = record
	record.Store(u.want)
	u.want.setTemplates(templates)
	*u.Outcome = pin.Outcome{Templates: u.want.templates()}
	return true
}

func (u *unit) selects(templates pin.Templates) bool {
	if slices.Contains(slices.Collect(maps.Values(templates)), nil) {
		return false
	}
	if _, isGroup := u.want.(groupSet); isGroup {
		return templates[WorkerRole] != nil
	}
	return templates[""] != nil && len(podsOf(u.want, []corev1.Pod{{ObjectMeta: templates[""].ObjectMeta}})) == 1
}

// deadline is how long the new pods may take to become ready.
func (e *engine) deadline(u *unit) time.Duration {
	var seconds int32
	for _, template := range u.want.templates() {
		seconds = max(seconds, *startup.ProgressDeadline(&template.Spec))
	}
	return cmp.Or(u.Deadline, e.Settings.ProgressDeadline, time.Duration(seconds)*time.Second)
}
