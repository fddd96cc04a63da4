package rollouts

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/llm"
)

// Revision is one rollout. Its JSON form is an interface.
type Revision struct {
	Number  int64           `json:"revision"`
	Created time.Time       `json:"created"`
	Outcome history.Outcome `json:"outcome"`
	// Reason and Message say why it was rolled back.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Changed lists the fields of the spec that differ from those of the revision before.
	Changed []string `json:"changed,omitempty"`
	// Fields are those of the spec that shape the pods. They are absent if they were not recorded.
	Fields history.Fields `json:"fields,omitempty"`
}

// list gives a first revision the spec that its pods were made from. The present one differs from that
// after a first edit that could not be rendered, which is the one that people most want to undo.
func list(ctx context.Context, c *cluster.Cluster, s *cluster.Service, part history.Part) ([]history.Revision, error) {
	revisions, err := part.List(ctx, c, s.Unstructured)
	if err != nil || len(revisions) > 1 {
		return revisions, err
	}
	workloads, err := c.WorkloadsOf(ctx, s)
	for _, w := range workloads {
		if llm.RouterChildren.Matches(labels.Set(w.GetLabels())) != (part == history.Scheduler) {
			continue
		}
		var first history.Spec
		packed, unpackErr := pinrecord.Unpack(w.GetAnnotations()[keys.PinnedSpec])
		if unpackErr == nil && utiljson.Unmarshal(packed, &first) == nil && w.Health.Served && !reflect.DeepEqual(first.Fields, revisions[0].Fields) {
			revisions[0].Spec, revisions[0].Outcome = first, history.RolledOut
		}
	}
	return revisions, err
}

// History is a service's revisions, the oldest first. Its JSON form is an interface.
type History struct {
	Model []Revision `json:"revisions"`
	// Scheduler is empty unless the scheduler's pods have been changed.
	Scheduler []Revision `json:"schedulerRevisions,omitempty"`
}

// HistoryOf reads a service's History.
func HistoryOf(ctx context.Context, c *cluster.Cluster, s *cluster.Service) (h History, err error) {
	if h.Model, err = describe(ctx, c, s, history.Model); err != nil || s.Kind != cluster.LLM {
		return h, err
	}
	if h.Scheduler, err = describe(ctx, c, s, history.Scheduler); len(h.Scheduler) < 2 {
		h.Scheduler = nil
	}
	return h, err
}

func describe(ctx context.Context, c *cluster.Cluster, s *cluster.Service, part history.Part) ([]Revision, error) {
	stored, err := list(ctx, c, s, part)
	revisions := make([]Revision, len(stored))
	for i, r := range stored {
		revisions[i] = Revision{Number: r.Number, Created: r.Created.UTC(), Outcome: r.Outcome, Reason: r.Reason, Message: r.Message, Fields: r.Fields}
		// The first is stored only at the first edit.
		if r.Number == 1 {
			revisions[i].Created = s.GetCreationTimestamp().UTC()
		}
		if i > 0 && r.Fields != nil && stored[i-1].Fields != nil {
			revisions[i].Changed = changedPaths("", map[string]any(stored[i-1].Fields), map[string]any(r.Fields))
		}
	}
	return revisions, err
}

// changedPaths goes into objects, and into lists whose items have names.
func changedPaths(path string, a, b any) (paths []string) {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	before, after := partsOf(a), partsOf(b)
	all := map[string]any{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, step := range slices.Sorted(maps.Keys(all)) {
		paths = append(paths, changedPaths(path+step, before[step], after[step])...)
	}
	if len(paths) == 0 {
		return []string{strings.TrimPrefix(path, ".")}
	}
	return paths
}

func partsOf(value any) map[string]any {
	parts := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			parts["."+key] = item
		}
	case []any:
		for _, item := range value {
			object, _ := item.(map[string]any)
			name, named := object["name"].(string)
			if !named {
				return nil
			}
			rest := maps.Clone(object)
			delete(rest, "name")
			parts["["+name+"]"] = rest
		}
	}
	return parts
}
