package scheduler

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/pluginconfig"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

// This file keeps the picker in step with the prefill pods, which are workload-controller's. A picker that
// divides requests between prefill and decode rejects them all while it lacks a pod of either.

// ServesWithoutPrefill reports whether a service's model is served, and no prefill side is part of that yet.
func ServesWithoutPrefill(s *llmstatus.Status) bool {
	// Until workload-controller has seen the edit, prefill has no condition.
	unreported := status.Find(s.Conditions, llmstatus.PrefillWorkloadReady) == nil && status.Find(s.Conditions, llmstatus.PrefillWorkerWorkloadReady) == nil
	return llmstatus.ModelServes(s) && (unreported || s.Annotations[keys.AddingPrefill] != "")
}

// awaitsPrefill reports whether an added prefill side has not rolled out.
func (r *rendering) awaitsPrefill() bool {
	return r.Service.Spec.Prefill != nil && ServesWithoutPrefill(&r.Service.Status)
}

// divides reports whether the default config is to divide requests. That follows the workloads, whose change
// may be held, and the spec only until they are first reported.
func (r *rendering) divides() bool {
	reported := ptr.Deref(r.Service.Status.Workloads, v1alpha2.WorkloadStatus{})
	hasPrefill := reported.Prefill != nil || (reported.Primary == nil && r.Service.Spec.Prefill != nil)
	return hasPrefill && !ServesWithoutPrefill(&r.Service.Status)
}

// pickerDivides reports whether the picker that exists has the default config for prefill. It may be one that
// the spec no longer has. A tenant's own config may divide between the pods of other services, so it does not count.
func (p Result) pickerDivides() bool {
	d := children.Get[appsv1.Deployment](p.Children, p.Service.Child(suffixDeployment))
	return d != nil && p.Service.SchedulerConfig == "" &&
		slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return pluginconfig.Divides(wordsOf(&c)) })
}
