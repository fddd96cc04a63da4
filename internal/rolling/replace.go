package rolling

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/reasons"
)

// This file keeps a workload's pods until those of its successor are ready. A successor of another name or kind
// simply starts beside it. See keeper.go for one of the same name.

// A predecessor is a live workload that the spec no longer has.
type predecessor struct {
	workload
	// replicas is how many it should have now, and original how many it had before the rollout.
	replicas, original int32
	ready              int32
	pods               []corev1.Pod
}

// serving counts the ready replicas that stay.
func (p *predecessor) serving() int32 { return min(p.ready, p.replicas) }

// scale is the number of replicas to write. It includes any unready groups below those that stay.
func (p *predecessor) scale() int32 {
	return max(p.replicas, min(replicasKeeping(p, p.pods, p.replicas), replicasOf(p)))
}

func hasReplicas(p *predecessor) bool { return p.replicas > 0 }

func original(old []*predecessor) (n int32) {
	for _, p := range old {
		n += p.original
	}
	return n
}

func serving(old []*predecessor) (n int32) {
	for _, p := range old {
		n += p.serving()
	}
	return n
}

func (e *engine) allPredecessors() []*predecessor {
	all := slices.Clone(e.dropped)
	for _, u := range e.units {
		all = append(all, u.old...)
	}
	return all
}

func (e *engine) loweredPredecessors() bool {
	return slices.ContainsFunc(e.allPredecessors(), func(p *predecessor) bool { return p.replicas < p.original })
}

// predecessors returns the workload as one, unless it has no pod that is worth keeping.
func (e *engine) predecessors(w workload) []*predecessor {
	p := &predecessor{workload: w, replicas: replicasOf(w), original: OriginalReplicas(w.object()), pods: podsOf(w, e.Pods)}
	_, p.ready = w.counts(p.pods)
	if IsKeeper(w.object()) {
		// Its status shows the pods only once it has adopted them.
		p.ready = health.ReadyPods(p.pods)
	}
	marked := progressOf(w)
	kept := marked != nil && marked.Replicas != nil && marked.Since.IsZero()
	if w.GetDeletionTimestamp() != nil || (p.ready == 0 && !kept) {
		return nil
	}
	e.plan.Replacing = true
	return []*predecessor{p}
}

// OriginalReplicas is how many a workload had before a rollout scaled it down.
func OriginalReplicas(live client.Object) int32 {
	return ptr.Deref(ptr.Deref(progressOf(wrap(live)), progress{}).Replicas, Replicas(live))
}

// ownCopy copies a live workload, with only the metadata that we set, in the form in which a child is written.
func ownCopy(w workload) workload {
	also := ownkeys.Record{Annotations: []string{pinrecord.Annotation, pinrecord.TemplateAnnotation, keys.PinnedSpec}}
	if ownkeys.Of(w).Labels == nil {
		// KServe made it, and a keeper needs its labels.
		also.Labels = slices.Collect(maps.Keys(w.GetLabels()))
	}
	own, ours := wrap(w.object().DeepCopyObject().(client.Object)), ownkeys.Metadata(w, also)
	own.SetLabels(ours.Labels)
	own.SetAnnotations(ours.Annotations)
	own.SetUID("")
	own.SetResourceVersion("")
	own.SetOwnerReferences(nil)
	own.SetFinalizers(nil)
	own.SetManagedFields(nil)
	return own
}

// Scaled returns a live workload with other replicas, or as it is while a rollout decides those.
func Scaled(live client.Object, replicas int32) client.Object {
	w := wrap(live)
	if p := progressOf(w); replicasOf(w) == replicas || (p != nil && (p.Replicas != nil || p.Keep != nil || p.Floor != nil)) {
		return live
	}
	own := ownCopy(w)
	*own.replicaField() = &replicas
	return own.object()
}

// keepsPredecessors reports whether the old workloads stay. They go once all the new ones are ready.
func (e *engine) keepsPredecessors() bool {
	return e.plan.Replacing && (e.rolledBack() || slices.ContainsFunc(e.units, func(u *unit) bool { return !u.finished }))
}

// tookOver reports whether a unit's predecessors have no pod left, and it has filled the room that they gave up.
func (u *unit) tookOver() bool {
	remains := func(p *predecessor) bool { return p.replicas > 0 || slices.ContainsFunc(p.pods, placed) }
	return len(u.old) == 0 || (!slices.ContainsFunc(u.old, remains) && u.ready() > ptr.Deref(u.progress.Keep, 0))
}

