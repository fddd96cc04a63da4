package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
)

// roll adapts the pinned workloads to the step that their rollout has reached.
func (r renderer) roll() {
	in := rolling.Input{
		Service: r.Stored, Previous: status.Find(r.Previous.Conditions, llmstatus.WorkloadRolledOut),
		Offer: r.askedOffer(), Reported: r.reportedOffer(), OfferHeld: r.plan.workloads[0].held(),
		Labels: llm.BaseLabels(r.Service.Name), Children: children.All[client.Object](r.Children), Pods: r.Pods, Rejections: r.Rejections,
		Budgets: r.Budgets, Settings: rolling.SettingsOf(r.Config), Now: r.Now, Preview: r.Preview,
	}
	for i := range r.plan.workloads {
		w := &r.plan.workloads[i]
		in.Workloads = append(in.Workloads, &rolling.Workload{
			Want: w.object, Outcome: &w.Outcome, WasProven: r.Previous.Annotations[health.ModelServed.Key(w.suffix)],
			OwnStrategy:   w.RolloutStrategy != nil && (w.RolloutStrategy.MaxUnavailable != nil || w.RolloutStrategy.MaxSurge != nil),
			Consent:       rolling.Consent{Field: "spec." + w.field("rolloutStrategy.maxUnavailable")},
			FixedReplicas: w.Replicas != nil, Auxiliary: w.prefill, Unused: w.prefill && r.prefillIsUnused(w.variant),
			MinReplicas: ptr.Deref(ptr.Deref(w.Scaling, v1alpha2.ScalingSpec{}).MinReplicas, 0),
			Replaces:    slices.DeleteFunc(r.workloadsOfSide(w.prefill), func(live client.Object) bool { return live.GetName() == w.object.GetName() }),
		})
	}
	if len(r.plan.workloads) == 1 {
		// The old picker rejects every request once the prefill pods are gone.
		in.Dropped, in.DroppedInUse = r.workloadsOfSide(true), r.oldPickerServes()
	}
	r.plan.Cache = r.Cache.Decide(r.Config, in.Workloads)
	r.plan.Ignored = append(r.plan.Ignored, r.plan.Cache.Ignored...)
	plan := rolling.Decide(in)
	running := slices.ContainsFunc(r.Pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	r.plan.Rollout, r.plan.oldPods = plan, plan.Replacing || (running && plan.ReadyGeneration != 0 && !plan.Settled)
	for i, w := range in.Workloads {
		r.plan.workloads[i].rollout = w.Result
	}
}

// prefillIsUnused reports whether a prefill side is being added, and no picker sends it requests yet.
func (o *Observed) prefillIsUnused(side variant) bool {
	live := o.liveWorkload(side)
	return o.Previous.Annotations[keys.AddingPrefill] != "" && live != nil && (!o.oldPickerServes() || rolling.ReadyReplicas(live, o.Pods) == 0)
}

// oldPickerServes reports whether a picker pod that was made for prefill, or for an earlier spec, may still get requests.
func (o *Observed) oldPickerServes() bool {
	picker := pickerOf(o.Previous)
	return picker.divides || (o.Service.ManagesScheduler() && picker.serves && picker.rolledOut < o.Stored.GetGeneration())
}

// A pickerState is what router-controller reports of the endpoint picker.
type pickerState struct {
	divides, serves bool
	// rolledOut is the generation that all its pods run, or zero if that is not known.
	rolledOut int64
}

func pickerOf(s *llmstatus.Status) pickerState {
	state := pickerState{divides: s.Annotations[keys.PickerDivides] != ""}
	ready, reported := status.Find(s.Conditions, llmstatus.SchedulerWorkloadReady), ptr.Deref(s.Workloads, v1alpha2.WorkloadStatus{}).Scheduler
	state.serves = ready != nil && reported != nil && ptr.Deref(reported.ReadyReplicas, 0) > 0
	// The condition is False while the picker's new template cannot be rendered or written, although its pods serve.
	if state.serves && ready.Status == metav1.ConditionTrue && status.Find(s.Conditions, llmstatus.SchedulerRolledOut) == nil {
		state.rolledOut = ready.ObservedGeneration
	}
	return state
}

// HasPrefill reports whether one of a service's live workloads runs prefill pods.
func HasPrefill(service *unstructured.Unstructured, live children.Set) bool {
	return len((&Observed{Stored: service, Live: Live{Children: live}}).workloadsOfSide(true)) > 0
}

// ReadsOfStatus is what the reconcile of such a service reads of router-controller's part of the status.
func ReadsOfStatus(s *llmstatus.Status) any { return pickerOf(s) }

// variantOf returns the variant whose pods a live workload runs.
func (o *Observed) variantOf(live client.Object) (variant, bool) {
	for _, s := range variants {
		if live == o.liveWorkload(s) || (rolling.IsKeeper(live) && live.GetLabels()[llm.LabelComponent] == s.component) {
			return s, true
		}
	}
	return variant{}, false
}

func (o *Observed) workloadsOfSide(prefill bool) []client.Object {
	return slices.DeleteFunc(children.All[client.Object](o.Children), func(live client.Object) bool {
		s, isWorkload := o.variantOf(live)
		return !isWorkload || s.prefill != prefill
	})
}

// OldPodsNeed reports whether a live child that the plan lacks must stay, because pods that are being
// replaced may use it.
func (p *Plan) OldPodsNeed(live client.Object) bool {
	switch live.(type) {
	case *corev1.ServiceAccount, *rbacv1.Role, *rbacv1.RoleBinding, *resourcev1.ResourceClaimTemplate:
		return p.oldPods
	}
	return false
}

// reportRollout sets WorkloadRolledOut, and keeps the workloads' readiness at the last generation that rolled out.
func (r reporter) reportRollout(failure error) {
	var plan *rolling.Plan
	if r.plan != nil {
		plan = r.plan.Rollout
		for _, w := range r.plan.workloads {
			if w.Waiting && failure == nil {
				failure = w.blocked
			}
		}
	}
	if r.runsOn() {
		failure = nil
	}
	previous := r.previous(llmstatus.WorkloadRolledOut)
	if c := rolling.Report(plan, failure, r.Stopped, previous); c != nil {
		c.Type = llmstatus.WorkloadRolledOut
		r.set(*c)
	}
	delete(r.out.Annotations, history.SeenKey)
	if value := r.Stored.GetAnnotations()[names.RolloutAnnotation]; value != "" {
		r.out.Annotations[history.SeenKey] = value
	}
	r.reportModels(plan, failure)
	if r.Service != nil {
		delete(r.out.Annotations, keys.AddingPrefill)
		if r.Service.Spec.Prefill != nil && r.prefillIsNew() && (failure != nil || (plan != nil && plan.ReadyGeneration != 0)) {
			r.out.Annotations[keys.AddingPrefill] = "true"
		}
	}
	generation := int64(0)
	if plan != nil {
		generation = plan.ReadyGeneration
	} else if ready := r.previous(status.Ready); ready != nil && previous != nil && previous.Status != metav1.ConditionTrue {
		generation = ready.ObservedGeneration
		if ready.Status != metav1.ConditionTrue {
			// Ready is then about the present generation, which has not rolled out.
			generation = min(generation, rolling.GenerationBefore(r.Stored))
		}
	}
	rolling.HoldGeneration(r.out.Conditions, llmstatus.WorkloadLeaves, generation)
}

// reportFront reports on the workload whose pods get a side's requests while its successor starts.
func (r reporter) reportFront(w planned) {
	front := w.rollout.Front
	s, _ := r.variantOf(front)
	if s == (variant{}) {
		// It is written in this reconcile.
		s = w.variant
	}
	r.unset(w.condition)
	r.set(status.True(s.condition))
	r.setWorkload(s, front.GetName(), w.rollout.FrontReady)
}

// reportOldWorkloads takes the place of reportFront while the spec cannot be rendered. The workloads of an
// earlier shape go on serving then, and a routing group must go on sending them requests.
func (r reporter) reportOldWorkloads() {
	for prefill, reported := range map[bool]*v1alpha2.ObservedWorkload{false: r.out.Workloads.Primary, true: r.out.Workloads.Prefill} {
		if (prefill && reported == nil) || (reported != nil && ptr.Deref(reported.ReadyReplicas, 0) > 0) {
			continue
		}
		for _, live := range r.workloadsOfSide(prefill) {
			if ready := rolling.ReadyReplicas(live, r.Pods); ready > 0 {
				s, _ := r.variantOf(live)
				r.setWorkload(s, live.GetName(), ready)
			}
		}
	}
}

// awaitsPrefill reports whether a prefill side has been added to a service that serves, and has not rolled
// out. It has no condition until then: the service serves without it, and router-controller keeps the picker as it was.
func (r reporter) awaitsPrefill(w planned) bool {
	return w.prefill && ((r.prefillIsNew() && r.plan.Rollout.ReadyGeneration != 0) || (llmstatus.ModelServes(r.out) && w.rollout.Parked))
}

// prefillIsNew reports whether the service serves, and no prefill side has been part of that.
func (r reporter) prefillIsNew() bool {
	reported := slices.ContainsFunc(variants, func(s variant) bool { return s.prefill && r.previous(s.condition) != nil })
	return llmstatus.ModelServes(r.out) && (!reported || r.Previous.Annotations[keys.AddingPrefill] != "")
}
