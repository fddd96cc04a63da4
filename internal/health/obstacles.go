package health

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

// WithObstacle adds a problem with one of the workload's inputs, which may be nil. While pods serve, it
// makes the workload Stalled, and otherwise Failed. A failure that the pods show is the surer cause, and stays.
func (w Workload) WithObstacle(p *problem.Problem) Workload {
	onlyWaits := w.Problem == nil || slices.Contains([]string{reasons.ProgressDeadlineExceeded, reasons.SchedulingGated}, w.Problem.Reason)
	if p != nil && onlyWaits {
		w.Problem = w.named(p)
	}
	return w
}

// UnderHPA is for a workload that a HorizontalPodAutoscaler scales. With zero replicas it is then not
// Idle but Failed, because the autoscaler takes zero to mean that it is turned off.
func (w Workload) UnderHPA() Workload {
	if w.ScaledToZero {
		w.ScaledToZero, w.Serving, w.Complete = false, false, false
		w.Problem = problem.Of(reasons.AutoscalerInactive,
			"%s %s was scaled to zero, and its HorizontalPodAutoscaler does not scale up from zero; scale it to 1, or stop the service", w.Kind, w.Name)
	}
	return w
}

// claimCause matches the scheduler's messages about a claim that is missing or not bound.
var claimCause = regexp.MustCompile(`(?i)persistentvolumeclaim|resourceclaim`)

// unscheduled returns why the scheduler has not placed a pod, or nil.
func unscheduled(pod *corev1.Pod) *problem.Problem {
	if len(pod.Spec.SchedulingGates) > 0 {
		var gates []string
		for _, gate := range pod.Spec.SchedulingGates {
			gates = append(gates, gate.Name)
		}
		return problem.Of(reasons.SchedulingGated, "a pod is held by the scheduling gate %s; see the controller that owns the gate", strings.Join(gates, " and "))
	}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type != corev1.PodScheduled || c.Status != corev1.ConditionFalse:
		case c.Reason == corev1.PodReasonUnschedulable && claimCause.MatchString(c.Message):
			return problem.Of(reasons.Unschedulable, "a pod waits for a claim; create the claim, or see its events: %s", schedulingCauses(c.Message))
		case c.Reason == corev1.PodReasonUnschedulable:
			return problem.Of(reasons.Unschedulable, "no node can take a pod; free or add capacity, or change what the pod requests: %s", schedulingCauses(c.Message))
		case c.Reason == corev1.PodReasonSchedulerError:
			return problem.Of(reasons.Unschedulable, "the scheduler fails to place a pod: %s", scrub(c.Message))
		}
	}
	return nil
}
