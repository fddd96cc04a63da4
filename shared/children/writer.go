// Package children writes and prunes the objects that a service owns.
//
// A child is created when absent and otherwise updated from its live state, under its resource
// version. No request is made when the live child already is what a write would make it, and that
// is decided from the child alone, so a restarted controller is as quiet as a running one.
package children

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Writer writes one controller's children.
type Writer struct {
	client   client.Client
	live     client.Reader
	inputs   client.Reader
	owner    schema.GroupKind
	selector labels.Selector
	kinds    []*watched
	// orphans is zero unless Recognize was called.
	orphans orphanRule
	history *history
}

type watched struct {
	Kind
	cache *watch.Cache
}

// NewWriter caches the given kinds. The selector must match every child of this controller and none
// of another's, since it is what divides a service's children between controllers.
func NewWriter(a *app.App, owner schema.GroupKind, selector labels.Selector, kinds ...Kind) *Writer {
	w := &Writer{client: a.GetClient(), live: a.GetAPIReader(), inputs: a.Watches, owner: owner, selector: selector, history: newHistory()}
	for _, kind := range kinds {
		w.kinds = append(w.kinds, &watched{Kind: kind, cache: a.Watches.PrivateCache(watch.Kind{
			Object:   kind.object,
			Optional: kind.rules.Optional,
			Selector: selector,
			Owner:    w.serviceOf,
		})})
	}
	return w
}

func controllerUID(obj client.Object) []string {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return []string{string(ref.UID)}
	}
	return nil
}

var specOrMetadataChanged = predicate.Or[client.Object](
	predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})

func ownerChanged(e event.UpdateEvent) bool {
	return !slices.Equal(controllerUID(e.ObjectOld), controllerUID(e.ObjectNew))
}

// Owner maps a child to the service that owns it, or that should take it back.
func (w *Writer) Owner(_ context.Context, child client.Object) []reconcile.Request {
	name := w.serviceOf(child)
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: name}}}
}

// Sources enqueue a service as soon as one of its children changes.
//
// Deprecated: Use SourcesFor.
func (w *Writer) Sources() []source.Source {
	return w.SourcesFor(handler.EnqueueRequestsFromMapFunc(w.Owner))
}

// SourcesFor passes the children's events to a handler, apart from the updates that their Rules ignore.
func (w *Writer) SourcesFor(h handler.EventHandler) []source.Source {
	var sources []source.Source
	for _, kind := range w.kinds {
		matters := predicate.Funcs{
			UpdateFunc: func(e event.UpdateEvent) bool {
				deleting := !e.ObjectOld.GetDeletionTimestamp().Equal(e.ObjectNew.GetDeletionTimestamp())
				return ownerChanged(e) || deleting || (!kind.rules.Restless && (!kind.rules.StatusUnread || specOrMetadataChanged.Update(e)))
			},
			DeleteFunc: func(e event.DeleteEvent) bool {
				w.history.wanted.Delete(e.Object.GetUID())
				return true
			},
		}
		sources = append(sources, kind.cache.Source(h, matters))
	}
	return sources
}

// Observe returns the owner's children from the cache. Unless the owner is being deleted, they include
// those that have lost their owner reference: see Adopt. A kind that cannot be listed has none.
func (w *Writer) Observe(_ context.Context, owner client.Object) (Set, error) {
	var set Set
	for _, kind := range w.kinds {
		if kind.cache.Err() != nil {
			set.unlisted = append(set.unlisted, kind)
			continue
		}
		for _, obj := range kind.cache.Owned(client.ObjectKeyFromObject(owner)) {
			if owner.GetDeletionTimestamp() == nil || metav1.IsControlledBy(obj, owner) {
				set.items = append(set.items, child{kind, obj})
			}
		}
	}
	return set, nil
}

// Cache holds all children of obj's kind, whoever owns them.
func (w *Writer) Cache(obj client.Object) *watch.Cache { return w.kindOf(obj).cache }

// With adds a child that the cache does not hold yet.
func (w *Writer) With(live Set, obj client.Object) Set { return live.with(child{w.kindOf(obj), obj}) }

// Sync is Write, followed by the deletion of every other child.
//
// Deprecated: Call Write and then Delete.
func (w *Writer) Sync(ctx context.Context, owner client.Object, live Set, want []client.Object) (Set, error) {
	now, err := w.Write(ctx, owner, live, want)
	if err != nil {
		return now, err
	}
	return w.Delete(ctx, owner, now, func(child client.Object) bool {
		return !slices.ContainsFunc(want, func(obj client.Object) bool {
			return obj.GetName() == child.GetName() && w.kindOf(obj) == w.kindOf(child)
		})
	})
}

// Write creates or updates the wanted children in order, and stops at the first error. A member of live
// that is itself in want is left as it is. Write returns the children as they now are, also with an error.
func (w *Writer) Write(ctx context.Context, owner client.Object, live Set, want []client.Object) (Set, error) {
	b := &batch{Writer: w, owner: owner, now: live}
	defer b.finish(ctx)
	err := b.writeAll(ctx, want)
	return b.now, err
}

// DryRun returns the error that Write would meet in creating the wanted children, and creates none.
func (w *Writer) DryRun(ctx context.Context, owner client.Object, live Set, want []client.Object) (Set, error) {
	b := &batch{Writer: w, owner: owner, now: live}
	defer b.finish(ctx)
	err := b.dryRun(ctx, want)
	return b.now, err
}

// Delete removes the unwanted children, and returns the rest.
func (w *Writer) Delete(ctx context.Context, owner client.Object, live Set, unwanted func(client.Object) bool) (Set, error) {
	b := &batch{Writer: w, owner: owner, now: live}
	defer b.finish(ctx)
	err := b.deleteAll(ctx, func(c child) bool { return unwanted(c.obj) })
	return b.now, err
}

// Orphan deletes some children and leaves their dependents. Each stays in the set, as one that is being
// deleted, so that nothing of its name is written before it has gone.
func (w *Writer) Orphan(ctx context.Context, live Set, objects []client.Object) (Set, error) {
	for _, obj := range objects {
		c := child{w.kindOf(obj), obj.DeepCopyObject().(client.Object)}
		if err := w.deleteAndHandOver(ctx, live, c.obj); err != nil {
			return live, failure("delete", c, err)
		}
		c.kind.cache.AwaitChange(ctx, obj)
		c.obj.SetDeletionTimestamp(new(metav1.Now()))
		live = live.with(c)
	}
	return live, nil
}

func (w *Writer) kindOf(obj client.Object) *watched {
	gvk, _ := apiutil.GVKForObject(obj, w.client.Scheme())
	i := slices.IndexFunc(w.kinds, func(kind *watched) bool { return kind.cache.GroupVersionKind() == gvk })
	if i < 0 {
		panic(fmt.Sprintf("%T (%s) was not declared as a kind of child", obj, gvk))
	}
	return w.kinds[i]
}

// finish waits for the caches to show the writes, so that the next reconcile does not repeat them.
func (b *batch) finish(ctx context.Context) {
	for _, c := range b.written {
		c.kind.cache.AwaitWrite(ctx, c.obj)
	}
	for _, c := range b.deleted {
		c.kind.cache.AwaitChange(ctx, c.obj)
	}
}

func (c child) String() string { return c.kind.cache.GroupVersionKind().Kind + " " + c.obj.GetName() }
