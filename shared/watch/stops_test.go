package watch

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestOnlyANewStopOvertakes(t *testing.T) {
	service := func(name, version, stop string) *metav1.PartialObjectMetadata {
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Name: name, ResourceVersion: version, Annotations: map[string]string{"serving.kserve.io/stop": stop},
		}}
	}
	queue := priorityqueue.New[reconcile.Request]("")
	defer queue.ShutDown()
	for _, e := range []event.UpdateEvent{
		{ObjectOld: service("edited", "1", ""), ObjectNew: service("edited", "2", "")},
		{ObjectOld: service("long-stopped", "1", "true"), ObjectNew: service("long-stopped", "2", "true")},
		{ObjectOld: service("stopped", "1", ""), ObjectNew: service("stopped", "2", "true")},
	} {
		(&handler.EnqueueRequestForObject{}).Update(t.Context(), e, queue)
		handler.Funcs{UpdateFunc: hurryStop}.Update(t.Context(), e, queue)
	}
	var got []string
	for range queue.Len() {
		request, _ := queue.Get()
		got = append(got, request.Name)
	}
	if diff := cmp.Diff([]string{"stopped", "edited", "long-stopped"}, got); diff != "" {
		t.Errorf("order (-want +got):\n%s", diff)
	}
}
