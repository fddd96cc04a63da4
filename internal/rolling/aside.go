package rolling

import (
	"cmp"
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
		if u.live == nil {
			continue
		}
		if why := cmp.Or(e.waitsForOthers(u), u.startsOver()); why != nil {
			e.scaleToZero(u, why)
		}
		u.Result.Restarting = (u.Result.Parked || u.wasParked()) && !u.Unused && serving(u.old) == 0
	}
}

// waitsForOthers returns why a workload that an edit has added lets another roll out first, or nil. That one's new
// pods replace old ones, and so free room, while this one's would only use it up.
func (e *engine) waitsForOthers(u *unit) *problem.Problem {
	if !u.Unused {
		return nil
	}
	for _, other := range e.units {
		if other == u || other.finished || other.progress == nil {
			continue
		}
		why := problem.Of(reasons.RollingOut, "There is no room for all the new pods, so %s is scaled to zero until %s has rolled out", describe(u.want), describe(other.want))
		switch {
		case other.shortage != nil && u.holdsRoomUnused():
			// The room is about to be free, so the other's lack of it is no failure.
			other.blocked, other.Result.MakingRoom = why, true
			return why
		case other.shortage != nil && other.progress.Yielding, u.wasParked():
			return why
		}
	}
	return nil
}

func (u *unit) holdsRoomUnused() bool { return u.Unused && slices.ContainsFunc(u.pods, placed) }

// startsOver returns why all of a LeaderWorkerSet's groups must go, or nil. None is ready, and those of an earlier edit have
// the room. A LeaderWorkerSet would replace them only after a group with a higher index, which has none.
func (u *unit) startsOver() *problem.Problem {
	dispensable := serving(u.old) > 0 || (u.progress != nil && u.progress.AtOnce)
	if _, isSet := u.want.(groupSet); !isSet || u.changes || !u.noneReady() || !dispensable {
		return nil
	}
	inTheWay := func(pod corev1.Pod) bool { return u.isOld(pod) && placed(pod) && !terminating(pod) }
	begins := u.shortage != nil && slices.ContainsFunc(u.pods, inTheWay)
	continues := u.wasParked() && slices.ContainsFunc(u.pods, placed)
	if !begins && !continues {
		return nil
	}
	return problem.Of(reasons.RollingOut, "%s is scaled to zero until the groups of an earlier edit have gone, because the new ones need their room", describe(u.want))
}

func (u *unit) wasParked() bool {
	was := progressOf(u.live)
	return was != nil && was.Replicas != nil && replicasOf(u.live) == 0
}

// scaleToZero records the replicas, which begin gives back in the first reconcile that does not come here.
func (e *engine) scaleToZero(u *unit, why *problem.Problem) {
	if u.progress == nil {
		u.progress = &progress{Since: e.now()}
	}
	if u.wasParked() {
		u.progress.Since = progressOf(u.live).Since
	}
	u.progress.Replicas, *u.want.replicaField() = new(u.replicas()), new(int32(0))
	u.Result.Parked, u.finished, u.blocked = true, false, why
}
