package autoscale

import (
	"cmp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/children"
)

// StartUnder gives a workload that has no replicas the minimum of the HorizontalPodAutoscaler that it is about
// to get, which would take zero to mean that it is turned off. It does nothing for any other scaler.
func StartUnder(scaler, want client.Object, live children.Set) {
	hpa, isHPA := scaler.(*autoscalingv2.HorizontalPodAutoscaler)
	if !isHPA || children.Get[autoscalingv2.HorizontalPodAutoscaler](live, hpa.Name) != nil {
		return
	}
	if running := (Live{Children: live}).workload(want.GetName()); running != nil && running != want && evaluate(running).ScaledToZero {
		replicas := podspec.Replicas(want)
		*replicas = cmp.Or(*replicas, new(ptr.Deref(hpa.Spec.MinReplicas, 1)))
	}
}
