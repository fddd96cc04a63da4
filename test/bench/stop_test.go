package bench_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/bench/fleet"
)

const (
	stopsPerRound = 100
	stopEvery     = 200 * time.Millisecond
	// backlog is how many new services are kept waiting for their workload during the busy round.
	backlog = 100
	// maxNewcomers is more than the controllers can serve in one round.
	maxNewcomers = 1500
)

// measureStops stops services of a running fleet: first with nothing else going on, and then behind a
// queue of new services. It leaves the controllers busy.
func measureStops(ctx context.Context, r *rig, f *fleet.Fleet) []stopResult {
	progress("stopping services")
	round := min(stopsPerRound, f.Size/2)
	calm := r.stopRound(f, 0, round, func() int { return 0 })
	r.awaitQuiet(nil)

	progress("stopping services while others are created")
	newcomers := fleet.New(r.Env, f.Kind, "new", maxNewcomers)
	start, created := time.Now(), 0
	waiting := func() int {
		return created - len(workloadRequests(r.audit.since(start), newcomers, "create"))
	}
	busy := r.stopRound(f, round, round, func() int {
		more := max(0, min(backlog-waiting(), maxNewcomers-created))
		fleet.Each(more, fleet.Creators, func(i int) error { return r.Client.Create(ctx, newcomers.Object(created+i)) })
		created += more
		return waiting()
	})
	busy.Busy = true
	return []stopResult{calm, busy}
}

// stopRound stops count services. Before each it calls queue, which says how many are waiting.
func (r *rig) stopRound(f *fleet.Fleet, first, count int, queue func() int) stopResult {
	start, asked := time.Now(), map[client.ObjectKey]time.Time{}
	var queued []float64
	pace := time.NewTicker(stopEvery)
	defer pace.Stop()
	for i := first; i < first+count; i++ {
		<-pace.C
		queued = append(queued, float64(queue()))
		asked[f.Key(i)] = time.Now()
		r.StopService(f.Object(i))
	}
	var deleted map[client.ObjectKey]time.Time
	Eventually(func() int {
		deleted = workloadRequests(r.audit.since(start), f, "delete")
		return len(deleted)
	}).WithTimeout(patience).WithPolling(sampleEvery).Should(Equal(count))

	var seconds []float64
	for key, at := range asked {
		seconds = append(seconds, deleted[key].Sub(at).Seconds())
	}
	return stopResult{
		Stops: count, MedianQueue: percentile(queued, 50),
		P50Seconds: percentile(seconds, 50), P99Seconds: percentile(seconds, 99), MaxSeconds: percentile(seconds, 100),
	}
}

// workloadRequests says for which services, and when, the model's Deployment was created or deleted.
func workloadRequests(requests []request, f *fleet.Fleet, verb string) map[client.ObjectKey]time.Time {
	found := map[client.ObjectKey]time.Time{}
	for _, r := range requests {
		service, isModel := strings.CutSuffix(r.Name, f.Workload)
		if isModel && r.Verb == verb && r.Resource == "deployments" && r.Code < 300 && f.Holds(r.Namespace) {
			found[client.ObjectKey{Namespace: r.Namespace, Name: service}] = r.answered
		}
	}
	return found
}

// percentile is by nearest rank.
func percentile(values []float64, percent float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(percent*float64(len(values))/100))-1]
}