// replace scales the predecessors, and chooses whose pods get the requests.
func (e *engine) replace() {
	for _, u := range e.units {
		if u.Result.Parked {
			e.park(u)
		}
	}
	if e.keepsPredecessors() {
		if e.rolledBack() {
			for _, p := range e.allPredecessors() {
				p.replicas = p.original
			}
		} else {
			e.makeRoomForSuccessors()
		}
	}
	e.setAside()
	for _, u := range e.units {
		e.chooseFront(u)
		u.Result.Labels = u.servingLabels()
	}
	if e.keepsPredecessors() {
		for _, p := range e.allPredecessors() {
			e.keep(p)
		}
	}
}

// park takes a failed successor's replicas away: at once those that are not ready, and the others as the old pods return.
func (e *engine) park(u *unit) {
	if u.progress == nil {
		u.progress = &progress{}
	}
	if u.progress.Replicas == nil {
		u.progress.Replicas = new(u.replicas())
	}
	needed := min(u.ready(), max(original(u.old)-serving(u.old), 0))
	leaving := u.live == nil || u.ready() > replicasOf(u.live) || slices.ContainsFunc(u.pods, terminating)
	if !leaving && slices.ContainsFunc(u.old, e.waitsForRoom) {
		// The next old pod needs the room of a new one.
		needed = min(needed, max(u.ready()-1, 0))
	}
	inFront := func(p *predecessor) bool { return ptr.Deref(progressOf(p), progress{}).Front }
	if len(u.old) > 0 && (serving(u.old) == 0 || !slices.ContainsFunc(u.old, inFront)) {
		// The Service may still select this workload.
		needed = max(needed, min(u.ready(), 1))
	}
	if u.live != nil {
		needed = min(replicasKeeping(u.live, u.pods, needed), replicasOf(u.live))
	}
	if needed > 0 && u.progress.Floor != nil {
		// The strategy was chosen for more replicas, and could now take the last.
		u.want.allowUnavailable(0)
	}
	*u.want.replicaField() = &needed
}

func (e *engine) waitsForRoom(p *predecessor) bool {
	cause := p.health(p.pods, e.Rejections).Problem
	return cause != nil && reasons.LacksRoom(cause.Reason) && !slices.ContainsFunc(p.pods, starting)
}

func (e *engine) keep(p *predecessor) {
	if slices.Contains(e.plan.First, p.object()) {
		return
	}
	own, scale := cmp.Or(e.abandon(p.workload), ownCopy(p)), p.scale()
	*own.replicaField() = &scale
	switch lowered := p.replicas < p.original; {
	case IsKeeper(own.object()) && (lowered || p.ready > p.replicas):
		// A paused Deployment with several ReplicaSets keeps its surge too, so it would free no room.
		own.allowUnavailable(1)
	case !lowered, scale == 0:
	case scale > p.replicas && scale == replicasKeeping(p, p.pods, p.replicas):
		// A LeaderWorkerSet would keep an extra group for as long as one of its own is not ready.
		own.allowUnavailable(1)
	case own.maxUnavailable(scale) >= scale:
		// Its own last rollout may not have ended, and its strategy was chosen for more replicas.
		own.allowUnavailable(scale - 1)
	}
	front := e.rolledBack() && slices.ContainsFunc(e.units, func(u *unit) bool { return u.Result.Front == p.object() })
	(&progress{Replicas: &p.original, Front: front}).store(own)
	e.plan.Last = append(e.plan.Last, own.object())
}

// makeRoomForSuccessors scales predecessors down while a new workload lacks room: first by as many
// replicas as their successors have ready, then those that nothing replaces, and then by the rules of makeRoom.
func (e *engine) makeRoomForSuccessors() {
	for _, short := range e.units {
		if short.shortage == nil || short.finished {
			continue
		}
		short.Result.MakingRoom = true
		for _, u := range e.units {
			if u.progress != nil && u.progress.Keep != nil && u.ready() < u.replicas() {
				lower(u.old, *u.progress.Keep-u.ready())
			} else if u.ready() > 0 {
				lower(u.old, u.replicas()-u.ready())
			}
		}
		leaving := slices.ContainsFunc(e.allPredecessors(), func(p *predecessor) bool {
			return p.scale() < replicasOf(p) || p.ready > p.replicas || slices.ContainsFunc(p.pods, terminating)
		})
		leaving = leaving || slices.ContainsFunc(e.units, func(u *unit) bool { return u != short && u.holdsRoomUnused() })
		// Keep may be left from an earlier edit, before which nothing was dropped.
		if !leaving && (short.progress.Keep == nil || slices.ContainsFunc(e.dropped, hasReplicas)) {
			e.giveUp(short)
		} else if !leaving {
			short.discountStranded()
		}
	}
}

