// Package controller reconciles the routing side of LLMInferenceServices.
//
// It owns their HTTPRoutes and v1 InferencePools, llmstatus.Router's part of their status, and one
// finalizer. It only reads Gateways, Ingresses, users' own routes and pools, and the v1alpha2 pool.
package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

type reconciler struct {
	client   client.Client
	reader   watch.Reader
	events   events.EventRecorder
	config   *config.Loader
	services directory
	children *children.Writer
	status   *llmstatus.Writer
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	stored, err := llm.GetService(ctx, r.services.Cache, req.NamespacedName)
	if stored == nil {
		return reconcile.Result{}, err
	}
	if stored.GetDeletionTimestamp() != nil {
		return r.finalize(ctx, stored)
	}
	live, err := r.children.Observe(ctx, stored)
	if err != nil {
		return reconcile.Result{}, err
	}
	if names.Stopped(stored) {
		return children.Result(r.stop(ctx, stored, live))
	}
	seen, err := observe(ctx, r.reader, r.config, stored, live)
	if problem.From(err) != nil {
		return children.Result(r.hold(ctx, stored, live))
	}
	if err == nil {
		seen.neighbours, err = r.services.neighbours(ctx, seen.service)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return r.converge(ctx, stored, seen)
}

func (r *reconciler) converge(ctx context.Context, stored *unstructured.Unstructured, seen *observed) (reconcile.Result, error) {
	want := render(seen, time.Now())
	if err := r.recordV1(ctx, stored, seen.live, want.decision); err != nil {
		return reconcile.Result{}, err
	}
	if want.needsFinalizer {
		if err := r.setFinalizers(ctx, stored, true); err != nil {
			return reconcile.Result{}, err
		}
	}
	write := r.children.Sync
	if want.partial {
		// What was left as it is may still need any of the other children.
		write = r.children.Write
	}
	now, writeErr := write(ctx, stored, seen.live, want.objects)
	if problem.Retryable(writeErr) != nil {
		return children.Result(writeErr)
	}
	if err := r.publish(ctx, stored, report(seen, want, now, writeErr)); err != nil {
		return reconcile.Result{}, err
	}
	if !want.needsFinalizer && !want.partial && writeErr == nil {
		if err := r.setFinalizers(ctx, stored, false); err != nil {
			return reconcile.Result{}, err
		}
	}
	if want.decision.RecheckAfter > 0 {
		return reconcile.Result{RequeueAfter: want.decision.RecheckAfter}, nil
	}
	return children.Result(writeErr)
}

// stop needs nothing but ownership, so it works whatever is wrong with the spec.
func (r *reconciler) stop(ctx context.Context, stored *unstructured.Unstructured, live children.Set) error {
	if err := r.recordV1(ctx, stored, live, pool.Decision{}); err != nil {
		return err
	}
	if _, err := r.children.Sync(ctx, stored, live, nil); err != nil {
		return err
	}
	if err := r.publish(ctx, stored, reportStopped(status.Of[llmstatus.Status](stored))); err != nil {
		return err
	}
	return r.setFinalizers(ctx, stored, false)
}

// hold leaves a service whose spec cannot be read as it is; workload-controller says why. Its route
// still lets go of the members that leave its group, whose deletion would otherwise wait for ever.
func (r *reconciler) hold(ctx context.Context, stored *unstructured.Unstructured, live children.Set) error {
	was := status.Of[llmstatus.Status](stored)
	members, err := r.services.members(ctx, stored.GetNamespace(), storedGroup(stored))
	if err != nil {
		return err
	}
	if _, err := r.children.Write(ctx, stored, live, withoutDeparted(stored.GetName(), was, live, members)); err != nil {
		return err
	}
	if resumed, ok := reportResumed(was); ok {
		return r.publish(ctx, stored, resumed)
	}
	return nil
}

func (r *reconciler) recordV1(ctx context.Context, stored *unstructured.Unstructured, live children.Set, d pool.Decision) error {
	if !pool.MustRecord(stored, mainRoute(live, stored.GetName()), d) {
		return nil
	}
	return r.status.RecordPoolV1(ctx, stored)
}

// publish writes the status, and raises an event for each warning that is new in it.
func (r *reconciler) publish(ctx context.Context, stored *unstructured.Unstructured, report *llmstatus.Status) error {
	change, err := r.status.Write(ctx, stored, report)
	if change.After == nil {
		return err
	}
	for _, warning := range []string{llmstatus.GroupDegraded, llmstatus.ModelNameCollision} {
		before, after := status.Find(change.Before.Conditions, warning), status.Find(change.After.Conditions, warning)
		if after != nil && (before == nil || before.Message != after.Message) {
			r.events.Eventf(stored, nil, corev1.EventTypeWarning, after.Reason, "Report", "%.1000s", after.Message)
		}
	}
	return nil
}
