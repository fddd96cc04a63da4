package workload

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/imagevolume"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// reporter holds what the parts of one Report share.
type reporter struct {
	*Observed
	// plan is nil if nothing could be rendered.
	plan *Plan
	out  *llmstatus.Status
}

// Report returns this controller's part of the status. Seen holds the children as they are after the
// write, and failure is the problem that Render or the write met, if any.
func Report(seen *Observed, plan *Plan, failure error) *llmstatus.Status {
	r := reporter{Observed: seen, plan: plan, out: &llmstatus.Status{}}
	r.out.Annotations = map[string]string{}
	maps.Copy(r.out.Annotations, seen.PresetNames)
	r.reportSpec()
	if seen.Stopped {
		for _, s := range variants {
			r.set(status.Stopped(s.condition))
		}
	} else {
		r.reportWorkloads()
		r.reportPlan(failure == nil)
	}
	if failure != nil && (seen.Unresolved == nil || seen.Stopped) {
		r.set(status.Failed(r.conditionFor(failure), problem.From(failure)))
	}
	r.reportRollout(failure)
	return r.out
}

// set adds a condition, or replaces the one of its type.
func (r reporter) set(c api.Condition) {
	r.unset(c.Type)
	r.out.Conditions = append(r.out.Conditions, c)
}

func (r reporter) unset(conditionTypes ...string) {
	r.out.Conditions = slices.DeleteFunc(r.out.Conditions, func(c api.Condition) bool { return slices.Contains(conditionTypes, c.Type) })
}

// keep carries stored conditions over, with the generation that they were about.
func (r reporter) keep(conditionTypes ...string) {
	for _, conditionType := range conditionTypes {
		if c := r.previous(conditionType); c != nil {
			r.set(*c)
		}
	}
}

func (r reporter) previous(conditionType string) *api.Condition {
	return status.Find(r.Previous.Conditions, conditionType)
}

func (r reporter) reportSpec() {
	if r.MayHaveRouter() {
		r.set(status.True(llmstatus.RouterRequested))
	}
	switch p := problem.From(r.Unresolved); {
	case r.Unresolved == nil:
		r.set(status.True(llmstatus.PresetsCombined))
		r.out.AppliedConfigs = r.Service.Applied
	case r.Stopped:
		r.set(status.Stopped(llmstatus.PresetsCombined))
	case r.runsOn():
		r.keep(llmstatus.PresetsCombined, llmstatus.FieldsIgnored, llmstatus.OciImageVolumeCompatible)
		r.out.AppliedConfigs = r.Previous.AppliedConfigs
		notice, reason := llmstatus.ConfigMapInvalid, p.Reason
		if p.Reason == llm.ConfigNotFound {
			notice, reason = llmstatus.InputMissing, reasons.InputMissing
		}
		r.set(status.Notice(notice, reason, p.Message+". The service keeps running, but edits to it are not applied until this is fixed"))
	default:
		r.set(status.Failed(llmstatus.PresetsCombined, p))
	}
}

// runsOn reports whether the spec can no longer be merged only because the ConfigMap is invalid or a config
// is missing. Neither takes a pod down, so neither may mark a running model as down.
func (r reporter) runsOn() bool {
	p := problem.From(r.Unresolved)
	return p != nil && (p.Reason == problem.InvalidConfigMap || p.Reason == llm.ConfigNotFound) && r.runsCurrentSpec()
}

// runsCurrentSpec reports whether this generation was merged, and its workloads exist.
func (r reporter) runsCurrentSpec() bool {
	merged := r.previous(llmstatus.PresetsCombined)
	if merged == nil || merged.Status != metav1.ConditionTrue || merged.ObservedGeneration != r.Stored.GetGeneration() {
		return false
	}
	return !slices.ContainsFunc(variants, func(s variant) bool {
		c := r.previous(s.condition)
		return c != nil && (r.liveWorkload(s) == nil || c.Reason == problem.ChildRejected || c.Reason == problem.NameConflict)
	})
}

// reportPlan says what is held back or left out. Applied is whether the plan was written whole.
func (r reporter) reportPlan(applied bool) {
	if !applied {
		r.keep(llmstatus.WorkloadUpdatePending)
		maps.Copy(r.out.Annotations, withPrefix(r.Previous.Annotations, names.Prefix))
	}
	if r.plan == nil {
		return
	}
	if len(r.plan.Ignored) > 0 {
		r.set(status.Notice(llmstatus.FieldsIgnored, reasons.NoEffect, strings.Join(r.plan.Ignored, ". ")))
	}
	if notice := rolling.SettingsNotice(llmstatus.ConfigMapInvalid, r.Config); notice != nil {
		r.set(*notice)
	}
	if notice := r.plan.Cache.Notice(); notice != nil {
		r.set(*notice)
	}
	r.reportImageVolume()
	r.reportInputs()
	if !applied {
		return
	}
	r.out.Annotations[llmstatus.SchemeKey] = r.plan.scheme
	pending := map[string][]string{}
	for name, fields := range r.plan.Requests.Pending {
		pending["Deployment "+name] = fields
	}
	for _, w := range r.plan.workloads {
		pending[w.target("").Kind+" "+w.object.GetName()] = w.Pending
		if w.Proven != "" {
			r.out.Annotations[health.ModelServed.Key(w.suffix)] = w.Proven
		}
	}
	if message := pin.Describe(pending); message != "" {
		r.set(status.Notice(llmstatus.WorkloadUpdatePending, llmstatus.ReasonUpdateHeld, message))
	}
}

