package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quartet-serving/quartet/shared/problem"
)

// batch is one call of Write or Delete.
type batch struct {
	*Writer
	owner            client.Object
	now              Set
	written, deleted []child
	ownerChecked     bool
}

func (b *batch) writeAll(ctx context.Context, want []client.Object) error {
	for i, obj := range want {
		if b.isLive(obj) {
			continue
		}
		c := b.prepare(obj)
		if b.replaces(c) {
			// The pods are no use without the children that come after them either.
			if err := b.dryRun(ctx, want[i:]); err != nil {
				return err
			}
		}
		if err := b.write(ctx, c); err != nil {
			return failure("write", c, err)
		}
	}
	return nil
}

func (b *batch) isLive(obj client.Object) bool {
	return slices.ContainsFunc(b.now.items, func(live child) bool { return live.obj == obj })
}

// prepare copies a wanted child, since writing changes it.
func (b *batch) prepare(obj client.Object) child {
	c := child{b.kindOf(obj), obj.DeepCopyObject().(client.Object)}
	recordKeys(c.obj)
	return c
}

// liveOf returns the live child that has want's kind and name, or nil.
func (b *batch) liveOf(want child) client.Object {
	if i := b.now.index(want.kind, want.obj.GetName()); i >= 0 {
		return b.now.items[i].obj
	}
	return nil
}

// replaces reports whether writing want would delete a live child.
func (b *batch) replaces(want child) bool {
	live := b.liveOf(want)
	return live != nil && live.GetDeletionTimestamp() == nil && want.kind.rules.Replace(live, want.obj) && !changedAtCreation(live, want)
}

func (b *batch) write(ctx context.Context, want child) error {
	if !b.selector.Matches(labels.Set(want.obj.GetLabels())) {
		return fmt.Errorf("its labels do not match %s, so it would never be seen", b.selector)
	}
	if err := b.checkListed(want.kind); err != nil {
		return err
	}
	switch live := b.liveOf(want); {
	case live == nil:
	case live.GetDeletionTimestamp() != nil:
		// Its deletion enqueues the owner.
		return nil
	case b.replaces(want):
		if err := b.delete(ctx, child{want.kind, live}); err != nil {
			return err
		}
	default:
		return b.update(ctx, live, want)
	}
	return b.create(ctx, want)
}

// checkListed fails for a kind whose live children the reconcile does not know, even if their list has since arrived.
func (b *batch) checkListed(kind *watched) error {
	if slices.Contains(b.now.unlisted, kind) {
		return cmp.Or(kind.cache.Err(), errStale)
	}
	return nil
}

// dryRun asks the API server whether it would create the wanted children that are new or replace another.
// The server admits an object before it finds the name taken.
func (b *batch) dryRun(ctx context.Context, want []client.Object) error {
	for _, obj := range want {
		c := b.prepare(obj)
		isNew := b.liveOf(c) == nil
		if b.isLive(obj) || (!isNew && !b.replaces(c)) {
			continue
		}
		if err := cmp.Or(b.checkListed(c.kind), b.own(c)); err != nil {
			return failure("write", c, err)
		}
		err := b.client.Create(ctx, c.obj.DeepCopyObject().(client.Object), client.DryRunAll)
		switch {
		case apierrors.IsAlreadyExists(err) && isNew:
			return failure("write", c, b.reclaim(ctx, c))
		case err == nil, apierrors.IsAlreadyExists(err), waitsForEarlierWrite(err):
		default:
			return failure("write", c, err)
		}
	}
	return nil
}

// waitsForEarlierWrite tells the rejections of a dry run that the writes before it would fix: that of a
// RoleBinding whose Role is new, and KEDA's of a workload that another scaler still has.
func waitsForEarlierWrite(err error) bool {
	return (apierrors.IsNotFound(err) && !deniedByWebhook(err)) || strings.Contains(err.Error(), "is already managed by")
}

func (b *batch) own(want child) error {
	want.kind.rules.Default(want.obj)
	return controllerutil.SetControllerReference(b.owner, want.obj, b.client.Scheme())
}

func (b *batch) create(ctx context.Context, want child) error {
	if err := b.own(want); err != nil {
		return err
	}
	key := b.creationKey(want)
	if b.history.count(key) >= maxRepeats {
		return problem.New(problem.ChildRejected,
			"something else deletes %s each time that it is created, so it is now created less often; find that in the audit log, and stop it", want)
	}
	sent := want.obj.DeepCopyObject().(client.Object)
	err := b.client.Create(ctx, want.obj)
	if apierrors.IsAlreadyExists(err) {
		return b.reclaim(ctx, want)
	}
	if err != nil {
		return err
	}
	b.history.add(key, repeatWindow)
	return b.accept(ctx, sent, sent, want)
}

func (b *batch) creationKey(c child) string { return string(b.owner.GetUID()) + " " + c.String() }

func (b *batch) deleteAll(ctx context.Context, unwanted func(child) bool) error {
	// One child that cannot be deleted must not keep the others, and their GPUs, alive.
	var errs []error
	for _, c := range slices.Clone(b.now.items) {
		if c.obj.GetDeletionTimestamp() == nil && unwanted(c) {
			if err := b.delete(ctx, c); err != nil {
				errs = append(errs, failure("delete", c, err))
			}
		}
	}
	return errors.Join(errs...)
}

// delete has the UID as its only precondition. The resource version of a workload changes with each
// status, and a stop should not have to outrun that.
func (b *batch) delete(ctx context.Context, c child) error {
	err := b.client.Delete(ctx, c.obj.DeepCopyObject().(client.Object),
		client.Preconditions{UID: ptr.To(c.obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	b.now = b.now.without(c.kind, c.obj.GetName())
	b.deleted = append(b.deleted, c)
	b.history.counts.Delete(b.creationKey(c))
	return nil
}
