package manifest

import (
	"io"
	"testing"

	"github.com/quartet-serving/quartet/test/limits"
)

// spaces never ends, and takes no memory.
type spaces struct{}

func (spaces) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = ' '
	}
	return len(into), nil
}

func TestLimits(t *testing.T) {
	limits.Check(t, "a file", 64<<20, "larger than 64 MiB", func(_ *testing.T, n int) error {
		_, err := readText(io.LimitReader(spaces{}, int64(n)))
		return err
	})
}
