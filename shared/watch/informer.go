package watch

import (
	"context"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/sizelimit"
)

// newInformer has the feed read the responses to the informer's lists and watches.
func (f *feed) newInformer(lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	source := toolscache.ToListerWatcherWithContext(lw)
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return f.list(ctx, source, opts)
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (apiwatch.Interface, error) {
			return f.watch(ctx, source, opts)
		},
	}, obj, resync, indexers)
}

// decode makes a stub of an object that does not fit its Go type, which would otherwise stop the cache for every tenant.
func (f *feed) decode(text string) (runtime.Object, error) {
	raw := withoutManagedFields(text)
	obj := f.newObject()
	var into any = obj
	if u, ok := obj.(*unstructured.Unstructured); ok {
		into = &u.Object
	}
	if cause := utiljson.Unmarshal(raw, into); cause != nil {
		var partial metav1.PartialObjectMetadata
		if err := utiljson.Unmarshal(raw, &partial); err != nil {
			return nil, err
		}
		obj = f.newObject()
		sizelimit.Unreadable(obj, &partial, cause)
	}
	return obj, nil
}

// withoutManagedFields leaves out what no cache keeps, and what can be half of an object.
func withoutManagedFields(text string) []byte {
	fields := gjson.Get(text, "metadata.managedFields")
	if fields.Index == 0 {
		return []byte(text)
	}
	return []byte(text[:fields.Index] + "null" + text[fields.Index+len(fields.Raw):])
}

// shrink is the transform of every cache. It may be applied to its own result.
func (f *feed) shrink(item any) (_ any, err error) {
	if !f.running() {
		f.set.listed.Add(1)
	}
	if f.Transform != nil {
		if item, err = f.Transform(item); err != nil {
			return nil, err
		}
	}
	obj, ok := item.(client.Object)
	if !ok {
		return item, nil
	}
	// This does not decode them first, as controller-runtime's transform does.
	obj.SetManagedFields(nil)
	return sizelimit.Apply(obj), nil
}

// A sink reads a response in the client's place. A client has no other way to read one piece by piece.
type sink interface {
	roundTrip(next http.RoundTripper, req *http.Request) (*http.Response, error)
}

type sinkKey struct{}

func withSink(ctx context.Context, s sink) context.Context {
	return context.WithValue(ctx, sinkKey{}, s)
}

// sinking is a transport that serves the sink in a request's context.
type sinking struct{ next http.RoundTripper }

func withSinks(c *http.Client) *http.Client {
	wrapped := *c
	if wrapped.Transport == nil {
		wrapped.Transport = http.DefaultTransport
	}
	wrapped.Transport = sinking{wrapped.Transport}
	return &wrapped
}

func (t sinking) RoundTrip(req *http.Request) (*http.Response, error) {
	if s, ok := req.Context().Value(sinkKey{}).(sink); ok {
		return s.roundTrip(t.next, req)
	}
	return t.next.RoundTrip(req)
}
