// Package history is the record of a service's rollouts: one ControllerRevision for each, with the
// user's pod-shaping fields, the pinned templates and the outcome. Package rolling decides when a
// revision is written, and the kubectl plugin reads them.
package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/names"
)

// Limit is how many revisions each Part of a service keeps.
const Limit = 10

const (
	// Label is on every revision. Its value is the revision's number.
	Label = names.Prefix + "revision"
	// partLabel is on the revisions of every Part but Model.
	partLabel = names.Prefix + "revision-of"
	// resultAnnotation holds the Result, since the data of a ControllerRevision cannot change.
	resultAnnotation = names.Prefix + "result"
)

// Outcome says how a rollout ended.
type Outcome string

// The outcomes.
const (
	RollingOut Outcome = "RollingOut"
	RolledOut  Outcome = "RolledOut"
	RolledBack Outcome = "RolledBack"
	// Superseded means that another rollout began before this one had ended. It is not stored.
	Superseded Outcome = "Superseded"
)

// Revision is one rollout.
type Revision struct {
	Part Part
	// Number starts at 1. The highest is what the service asks for now.
	Number  int64
	Created time.Time
	Content
	Result

	// stored is nil for a revision that has not been written.
	stored *appsv1.ControllerRevision
}

// Content is a stored format: the data of the ControllerRevision.
type Content struct {
	Spec `json:",inline"`
	// Workloads holds the templates that the spec gave, by the name of their workload.
	Workloads map[string]Templates `json:"workloads,omitempty"`
	// Fallback holds each workload's last templates that had served, which a rollback restores.
	Fallback map[string]Templates `json:"fallback,omitempty"`
	// Before is the last spec that had rolled out, without its fields.
	Before Spec `json:"before,omitzero"`
}

// Spec is what a service asked for at one time.
type Spec struct {
	Generation int64 `json:"generation,omitempty"`
	// Fields is nil if the pods were made before Quartet kept a history.
	Fields Fields `json:"fields,omitzero"`
	Offer
}

// Offer is what a client must know of the pods. Either part may be unknown, and is then empty.
type Offer struct {
	// Models are the names that the pods answer to, the base model's first.
	Models []string `json:"models,omitempty"`
	Scheme string   `json:"scheme,omitempty"`
}

// Or takes the parts that are unknown from another offer.
func (o Offer) Or(other Offer) Offer {
	if len(o.Models) == 0 {
		o.Models = other.Models
	}
	o.Scheme = cmp.Or(o.Scheme, other.Scheme)
	return o
}

// Templates are the parts of a pinrecord.Record that describe the pods.
type Templates struct {
	Rendered string `json:"rendered,omitempty"`
	Stored   string `json:"stored"`
	Packed   string `json:"packed"`
}

// TemplatesOf returns a record's templates.
func TemplatesOf(r pinrecord.Record) Templates {
	return Templates{Rendered: r.Rendered, Stored: r.Stored, Packed: r.Packed}
}

// Same reports whether both are the same templates, whatever a webhook made of either.
func (t Templates) Same(other Templates) bool {
	return t.Stored == other.Stored || (t.Rendered != "" && t.Rendered == other.Rendered)
}

// Result is a stored format.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Reason and Message say why the revision was rolled back.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Failed hashes the inputs that were rolled back, by workload.
	Failed map[string]string `json:"failed,omitempty"`
}

// List returns this part's revisions, oldest first. A part that has never been edited has stored
// none, and its only revision is its present spec.
func (p Part) List(ctx context.Context, reader client.Reader, service *unstructured.Unstructured) ([]Revision, error) {
	var list appsv1.ControllerRevisionList
	if err := reader.List(ctx, &list, client.InNamespace(service.GetNamespace()), client.HasLabels{Label}); err != nil {
		return nil, fmt.Errorf("list the revisions of %s: %w", client.ObjectKeyFromObject(service), err)
	}
	var own []*appsv1.ControllerRevision
	for i := range list.Items {
		if metav1.IsControlledBy(&list.Items[i], service) && partOf(&list.Items[i]) == p {
			own = append(own, &list.Items[i])
		}
	}
	if len(own) > 0 {
		return Decode(own), nil
	}
	only := Revision{Part: p, Number: 1, Created: service.GetCreationTimestamp().Time, Result: Result{Outcome: RollingOut}}
	only.Generation, only.Fields = service.GetGeneration(), p.FieldsOf(service)
	if StateOf(service).Done {
		only.Outcome = RolledOut
	}
	return []Revision{only}, nil
}

