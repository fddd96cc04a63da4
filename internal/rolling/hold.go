package rolling

import (
	"cmp"
	"slices"

	"github.com/quartet-serving/quartet/shared/pin"
)

// hold leaves the live templates in place while one of the new ones must wait. The workloads of a
// service wait together, so that they do not run two versions of a model for that long.
func (e *engine) hold() {
	if e.Preview {
		return
	}
	if e.rolledBack() {
		// What failed goes back at once.
		for _, u := range e.units {
			if u.waits = e.awaitGroups(u); u.waits != nil {
				u.keepRunning()
			}
		}
		return
	}
	for _, u := range e.units {
		u.waits = cmp.Or(u.waits, e.awaitGroups(u))
	}
	together := slices.ContainsFunc(e.units, func(u *unit) bool { return u.changes && (u.waits != nil || u.Waits != nil) })
	for _, u := range e.units {
		switch {
		case u.live == nil:
		case u.changes && together && u.running.Stored != "":
			u.keepRunning()
		case u.waits != nil && u.running.Stored != "":
			// The templates are written, and the user has since allowed old pods to go first.
			u.keepStrategy()
		}
	}
}

// keepRunning puts the live record back too, so that the next reconcile finds the same edit.
func (u *unit) keepRunning() {
	served := ""
	if u.liveServed() {
		served = u.running.Stored
	}
	u.running.Store(u.want)
	u.want.setTemplates(u.live.templates())
	u.keepStrategy()
	u.progress, u.past, u.Result.Held = progressOf(u.live), nil, true
	*u.Outcome = pin.Outcome{Templates: u.want.templates(), Proven: served}
}

// keepStrategy lets no more old pods go than the live workload does. A stricter strategy applies at once, since fewer replicas may come with it.
func (u *unit) keepStrategy() {
	if u.want.maxUnavailable(u.replicas()) >= u.live.maxUnavailable(u.replicas()) {
		u.want.copyStrategy(u.live)
	}
}
