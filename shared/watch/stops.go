package watch

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/shared/names"
)

// stopPriority is above that of any other event, which is 0 at most.
const stopPriority = 100

// Stops puts a service that has just been stopped at the head of a controller's queue, so that its
// GPUs do not wait behind other services' creation.
func (c *Cache) Stops() source.Source { return c.Source(handler.Funcs{UpdateFunc: hurryStop}) }

func hurryStop(_ context.Context, e event.UpdateEvent, queue Queue) {
	if prioritized, ok := queue.(priorityqueue.PriorityQueue[reconcile.Request]); ok && names.Stopped(e.ObjectNew) && !names.Stopped(e.ObjectOld) {
		prioritized.AddWithOpts(priorityqueue.AddOpts{Priority: new(stopPriority)}, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.ObjectNew)})
	}
}