func partOf(stored *appsv1.ControllerRevision) Part { return Part(stored.Labels[partLabel]) }

// Decode reads one part's revisions, oldest first. A damaged one has only its number.
func Decode(stored []*appsv1.ControllerRevision) []Revision {
	revisions := make([]Revision, len(stored))
	for i, obj := range stored {
		r := Revision{Part: partOf(obj), Number: obj.Revision, Created: obj.CreationTimestamp.Time, stored: obj}
		// This decoder keeps whole numbers as int64, which unstructured objects need.
		if utiljson.Unmarshal(obj.Data.Raw, &r.Content) != nil {
			r.Content = Content{}
		}
		_ = json.Unmarshal([]byte(obj.Annotations[resultAnnotation]), &r.Result)
		r.Outcome = cmp.Or(r.Outcome, RollingOut)
		revisions[i] = r
	}
	slices.SortFunc(revisions, func(a, b Revision) int { return cmp.Compare(a.Number, b.Number) })
	for i := range len(revisions) - 1 {
		if revisions[i].Outcome == RollingOut {
			revisions[i].Outcome = Superseded
		}
	}
	return revisions
}

// Previous returns the revision that `rollout undo` goes back to: the newest one before the last that rolled out.
func Previous(revisions []Revision) (Revision, bool) {
	for _, r := range slices.Backward(revisions[:max(len(revisions)-1, 0)]) {
		if r.Outcome == RolledOut {
			return r, true
		}
	}
	return Revision{}, false
}

// Object returns the ControllerRevision to write, with the labels of the service's children.
func (r Revision) Object(service *unstructured.Unstructured, childLabels map[string]string) *appsv1.ControllerRevision {
	number := strconv.FormatInt(r.Number, 10)
	if r.Outcome == Superseded {
		r.Outcome = RollingOut
	}
	result, _ := json.Marshal(r.Result) // Strings always encode.
	obj := &appsv1.ControllerRevision{Revision: r.Number, ObjectMeta: metav1.ObjectMeta{
		Name: names.Child(service.GetName(), r.Part.infix(service)+number), Namespace: service.GetNamespace(),
		Labels: labels.Merge(childLabels, labels.Set{Label: number}), Annotations: map[string]string{resultAnnotation: string(result)},
	}}
	if r.Part != Model {
		obj.Labels[partLabel] = string(r.Part)
	}
	if r.stored != nil {
		obj.Name, obj.Data = r.stored.Name, r.stored.Data
	} else {
		obj.Data = runtime.RawExtension{Raw: sortedJSON(r.Content)}
	}
	return obj
}

// infix stands between a service's name and a revision's number. Services of both kinds may have one name.
func (p Part) infix(service *unstructured.Unstructured) string {
	switch {
	case p == Scheduler:
		return "-llmisvc-scheduler-"
	case isLLM(service):
		return "-llmisvc-"
	}
	return "-isvc-"
}

// sortedJSON orders keys as a patch does. Otherwise the API server would take every patch of the
// revision's metadata for a change to its data, and reject it.
func sortedJSON(content Content) []byte {
	// It consists of strings, numbers and what was decoded from JSON.
	raw, _ := json.Marshal(content)
	var generic map[string]any
	_ = utiljson.Unmarshal(raw, &generic)
	raw, _ = json.Marshal(generic)
	return raw
}

// SameWorkloads reports whether both name the same workloads, with the same templates.
func SameWorkloads(a, b map[string]Templates) bool { return maps.EqualFunc(a, b, Templates.Same) }
