package app

import (
	"os"
	"runtime/debug"
)

// gcPercent is half of Go's default. A controller's heap is mostly caches, which the default would
// let double, and it allocates only while something changes.
const gcPercent = 50

func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
