// Package migrator moves LLMInferenceServices from the v1alpha2 InferencePool to v1.
//
// It owns the v1alpha2 pools, called mirrors, and three conditions of each service. Routes and v1
// pools it only reads: router-controller moves a route when it sees the verdict. Package pool holds
// the rules that the two share, and says why they are safe.
package migrator

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

var mirrors = children.Define(&pool.Mirror{}, children.Rules[*pool.Mirror]{Optional: true})

type reconciler struct {
	watches  *watch.Set
	live     client.Reader
	services *watch.Cache
	config   config.Loader
	children *children.Writer
	status   *llmstatus.Writer
	census   *census
}

// Setup declares the migrator's watches and starts its controller.
func Setup(a *app.App) error {
	r := &reconciler{
		watches: a.Watches,
		live:    a.GetAPIReader(),
		services: a.Watches.PrivateCache(watch.Kind{
			Object:  watch.Unstructured(v1alpha2.ServiceKind),
			Indexes: map[string]client.IndexerFunc{mirrorIndex: ownMirror},
		}),
		config:   config.Loader{Namespace: a.SystemNamespace},
		children: children.NewWriter(a, v1alpha2.ServiceKind.GroupKind(), llm.RouterChildren, mirrors),
		census:   newCensus(),
	}
	r.status = llmstatus.NewWriter(a, llmstatus.Migrator, r.services)
	if err := metrics.Registry.Register(r.census); err != nil {
		return fmt.Errorf("register the metrics: %w", err)
	}
	llm.WatchConfigs(a.Watches)
	a.Watches.Cache(watch.Kind{Object: &inferencev1.InferencePool{}, Optional: true, Selector: llm.RouterChildren, Matters: watch.SpecChanged})
	sources := append(r.children.Sources(),
		watchRoutes(a.Watches, r.services),
		r.services.Source(&handler.EnqueueRequestForObject{}, llmstatus.Migrator.Wakes(pool.Reads)))
	return a.Control("pool-migration", r, sources...)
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
	result, err := children.Result(writeErr, statusErr)
	if err == nil {
		result.RequeueAfter = sooner(result.RequeueAfter, p.recheckAfter, out.recheckAfter)
	}
	return result, err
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

// sooner returns the shortest of the delays that are positive, or zero.
func sooner(delays ...time.Duration) time.Duration {
	var soonest time.Duration
	for _, d := range delays {
		if d > 0 && (soonest == 0 || d < soonest) {
			soonest = d
		}
	}
	return soonest
}
