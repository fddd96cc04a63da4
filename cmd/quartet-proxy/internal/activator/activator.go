package activator

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/buffer"
	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/reasons"
)

// timing holds the intervals that no user sets.
type timing struct {
	// tick is how often load is measured.
	tick time.Duration
	// settle is how long gateways are given to learn of a new endpoint. Traefik takes up to 2 s.
	settle time.Duration
	// doom is how long Kubernetes is given to take the pods of a sleeping model out of the endpoints. A
	// busy control plane needs many seconds, and waiting for a pod that stays costs less than a start.
	doom time.Duration
	// request bounds a dial, and write a write to the Lease.
	request, write time.Duration
	// cutOff is how long writes to the Lease may fail before the replica is no longer ready.
	cutOff time.Duration
}

var defaultTiming = timing{
	tick: time.Second, settle: 3 * time.Second, doom: 30 * time.Second, request: 3 * time.Second, write: 10 * time.Second, cutOff: 30 * time.Second,
}

// deleted stands for the failure of a service that no longer exists.
const deleted = "Deleted"

// hopeless are the failures that waiting does not end.
var hopeless = []string{reasons.CrashLoop, reasons.OutOfMemory, reasons.KilledWhileLoading, reasons.ModelDownloadFailed, reasons.Stopped, deleted}

// view is what the watches show.
type view struct {
	// lease is nil if there is none.
	lease     *activation.Lease
	endpoints []endpoint
	// failure is the reason why the model's pods are not ready, or empty.
	failure string
}

// annotate changes the Lease's annotations, and returns them all.
type annotate func(context.Context, map[string]*string) (map[string]string, error)

type activator struct {
	options
	timing     timing
	annotate   annotate
	transports *transports
	bodies     *buffer.Budget
	answers    *prometheus.CounterVec
	holds      prometheus.Histogram
	// reportNow and probeNow start the next round of their loops early.
	reportNow, probeNow signal

	mu      sync.Mutex
	lease   activation.Lease
	failure string
	started bool

	backends []*backend
	// queue holds a *waiter for each request that waits for a pod, oldest first. Held also counts those whose body is being read.
	queue list.List
	held  int
	// sleeps is the value of Orders.Sleeps that has been acted on.
	sleeps int64

	load       meter
	lastActive time.Time
	// wakeOwed keeps the report busy from a request that found the model asleep until the model wakes.
	wakeOwed bool
	// gated stops forwarding while the Lease may hold an idle report of this replica.
	gated bool
	// joinedAt is when the replica became an endpoint, or zero. ProbedAt is when the last finished round of probes began.
	joinedAt, probedAt time.Time
	// unready is why the replica cannot be relied on, or nil.
	unready error
}

func newActivator(o options, t timing, metrics prometheus.Registerer, write annotate) (*activator, error) {
	transports, err := newTransports(o.tlsDir, o.serverName, t.request)
	if err != nil {
		return nil, err
	}
	a := &activator{
		options: o, timing: t, annotate: write, transports: transports, bodies: buffer.NewBudget(maxHeldBytes, maxHeldBytes),
		reportNow: newSignal(), probeNow: newSignal(), unready: errors.New("it has not written to its Lease yet"),
	}
	a.register(metrics)
	return a, nil
}

// Ready fails while the replica cannot write its Lease, and so could not wake the model. The controller then wakes it.
func (a *activator) Ready() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unready
}

