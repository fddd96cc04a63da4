package rolling

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podspec"
)

// This file simulates how Kubernetes sizes a Deployment's ReplicaSets.

// newReplicaSet returns one for the workload's present template.
func newReplicaSet(w workload) *replicaSet {
	raw, _ := json.Marshal(podspec.Serving(w.object()))
	set := &replicaSet{owner: w.GetUID(), hash: pinrecord.Digest(raw), template: *podspec.Serving(w.object()).DeepCopy()}
	set.template.Labels = labels.Merge(labels.Merge(set.template.Labels, w.selector()), labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: set.hash})
	return set
}

// setsOf returns at most one current set for a Deployment.
func (c *cluster) setsOf(w workload) (current, old []*replicaSet) {
	hash := newReplicaSet(w).hash
	for _, set := range c.sets {
		if set.owner == "" && labels.SelectorFromSet(w.selector()).Matches(labels.Set(set.template.Labels)) {
			set.owner = w.GetUID()
		}
		switch {
		case set.owner != w.GetUID():
		case set.hash == hash:
			current = append(current, set)
		default:
			old = append(old, set)
		}
	}
	return current, old
}

func surgeOf(w workload) int32 {
	d, isDeployment := w.(deployment)
	switch {
	case !isDeployment:
		return health.Scaled(&w.(groupSet).rolling().MaxSurge, replicasOf(w), true)
	case d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return 0
	}
	surge := ptr.Deref(ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}).MaxSurge, health.DefaultRollingShare)
	return health.Scaled(&surge, replicasOf(w), true)
}

func (r *replicaSet) resize(w workload, replicas int32) {
	r.replicas, r.sizedFor, r.limit = replicas, replicasOf(w), replicasOf(w)+surgeOf(w)
}

func (c *cluster) roll(w deployment) {
	matching, old := c.setsOf(w)
	current, replicas := cmp.Or(matching...), replicasOf(w)
	all := slices.DeleteFunc(slices.Clone(c.sets), func(set *replicaSet) bool { return set.owner != w.GetUID() })
	if w.Spec.Paused || slices.ContainsFunc(all, func(set *replicaSet) bool { return set.replicas > 0 && set.sizedFor != replicas }) {
		rescale(w, current, all)
		return
	}
	if current == nil {
		current = newReplicaSet(w)
		c.sets = append(c.sets, current)
	}
	total := current.replicas
	for _, set := range old {
		total += set.replicas
	}
	added := min(max(replicas+surgeOf(w)-total, 0), replicas-current.replicas)
	if added != 0 {
		current.resize(w, current.replicas+added)
	}
	// Old pods that are not ready go first, and none goes that the minimum needs.
	spare := total + added - (replicas - w.maxUnavailable(replicas)) - (current.replicas - current.ready())
	for _, keep := range []func(*replicaSet) int32{(*replicaSet).ready, func(*replicaSet) int32 { return 0 }} {
		for _, set := range old {
			if n := min(spare, set.replicas-keep(set)); n > 0 {
				set.resize(w, set.replicas-n)
				spare -= n
			}
		}
	}
}

// rescale is for a Deployment that is paused, or whose replicas have changed. All has its ReplicaSets, oldest first.
func rescale(w workload, current *replicaSet, all []*replicaSet) {
	replicas := replicasOf(w)
	active := slices.DeleteFunc(slices.Clone(all), func(set *replicaSet) bool { return set.replicas == 0 })
	switch {
	case len(all) == 0:
	case len(active) == 0:
		cmp.Or(current, all[len(all)-1]).resize(w, replicas)
	case len(active) == 1:
		active[0].resize(w, replicas)
	case current != nil && current.replicas == replicas && current.sizedFor == replicas && current.ready() == replicas:
		for _, set := range active {
			if set != current {
				set.resize(w, 0)
			}
		}
	default:
		rescaleInProportion(w, active)
	}
}

// rescaleInProportion takes no account of which pods are ready.
func rescaleInProportion(w workload, active []*replicaSet) {
	limit := int32(0)
	if replicasOf(w) > 0 {
		limit = replicasOf(w) + surgeOf(w)
	}
	left := limit
	for _, set := range active {
		left -= set.replicas
	}
	grows := left > 0
	if grows {
		slices.Reverse(active)
	}
	slices.SortStableFunc(active, func(a, b *replicaSet) int { return cmp.Compare(b.replicas, a.replicas) })
	for _, set := range active {
		change := int32(math.Round(float64(set.replicas*limit)/float64(max(set.limit, 1)))) - set.replicas
		switch {
		case left == 0:
			change = 0
		case grows:
			change = min(change, left)
		default:
			change = max(change, left)
		}
		set.resize(w, set.replicas+change)
		left -= change
	}
	active[0].replicas = max(active[0].replicas+left, 0)
}
