package audit

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// client-go starts nine for a process's first Event, and idle connections differ a little.
	spareGoroutines = 20
	// A process that has worked holds encoders, a compressor, maps at their largest size, and the
	// Events of its last twelve minutes.
	spareHeap       = 8 << 20
	spareHeapFactor = 1.25
)

// Usage is what an idle process holds after a collection.
type Usage struct {
	Goroutines int
	HeapBytes  float64
}

func (u Usage) String() string {
	return fmt.Sprintf("%d goroutines and %.1f MiB", u.Goroutines, u.HeapBytes/(1<<20))
}

var stack = regexp.MustCompile(`(?m)^(\d+) @.*\n((?:#.*\n)*)`)

// CountGoroutines reads a profile in text form. It leaves out those that wait to send an Event
// again, which end by themselves.
func CountGoroutines(profile string) (total int) {
	for _, match := range stack.FindAllStringSubmatch(profile, -1) {
		if count, _ := strconv.Atoi(match[1]); !strings.Contains(match[2], "recordToSink") {
			total += count
		}
	}
	return total
}

// Level compares a process that has worked with one just started on the same objects. What the first
// holds beyond the second is due to its history, however the number of objects has changed.
func Level(worked, fresh Usage) error {
	switch {
	case fresh.Goroutines == 0 || fresh.HeapBytes == 0 || worked.Goroutines == 0 || worked.HeapBytes == 0:
		return fmt.Errorf("nothing was measured: %s after its work, and %s when new", worked, fresh)
	case worked.Goroutines > fresh.Goroutines+spareGoroutines, worked.HeapBytes > fresh.HeapBytes*spareHeapFactor+spareHeap:
		return fmt.Errorf("it leaks: %s after its work, and %s when new", worked, fresh)
	}
	return nil
}
