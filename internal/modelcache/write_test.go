package modelcache

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/watch"
)

func TestAScalerWaitsForItsWorkloadBesideANamesakeOfAnotherKind(t *testing.T) {
	scaler := watch.Unstructured(children.ScaledObjectKind)
	collector := watch.Unstructured(schema.GroupVersionKind{Group: "opentelemetry.io", Version: "v1beta1", Kind: "OpenTelemetryCollector"})
	plan := Plan{withheld: []client.Object{&appsv1.Deployment{}}}
	for live, want := range map[client.Object]bool{collector: true, scaler.DeepCopy(): false} {
		if got := (Observed{children: []client.Object{live}}).withholds(plan, scaler); got != want {
			t.Errorf("beside a live %s: withheld = %t, want %t", live.GetObjectKind().GroupVersionKind().Kind, got, want)
		}
	}
}
