//go:build !cgo

package app

import (
	"runtime"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEveryThreadGetsTheTimerSlack(t *testing.T) {
	const threads = 4
	var started, done sync.WaitGroup
	relaxed := make(chan struct{})
	started.Add(threads)
	for range threads {
		done.Go(func() {
			runtime.LockOSThread()
			started.Done()
			<-relaxed
			if got, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err != nil || got != int(timerSlack) {
				t.Errorf("a thread has a slack of %d ns (%v), want %s", got, err, timerSlack)
			}
		})
	}
	started.Wait()
	relaxTimers()
	close(relaxed)
	done.Wait()
}
