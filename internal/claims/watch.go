package claims

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Registry answers the requests of one controller's services.
type Registry struct {
	state      *registry
	own, other *watch.Cache

	// The rest is guarded by state.mu.
	loaded   bool
	queue    watch.Queue
	versions map[serviceKey]int
}

// Watch takes the controller's cache of services, and declares one of the other kind of service.
func Watch(watches *watch.Set, services *watch.Cache) *Registry {
	otherKind := v1alpha2.ServiceKind
	if services.GroupVersionKind() == otherKind {
		otherKind = v1beta1.InferenceServiceKind
	}
	r := &Registry{
		own: services, versions: map[serviceKey]int{},
		other: watches.PrivateCache(watch.Kind{Object: watch.Unstructured(otherKind), Optional: true, Transform: onlyClaims}),
	}
	r.state = newRegistry(r.enqueue)
	return r
}

// onlyClaims drops all but the claims of a service of the other kind.
func onlyClaims(item any) (any, error) {
	service, ok := item.(*unstructured.Unstructured)
	if !ok {
		return item, nil
	}
	slim, stored := watch.Unstructured(service.GroupVersionKind()), textsOf(service)
	slim.SetNamespace(service.GetNamespace())
	slim.SetName(service.GetName())
	slim.SetUID(service.GetUID())
	slim.SetResourceVersion(service.GetResourceVersion())
	status := map[string]any{"annotations": map[string]any{Key: stored.addresses, modelname.Key: stored.models}}
	if isReady(service) {
		status["conditions"] = []any{map[string]any{"type": "Ready", "status": "True"}}
	}
	slim.Object["status"] = status
	return slim, nil
}

// Sources enqueue a service when its verdict may have changed.
func (r *Registry) Sources() []source.Source {
	return []source.Source{r.own.Source(r.handler(r.own)), r.other.Source(r.handler(r.other))}
}

func (r *Registry) handler(cache *watch.Cache) handler.EventHandler {
	changed := func(ctx context.Context, obj client.Object, queue watch.Queue) {
		r.state.mu.Lock()
		defer r.state.mu.Unlock()
		r.queue = queue
		if err := r.refresh(ctx, cache, client.ObjectKeyFromObject(obj)); err != nil {
			log.FromContext(ctx).Error(err, "Cannot read a service's claims")
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue watch.Queue) { changed(ctx, e.Object, queue) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue watch.Queue) { changed(ctx, e.ObjectNew, queue) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue watch.Queue) { changed(ctx, e.Object, queue) },
	}
}

// refresh reads the cache and not the event, which may be older than what Claim has read.
func (r *Registry) refresh(ctx context.Context, cache *watch.Cache, name client.ObjectKey) error {
	key, service := serviceKey{cache.GroupVersionKind().Kind, name}, watch.Unstructured(cache.GroupVersionKind())
	if err := cache.Get(ctx, name, service, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read %s %s: %w", key.kind, name, err)
	} else if err != nil {
		service = nil
		delete(r.versions, key)
	}
	r.state.observe(key, service)
	return nil
}

func (r *Registry) enqueue(key serviceKey) {
	// Before the first claim, every service is in the queue anyway.
	if !r.loaded || key.kind != r.own.GroupVersionKind().Kind {
		return
	}
	r.versions[key]++
	if r.queue != nil {
		r.queue.Add(reconcile.Request{NamespacedName: key.NamespacedName})
	}
}

// Version changes whenever a service's verdict may have. A kept render that holds a Verdict depends on it.
func (r *Registry) Version(service *unstructured.Unstructured) int {
	r.state.mu.Lock()
	defer r.state.mu.Unlock()
	return r.versions[keyOf(service)]
}

// Claim decides which of its addresses a service may have, and asks nothing of the API server. The caller
// writes only what Verdict.Without leaves of each route, and stores Verdict.Record in the status.
//
// If the wanted routes are past the limit, the error is a problem, and the verdict is that for Request.Keep.
func (r *Registry) Claim(ctx context.Context, req Request) (Verdict, error) {
	if err := r.catchUp(ctx, req.Service); err != nil {
		return Verdict{}, err
	}
	v, err := r.state.claim(req, time.Now().UTC().Truncate(time.Microsecond))
	if len(v.Denied) > 0 && v.Denied[0].foreign.Name != "" && v.record != textsOf(req.Service) {
		first := v.Denied[0]
		log.FromContext(ctx).Info("An address belongs to another namespace", "address", first.String(),
			"holderKind", first.foreign.kind, "holder", first.foreign.NamespacedName)
	}
	return v, err
}

// catchUp reads what the handlers may not have been told yet: every service at first, and then the one that asks.
func (r *Registry) catchUp(ctx context.Context, service client.Object) error {
	r.state.mu.Lock()
	defer r.state.mu.Unlock()
	if !r.loaded {
		for _, cache := range []*watch.Cache{r.own, r.other} {
			list := watch.UnstructuredList(cache.GroupVersionKind())
			if err := cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
				return fmt.Errorf("list the claims of each %s: %w", cache.GroupVersionKind().Kind, err)
			}
			for i := range list.Items {
				r.state.observe(keyOf(&list.Items[i]), &list.Items[i])
			}
		}
		r.loaded = true
	}
	return r.refresh(ctx, r.own, client.ObjectKeyFromObject(service))
}
