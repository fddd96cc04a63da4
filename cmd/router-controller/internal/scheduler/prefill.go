package scheduler

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

// This file keeps the picker in step with the prefill pods, which are workload-controller's. A picker that
// divides requests between prefill and decode rejects them all while it lacks a pod of either.

// Shape is what workload-controller reports of a service's prefill side.
type Shape struct {
	// Known is false while the status does not say whether there are prefill pods.
	Known bool
	// HasPrefill says that there are, and that the model is not served without them until they have rolled out.
	HasPrefill bool
}

// ShapeOf reads a service's status.
func ShapeOf(s *llmstatus.Status) Shape {
	workloads := ptr.Deref(s.Workloads, v1alpha2.WorkloadStatus{})
	// A workload that cannot be made has only a condition, and an earlier one may still run.
	unmade := workloads.Prefill == nil && prefillHasCondition(s)
	return Shape{Known: workloads.Primary != nil && !unmade, HasPrefill: workloads.Prefill != nil && !servesWithoutPrefill(s)}
}

func prefillHasCondition(s *llmstatus.Status) bool {
	return status.Find(s.Conditions, llmstatus.PrefillWorkloadReady) != nil || status.Find(s.Conditions, llmstatus.PrefillWorkerWorkloadReady) != nil
}

// servesWithoutPrefill reports whether a service's model is served, and no prefill side is part of that yet.
func servesWithoutPrefill(s *llmstatus.Status) bool {
	// Until workload-controller has seen the edit, prefill has no condition.
	return llmstatus.ModelServes(s) && (!prefillHasCondition(s) || s.Annotations[keys.AddingPrefill] != "")
}

// awaitsPrefill reports whether an added prefill side has not rolled out.
func (r *rendering) awaitsPrefill() bool {
	return r.Service.Spec.Prefill != nil && servesWithoutPrefill(&r.Service.Status)
}

// divides reports whether the default config is to divide requests. That follows the workloads, whose change may be held.
func (r *rendering) divides() bool {
	s, shape := r.Service, ShapeOf(&r.Service.Status)
	live := children.Get[appsv1.Deployment](r.live, s.Child(suffixDeployment))
	switch {
	case !shape.Known && live != nil && usesDefaultConfig(s):
		return hasPrefillPlugins(live)
	case !shape.Known, r.Preview && s.Status.ObservedGeneration < s.Generation:
		return s.Spec.Prefill != nil && !r.awaitsPrefill()
	}
	return shape.HasPrefill
}

// pickerDivides reports whether the picker that exists has the default config for prefill. It may be one that
// the spec no longer has. A tenant's own config may divide between the pods of other services, so it does not count.
func (p Result) pickerDivides() bool {
	live := children.Get[appsv1.Deployment](p.Children, p.Service.Child(suffixDeployment))
	return live != nil && (!p.Service.ManagesScheduler() || usesDefaultConfig(p.Service)) && hasPrefillPlugins(live)
}

func usesDefaultConfig(s *llm.Service) bool {
	template := ptr.Deref(s.Scheduler().Template, corev1.PodSpec{})
	return s.SchedulerConfig == "" && !slices.ContainsFunc(template.Containers, func(c corev1.Container) bool { return wordsOf(&c).HasConfig() })
}

func hasPrefillPlugins(picker *appsv1.Deployment) bool {
	return slices.ContainsFunc(picker.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return wordsOf(&c).Divides() })
}
