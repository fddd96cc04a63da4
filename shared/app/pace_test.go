package app

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

func TestSpareWorkersTakeStopsAndReplaceSlowOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers = 4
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
		expect := func(when string, count int) (last string) {
			t.Helper()
			synctest.Wait()
			if len(started) != count {
				t.Errorf("%s: %d reconciles started, want %d", when, len(started), count)
			}
			for len(started) > 0 {
				last = <-started
			}
			return last
		}

		q.AddWithOpts(priorityqueue.AddOpts{}, requestsOf("a1 b1 c1 d1 e1 f1")...)
		expect("with a backlog", workers/2)
		finish <- struct{}{}
		expect("after one has finished", 1)
		q.AddWithOpts(priorityqueue.AddOpts{Priority: new(1)}, requestsOf("g1")...)
		if got := expect("after a stop", 1); got != "g1" {
			t.Errorf("the spare worker took %s, not the stop", got)
		}
		time.Sleep(slowAfter)
		expect("once the first ones are slow", 1)

		// A shutdown must reach the workers that wait for a turn too.
		q.ShutDown()
		close(finish)
		running.Wait()
	})
}
