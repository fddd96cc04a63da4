package pinrecord

import (
	"strings"

	"github.com/quartet-serving/quartet/shared/names"
)

// Manual reports whether a value of the rollout annotation was set by a person, and not by an automatic update.
func Manual(rollout string) bool {
	return rollout != "" && !strings.HasPrefix(rollout, names.AutomaticRollout)
}
