package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pin"
)

// This file holds a change of a service's shape, which is whether it has prefill and workers, if its tenant
// did not ask for that. The new workloads would have no pin that could hold it.

// holdsShape reports whether a side would be replaced although its pin would hold any other change.
func (r renderer) holdsShape() bool {
	if len(r.workloadsOfSide(false)) > 1 || len(r.workloadsOfSide(true)) > 1 {
		// The replacement has begun.
		return false
	}
	return slices.ContainsFunc(sidesOf(r.Service), func(want side) bool {
		i := slices.IndexFunc(variants, func(s variant) bool { return s.prefill == want.prefill && r.liveWorkload(s) != nil })
		if i < 0 {
			return false
		}
		live := r.liveSide(variants[i])
		if live.sameShape(want) || pin.Inherited(r.liveWorkload(live.variant)) {
			return false
		}
		in := r.inputs(want)
		in.Proven = r.inputs(live).Proven
		running := &pin.Workload{Annotations: r.liveWorkload(live.variant).GetAnnotations(), Templates: r.liveTemplates(live.variant)}
		return len(pin.Resolve(&metav1.ObjectMeta{}, pin.Templates{"": &corev1.PodTemplateSpec{}}, running, in).Pending) > 0
	})
}

// liveSide describes a live workload, with the spec of its side if there still is one.
func (r renderer) liveSide(s variant) side {
	live := side{variant: s, WorkloadSpec: &r.Service.Spec.WorkloadSpec, role: podspec.Serving(r.liveWorkload(s)).Labels[llm.LabelRole]}
	if s.prefill {
		live.WorkloadSpec = cmp.Or(r.Service.Spec.Prefill, &v1alpha2.WorkloadSpec{})
	}
	return live
}

// notShrunk keeps a live workload from being scaled down to replicas that are meant for another shape.
func (r renderer) notShrunk(live side) side {
	count := rolling.Replicas(r.liveWorkload(live.variant))
	if live.Replicas != nil && *live.Replicas < count && !slices.ContainsFunc(sidesOf(r.Service), live.sameShape) {
		spec := *live.WorkloadSpec
		spec.Replicas, live.WorkloadSpec = &count, &spec
	}
	return live
}

func (s side) sameShape(other side) bool { return s.variant == other.variant && s.role == other.role }

// keepShape plans the live workloads with their pinned templates. They still scale.
func (r renderer) keepShape() error {
	for _, s := range variants {
		if r.liveWorkload(s) == nil {
			continue
		}
		live := r.liveSide(s)
		if _, own, _ := unstructured.NestedFieldNoCopy(r.Stored.Object, strings.Split("spec."+s.field("replicas"), ".")...); !own {
			// They may have come with the change that is held.
			live = r.notShrunk(live)
		}
		in := r.inputs(live)
		in.Blocked = true
		w, err := r.pinned(live, r.liveTemplates(s), in)
		if err != nil {
			return &sideError{s, err}
		}
		w.Waiting, w.Pending = false, []string{"its shape (prefill or worker)"}
		r.add(w)
	}
	return nil
}
