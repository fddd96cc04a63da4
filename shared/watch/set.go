// Package watch is a controller's view of the cluster.
//
// A Set serves reads without asking the API server, from two kinds of source. A Cache holds every
// object of a kind that matches a selector. Named holds only the objects that someone asked for, so
// that memory does not grow with other people's Secrets. Either may be of a kind whose CRD comes
// and goes.
//
// Reads are also the reverse index: a Get made during a tracked reconcile enqueues that reconcile's
// object, and no other, when the answer changes. See Tracker.
package watch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Reader is all that an observe step needs. A Set is one, and so are files given to `render`.
type Reader interface {
	client.Reader
	// Installed reports whether the cluster serves obj's kind. While it does not, Get answers
	// NotFound and List finds nothing.
	Installed(ctx context.Context, obj client.Object) bool
}

// Kind says what to watch.
type Kind struct {
	// Object is an empty typed object, or an unstructured one with its kind set.
	Object client.Object
	// Optional kinds may be absent at start, arrive later and go again.
	Optional bool
	// ClusterScoped kinds are out of reach when only some namespaces are watched.
	ClusterScoped bool
	// System kinds are watched in the system namespace even when it is not a watched one.
	System bool

	// The rest applies to a Cache only.
	Selector  labels.Selector
	Fields    fields.Selector
	Transform toolscache.TransformFunc
	Indexes   map[string]client.IndexerFunc
	// Owner returns the name by which Cache.Owned finds an object in its namespace. It may be nil.
	Owner func(client.Object) string
	// Matters limits which updates enqueue an object's readers. If it is nil, all do.
	Matters func(old, updated client.Object) bool
}

// Scope is the part of the cluster that a process may see.
type Scope struct {
	// Namespaces is empty for the whole cluster.
	Namespaces      []string
	SystemNamespace string
}

// Set holds a process's watches. Declare them all before the manager starts.
type Set struct {
	mgr   manager.Manager
	scope Scope

	feeds  []*feed
	cached map[schema.GroupVersionKind]*Cache
	named  map[schema.GroupVersionKind]*named
	reads  *readIndex

	noWrites bool
	synced   chan struct{}
	recheck  chan struct{}
	// listed counts the objects that first lists have delivered.
	listed atomic.Int64

	// inputs are the caches of our own kinds, which held all that was stored at currentAt. That is
	// guarded by catchingUp, a lock that can be given up on.
	inputs     []*Cache
	currentAt  time.Time
	catchingUp chan struct{}
}

var _ Reader = (*Set)(nil)

// NewSet returns an empty Set that starts with the manager, on standby replicas too.
func NewSet(mgr manager.Manager, scope Scope) (*Set, error) {
	s := &Set{
		mgr:     mgr,
		scope:   scope,
		cached:  map[schema.GroupVersionKind]*Cache{},
		named:   map[schema.GroupVersionKind]*named{},
		synced:  make(chan struct{}),
		recheck: make(chan struct{}, 1),

		catchingUp: make(chan struct{}, 1),
	}
	s.reads = newReadIndex(s.release)
	return s, mgr.Add(s)
}

// Cache declares a cache that serves the Set's Get and List for its kind.
func (s *Set) Cache(kind Kind) *Cache {
	c := s.PrivateCache(kind)
	c.tracked = true
	s.cached[c.gvk] = c
	return c
}

// PrivateCache declares a cache that is read only through the returned handle. It lets a
// controller's own Secrets and its users' Secrets be watched in different ways.
func (s *Set) PrivateCache(kind Kind) *Cache {
	c := &Cache{}
	c.feed = s.addFeed(kind, c.start)
	if c.gvk.Group == api.Group {
		s.inputs = append(s.inputs, c)
	}
	return c
}

// Named declares a kind whose objects are read once each, on first use, and again when a metadata
// watch sees them change. It serves Get in preference to a Cache of the same kind.
func (s *Set) Named(kind Kind) {
	n := &named{entries: map[client.ObjectKey]*entry{}}
	n.feed = s.addFeed(kind, n.start)
	s.named[n.gvk] = n
}

