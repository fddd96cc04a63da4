package driver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
)

// The reasons of events about children.
const (
	created      = "Created"
	updated      = "Updated"
	deleted      = "Deleted"
	adopted      = "Adopted"
	editReverted = "EditReverted"
)

// The reasons of events about errors that are retried, and change a condition only if they last.
const (
	internalError = "InternalError"
	updateFailed  = "UpdateFailed"
)

// rolloutFailed is the reason of an event about new pods that fail while the old ones serve.
const rolloutFailed = "RolloutFailed"

// A change is what a reconcile did to one child. Before is set for an update.
type change struct {
	verb          string
	child, before client.Object
}

// changesBetween relies on the writer leaving a child that it did not write as the same pointer.
func changesBetween(live children.Set, written Written) (changes []change) {
	before, after := children.All[client.Object](live), children.All[client.Object](written.Children)
	if failed, ok := errors.AsType[*children.Error](written.WriteErr); ok && errors.Is(failed, children.ErrAdopted) {
		before = append(before, Find(after, failed.Child))
	}
	for _, old := range before {
		if child := Find(after, old); child == nil || child.GetUID() != old.GetUID() {
			changes = append(changes, change{verb: deleted, child: old})
		}
	}
	for _, child := range after {
		switch old := Find(before, child); {
		case old == nil || old.GetUID() != child.GetUID():
			changes = append(changes, change{verb: created, child: child})
		case old != child:
			changes = append(changes, change{verb: updated, child: child, before: old})
		}
	}
	return changes
}

// announceChanges records one event for each verb, not for each child.
func (d *Driver[S]) announceChanges(ctx context.Context, service *unstructured.Unstructured, changes []change, explanations []Event) {
	byVerb := map[string][]string{}
	for _, c := range changes {
		byVerb[c.verb] = append(byVerb[c.verb], d.describe(c.child))
		if c.verb == updated {
			d.announceRevert(service, c.child)
		}
		for _, e := range explanations {
			if c.verb == updated && Find([]client.Object{e.Child}, c.child) != nil {
				d.app.Events.Eventf(service, c.child, corev1.EventTypeNormal, e.Reason, "Sync", "%.950s", e.Message)
			}
		}
	}
	// A new service's children are no news, and each event costs a request.
	starting := service.GetGeneration() <= 1 && conditionsOf(service)[status.Ready] != conditionTrue
	for _, verb := range slices.Sorted(maps.Keys(byVerb)) {
		log.FromContext(ctx).Info(verb+" children", "children", byVerb[verb])
		if verb != created || !starting {
			d.app.Events.Eventf(service, nil, corev1.EventTypeNormal, verb, "Sync", "%s %.950s", verb, strings.Join(byVerb[verb], ", "))
		}
	}
}

func (d *Driver[S]) describe(child client.Object) string {
	// The writer has already needed the kind, so this cannot fail.
	gvk, _ := d.app.GetClient().GroupVersionKindFor(child)
	return gvk.Kind + " " + child.GetName()
}

// announceRevert tells someone who edited a workload, as `kubectl rollout undo` does, why that had no effect.
func (d *Driver[S]) announceRevert(service, child client.Object) {
	// `kubectl rollout undo` also brings back our own records.
	fields := slices.DeleteFunc(slices.Clone(d.Children.Reverted(child)), func(path string) bool { return strings.Contains(path, names.Prefix) })
	if len(fields) > 0 && isWorkload(child) {
		d.app.Events.Eventf(service, child, corev1.EventTypeWarning, editReverted, "Sync",
			"An edit of %s was undone (%.500s). Make the change in %s %s instead; to roll back, apply its earlier spec",
			d.describe(child), strings.Join(fields, ", "), d.kind.gvk.Kind, service.GetName())
	}
}

func (d *Driver[S]) announceAdoptions(ctx context.Context, service client.Object, changes []change) {
	var described []string
	for _, c := range changes {
		described = append(described, d.describe(c.child))
	}
	if len(described) > 0 {
		log.FromContext(ctx).Info("Adopted children", "children", described)
		d.app.Events.Eventf(service, nil, corev1.EventTypeNormal, adopted, "Sync", "Took back %.950s", strings.Join(described, ", "))
	}
}

// announceStatus records that a service became ready, stopped serving, has a new failure or has a new notice.
func (d *Driver[S]) announceStatus(service client.Object, before, after []api.Condition, eventReasons map[string]string) {
	both := func(conditionType string) (was, is api.Condition) {
		return ptr.Deref(status.Find(before, conditionType), api.Condition{}), ptr.Deref(status.Find(after, conditionType), api.Condition{})
	}
	warn := func(reason, action, message string) {
		d.app.Events.Eventf(service, nil, corev1.EventTypeWarning, reason, action, "%.950s", message)
	}
	switch was, is := both(status.Ready); {
	case is.Status == metav1.ConditionTrue && was.Status != metav1.ConditionTrue:
		d.app.Events.Eventf(service, nil, corev1.EventTypeNormal, d.kind.gvk.Kind+"Ready", "Report", "The service is ready")
	case reasons.Warns(was, is):
		warn(d.kind.gvk.Kind+"NotReady", "Report", is.Reason+": "+is.Message)
	}
	// Both kinds of service give their notices the same types.
	for _, degraded := range []string{llmstatus.WorkloadDegraded, llmstatus.SchedulerDegraded} {
		if was, is := both(degraded); is.Status == metav1.ConditionTrue && is.Reason != was.Reason {
			warn(degraded, "Report", is.Reason+": "+is.Message)
		}
	}
	if was, is := both(history.Condition); reasons.RolloutFails(is) && is.Reason != was.Reason {
		// A pod's failure is told once, and Ready or a notice may have told it.
		told := slices.ContainsFunc(after, func(c api.Condition) bool {
			return c.Reason == is.Reason && slices.Contains([]string{llmstatus.WorkloadDegraded, llmstatus.SchedulerDegraded}, c.Type)
		})
		if is.Reason == reasons.RolledBack || is.Reason == reasons.RolloutBlocked {
			warn(is.Reason, "Report", is.Message)
		} else if !told && status.IsTrue(after, status.Ready) {
			warn(rolloutFailed, "Report", is.Reason+": "+is.Message)
		}
	}
	if c := status.News(before, after, llmstatus.FieldsIgnored); c != nil {
		warn(cmp.Or(eventReasons[c.Type], c.Type), "Render", c.Message)
	}
	if c := status.News(before, after, llmstatus.RouterFieldsIgnored); c != nil && eventReasons[c.Type] != "" {
		warn(eventReasons[c.Type], "Render", c.Message)
	}
	for _, notice := range []string{llmstatus.GroupDegraded, llmstatus.ModelNameCollision, d.voice.prefix + fieldsContested} {
		if c := status.News(before, after, notice); c != nil {
			warn(c.Reason, "Report", c.Message)
		}
	}
}

// warn records an error, unless it is nil or a shutdown caused it, and returns it.
func (d *Driver[S]) warn(ctx context.Context, service client.Object, reason string, err error) error {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		d.app.Events.Eventf(service, nil, corev1.EventTypeWarning, reason, "Reconcile", "%.950s", err.Error())
	}
	return err
}
