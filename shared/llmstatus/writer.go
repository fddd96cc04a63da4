package llmstatus

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Writer writes one owner's part of services' statuses.
type Writer struct {
	owner  Owner
	writer status.Writer[Status]
}

// NewWriter takes the cache of LLMInferenceServices.
func NewWriter(a *app.App, owner Owner, services *watch.Cache) *Writer {
	return &Writer{owner: owner, writer: status.Writer[Status]{
		Client: a.GetClient(), Cache: services, Common: func(s *Status) *api.Status { return &s.Status },
	}}
}

// Write stores a report on the given version of a service, if it differs from what is stored.
//
// Deprecated: Pass Owner.Merge to a status.Writer.
func (w *Writer) Write(ctx context.Context, service *unstructured.Unstructured, report *Status) (status.Change[Status], error) {
	return w.writer.Write(ctx, service, func(stored *Status) { w.owner.Merge(stored, report, service.GetGeneration()) })
}

// RecordPoolV1 sets PoolKey, and nothing else. router-controller calls it before it moves a route, so
// that no crash leaves a route on v1 without the record.
func (w *Writer) RecordPoolV1(ctx context.Context, service *unstructured.Unstructured) error {
	_, err := w.writer.Write(ctx, service, func(stored *Status) {
		if stored.Annotations == nil {
			stored.Annotations = map[string]string{}
		}
		stored.Annotations[PoolKey] = "v1"
	})
	return err
}

// Wakes passes the updates of a service that can change the owner's next report: those of spec,
// of metadata, and of the owner's own part of the status, which someone else may have overwritten.
// Reads returns whatever else the owner reads from the status, for comparison; it may be nil.
func (o Owner) Wakes(reads func(*Status) any) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, updated := e.ObjectOld.(*unstructured.Unstructured), e.ObjectNew.(*unstructured.Unstructured)
		if watch.SpecChanged(old, updated) || !maps.Equal(old.GetAnnotations(), updated.GetAnnotations()) ||
			!maps.Equal(old.GetLabels(), updated.GetLabels()) || !slices.Equal(old.GetFinalizers(), updated.GetFinalizers()) {
			return true
		}
		before, after := statusof.Stored[Status](old), statusof.Stored[Status](updated)
		return !reflect.DeepEqual(o.Part(before), o.Part(after)) || !summarized(after) ||
			(reads != nil && !reflect.DeepEqual(reads(before), reads(after)))
	}}
}

// summarized reports whether Ready is what the other conditions make it.
func summarized(s *Status) bool {
	derived := &Status{Status: api.Status{Conditions: s.Conditions}}
	Summarize(derived)
	got, want := status.Find(s.Conditions, status.Ready), status.Find(derived.Conditions, status.Ready)
	return got != nil && got.Status == want.Status && got.Reason == want.Reason
}
