package scheduler

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

// roll adapts the pinned Deployments to the step that their rollout has reached. Tokenizer may be nil.
func (r *rendering) roll(picker, tokenizer *appsv1.Deployment) {
	live := children.Get[appsv1.Deployment](r.live, picker.Name)
	first := r.workload(picker)
	first.OwnStrategy, first.Elects = true, elects(picker) || (live != nil && elects(live))
	in := rolling.Input{
		Service: r.stored, Part: history.Scheduler, Previous: storedRollout(r.Service), Workloads: []*rolling.Workload{first},
		// No Service selects this component.
		Labels: llm.Labels(r.Service.Name, llm.ComponentRouter), Children: children.All[client.Object](r.live), Pods: r.Pods,
		Budgets: r.Budgets, Settings: rolling.SettingsOf(r.Config), Now: r.Now, Preview: r.Preview,
	}
	if tokenizer != nil {
		in.Workloads = append(in.Workloads, r.workload(tokenizer))
	}
	r.Rollout = *rolling.Decide(in)
	for _, w := range in.Workloads {
		p := r.pins[w.Want.GetName()]
		p.Outcome, p.rollout = *w.Outcome, w.Result
		r.pins[w.Want.GetName()] = p
	}
	// A restored template may elect in another way.
	picker.Spec.Strategy = strategy(picker)
	r.Objects, r.oldPickers = r.Rollout.First, live != nil && replacing(live, picker)
}

func (r *rendering) workload(d *appsv1.Deployment) *rolling.Workload {
	return &rolling.Workload{
		Want: d, Outcome: new(r.pins[d.Name].Outcome), FixedReplicas: d.Spec.Replicas != nil,
		WasProven: r.Service.Status.Annotations[servedKey(d.Labels[llm.LabelComponent])],
	}
}

// OldPodsNeed reports whether a live child that was not rendered must stay, because pickers that are being
// replaced may use it.
func (r Rendered) OldPodsNeed(live client.Object) bool {
	_, isServiceAccount := live.(*corev1.ServiceAccount)
	return r.oldPickersMayRun() && (isServiceAccount || live.GetLabels()[llm.LabelComponent] == llm.ComponentTokenizer)
}

// oldPickersMayRun also holds once they have all stopped, for as long as a rollback could restore them.
func (r Rendered) oldPickersMayRun() bool { return r.oldPickers || r.Rollout.ReadyGeneration != 0 }

// storedRollout returns SchedulerRolledOut, which is not stored while it is True. It is nil before the first report.
func storedRollout(s *llm.Service) *api.Condition {
	if c := status.Find(s.Status.Conditions, llmstatus.SchedulerRolledOut); c != nil {
		return c
	}
	if ready := status.Find(s.Status.Conditions, llmstatus.SchedulerWorkloadReady); ready != nil && ready.Reason != status.ReasonStopped {
		return &api.Condition{Status: metav1.ConditionTrue, ObservedGeneration: ready.ObservedGeneration}
	}
	return nil
}

// rolledOut returns SchedulerRolledOut, or nil if every pod runs the present spec.
func (p Result) rolledOut() *api.Condition {
	var plan *rolling.Plan
	if p.Rendered.pins != nil {
		plan = &p.Rendered.Rollout
	}
	failure := p.Err
	for _, name := range []string{p.Service.Child(suffixDeployment), p.Service.Child(llm.SuffixTokenizer)} {
		if outcome := p.Rendered.pins[name]; outcome.Waiting && failure == nil {
			failure = outcome.blocked
		}
	}
	c := rolling.Report(plan, failure, false, storedRollout(p.Service))
	if c == nil || c.Status == metav1.ConditionTrue {
		return nil
	}
	c.Type = llmstatus.SchedulerRolledOut
	return c
}

// readyGeneration is the last generation that rolled out, at which a workload's readiness stays while later pods
// are not ready. It is zero if that is the present one.
func (p Result) readyGeneration(w workload) int64 {
	if previous := p.stored(w.condition); p.Rendered.pins == nil && previous != nil && p.stored(llmstatus.SchedulerRolledOut) != nil {
		return previous.ObservedGeneration
	}
	return p.Rendered.Rollout.ReadyGeneration
}
