package rolling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

// This file scales a workload that serves nothing to zero for a while, when its pods would take the room
// that the rollout needs first. The scheduler gives room to the pod that has waited longest.

func (e *engine) setAside() {
	if !e.outcomeIs(history.RollingOut) || e.Preview {
		return
	}
	for _, u := range e.units {
		if u.live != nil && (e.waitsForOthers(u) || u.startsOver()) {
			e.scaleToZero(u)
		}
	}
}

// waitsForOthers reports whether a workload that an edit has added lets the others roll out first. Their new
// pods replace old ones, and so free room for this one, whose own pods would only use it up.
func (e *engine) waitsForOthers(u *unit) (waits bool) {
	if !u.Unused {
		return false
	}
	holdsRoom := slices.ContainsFunc(u.pods, placed)
	for _, other := range e.units {
		switch {
		case other == u, other.finished, other.progress == nil:
		case other.shortage != nil && holdsRoom:
			waits, other.Result.MakingRoom = true, true
			other.blocked = problem.Of(reasons.RollingOut, "A new pod of %s has no room, so %s starts only once that has rolled out", describe(other.want), describe(u.want))
		case other.shortage != nil && other.progress.Yielding, u.wasParked():
			waits = true
		}
	}
	return waits
}

// startsOver reports whether a successor's groups must all go, because none is ready and those of an earlier edit
// have the room. A LeaderWorkerSet would replace them only after the group with the highest index, which has none.
func (u *unit) startsOver() bool {
	if _, isSet := u.want.(groupSet); !isSet || u.changes || u.ready() > 0 || serving(u.old) == 0 {
		return false
	}
	if u.wasParked() {
		return len(u.pods) > 0
	}
	return u.shortage != nil && !u.starting() && slices.ContainsFunc(u.pods, func(pod corev1.Pod) bool { return u.isOld(pod) && placed(pod) && !terminating(pod) })
}

func (u *unit) wasParked() bool {
	was := progressOf(u.live)
	return was != nil && was.Replicas != nil && replicasOf(u.live) == 0
}

// scaleToZero records the replicas, which begin gives back in the first reconcile that does not come here.
func (e *engine) scaleToZero(u *unit) {
	if u.progress == nil {
		u.progress = &progress{Since: e.now()}
	}
	if u.wasParked() {
		u.progress.Since = progressOf(u.live).Since
	}
	u.progress.Replicas, *u.want.replicaField() = new(u.replicas()), new(int32(0))
	u.Result.Parked, u.finished, u.blocked = true, false, nil
}
