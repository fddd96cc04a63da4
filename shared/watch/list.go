package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// list shrinks each item as it arrives, for a server that cannot stream the first list as a watch. An
// informer would decode the whole list first, which takes several times the memory that the cache ever
// does, and any amount if a tenant has stored large objects.
func (f *feed) list(ctx context.Context, source toolscache.ListerWithContext, opts metav1.ListOptions) (runtime.Object, error) {
	items := &itemSink{feed: f}
	list, err := source.ListWithContext(withSink(ctx, items), opts)
	if err != nil {
		return nil, err
	}
	return list, meta.SetList(list, items.items)
}

// itemSink takes the items of a list out of a response.
type itemSink struct {
	feed  *feed
	items []runtime.Object
}

func (s *itemSink) roundTrip(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Accept", runtime.ContentTypeJSON)
	response, err := next.RoundTrip(req)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	body := response.Body
	defer body.Close()
	rest, err := s.read(json.NewDecoder(body))
	if err != nil {
		return nil, fmt.Errorf("read a list: %w", err)
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(rest)), int64(len(rest))
	return response, nil
}

// read returns the list without its items.
func (s *itemSink) read(stream *json.Decoder) ([]byte, error) {
	// The client may be trying again.
	s.items = nil
	rest := map[string]json.RawMessage{"items": []byte("[]")}
	if _, err := stream.Token(); err != nil {
		return nil, err
	}
	for stream.More() {
		key, err := stream.Token()
		if err != nil {
			return nil, err
		}
		if key == "items" {
			err = s.readItems(stream)
		} else {
			var value json.RawMessage
			err = stream.Decode(&value)
			rest[fmt.Sprint(key)] = value
		}
		if err != nil {
			return nil, err
		}
	}
	// More is also false on a response that was cut short.
	if _, err := stream.Token(); err != nil {
		return nil, err
	}
	return json.Marshal(rest)
}

func (s *itemSink) readItems(stream *json.Decoder) error {
	// An empty list may have null here.
	if opening, err := stream.Token(); err != nil || opening == nil {
		return err
	}
	var raw json.RawMessage
	for stream.More() {
		if err := stream.Decode(&raw); err != nil {
			return err
		}
		item, err := s.feed.decode(string(raw))
		if err != nil {
			return err
		}
		shrunk, err := s.feed.shrink(item)
		if err != nil {
			return err
		}
		s.items = append(s.items, shrunk.(runtime.Object))
	}
	_, err := stream.Token()
	return err
}
