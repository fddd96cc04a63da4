package podneeds

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/internal/enqueue"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/watch"
)

// WatchStorageContainers declares what storage.ReadContainers reads. The source enqueues every service,
// since storage containers are few, seldom change, and may match any URI.
func WatchStorageContainers(watches *watch.Set, services *watch.Cache) source.Source {
	containers := watches.Cache(watch.Kind{Object: watch.Unstructured(v1alpha1.ClusterStorageContainerKind), ClusterScoped: true, Optional: true})
	return containers.Source(handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		return enqueue.Services(ctx, services, enqueue.All)
	}), predicate.GenerationChangedPredicate{})
}

// RecordStorageContainer adds the storage container of a download to the sources of its pods, so that they
// stay as they are if it goes missing. Used is empty for the plain initializer.
func RecordStorageContainer(parts *podinputs.Parts, used string, exists func(name string) bool) {
	prefix := v1alpha1.ClusterStorageContainerKind.Kind + " "
	if used != "" {
		// A change to it is always held, so its name serves as its hash.
		parts.Sources["storage-container"] = podinputs.Source{Name: prefix + used, Hash: used, Held: true}
	}
	gone := parts.Gone
	parts.Gone = func(source string) bool {
		if name, ok := strings.CutPrefix(source, prefix); ok {
			return !exists(name)
		}
		return gone != nil && gone(source)
	}
}
