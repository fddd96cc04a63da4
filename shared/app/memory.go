package app

import (
	"os"
	"runtime/debug"
)

// gcPercent trades CPU for memory. A controller's heap is mostly caches, which Go's default of 100
// would let double for good, while it allocates, and so collects, only when something changes.
const gcPercent = 30

func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
