package rolling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// underway has the same message from a service's creation until its pods are ready, so it causes no status write.
var underway = problem.Of(reasons.RollingOut, "The pods of the current spec are not all ready yet")

// evaluate finds whether all of a unit's pods run the wanted templates.
func (e *engine) evaluate(u *unit) {
	state := u.state(e.Rejections)
	switch {
	case u.live == nil:
		u.finished = u.replicas() == 0
	case u.changes, u.adopting, state.OldPods, len(u.old) > 0 && u.replicas() > replicasOf(u.live):
	case state.ScaledToZero:
		u.finished = u.progress == nil || u.replicas() == 0
	case u.progress == nil, state.Complete, u.Elects && state.HasReadyPod:
		u.finished = u.served()
	default:
		// Replicas that were added meanwhile, and have no room, do not hold a rollout open.
		total, ready := u.live.counts(u.pods)
		full := u.shortage != nil && total <= u.replicas() && !slices.ContainsFunc(u.pods, terminating)
		u.finished = u.served() && full && ready >= max(u.progress.Ready, 1) && u.tookOver()
	}
	u.finished = u.finished && e.droppedMayGo()
}

// finish stores each unit's progress. One whose pods all run the wanted templates makes no more room.
func (e *engine) finish() {
	for _, u := range e.units {
		if u.progress != nil && u.finished && !e.keepsPredecessors() && !u.Result.Parked {
			u.progress.Floor, u.progress.Keep, u.progress.Restored = nil, nil, e.rolledBack()
			if u.live != nil && replicasOf(u.live) > 0 {
				// It has been started by someone else, whose count now applies.
				u.progress.Replicas = nil
			}
			if u.progress.Revision == 0 {
				u.progress = nil
			}
		}
		cmp.Or(u.progress, u.past).store(u.want)
		if d, ok := u.want.(deployment); ok {
			d.Spec.ProgressDeadlineSeconds = new(int32(e.deadline(u) / time.Second))
		}
	}
}

// report derives the condition, and closes the latest revision once it has rolled out.
func (e *engine) report() {
	done := !slices.ContainsFunc(e.units, func(u *unit) bool { return !u.finished })
	restored := slices.ContainsFunc(e.units, func(u *unit) bool { return u.record.RolledBack && !u.Result.Held })
	switch {
	case e.rolledBack():
		e.plan.Condition = e.rollbackCondition(e.latest().Reason + ": " + e.latest().Message)
	case restored:
		e.plan.Condition = e.rollbackCondition("its revision has been deleted")
	case done:
		e.plan.Condition = api.Condition{Type: history.Condition, Status: metav1.ConditionTrue, Reason: reasons.RolloutComplete}
		// While an edit cannot be rendered, the revision has its generation and not its pods.
		if e.outcomeIs(history.RollingOut) && !slices.ContainsFunc(e.units, func(u *unit) bool { return u.Outcome.Waiting }) {
			e.latest().Outcome = history.RolledOut
		}
	case e.onlyLagging() && e.Previous != nil:
		// An autoscaler changes a workload's generation too, and must not make the condition flap.
		e.plan.Condition = *e.Previous
	default:
		e.plan.Condition = health.Steady(e.Previous, status.Failed(history.Condition, e.obstacle()))
	}
	for _, u := range e.units {
		// After the deadline, a pod without room is a failure like any other.
		u.Result.MakingRoom = u.Result.MakingRoom && (u.progress == nil || !e.overdue(u))
	}
	e.plan.Settled, e.plan.Offer = done && !e.plan.Replacing, e.Offer

	if latest := e.latest(); latest != nil && latest.Outcome != history.RolledOut {
		e.plan.ReadyGeneration = latest.Before.Generation
		if max(latest.Generation, latest.Before.Generation) > e.Service.GetGeneration() {
			// The service has been restored from a backup, and counts from 1 again.
			e.plan.ReadyGeneration = min(e.plan.ReadyGeneration, GenerationBefore(e.Service))
		}
		if u := e.units[0]; e.rolledBack() && u.waits != nil {
			e.plan.Offer = latest.Or(e.Offer)
		} else if u.Result.Held || u.Result.Front != nil || (!u.served() && u.ready() > 0) {
			e.plan.Offer = latest.Before.Or(e.Reported).Or(e.Offer)
		}
	}
}

