package llmstatus

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/status"
)

const (
	// ReasonWaitingForController is the reason of a summary whose inputs have not been reported.
	ReasonWaitingForController = reasons.WaitingForController
	// ReasonUpdateHeld is the reason of the conditions that announce a held update.
	ReasonUpdateHeld = reasons.UpdateHeld
)

var summaries = []string{status.Ready, WorkloadsReady, RouterReady, UpdatePending, RolledOut}

// ModelServes reports whether the main workload takes requests. Its condition is also False while an edit
// cannot be written, although the old pods still serve then.
func ModelServes(s *Status) bool {
	if w := s.Workloads; w != nil && w.Primary != nil && ptr.Deref(w.Primary.ReadyReplicas, 0) > 0 {
		return true
	}
	return status.IsTrue(s.Conditions, MainWorkloadReady) || status.IsTrue(s.Conditions, WorkerWorkloadReady)
}

// Merge replaces the owner's part of stored by its part of report, and derives the summaries.
// Generation is the one that the report is about.
func (o Owner) Merge(stored, report *Status, generation int64) {
	reported := slices.Clone(report.Conditions)
	for i := range reported {
		if reported[i].Type != PresetsCombined {
			reported[i].Severity = api.SeverityInfo
		}
	}
	stored.Conditions = status.Replace(stored.Conditions, o.Conditions, reported, generation)
	o.copyFields(stored, report)
	Summarize(stored)
}

// Part returns the owner's part of a status, as a report that would change nothing.
func (o Owner) Part(stored *Status) *Status {
	part := &Status{}
	for _, c := range stored.Conditions {
		if slices.Contains(o.Conditions, c.Type) {
			part.Conditions = append(part.Conditions, c)
		}
	}
	o.copyFields(part, stored)
	return part
}

// Summarize derives Ready, WorkloadsReady, RouterReady, UpdatePending, RolledOut and observedGeneration from
// the other conditions alone. Every write does this, so no stored version contradicts itself,
// whichever controllers are running.
func Summarize(s *Status) {
	presets := waitingFor(PresetsCombined, Workload)
	if c := status.Find(s.Conditions, PresetsCombined); c != nil {
		presets = *c
	}
	workloads := rollUp(WorkloadsReady, Workload, present(s, WorkloadLeaves...))
	if presets.Status == metav1.ConditionFalse && workloads.Reason == ReasonWaitingForController {
		workloads = as(WorkloadsReady, presets)
		workloads.Status = metav1.ConditionUnknown
	}
	router := routerReady(s, presets, workloads)
	derived := []api.Condition{ready(presets, workloads, router), workloads, router}
	if pending := present(s, WorkloadUpdatePending, SchedulerUpdatePending); len(pending) > 0 {
		derived = append(derived, updatePending(pending))
	}
	derived = append(derived, rolledOut(s)...)
	s.Conditions = status.Replace(s.Conditions, summaries, derived, 0)
	s.ObservedGeneration = derived[0].ObservedGeneration
}

// routerReady ignores what router-controller last said once the spec asks nothing of it, so that a
// service without a router does not depend on that controller.
func routerReady(s *Status, presets, workloads api.Condition) api.Condition {
	leaves := present(s, RouterLeaves...)
	switch {
	case status.IsTrue(s.Conditions, RouterRequested):
	case len(leaves) > 0 && (workloads.Reason == status.ReasonStopped || presets.Status == metav1.ConditionUnknown):
	case len(leaves) > 0 && presets.ObservedGeneration == 0:
		// The status is still KServe's, which has no RouterRequested. The router conditions in it show that there is a router.
	case presets.Status == metav1.ConditionUnknown:
		return waitingFor(RouterReady, Workload)
	default:
		c := status.True(RouterReady)
		c.ObservedGeneration = presets.ObservedGeneration
		return c
	}
	return rollUp(RouterReady, Router, leaves)
}

func ready(presets, workloads, router api.Condition) api.Condition {
	if presets.Status == metav1.ConditionFalse {
		// Nobody acts on a spec that does not merge, so there is no other writer to wait for.
		return as(status.Ready, presets)
	}
	// The router's condition usually says more, unless the workload has failed or is stopped.
	inputs := []api.Condition{presets, router, workloads}
	if workloads.Status == metav1.ConditionFalse && reasons.ClassOf(workloads.Reason) != reasons.Waiting {
		inputs = []api.Condition{presets, workloads, router}
	}
	return rollUp(status.Ready, Workload, inputs)
}

// rollUp copies the first input of the highest rank, and takes the oldest observedGeneration.
func rollUp(conditionType string, owner Owner, inputs []api.Condition) api.Condition {
	if len(inputs) == 0 {
		return waitingFor(conditionType, owner)
	}
	summary := status.True(conditionType)
	for _, input := range inputs {
		if reasons.Rank(input) > reasons.Rank(summary) {
			summary = as(conditionType, input)
		}
	}
	summary.ObservedGeneration = oldest(inputs)
	return summary
}

// rolledOut is absent until workload-controller has reported. It is True for a generation only once
// the scheduler's pods have been evaluated for that too.
func rolledOut(s *Status) []api.Condition {
	inputs := present(s, WorkloadRolledOut)
	if len(inputs) == 0 {
		return nil
	}
	summary := inputs[0]
	if status.IsTrue(s.Conditions, RouterRequested) {
		if scheduler := status.Find(s.Conditions, SchedulerRolledOut); scheduler != nil && reasons.Rank(*scheduler) > reasons.Rank(summary) {
			summary = *scheduler
		}
		if summary.Status == metav1.ConditionTrue {
			summary.ObservedGeneration = oldest(append(inputs, present(s, SchedulerWorkloadReady, TokenizerReady)...))
		}
	}
	summary.Type, summary.Severity = RolledOut, api.SeverityInfo
	return []api.Condition{summary}
}

func updatePending(inputs []api.Condition) api.Condition {
	var messages []string
	for _, input := range inputs {
		messages = append(messages, input.Message)
	}
	c := status.Notice(UpdatePending, ReasonUpdateHeld, strings.Join(messages, ". "))
	c.Severity, c.ObservedGeneration = api.SeverityInfo, oldest(inputs)
	return c
}

func oldest(inputs []api.Condition) int64 {
	return slices.MinFunc(inputs, func(a, b api.Condition) int { return cmp.Compare(a.ObservedGeneration, b.ObservedGeneration) }).ObservedGeneration
}

func present(s *Status, types ...string) []api.Condition {
	var found []api.Condition
	for _, conditionType := range types {
		if c := status.Find(s.Conditions, conditionType); c != nil {
			found = append(found, *c)
		}
	}
	return found
}

func as(conditionType string, c api.Condition) api.Condition {
	c.Type, c.Severity = conditionType, ""
	return c
}

func waitingFor(conditionType string, owner Owner) api.Condition {
	return status.Unknown(conditionType, ReasonWaitingForController,
		owner.Name+" has not reported on this service; if this lasts, check that it is enabled and running")
}
