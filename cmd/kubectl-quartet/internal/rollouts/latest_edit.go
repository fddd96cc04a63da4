package rollouts

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/llmstatus"
)

// A change is the latest one to a part of a service.
type change struct {
	last history.Revision
	// before is the last revision that rolled out before it, or nil.
	before *history.Revision
	// rejected says that it is an edit which could not be rendered, and so has no revision of its own.
	rejected bool
}

func latestChange(s *cluster.Service, revisions []history.Revision, fails bool) change {
	c := change{last: revisions[len(revisions)-1]}
	unrecorded := c.last.Fields != nil && !isPresent(s, c.last)
	c.rejected = unrecorded && fails
	if previous, found := history.Previous(revisions); unrecorded && c.last.Outcome == history.RolledOut {
		c.before = &c.last
	} else if found {
		c.before = &previous
	}
	return c
}

// compare is positive if c came later, and zero if one edit made both. Generations alone cannot
// order them, because those count from 1 again after a restore from a backup.
func (c change) compare(other change) int {
	switch {
	case c.rejected && !other.rejected, other.before == nil:
		return 1
	case other.rejected && !c.rejected, c.before == nil:
		return -1
	case c.rejected, c.last.Generation == other.last.Generation:
		return 0
	}
	return cmp.Or(c.last.Created.Compare(other.last.Created), cmp.Compare(c.last.Generation, other.last.Generation))
}

// beforeLatestEdit leaves alone a part that the latest edit did not change, so that a change to the
// scheduler never leads to a restart of the model.
func beforeLatestEdit(s *cluster.Service, modelRevisions, schedulerRevisions []history.Revision) ([]history.Revision, error) {
	modelFails := reasons.RolloutFails(s.Condition(llmstatus.WorkloadRolledOut))
	schedulerFails := reasons.RolloutFails(s.Condition(llmstatus.SchedulerRolledOut))
	// Any invalid field is reported as the model's.
	invalid := reasons.InSpec(s.Condition(llmstatus.WorkloadRolledOut).Reason)
	model, scheduler := latestChange(s, modelRevisions, modelFails), latestChange(s, schedulerRevisions, schedulerFails || invalid)
	order, restorable := scheduler.compare(model), scheduler.before != nil && !isPresent(s, *scheduler.before)
	switch {
	case restorable && order > 0:
		return []history.Revision{*scheduler.before}, nil
	case model.before == nil:
		return nil, fmt.Errorf("%s has no earlier revision that rolled out", s)
	case invalid && isPresent(s, model.last):
		return nil, fmt.Errorf("what is invalid in %s is not among the fields that undo restores; correct it by hand. "+
			"To undo the model's last edit, which restarts it, add --to-revision=%d", s, model.before.Number)
	case restorable && order == 0:
		return []history.Revision{*model.before, *scheduler.before}, nil
	case !restorable && (order > 0 || (schedulerFails && !modelFails)):
		return nil, fmt.Errorf("the scheduler of %s changed last or is failing, and has no earlier fields to go back to; "+
			"revert what changed it, such as its replicas or a ConfigMap. To undo the model's last edit, which restarts it, add --to-revision=%d", s, model.before.Number)
	}
	return []history.Revision{*model.before}, nil
}

func isPresent(s *cluster.Service, r history.Revision) bool {
	return reflect.DeepEqual(r.Fields, r.Part.FieldsOf(s.Unstructured))
}
