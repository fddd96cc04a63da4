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
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/watch"
)

const ownerIndex = "controller-uid"

// Writer writes one controller's children.
type Writer struct {
	client   client.Client
	live     client.Reader
	inputs   client.Reader
	events   events.EventRecorder
	owner    schema.GroupKind
	selector labels.Selector
	kinds    []*watched
	dryRun   bool
	// unsettled stands in for admittedAnnotation, by UID, where a webhook changes a child on every
	// write, and so also on the one that sets the annotation.
	unsettled sync.Map
}

type watched struct {
	Kind
	cache *watch.Cache
}

// NewWriter caches the given kinds. The selector must match every child of this controller and none
// of another's, since it is what divides a service's children between controllers.
func NewWriter(a *app.App, owner schema.GroupKind, selector labels.Selector, kinds ...Kind) *Writer {
	w := &Writer{client: a.GetClient(), live: a.GetAPIReader(), inputs: a.Watches, events: a.Events, owner: owner, selector: selector, dryRun: a.DryRun}
	for _, kind := range kinds {
		w.kinds = append(w.kinds, &watched{Kind: kind, cache: a.Watches.PrivateCache(watch.Kind{
			Object:   kind.object,
			Optional: kind.rules.Optional,
			Selector: selector,
			Indexes:  map[string]client.IndexerFunc{ownerIndex: controllerUID},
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

// Sources wake a service when one of its children changes.
func (w *Writer) Sources() []source.Source {
	toOwner := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		ref := metav1.GetControllerOfNoCopy(obj)
		if ref == nil || schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() != w.owner {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: ref.Name}}}
	})
	var sources []source.Source
	for _, kind := range w.kinds {
		wakes := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			return !kind.rules.Restless && (!kind.rules.StatusUnread || specOrMetadataChanged.Update(e))
		}}
		sources = append(sources, kind.cache.Source(toOwner, wakes))
	}
	return sources
}

// Observe returns the owner's children from the cache.
func (w *Writer) Observe(ctx context.Context, owner client.Object) (Set, error) {
	var set Set
	for _, kind := range w.kinds {
		list, err := w.newList(kind)
		if err != nil {
			return Set{}, err
		}
		err = kind.cache.List(ctx, list, client.InNamespace(owner.GetNamespace()),
			client.MatchingFields{ownerIndex: string(owner.GetUID())}, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(list, func(obj runtime.Object) error {
				set.items = append(set.items, child{kind, obj.(client.Object)})
				return nil
			})
		}
		if err != nil {
			return Set{}, fmt.Errorf("list children of kind %s: %w", kind.cache.GroupVersionKind().Kind, err)
		}
	}
	return set, nil
}

// With adds a child that the cache does not hold yet.
func (w *Writer) With(live Set, obj client.Object) Set { return live.with(child{w.kindOf(obj), obj}) }

func (w *Writer) newList(kind *watched) (client.ObjectList, error) {
	gvk := kind.cache.GroupVersionKind()
	if _, ok := kind.object.(runtime.Unstructured); ok {
		return watch.UnstructuredList(gvk), nil
	}
	list, err := w.client.Scheme().New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err != nil {
		return nil, err
	}
	return list.(client.ObjectList), nil
}

// Sync writes the wanted children in order and then deletes the rest of live. It stops at the first
// error, so put a child after those it depends on. It returns the children as they now are, also
// with an error. A member of live that is itself in want is kept as it is. Pass no wanted children
// to delete all; never call it after a failed render.
func (w *Writer) Sync(ctx context.Context, owner client.Object, live Set, want []client.Object) (Set, error) {
	p := &pass{Writer: w, owner: owner, now: live}
	defer p.finish(ctx)
	if err := p.writeAll(ctx, want); err != nil {
		return p.now, err
	}
	err := p.deleteAll(ctx, func(c child) bool {
		return !slices.ContainsFunc(want, func(obj client.Object) bool { return w.is(c, obj) })
	})
	return p.now, err
}

// Write is Sync without the deletions, for a pass that could render only some of the children.
func (w *Writer) Write(ctx context.Context, owner client.Object, live Set, want []client.Object) (Set, error) {
	p := &pass{Writer: w, owner: owner, now: live}
	defer p.finish(ctx)
	err := p.writeAll(ctx, want)
	return p.now, err
}

// Delete removes the children that must go before their successors can be written, as one scaler
// must before another.
func (w *Writer) Delete(ctx context.Context, owner client.Object, live Set, unwanted func(client.Object) bool) (Set, error) {
	p := &pass{Writer: w, owner: owner, now: live}
	defer p.finish(ctx)
	err := p.deleteAll(ctx, func(c child) bool { return unwanted(c.obj) })
	return p.now, err
}

func (w *Writer) is(c child, obj client.Object) bool {
	return c.obj.GetName() == obj.GetName() && c.kind == w.kindOf(obj)
}

func (w *Writer) kindOf(obj client.Object) *watched {
	gvk, _ := apiutil.GVKForObject(obj, w.client.Scheme())
	i := slices.IndexFunc(w.kinds, func(kind *watched) bool { return kind.cache.GroupVersionKind() == gvk })
	if i < 0 {
		panic(fmt.Sprintf("%T (%s) was not declared as a kind of child", obj, gvk))
	}
	return w.kinds[i]
}

// A change's verb is also the reason of its event.
const (
	created = "Created"
	updated = "Updated"
	deleted = "Deleted"
)

type change struct {
	child
	verb string
}

// finish records one event for each verb, not each child, and waits for the cache to catch up.
func (p *pass) finish(ctx context.Context) {
	for _, verb := range []string{created, updated, deleted} {
		var objects []string
		for _, c := range p.changes {
			if c.verb == verb {
				objects = append(objects, c.String())
			}
		}
		if len(objects) > 0 {
			log.FromContext(ctx).Info(verb+" children", "children", objects)
			p.events.Eventf(p.owner, nil, corev1.EventTypeNormal, verb, "Sync", "%s %.950s", verb, strings.Join(objects, ", "))
		}
	}
	for _, c := range p.changes {
		if c.verb == deleted {
			c.kind.cache.AwaitChange(ctx, c.obj)
		} else {
			c.kind.cache.AwaitWrite(ctx, c.obj)
		}
	}
}

func (c child) String() string { return c.kind.cache.GroupVersionKind().Kind + " " + c.obj.GetName() }
