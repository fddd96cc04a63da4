package driver

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Group is some children, and what should happen to them.
type Group struct {
	// Objects are the children to create or update.
	Objects []client.Object
	// Err is why a group that is kept could not be rendered. It may be nil.
	Err error

	orphans              []client.Object
	keep, remove         func(client.Object) bool
	fallback, superseded bool
}

// Apply creates or updates children in order, so put each after those that it needs. A live child
// among them is left as it is.
func Apply(objects ...client.Object) Group { return Group{Objects: objects} }

// Keep protects the matching live children from pruning. Err says why they were not rendered.
func Keep(matches func(client.Object) bool, err error) Group { return Group{keep: matches, Err: err} }

// Remove deletes the matching live children before the next group is written, even those that are kept.
func Remove(matches func(client.Object) bool) Group { return Group{remove: matches} }

// Supersede is Remove for children that must go before their successors in later groups can be written. It
// deletes them only once a dry run has shown that the API server accepts those.
func Supersede(matches func(client.Object) bool) Group {
	return Group{remove: matches, superseded: true}
}

// Orphan deletes live children and leaves their dependents running.
func Orphan(live ...client.Object) Group { return Group{orphans: live} }

// Fallback is written only if the API server rejected an earlier group. It leaves out the children
// that were written before the rejection.
func Fallback(objects ...client.Object) Group { return Group{Objects: objects, fallback: true} }

// All matches every child.
func All(client.Object) bool { return true }

// Objects returns the children that some groups apply.
func Objects(groups []Group) []client.Object {
	var objects []client.Object
	for _, g := range groups {
		if !g.fallback {
			objects = append(objects, g.Objects...)
		}
	}
	return objects
}

func firstError(groups []Group) error {
	for _, g := range groups {
		if g.Err != nil {
			return g.Err
		}
	}
	return nil
}

// writeGroups makes the children match the groups. It returns them as they now are, also with an error.
func writeGroups(ctx context.Context, w *children.Writer, owner client.Object, live children.Set, groups []Group) (now children.Set, err error) {
	now = live
	for i, g := range groups {
		if err == nil && g.superseded && slices.ContainsFunc(children.All[client.Object](now), g.remove) {
			now, err = w.DryRun(ctx, owner, now, Objects(groups[i:]))
		}
		switch {
		case g.fallback && problem.From(err) != nil:
			before, after := children.All[client.Object](live), children.All[client.Object](now)
			unwritten := slices.DeleteFunc(slices.Clone(g.Objects), func(obj client.Object) bool { return Find(before, obj) != Find(after, obj) })
			var fallbackErr error
			now, fallbackErr = w.Write(ctx, owner, now, unwritten)
			err = cmp.Or(problem.Retryable(fallbackErr), err)
		case g.fallback, err != nil:
		case len(g.orphans) > 0:
			now, err = w.Orphan(ctx, now, g.orphans)
		case g.remove != nil:
			now, err = w.Delete(ctx, owner, now, g.remove)
		default:
			now, err = w.Write(ctx, owner, now, g.Objects)
		}
	}
	if err != nil {
		return now, err
	}
	applied := Objects(groups)
	// A successor has not been written while an earlier child of its name is still being deleted.
	waiting := slices.ContainsFunc(children.All[client.Object](now), func(child client.Object) bool {
		return isWorkload(child) && child.GetDeletionTimestamp() != nil && Find(applied, child) != nil
	})
	return w.Delete(ctx, owner, now, func(child client.Object) bool {
		if waiting && isWorkload(child) {
			return false
		}
		return Find(applied, child) == nil && !slices.ContainsFunc(groups, func(g Group) bool { return g.keep != nil && g.keep(child) })
	})
}

func isRevision(child client.Object) bool {
	_, ok := child.(*appsv1.ControllerRevision)
	return ok
}

func isWorkload(child client.Object) bool {
	switch child.(type) {
	case *appsv1.Deployment, *lwsv1.LeaderWorkerSet:
		return true
	}
	return false
}

// Find returns the object that has child's kind and name, or nil.
func Find(objects []client.Object, child client.Object) client.Object {
	for _, obj := range objects {
		if obj.GetName() != child.GetName() || reflect.TypeOf(obj) != reflect.TypeOf(child) {
			continue
		}
		if u, ok := obj.(*unstructured.Unstructured); !ok || u.GroupVersionKind() == child.GetObjectKind().GroupVersionKind() {
			return obj
		}
	}
	return nil
}
