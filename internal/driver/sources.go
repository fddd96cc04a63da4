package driver

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Sources enqueue a service when it or one of its children changes. StatusMatters chooses among the
// updates that change only the service's status. If it is nil, they all count.
func (d *Driver[S]) Sources(statusMatters predicate.Predicate) []source.Source {
	connect := source.Func(func(_ context.Context, queue watch.Queue) error {
		d.queue = queue
		return nil
	})
	return append(d.Children.SourcesFor(d.ChildHandler()), d.Services.Source(d.serviceHandler(statusMatters)), d.Services.Stops(), connect)
}

func (d *Driver[S]) serviceHandler(statusMatters predicate.Predicate) handler.EventHandler {
	atOnce := &handler.EnqueueRequestForObject{}
	return handler.Funcs{
		CreateFunc: atOnce.Create,
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue watch.Queue) {
			old, service := e.ObjectOld, e.ObjectNew
			switch {
			case len(versionOf(service).changedSince(versionOf(old))) > 0, !slices.Equal(old.GetFinalizers(), service.GetFinalizers()):
				atOnce.Update(ctx, e, queue)
			case statusMatters == nil || statusMatters.Update(e):
				d.delays.Add(queue, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(service)}, mergeWindow)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue watch.Queue) {
			// A router that has handed the service over to another replica will not reconcile it.
			d.kept.Delete(client.ObjectKeyFromObject(e.Object))
			atOnce.Delete(ctx, e, queue)
		},
	}
}

// ChildHandler enqueues the service that owns an object: at once if the change is urgent, and otherwise shortly.
func (d *Driver[S]) ChildHandler() handler.EventHandler {
	atOnce := handler.EnqueueRequestsFromMapFunc(d.Children.Owner)
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue watch.Queue) {
			if e.IsInInitialList {
				// This gives it the low priority of a start.
				atOnce.Create(ctx, e, queue)
				return
			}
			wait := mergeWindow
			if IsRoute(e.Object) {
				// The reconcile that ends the wait for the gateway sees it too.
				wait = gatewayWait
			}
			for _, req := range d.Children.Owner(ctx, e.Object) {
				d.delays.Add(queue, req, wait)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue watch.Queue) {
			owners := slices.Compact(slices.Concat(d.Children.Owner(ctx, e.ObjectOld), d.Children.Owner(ctx, e.ObjectNew)))
			for _, req := range owners {
				if wait := waitFor(e.ObjectOld, e.ObjectNew, func() awaited { return d.awaited(ctx, req.NamespacedName) }); wait > 0 {
					d.delays.Add(queue, req, wait)
				} else {
					queue.Add(req)
				}
			}
		},
		DeleteFunc: atOnce.Delete,
	}
}

// awaited is what a service still needs before it can be Ready.
type awaited struct {
	// ownPods are those of one of this controller's Deployments, and modelPods are another controller's.
	ownPods, modelPods bool
}

// waitFor returns how long a child's update may wait. It is zero for one that shows a failure or may
// change Ready.
func waitFor(old, child client.Object, needs func() awaited) time.Duration {
	was, changed, available := conditionsOf(old), false, false
	for conditionType, is := range conditionsOf(child) {
		switch {
		case is == was[conditionType]:
		case conditionType == "Available" && is == conditionFalse && was[conditionType] == "":
			// Every workload begins like this.
		case conditionType == "Available" && is == conditionTrue:
			available = true
		case conditionType == "Available", conditionType == "ReplicaFailure", is == conditionFalse:
			return 0
		default:
			changed = true
		}
	}
	if !available && (!changed || old.GetGeneration() != child.GetGeneration()) {
		return mergeWindow
	}
	switch still := needs(); {
	case still.ownPods && !available:
		// The update that makes that Deployment available does not wait this long, and its reconcile sees this one too.
		return startWindow
	case still.modelPods:
		// If those become ready just now too, two status writes at once would conflict.
		return mergeWindow
	}
	return 0
}

func (d *Driver[S]) awaited(ctx context.Context, key client.ObjectKey) awaited {
	service := watch.Unstructured(d.kind.gvk)
	if d.Services.Get(ctx, key, service, client.UnsafeDisableDeepCopy) != nil {
		return awaited{}
	}
	conditions := conditionsOf(service)
	live, err := d.Children.Observe(ctx, service)
	if err != nil || conditions[status.Ready] == conditionTrue {
		return awaited{}
	}
	return awaited{
		modelPods: d.voice.modelReady != "" && conditions[d.voice.modelReady] == conditionFalse,
		ownPods: slices.ContainsFunc(children.All[*appsv1.Deployment](live), func(child *appsv1.Deployment) bool {
			return !health.Deployment(child, health.Independent).Serving
		}),
	}
}

const (
	conditionTrue  = string(metav1.ConditionTrue)
	conditionFalse = string(metav1.ConditionFalse)
)

// conditionsOf maps an object's condition types to their statuses. It includes the conditions that
// gateways write on routes and pools, where the worst status of each type counts.
func conditionsOf(obj client.Object) map[string]string {
	var content map[string]any
	if u, ok := obj.(*unstructured.Unstructured); ok {
		content, _ = u.Object["status"].(map[string]any)
	} else if typed := field(obj, "Status"); typed != nil {
		// The status of an API type always converts.
		content, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	}
	statuses := map[string]string{}
	// The v1alpha2 InferencePool calls its list "parent".
	for _, holder := range append(slices.Concat(objectsAt(content, "parents"), objectsAt(content, "parent")), content) {
		for _, c := range objectsAt(holder, "conditions") {
			conditionType, _ := c["type"].(string)
			if seen := statuses[conditionType]; seen == "" || seen == conditionTrue {
				statuses[conditionType], _ = c["status"].(string)
			}
		}
	}
	return statuses
}

func objectsAt(content map[string]any, key string) (objects []map[string]any) {
	items, _ := content[key].([]any)
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
