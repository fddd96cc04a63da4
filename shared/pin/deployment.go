package pin

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Deployment replaces want's rendered template by the one to write. Live is nil if there is none.
func Deployment(want, live *appsv1.Deployment, in Inputs) Outcome {
	DefaultTemplate(&want.Spec.Template)
	var workload *Workload
	if live != nil && !SelectorsConflict(live, want) {
		// A selector is immutable, and one that KServe made may hold users' labels.
		for key, value := range live.Spec.Selector.MatchLabels {
			metav1.SetMetaDataLabel(&want.Spec.Template.ObjectMeta, key, value)
		}
		workload = &Workload{
			Annotations: live.Annotations,
			Templates:   DeploymentTemplates(live),
			Settled:     live.Status.ObservedGeneration == 0 || live.Status.ObservedGeneration >= live.Generation,
			Served:      served(live.Status),
			Idle:        ptr.Deref(live.Spec.Replicas, 1) == 0,
		}
	}
	out := Resolve(want, DeploymentTemplates(want), workload, in)
	if template := out.Templates[""]; template != nil {
		want.Spec.Template = *template
	}
	return out
}

// DeploymentTemplates returns the Deployment's own template, not a copy.
func DeploymentTemplates(d *appsv1.Deployment) Templates { return Templates{"": &d.Spec.Template} }

// SelectorsConflict reports whether no pod could match both selectors, so that only a new
// Deployment can run the wanted pods.
func SelectorsConflict(live, want *appsv1.Deployment) bool {
	for key, value := range want.Spec.Selector.MatchLabels {
		if got, ok := live.Spec.Selector.MatchLabels[key]; ok && got != value {
			return true
		}
	}
	return false
}

func served(status appsv1.DeploymentStatus) bool {
	ready := max(status.ReadyReplicas, status.AvailableReplicas)
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentProgressing {
			// A finished rollout stays reported when its pods fail later. It also does in the next
			// rollout, under Recreate, until there are new pods.
			finished := c.Reason == "NewReplicaSetAvailable" && status.Replicas > 0 && status.UpdatedReplicas == status.Replicas
			return finished || Served(status.Replicas, status.UpdatedReplicas, ready)
		}
	}
	// With no word of a rollout, any ready pod is reason enough to hold.
	return ready > 0
}

// Served reports whether more replicas are ready than older templates can account for.
func Served(replicas, updated, ready int32) bool { return ready > max(replicas-updated, 0) }