func (e *engine) rollbackCondition(cause string) api.Condition {
	state := "The new pods failed, so the last ones that served were restored"
	if i := slices.IndexFunc(e.units, func(u *unit) bool { return u.waits != nil }); i >= 0 {
		state = "The new pods failed, and the last ones that served are not all restored yet. " + e.units[i].waits.Message
	}
	return status.False(history.Condition, reasons.RolledBack, state+
		". Edit the service, or set the annotation "+names.RolloutAnnotation+" to a new value to try again. The cause was "+cause)
}

// onlyLagging reports whether nothing is known to roll, and a workload's status is merely behind.
func (e *engine) onlyLagging() bool {
	return !slices.ContainsFunc(e.units, func(u *unit) bool {
		return !u.finished && (u.changes || u.progress != nil || u.state(nil).Current)
	})
}

// obstacle returns the first failure among the units, or else what they wait for.
func (e *engine) obstacle() *problem.Problem {
	waiting := underway
	for _, u := range e.units {
		switch p := e.obstacleOf(u); {
		case p == nil:
		case reasons.ClassOf(p.Reason) != reasons.Waiting:
			return p
		case waiting == underway:
			waiting = p
		}
	}
	return waiting
}

func (e *engine) obstacleOf(u *unit) *problem.Problem {
	switch {
	case u.finished, u.adopting:
		return nil
	case u.blocked != nil:
		return cmp.Or(e.lastCrash(u), u.blocked)
	case u.Waits != nil, u.waits != nil && (u.shortage == nil || u.waits.Reason != reasons.RollingOut):
		return cmp.Or(u.Waits, u.waits)
	case u.changes:
		return nil
	case u.Result.MakingRoom && !u.progress.Yielding && len(u.old)+len(e.dropped) == 0 && u.progress.Ready == 0:
		return nil
	case u.Result.MakingRoom && !u.progress.Yielding:
		wait := fmt.Sprintf("A new pod of %s has no room. If it has none after %s, an old pod is stopped first", describe(u.want), e.Settings.SurgeWait)
		if u.Consent.Field != "" {
			wait += ". To skip that wait, set " + u.consent()
		}
		return problem.Of(reasons.RollingOut, "%s: %s", wait, u.shortage.cause)
	}
	state := u.state(e.Rejections)
	if u.Result.MakingRoom {
		state.Problem = u.live.health(slices.DeleteFunc(u.newPods(), unscheduled), nil).Problem
	}
	switch p := state.Problem; {
	case p != nil && reasons.ClassOf(p.Reason) == reasons.Waiting && u.progress != nil && e.overdue(u):
		return problem.Of(reasons.ProgressDeadlineExceeded, "%s. %s", e.pastDeadline(u).Message, p.Message)
	case p != nil && p.Reason != reasons.ProgressDeadlineExceeded && (!u.Result.MakingRoom || p.Reason != reasons.QuotaExceeded):
		return p
	case e.lastCrash(u) != nil:
		return e.lastCrash(u)
	case u.progress == nil:
		return p
	case e.overdue(u):
		return e.pastDeadline(u)
	}
	return nil
}

func unscheduled(pod corev1.Pod) bool {
	return health.PodCondition(&pod, corev1.PodScheduled).Status == corev1.ConditionFalse
}

// lastCrash returns the reported cause of a group's crash loop, or nil. Its pods show that only for a moment before they are replaced.
func (e *engine) lastCrash(u *unit) *problem.Problem {
	_, isGroup := u.want.(groupSet)
	c := e.Previous
	if isGroup && !u.served() && c != nil && health.IsExit(c.Reason) && c.ObservedGeneration == e.Service.GetGeneration() {
		return &problem.Problem{Reason: c.Reason, Message: c.Message}
	}
	return nil
}

