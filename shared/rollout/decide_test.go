package rollout

import (
	"testing"
	"time"
)

func TestAFlightPausesUpdatesOutsideItsDeadline(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	policy := Policy{automatic: true, maxInFlight: 2, deadline: time.Hour}
	for name, c := range map[string]struct {
		since  time.Time
		paused bool
	}{
		"just released":               {now.Add(-time.Minute), false},
		"overdue":                     {now.Add(-2 * time.Hour), true},
		"a damaged record":            {time.Time{}, true},
		"a record dated years onward": {now.AddDate(5, 0, 0), true},
	} {
		t.Run(name, func(t *testing.T) {
			next := policy.decide([]service{{flight: &flight{Since: c.since}}, {pending: true, ready: true}}, now)
			if paused := next.stuck != nil; paused != c.paused || (len(next.release) == 0) != c.paused {
				t.Errorf("paused is %t with %d released, want %t", paused, len(next.release), c.paused)
			}
		})
	}
}
