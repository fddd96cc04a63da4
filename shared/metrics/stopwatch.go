package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/watch"
)

// stopwatch times services from their creation or resumption until they are first Ready. It follows
// the cache, since any of an LLM service's three controllers may be the one that writes Ready.
type stopwatch struct {
	services  *watch.Cache
	histogram prometheus.Histogram
	leads     func() bool

	// Each watched namespace has an informer of its own, and so a goroutine.
	mu      sync.Mutex
	started map[types.UID]time.Time
}

func newStopwatch(services *watch.Cache, labels prometheus.Labels, leads func() bool) *stopwatch {
	return &stopwatch{services: services, leads: leads, started: map[types.UID]time.Time{}, histogram: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "quartet_time_to_ready_seconds", Help: "Time from a service's creation, or its resumption, until it is first Ready.",
		ConstLabels: labels, Buckets: []float64{2, 5, 10, 20, 40, 60, 120, 180, 300, 450, 600, 900, 1200, 1800, 3600},
	})}
}

// NeedLeaderElection is false so that a standby can finish the timings of the leader that it replaces.
func (w *stopwatch) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (w *stopwatch) Start(ctx context.Context) error {
	return w.services.Source(handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ watch.Queue) {
			w.added(e.Object.(*unstructured.Unstructured))
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ watch.Queue) {
			w.updated(e.ObjectOld.(*unstructured.Unstructured), e.ObjectNew.(*unstructured.Unstructured), time.Now())
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ watch.Queue) { w.forget(e.Object.GetUID()) },
	}).Start(ctx, nil)
}

// added leaves out a service that has been reported on already: it may have been Ready before.
func (w *stopwatch) added(service *unstructured.Unstructured) {
	if conditionOf(service, ready).status == "" && !names.Stopped(service) {
		w.start(service.GetUID(), service.GetCreationTimestamp().Time)
	}
}

func (w *stopwatch) updated(old, service *unstructured.Unstructured, now time.Time) {
	switch uid := service.GetUID(); {
	case old.GetUID() != uid:
		// A new list shows a service that was deleted and made again as one update.
		w.forget(old.GetUID())
		w.added(service)
	case names.Stopped(service):
		w.forget(uid)
	case names.Stopped(old):
		w.start(uid, now)
	case conditionOf(service, ready).isTrue() && !conditionOf(old, ready).isTrue():
		if since, timed := w.forget(uid); timed && w.leads() {
			// The creation time is by the API server's clock, which may be ahead.
			w.histogram.Observe(max(0, now.Sub(since).Seconds()))
		}
	}
}

func (w *stopwatch) start(uid types.UID, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started[uid] = at
}

func (w *stopwatch) forget(uid types.UID) (since time.Time, timed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	since, timed = w.started[uid]
	delete(w.started, uid)
	return since, timed
}
