package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

// restoredAnnotation holds the pin that a workload had when it was taken back. The record that this
// template has had a ready pod was lost with the service's status.
const restoredAnnotation = names.Prefix + "restored"

// Recognize lets the Writer take back children that have no controller. Such an object must have been
// written by a Writer, and have the service's name in the given label. Unless the service wants an object
// of its name, isChildName must hold too, so that someone's copy of a child is not pruned. Call
// Recognize before the caches start.
func (w *Writer) Recognize(label string, isChildName func(service, name string) bool) {
	w.orphans = orphanRule{label, isChildName}
}

type orphanRule struct {
	label       string
	isChildName func(service, name string) bool
}

// writtenFor returns the name of the service that an object was written for, whatever its own name, or the empty string.
func (w *Writer) writtenFor(obj client.Object) string {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		if w.isService(*ref) {
			return ref.Name
		}
		return ""
	}
	if obj.GetAnnotations()[ownkeys.Annotation] == "" {
		return ""
	}
	return obj.GetLabels()[w.orphans.label]
}

// serviceOf returns the name of the service whose child an object is, or the empty string.
func (w *Writer) serviceOf(obj client.Object) string {
	service := w.writtenFor(obj)
	if service == "" || metav1.GetControllerOfNoCopy(obj) != nil || w.orphans.isChildName(service, obj.GetName()) {
		return service
	}
	return ""
}

func (w *Writer) isService(ref metav1.OwnerReference) bool {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == w.owner
}

// Adopt gives the owner those of its live children that have no owner reference, or one to an earlier
// service of its name. It returns the children as they now are, also with an error.
func (w *Writer) Adopt(ctx context.Context, owner client.Object, live Set) (Set, error) {
	b := &batch{Writer: w, owner: owner, now: live}
	defer b.finish(ctx)
	for _, c := range live.items {
		if c.obj.GetDeletionTimestamp() != nil || metav1.IsControlledBy(c.obj, owner) {
			continue
		}
		if err := b.adopt(ctx, c, nil); err != nil {
			return b.now, failure("take back", c, err)
		}
	}
	return b.now, nil
}

// reclaim deals with a name that is taken although the cache holds no child of that name. If the
// object is ours, the cache is behind or the object lacks our labels; either way what was rendered
// did not take it into account, and must not be written over it.
func (b *batch) reclaim(ctx context.Context, want child) error {
	live := want.kind.object.DeepCopyObject().(client.Object)
	if err := b.live.Get(ctx, client.ObjectKeyFromObject(want.obj), live); apierrors.IsNotFound(err) {
		return errors.Join(errStale, err)
	} else if err != nil {
		return err
	}
	found := child{want.kind, live}
	switch {
	case b.writtenFor(live) != b.owner.GetName() && (!want.kind.rules.Adopt || metav1.GetControllerOfNoCopy(live) != nil):
		return problem.New(problem.NameConflict,
			"%s exists and does not belong to this service, so it is left alone; delete it, or give the service another name", want)
	case metav1.IsControlledBy(live, b.owner) && b.selector.Matches(labels.Set(live.GetLabels())):
		b.wrote(found)
	default:
		if err := b.adopt(ctx, found, want.obj.GetLabels()); err != nil {
			return err
		}
	}
	return ErrAdopted
}

// adopt changes only metadata, so it restarts no pod.
func (b *batch) adopt(ctx context.Context, c child, addLabels map[string]string) error {
	obj := c.obj.DeepCopyObject().(client.Object)
	obj.SetLabels(overlay(obj.GetLabels(), nil, addLabels))
	if !metav1.IsControlledBy(obj, b.owner) {
		if err := b.checkOwner(ctx); err != nil {
			return err
		}
		obj.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return b.isService(ref) && ref.Name == b.owner.GetName()
		}))
		if err := controllerutil.SetControllerReference(b.owner, obj, b.client.Scheme()); err != nil {
			return err
		}
		if record := obj.GetAnnotations()[pin.RecordAnnotation]; record != "" {
			obj.SetAnnotations(overlay(obj.GetAnnotations(), nil, map[string]string{restoredAnnotation: record}))
		}
	}
	return b.patchMetadata(ctx, c, obj)
}

// checkOwner asks the API server whether the owner still exists. During `kubectl delete --cascade=orphan`
// the cache may show a child's release before the owner's deletion, and to take the child back then would
// have the garbage collector delete it. This is a list because not every controller may get a service.
func (b *batch) checkOwner(ctx context.Context) error {
	if b.ownerChecked {
		return nil
	}
	gvk, err := b.client.GroupVersionKindFor(b.owner)
	if err != nil {
		return err
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err := b.live.List(ctx, &list, client.InNamespace(b.owner.GetNamespace()), client.MatchingFields{"metadata.name": b.owner.GetName()}); err != nil {
		return fmt.Errorf("check that the service exists: %w", err)
	}
	if len(list.Items) != 1 || list.Items[0].UID != b.owner.GetUID() || list.Items[0].DeletionTimestamp != nil {
		return errStale
	}
	b.ownerChecked = true
	return nil
}
