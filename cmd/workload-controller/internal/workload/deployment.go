package workload

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/startup"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pin"
)

func (r renderer) deployment(s side, template *corev1.PodTemplateSpec, in pin.Inputs) planned {
	want := &appsv1.Deployment{
		ObjectMeta: r.workloadMeta(s, r.identity(s.component, s.role)),
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: r.podIdentity(s, s.component, s.role)}, Template: *template},
	}
	live := children.Get[appsv1.Deployment](r.Children, want.Name)
	want.Spec.Replicas = replicas(s, live != nil)
	if live != nil {
		r.inherit(s, live, want)
	}
	if rollout := s.RolloutStrategy; rollout != nil {
		want.Spec.Strategy = appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: rollout.MaxUnavailable, MaxSurge: rollout.MaxSurge},
		}
	}
	outcome, held := holdSelector(want, live, in)
	if !held {
		outcome = pin.Deployment(want, live, in)
	}
	if live != nil && pin.SelectorsConflict(live, want) && want.Spec.Replicas == nil {
		want.Spec.Replicas = live.Spec.Replicas
	}
	want.Spec.ProgressDeadlineSeconds = startup.ProgressDeadline(&want.Spec.Template.Spec)
	return planned{side: s, object: want, Outcome: outcome}
}

// replaces reports whether only a new Deployment can run a side's pods.
func (r renderer) replaces(w planned) bool {
	live, ok := r.liveWorkload(w.variant).(*appsv1.Deployment)
	return ok && pin.SelectorsConflict(live, w.object.(*appsv1.Deployment))
}

// inherit adapts to a selector that KServe made, which may hold the user's labels, even in place of
// the identifying ones. Only a change of role or of pool is worth a new Deployment.
func (r renderer) inherit(s side, live, want *appsv1.Deployment) {
	selector := live.Spec.Selector.MatchLabels
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		own, set := s.Labels[key]
		if set && own == selector[key] {
			want.Spec.Selector = want.Spec.Selector.DeepCopy()
			want.Spec.Selector.MatchLabels[key] = own
		}
		if !slices.Contains(identityLabels, key) && want.Spec.Template.Labels[key] != selector[key] {
			r.ignore("the pods keep the label %s=%s, which is part of the immutable selector of Deployment %s; to change it, stop and resume the service",
				key, selector[key], live.Name)
		}
	}
}

// replicas is nil where the live count must stay: it is then a scaler's or a person's.
func replicas(s side, exists bool) *int32 {
	if s.Scaling != nil && !exists {
		return s.Scaling.MinReplicas
	}
	return s.Replicas
}
