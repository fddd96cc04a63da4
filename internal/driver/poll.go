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

// backoff spaces the polls of one service. Each waits as long as the state has already lasted.
type backoff struct {
	state string
	since time.Time
}

// next returns zero for the empty state, which needs no poll.
func (b *backoff) next(state string, now time.Time) time.Duration {
	if state != b.state {
		*b = backoff{state, now}
	}
	if state == "" {
		return 0
	}
	return min(max(now.Sub(b.since), minPoll), maxPoll)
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
