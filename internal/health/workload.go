// Package health evaluates a Deployment or a LeaderWorkerSet, and says why its pods are not ready.
// Every controller uses it, so all kinds and components follow the same rules. It is pure.
//
// Its messages stay the same from one restart of a container to the next, so that a crash loop does
// not cause a stream of status writes.
package health

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/problem"
)

// State sums up a workload.
type State string

// The states.
const (
	// Starting means that no pod serves yet, and nothing is known to be wrong.
	Starting State = "Starting"
	// Ready means that every wanted pod runs the current template and is ready.
	Ready State = "Ready"
	// RollingOut means that some pods serve while others are added or replaced.
	RollingOut State = "RollingOut"
	// Stalled means that some pods serve while others fail, or the rollout has passed its deadline.
	Stalled State = "Stalled"
	// Failed means that no pod serves, for a known cause.
	Failed State = "Failed"
	// Idle means that the workload is scaled to zero.
	Idle State = "Idle"
)

// Workload is what is known of a Deployment or a LeaderWorkerSet. Of one that does not exist yet,
// only Kind and Name are known.
type Workload struct {
	Kind, Name string
	// Current is false while the status describes an older generation.
	Current bool
	// HasReadyPod is whether at least one pod, or one group, is available.
	HasReadyPod bool
	// Serving is whether it has enough ready pods to answer requests.
	Serving bool
	// Complete is whether it has all the pods that it wants, updated and ready, and no others.
	Complete     bool
	ScaledToZero bool
	// OldPods is whether pods of an earlier template may still be running.
	OldPods bool
	// Served is whether the status shows that a pod of the current template is or was ready.
	Served bool
	// Problem is why pods fail or cannot be created, or nil.
	Problem *problem.Problem
	// Overdue is whether a Deployment reports that it has passed its progress deadline.
	Overdue bool
	// Reported is the workload's own condition that best explains Serving. It may be zero.
	Reported api.Condition
}

// State returns the workload's state.
func (w Workload) State() State {
	switch {
	case w.ScaledToZero:
		return Idle
	case w.Serving && w.Problem != nil && (w.Overdue || reasons.ClassOf(w.Problem.Reason) != reasons.Waiting):
		return Stalled
	case !w.Serving && w.Problem != nil:
		return Failed
	case w.Complete:
		return Ready
	case w.Serving:
		return RollingOut
	}
	return Starting
}

// Condition returns the workload's readiness as a condition of the service. Previous is the stored
// one, or nil.
func (w Workload) Condition(conditionType string, previous *api.Condition) api.Condition {
	c := api.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reasons.Progressing, Message: w.NotReadyMessage()}
	switch state := w.State(); {
	case !w.Current && previous != nil && previous.Status == metav1.ConditionTrue:
		// Ready does not flap after a spec change. Its old observedGeneration keeps `kubectl wait` waiting.
		return *previous
	case state == Failed:
		c.Reason, c.Message = w.Problem.Reason, w.Problem.Message
	case !w.Current:
	case state != Starting:
		return api.Condition{Type: conditionType, Status: metav1.ConditionTrue}
	case w.Reported.Status == metav1.ConditionFalse:
		c.Reason, c.Message = cmp.Or(w.Reported.Reason, c.Reason), c.Message+detail(w.Reported.Message)
	}
	return Steady(previous, c)
}

// NotReadyMessage describes a workload that is starting.
func (w Workload) NotReadyMessage() string {
	return fmt.Sprintf("%s %s does not have enough ready pods yet", w.Kind, w.Name)
}

// Degraded returns the notice about the first workload that is Stalled, or nil. Previous is the
// stored notice, or nil.
func Degraded(conditionType string, previous *api.Condition, workloads ...Workload) *api.Condition {
	var kept *api.Condition
	for _, w := range workloads {
		if w.State() == Stalled {
			return new(Steady(previous, api.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: w.Problem.Reason, Message: w.Problem.Message}))
		}
		if w.Serving && !w.Current {
			// An autoscaler changes the generation too, and must not make the notice come and go.
			kept = previous
		}
	}
	return kept
}

// Current reports whether a status describes the latest spec. One without a generation counts as current.
func Current(observedGeneration, generation int64) bool {
	return observedGeneration == 0 || observedGeneration >= generation
}

// UpdatedPodIsReady reports whether more replicas are ready than older templates can account for.
func UpdatedPodIsReady(replicas, updated, ready int32) bool { return ready > max(replicas-updated, 0) }

// named puts the workload's name before a problem, which may be nil. It adds no colon, because
// Steady takes what follows the first colon for a quotation.
func (w Workload) named(p *problem.Problem) *problem.Problem {
	if p == nil {
		return nil
	}
	return problem.Of(p.Reason, "In %s %s, %s", w.Kind, w.Name, p.Message)
}
