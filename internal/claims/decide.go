package claims

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/shared/names"
)

// A claimant is one service's claim on an address.
type claimant struct {
	*entry
	claimKey
	claim
}

func (c claimant) rank() modelname.Rank {
	return modelname.Rank{Since: c.Since, Namespace: c.Namespace}
}

// precedes orders the services of one namespace.
func (c claimant) precedes(other claimant) bool {
	if (c.State == held) != (other.State == held) {
		return c.State == held
	}
	if c.yields != other.yields {
		return other.yields
	}
	if c.ready != other.ready {
		return c.ready
	}
	return cmp.Or(c.Joined.Compare(other.Joined), cmp.Compare(c.Name, other.Name), cmp.Compare(c.kind, other.kind)) < 0
}

// An index lists the services that claim a digest, and on which listeners.
type index map[digest][]posting

type posting struct {
	*entry
	listener string
}

// at yields the claims on an address that have a listener in common with s.
func (x index) at(s claimKey) iter.Seq[claimant] {
	return func(yield func(claimant) bool) {
		for _, p := range x[s.digest] {
			theirs := claimKey{s.digest, p.listener}
			if theirs.place().Overlaps(s.place()) && !yield(claimant{p.entry, theirs, p.claims[theirs]}) {
				return
			}
		}
	}
}

// A decision answers one request. It changes nothing but next.
type decision struct {
	Request
	index      index
	last, next *entry
	now        time.Time
	// inherited has the creation times of the routes of a service that has no record.
	inherited map[Address]time.Time
	asked     map[Address]bool
	outcomes  map[Address]*Denial
}

// decide returns a service's new entry. Addresses are those of the request's routes.
func decide(x index, last *entry, req Request, addresses []Address, now time.Time) (*entry, Verdict) {
	d := &decision{
		Request: req, index: x, last: last, now: now, asked: map[Address]bool{}, outcomes: map[Address]*Denial{},
		next: &entry{
			serviceKey: last.serviceKey, uid: last.uid, stored: last.stored, ready: last.ready,
			share: req.Share, yields: req.Yields, stopped: names.Stopped(req.Service), claims: map[claimKey]claim{},
		},
	}
	// A stopped service holds nothing again until its routes can be rendered.
	d.next.stopped = d.next.stopped || (req.Keep && last.stopped)
	if last.stored.addresses == "" {
		d.inherited = creationTimes(req.Live)
	} else if req.Keep || (len(req.Wanted) == 0 && len(req.Live) > 0) {
		// Routes that stay as they are, or are about to be deleted, still share with those that they shared with.
		d.next.share, d.next.yields = last.share, last.yields
	}
	for _, a := range addresses {
		d.asked[a] = true
	}
	v := Verdict{denied: map[Address]bool{}}
	for _, a := range addresses {
		if denial := d.outcome(a); denial != nil {
			v.Denied, v.denied[a] = append(v.Denied, *denial), true
		}
	}
	if req.Keep || d.next.stopped {
		d.keep()
	} else {
		d.claimNames()
	}
	// Even an empty record shows that the service's routes are not from before there were records.
	if len(d.next.claims)+len(req.Referenced) > 0 || d.wasRouted() {
		v.record = d.next.texts()
	}
	return d.next, v
}

func creationTimes(routes []client.Object) map[Address]time.Time {
	times := map[Address]time.Time{}
	for _, route := range routes {
		addresses, _ := Addresses(route)
		for _, a := range addresses {
			times[a] = route.GetCreationTimestamp().UTC()
		}
	}
	return times
}

func (d *decision) outcome(a Address) *Denial {
	denial, done := d.outcomes[a]
	if !done {
		denial = d.claim(a)
		d.outcomes[a] = denial
	}
	return denial
}

// claim records the service's claim on an address, and returns nil if it is granted.
func (d *decision) claim(a Address) *Denial {
	if slices.ContainsFunc(d.Reserved, func(r Address) bool { return r.Gateway == a.Gateway && a.Under(r.Path) }) {
		return &Denial{Address: a, reserved: true}
	}
	me := d.initialClaim(a)
	if !me.State.reserves() {
		if denial := d.enclosed(a); denial != nil {
			return denial
		}
	}
	var denial *Denial
	if rival := d.outrankedBy(me); rival != nil {
		me.State, denial = waiting, &Denial{Address: a, foreign: rival.serviceKey}
	} else if first := d.firstInNamespace(me); first.entry != d.next && (me.share == "" || first.share != me.share) {
		me.State, denial = standby, &Denial{Address: a, Holder: first.String()}
	} else {
		me.State = held
	}
	d.next.claims[me.claimKey] = me.claim
	return denial
}

