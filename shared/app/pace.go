package app

import (
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// slowAfter is how long a reconcile counts against the limit. One that takes longer is waiting for
// something, such as a tenant's webhook, and should not hold up the others.
const slowAfter = time.Second

// pacedQueue gives work to half of the workers. The others are there for stops, and to take the place of
// slow ones. More requests at once would not make a busy API server faster, and a stop would wait behind them.
type pacedQueue struct {
	priorityqueue.PriorityQueue[reconcile.Request]

	// turns has an element for each worker that counts against the limit, and stops for each stop that
	// a spare worker has yet to fetch.
	turns, stops chan struct{}
	// finish maps a running request to the func() that ends its turn.
	finish sync.Map
}

func newPacedQueue(queue priorityqueue.PriorityQueue[reconcile.Request], workers int) *pacedQueue {
	return &pacedQueue{PriorityQueue: queue, turns: make(chan struct{}, (workers+1)/2), stops: make(chan struct{}, workers/2)}
}

func (q *pacedQueue) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	q.PriorityQueue.AddWithOpts(opts, requests...)
	if isStop(ptr.Deref(opts.Priority, 0)) && !isRetry(opts) {
		select {
		case q.stops <- struct{}{}:
		default:
		}
	}
}

func (q *pacedQueue) GetWithPriority() (r reconcile.Request, priority int, shutdown bool) {
	select {
	case <-q.stops:
		return q.PriorityQueue.GetWithPriority()
	case q.turns <- struct{}{}:
	}
	endTurn := sync.OnceFunc(func() { <-q.turns })
	if r, priority, shutdown = q.PriorityQueue.GetWithPriority(); shutdown || isStop(priority) {
		endTurn()
		return r, priority, shutdown
	}
	slow := time.AfterFunc(slowAfter, endTurn)
	q.finish.Store(r, func() {
		slow.Stop()
		endTurn()
	})
	return r, priority, false
}

func (q *pacedQueue) Done(r reconcile.Request) {
	if finish, ok := q.finish.LoadAndDelete(r); ok {
		finish.(func())()
	}
	q.PriorityQueue.Done(r)
}
