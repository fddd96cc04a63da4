// Package limits checks a limit of docs/limits.md in a unit test.
package limits

import (
	"strings"
	"testing"
	"time"
)

// timeLimit allows for a busy machine. It is there to catch work that grows faster than its input.
const timeLimit = 20 * time.Second

// Check has try handle an input of a given size. The limit itself must be accepted. One more, and ten
// times as much, must give a short error that contains message.
func Check(t *testing.T, name string, limit int, message string, try func(t *testing.T, size int) error) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		for _, size := range []int{limit, limit + 1, 10 * limit} {
			began := time.Now()
			switch err := try(t, size); {
			case size == limit && err != nil:
				t.Errorf("%d was rejected: %.500v", size, err)
			case size > limit && (err == nil || !strings.Contains(err.Error(), message) || len(err.Error()) > 500):
				t.Errorf("%d: got %.600v, want a short error with %q", size, err, message)
			}
			if took := time.Since(began); took > timeLimit {
				t.Errorf("%d took %s", size, took)
			}
		}
	})
}
