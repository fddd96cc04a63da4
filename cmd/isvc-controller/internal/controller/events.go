package controller

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/report"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/diagnose"
	"github.com/quartet-serving/quartet/shared/status"
)

func isFault(reason string) bool {
	return !diagnose.Underway(reason) && reason != network.ParentStatusNotAvailable && reason != status.ReasonStopped
}

// announce records that a service came up, went down, met a new fault, or has settings with no effect.
func (r *reconciler) announce(service client.Object, change status.Change[report.Status]) {
	if change.After == nil {
		return
	}
	before := ptr.Deref(status.Find(change.Before.Conditions, status.Ready), api.Condition{})
	after := ptr.Deref(status.Find(change.After.Conditions, status.Ready), api.Condition{})
	wasReady, newFault := before.Status == metav1.ConditionTrue, after.Reason != before.Reason && isFault(after.Reason)
	switch {
	case after.Status == metav1.ConditionTrue && !wasReady:
		r.Events.Eventf(service, nil, corev1.EventTypeNormal, "InferenceServiceReady", "Report", "The service is ready")
	case after.Status == metav1.ConditionFalse && (wasReady || newFault):
		r.Events.Eventf(service, nil, corev1.EventTypeWarning, "InferenceServiceNotReady", "Report", "%.100s: %.900s", after.Reason, after.Message)
	}
	if ignored := status.News(change.Before.Conditions, change.After.Conditions, report.FieldsIgnored); ignored != nil {
		r.Events.Eventf(service, nil, corev1.EventTypeWarning, report.FieldsIgnored, "Render", "%.900s", ignored.Message)
	}
}

// The reasons of events about errors that a retry may cure. Those change no condition.
const (
	internalError = "InternalError"
	updateFailed  = "UpdateFailed"
)

// warn records an error, unless it is nil or comes of a shutdown, and returns it.
func (r *reconciler) warn(ctx context.Context, service client.Object, reason string, err error) error {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		r.Events.Eventf(service, nil, corev1.EventTypeWarning, reason, "Reconcile", "%.900s", err.Error())
	}
	return err
}

// runtimeChecker warns of a runtime that breaks a rule when it is written, since it has no status and
// no webhook refuses it. The services that it affects say so in theirs.
type runtimeChecker struct{ *app.App }

func (c runtimeChecker) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	catalog, err := runtimes.Read(ctx, c.Watches, req.Namespace)
	i := slices.IndexFunc(catalog, func(u unstructured.Unstructured) bool { return client.ObjectKeyFromObject(&u) == req.NamespacedName })
	if i < 0 {
		return reconcile.Result{}, err
	}
	stored := &catalog[i]
	runtime := runtimes.Parse(stored)
	fault := runtime.Conflict(catalog.Parse(func(u *unstructured.Unstructured) bool { return u.GetNamespace() == req.Namespace }))
	if runtime.Fault != nil {
		fault = runtime.Fault.Error()
	}
	if fault != "" && !runtime.Disabled() {
		c.Events.Eventf(stored, nil, corev1.EventTypeWarning, "RuntimeBreaksRules", "Check", "%.900s", fault)
	}
	return reconcile.Result{}, nil
}
