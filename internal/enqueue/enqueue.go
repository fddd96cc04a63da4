// Package enqueue finds the services that a change to some other object concerns.
package enqueue

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/shared/watch"
)

// Services returns a request for each of the listed services that passes a test, which must not change it.
// An event handler cannot return an error, so one is logged.
func Services(ctx context.Context, services *watch.Cache, wanted func(*unstructured.Unstructured) bool, opts ...client.ListOption) (requests []reconcile.Request) {
	list := watch.UnstructuredList(services.GroupVersionKind())
	if err := services.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the services to enqueue")
	}
	for i := range list.Items {
		if service := &list.Items[i]; wanted(service) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(service)})
		}
	}
	return requests
}

// All is the test that every service passes.
func All(*unstructured.Unstructured) bool { return true }
