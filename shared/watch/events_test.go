package watch

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/quartet-serving/quartet/internal/sizelimit"
)

// watchPods returns the events of a watch that a server answers with body.
func watchPods(t *testing.T, code int, body string) (events []apiwatch.Event, err error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	core, err := corev1client.NewForConfigAndClient(&rest.Config{Host: server.URL}, withSinks(server.Client()))
	if err != nil {
		t.Fatal(err)
	}
	source := &toolscache.ListWatch{WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (apiwatch.Interface, error) {
		return core.Pods("team").Watch(ctx, opts)
	}}
	w, err := (&feed{Kind: Kind{Object: &corev1.Pod{}}}).watch(t.Context(), source, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for event := range w.ResultChan() {
		events = append(events, event)
	}
	return events, nil
}

func eventLine(eventType apiwatch.EventType, fields string) string {
	return `{"type":"` + string(eventType) + `","object":{"apiVersion":"v1",` + fields + "}}\n"
}

const podFields = `"kind":"Pod","metadata":{"managedFields":[{"manager":"}]"}],"name":"pod","namespace":"team"},"spec":`

func TestAWatchGoesOnAfterAnObjectThatDoesNotFitItsType(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	events, err := watchPods(t, http.StatusOK,
		eventLine(apiwatch.Added, podFields+`{"overhead":{"cpu":"1e1.5"}}`)+eventLine(apiwatch.Modified, podFields+`{"hostname":"`+long+`"}`))
	if err != nil || len(events) != 2 || events[0].Type != apiwatch.Added || events[1].Type != apiwatch.Modified {
		t.Fatalf("got %.500v, %v", events, err)
	}
	if stub := events[0].Object.(*corev1.Pod); stub.Name != "pod" || sizelimit.Err(stub) == nil {
		t.Errorf("the first pod is no stub: %v", stub)
	}
	if whole := events[1].Object.(*corev1.Pod); whole.Spec.Hostname != long || whole.ManagedFields != nil {
		t.Errorf("the second pod is %.500v", whole)
	}
}

func TestAWatchPassesOnBookmarksAndErrors(t *testing.T) {
	const expired = `"kind":"Status","status":"Failure","reason":"Expired","code":410`
	events, err := watchPods(t, http.StatusOK,
		eventLine(apiwatch.Bookmark, `"kind":"Pod","metadata":{"annotations":{"k8s.io/initial-events-end":"true"}}`)+eventLine(apiwatch.Error, expired))
	if err != nil || len(events) != 2 {
		t.Fatalf("got %v, %v", events, err)
	}
	if events[0].Type != apiwatch.Bookmark || events[0].Object.(*corev1.Pod).Annotations[metav1.InitialEventsAnnotationKey] != "true" {
		t.Errorf("the bookmark is %v", events[0])
	}
	if events[1].Type != apiwatch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(events[1].Object)) {
		t.Errorf("the error is %v", events[1])
	}
	if _, err := watchPods(t, http.StatusGone, `{"apiVersion":"v1",`+expired+`}`); !apierrors.IsResourceExpired(err) {
		t.Errorf("a rejected watch gave %v", err)
	}
}

func TestAWatchDeliversNoPartOfAnEvent(t *testing.T) {
	whole := eventLine(apiwatch.Deleted, podFields+`{}`)
	for _, length := range []int{1, len(whole) / 2, len(whole) - 2} {
		if events, err := watchPods(t, http.StatusOK, whole[:length]); err != nil || len(events) > 0 {
			t.Errorf("%q gave %v, %v", whole[:length], events, err)
		}
	}
	for _, line := range []string{"<html>\n", eventLine("RENAMED", podFields+`{}`), `{"type":"ADDED"}` + "\n"} {
		if events, err := watchPods(t, http.StatusOK, line+whole); err != nil || len(events) != 1 || events[0].Type != apiwatch.Error {
			t.Errorf("%q gave %v, %v; want one error", line, events, err)
		}
	}
}
