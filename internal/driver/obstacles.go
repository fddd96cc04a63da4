package driver

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// The notices that the driver itself reports, after voice.prefix, and their reasons.
const (
	reconcileFailing = "ReconcileFailing"
	fieldsContested  = "FieldsContested"

	reconcileFailed  = "ReconcileFailed"
	changedByOthers  = "ChangedByOthers"
	finalizerPending = "FinalizerPending"
)

// lastingAfter is how long reconciles must have failed for the status to say so.
const lastingAfter = 10 * time.Second

// A voice is how the driver speaks for one controller in a status that others may share.
type voice struct {
	prefix string
	// conditions are set to False if the controller cannot get far enough to report on the current spec.
	conditions []string
	// modelReady is the condition in which another controller reports on the model's pods, or is empty.
	modelReady string
}

var voices = map[string]voice{
	llmstatus.Workload.Name: {conditions: []string{llmstatus.MainWorkloadReady}},
	llmstatus.Router.Name:   {prefix: "Router", conditions: []string{llmstatus.HTTPRoutesReady}, modelReady: llmstatus.WorkloadsReady},
	llmstatus.Migrator.Name: {prefix: "Pool"},
	"isvc-controller":       {conditions: []string{"PredictorReady", status.Ready}},
}

// failures tracks a run of failed reconciles.
type failures struct {
	since           time.Time
	write, obstacle lastMessage
}

// lasting reports whether a reconcile that fails now is at least the second, and follows lastingAfter of failures.
func (f failures) lasting() bool { return !f.since.IsZero() && time.Since(f.since) >= lastingAfter }

// lastingError is a failed write that has lasted, and so is reported as a rejection is.
type lastingError struct{ cause error }

func (e lastingError) Error() string { return e.cause.Error() }

func (e lastingError) Unwrap() []error {
	return []error{e.cause, problem.New(problem.ChildRejected, "")}
}

// blockedDeletions names the children that finalizers have kept for lastingAfter since their deletion. Such
// a child cannot be made again, and may keep its pods. Recheck is when the next child will have waited that long.
func (d *Driver[S]) blockedDeletions(live children.Set, now time.Time) (recheck time.Duration, obstacle error) {
	var blocked []string
	for _, child := range children.All[client.Object](live) {
		if child.GetDeletionTimestamp() == nil {
			continue
		}
		// A rollout asks for this one, and reports on its own progress.
		finalizers := slices.DeleteFunc(slices.Clone(child.GetFinalizers()), func(name string) bool { return name == metav1.FinalizerOrphanDependents })
		switch left := child.GetDeletionTimestamp().Add(lastingAfter).Sub(now); {
		case len(finalizers) == 0:
		case left > 0:
			recheck = children.Soonest(recheck, left)
		default:
			kind := d.Children.Cache(child).GroupVersionKind().Kind
			blocked = append(blocked, fmt.Sprintf("%s %s has been deleted, but waits for the finalizer %s", kind, child.GetName(), strings.Join(finalizers, " and ")))
		}
	}
	if len(blocked) == 0 {
		return recheck, nil
	}
	slices.Sort(blocked)
	return recheck, problem.New(finalizerPending, "%.1500s. Until it is gone, it is neither updated nor created again. "+
		"Check the controller that added the finalizer, or remove the finalizer", strings.Join(blocked, "; "))
}

// reportObstacle records an error that has no place in the controller's own report, or with nil that there
// is none. Reported is whether the controller has reported on the service all the same.
func (d *Driver[S]) reportObstacle(ctx context.Context, service *unstructured.Unstructured, obstacle error, reported bool) error {
	notice := d.voice.prefix + reconcileFailing
	if obstacle == nil && conditionsOf(service)[notice] == "" {
		return nil
	}
	return d.writeStatus(ctx, service, Report[S]{Update: func(stored *S) {
		common := d.kind.common(stored)
		if obstacle == nil {
			d.setNotice(stored, service, notice, "", "")
			return
		}
		cause := problem.From(obstacle)
		if cause == nil {
			cause = problem.Of(reconcileFailed, "%s keeps failing, and will try again: %v", d.app.Name, obstacle)
		}
		d.setNotice(stored, service, notice, cause.Reason, cause.Message)
		for _, conditionType := range d.voice.conditions {
			// What was reported on the current spec stands, since an error takes no pod down.
			if !reported && !reportedOn(common, conditionType, service.GetGeneration()) {
				common.Conditions = status.Replace(common.Conditions, []string{conditionType},
					[]api.Condition{status.Failed(conditionType, cause)}, service.GetGeneration())
			}
		}
		d.kind.summarize(stored)
	}})
}

// reportedOn reports whether a condition, or the service as a whole, has been evaluated for a generation.
func reportedOn(stored *api.Status, conditionType string, generation int64) bool {
	c := status.Find(stored.Conditions, conditionType)
	if c == nil {
		c = status.Find(stored.Conditions, status.Ready)
	}
	return c != nil && c.ObservedGeneration == generation && c.Status != metav1.ConditionUnknown && c.Reason != status.ReasonStopped && c.Reason != reconcileFailed
}

// withContested adds the notice of contested fields to a report.
func (d *Driver[S]) withContested(report Report[S], service *unstructured.Unstructured, fields []string) Report[S] {
	notice, update, message := d.voice.prefix+fieldsContested, report.Update, ""
	if len(fields) > 0 {
		message = fmt.Sprintf("something else keeps changing %.1500s, so that is left as it is. Stop the webhook or operator that does it, "+
			"or put the same value in the service", strings.Join(fields, ", "))
	} else if conditionsOf(service)[notice] == "" {
		return report
	}
	report.Update = func(stored *S) {
		if update != nil {
			update(stored)
		}
		d.setNotice(stored, service, notice, changedByOthers, message)
	}
	return report
}

// setNotice removes the notice if the message is empty.
func (d *Driver[S]) setNotice(stored *S, service *unstructured.Unstructured, conditionType, reason, message string) {
	var notices []api.Condition
	if message != "" {
		notice := status.Notice(conditionType, reason, message)
		notice.Severity = api.SeverityInfo
		notices = append(notices, notice)
	}
	common := d.kind.common(stored)
	common.Conditions = status.Replace(common.Conditions, []string{conditionType}, notices, service.GetGeneration())
}

// withDigit matches a word that may be a port, a time or the ID of a request.
var withDigit = regexp.MustCompile(`\S*\d\S*`)

// lastMessage is the text of an error that was reported for a generation.
type lastMessage struct {
	generation int64
	text       string
}

// steady gives an error the last one's text if only such words differ. Each retry would otherwise cause
// a status write, and that another retry.
func (m *lastMessage) steady(err error, generation int64) error {
	switch {
	case err == nil:
		return nil
	case generation == m.generation && withDigit.ReplaceAllString(m.text, "") == withDigit.ReplaceAllString(err.Error(), ""):
		return reworded{err, m.text}
	}
	*m = lastMessage{generation, err.Error()}
	return err
}

type reworded struct {
	cause error
	text  string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }

// recovered turns a panic in a step into an error, which reaches the status as any other does.
func recovered(ctx context.Context, err *error) {
	if cause := recover(); cause != nil {
		*err = errors.New("a bug in the controller stopped the reconcile; report it, with the controller's log")
		log.FromContext(ctx).Error(*err, "A reconcile panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
	}
}
