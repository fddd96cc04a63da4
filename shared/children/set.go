package children

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Set is the live children of one owner that belong to one controller. The zero Set is empty,
// which is what `render` sees. Its objects are the cache's own: copy one before changing it.
type Set struct {
	items []child
	// unlisted are the kinds that could not be listed, and so may have children that items lacks.
	unlisted []*watched
}

type child struct {
	kind *watched
	obj  client.Object
}

// Get returns the child of type T with that name, or nil.
func Get[T any, P interface {
	*T
	client.Object
}](s Set, name string) *T {
	for _, obj := range All[P](s) {
		if obj.GetName() == name {
			return obj
		}
	}
	return nil
}

// All returns the children of type T.
func All[T client.Object](s Set) []T {
	var all []T
	for _, c := range s.items {
		if obj, ok := c.obj.(T); ok {
			all = append(all, obj)
		}
	}
	return all
}

// Find returns the child of that kind and name, or nil. It tells unstructured kinds apart.
func (s Set) Find(kind schema.GroupKind, name string) client.Object {
	for _, c := range s.items {
		if c.kind.cache.GroupVersionKind().GroupKind() == kind && c.obj.GetName() == name {
			return c.obj
		}
	}
	return nil
}

// Len is the number of children.
func (s Set) Len() int { return len(s.items) }

func (s Set) index(kind *watched, name string) int {
	return slices.IndexFunc(s.items, func(c child) bool { return c.kind == kind && c.obj.GetName() == name })
}

func (s Set) without(kind *watched, name string) Set {
	s.items = slices.Clone(s.items)
	if i := s.index(kind, name); i >= 0 {
		s.items = slices.Delete(s.items, i, i+1)
	}
	return s
}

func (s Set) with(c child) Set {
	s = s.without(c.kind, c.obj.GetName())
	s.items = append(s.items, c)
	return s
}
