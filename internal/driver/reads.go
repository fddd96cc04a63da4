package driver

import (
	"cmp"
	"context"
	"reflect"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/watch"
)

// A read is one object, or with an empty key the question whether a kind is installed.
type read struct {
	// goType tells typed kinds apart, and gvk unstructured ones.
	goType reflect.Type
	gvk    schema.GroupVersionKind
	key    client.ObjectKey
}

func readOf(obj client.Object, key client.ObjectKey) read {
	r := read{goType: reflect.TypeOf(obj).Elem(), key: key}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		r.gvk = u.GroupVersionKind()
	}
	return r
}

func (r read) String() string { return cmp.Or(r.gvk.Kind, r.goType.Name()) + " " + r.key.String() }

func (r read) newObject() client.Object {
	obj := reflect.New(r.goType).Interface().(client.Object)
	obj.GetObjectKind().SetGroupVersionKind(r.gvk)
	return obj
}

// recorder is a Reader that records the version of everything that it reads.
type recorder struct {
	watch.Reader
	versions map[read]string
}

func (r *recorder) record(what read, version string) {
	if r.versions == nil {
		r.versions = map[read]string{}
	}
	r.versions[what] = version
}

// Get implements client.Reader.
func (r *recorder) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	what := readOf(obj, key)
	err := r.Reader.Get(ctx, key, obj, opts...)
	switch {
	case err != nil:
		r.record(what, "unread: "+string(apierrors.ReasonForError(err)))
	case what.gvk == v1alpha2.ConfigKind:
		// A config's status is not read, and changes with each new service that uses it.
		r.record(what, podinputs.ConfigVersion(obj))
	default:
		r.record(what, obj.GetResourceVersion())
	}
	return err
}

// List implements client.Reader.
func (r *recorder) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if err := r.Reader.List(ctx, list, opts...); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		obj := item.(client.Object)
		r.record(readOf(obj, client.ObjectKeyFromObject(obj)), obj.GetResourceVersion())
		return nil
	})
}

// Installed implements watch.Reader.
func (r *recorder) Installed(ctx context.Context, obj client.Object) bool {
	installed := r.Reader.Installed(ctx, obj)
	r.record(readOf(obj, client.ObjectKey{}), strconv.FormatBool(installed))
	return installed
}
