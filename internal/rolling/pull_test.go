package rolling

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/pin"
)

func TestAWorkloadAsksForFewPullersHoweverManyImagesItHas(t *testing.T) {
	want := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{}}}
	for i := range 100 {
		want.Spec.Template.Spec.Containers = append(want.Spec.Template.Spec.Containers, corev1.Container{Image: fmt.Sprint("image-", i)})
	}
	e := &engine{}
	waits := e.pull(&unit{Workload: &Workload{Outcome: &pin.Outcome{}}, want: wrap(want), record: pinrecord.Record{Stored: "new"}}, nil, wrap(want))
	if waits == nil || len(e.plan.Last) != maxPullers {
		t.Errorf("got %d pullers, and waits for %v", len(e.plan.Last), waits)
	}
}
