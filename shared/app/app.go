// Package app is the process around a controller: its command line, manager, probes and election.
package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/shared/metrics"
	"github.com/quartet-serving/quartet/shared/takeover"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Version is set by the linker.
var Version = "devel"

const (
	reconcileTimeout = 2 * time.Minute
	minBackoff       = 50 * time.Millisecond
	maxBackoff       = time.Minute
)

// App is a running component, as its Setup function sees it.
type App struct {
	// Manager's client is for writes. Read through Watches: the manager's own cache is empty.
	manager.Manager
	watch.Scope
	Name     string
	Watches  *watch.Set
	Events   events.EventRecorder
	Election Election
	// DryRun is set under `plan`, where writes are recorded and so never reach a cache.
	DryRun bool

	guard *takeover.Guard
	// caughtUp is closed once a new leader's caches have caught up. It is nil if nobody is elected.
	caughtUp chan struct{}
	// first is the reconciler of services, which `plan` calls.
	first reconcile.Reconciler
}

// Control runs a reconciler. Besides the sources, it is enqueued by changes to whatever it Gets from Watches.
// The reconciler of the component's services must be the first.
func (a *App) Control(name string, r reconcile.Reconciler, sources ...source.Source) error {
	tracker := a.Watches.NewTracker()
	if a.first == nil {
		a.first = r
	}
	if a.DryRun {
		return nil
	}
	b := builder.ControllerManagedBy(a).Named(name).WatchesRawSource(tracker).WithOptions(controller.Options{
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](minBackoff, maxBackoff),
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return newFairQueue(name, limiter, a.GetControllerOptions().MaxConcurrentReconciles)
		},
	})
	for _, src := range sources {
		b = b.WatchesRawSource(logTriggers(a.GetLogger().WithValues("controller", name), src))
	}
	return b.Complete(quietAtShutdown(a.afterFailover(a.guard.Hold(tracker.Track(r)))))
}

// RegisterMetrics adds to what the metrics endpoint serves. A dry run has no endpoint and registers
// nothing, so one process can plan with any number of components.
func (a *App) RegisterMetrics(collectors ...prometheus.Collector) error {
	if a.DryRun {
		return nil
	}
	for _, collector := range collectors {
		if err := crmetrics.Registry.Register(collector); err != nil {
			return fmt.Errorf("register the metrics: %w", err)
		}
	}
	return nil
}

// quietAtShutdown keeps the reconciles that a shutdown cuts short out of the log and the error metrics.
// The next leader repeats them.
func quietAtShutdown(r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		result, err := r.Reconcile(ctx, req)
		if errors.Is(ctx.Err(), context.Canceled) {
			return reconcile.Result{}, nil
		}
		return result, err
	})
}

func findCluster(c Component) (*rest.Config, error) {
	cluster, err := clientconfig.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("find the cluster (set KUBECONFIG, or run in a pod): %w", err)
	}
	cluster.UserAgent = c.Name + "/" + Version
	return cluster, nil
}

func run(ctx context.Context, c Component, opts *options) error {
	scheme, err := c.newScheme()
	if err != nil {
		return err
	}
	cluster, err := findCluster(c)
	if err != nil {
		return err
	}
	cluster.Wrap(watch.Resuming)
	cluster.Wrap(metrics.CountWrites(opts.scope.SystemNamespace))
	mgr, err := manager.New(cluster, managerOptions(c, scheme, opts))
	if err != nil {
		return fmt.Errorf("make the manager: %w", err)
	}
	a := &App{Manager: mgr, Scope: opts.scope, Name: c.Name, Election: opts.election, Events: mgr.GetEventRecorder(c.Name)}
	if a.Watches, err = watch.NewSet(mgr, opts.scope); err != nil {
		return err
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("caches", a.Watches.Ready); err != nil {
		return err
	}
	if err := a.addGuard(c, opts); err != nil {
		return err
	}
	if err := a.addFailover(c); err != nil {
		return err
	}
	if err := c.Setup(a); err != nil {
		return fmt.Errorf("set up %s: %w", c.Name, err)
	}
	mgr.GetLogger().Info("Starting", "component", c.Name, "version", Version)
	return mgr.Start(ctx)
}

func managerOptions(c Component, scheme *runtime.Scheme, opts *options) manager.Options {
	m := manager.Options{
		Scheme:                        scheme,
		LeaderElectionID:              "quartet-" + c.Name,
		LeaderElectionNamespace:       opts.scope.SystemNamespace,
		LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress:        opts.probeAddress,
		PprofBindAddress:              opts.pprofAddress,
		Metrics:                       metricsserver.Options{BindAddress: opts.metricsAddress},
		Controller: config.Controller{
			MaxConcurrentReconciles: opts.workers,
			EnableWarmup:            ptr.To(true),
			ReconciliationTimeout:   reconcileTimeout,
		},
	}
	opts.election.configure(&m, c)
	m.Cache.ReaderFailOnMissingInformer = true
	if opts.metricsSecure {
		m.Metrics.SecureServing, m.Metrics.FilterProvider = true, authorizeMetrics
	}
	return m
}
