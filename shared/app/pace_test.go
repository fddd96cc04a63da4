package app

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

func TestSpareWorkersTakeStopsAndReplaceSlowOnes(t *testing.T) {
	const workers = 4
	backlog := func(q *fairQueue) {
		q.AddWithOpts(priorityqueue.AddOpts{}, requestsOf("a1 b1 c1 d1 e1")...)
		synctest.Wait()
	}
	stop := priorityqueue.AddOpts{Priority: new(1)}
	for name, test := range map[string]struct {
		play func(q *fairQueue, finishOne func())
		want string
	}{
		"a backlog gets half of the workers": {func(q *fairQueue, _ func()) { backlog(q) }, "a1 b1"},
		"one that finishes takes the next":   {func(q *fairQueue, finishOne func()) { backlog(q); finishOne() }, "a1 b1 c1"},
		"slow ones are joined by the others": {func(q *fairQueue, _ func()) { backlog(q); time.Sleep(slowAfter) }, "a1 b1 c1 d1"},
		"a stop does not wait":               {func(q *fairQueue, _ func()) { backlog(q); q.AddWithOpts(stop, requestsOf("s1")...) }, "a1 b1 s1"},
		"many stops get all workers":         {func(q *fairQueue, _ func()) { q.AddWithOpts(stop, requestsOf("s1 s2 s3 s4 s5")...) }, "s1 s2 s3 s4"},
		"a stop's later retry lets no other work in": {
			func(q *fairQueue, _ func()) {
				backlog(q)
				q.AddWithOpts(priorityqueue.AddOpts{Priority: stop.Priority, After: time.Second}, requestsOf("s1")...)
			}, "a1 b1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := newFairQueue("", nil, workers)
				started, finish := make(chan string, 10), make(chan struct{})
				var running sync.WaitGroup
				for range workers {
					running.Go(func() {
						for r, shutdown := q.Get(); !shutdown; r, shutdown = q.Get() {
							started <- r.Namespace + r.Name
							<-finish
							q.Done(r)
						}
					})
				}
				test.play(q, func() { finish <- struct{}{} })
				synctest.Wait()
				var got []string
				for len(started) > 0 {
					got = append(got, <-started)
				}
				if slices.Sort(got); strings.Join(got, " ") != test.want {
					t.Errorf("started %v, want %s", got, test.want)
				}
				// A shutdown must also reach the workers that wait for a turn.
				q.ShutDown()
				close(finish)
				running.Wait()
			})
		})
	}
}