// discountStranded lowers Keep by the groups that have broken since it was set, if the rollout stands still. Those below
// a ready one cannot be scaled away, and hold the room. A replica that is lost in any other way lets no further one go.
func (u *unit) discountStranded() {
	stranded := int32(0)
	for _, p := range u.old {
		stranded += p.scale() - p.replicas
	}
	if stranded > 0 && !slices.ContainsFunc(u.newPods(), starting) {
		u.progress.Keep = new(min(*u.progress.Keep, max(original(u.old)-stranded-1, 1)))
	}
}

func (e *engine) giveUp(u *unit) {
	if spare := slices.IndexFunc(e.dropped, hasReplicas); spare >= 0 {
		u.blocked = nil
		if u.waits = e.pull(u, e.dropped[spare].templates(), e.dropped[spare]); u.waits == nil && u.Waits == nil && e.waited(u.shortage) && e.droppedMayGo() {
			lower(e.dropped, 0)
			e.yield(u)
		}
		return
	}
	i := slices.IndexFunc(u.old, hasReplicas)
	if i < 0 {
		// It has nothing of its own to give up, so the others' successors have to come first.
		frees := func(other *unit) bool {
			return serving(other.old) > 0 && (other.shortage == nil || other.Result.MakingRoom)
		}
		u.Result.MakingRoom = u.blocked == nil && (u.progress.Ready > 0 || slices.ContainsFunc(e.units, frees))
		return
	}
	old, ready, consent := u.old[i], serving(u.old)+u.ready(), int32(0)
	if u.OwnStrategy {
		consent = u.want.maxUnavailable(u.replicas())
	}
	// Whatever keeps its own old pods in place does not concern a predecessor's.
	u.blocked = nil
	switch {
	case consent > 0:
	case u.OwnStrategy:
		u.blocked = e.needsConsent(u, "the strategy lets no old pod go first")
	case ready <= 1:
		u.blocked = e.needsConsent(u, lastReplica)
	case !fits(u.want, old.templates(), old.size(), u.shortage):
		u.blocked = e.needsConsent(u, noFit)
	}
	if u.blocked != nil {
		u.Result.MakingRoom = false
		return
	}
	if u.waits = e.pull(u, old.templates(), old); u.waits == nil && u.Waits == nil && (consent > 0 || e.waited(u.shortage)) {
		u.progress.Keep = new(max(ready-max(consent, 1), 0))
		lower(u.old, *u.progress.Keep-u.ready())
		e.yield(u)
	}
}

func (e *engine) droppedMayGo() bool { return !e.DroppedInUse || len(e.dropped) == 0 }

// lower leaves some predecessors at most so many replicas in all. Those that are not ready go first.
func lower(old []*predecessor, total int32) {
	readyLeft, unreadyLeft := max(total, 0), max(total-serving(old), 0)
	for _, p := range old {
		ready, unready := min(p.serving(), readyLeft), min(p.replicas-p.serving(), unreadyLeft)
		p.replicas, readyLeft, unreadyLeft = ready+unready, readyLeft-ready, unreadyLeft-unready
	}
}

// chooseFront moves the requests once all the new workloads are ready, or earlier if room has been made
// and the new pods outnumber the old.
func (e *engine) chooseFront(u *unit) {
	if u.adopting && health.ReadyPods(u.pods) >= serving(u.old) {
		u.Result.Front, u.Result.FrontReady = u.Want, health.ReadyPods(u.pods)
		return
	}
	if !e.keepsPredecessors() {
		return
	}
	for _, p := range u.old {
		whole := p.replicas == p.original && !e.rolledBack()
		// A rollback is taking away the new pods beyond the replicas.
		if n := p.serving(); n > u.Result.FrontReady && (n > u.ready() || whole || (e.rolledBack() && n >= min(u.ready(), u.replicas()))) {
			u.Result.Front, u.Result.FrontReady = p.object(), n
		}
	}
}

func (u *unit) servingLabels() map[string]string {
	front, pods, mixed := cmp.Or(u.Result.Front, u.Want), u.pods, u.progress != nil && u.Result.Front == nil
	if i := slices.IndexFunc(u.old, func(p *predecessor) bool { return p.object() == front }); i >= 0 {
		// Its own last rollout may not have ended.
		pods, mixed = u.old[i].pods, true
	}
	common := maps.Clone(podspec.Serving(front).Labels)
	for _, pod := range health.Leaders(pods) {
		// A LeaderWorkerSet has no selector, so even the labels that a Service selects by can change in place.
		if mixed && !terminating(pod) {
			maps.DeleteFunc(common, func(key, value string) bool { return pod.Labels[key] != value })
		}
	}
	return common
}
