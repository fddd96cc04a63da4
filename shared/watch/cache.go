package watch

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// syncTimeout ends a first list that cannot succeed, so that it is tried afresh.
const syncTimeout = 2 * time.Minute

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Cache holds every object of one kind that matches a selector.
type Cache struct {
	*feed
	tracked bool

	mu sync.RWMutex
	// live is replaced each time an optional kind comes back; sources are then attached to it anew.
	live    *informerCache
	sources []func(cache.Informer) error
}

type informerCache struct {
	cache.Cache
	informer cache.Informer
	// stores has one member for each watched namespace, or one for all.
	stores  []toolscache.Indexer
	stopped func() error
}

// Unstructured returns an empty object of a kind that is not decoded in the cache.
func Unstructured(gvk schema.GroupVersionKind) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(gvk)
	return u
}

// UnstructuredList returns an empty list for objects of that kind.
func UnstructuredList(gvk schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	return list
}

// GroupVersionKind is the kind that the cache holds.
func (c *Cache) GroupVersionKind() schema.GroupVersionKind { return c.gvk }

// Get reads one object, without tracking the read.
func (c *Cache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	live := c.current()
	if live == nil {
		return notFound(c.gvk, key.Name)
	}
	return live.Get(ctx, key, obj, opts...)
}

// List finds nothing while the kind is not served, and nothing in a namespace that is not watched.
func (c *Cache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	live := c.current()
	namespace := (&client.ListOptions{}).ApplyOptions(opts).Namespace
	if live == nil || (namespace != "" && !c.reaches(namespace)) {
		return meta.SetList(list, nil)
	}
	return live.List(ctx, list, opts...)
}

// ownerIndex has the keys namespace/name, where the name is from Kind.Owner.
const ownerIndex = "owner"

// Owned returns the objects that Kind.Owner gives to an owner. They are the cache's own, and must not be
// changed. Each reconcile asks this of every kind of child, and List takes several times as long.
func (c *Cache) Owned(owner client.ObjectKey) (owned []client.Object) {
	live := c.current()
	if live == nil {
		return nil
	}
	key := owner.String()
	for _, store := range live.stores {
		// The only error is that of a kind without an Owner, which owns nothing.
		items, _ := store.ByIndex(ownerIndex, key)
		for _, item := range items {
			owned = append(owned, item.(client.Object))
		}
	}
	return owned
}

func (c *Cache) ownerKeys(item any) ([]string, error) {
	obj := item.(client.Object)
	return []string{client.ObjectKey{Namespace: obj.GetNamespace(), Name: c.Owner(obj)}.String()}, nil
}

