// Package report derives a service's status from what a reconcile saw and did. All of it is pure.
package report

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// The conditions of a service, beside Ready.
const (
	PredictorReady           = "PredictorReady"
	TransformerReady         = "TransformerReady"
	ExplainerReady           = "ExplainerReady"
	IngressReady             = "IngressReady"
	CanaryPredictorReady     = "CanaryPredictorReady"
	Stopped                  = "Stopped"
	OciImageVolumeCompatible = "OciImageVolumeCompatible"

	// The rest are True while there is something to say, and absent otherwise.
	UpdatePending         = "UpdatePending"
	InputMissing          = "InputMissing"
	WorkloadDegraded      = "WorkloadDegraded"
	FieldsIgnored         = "FieldsIgnored"
	ConfigMapInvalid      = "ConfigMapInvalid"
	RuntimeWarning        = "RuntimeWarning"
	MultiModelUnsupported = "MultiModelUnsupported"
	Unmanaged             = "Unmanaged"
)

var (
	// inputs decide Ready, the likelier root cause first.
	inputs = []string{PredictorReady, TransformerReady, ExplainerReady, IngressReady}
	// planned are the notices that only a successful render can renew.
	planned = []string{UpdatePending, InputMissing, FieldsIgnored, RuntimeWarning, MultiModelUnsupported, OciImageVolumeCompatible, reasons.ModelCacheLimitedCondition}
	owned   = slices.Concat(inputs, planned, []string{status.Ready, CanaryPredictorReady, Stopped, WorkloadDegraded, ConfigMapInvalid, Unmanaged},
		[]string{history.Condition, reasons.AsleepCondition, reasons.ScalingDegradedCondition})
)

// Status is a service's status.
type Status = v1beta1.InferenceServiceStatus

// Result is what one reconcile saw and did.
type Result struct {
	// Observed has the children as the reconcile left them.
	*plan.Observed
	// Plan is nil if the render failed.
	Plan *plan.Plan
	// Failure is the problem that ended the reconcile or blocked a part of it, if one did.
	Failure error
	// Claims is nil if the reconcile ended before the service's addresses were claimed.
	Claims *claims.Verdict
	// Published was decided before the writes.
	Published     visibility.Decision
	ServerVersion string
}

type reporter struct {
	Result
	out        *Status
	conditions []api.Condition
	// joining are the components that have no condition yet. See isJoining.
	joining []v1beta1.ComponentType
}

// Apply turns the stored status into the new one. Conditions of other types stay.
func (p Result) Apply(stored *Status) {
	r := &reporter{Result: p, out: stored}
	switch foreign := problem.From(p.Mode.Foreign()); {
	case foreign != nil:
		r.reportForeign(foreign)
	case p.Stopped:
		r.reportStopped()
		r.recordRoutes()
	default:
		r.reportRunning()
		r.recordRoutes()
	}
	r.setAnnotations(func(key string) bool { return key == plan.ImpliedKey || key == plan.DefaultKey },
		map[string]string{plan.ImpliedKey: p.Implied, plan.DefaultKey: p.Default()})
	generation := p.Stored.GetGeneration()
	for i := range r.conditions {
		if c := &r.conditions[i]; c.Type != status.Ready && c.Type != PredictorReady && c.Type != IngressReady {
			c.Severity = api.SeverityInfo
		}
	}
	stored.Conditions = status.Replace(stored.Conditions, owned, r.conditions, generation)
	stored.ObservedGeneration = cmp.Or(status.Find(stored.Conditions, status.Ready).ObservedGeneration, generation)
}

func (r *reporter) set(c api.Condition) {
	r.conditions = append(slices.DeleteFunc(r.conditions, func(other api.Condition) bool { return other.Type == c.Type }), c)
}

func (r *reporter) previous(conditionType string) *api.Condition {
	return status.Find(r.Previous.Conditions, conditionType)
}

// keep carries conditions over, except what a stop said of a service that has been resumed.
func (r *reporter) keep(conditionTypes ...string) {
	for _, conditionType := range conditionTypes {
		if c := r.previous(conditionType); c != nil && (r.Stopped || c.Reason != status.ReasonStopped) {
			r.set(*c)
		}
	}
}

func (r *reporter) reportForeign(cause *problem.Problem) {
	r.set(status.Notice(Unmanaged, cause.Reason, cause.Message))
	// ModelMesh has a controller of its own, which writes these conditions too. They are kept.
	if ready := r.previous(status.Ready); r.Mode.String() == config.ModeModelMesh && ready != nil && ready.Reason != cause.Reason {
		r.keep(append(inputs, status.Ready)...)
		return
	}
	r.set(status.Failed(status.Ready, cause))
	r.set(status.Failed(PredictorReady, cause))
}

