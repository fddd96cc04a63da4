// Package memo remembers the recent results of pure functions that every reconcile calls.
package memo

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

// Recent holds a fixed number of results. It is safe for concurrent use.
type Recent[K comparable, V any] struct{ results *lru.Cache }

// New returns a Recent that holds size results. Their own size is the caller's to bound.
func New[K comparable, V any](size int) Recent[K, V] { return Recent[K, V]{lru.New(size)} }

// Get calls compute unless it remembers the key. Callers share the result, so none may change it.
func (r Recent[K, V]) Get(key K, compute func() V) V {
	if result, ok := r.results.Get(key); ok {
		return result.(V)
	}
	result := compute()
	r.results.Add(key, result)
	return result
}

// maxText keeps what tenants write from filling the memory.
const maxText = 16 << 10

// OfText is Recent.Get for a function of a text. A long text is not remembered.
func OfText[V any](r Recent[string, V], text string, compute func() V) V {
	if len(text) > maxText {
		return compute()
	}
	return r.Get(text, compute)
}

// Version identifies one stored version of an object. The name tells apart the copies that someone has
// made of an exported file, which keep the UID and the resource version.
type Version struct{ namespace, name, uid, resourceVersion string }

// OfObject is Recent.Get for a function of a stored object. An object that was read from a file may have
// no version to go by, and is then not remembered.
func OfObject[V any](r Recent[Version, V], obj metav1.Object, compute func() V) V {
	if obj.GetUID() == "" || obj.GetResourceVersion() == "" {
		return compute()
	}
	return r.Get(Version{obj.GetNamespace(), obj.GetName(), string(obj.GetUID()), obj.GetResourceVersion()}, compute)
}
