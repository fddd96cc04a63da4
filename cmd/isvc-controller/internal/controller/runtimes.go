package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/app"
)

// runtimeChecker warns of a runtime that breaks a rule when it is written, since it has no status and
// no webhook rejects it. The services that it affects say so in theirs.
type runtimeChecker struct{ *app.App }

func (c runtimeChecker) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	catalog, err := runtimes.Read(ctx, c.Watches, req.Namespace)
	i := slices.IndexFunc(catalog, func(u unstructured.Unstructured) bool { return client.ObjectKeyFromObject(&u) == req.NamespacedName })
	if i < 0 {
		return reconcile.Result{}, err
	}
	stored := &catalog[i]
	runtime := runtimes.Parse(stored)
	failure := runtime.Conflict(catalog.Parse(func(u *unstructured.Unstructured) bool { return u.GetNamespace() == req.Namespace }))
	if runtime.Err != nil {
		failure = runtime.Err.Error()
	}
	if failure != "" && !runtime.Disabled() {
		c.Events.Eventf(stored, nil, corev1.EventTypeWarning, reasons.RuntimeBreaksRules, "Check", "%.900s", failure)
	}
	return reconcile.Result{}, nil
}
