package children

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
)

func (b *batch) update(ctx context.Context, live client.Object, want child) error {
	ours := ownkeys.Of(want.obj)
	want.kind.rules.Keep(live, want.obj)
	want.kind.rules.Default(want.obj)
	keepMetadata(live, want.obj)

	if !plainlySame(want.obj, live, ours) {
		outcome, same, err := compare(want.obj, live, ours)
		if err != nil {
			return err
		}
		if !same && live.GetAnnotations()[admittedAnnotation] != outcome {
			return b.repair(ctx, live, want, ours)
		}
	}
	if err := b.history.matched(live, want.obj, ours); err != nil {
		return err
	}
	return b.recordContested(ctx, child{want.kind, live}, contestedOf(live).only(byWebhook, atCreation))
}

// repair writes a child that differs, apart from the fields that someone else keeps changing.
func (b *batch) repair(ctx context.Context, live client.Object, want child, ours ownkeys.Record) error {
	wanted, err := digest(want.obj, ours)
	if err != nil {
		return err
	}
	fields, err := compareFields(want.obj, live, ours)
	if err != nil {
		return err
	}
	givenUp, toWrite := b.divide(live, fields.differences, wanted == b.history.of(live).digest)
	if len(toWrite) == 0 {
		b.history.wanted.Store(live.GetUID(), lastWanted{digest: wanted, generation: -1, unrecorded: givenUp})
		return b.recordContested(ctx, child{want.kind, live}, givenUp)
	}

	// A write that gives the pods a new template finds out again what a webhook does to it.
	guarded, rolls := givenUp.webhookChangesPods(), slices.ContainsFunc(toWrite, pinrecord.InTemplate)
	if rolls || !guarded {
		givenUp = givenUp.only("", atCreation)
	}
	for _, d := range fields.differences {
		if givenUp.covers(d) {
			d.yield()
		}
	}
	if err := fields.into(want.obj); err != nil {
		return err
	}
	want.obj.SetAnnotations(overlay(want.obj.GetAnnotations(), []string{admittedAnnotation}, nil))
	givenUp.store(want.obj)

	sent, restarts := want.obj, false
	if guarded {
		if slices.Equal(toWrite, []string{replicasPath}) {
			return b.scaleOnly(ctx, live, want, fields, wanted, toWrite)
		}
		if sent, restarts, err = b.offset(ctx, want.obj); err != nil {
			return err
		}
	}
	if rolls {
		want.obj = sent
	} else if restarts && rolledOut(fields.actual) && !pinrecord.AnswersRequest(live, want.obj) {
		return b.scaleOnly(ctx, live, want, fields, wanted, toWrite)
	}
	stored := child{want.kind, sent.DeepCopyObject().(client.Object)}
	if err := b.client.Update(ctx, stored.obj); err != nil {
		return err
	}
	b.history.wrote(live, wanted, toWrite, nil)
	return b.accept(ctx, want.obj, sent, stored)
}

func revertKey(child client.Object, path string) string { return string(child.GetUID()) + " " + path }

// divide separates the differences that are given up from the paths of those to write.
func (b *batch) divide(live client.Object, differences []difference, reverts bool) (givenUp contested, toWrite []string) {
	recorded := contestedOf(live)
	givenUp = recorded.only(byWebhook, atCreation)
	exhausted := b.history.count(revertKey(live, "")) >= maxChildReverts
	for _, d := range differences {
		switch {
		case recorded.covers(d):
			givenUp[d.path] = recorded[d.path]
		case reverts && (exhausted || b.history.count(revertKey(live, d.path)) >= maxReverts) && !b.retryAsked(live, d):
			givenUp[d.path] = contest{Wanted: []string{d.ours}}
		default:
			toWrite = append(toWrite, d.path)
		}
	}
	return givenUp, toWrite
}

// retryAsked reports whether someone has removed contestedAnnotation to have a field put back once more.
func (b *batch) retryAsked(live client.Object, d difference) bool {
	return b.history.of(live).unrecorded.covers(d) && b.history.count(revertKey(live, contestedAnnotation)) < maxRepeats
}

// recordContested changes the annotation if it must, unless that has become a fight too.
func (b *batch) recordContested(ctx context.Context, live child, givenUp contested) error {
	recorded, key := contestedOf(live.obj), revertKey(live.obj, contestedAnnotation)
	if len(recorded)+len(givenUp) == 0 || reflect.DeepEqual(recorded, givenUp) || b.history.count(key) >= maxRepeats {
		return nil
	}
	b.history.add(key, revertWindow)
	obj := live.obj.DeepCopyObject().(client.Object)
	givenUp.store(obj)
	return b.patchMetadata(ctx, live, obj)
}

