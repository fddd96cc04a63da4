package rolling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

// rollBack records the failure of the latest revision, and gives every workload its last templates that
// served. The record is written first, so the workloads go back together even if the controller dies between them.
func (e *engine) rollBack() {
	if e.outcomeIs(history.RollingOut) {
		if cause := e.costlyFailure(); cause != nil {
			e.latest().Result = history.Result{Outcome: history.RolledBack, Reason: cause.Reason, Message: cause.Message, Failed: e.failedInputs()}
		}
	}
	if !e.rolledBack() {
		return
	}
	for _, u := range e.units {
		_, involved := e.latest().Failed[u.want.GetName()]
		fallback, known := e.latest().Fallback[u.want.GetName()]
		switch {
		case !involved:
		case u.record.RolledBack:
			u.Result.Held, u.Outcome.Pending = true, nil
		case known && u.use(fallback, true):
			e.restore(u)
		default:
			u.Result.Parked = len(u.old) > 0 || u.Auxiliary
		}
	}
}

func (e *engine) restore(u *unit) {
	u.Result.Held, u.Outcome.Proven = true, u.record.Stored
	if u.live == nil {
		return
	}
	e.restart(u)
	if ready := u.ready(); u.progress.Floor == nil && ready < min(u.progress.Ready, u.replicas()) {
		// A pod that failed has taken the room of an old one, and must go before that can come back.
		u.progress.Floor = &ready
	}
}

// costlyFailure returns why templates that have never served fail, if they have cost capacity that a rollback would restore.
func (e *engine) costlyFailure() *problem.Problem {
	lowered := e.loweredPredecessors()
	for _, u := range e.units {
		if u.changes || u.progress == nil || u.served() || e.oldGroupRejected(u) != nil {
			continue
		}
		fallback, known := e.latest().Fallback[u.want.GetName()]
		restorable := known && !fallback.Same(history.TemplatesOf(u.record))
		if !lowered && (!restorable || u.ready() >= min(u.progress.Ready, u.replicas())) {
			continue
		}
		if cause := e.lastingFailure(u); cause != nil {
			return cause
		}
		if e.overdue(u) {
			return e.pastDeadline(u)
		}
	}
	return nil
}

// lastingFailure returns a failure of the new pods that more time would not fix.
func (e *engine) lastingFailure(u *unit) *problem.Problem {
	var failed []corev1.Pod
	for _, pod := range u.newPods() {
		if e.keepsFailing(u, pod) {
			pod.DeletionTimestamp = nil
			failed = append(failed, pod)
		}
	}
	if len(failed) > 0 {
		return u.live.health(failed, nil).Problem
	}
	if _, isDeployment := u.want.(deployment); isDeployment && len(u.newPods()) > 0 {
		// The new template is accepted, and a Deployment reports its old ReplicaSets' rejections too.
		return nil
	}
	if p := u.state(u.recent(e.Rejections)).Problem; p != nil && p.Reason == reasons.PodsRefused {
		return p
	}
	return nil
}

// keepsFailing gives a container that has exited a second try.
func (e *engine) keepsFailing(u *unit, pod corev1.Pod) bool {
	cause := health.Pod(&pod)
	if cause == nil {
		return false
	}
	restarted, again := false, false
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		backingOff := c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
		restarted = restarted || c.RestartCount > 0
		again = again || backingOff || c.RestartCount > 1
	}
	if _, isGroup := u.want.(groupSet); isGroup && restarted && !again {
		// A LeaderWorkerSet replaces a group at its first restart, so the second try is another pod's.
		if u.progress.Crashed.IsZero() {
			u.progress.Crashed = e.now()
		}
		return health.IsExit(cause.Reason) && pod.CreationTimestamp.After(u.progress.Crashed)
	}
	if health.IsExit(cause.Reason) && !again {
		// A second exit has the same cause, and so enqueues nothing.
		e.passed(e.Now.Add(poll))
	}
	atOnce := slices.Contains([]string{reasons.OutOfMemory, reasons.ImagePullFailed, reasons.ContainerConfigError}, cause.Reason)
	return !terminating(pod) && (atOnce || (again && health.IsExit(cause.Reason)))
}

// failedInputs hashes what the user asked of each workload that the latest revision changes.
func (e *engine) failedInputs() map[string]string {
	failed := map[string]string{}
	for _, u := range e.units {
		name := u.want.GetName()
		if fallback, known := e.latest().Fallback[name]; !known || !fallback.Same(history.TemplatesOf(u.record)) {
			failed[name] = u.inputs()
		}
	}
	return failed
}

func (u *unit) inputs() string {
	return pin.HashInputs(u.record.Inputs, u.record.Metadata, u.record.Rollout)
}

// retried reports whether someone has asked for something since a revision was rolled back: with an
// edit, with the rollout annotation, or by resuming a service whose restored pods were those of other workloads.
func (e *engine) retried(failed *history.Revision) bool {
	first := e.units[0]
	_, involved := failed.Failed[first.want.GetName()]
	if _, restorable := failed.Fallback[first.want.GetName()]; involved && !restorable && first.live == nil && len(first.old) == 0 {
		return true
	}
	return len(e.units) != len(failed.Workloads) || slices.ContainsFunc(e.units, func(u *unit) bool {
		name := u.want.GetName()
		inputs, involved := failed.Failed[name]
		asked, known := failed.Workloads[name]
		switch {
		case !known:
			return true
		case u.record.RolledBack:
			return false
		case !involved:
			return u.changes && u.live != nil
		}
		// The platform may have undone the update that failed.
		undone := failed.Fallback[name].Same(history.TemplatesOf(u.record)) && !asked.Same(failed.Fallback[name])
		return inputs != u.inputs() || undone
	})
}

// NotScaled is the note about the autoscaling settings in a field, for a workload that is Parked.
func NotScaled(field string) string {
	return field + " asks for autoscaling, but the number of replicas stays fixed while the edit is rolled back; fix the spec, or undo the edit"
}
