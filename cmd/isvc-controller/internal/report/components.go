package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/status"
)

// Readiness says which components are ready, by name.
func Readiness(o *plan.Observed) map[string]bool {
	ready := map[string]bool{}
	if o.Service == nil {
		return ready
	}
	for _, c := range o.Service.Components {
		if c.Canary == nil {
			ready[c.Name] = componentCondition(o, c, workloadsOf(o, c, nil)).Status == metav1.ConditionTrue
		} else {
			ready[c.Name] = o.HasReadyPod(c.Name)
		}
	}
	return ready
}

// workloadsOf evaluates a component's Deployment, and then that of its workers if it has any.
// Steps may be nil.
func workloadsOf(o *plan.Observed, c *isvc.Component, steps map[string]rolling.Result) (workloads []health.Workload) {
	for _, name := range c.Workloads() {
		w, replicas := health.Workload{Kind: "Deployment", Name: name, Current: true}, health.Independent
		if name != c.Name {
			if o.ServesFromOneNode(c) {
				continue
			}
			replicas = health.Cooperating
		}
		if d := o.Deployment(name); d != nil {
			// A pod's recovery does not enqueue the service, so a complete Deployment overrules the cached pods.
			if w = health.Deployment(d, replicas); !w.Complete {
				w = health.Deployment(d, replicas, o.PodsOf(name)...)
			}
			if w = steps[name].Health(w).WithObstacle(o.Obstacles[name]); o.HPA(name) != nil {
				w = w.UnderHPA()
			}
			w = o.Activators().For(name).Health(w)
		}
		workloads = append(workloads, w)
	}
	return workloads
}

// workloads is workloadsOf, with what the plan knows.
func (r *reporter) workloads(c *isvc.Component) []health.Workload {
	workloads := workloadsOf(r.Observed, c, r.steps())
	for i, w := range workloads {
		workloads[i] = r.downloads().Health(w)
	}
	return workloads
}

func (r *reporter) downloads() modelcache.Plan { return cmp.Or(r.Plan, &plan.Plan{}).Downloads }

func (r *reporter) reportComponents() {
	var all, serving, failedCanaries []health.Workload
	for _, c := range r.Service.Components {
		workloads := r.workloads(c)
		condition := componentCondition(r.Observed, c, workloads)
		if step := r.steps()[c.Name]; step.Front != nil && step.FrontReady > 0 {
			condition = api.Condition{Type: condition.Type, Status: metav1.ConditionTrue, Reason: reasons.MinimumReplicasAvailable}
		}
		if condition.Status != metav1.ConditionTrue && r.isJoining(c) {
			r.joining = append(r.joining, c.Type)
		} else if c.Canary == nil {
			r.set(health.Steady(r.previous(condition.Type), condition))
		}
		if all = append(all, workloads...); condition.Status == metav1.ConditionTrue {
			serving = append(serving, workloads...)
		} else if w := workloads[0]; c.Canary != nil && w.State() == health.Failed && status.IsTrue(r.conditions, PredictorReady) {
			// The stable predictor has its requests meanwhile. A deadline that has passed may be that of an earlier edit.
			w.Serving, w.Overdue = true, false
			failedCanaries = append(failedCanaries, w)
		}
	}
	for _, notice := range r.Activators().Notices(r.Previous.Conditions, all...) {
		r.set(notice)
	}
	if degraded := health.Degraded(WorkloadDegraded, r.previous(WorkloadDegraded), append(serving, failedCanaries...)...); degraded != nil {
		r.set(*degraded)
	}
}

func componentCondition(o *plan.Observed, c *isvc.Component, workloads []health.Workload) api.Condition {
	conditionType := conditionOf(c.Type)
	condition := workloadCondition(conditionType, workloads[0])
	if len(workloads) > 1 {
		condition = join(condition, workloadCondition(conditionType, workloads[1]))
	}
	if condition.Status != metav1.ConditionTrue || !slices.ContainsFunc(workloads, func(w health.Workload) bool { return !w.Current }) {
		return condition
	}
	// A status about an earlier spec does not show that this one works, and must not make Ready flap.
	if previous := status.Find(o.Previous.Conditions, conditionType); previous != nil && previous.Status == metav1.ConditionTrue {
		return *previous
	}
	return status.Unknown(conditionType, reasons.Progressing, fmt.Sprintf("Deployment %s has not reported on its new spec yet", c.Name))
}

// workloadCondition gives a workload's state the Deployment's own reason, as KServe does.
func workloadCondition(conditionType string, w health.Workload) api.Condition {
	c := w.Reported
	c.Type = conditionType
	switch state := w.State(); {
	case state == health.Failed:
		return status.Failed(conditionType, w.Problem)
	case state != health.Starting && c.Status != metav1.ConditionTrue:
		return api.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reasons.MinimumReplicasAvailable}
	case c.Status == "" || c.Reason == reasons.MinimumReplicasUnavailable:
		// This is the same before and after the Deployment's first report, which therefore costs no write.
		return status.False(conditionType, reasons.MinimumReplicasUnavailable, w.NotReadyMessage())
	}
	return c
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

// canaries returns those of the spec or, while that does not parse, those that were last reported.
func (r *reporter) canaries() (canaries []*isvc.Component) {
	if r.Service != nil {
		return r.Service.Canaries()
	}
	for _, last := range r.Previous.CanaryStatuses {
		canaries = append(canaries, &isvc.Component{
			Name: isvc.NamedPredictor(r.Stored.GetName(), last.Name), Canary: &isvc.Canary{Name: last.Name, Percent: last.TrafficPercent},
		})
	}
	return canaries
}

func (r *reporter) reportCanaries() {
	r.out.CanaryStatuses = nil
	var waiting []string
	for _, c := range r.canaries() {
		ready := r.HasReadyPod(c.Name)
		r.out.CanaryStatuses = append(r.out.CanaryStatuses, v1beta1.CanaryStatus{Name: c.Canary.Name, Ready: ready, TrafficPercent: c.Canary.Percent})
		if !ready {
			waiting = append(waiting, fmt.Sprintf("canary %s gets no traffic: %s", c.Canary.Name, workloadCondition("", r.workloads(c)[0]).Message))
		}
	}
	switch {
	case len(waiting) > 0:
		r.set(status.False(CanaryPredictorReady, "CanariesNotReady", strings.Join(waiting, "; ")))
	case len(r.out.CanaryStatuses) > 0:
		r.set(api.Condition{Type: CanaryPredictorReady, Status: metav1.ConditionTrue, Reason: "AllCanariesReady"})
	}
}

// Unsettled reports whether some pod is starting. A change to its main containers does not enqueue
// the service, so the service has to be reconciled again to learn that one has crashed.
func Unsettled(o *plan.Observed) bool {
	return o.Service != nil && slices.ContainsFunc(o.Service.Components, func(c *isvc.Component) bool {
		return slices.ContainsFunc(c.Workloads(), func(name string) bool {
			d := o.Deployment(name)
			return d != nil && !health.Deployment(d, health.Independent).Complete && (d.Status.Replicas > 0 || len(o.PodsOf(name)) > 0)
		})
	})
}
