package rollout

import (
	"testing"
	"time"
)

func TestAnUpdatePausesTheOthersOutsideItsDeadline(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	policy := Policy{automatic: true, maxInProgress: 2, deadline: time.Hour}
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
			next := policy.decide([]service{{update: &update{Since: c.since}}, {pending: true, ready: true}}, now)
			if paused := len(next.stuck) > 0; paused != c.paused || (len(next.release) == 0) != c.paused {
				t.Errorf("paused is %t with %d released, want %t", paused, len(next.release), c.paused)
			}
		})
	}
}

func TestWhichServicesAreReleasedAndWhichHaveFinished(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	updating := &update{Since: now}
	failed := &update{Since: now, Failed: true}
	held := service{pending: true, ready: true}
	type result struct {
		released, finished int
		paused             bool
	}
	for name, c := range map[string]struct {
		fleet []service
		want  result
	}{
		"no more than the limit":          {[]service{held, held, held}, result{released: 2}},
		"none that is down or degraded":   {[]service{{pending: true}, {pending: true, ready: true, failing: true}}, result{}},
		"none that is stopped":            {[]service{{pending: true, ready: true, gone: true}}, result{}},
		"old pods keep an update going":   {[]service{{update: updating, ready: true, rolling: true}, held, held}, result{released: 1}},
		"so does another's template":      {[]service{{update: updating, ready: true, starting: true}, held, held}, result{released: 1}},
		"a finished update frees a place": {[]service{{update: updating, ready: true}, held, held}, result{released: 2, finished: 1}},
		"a stop ends an update":           {[]service{{update: updating, gone: true, failing: true}, held}, result{released: 1, finished: 1}},
		"an edit frees no place early":    {[]service{{update: updating, edited: true, superseded: true, starting: true}, held, held}, result{released: 1}},
		"an invalid edit pauses nothing":  {[]service{{update: updating, edited: true}, held}, result{released: 1, finished: 1}},
		"nor do the tenant's own pods":    {[]service{{update: updating, superseded: true, starting: true, failing: true}, held}, result{released: 1, finished: 1}},
		"nor do replicas with no room":    {[]service{{update: updating, edited: true, rolling: true, failing: true}, held}, result{released: 1, finished: 1}},
		"an edit lifts no pause":          {[]service{{update: failed, edited: true, superseded: true, starting: true, failing: true}, held}, result{paused: true}},
		"a failure pauses all the others": {[]service{{update: updating, starting: true, failing: true}, held}, result{paused: true}},
	} {
		t.Run(name, func(t *testing.T) {
			next := Policy{automatic: true, maxInProgress: 2, deadline: time.Hour}.decide(c.fleet, now)
			if got := (result{len(next.release), len(next.finished), len(next.stuck) > 0}); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
