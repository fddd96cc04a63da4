package driver

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/children"
)

// The first and the longest interval between polls.
const (
	minPoll = 5 * time.Second
	maxPoll = 2 * time.Minute
)

// A timedState is a state that a service is in, and when it began.
type timedState struct {
	state string
	since time.Time
}

// age records the present state, and returns how long it has lasted.
func (s *timedState) age(state string, now time.Time) time.Duration {
	if state != s.state {
		*s = timedState{state, now}
	}
	return now.Sub(s.since)
}

// next spaces the polls of one service. Each waits as long as the state has already lasted. The empty state needs none.
func (s *timedState) next(state string, now time.Time) time.Duration {
	if age := s.age(state, now); state != "" {
		return min(max(age, minPoll), maxPoll)
	}
	return 0
}

// pollState changes with the service's spec and with each of its Deployments.
func pollState(polls bool, service client.Object, live children.Set) string {
	if !polls {
		return ""
	}
	versions := map[string]string{}
	for _, d := range children.All[*appsv1.Deployment](live) {
		versions[d.Name] = d.ResourceVersion
	}
	return fmt.Sprint(service.GetGeneration(), versions)
}
