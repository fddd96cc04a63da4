package reasons

import (
	"slices"
	"testing"
)

func TestTraitsNameOnlyReasonsOfTheTable(t *testing.T) {
	for _, reason := range slices.Concat(blocking, unapplied) {
		if !Listed(reason) {
			t.Errorf("%s has no row, so no condition has it as its reason", reason)
		}
	}
}