// Get implements client.Reader, and records the read if ctx belongs to a tracked reconcile. An object
// that is over a size limit gives a problem, or in our own kinds a spec that does not decode.
func (s *Set) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	gvk := s.kindOf(obj)
	f := s.feedOf(gvk)
	if !f.reaches(key.Namespace) {
		return problem.New(problem.OutOfScope,
			"%s %s is outside the namespaces that this installation watches; use one inside them, or widen the chart's watchNamespaces",
			gvk.Kind, strings.TrimPrefix(key.String(), "/"))
	}
	// Recording comes first, so a change that races with the read still enqueues the reader.
	tracked := s.reads.record(ctx, objectRef{gvk, key})
	if err := f.Err(); err != nil {
		return err
	}
	var err error
	if n, ok := s.named[gvk]; ok {
		err = n.get(ctx, key, obj, tracked)
	} else {
		err = s.cached[gvk].Get(ctx, key, obj, opts...)
	}
	if err != nil || gvk.Group == api.Group {
		return err
	}
	return sizelimit.Err(obj)
}

// List implements client.Reader. Lists are not tracked: give the controller a Cache.Source that
// maps the listed objects to those who care.
func (s *Set) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	gvk := s.kindOf(list)
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	c, ok := s.cached[gvk]
	if !ok {
		return fmt.Errorf("list %s: no cache was declared for this kind", gvk.Kind)
	}
	if err := c.Err(); err != nil {
		return err
	}
	return c.List(ctx, list, opts...)
}

// Installed implements Reader. A tracked reconcile that asked is enqueued when the answer changes.
func (s *Set) Installed(ctx context.Context, obj client.Object) bool {
	gvk := s.kindOf(obj)
	s.reads.record(ctx, objectRef{gvk: gvk})
	return s.feedOf(gvk).installed()
}

// ExpectNoWrites turns Cache.AwaitWrite and AwaitChange off, for a dry run.
func (s *Set) ExpectNoWrites() { s.noWrites = true }

// Synced is closed once every watch has synced.
func (s *Set) Synced() <-chan struct{} { return s.synced }

// Ready is a readiness check that passes once every watch has synced.
func (s *Set) Ready(*http.Request) error {
	select {
	case <-s.synced:
		return nil
	default:
		return errors.New("the caches have not synced")
	}
}

func (s *Set) release(ref objectRef) {
	if n, ok := s.named[ref.gvk]; ok {
		n.forget(ref.key)
	}
}

// kindOf panics on a type outside the scheme, as feedOf does on an undeclared kind: both are
// mistakes in the program, which no input can cause.
func (s *Set) kindOf(obj runtime.Object) schema.GroupVersionKind {
	gvk, err := apiutil.GVKForObject(obj, s.mgr.GetScheme())
	if err != nil {
		panic(err)
	}
	return gvk
}

func (s *Set) feedOf(gvk schema.GroupVersionKind) *feed {
	if n, ok := s.named[gvk]; ok {
		return n.feed
	}
	if c, ok := s.cached[gvk]; ok {
		return c.feed
	}
	i := slices.IndexFunc(s.feeds, func(f *feed) bool { return f.gvk == gvk })
	if i < 0 {
		panic(fmt.Sprintf("no watch was declared for %s", gvk))
	}
	return s.feeds[i]
}

func notFound(gvk schema.GroupVersionKind, name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Group: gvk.Group, Resource: gvk.Kind}, name)
}

// Find reads an object that may be absent, and returns nil if it is.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r client.Reader, namespace, name string) (*T, error) {
	obj := P(new(T))
	if err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// SpecChanged is a Kind.Matters for objects whose status and metadata nobody reads.
func SpecChanged(old, updated client.Object) bool {
	return old.GetGeneration() != updated.GetGeneration() || old.GetUID() != updated.GetUID()
}