func (r *reporter) reportStopped() {
	*r.out = Status{Status: api.Status{Conditions: r.out.Conditions, Annotations: r.out.Annotations}, DeploymentMode: config.ModeStandard}
	r.setAnnotations(func(key string) bool { return !slices.Contains(routeRecords, key) }, nil)
	spec, _ := r.Stored.Object["spec"].(map[string]any)
	for field, conditionType := range map[string]string{"transformer": TransformerReady, "explainer": ExplainerReady, "canary": CanaryPredictorReady} {
		if spec[field] != nil {
			r.set(status.Stopped(conditionType))
		}
	}
	for _, conditionType := range []string{PredictorReady, IngressReady, status.Ready} {
		r.set(status.Stopped(conditionType))
	}
	r.set(status.True(Stopped))
	r.set(*rolling.Report(nil, nil, true, nil))
	if cause := problem.From(r.Failure); cause != nil {
		r.set(status.False(status.Ready, status.ReasonStopped, "Service is stopped, but "+cause.Message))
	}
}

func (r *reporter) reportRunning() {
	if r.Config.Err(config.KeyDeploy) == nil {
		r.out.DeploymentMode = config.ModeStandard
	}
	r.set(status.False(Stopped, "", ""))
	r.set(status.Unknown(IngressReady, status.ReasonProgressing, "no route is created until the other conditions are fixed"))
	if r.Service == nil {
		r.keep(append(inputs, reasons.AsleepCondition)...)
	} else {
		r.reportComponents()
	}
	r.reportCanaries()
	if r.Plan == nil {
		r.keep(append(planned, IngressReady)...)
	} else {
		r.reportRoutes()
		r.reportPlan()
	}

	failed := r.reportProblem(r.Failure, ownerOf(r.Failure))
	r.reportModel(failed)
	r.reportRollout(failed)
	r.set(r.ready(failed))
	// reportProblem takes this notice to mean that the service has all its parts, which is sure only while it is Ready.
	if notice := rolling.SettingsNotice(ConfigMapInvalid, r.Config); notice != nil && status.IsTrue(r.conditions, status.Ready) && status.Find(r.conditions, ConfigMapInvalid) == nil {
		r.set(*notice)
	}
}

// reportProblem puts a problem on a condition and returns that condition, unless it is only a notice.
func (r *reporter) reportProblem(err error, conditionType string) *api.Condition {
	cause := problem.From(err)
	if cause == nil {
		return nil
	}
	if r.isNotice(err) {
		r.set(status.Notice(ConfigMapInvalid, cause.Reason, cause.Message+". The service keeps running unchanged until this is fixed"))
		return nil
	}
	failed := status.Failed(conditionType, cause)
	r.set(failed)
	return &failed
}

// isNotice reports whether an error is in the ConfigMap, and the service runs its current spec and lacks no part. It takes nothing down then.
func (r *reporter) isNotice(err error) bool {
	if cause := problem.From(err); cause == nil || cause.Reason != problem.InvalidConfigMap {
		return false
	}
	// The notice remembers that the spec ran, so that Ready comes back with pods that were lost meanwhile.
	ran := (r.Plan != nil && r.Plan.Current && errors.Is(err, r.Plan.Err)) || slices.ContainsFunc([]*api.Condition{r.previous(status.Ready), r.previous(ConfigMapInvalid)}, func(c *api.Condition) bool {
		return c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == r.Stored.GetGeneration()
	})
	return ran && (r.Plan == nil || !r.Plan.Incomplete)
}

func ownerOf(failure error) string {
	kind := v1beta1.PredictorComponent
	if child, ok := errors.AsType[*children.Error](failure); ok {
		if driver.IsRoute(child.Child) {
			return IngressReady
		}
		if label := v1beta1.ComponentType(child.Child.GetLabels()[isvc.ComponentLabel]); slices.Contains(helpers, label) {
			kind = label
		}
	} else if component, ok := errors.AsType[*plan.ComponentError](failure); ok {
		kind = component.Type
	}
	return conditionOf(kind)
}

var helpers = []v1beta1.ComponentType{v1beta1.TransformerComponent, v1beta1.ExplainerComponent}

func conditionOf(kind v1beta1.ComponentType) string { return network.Title(kind) + "Ready" }

// ready takes the cause from the condition that the reconcile failed on, or else from the input of the highest rank.
func (r *reporter) ready(failed *api.Condition) api.Condition {
	if failed != nil {
		return status.False(status.Ready, failed.Reason, failed.Message)
	}
	ready, generation := status.True(status.Ready), r.Stored.GetGeneration()
	ready.ObservedGeneration = generation
	for _, conditionType := range inputs {
		c := status.Find(r.conditions, conditionType)
		if c == nil {
			continue
		}
		if reasons.Rank(*c) > reasons.Rank(ready) {
			// Routes wait for components, so a component that is only Unknown still explains their absence.
			if ready.Status == metav1.ConditionTrue || conditionType != IngressReady || reasons.ClassOf(c.Reason) != reasons.Waiting {
				ready.Reason, ready.Message = c.Reason, c.Message
			}
			ready.Status = c.Status
		}
		ready.ObservedGeneration = min(ready.ObservedGeneration, cmp.Or(c.ObservedGeneration, generation))
	}
	return ready
}

// setAnnotations replaces the records in status.annotations that pass a test.
func (r *reporter) setAnnotations(ours func(key string) bool, records map[string]string) {
	annotations := labels.Merge(r.out.Annotations, nil)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return ours(key) })
	maps.Copy(annotations, records)
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	r.out.Annotations = annotations
}
