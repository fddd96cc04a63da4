package testenv

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// History holds every version of one object that the server stored.
type History struct {
	env *Env
	ref *unstructured.Unstructured

	mu       sync.Mutex
	versions []*unstructured.Unstructured
	// latest is the resourceVersion of the object as last seen, or empty if it was absent.
	latest string
	err    error
}

// Record starts keeping the versions of an object, from the present one. It need not exist yet.
func (e *Env) Record(obj client.Object) *History {
	ginkgo.GinkgoHelper()
	h := &History{env: e, ref: e.reference(obj)}
	present, watcher := e.Follow(h.ref.GroupVersionKind(), client.InNamespace(obj.GetNamespace()), client.MatchingFields{"metadata.name": obj.GetName()})
	for i := range present {
		h.observe(watch.Event{Type: watch.Added, Object: &present[i]})
	}
	go func() {
		for event := range watcher.ResultChan() {
			h.observe(event)
		}
	}()
	return h
}

// Follow returns the matching objects, and a watch of every later change to them that lasts until the spec ends.
func (e *Env) Follow(kind schema.GroupVersionKind, only ...client.ListOption) ([]unstructured.Unstructured, watch.Interface) {
	ginkgo.GinkgoHelper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	open := func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
		return e.Client.Watch(ctx, list, append(slices.Clone(only), &client.ListOptions{Raw: &raw})...)
	}
	// The server's cache of a custom resource starts with the first request for it. Until it accepts a watch, a
	// list comes from etcd, and may be older than the first version that the cache has.
	await(timeout, func() error {
		probe, err := open(e.ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err == nil {
			probe.Stop()
		}
		return err
	})
	must(e.Client.List(e.ctx, list, only...))

	// An informer would skip versions after a broken watch; this resumes where it left off.
	watcher, err := watchtools.NewRetryWatcherWithContext(e.ctx, list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: open})
	must(err)
	ginkgo.DeferCleanup(watcher.Stop)
	return list.Items, watcher
}

func (h *History) observe(event watch.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	obj, ok := event.Object.(*unstructured.Unstructured)
	switch {
	case !ok || event.Type == watch.Error:
		h.err = fmt.Errorf("watching %s: %v", h.ref.GetName(), event.Object)
	case event.Type == watch.Deleted:
		h.latest = ""
	default:
		h.versions = append(h.versions, obj)
		h.latest = obj.GetResourceVersion()
	}
}

// Versions waits for the record to catch up with the server, and returns it, oldest first.
func (h *History) Versions() []*unstructured.Unstructured {
	ginkgo.GinkgoHelper()
	var versions []*unstructured.Unstructured
	await(timeout, func() error {
		live := h.ref.DeepCopy()
		if err := ignoreAbsent(h.env.get(live)); err != nil {
			return err
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.err == nil && h.latest != live.GetResourceVersion() {
			return fmt.Errorf("the record is at version %q and the server at %q", h.latest, live.GetResourceVersion())
		}
		versions = slices.Clone(h.versions)
		return h.err
	})
	return versions
}
