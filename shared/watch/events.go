package watch

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// watch decodes the events itself if they come as JSON, as those of all custom resources do. client-go
// parses each several times over, and ends the watch at an object that does not fit its Go type.
func (f *feed) watch(ctx context.Context, source toolscache.WatcherWithContext, opts metav1.ListOptions) (apiwatch.Interface, error) {
	events := &eventSink{decode: f.decode}
	standard, err := source.WatchWithContext(withSink(ctx, events), opts)
	if err != nil || events.body == nil {
		return standard, err
	}
	standard.Stop()
	return apiwatch.NewStreamWatcher(events, apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

// usualEvent is a buffer size that holds most events whole. A longer one is copied twice.
const usualEvent = 32 << 10

// eventSink takes the events of a watch out of a response. The API server sends one on each line.
type eventSink struct {
	decode func(string) (runtime.Object, error)
	body   io.Closer
	lines  *bufio.Reader
}

func (s *eventSink) roundTrip(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	response, err := next.RoundTrip(req)
	if err == nil && response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == runtime.ContentTypeJSON {
		s.body, s.lines, response.Body = response.Body, bufio.NewReaderSize(response.Body, usualEvent), http.NoBody
	}
	return response, err
}

// Decode implements watch.Decoder.
func (s *eventSink) Decode() (apiwatch.EventType, runtime.Object, error) {
	line, err := s.lines.ReadString('\n')
	if err != nil {
		return "", nil, err
	}
	eventType, raw := apiwatch.EventType(gjson.Get(line, "type").Str), gjson.Get(line, "object").Raw
	switch eventType {
	case apiwatch.Added, apiwatch.Modified, apiwatch.Deleted, apiwatch.Bookmark:
		obj, err := s.decode(raw)
		return eventType, obj, err
	case apiwatch.Error:
		status := &metav1.Status{}
		return eventType, status, utiljson.Unmarshal([]byte(raw), status)
	}
	return "", nil, fmt.Errorf("a watch event has the unknown type %q", eventType)
}

// Close implements watch.Decoder.
func (s *eventSink) Close() { _ = s.body.Close() }
