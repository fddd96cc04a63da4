package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

type reconciler struct {
	watches  *watch.Set
	live     client.Reader
	services *watch.Cache
	config   config.Loader
	children *children.Writer
	status   *llmstatus.Writer
	census   *census
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	stored, err := llm.GetService(ctx, r.services, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	// The garbage collector takes the mirror, and only once the service's group has let go of it.
	if stored == nil || stored.GetDeletionTimestamp() != nil {
		r.census.set(req.NamespacedName, standing{})
		return reconcile.Result{}, nil
	}
	live, err := r.children.Observe(ctx, stored)
	if err != nil {
		return reconcile.Result{}, err
	}
	o, err := r.observe(ctx, stored, live)
	if err != nil {
		return reconcile.Result{}, err
	}

	p := render(o)
	live, writeErr := r.children.Sync(ctx, stored, live, p.children())
	if problem.Retryable(writeErr) != nil {
		return children.Result(writeErr)
	}
	o.mirror = children.Get[pool.Mirror](live, pool.Key(stored).Name)

	out := report(o, p, problem.From(writeErr))
	statusErr := r.writeStatus(ctx, o, out)
	r.census.set(req.NamespacedName, standingOf(o, out))
	return children.ResultWithin(children.Soonest(p.recheckAfter, out.recheckAfter), writeErr, statusErr)
}

func (r *reconciler) observe(ctx context.Context, stored *unstructured.Unstructured, live children.Set) (*observed, error) {
	cfg, err := r.config.Load(ctx, r.watches)
	if err != nil {
		return nil, err
	}
	o, err := observe(ctx, r.watches, cfg, stored, live, time.Now())
	if err != nil {
		return nil, err
	}
	key := pool.Key(stored)
	if o.users, err = routesNaming(ctx, r.watches, key, client.MatchingFields{mirrorIndex: key.String()}); err != nil {
		return nil, err
	}
	if o.mirror != nil && render(o).mirror == retired && r.watches.Installed(ctx, &gatewayv1.HTTPRoute{}) {
		// A deletion is too much to stake on a cache.
		o.users, err = routesNaming(ctx, r.live, key, client.InNamespace(key.Namespace))
	}
	return o, err
}

func (r *reconciler) writeStatus(ctx context.Context, o *observed, out outcome) error {
	// Most services have no pool, and are not the migrator's to write on.
	if len(out.conditions)+len(o.conditions) == 0 {
		return nil
	}
	report := &llmstatus.Status{}
	report.Conditions = out.conditions
	change, err := r.status.Write(ctx, o.stored, report)
	if c := status.Find(out.conditions, llmstatus.PoolMigrated); c != nil && change.After != nil && !o.progress.Migrated {
		log.FromContext(ctx).Info("Migrated to the v1 InferencePool", "reason", c.Reason)
	}
	return err
}
