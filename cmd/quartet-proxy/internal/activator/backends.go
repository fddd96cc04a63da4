package activator

import (
	"container/list"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/quartet-serving/quartet/internal/activation"
)

// backend is a ready pod of the model. The activator's lock guards all but its endpoint.
type backend struct {
	endpoint
	inFlight    int
	doomedUntil time.Time
	// refused is set from a failed dial until a probe connects.
	refused bool
	// refusing has the ports whose last dial failed.
	refusing map[string]bool

	// server is empty until a probe has told. Failures counts the probes that have failed in a row.
	server   activation.Server
	failures int
	reading  reading
	// askAgainAt is set if the server counts as Other only because its probes failed.
	askAgainAt time.Time
	// movedAt is when a token counter last changed.
	movedAt time.Time
}

func (b *backend) doomed(now time.Time) bool { return now.Before(b.doomedUntil) }

// leastBusy returns the usable backend with the fewest requests, or nil if each has the limit. Zero is no limit.
func (a *activator) leastBusy(limit int) (best *backend) {
	now, start := time.Now(), rand.IntN(max(len(a.backends), 1))
	for i := range a.backends {
		b := a.backends[(start+i)%len(a.backends)]
		if !b.refused && !b.doomed(now) && (limit == 0 || b.inFlight < limit) && (best == nil || b.inFlight < best.inFlight) {
			best = b
		}
	}
	return best
}

// take reserves a place at a backend, if there is one.
func (a *activator) take() *backend {
	if a.gated {
		return nil
	}
	b := a.leastBusy(a.lease.Orders.Limit)
	if b != nil {
		b.inFlight++
	}
	return b
}

// release ends what take began, and returns what the outcome means for the request.
func (a *activator) release(b *backend, port string, outcome *failure) *failure {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.dispatch()
	b.inFlight--
	switch {
	case outcome != errRefused:
		delete(b.refusing, port)
	case b.refusing[port] && !b.refused && port != activation.PortName(0):
		// A probe has reached the first port since, whose requests must not wait because of this one.
		return errPortClosed
	default:
		b.refused = true
		if b.refusing == nil {
			b.refusing = map[string]bool{}
		}
		b.refusing[port] = true
	}
	return outcome
}

// A waiter is sent a backend, or nil if there is no hope of one.
type waiter chan *backend

// dispatch serves the queue in order. It follows every change that may let a request go on.
func (a *activator) dispatch() {
	for a.queue.Len() > 0 {
		b := a.take()
		if b == nil && (len(a.backends) > 0 || !slices.Contains(hopeless, a.failure)) {
			return
		}
		a.queue.Remove(a.queue.Front()).(waiter) <- b
	}
}

// await queues a request until it has a place at a backend. It returns nil if ctx ends first, or there is no hope.
func (a *activator) await(ctx context.Context) *backend {
	turn := make(waiter, 1)
	a.mu.Lock()
	place := a.queue.PushBack(turn)
	a.dispatch()
	a.mu.Unlock()
	select {
	case b := <-turn:
		return b
	case <-ctx.Done():
		return a.leave(place, turn)
	}
}

// leave takes a request out of the queue, and returns the backend that it may just have been given.
func (a *activator) leave(place *list.Element, turn waiter) *backend {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case b := <-turn:
		return b
	default:
		a.queue.Remove(place)
		return nil
	}
}
