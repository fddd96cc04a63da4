package llmstatus

import (
	"context"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Writer writes one owner's part of services' statuses.
type Writer struct {
	owner  Owner
	writer status.Writer[Status]
	events events.EventRecorder
}

// NewWriter takes the cache of LLMInferenceServices.
func NewWriter(a *app.App, owner Owner, services *watch.Cache) *Writer {
	return &Writer{owner: owner, events: a.Events, writer: status.Writer[Status]{
		Client: a.GetClient(), Cache: services, Common: func(s *Status) *api.Status { return &s.Status },
	}}
}

// Write stores a report on the given version of a service, if it differs from what is stored.
func (w *Writer) Write(ctx context.Context, service *unstructured.Unstructured, report *Status) (status.Change[Status], error) {
	change, err := w.writer.Write(ctx, service, func(stored *Status) { w.owner.Merge(stored, report, service.GetGeneration()) })
	if change.After != nil {
		w.announce(service, status.Find(change.Before.Conditions, status.Ready), *status.Find(change.After.Conditions, status.Ready))
	}
	return change, err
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

// announce records that a service came up, went down, or met a new fault.
func (w *Writer) announce(service client.Object, before *api.Condition, after api.Condition) {
	if before == nil {
		before = &api.Condition{}
	}
	wasReady := before.Status == metav1.ConditionTrue
	newFault := after.Reason != before.Reason && !slices.Contains(waiting, after.Reason) && !slices.Contains(routerWaiting, after.Reason)
	switch {
	case after.Status == metav1.ConditionTrue && !wasReady:
		w.events.Eventf(service, nil, corev1.EventTypeNormal, "LLMInferenceServiceReady", "Report", "The service is ready")
	case after.Status == metav1.ConditionFalse && (wasReady || newFault):
		w.events.Eventf(service, nil, corev1.EventTypeWarning, "LLMInferenceServiceNotReady", "Report", "%s: %.900s", after.Reason, after.Message)
	}
}

// routerWaiting holds the reasons that every new route passes through.
var routerWaiting = []string{"HTTPRoutesNotReady", "WaitingForGateway"}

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
		before, after := status.Of[Status](old), status.Of[Status](updated)
		return !reflect.DeepEqual(o.Part(before), o.Part(after)) || !summarized(after) ||
			reads != nil && !reflect.DeepEqual(reads(before), reads(after))
	}}
}

// summarized reports whether Ready is what the other conditions make it.
func summarized(s *Status) bool {
	derived := &Status{Status: api.Status{Conditions: s.Conditions}}
	Summarize(derived)
	got, want := status.Find(s.Conditions, status.Ready), status.Find(derived.Conditions, status.Ready)
	return got != nil && got.Status == want.Status && got.Reason == want.Reason
}
