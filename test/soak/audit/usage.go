package audit

import "fmt"

const (
	// Idle connections and timers differ a little between two processes.
	spareGoroutines = 12
	// A process that has worked holds maps at their largest size, and its recent Events.
	spareHeap       = 4 << 20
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
