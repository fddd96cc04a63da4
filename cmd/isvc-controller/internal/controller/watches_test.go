package controller

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
)

// An API server cannot send these, so the suite that counts reconciles does not meet them.
func TestOnlyALabelledPodWakesAService(t *testing.T) {
	labelled := metav1.ObjectMeta{Namespace: "team", Labels: map[string]string{isvc.NameLabel: "m"}}
	started := corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "storage-initializer"}}}
	for name, tc := range map[string]struct {
		obj   client.Object
		wakes bool
	}{
		"a labelled pod":     {&corev1.Pod{ObjectMeta: labelled, Status: started}, true},
		"an unlabelled pod":  {&corev1.Pod{Status: started}, false},
		"a labelled non-pod": {&corev1.Service{ObjectMeta: labelled}, false},
		"nothing":            {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			passes := initContainersChanged.Update(event.UpdateEvent{ObjectOld: &corev1.Pod{}, ObjectNew: tc.obj})
			requests := toService(t.Context(), tc.obj)
			if passes != tc.wakes || (len(requests) == 1 && requests[0].String() == "team/m") != tc.wakes {
				t.Errorf("passes is %t and requests are %v, want a wake to be %t", passes, requests, tc.wakes)
			}
			if initContainersChanged.Generic(event.GenericEvent{Object: tc.obj}) {
				t.Error("a generic event passes")
			}
		})
	}
}
