package storage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quartet-serving/quartet/shared/storage"
	"github.com/quartet-serving/quartet/test/limits"
)

func TestLimits(t *testing.T) {
	numbered := func(format string) func(int) []string {
		return func(n int) (sources []string) {
			for i := range n {
				sources = append(sources, fmt.Sprintf(format, i))
			}
			return sources
		}
	}
	for name, c := range map[string]struct {
		limit   int
		message string
		sources func(n int) []string
	}{
		"sources":     {512, "at most 512", numbered("s3://b/%[1]d /mnt/models/%[1]d")},
		"OCI sources": {10, "at most 10", numbered("oci://r/m%[1]d /mnt/%[1]d/model")},
		"a URI":       {8192, "longer than 8192", func(n int) []string { return []string{"s3://b/" + strings.Repeat("x", n-len("s3://b/"))} }},
	} {
		limits.Check(t, name, c.limit, c.message, func(t *testing.T, n int) error {
			_, err := storage.Attach(podOf(t, ""), request(storage.Classic, c.sources(n)...))
			return err
		})
	}
}
