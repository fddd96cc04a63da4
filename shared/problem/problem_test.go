package problem

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyOtherErrorsAreRetried(t *testing.T) {
	fault := New(InvalidSpec, "spec.%s is wrong", "x")
	for name, c := range map[string]struct {
		err   error
		want  *Problem
		retry bool
	}{
		"no error":          {},
		"a transient error": {err: errors.New("timeout"), retry: true},
		"a problem":         {err: fault, want: &Problem{InvalidSpec, "spec.x is wrong"}},
		"a wrapped problem": {err: fmt.Errorf("config a: %w", fault), want: &Problem{InvalidSpec, "config a: spec.x is wrong"}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, From(c.err)); diff != "" {
				t.Error(diff)
			}
			if got := Retryable(c.err); (got != nil) != c.retry {
				t.Errorf("Retryable = %v", got)
			}
		})
	}
}
