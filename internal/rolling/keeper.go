package rolling

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/names"
)

// A Deployment whose selector must change has to give up its name first. Its ReplicaSets are then handed to a
// keeper: a paused Deployment with the old selector, which makes no pods of its own. The keeper is created, the old
// Deployment is deleted without its dependents, and Kubernetes has the keeper adopt them. If the edit is undone,
// the pods are handed back in the same way.

// keeperLabel is on a keeper, with a hash of the name of the Deployment whose pods it keeps.
const keeperLabel = names.Prefix + "keeps"

// IsKeeper reports whether a child is a Deployment that keeps the pods of one whose selector has changed.
func IsKeeper(child client.Object) bool {
	_, isDeployment := child.(*appsv1.Deployment)
	return isDeployment && child.GetLabels()[keeperLabel] != ""
}

func keeperID(name string) string { return pinrecord.Digest([]byte(name))[:12] }

// findPredecessors also takes the steps that move a Deployment's pods to a keeper, or back.
func (e *engine) findPredecessors(u *unit) {
	for _, obj := range u.Replaces {
		if !IsKeeper(obj) {
			u.old = append(u.old, e.predecessors(wrap(obj))...)
		}
	}
	var returning workload
	displacedIsKept := false
	for _, child := range e.Children {
		id, keeper := child.GetLabels()[keeperLabel], wrap(child)
		ours := id == keeperID(u.want.GetName()) || slices.Contains(u.Replaces, child)
		switch {
		case !IsKeeper(child) || !ours:
		case maps.Equal(keeper.selector(), u.want.selector()):
			returning = keeper
		case slices.ContainsFunc(u.old, func(p *predecessor) bool { return maps.Equal(p.selector(), keeper.selector()) }):
			// A further edit came before the pods were handed over. They may be on their way, so the keeper stays.
			e.plan.Last = append(e.plan.Last, child)
		default:
			displacedIsKept = displacedIsKept || (u.displaced != nil && maps.Equal(keeper.selector(), u.displaced.selector()))
			u.old = append(u.old, e.predecessors(keeper)...)
		}
	}

	switch d := u.displaced; {
	case d == nil, d.GetDeletionTimestamp() != nil:
	case displacedIsKept:
		if restored := e.abandon(d); restored != nil || e.dropsAbandonedPods(d) {
			u.Result.Object = cmp.Or(restored, d).object()
		} else {
			e.plan.Orphans = append(e.plan.Orphans, d.object())
		}
	case health.ReadyPods(podsOf(d, e.Pods)) > 0 && !e.Preview:
		d = cmp.Or(e.abandon(d), d)
		keeper := newKeeper(d)
		e.plan.First, u.Result.Object = append(e.plan.First, keeper.object()), d.object()
		u.old = append(u.old, e.predecessors(keeper)...)
	}
	e.takeBack(u, returning)
}

func newKeeper(of workload) workload {
	keeper := ownCopy(of).object().(*appsv1.Deployment)
	keeper.Name = names.Child(of.GetName(), "-old-"+keeperID(labels.FormatLabels(of.selector()))[:6])
	keeper.Labels[keeperLabel], keeper.Spec.Paused = keeperID(of.GetName()), true
	(&progress{Replicas: new(OriginalReplicas(of.object()))}).store(deployment{keeper})
	return deployment{keeper}
}

// takeBack keeps a Deployment paused until it has adopted the pods that a keeper held, which may be nil.
func (e *engine) takeBack(u *unit, keeper workload) {
	if keeper == nil {
		if u.live != nil && u.live.GetAnnotations()[pinrecord.AdoptingAnnotation] != "" {
			total, _ := u.live.counts(u.pods)
			u.adopting = total == 0 && health.ReadyPods(u.pods) > 0
		}
	} else {
		u.adopting, e.plan.Replacing = true, true
		if u.live == nil {
			e.plan.Last = append(e.plan.Last, keeper.object())
		} else if keeper.GetDeletionTimestamp() == nil {
			e.plan.Orphans = append(e.plan.Orphans, keeper.object())
		}
		if was := progressOf(keeper); was != nil && u.live == nil && !u.FixedReplicas {
			*u.want.replicaField() = was.Replicas
		}
	}
	if u.adopting {
		u.Want.(*appsv1.Deployment).Spec.Paused = true
		annotate(u.want, pinrecord.AdoptingAnnotation, "true")
	}
}
