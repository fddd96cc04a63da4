package preview

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/apipath"
)

// overlay shows the controllers a cluster in which some objects have been applied. It sits in their HTTP
// client, so their caches and their direct reads agree, and they need no code for it.
type overlay struct {
	next http.RoundTripper
	// objects replace the live ones of their name, or are added. Every kind of service is a key.
	objects map[schema.GroupResource][]*unstructured.Unstructured
	// editService changes each service that is served.
	editService func(*cluster.Service)
}

// target is what a request is for. Name is empty for a list, and namespace for all namespaces.
type target struct {
	resource        schema.GroupResource
	namespace, name string
}

// targetOf is zero for discovery and for a subresource.
func targetOf(path string) target {
	info := apipath.Parse(path)
	if info.Subresource != "" {
		return target{}
	}
	return target{schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, info.Namespace, info.Name}
}

// RoundTrip implements http.RoundTripper.
func (o overlay) RoundTrip(r *http.Request) (*http.Response, error) {
	t, query := targetOf(r.URL.Path), r.URL.Query()
	applied, covered := o.objects[t.resource]
	switch {
	case !covered || r.Method != http.MethodGet || strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata"):
		return o.next.RoundTrip(r)
	case query.Get("sendInitialEvents") == "true":
		// An informer then falls back on a list.
		rejection := apierrors.NewBadRequest("a preview streams no list").ErrStatus
		rejection.APIVersion, rejection.Kind = "v1", "Status"
		return answer(r, http.StatusBadRequest, rejection)
	case query.Get("watch") == "true":
		// A real change would replace an applied object, so the watch stays silent.
		silence, end := io.Pipe()
		context.AfterFunc(r.Context(), func() { _ = end.Close() })
		return respond(r, http.StatusOK, silence), nil
	}
	selector, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	var matching []*unstructured.Unstructured
	for _, obj := range applied {
		if (t.namespace == "" || obj.GetNamespace() == t.namespace) && (t.name == "" || obj.GetName() == t.name) && selector.Matches(labels.Set(obj.GetLabels())) {
			matching = append(matching, obj.DeepCopy())
		}
	}
	if t.name != "" && len(matching) > 0 {
		return answer(r, http.StatusOK, o.edited(matching[0]))
	}
	return o.merge(r, t, matching)
}

// merge asks the server for the whole answer as JSON, and lays the applied objects over it.
func (o overlay) merge(r *http.Request, t target, applied []*unstructured.Unstructured) (*http.Response, error) {
	whole, query := r.Clone(r.Context()), r.URL.Query()
	query.Del("limit")
	whole.URL.RawQuery = query.Encode()
	whole.Header.Set("Accept", "application/json")
	response, err := o.next.RoundTrip(whole)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if t.name != "" {
		obj := &unstructured.Unstructured{}
		if err := obj.UnmarshalJSON(body); err != nil {
			return nil, err
		}
		return answer(r, http.StatusOK, o.edited(obj))
	}
	list := &unstructured.UnstructuredList{}
	if err := list.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	replaced := map[client.ObjectKey]bool{}
	for _, obj := range applied {
		replaced[client.ObjectKeyFromObject(obj)] = true
		// The versions of each kind that can be applied share one schema.
		obj.SetAPIVersion(list.GetAPIVersion())
	}
	list.Items = slices.DeleteFunc(list.Items, func(live unstructured.Unstructured) bool { return replaced[client.ObjectKeyFromObject(&live)] })
	for _, obj := range applied {
		list.Items = append(list.Items, *obj)
	}
	for i := range list.Items {
		o.edited(&list.Items[i])
	}
	return answer(r, http.StatusOK, list)
}

func (o overlay) edited(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if kind := cluster.KindOf(obj.GroupVersionKind().GroupKind()); kind != nil {
		obj.SetGroupVersionKind(kind.GroupVersionKind)
		o.editService(cluster.NewService(kind, obj))
	}
	return obj
}

func answer(r *http.Request, code int, value any) (*http.Response, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return respond(r, code, io.NopCloser(bytes.NewReader(body))), nil
}

func respond(r *http.Request, code int, body io.ReadCloser) *http.Response {
	return &http.Response{Request: r, StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, ContentLength: -1}
}