// observe takes in a new view. The first one with orders starts the loops, which run until ctx ends.
func (a *activator) observe(ctx context.Context, v view) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, before := time.Now(), a.lease.Orders
	if v.lease != nil && v.lease.Orders.Target > 0 {
		a.lease = *v.lease
	}
	if a.lease.Orders.Target == 0 {
		return
	}
	// The count starts again in a Lease that has been replaced.
	if a.failure = v.failure; a.lease.Orders.Sleeps < before.Sleeps {
		a.sleeps = a.lease.Orders.Sleeps
	}
	newPods := a.setEndpoints(v.endpoints, now)
	orders := a.lease.Orders
	switch {
	case !a.started:
		a.started, a.load.since = true, now
		if !orders.Asleep {
			a.sleeps = orders.Sleeps
		}
		// A new replica continues the idleness of the others, or a wake that they asked for.
		if a.lease.Reports.Busy() || (len(a.lease.Reports) == 0 && !orders.Asleep) {
			a.markActive(now)
		}
		go a.run(ctx)
	case orders.Epoch != before.Epoch, newPods && !orders.Asleep:
		a.lastActive = now
	}
	if newPods {
		a.probeNow.send()
	}
	if orders.Asleep != before.Asleep || orders.InPath != before.InPath {
		slog.Info("New orders", "asleep", orders.Asleep, "inPath", orders.InPath)
	}
	// A request may have come and gone before the watch showed the sleep, and has then left a busy report.
	own, reported := a.lease.Reports[a.pod]
	a.wakeOwed = orders.Asleep && (a.wakeOwed || (reported && !own.Idle))
	a.noteSleep(orders, now)
	a.dispatch()
	a.reportNow.send()
}

func (a *activator) run(ctx context.Context) {
	startReporting := sync.OnceFunc(func() { go a.reportForever(ctx) })
	for ticks := time.Tick(a.timing.tick); ctx.Err() == nil; a.probeNow.wait(ctx, ticks) {
		// The first report makes the replica ready. If it did not say what the model is, the controller
		// would take the model for absent, and send its requests here although they may not get through.
		if a.probeAll(ctx); a.knowsModel() {
			startReporting()
		}
		a.reportNow.send()
	}
}

// knowsModel reports whether the probes have a result, or there is no pod to probe.
func (a *activator) knowsModel() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	return a.server(now) != "" || !slices.ContainsFunc(a.backends, func(b *backend) bool { return !b.doomed(now) })
}

// setEndpoints updates the backends, and reports whether there are new ones.
func (a *activator) setEndpoints(endpoints []endpoint, now time.Time) (added bool) {
	var backends []*backend
	listed, bypassed := false, false
	for _, e := range endpoints {
		replica := activation.IsReplica(a.name, e.pod)
		listed = listed || (e.pod == a.pod && (e.service == a.publicService || a.publicService == ""))
		bypassed = bypassed || (!replica && e.service == a.publicService)
		same := func(b *backend) bool { return b.pod == e.pod && maps.Equal(b.addresses, e.addresses) }
		// A pod is in two slices while it moves from one to the other.
		if replica || e.service != a.podsService || slices.ContainsFunc(backends, same) {
			continue
		}
		if i := slices.IndexFunc(a.backends, same); i >= 0 {
			backends = append(backends, a.backends[i])
		} else {
			backends, added = append(backends, &backend{endpoint: e}), true
		}
	}
	a.backends = backends
	switch {
	case !listed || bypassed || !a.lease.Orders.InPath:
		a.joinedAt = time.Time{}
	case a.joinedAt.IsZero():
		a.joinedAt = now
	}
	return added
}

// noteSleep stops sending requests to the pods of a model that has been put to sleep. They look ready
// for a moment longer, even if it is woken at once. Those that still do after a while were not removed.
func (a *activator) noteSleep(orders activation.Orders, now time.Time) {
	if orders.Sleeps <= a.sleeps {
		return
	}
	a.sleeps = orders.Sleeps
	for _, b := range a.backends {
		b.doomedUntil = now.Add(a.timing.doom)
	}
}

func (a *activator) markActive(now time.Time) {
	a.lastActive = now
	a.wakeOwed = a.wakeOwed || a.lease.Orders.Asleep
}

// signal wakes a loop, however often it is sent.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns at the next signal or tick, or when ctx ends.
func (s signal) wait(ctx context.Context, ticks <-chan time.Time) {
	select {
	case <-s:
	case <-ticks:
	case <-ctx.Done():
	}
}
