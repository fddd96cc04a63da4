package workload

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/diagnose"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// running is what a Deployment and a LeaderWorkerSet both say of themselves.
type running struct {
	ref      v1alpha2.ObservedWorkload
	replicas int32
	selector string
	// current is false while the status is about an older generation.
	current   bool
	available bool
	// fault is what is known to be wrong, and waiting is the workload's own word when nothing is.
	fault, waiting *problem.Problem
}

func (o *Observed) liveWorkload(s slot) *running {
	name := names.Child(o.Stored.GetName(), s.suffix)
	if !s.multiNode {
		if d := children.Get[appsv1.Deployment](o.Children, name); d != nil {
			return runningDeployment(d, o.podsOf(s))
		}
	} else if set := children.Get[lwsv1.LeaderWorkerSet](o.Children, name); set != nil {
		return runningGroups(s, set, o.podsOf(s), o.Refusals)
	}
	return nil
}

func runningDeployment(d *appsv1.Deployment, pods []corev1.Pod) *running {
	available := diagnose.DeploymentCondition(d, appsv1.DeploymentAvailable)
	w := &running{
		ref:       v1alpha2.ObservedWorkload{APIGroup: appsv1.GroupName, Kind: "Deployment", Name: d.Name, ReadyReplicas: ptr.To(d.Status.AvailableReplicas)},
		replicas:  d.Status.Replicas,
		selector:  metav1.FormatLabelSelector(d.Spec.Selector),
		current:   diagnose.Current(d.Status.ObservedGeneration, d.Generation),
		available: diagnose.Available(d),
		fault:     diagnose.Deployment(d, pods),
	}
	if available.Status == corev1.ConditionFalse && available.Reason != "" {
		w.waiting = &problem.Problem{Reason: available.Reason, Message: available.Message}
	}
	return w
}

func (r reporter) reportWorkload(s slot) {
	live := r.liveWorkload(s)
	if s.multiNode && live != nil && !live.available {
		live.fault = r.lastingFault(s, live.fault)
	}
	r.set(r.workloadCondition(s, live))
	switch {
	case live == nil:
		return
	case s.prefill:
		r.out.Workloads.Prefill = &live.ref
	default:
		r.out.Workloads.Primary, r.out.Replicas, r.out.Selector = &live.ref, &live.replicas, live.selector
	}
	// Old pods keep a workload available while those of a bad edit fail.
	if fault := cmp.Or(live.fault, r.Unmounted[s]); fault != nil && status.IsTrue(r.out.Conditions, s.condition) && !status.IsTrue(r.out.Conditions, llmstatus.WorkloadDegraded) {
		degraded := status.Notice(llmstatus.WorkloadDegraded, fault.Reason, fault.Message)
		r.set(diagnose.Steady(r.previous(llmstatus.WorkloadDegraded), degraded))
	}
}

func (r reporter) workloadCondition(s slot, live *running) api.Condition {
	format := "Deployment %s has no ready pods yet"
	if s.multiNode {
		format = "LeaderWorkerSet %s is waiting for a group to be ready"
	}
	progressing := status.False(s.condition, status.ReasonProgressing, fmt.Sprintf(format, names.Child(r.Stored.GetName(), s.suffix)))
	if live == nil {
		return progressing
	}
	previous := r.previous(s.condition)
	switch fault := cmp.Or(live.fault, r.Unmounted[s]); {
	case !live.current && previous != nil && previous.Status == metav1.ConditionTrue:
		// An edit must not make Ready flap. The old generation tells `kubectl wait` to go on waiting.
		return *previous
	case live.current && live.available:
		return status.True(s.condition)
	case fault != nil:
		return diagnose.Steady(previous, status.Failed(s.condition, fault))
	case live.current && live.waiting != nil:
		return status.Failed(s.condition, live.waiting)
	}
	return progressing
}

func (r reporter) scalerCondition(s slot, keda bool) api.Condition {
	conditionType := s.scalingCondition()
	for _, w := range ptr.Deref(r.plan, Plan{}).workloads {
		if w.slot == s && w.scalerFault != nil {
			return status.Failed(conditionType, problem.From(w.scalerFault))
		}
	}
	switch live := r.liveScaler(s).(type) {
	case *autoscalingv2.HorizontalPodAutoscaler:
		if previous := r.previous(conditionType); previous != nil && previous.Status == metav1.ConditionTrue &&
			!diagnose.Current(ptr.Deref(live.Status.ObservedGeneration, 0), live.Generation) {
			return *previous
		}
		return hpaCondition(conditionType, live.Status.Conditions)
	case *unstructured.Unstructured:
		return scaledObjectCondition(conditionType, status.Of[api.Status](live).Conditions)
	}
	if keda {
		return scaledObjectCondition(conditionType, nil)
	}
	return hpaCondition(conditionType, nil)
}

func hpaCondition(conditionType string, conditions []autoscalingv2.HorizontalPodAutoscalerCondition) api.Condition {
	verdict := status.False(conditionType, "HPAProgressing", "the HorizontalPodAutoscaler has not reported yet")
	for _, c := range conditions {
		switch {
		case c.Type != autoscalingv2.AbleToScale && c.Type != autoscalingv2.ScalingActive:
		case c.Status == corev1.ConditionFalse:
			return status.False(conditionType, c.Reason, c.Message)
		case c.Status == corev1.ConditionTrue:
			verdict = status.True(conditionType)
		}
	}
	return verdict
}

func scaledObjectCondition(conditionType string, conditions []api.Condition) api.Condition {
	switch ready := ptr.Deref(status.Find(conditions, status.Ready), api.Condition{}); ready.Status {
	case metav1.ConditionTrue:
		return status.True(conditionType)
	case metav1.ConditionFalse:
		return status.False(conditionType, cmp.Or(ready.Reason, "ScaledObjectProgressing"), ready.Message)
	default:
		return status.False(conditionType, "ScaledObjectProgressing", "KEDA has not reported on the ScaledObject yet; if this lasts, check that KEDA is running")
	}
}
