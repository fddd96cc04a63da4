package watch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestASlowFirstListIsAwaitedOnlyWhileObjectsArrive(t *testing.T) {
	for name, tc := range map[string]struct {
		// One object arrives in each of this many half waits, and the list ends after a minute.
		objects  int
		synced   bool
		finishes bool
	}{
		"objects until the end":         {objects: 11, finishes: true},
		"none":                          {},
		"objects that stop":             {objects: 3},
		"events of a cache that synced": {objects: 11, synced: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, done := podSink().feed, make(chan struct{})
				if tc.synced {
					f.stop.Store(new(context.CancelFunc))
				}
				for i := range tc.objects {
					time.AfterFunc(time.Duration(i)*optionalWait/2+time.Second, func() { _, _ = f.shrink(&corev1.Pod{}) })
				}
				time.AfterFunc(time.Minute, func() { close(done) })
				if got := f.set.listsFinish(done); got != tc.finishes {
					t.Errorf("finished: %v, want %v", got, tc.finishes)
				}
			})
		})
	}
}
