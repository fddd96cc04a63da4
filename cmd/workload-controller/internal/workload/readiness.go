package workload

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// liveWorkload returns a variant's Deployment or LeaderWorkerSet, or nil.
func (o *Observed) liveWorkload(s variant) client.Object {
	name := names.Child(o.Stored.GetName(), s.suffix)
	if d := children.Get[appsv1.Deployment](o.Children, name); d != nil && !s.multiNode {
		return d
	}
	if set := children.Get[lwsv1.LeaderWorkerSet](o.Children, name); set != nil && s.multiNode {
		return set
	}
	return nil
}

// reportWorkload sets a variant's condition and its fields in status, and returns its health.
func (r reporter) reportWorkload(s variant) health.Workload {
	var w health.Workload
	switch live := r.liveWorkload(s).(type) {
	case *appsv1.Deployment:
		w = health.Deployment(live, health.Independent, r.podsOf(s)...)
		r.reportReplicas(s, w, live.Status.Replicas, live.Status.AvailableReplicas, metav1.FormatLabelSelector(live.Spec.Selector))
	case *lwsv1.LeaderWorkerSet:
		w = r.groupHealth(s, live)
		// One pod for each group, as a scaler expects.
		leaders := labels.Set{llm.LabelName: podspec.Serving(live).Labels[llm.LabelName], lwsv1.SetNameLabelKey: live.Name, lwsv1.WorkerIndexLabelKey: "0"}
		r.reportReplicas(s, w, live.Status.Replicas, health.ReadyGroups(live, r.podsOf(s)), leaders.String())
	default:
		w = health.Workload{Kind: "Deployment", Name: names.Child(r.Stored.GetName(), s.suffix)}
		if s.multiNode {
			w.Kind = "LeaderWorkerSet"
		}
		r.set(r.cache().Health(w).Condition(s.condition, nil))
		return w
	}
	w = r.planned(s).rollout.Health(w)
	if _, isHPA := r.liveScaler(s).(*autoscalingv2.HorizontalPodAutoscaler); isHPA {
		w = w.UnderHPA()
	}
	// What blocks the template of a workload that serves is in a notice of its own.
	if blocked := r.planned(s).blocked; blocked == nil {
		w = w.WithObstacle(cmp.Or(r.Absent[s], problem.From(r.BadInputs[s])))
	} else if w = w.WithObstacle(r.Absent[s]); !w.Serving {
		w = w.WithObstacle(problem.From(blocked))
	}
	w = r.cache().Health(r.activators().For(w.Name).Health(w))
	r.set(w.Condition(s.condition, r.previous(s.condition)))
	return w
}

func (r reporter) cache() modelcache.Plan { return ptr.Deref(r.plan, Plan{}).Cache }

// planned returns a variant's part of the plan, which is zero if there is none.
func (r reporter) planned(s variant) planned {
	for _, w := range ptr.Deref(r.plan, Plan{}).workloads {
		if w.variant == s {
			return w
		}
	}
	return planned{}
}

func (r reporter) reportReplicas(s variant, w health.Workload, replicas, ready int32, selector string) {
	r.setWorkload(s, w.Name, ready)
	if !s.prefill {
		r.out.Replicas, r.out.Selector = &replicas, selector
	}
}

func (r reporter) setWorkload(s variant, name string, ready int32) {
	ref := &v1alpha2.ObservedWorkload{APIGroup: appsv1.GroupName, Kind: s.target(name).Kind, Name: name, ReadyReplicas: &ready}
	if s.multiNode {
		ref.APIGroup = lwsv1.GroupVersion.Group
	}
	if s.prefill {
		r.out.Workloads.Prefill = ref
	} else {
		r.out.Workloads.Primary = ref
	}
}

func (r reporter) scalerCondition(s variant, keda bool) api.Condition {
	conditionType := s.scalingCondition()
	if err := r.planned(s).scalerErr; err != nil {
		return status.Failed(conditionType, problem.From(err))
	}
	switch live := r.liveScaler(s).(type) {
	case *autoscalingv2.HorizontalPodAutoscaler:
		if previous := r.previous(conditionType); previous != nil && previous.Status == metav1.ConditionTrue &&
			!health.Current(ptr.Deref(live.Status.ObservedGeneration, 0), live.Generation) {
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
	result := status.False(conditionType, reasons.HPAProgressing, "the HorizontalPodAutoscaler has not reported yet")
	for _, c := range conditions {
		switch {
		case c.Type != autoscalingv2.AbleToScale && c.Type != autoscalingv2.ScalingActive:
		case c.Status == corev1.ConditionFalse:
			return status.False(conditionType, c.Reason, c.Message)
		case c.Status == corev1.ConditionTrue:
			result = status.True(conditionType)
		}
	}
	return result
}

func scaledObjectCondition(conditionType string, conditions []api.Condition) api.Condition {
	switch ready := ptr.Deref(status.Find(conditions, status.Ready), api.Condition{}); ready.Status {
	case metav1.ConditionTrue:
		return status.True(conditionType)
	case metav1.ConditionFalse:
		return status.False(conditionType, cmp.Or(ready.Reason, reasons.ScaledObjectProgressing), ready.Message)
	default:
		return status.False(conditionType, reasons.ScaledObjectProgressing, "KEDA has not reported on the ScaledObject yet; if this lasts, check that KEDA is running")
	}
}
