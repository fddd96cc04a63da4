package app

import (
	"os"
	"runtime/debug"
)

// gcPercent trades memory for CPU: each collection has to go through the caches, which are most of the
// heap. The chart sets GOMEMLIMIT, so that the collector works harder before the container's limit is reached.
const gcPercent = 120

func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
