package pluginconfig

import (
	"strings"
	"testing"

	"github.com/quartet-serving/quartet/test/limits"
)

func TestLimits(t *testing.T) {
	limits.Check(t, "a config", 120<<10, "limit of 120 KiB", func(_ *testing.T, n int) error {
		_, err := Resolve(Input{Text: "a: " + strings.Repeat("b", n-len("a: "))})
		return err
	})
}