// reportInputs names the inputs that are missing or invalid, although the workloads run on.
func (r reporter) reportInputs() {
	var missing, messages []string
	for _, w := range r.plan.workloads {
		missing = append(missing, w.Missing...)
		switch p := problem.From(w.blocked); {
		case p == nil:
		case w.Waiting:
			r.set(status.Failed(w.condition, p))
		case p.Reason == problem.InvalidConfigMap:
			r.set(status.Notice(llmstatus.ConfigMapInvalid, p.Reason, p.Message+podsStay))
		default:
			messages = append(messages, p.Message+podsStay)
		}
	}
	for _, p := range []*problem.Problem{podinputs.Describe(missing...), problem.From(r.SchedulerErr)} {
		if p != nil {
			messages = append(messages, p.Message)
		}
	}
	if len(messages) > 0 {
		r.set(status.Notice(llmstatus.InputMissing, reasons.InputMissing, strings.Join(slices.Compact(messages), ". ")))
	}
}

const podsStay = ". The service keeps running and can be scaled, but its pods are not changed until this is fixed"

// reportImageVolume warns of a cluster that may be too old for the way in which an OCI model is mounted,
// until a ready pod shows that it is not.
func (r reporter) reportImageVolume() {
	if primary := r.plan.workloads[0]; primary.Proven != "" || status.IsTrue(r.out.Conditions, primary.condition) {
		return
	}
	if reason, message := imagevolume.Warning(r.Config, r.ServerVersion, modelURI(r.Service)); reason != "" && r.Service.AttachesStorage() {
		r.set(status.False(llmstatus.OciImageVolumeCompatible, reason, message))
	}
}

// conditionFor picks the condition that a failure belongs in. The failure of an object that
// decode and prefill share goes to the first workload.
func (r reporter) conditionFor(failure error) string {
	if e, ok := errors.AsType[*sideError](failure); ok {
		return e.variant.condition
	}
	if r.Stopped {
		return llmstatus.MainWorkloadReady
	}
	if e, ok := errors.AsType[*children.Error](failure); ok {
		for _, w := range r.plan.workloads {
			if w.scaler != nil && w.scaler.GetName() == e.Child.GetName() {
				return w.scalingCondition()
			}
			if w.object.GetName() == e.Child.GetName() {
				return w.condition
			}
		}
	}
	return r.sides()[0].condition
}

// sides are the plan's, which may be in a shape that is held, or else the spec's.
func (r reporter) sides() (sides []side) {
	if r.plan == nil {
		return sidesOf(r.Service)
	}
	for _, w := range r.plan.workloads {
		sides = append(sides, w.side)
	}
	return sides
}

// reportWorkloads evaluates the workloads that the spec asks for or, without a valid spec, those that exist.
func (r reporter) reportWorkloads() {
	r.out.Workloads = &v1alpha2.WorkloadStatus{}
	if name := names.Child(r.Stored.GetName(), llm.SuffixWorkloadService); children.Get[corev1.Service](r.Children, name) != nil {
		r.out.Workloads.Service = &v1alpha2.LocalReference{Kind: "Service", Name: name}
	}
	var workloads []health.Workload
	if r.Service != nil {
		for _, s := range r.sides() {
			w := r.planned(s.variant)
			workloads = append(workloads, r.reportWorkload(s.variant))
			if s.Scaling != nil && s.Scaling.Requests == nil && !w.rollout.Parked {
				r.set(r.scalerCondition(s.variant, usesKEDA(s.Scaling)))
			}
			if w.rollout.FrontReady > 0 {
				r.reportFront(w)
			} else if w.object != nil && r.awaitsPrefill(w) {
				r.unset(s.condition, s.scalingCondition())
			}
		}
	} else {
		for _, s := range variants {
			// One that has no condition is a successor, which does not serve yet.
			if r.liveWorkload(s) != nil && (r.previous(s.condition) != nil || r.previous(llmstatus.WorkloadRolledOut) == nil) {
				workloads = append(workloads, r.reportWorkload(s))
				r.keep(s.scalingCondition())
			}
		}
	}
	if r.plan == nil {
		r.reportOldWorkloads()
	}
	for _, notice := range r.activators().Notices(r.Previous.Conditions, workloads...) {
		r.set(notice)
	}
	if degraded := health.Degraded(llmstatus.WorkloadDegraded, r.previous(llmstatus.WorkloadDegraded), workloads...); degraded != nil {
		r.set(*degraded)
	}
}
