package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/report"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// rolloutPoll is how soon a crash of a main container is noticed. A look reads caches alone.
const rolloutPoll = 5 * time.Second

type reconciler struct {
	*app.App
	inputs         watch.Reader
	services, pods *watch.Cache
	config         *config.Loader
	children       *children.Writer
	status         status.Writer[report.Status]
	serverVersion  string
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	service := watch.Unstructured(v1beta1.InferenceServiceKind)
	if err := r.services.Get(ctx, req.NamespacedName, service); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if service.GetDeletionTimestamp() != nil {
		// The garbage collector removes the children, or orphans them if that was asked.
		return reconcile.Result{}, r.warn(ctx, service, internalError, r.releaseFinalizer(ctx, service))
	}
	seen, err := r.observe(ctx, service)
	if err == nil {
		err = r.takeOver(ctx, seen)
	}
	if err != nil {
		return reconcile.Result{}, r.warn(ctx, service, internalError, err)
	}
	// A finalizer that cannot be released holds up nothing else, least of all a stop.
	var unreleased error
	if seen.Mode.Foreign() == nil {
		unreleased = r.warn(ctx, service, internalError, r.releaseFinalizer(ctx, service))
	}

	wanted, failure := plan.Render(seen, report.Readiness(seen))
	failure = cmp.Or(r.withdraw(ctx, seen), failure)
	if failure == nil {
		failure = r.write(ctx, seen, wanted)
	}
	if problem.Retryable(failure) != nil {
		result, err := children.Result(failure)
		return result, r.warn(ctx, service, internalError, err)
	}
	change, err := r.status.Write(ctx, service, report.Pass{Observed: seen, Plan: wanted, Failure: failure, ServerVersion: r.serverVersion}.Apply)
	r.announce(service, change)

	var poll time.Duration
	if report.Unsettled(seen) {
		poll = rolloutPoll
	}
	return children.ResultWithin(poll, failure, unreleased, r.warn(ctx, service, updateFailed, err))
}

func (r *reconciler) observe(ctx context.Context, service *unstructured.Unstructured) (*plan.Observed, error) {
	owned, err := r.children.Observe(ctx, service)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = r.pods.List(ctx, &pods, client.InNamespace(service.GetNamespace()), client.MatchingFields{serviceIndex: service.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", client.ObjectKeyFromObject(service), err)
	}
	return plan.Observe(ctx, r.inputs, r.config, service, plan.Live{Children: owned, Pods: pods.Items, Now: time.Now()})
}

// withdraw deletes the routes of a service that is no longer public, even if it does not render or
// another child cannot be written. A stop deletes them with the rest.
func (r *reconciler) withdraw(ctx context.Context, seen *plan.Observed) (err error) {
	if seen.Mode.Foreign() == nil && !seen.Stopped && network.ExposureOf(seen.Stored, seen.Config) == network.Private {
		seen.Children, err = r.children.Delete(ctx, seen.Stored, seen.Children, plan.IsRoute)
	}
	return err
}

// write makes the children match the plan, and updates seen with the result.
func (r *reconciler) write(ctx context.Context, seen *plan.Observed, wanted *plan.Plan) (err error) {
	if err := r.children.Share(ctx, wanted.CABundle); err != nil {
		return err
	}
	seen.Children, err = r.children.Sync(ctx, seen.Stored, seen.Children, r.refusedFirst(ctx, seen, wanted.Children))
	r.announceTakeover(seen, wanted)
	return err
}
