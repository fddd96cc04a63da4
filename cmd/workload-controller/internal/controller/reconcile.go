package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/certs"
	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/workload"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// kserveFinalizer guards what KServe's router made. router-controller releases it from services
// that have a router; the rest must not have to wait for a component that they don't use.
const kserveFinalizer = "serving.kserve.io/llmisvc-finalizer"

type reconciler struct {
	*app.App
	services      *watch.Cache
	refusals      refusals
	config        *config.Loader
	children      *children.Writer
	status        *llmstatus.Writer
	serverVersion string
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	service, err := llm.GetService(ctx, r.services, req.NamespacedName)
	if service == nil {
		return reconcile.Result{}, err
	}
	seen, err := r.observe(ctx, service)
	if err != nil {
		return reconcile.Result{}, err
	}
	// A policy that refuses this patch must not keep the service from running, or from stopping.
	var unreleased error
	if !seen.MayHaveRouter() {
		_, unreleased = status.SetFinalizer(ctx, r.GetClient(), service, kserveFinalizer, false)
	}
	if service.GetDeletionTimestamp() != nil {
		// The garbage collector removes the children, or orphans them if that was asked.
		return reconcile.Result{}, unreleased
	}

	plan, failure := workload.Render(seen)
	var renewal time.Duration
	if failure == nil {
		renewal, failure = r.write(ctx, seen, plan)
	}
	if problem.Retryable(failure) != nil {
		return children.Result(failure)
	}
	change, err := r.status.Write(ctx, service, workload.Report(seen, plan, failure))
	r.announce(service, plan, change)
	return children.ResultWithin(renewal, failure, err, unreleased)
}

func (r *reconciler) observe(ctx context.Context, service *unstructured.Unstructured) (*workload.Observed, error) {
	live := workload.Live{ServerVersion: r.serverVersion}
	var err error
	if live.Children, err = r.children.Observe(ctx, service); err != nil {
		return nil, err
	}
	if live.Pods, err = llm.ListPods(ctx, r.Watches, service); err != nil {
		return nil, err
	}
	if live.Refusals, err = r.refusals.in(ctx, service.GetNamespace()); err != nil {
		return nil, err
	}
	return workload.Observe(ctx, r.Watches, r.config, service, live)
}

// write makes the children match the plan, updates seen with the result, and returns how long the
// certificate has until its renewal.
func (r *reconciler) write(ctx context.Context, seen *workload.Observed, plan *workload.Plan) (renewal time.Duration, err error) {
	if secret := plan.Secret; secret != nil {
		renewal, err = certs.Fill(secret, children.Get[corev1.Secret](seen.Children, secret.Name), plan.Certificate, time.Now())
		if err != nil {
			return 0, err
		}
	}
	if err := r.children.Share(ctx, plan.CABundle); err != nil {
		return 0, err
	}
	// KEDA refuses a workload that another scaler still has.
	if seen.Children, err = r.children.Delete(ctx, seen.Stored, seen.Children, plan.Supersedes); err != nil {
		return 0, err
	}
	seen.Children, err = r.children.Sync(ctx, seen.Stored, seen.Children, plan.Children)
	return renewal, err
}

// announce warns of ignored fields once, when the status first names them.
func (r *reconciler) announce(service *unstructured.Unstructured, plan *workload.Plan, change status.Change[llmstatus.Status]) {
	if change.After == nil {
		return
	}
	ignored := status.News(change.Before.Conditions, change.After.Conditions, llmstatus.FieldsIgnored)
	if ignored == nil {
		return
	}
	reason := llmstatus.FieldsIgnored
	if plan != nil && plan.OverridesInitializer {
		reason = "StorageInitializerOverride"
	}
	r.Events.Eventf(service, nil, corev1.EventTypeWarning, reason, "Render", "%.900s", ignored.Message)
}