// patchMetadata writes obj, which is live with other metadata. It is never held: an owner decides whether the
// pods are ever deleted, and a record of contested fields follows someone else's write, which restarted them anyway.
func (b *batch) patchMetadata(ctx context.Context, live child, obj client.Object) (err error) {
	if contestedOf(live.obj).webhookChangesPods() {
		if obj, _, err = b.offset(ctx, obj); err != nil {
			return err
		}
	}
	if err := b.client.Patch(ctx, obj, client.MergeFromWithOptions(live.obj, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	b.wrote(child{live.kind, obj})
	return nil
}

// compare also returns a hash of the pair, as admittedAnnotation holds it.
func compare(sent, stored client.Object, ours ownkeys.Record) (outcome string, same bool, err error) {
	a, errA := digest(sent, ours)
	b, errB := digest(stored, ours)
	return a + ":" + b, a == b, errors.Join(errA, errB)
}

func (b *batch) wrote(c child) { b.now, b.written = b.now.with(c), append(b.written, c) }

// accept records a write. If the server stored something other than what was wanted, it notes that on
// the child, or the next reconcile would take the difference for drift. Sent is wanted, or its offset.
func (b *batch) accept(ctx context.Context, wanted, sent client.Object, stored child) error {
	b.wrote(stored)
	ours, givenUp := ownkeys.Of(wanted), contestedOf(stored.obj).only("", byWebhook, atCreation)
	immutable := stored.kind.rules.Replace(stored.obj, wanted)
	if immutable {
		fields, err := compareFields(wanted, stored.obj, ours)
		if err != nil {
			return err
		}
		for _, d := range fields.differences {
			givenUp[d.path] = contest{Wanted: []string{d.ours}, By: atCreation}
		}
	}

	// The next reconcile will compare what it then wants, which includes what the server has allocated.
	stored.kind.rules.Keep(stored.obj, wanted)
	if !immutable && plainlySame(wanted, stored.obj, ours) {
		return nil
	}
	if _, same, err := compare(wanted, stored.obj, ours); err != nil || (same && !immutable) {
		return err
	}

	before := stored.obj.DeepCopyObject().(client.Object)
	before.SetUID("")
	stored.kind.rules.Admitted(stored.obj)
	outcome, _, err := compare(wanted, stored.obj, ours)
	if err != nil {
		return err
	}
	stored.obj.SetAnnotations(overlay(stored.obj.GetAnnotations(), nil, map[string]string{admittedAnnotation: outcome}))
	// No lock: the child's own controller is writing to it just now, and these annotations describe
	// the reply that we hold. The UID in the patch keeps them off a successor.
	patch := client.MergeFrom(before)
	unstable, err := b.resendUnstable(ctx, sent, stored.obj, patch)
	if err != nil {
		return err
	}
	maps.Copy(givenUp, unstable)
	givenUp.store(stored.obj)
	return b.client.Patch(ctx, stored.obj, patch)
}

// resendUnstable finds the fields that a webhook changes on every write, and so would on the patch that
// records its change. It puts them back in stored as they were sent, so that a webhook that appends to a
// list gives the same list again, and not a longer one.
func (b *batch) resendUnstable(ctx context.Context, sent, stored client.Object, patch client.Patch) (contested, error) {
	ours, again := ownkeys.Of(sent), stored.DeepCopyObject().(client.Object)
	if err := b.client.Patch(ctx, again, patch, client.DryRunAll); err != nil {
		return nil, err
	}
	changes, errA := compareFields(stored, again, ours)
	back, errB := compareFields(stored, sent, ours)
	if err := errors.Join(errA, errB); err != nil || len(changes.differences) == 0 {
		return nil, err
	}
	unstable := contested{}
	for _, d := range back.differences {
		for _, change := range changes.differences {
			if within(change.path, d.path) {
				// What is wanted next is the value that was sent or, in a pinned template, the one that was stored.
				unstable[change.path] = contest{Wanted: []string{change.ours}, By: byWebhook}
				unstable[d.path] = contest{Wanted: []string{d.theirs, d.ours}, By: byWebhook}
				d.yield()
			}
		}
	}
	return unstable, back.into(stored)
}