// initialClaim is the service's claim before it is compared with others: its last one, with what it inherits.
func (d *decision) initialClaim(a Address) claimant {
	me := claimant{d.next, a.claimKey(), claim{State: waiting, Since: d.now, Joined: d.now}}
	if created, ok := d.inherited[a]; ok {
		me.claim = claim{State: held, Since: created, Joined: created}
	}
	for c := range d.index.at(me.claimKey) {
		if c.Namespace != me.Namespace || c.State == watching || !c.place().Covers(me.place()) {
			continue
		}
		if c.Since.Before(me.Since) {
			me.Since = c.Since
		}
		// A service that resumes joins the end of its namespace's queue.
		own := c.entry == d.last && c.stopped == d.next.stopped
		if own && c.Joined.Before(me.Joined) {
			me.Joined = c.Joined
		}
		if own && c.State == held {
			me.State = held
		} else if c.State.reserves() && me.State == waiting {
			me.State = standby
		}
	}
	return me
}

// enclosed denies a new address if the route that answers its requests now is in another namespace, or
// if it is part of a wider one that this service has been denied.
func (d *decision) enclosed(a Address) *Denial {
	for wide := range a.wider() {
		if a.addsNamespace(wide, d.next.Namespace) {
			continue
		}
		if d.asked[wide] {
			if denial := d.outcome(wide); denial != nil {
				return &Denial{a, denial.Holder, denial.reserved, denial.foreign}
			}
			return nil
		}
		s := wide.claimKey()
		for c := range d.index.at(s) {
			switch {
			case !c.State.reserves():
			case c.Namespace == d.next.Namespace:
				return nil
			default:
				d.next.claims[s] = claim{State: watching}
				return &Denial{Address: a, foreign: c.serviceKey}
			}
		}
	}
	return nil
}

// outrankedBy returns the service of another namespace to which the address belongs, or nil. One that is only
// waiting never displaces one that has it, so clocks that disagree cannot move an address that is in use.
func (d *decision) outrankedBy(me claimant) (queued *entry) {
	ours := me.State.reserves()
	for c := range d.index.at(me.claimKey) {
		switch {
		case c.Namespace == me.Namespace:
			ours = ours || c.State.reserves()
		case c.State.reserves() && (!me.State.reserves() || c.rank().Before(me.rank())):
			return c.entry
		case c.State == waiting && c.rank().Before(me.rank()):
			queued = c.entry
		}
	}
	if ours {
		return nil
	}
	return queued
}

func (d *decision) firstInNamespace(me claimant) claimant {
	first := me
	for c := range d.index.at(me.claimKey) {
		if c.Namespace == me.Namespace && c.entry != d.last && !c.stopped && c.State.reserves() && c.precedes(first) {
			first = c
		}
	}
	return first
}

// keep carries over what the service has reserved. It gives up its place in any queue, where it would
// hold others up without being able to take the address.
func (d *decision) keep() {
	for s, c := range d.last.claims {
		if _, decided := d.next.claims[s]; !decided && (c.State.reserves() || c.State == named) {
			d.next.claims[s] = c
		}
	}
	for s, c := range d.next.claims {
		if d.next.stopped && c.State == held {
			c.State = standby
			d.next.claims[s] = c
		} else if d.next.stopped && c.State == waiting {
			delete(d.next.claims, s)
		}
	}
	d.next.models = d.last.models
}

func (d *decision) claimNames() {
	if len(d.Models) == 0 {
		return
	}
	claimed := d.now
	if d.last.stored.addresses == "" && d.wasRouted() {
		// Not the route's time: a new service can adopt an old route, and offer any name behind it.
		claimed = d.Service.GetCreationTimestamp().UTC()
	}
	d.next.models.Base = d.Models[0]
	for _, route := range slices.Concat(d.Wanted, d.Referenced) {
		for _, place := range placesOf(route) {
			for _, name := range d.Models {
				d.claimName(modelname.Claim{Place: place, Name: name, Since: claimed})
			}
		}
	}
}

func (d *decision) claimName(name modelname.Claim) {
	s := d.next.nameKey(name.Place, name.Name)
	if _, done := d.next.claims[s]; done {
		return
	}
	for c := range d.index.at(s) {
		if c.place().Covers(s.place()) && c.Since.Before(name.Since) {
			name.Since = c.Since
		}
	}
	d.next.claims[s], d.next.models.Claims = claim{State: named, Since: name.Since}, append(d.next.models.Claims, name)
}

// wasRouted reports whether the service has routes already, of its own or of its user's.
func (d *decision) wasRouted() bool {
	status, _ := d.Service.Object["status"].(map[string]any)
	router, _ := status["router"].(map[string]any)
	return router["gateways"] != nil || slices.ContainsFunc(d.Live, func(obj client.Object) bool { return len(placesOf(obj)) > 0 })
}
