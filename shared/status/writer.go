// Package status writes a status that several controllers share.
//
// Each writer changes only its own part, by a merge patch under an optimistic lock, and only when
// that part differs. The package also makes the conditions that go into one.
package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/watch"
)

// maxAttempts is more than the number of writers that can race for one object.
const maxAttempts = 6

// Of decodes an object's status, whatever the state of its spec. A status that does not decode
// counts as empty, and the next write replaces it.
func Of[S any](obj *unstructured.Unstructured) *S { return statusof.Decode[S](obj) }

// Writer writes statuses of type S.
type Writer[S any] struct {
	Client client.Client
	// Cache holds the objects whose status is written.
	Cache *watch.Cache
	// Common returns the api.Status that S embeds.
	Common func(*S) *api.Status
}

// Change is what a write did. Both are nil if it did nothing.
type Change[S any] struct{ Before, After *S }

// Write calls update on the latest status of obj and stores the difference. After a conflict it
// calls update again, on what the other writer left.
func (w Writer[S]) Write(ctx context.Context, obj *unstructured.Unstructured, update func(*S)) (Change[S], error) {
	key := client.ObjectKeyFromObject(obj)
	for attempt := 1; ; attempt++ {
		latest := watch.Unstructured(obj.GroupVersionKind())
		err := w.Cache.Get(ctx, key, latest, client.UnsafeDisableDeepCopy)
		if err != nil || latest.GetUID() != obj.GetUID() {
			return Change[S]{}, client.IgnoreNotFound(err)
		}
		change, err := w.attempt(ctx, latest, update)
		switch {
		case err == nil, apierrors.IsNotFound(err):
			return change, nil
		case apierrors.IsConflict(err) && attempt < maxAttempts:
			// The winner's version is on its way through the watch, which saves a read.
			w.Cache.AwaitChange(ctx, latest)
		default:
			return change, fmt.Errorf("write the status of %s %s: %w", obj.GetKind(), key, err)
		}
	}
}

func (w Writer[S]) attempt(ctx context.Context, latest *unstructured.Unstructured, update func(*S)) (Change[S], error) {
	before, after := statusof.Stored[S](latest), statusof.Stored[S](latest)
	update(after)
	settle(w.Common(before).Conditions, w.Common(after).Conditions, metav1.Now())
	if reflect.DeepEqual(before, after) {
		return Change[S]{}, nil
	}
	diff, err := difference(before, after)
	if err != nil || string(diff) == "{}" {
		return Change[S]{}, err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":%s}`, latest.GetResourceVersion(), diff)
	// Asking for metadata alone spares both sides the encoding of the spec.
	written := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: latest.GetNamespace(), Name: latest.GetName()}}
	written.SetGroupVersionKind(latest.GroupVersionKind())
	if err := w.Client.Status().Patch(ctx, written, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return Change[S]{}, err
	}
	w.Cache.AwaitWrite(ctx, written)
	return Change[S]{before, after}, nil
}

// difference returns a merge patch. Only the objects among the changed fields have to be compared in depth,
// which is slow: a merge patch replaces any other value whole.
func difference[S any](before, after *S) ([]byte, error) {
	a, errA := json.Marshal(before)
	b, errB := json.Marshal(after)
	if err := errors.Join(errA, errB); err != nil {
		return nil, err
	}
	was, is := gjson.ParseBytes(a).Map(), gjson.ParseBytes(b).Map()
	patch := map[string]json.RawMessage{}
	for name := range was {
		if !is[name].Exists() {
			patch[name] = nil
		}
	}
	for name, value := range is {
		switch old := was[name]; {
		case old.Raw == value.Raw:
		case old.IsObject() && value.IsObject():
			var err error
			if patch[name], err = jsonpatch.CreateMergePatch([]byte(old.Raw), []byte(value.Raw)); err != nil {
				return nil, err
			}
		default:
			patch[name] = json.RawMessage(value.Raw)
		}
	}
	return json.Marshal(patch)
}