// Source feeds the cache's events to a controller, whenever the kind is served.
func (c *Cache) Source(h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return namedSource{c.gvk.Kind, func(ctx context.Context, queue Queue) error {
		attach := func(informer cache.Informer) error {
			return (&source.Informer{Informer: informer, Handler: h, Predicates: predicates}).Start(ctx, queue)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sources = append(c.sources, attach)
		if c.live == nil || c.live.stopped() != nil {
			return nil
		}
		return attach(c.live.informer)
	}}
}

type namedSource struct {
	kind string
	source.Func
}

func (s namedSource) String() string { return s.kind }

// AwaitWrite waits until the cache has seen obj as the server returned it. One object is never
// reconciled twice at once, so a reconcile that ends this way spares the next from acting on a
// state older than its own writes. The wait is bounded; a stale read is still safe, since every
// write carries a precondition.
func (c *Cache) AwaitWrite(ctx context.Context, obj client.Object) {
	c.await(ctx, obj, func(seen client.Object) bool { return seen != nil && compareVersions(seen, obj) >= 0 })
}

// AwaitChange waits, as AwaitWrite does, until the cache has moved past obj or lost it.
func (c *Cache) AwaitChange(ctx context.Context, obj client.Object) {
	c.await(ctx, obj, func(seen client.Object) bool { return seen == nil || compareVersions(seen, obj) > 0 })
}

func (c *Cache) await(ctx context.Context, obj client.Object, done func(seen client.Object) bool) {
	if c.set.noWrites {
		return
	}
	aboutOneSecond := wait.Backoff{Duration: time.Millisecond, Factor: 1.5, Steps: 17}
	_ = wait.ExponentialBackoffWithContext(ctx, aboutOneSecond, func(ctx context.Context) (bool, error) {
		seen := c.newObject()
		err := c.Get(ctx, client.ObjectKeyFromObject(obj), seen, client.UnsafeDisableDeepCopy)
		if apierrors.IsNotFound(err) {
			return done(nil), nil
		}
		return err == nil && done(seen), err
	})
}

// compareVersions treats versions that cannot be ordered as a being the newer.
func compareVersions(a, b client.Object) int {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	if err != nil {
		return 1
	}
	return order
}

func (f *feed) newObject() client.Object { return f.Object.DeepCopyObject().(client.Object) }

func (c *Cache) current() *informerCache {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.live == nil || c.live.stopped() != nil {
		return nil
	}
	return c.live
}

func (c *Cache) start(ctx context.Context) error {
	syncCtx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var stores []toolscache.Indexer
	opts := c.options(abort)
	opts.NewInformer = func(lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		if c.Owner != nil {
			indexers[ownerIndex] = c.ownerKeys
		}
		informer := c.newInformer(lw, obj, resync, indexers)
		stores = append(stores, informer.GetIndexer())
		return informer
	}
	informers, err := cache.New(c.set.mgr.GetConfig(), opts)
	if err != nil {
		return err
	}
	informer, err := informers.GetInformer(ctx, c.newObject())
	if err != nil {
		return err
	}
	for name, index := range c.Indexes {
		if err := informers.IndexField(ctx, c.newObject(), name, index); err != nil {
			return fmt.Errorf("index by %s: %w", name, err)
		}
	}
	go func() {
		if err := informers.Start(ctx); err != nil {
			log.FromContext(ctx).Error(err, "A cache stopped", "kind", c.gvk.Kind)
		}
	}()
	syncCtx, cancel := context.WithTimeout(syncCtx, syncTimeout)
	defer cancel()
	if !informers.WaitForCacheSync(syncCtx) {
		return fmt.Errorf("the first list did not finish: %w", context.Cause(syncCtx))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.live = &informerCache{Cache: informers, informer: informer, stores: stores, stopped: ctx.Err}
	if c.tracked {
		if _, err := informer.AddEventHandler(c.enqueueReaders()); err != nil {
			return err
		}
	}
	for _, attach := range c.sources {
		if err := attach(informer); err != nil {
			return err
		}
	}
	return nil
}

// options calls abort with an error that would keep the first list from ever finishing.
func (c *Cache) options(abort func(error)) cache.Options {
	mgr := c.set.mgr
	opts := cache.Options{
		HTTPClient:                  withSinks(mgr.GetHTTPClient()),
		Scheme:                      mgr.GetScheme(),
		Mapper:                      mgr.GetRESTMapper(),
		SyncPeriod:                  ptr.To(time.Duration(0)),
		ReaderFailOnMissingInformer: true,
		DefaultLabelSelector:        c.Selector,
		DefaultFieldSelector:        c.Fields,
		DefaultTransform:            c.shrink,
		DefaultWatchErrorHandler: func(ctx context.Context, r *toolscache.Reflector, err error) {
			c.lastListErr.Store(&err)
			if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
				abort(err)
			}
			if !c.vanished(err) {
				toolscache.DefaultWatchErrorHandler(ctx, r, err)
			}
		},
	}
	if len(c.set.scope.Namespaces) > 0 {
		opts.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range c.namespaces() {
			opts.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return opts
}

func (c *Cache) enqueueReaders() toolscache.ResourceEventHandler {
	enqueue := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			c.set.reads.enqueue(objectRef{c.gvk, name.AsNamespacedName()})
		}
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{
		// Whoever read the kind before it synced is enqueued by feed.run.
		AddFunc: func(obj any, initial bool) {
			if !initial {
				enqueue(obj)
			}
		},
		UpdateFunc: func(old, obj any) {
			if c.Matters == nil || c.Matters(old.(client.Object), obj.(client.Object)) {
				enqueue(obj)
			}
		},
		DeleteFunc: enqueue,
	}
}