// overdue reports whether a rollout has made no progress for its deadline.
func (e *engine) overdue(u *unit) bool {
	last := u.progress.Since
	if p := u.progress; !p.Yielding && p.Floor == nil && !e.loweredPredecessors() {
		// While a wait for room costs nothing, the time begins when the first new pod has a node.
		fresh := slices.DeleteFunc(u.newPods(), func(pod corev1.Pod) bool { return !placed(pod) })
		if len(fresh) == 0 && e.shortageOf(u) != nil {
			return false
		} else if len(fresh) > 0 {
			last = later(last, placedAt(slices.MinFunc(fresh, func(a, b corev1.Pod) int { return placedAt(a).Compare(placedAt(b)) })))
		}
	}
	if d, ok := u.live.(deployment); ok {
		c := health.DeploymentCondition(d.Deployment, appsv1.DeploymentProgressing)
		if c.Reason == reasons.ProgressDeadlineExceeded && u.state(nil).Current && !c.LastUpdateTime.Time.Before(last) {
			return true
		}
	}
	for _, pod := range u.newPods() {
		// Once the templates have served, each new pod is a step forward, and so is its finding a node.
		if u.served() {
			last = later(last, placedAt(pod))
		}
	}
	return e.passed(last.Add(e.deadline(u)))
}

// stalls returns a wait that may end by itself. It counts as blocked once no pod has become ready for the deadline.
func (e *engine) stalls(u *unit, format string, args ...any) *problem.Problem {
	var since time.Time
	if !u.changes {
		since = u.progress.Since
	}
	for _, pod := range u.pods {
		if health.PodReady(&pod) {
			since = later(since, health.PodConditionSince(&pod, corev1.PodReady))
		}
	}
	if e.passed(since.Add(e.deadline(u))) {
		return problem.Of(reasons.RolloutBlocked, format, args...)
	}
	return problem.Of(reasons.RollingOut, format, args...)
}

func placedAt(pod corev1.Pod) time.Time { return health.PodConditionSince(&pod, corev1.PodScheduled) }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (e *engine) pastDeadline(u *unit) *problem.Problem {
	p := problem.Of(reasons.ProgressDeadlineExceeded, "The new pods of %s did not become ready within %s; see their logs and events", describe(u.want), e.deadline(u))
	if s := e.shortageOf(u); s != nil {
		p.Message += ": " + s.cause
	}
	return p
}

// Report returns RolledOut after the writes. Plan is nil if nothing could be rendered, and failure is the
// problem that keeps the spec from its pods, if there is one. It returns nil if there is nothing to say yet.
func Report(plan *Plan, failure error, stopped bool, previous *api.Condition) *api.Condition {
	switch p := problem.From(failure); {
	case stopped:
		return new(status.Stopped(history.Condition))
	case p != nil && (plan == nil || plan.Condition.Reason != reasons.RolledBack):
		return new(status.Failed(history.Condition, p))
	case plan != nil:
		return new(plan.Condition)
	case previous != nil:
		return new(*previous)
	}
	return nil
}

// GenerationBefore is the latest that can have rolled out if a service's present generation has not. The first has none before it.
func GenerationBefore(service metav1.Object) int64 { return max(service.GetGeneration()-1, 1) }

// HoldGeneration gives the conditions that Ready is derived from a Plan.ReadyGeneration, if that is not zero. It does
// nothing if one of them is not True: Ready is then False, and that is about the present generation.
func HoldGeneration(conditions []api.Condition, readiness []string, generation int64) {
	counts := func(c api.Condition) bool { return slices.Contains(readiness, c.Type) }
	if generation == 0 || slices.ContainsFunc(conditions, func(c api.Condition) bool { return counts(c) && c.Status != metav1.ConditionTrue }) {
		return
	}
	for i, c := range conditions {
		if counts(c) {
			conditions[i].ObservedGeneration = generation
		}
	}
}
