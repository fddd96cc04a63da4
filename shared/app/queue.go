package app

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// frontShare is how many of a namespace's objects may wait or run at full priority. It is half the
	// workers that pacedQueue uses by default, so that a namespace that never rests cannot starve the back of the queue.
	frontShare = 2
	// backPriority still comes before the unchanged objects of a start.
	backPriority = handler.LowPriority / 2
	// A reconcile that is put off for longer than this is in no hurry. The queue keeps an object's highest
	// priority, so one with a renewal a year away would otherwise always be at the front.
	urgentDelay = 10 * time.Second
)

// fairQueue keeps one namespace's backlog from delaying another's work. Each namespace has a few
// places at the front, and the rest of its objects wait behind everyone's.
type fairQueue struct {
	priorityqueue.PriorityQueue[reconcile.Request]

	mu sync.Mutex
	// front says, by namespace and name, whether the holder of a place is waiting. If not, it is running.
	front map[string]map[string]bool
}

func newFairQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request], workers int) *fairQueue {
	return &fairQueue{
		front: map[string]map[string]bool{},
		PriorityQueue: newPacedQueue(priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) {
			o.RateLimiter, o.Log = limiter, log.Log.WithValues("controller", name)
		}), workers),
	}
}

func (q *fairQueue) Add(r reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, r) }

func (q *fairQueue) AddAfter(r reconcile.Request, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, r)
}

func (q *fairQueue) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	asked := ptr.Deref(opts.Priority, 0)
	for _, r := range requests {
		// A prompt retry keeps the priority of the reconcile that asked for it. A stop only undoes work that had a place.
		needsPlace := !isRetry(opts) && !isStop(asked)
		opts.Priority = &asked
		if asked > backPriority && (opts.After > urgentDelay || (needsPlace && !q.takePlace(r))) {
			opts.Priority = new(backPriority)
		}
		q.PriorityQueue.AddWithOpts(opts, r)
	}
}

// isStop relies on nothing else asking for more than the default priority.
func isStop(priority int) bool { return priority > 0 }

func isRetry(opts priorityqueue.AddOpts) bool { return opts.RateLimited || opts.After > 0 }

func (q *fairQueue) takePlace(r reconcile.Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	places := q.front[r.Namespace]
	if _, held := places[r.Name]; !held && len(places) >= frontShare {
		return false
	}
	if places == nil {
		places = map[string]bool{}
		q.front[r.Namespace] = places
	}
	places[r.Name] = true
	return true
}

func (q *fairQueue) Get() (reconcile.Request, bool) {
	r, _, shutdown := q.GetWithPriority()
	return r, shutdown
}

func (q *fairQueue) GetWithPriority() (r reconcile.Request, priority int, shutdown bool) {
	r, priority, shutdown = q.PriorityQueue.GetWithPriority()
	q.mu.Lock()
	defer q.mu.Unlock()
	if places := q.front[r.Namespace]; places[r.Name] {
		places[r.Name] = false
	}
	return r, priority, shutdown
}

func (q *fairQueue) Done(r reconcile.Request) {
	q.mu.Lock()
	if places := q.front[r.Namespace]; !places[r.Name] {
		if delete(places, r.Name); len(places) == 0 {
			delete(q.front, r.Namespace)
		}
	}
	q.mu.Unlock()
	q.PriorityQueue.Done(r)
}
