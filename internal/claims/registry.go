package claims

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// registry is every service's claims. It has those of this process's decisions that have not reached the
// status yet, so two of its workers never grant one address.
type registry struct {
	mu      sync.Mutex
	entries map[serviceKey]*entry
	index   index
	// enqueue is told of each service whose verdict may have changed. It is called with mu held.
	enqueue func(serviceKey)
}

func newRegistry(enqueue func(serviceKey)) *registry {
	return &registry{entries: map[serviceKey]*entry{}, index: index{}, enqueue: enqueue}
}

// claim locks the registry. The other methods need it locked.
func (r *registry) claim(req Request, now time.Time) (Verdict, error) {
	addresses, err := Addresses(req.Wanted...)
	if err = cmp.Or(err, checkNames(req)); err != nil {
		addresses, req.Wanted, req.Keep = nil, nil, true
	}
	// Live routes past the limit must not keep their service from being fixed.
	live, _ := Addresses(req.Live...)
	wanted := sets.New(addresses...)
	addresses = append(addresses, slices.DeleteFunc(live, wanted.Has)...)

	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.entries[keyOf(req.Service)]
	if last == nil || last.uid != req.Service.GetUID() {
		// The service has been deleted since its reconcile began, so nothing would remove a new entry.
		_, v := decide(r.index, readEntry(req.Service), req, addresses, now)
		return v, err
	}
	next, v := decide(r.index, last, req, addresses, now)
	r.replace(last, next)
	return v, err
}

// observe takes in the latest version of a service, which is nil if it is gone.
func (r *registry) observe(key serviceKey, service *unstructured.Unstructured) {
	last := r.entries[key]
	switch {
	case service == nil:
		r.replace(last, nil)
	case last == nil || last.uid != service.GetUID() || last.stored != textsOf(service):
		r.replace(last, readEntry(service))
	case last.ready != isReady(service):
		last.ready = !last.ready
		for s, c := range last.claims {
			r.enqueueClaimants(s, last, false)
			// Readiness orders those that wait for a vacant address.
			if c.State == standby && !last.stopped && !r.taken(s) {
				r.enqueue(key)
			}
		}
	}
}

// replace swaps a service's entry. Either may be nil.
func (r *registry) replace(last, next *entry) {
	var were, are map[claimKey]claim
	subject := next
	if last != nil {
		were, subject = last.claims, last
		delete(r.entries, last.serviceKey)
		for s := range were {
			if r.index[s.digest] = slices.DeleteFunc(r.index[s.digest], func(p posting) bool { return p.entry == last }); len(r.index[s.digest]) == 0 {
				delete(r.index, s.digest)
			}
		}
	}
	if next != nil {
		are, subject = next.claims, next
		r.entries[next.serviceKey] = next
		for s := range are {
			r.index[s.digest] = append(r.index[s.digest], posting{next, s.listener})
		}
	}
	alike := last != nil && next != nil && last.share == next.share && last.yields == next.yields &&
		last.stopped == next.stopped && last.ready == next.ready
	for _, s := range slices.Concat(slices.Collect(maps.Keys(were)), slices.Collect(maps.Keys(are))) {
		if !alike || were[s].compare(are[s]) != 0 {
			r.enqueueClaimants(s, subject, were[s].State == held)
		}
	}
}

// enqueueClaimants enqueues the services that a change to one claim can concern. While a third service holds the
// address, those in the queue are left alone, so that a newcomer does not cost a reconcile of each.
func (r *registry) enqueueClaimants(s claimKey, changed *entry, wasHeld bool) {
	now, taken := changed.claims[s], r.taken(s)
	for c := range r.index.at(s) {
		inherits := c.Namespace == changed.Namespace && now.State != "" && now.State != watching && now.Since.Before(c.Since)
		contends := c.State != named && (c.State == held || now.State == held || wasHeld || !taken)
		if c.serviceKey != changed.serviceKey && (inherits || contends) {
			r.enqueue(c.serviceKey)
		}
	}
}

func (r *registry) taken(s claimKey) bool {
	for c := range r.index.at(s) {
		if c.State == held {
			return true
		}
	}
	return false
}
