package expand

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quartet-serving/quartet/test/limits"
)

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limit   int
		message string
		text    func(n int) string
	}{
		"source":        {256 << 10, "limit of 256 KiB", func(n int) string { return "{{ 1 }}" + strings.Repeat("x", n-len("{{ 1 }}")) }},
		"KiB of output": {1024, "limit of 1024 KiB", func(n int) string { return fmt.Sprintf("{{ range %d }}%s{{ end }}", n, strings.Repeat("x", 1<<10)) }},
		// A turn of an empty loop costs four steps.
		"turns":       {100_000 / 4, "limit of 100000 steps", func(n int) string { return fmt.Sprintf("{{ range %d }}{{ end }}", n) }},
		"actions":     {1000, "limit of 1000 template actions", func(n int) string { return strings.Repeat("{{ 1 }}", n) }},
		"assignments": {100, "limit of 100 times", func(n int) string { return strings.Repeat("{{ $a := 1 }}", n) }},
	} {
		limits.Check(t, name, c.limit, c.message, func(_ *testing.T, n int) error {
			_, err := New(pod, Options{}).String(c.text(n))
			return err
		})
	}
}
