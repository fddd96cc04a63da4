package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/diagnose"
	"github.com/quartet-serving/quartet/shared/status"
)

// Starting is the reason on a component that has no fault and no ready pod yet. It is what the
// Deployment controller says in that state, so its first report costs no write of ours.
const Starting = "MinimumReplicasUnavailable"

// Readiness says which components are ready, by name.
func Readiness(o *plan.Observed) map[string]bool {
	ready := map[string]bool{}
	if o.Service == nil {
		return ready
	}
	for _, c := range o.Service.Components {
		if c.Canary == nil {
			ready[c.Name] = componentCondition(o, c).Status == metav1.ConditionTrue
		} else if d := o.Deployment(c.Name); d != nil {
			ready[c.Name] = d.Status.AvailableReplicas > 0
		}
	}
	return ready
}

func (r *reporter) reportComponents() {
	for _, c := range r.Service.Stable() {
		condition := componentCondition(r.Observed, c)
		r.set(diagnose.Steady(r.previous(condition.Type), condition))
		for _, name := range c.Workloads() {
			d := r.Deployment(name)
			if d == nil || condition.Status != metav1.ConditionTrue || status.Find(r.conditions, WorkloadDegraded) != nil {
				continue
			}
			// Old pods serve on, so nothing else would tell of a rollout that is failing.
			if fault := diagnose.Deployment(d, r.PodsOf(name)); fault != nil && !settled(d) {
				r.set(diagnose.Steady(r.previous(WorkloadDegraded), status.Notice(WorkloadDegraded, fault.Reason, name+": "+fault.Message)))
			}
		}
	}
}

func componentCondition(o *plan.Observed, c *isvc.Component) api.Condition {
	conditionType := conditionOf(c.Type)
	var judged []api.Condition
	lags := false
	for _, name := range c.Workloads() {
		d := o.Deployment(name)
		lags = lags || d != nil && !diagnose.Current(d.Status.ObservedGeneration, d.Generation)
		judged = append(judged, judge(conditionType, name, d, o.PodsOf(name)))
	}
	condition := judged[0]
	if len(judged) > 1 {
		condition = join(judged[0], judged[1])
	}
	if !lags || condition.Status != metav1.ConditionTrue {
		return condition
	}
	// What a Deployment said of an earlier spec proves nothing of this one, and is no reason to flap.
	if previous := status.Find(o.Previous.Conditions, conditionType); previous != nil && previous.Status == metav1.ConditionTrue {
		return *previous
	}
	return status.Unknown(conditionType, status.ReasonProgressing, fmt.Sprintf("Deployment %s has not reported on its new spec yet", c.Name))
}

func judge(conditionType, name string, d *appsv1.Deployment, pods []corev1.Pod) api.Condition {
	starting := status.False(conditionType, Starting, fmt.Sprintf("Deployment %s does not have enough ready pods yet", name))
	if d == nil {
		return starting
	}
	failure := diagnose.DeploymentCondition(d, appsv1.DeploymentReplicaFailure)
	available := diagnose.DeploymentCondition(d, appsv1.DeploymentAvailable)
	progressing := diagnose.DeploymentCondition(d, appsv1.DeploymentProgressing)
	from := func(value metav1.ConditionStatus, c appsv1.DeploymentCondition) api.Condition {
		return api.Condition{Type: conditionType, Status: value, Reason: c.Reason, Message: c.Message}
	}

	condition := starting
	switch {
	case failure.Status == corev1.ConditionTrue:
		condition = from(metav1.ConditionFalse, failure)
	case available.Status == corev1.ConditionFalse && available.Reason == Starting:
	case available.Status == corev1.ConditionFalse:
		condition = from(metav1.ConditionFalse, available)
	case progressing.Status == corev1.ConditionFalse:
		condition = from(metav1.ConditionFalse, progressing)
	case available.Status == corev1.ConditionTrue && !diagnose.Available(d):
	case progressing.Status == corev1.ConditionTrue && progressing.Reason == "NewReplicaSetAvailable":
		return from(metav1.ConditionTrue, progressing)
	case available.Status == corev1.ConditionTrue:
		return from(metav1.ConditionTrue, available)
	case progressing.Status == corev1.ConditionTrue:
		condition = from(metav1.ConditionUnknown, progressing)
	}
	if fault := diagnose.Deployment(d, pods); fault != nil {
		return status.Failed(conditionType, fault)
	}
	return condition
}

// join sums up a head and its workers.
func join(head, worker api.Condition) api.Condition {
	const headPrefix, workerPrefix = "predictor-container: ", "worker-container: "
	joined := api.Condition{Type: head.Type, Status: metav1.ConditionUnknown, Reason: head.Reason}
	switch {
	case head.Status == metav1.ConditionFalse || worker.Status == metav1.ConditionFalse:
		joined.Status = metav1.ConditionFalse
	case head.Status == worker.Status:
		joined.Status = head.Status
	}
	if head.Reason != worker.Reason {
		joined.Reason = headPrefix + head.Reason + ", " + workerPrefix + worker.Reason
	}
	if head.Message != "" || worker.Message != "" {
		joined.Message = headPrefix + cmp.Or(head.Message, head.Reason) + ", " + workerPrefix + cmp.Or(worker.Message, worker.Reason)
	}
	return joined
}

func (r *reporter) reportCanaries() {
	r.out.CanaryStatuses = nil
	ready := Readiness(r.Observed)
	var waiting []string
	for _, c := range r.Service.Canaries() {
		r.out.CanaryStatuses = append(r.out.CanaryStatuses, v1beta1.CanaryStatus{Name: c.Canary.Name, Ready: ready[c.Name], TrafficPercent: c.Canary.Percent})
		if !ready[c.Name] {
			waiting = append(waiting, fmt.Sprintf("canary %s gets no traffic: %s", c.Canary.Name, judge("", c.Name, r.Deployment(c.Name), r.PodsOf(c.Name)).Message))
		}
	}
	switch {
	case len(waiting) > 0:
		r.set(status.False(CanaryPredictorReady, "CanariesNotReady", strings.Join(waiting, "; ")))
	case len(r.out.CanaryStatuses) > 0:
		r.set(api.Condition{Type: CanaryPredictorReady, Status: metav1.ConditionTrue, Reason: "AllCanariesReady"})
	}
}

// settled reports whether a Deployment has all the pods that it wants, ready, and no others.
func settled(d *appsv1.Deployment) bool {
	s := d.Status
	return diagnose.Current(s.ObservedGeneration, d.Generation) && s.UnavailableReplicas == 0 &&
		s.UpdatedReplicas == s.Replicas && max(s.ReadyReplicas, s.AvailableReplicas) == s.Replicas && len(s.Conditions) > 0
}

// Unsettled reports whether some pod is on its way up. Its main containers wake nobody, so the
// service has to be looked at again to learn that one has crashed.
func Unsettled(o *plan.Observed) bool {
	return o.Service != nil && slices.ContainsFunc(o.Service.Components, func(c *isvc.Component) bool {
		return slices.ContainsFunc(c.Workloads(), func(name string) bool {
			d := o.Deployment(name)
			return d != nil && !settled(d) && (d.Status.Replicas > 0 || len(o.PodsOf(name)) > 0)
		})
	})
}
