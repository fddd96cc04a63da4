package rollout

import "time"

type step struct {
	finished, release []service
	// stuck are the services whose update has failed.
	stuck []service
	// updating counts the services that are still being updated.
	updating int
}

// decide releases only services that are Ready and whole: of any other, nobody could say whether
// the update broke it.
func (p Policy) decide(fleet []service, now time.Time) step {
	var next step
	for _, s := range fleet {
		if s.update == nil {
			if s.pending && s.ready && !s.failing && !s.gone {
				next.release = append(next.release, s)
			}
			continue
		}
		overdue := now.Sub(s.update.Since).Abs() > p.deadline
		switch troubled := s.failing || overdue; {
		case s.gone, s.back(), troubled && s.causedByTenant():
			next.finished = append(next.finished, s)
		case troubled:
			next.stuck = append(next.stuck, s)
			fallthrough
		default:
			next.updating++
		}
	}
	free := max(p.maxInProgress-next.updating, 0)
	if len(next.stuck) > 0 {
		free = 0
	}
	next.release = next.release[:min(len(next.release), free)]
	return next
}

// back reports whether the released workloads run their new pods. After an edit, Ready may be about
// something else.
func (s service) back() bool {
	return !s.waiting && !s.starting && !s.rolling && (s.ready || s.edited)
}

// causedByTenant reports whether a failure says nothing about the update: the tenant asked for other pods
// before it, or made an edit and the released ones have worked or were never started.
func (s service) causedByTenant() bool {
	return (s.superseded && !s.update.Failed) || (s.edited && !s.starting)
}
