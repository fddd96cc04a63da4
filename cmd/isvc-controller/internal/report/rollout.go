package report

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// steps returns how far each Deployment's rollout has come, by name.
func (r *reporter) steps() map[string]rolling.Result {
	if r.Plan == nil {
		return nil
	}
	return r.Plan.Steps
}

// reportRollout takes the condition that the reconcile failed on, which may be nil.
func (r *reporter) reportRollout(failed *api.Condition) {
	var failure error
	if failed != nil {
		failure = problem.New(failed.Reason, "%s", failed.Message)
	}
	rendered := ptr.Deref(r.Plan, plan.Plan{})
	if c := rolling.Report(rendered.Rollout, failure, false, r.previous(history.Condition)); c != nil {
		r.set(*c)
	}
	records := map[string]string{history.SeenKey: r.Stored.GetAnnotations()[names.RolloutAnnotation]}
	if r.Plan != nil {
		records[history.ModelKey] = r.Plan.Model
		last := r.Plan.Rollout.ReadyGeneration
		if len(r.joining) > 0 {
			last = r.previous(status.Ready).ObservedGeneration
		}
		rolling.HoldGeneration(r.conditions, inputs, last)
	}
	r.setAnnotations(func(key string) bool { _, ours := records[key]; return ours }, records)
}

// isJoining reports whether a component is a transformer or an explainer that was added to a Ready service,
// and has not been ready yet. Requests go on as before until it is, so only RolledOut tells of it.
func (r *reporter) isJoining(c *isvc.Component) bool {
	was := ptr.Deref(r.previous(status.Ready), api.Condition{})
	edited := was.ObservedGeneration > 0 && was.ObservedGeneration < r.Stored.GetGeneration()
	return was.Status == metav1.ConditionTrue && edited && slices.Contains(helpers, c.Type) && r.previous(conditionOf(c.Type)) == nil
}
