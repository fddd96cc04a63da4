// Package takeover keeps Quartet and KServe from working on the same services.
//
// It only reads: KServe's Leases, discovery, and for `plan` also CRDs and webhook configurations.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/watch"
)

// The reasons why a controller writes nothing.
const (
	KServeRunning = "KServeRunning"
	ForeignCRD    = "ForeignCRD"
)

const (
	checkInterval = 5 * time.Second
	// blockedRetry brings each service back while writes are blocked. Such a reconcile reads nothing.
	blockedRetry = 2 * time.Second
)

var blockedGauge = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "quartet_writes_blocked",
	Help: "1 while the controller is blocked from writing for this reason, else 0.",
}, []string{"reason"})

func init() { metrics.Registry.MustRegister(blockedGauge) }

// Cluster is where to look for KServe.
type Cluster struct {
	// Kind is the kind of service that the controller works on.
	Kind schema.GroupVersionKind
	// Namespaces may hold KServe's Lease. Not all are searched, or any tenant could stop Quartet.
	Namespaces []string
	Reader     client.Reader
	Discovery  discovery.ServerResourcesInterface
}

// Check returns the reasons for which nothing may be written now.
func (c Cluster) Check(ctx context.Context, now time.Time) ([]problem.Problem, error) {
	lease, leaseErr := c.checkLease(ctx, now)
	crd, crdErr := c.checkCRD()
	return slices.Concat(lease, crd), errors.Join(leaseErr, crdErr)
}

func (c Cluster) checkLease(ctx context.Context, now time.Time) ([]problem.Problem, error) {
	name := "llminferenceservice-kserve-controller-manager"
	if c.Kind == v1beta1.InferenceServiceKind {
		name = "kserve-controller-manager-leader-lock"
	}
	for _, namespace := range c.Namespaces {
		lease, err := watch.Find[coordinationv1.Lease](ctx, c.Reader, namespace, name)
		if err != nil {
			return nil, fmt.Errorf("read Lease %s/%s: %w", namespace, name, err)
		}
		if lease != nil && held(lease.Spec, now) {
			return []problem.Problem{{Reason: KServeRunning, Message: fmt.Sprintf(
				"KServe's controller is still running: it holds Lease %s/%s; scale its Deployment to zero", namespace, name)}}, nil
		}
	}
	return nil, nil
}

func held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	const usualDuration = 15
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, usualDuration)) * time.Second
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil && now.Before(lease.RenewTime.Add(duration))
}

// checkCRD goes by a category, because discovery shows it to a ServiceAccount that may not read CRDs.
func (c Cluster) checkCRD() ([]problem.Problem, error) {
	list, err := c.Discovery.ServerResourcesForGroupVersion(c.Kind.GroupVersion().String())
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discover %s: %w", c.Kind.GroupVersion(), err)
	}
	if err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == c.Kind.Kind && slices.Contains(r.Categories, api.Category)
	}) {
		return nil, nil
	}
	return []problem.Problem{{Reason: ForeignCRD, Message: fmt.Sprintf(
		"the CRD of %s is missing or is not Quartet's; apply the chart's crds/ folder with kubectl apply -f", c.Kind.Kind)}}, nil
}

// Guard holds reconciles back while Check finds anything.
type Guard struct {
	cluster Cluster
	checked chan struct{}
	found   atomic.Pointer[[]problem.Problem]
}

// NewGuard returns a Guard that is closed until it has been started and has looked once.
func NewGuard(cluster Cluster) *Guard { return &Guard{cluster: cluster, checked: make(chan struct{})} }

// NeedLeaderElection is false so that a standby's readiness says the same as the leader's.
func (g *Guard) NeedLeaderElection() bool { return false }

// Start checks until ctx ends. A check that fails leaves the last answer in force.
func (g *Guard) Start(ctx context.Context) error {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for {
		if found, err := g.cluster.Check(ctx, time.Now()); err == nil {
			g.update(ctx, found)
		} else if g.found.Load() == nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot tell whether KServe is running; will retry")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (g *Guard) update(ctx context.Context, found []problem.Problem) {
	for _, reason := range []string{KServeRunning, ForeignCRD} {
		value := 0.0
		if slices.ContainsFunc(found, func(p problem.Problem) bool { return p.Reason == reason }) {
			value = 1
		}
		blockedGauge.WithLabelValues(reason).Set(value)
	}
	before := g.found.Swap(&found)
	if before == nil {
		close(g.checked)
	}
	if slices.Equal(ptr.Deref(before, nil), found) {
		return
	}
	for _, p := range found {
		log.FromContext(ctx).Error(&p, "Writes are blocked", "reason", p.Reason)
	}
	if len(found) == 0 {
		log.FromContext(ctx).Info("Nothing blocks writes any more")
	}
}

// Ready is a readiness check that fails while writes are blocked.
func (g *Guard) Ready(*http.Request) error {
	found := g.found.Load()
	if found == nil {
		return errors.New("the cluster has not been checked for KServe yet")
	}
	var errs []error
	for _, p := range *found {
		errs = append(errs, &p)
	}
	return errors.Join(errs...)
}

// Hold runs r only while nothing blocks writes.
func (g *Guard) Hold(r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		select {
		case <-g.checked:
		case <-ctx.Done():
		}
		if found := g.found.Load(); found == nil || len(*found) > 0 {
			return reconcile.Result{RequeueAfter: blockedRetry}, nil
		}
		return r.Reconcile(ctx, req)
	})
}
