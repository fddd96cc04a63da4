package scheduler

import (
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// Result is how a reconcile of a running service went.
type Result struct {
	Service *llm.Service
	// Rendered is zero if Observe or Render failed.
	Rendered Rendered
	// Children are as they were after the write.
	Children children.Set
	// Pods come from llm.ListPods.
	Pods []corev1.Pod
	// Err is the first failure of Observe, Render or the write of Rendered.Objects.
	Err error
}

// Status is the scheduler's part of a service's status.
type Status struct {
	// Conditions are SchedulerWorkloadReady, TokenizerReady, SchedulerDegraded, SchedulerRolledOut and SchedulerUpdatePending, where they apply.
	Conditions []api.Condition
	// Workload is status.workloads.scheduler.
	Workload *v1alpha2.ObservedWorkload
	// Annotations go into status.annotations.
	Annotations map[string]string
	// Inputs are the problems with inputs that the pods run on without.
	Inputs []*problem.Problem
}

// Report evaluates a reconcile. It has no conditions for a service without a managed scheduler.
func Report(p Result) Status {
	report := Status{Annotations: map[string]string{}}
	if p.pickerDivides() {
		report.Annotations[keys.PickerDivides] = "true"
	}
	if !p.Service.ManagesScheduler() {
		return report
	}
	picker := workload{llmstatus.SchedulerWorkloadReady, llm.ComponentScheduler, p.Service.Child(suffixDeployment)}
	workloads := []workload{picker}
	if p.Service.Tokenizer && !p.Rendered.tokenizerWaits {
		workloads = append(workloads, workload{llmstatus.TokenizerReady, llm.ComponentTokenizer, p.Service.Child(llm.SuffixTokenizer)})
	}

	var states []health.Workload
	for _, w := range workloads {
		outcome := p.Rendered.pins[w.name]
		state := outcome.applyTo(p.health(w))
		states = append(states, state)
		ready := p.readiness(w, state)
		if generation := p.readyGeneration(w); generation > 0 && ready.Status == metav1.ConditionTrue {
			ready.ObservedGeneration = generation
		}
		report.Conditions = append(report.Conditions, ready)
		if missing := podinputs.Describe(outcome.Missing...); missing != nil {
			report.Inputs = append(report.Inputs, missing)
		}
		if outcome.blocked != nil && !outcome.Waiting {
			report.Inputs = append(report.Inputs, problem.Of(outcome.blocked.Reason,
				"%s. The scheduler keeps running, but its pods are not changed until this is fixed", outcome.blocked.Message))
		}
		if served := p.servedTemplate(w); served != "" {
			report.Annotations[servedKey(w.component)] = served
		}
	}
	if degraded := health.Degraded(llmstatus.SchedulerDegraded, p.stored(llmstatus.SchedulerDegraded), states...); degraded != nil {
		report.Conditions = append(report.Conditions, *degraded)
	}
	if unfinished := p.rolledOut(); unfinished != nil {
		report.Conditions = append(report.Conditions, *unfinished)
	}
	if pending := p.updatePending(); pending != nil {
		report.Conditions = append(report.Conditions, *pending)
	}
	if d := children.Get[appsv1.Deployment](p.Children, picker.name); d != nil {
		report.Workload = &v1alpha2.ObservedWorkload{
			APIGroup: appsv1.GroupName, Kind: "Deployment", Name: d.Name, ReadyReplicas: new(d.Status.AvailableReplicas),
		}
	}
	return report
}

// A workload is one of the two Deployments, with the condition that reports on it.
type workload struct {
	condition, component, name string
}

func (p Result) stored(conditionType string) *api.Condition {
	return status.Find(p.Service.Status.Conditions, conditionType)
}

// failedComponent says which condition the reconcile's error belongs in.
func (p Result) failedComponent() string {
	if child, ok := errors.AsType[*children.Error](p.Err); ok && child.Child.GetLabels()[llm.LabelComponent] == llm.ComponentTokenizer {
		return llm.ComponentTokenizer
	}
	if _, ok := errors.AsType[tokenizerError](p.Err); ok {
		return llm.ComponentTokenizer
	}
	return llm.ComponentScheduler
}

func (p Result) health(w workload) health.Workload {
	d := children.Get[appsv1.Deployment](p.Children, w.name)
	if d == nil {
		return health.Workload{Kind: "Deployment", Name: w.name, Current: true}
	}
	replicas := health.Independent
	if w.component == llm.ComponentScheduler && elects(d) {
		replicas = health.Elected
	}
	pods := slices.DeleteFunc(slices.Clone(p.Pods), func(pod corev1.Pod) bool { return pod.Labels[llm.LabelComponent] != w.component })
	return health.Deployment(d, replicas, pods...)
}

func (p Result) readiness(w workload, state health.Workload) api.Condition {
	cause, previous := problem.From(p.Err), p.stored(w.condition)
	switch {
	case cause != nil && p.failedComponent() == w.component:
		return status.Failed(w.condition, cause)
	case cause != nil && children.Get[appsv1.Deployment](p.Children, w.name) == nil:
		// With Unknown here, Ready takes the cause from the other workload's condition.
		return status.Unknown(w.condition, reasons.Progressing, "Deployment "+w.name+" waits for the rest of the scheduler")
	case cause == nil && p.Err != nil && previous != nil:
		return *previous
	case p.Rendered.pins[w.name].Waiting:
		return status.Failed(w.condition, p.Rendered.pins[w.name].blocked)
	}
	return state.Condition(w.condition, previous)
}

// servedKey is where the status records that a component's template has had a ready pod.
func servedKey(component string) string {
	return health.RouterServed.Key(strings.TrimPrefix(component, llm.ComponentRouter+"-"))
}

// servedTemplate keeps what is stored after a failed reconcile, which may not have changed the pinned template.
func (p Result) servedTemplate(w workload) string {
	if outcome, pinned := p.Rendered.pins[w.name]; pinned && (p.Err == nil || outcome.Proven != "") {
		return outcome.Proven
	}
	return p.Service.Status.Annotations[servedKey(w.component)]
}

func (p Result) updatePending() *api.Condition {
	if p.Rendered.pins == nil {
		return p.stored(llmstatus.SchedulerUpdatePending)
	}
	pending := map[string][]string{}
	for name, outcome := range p.Rendered.pins {
		pending[name] = outcome.Pending
	}
	if message := pin.Describe(pending); message != "" {
		return new(status.Notice(llmstatus.SchedulerUpdatePending, llmstatus.ReasonUpdateHeld, message))
	}
	return nil
}
