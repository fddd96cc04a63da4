package rollouts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/history"
)

// Target names a revision of the model, of the scheduler, or of both. Its JSON form is an interface.
type Target struct {
	Model     int64 `json:"revision,omitempty"`
	Scheduler int64 `json:"schedulerRevision,omitempty"`
}

// String is for messages.
func (t Target) String() string {
	var named []string
	if t.Model != 0 {
		named = append(named, fmt.Sprintf("revision %d", t.Model))
	}
	if t.Scheduler != 0 {
		named = append(named, fmt.Sprintf("scheduler revision %d", t.Scheduler))
	}
	return strings.Join(named, " and ")
}

// Undone is the result of an undo. Its JSON form is an interface.
type Undone struct {
	Target
	// Outcome is how the target's own rollout ended.
	Outcome history.Outcome `json:"outcome"`
	// Diff is the change to the spec, as a unified diff of YAML.
	Diff string `json:"diff"`
}

// Undo writes a target's pod-shaping fields into the service. The zero target takes the latest edit back.
func Undo(ctx context.Context, c *cluster.Cluster, s *cluster.Service, to Target, opts ...client.PatchOption) (undone Undone, err error) {
	revisions, err := choose(ctx, c, s, to)
	if err != nil {
		return undone, err
	}
	undone.Outcome = history.RolledOut
	for _, r := range revisions {
		if r.Part == history.Scheduler {
			undone.Scheduler = r.Number
		} else {
			undone.Model = r.Number
		}
		if r.Outcome != history.RolledOut {
			undone.Outcome = r.Outcome
		}
	}
	generation := s.GetGeneration()
	// A status write is no reason to give up, but another edit is.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		before, err := c.Reread(ctx, s)
		if err != nil {
			return err
		}
		if before.GetGeneration() != generation {
			return fmt.Errorf("someone has just edited %s; look at its history again", s)
		}
		after := before.DeepCopy()
		for _, r := range revisions {
			if err := history.Undo(after, r); err != nil {
				return fmt.Errorf("cannot go back to %s: %w", undone.Target, err)
			}
		}
		if undone.Diff, err = diff(before.Object["spec"], after.Object["spec"]); err != nil {
			return err
		} else if undone.Diff == "" {
			return fmt.Errorf("the spec of %s is already that of %s; if the pods differ, the change was in a config, a runtime or Quartet itself", s, undone.Target)
		}
		return c.Patch(ctx, after, client.MergeFromWithOptions(before.Unstructured, client.MergeFromWithOptimisticLock{}), opts...)
	})
	return undone, err
}

// choose returns at most one revision of each part.
func choose(ctx context.Context, c *cluster.Cluster, s *cluster.Service, to Target) (chosen []history.Revision, err error) {
	model, err := list(ctx, c, s, history.Model)
	if err != nil {
		return nil, err
	}
	scheduler, err := list(ctx, c, s, history.Scheduler)
	if err != nil {
		return nil, err
	}
	if to == (Target{}) {
		return beforeLatestEdit(s, model, scheduler)
	}
	for _, part := range []struct {
		revisions []history.Revision
		number    int64
		named     Target
	}{{model, to.Model, Target{Model: to.Model}}, {scheduler, to.Scheduler, Target{Scheduler: to.Scheduler}}} {
		if i := slices.IndexFunc(part.revisions, func(r history.Revision) bool { return r.Number == part.number }); i >= 0 {
			chosen = append(chosen, part.revisions[i])
		} else if part.number != 0 {
			return nil, fmt.Errorf("%s has no %s; it keeps %d to %d", s, part.named, part.revisions[0].Number, part.revisions[len(part.revisions)-1].Number)
		}
	}
	return chosen, nil
}

func diff(a, b any) (string, error) {
	var sides [2][]string
	for i, spec := range []any{a, b} {
		text, err := yaml.Marshal(map[string]any{"spec": spec})
		if err != nil {
			return "", err
		}
		sides[i] = slices.Collect(strings.Lines(string(text)))
	}
	return difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: sides[0], B: sides[1], FromFile: "live", ToFile: "undone", Context: 3})
}
