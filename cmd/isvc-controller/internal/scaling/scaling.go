// Package scaling renders what sets a component's number of replicas: a HorizontalPodAutoscaler, a
// KEDA ScaledObject with its collector, a fixed count, or nothing. All of it is pure.
package scaling

import (
	"cmp"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

// The autoscaler classes.
const (
	classHPA      = "hpa"
	classKEDA     = "keda"
	classExternal = "external"
	classNone     = "none"
	// ClassRequests has no scaler. Package autoscale sets its replicas.
	ClassRequests = "requests"
)

const (
	cpu                = "cpu"
	defaultUtilization = 80
)

// Input is what a component's scaler is made from.
type Input struct {
	Service   *isvc.Service
	Component *isvc.Component
	Config    *config.Config
	// Meta is that of the component's objects, and Annotations are the same before any was filtered out.
	Meta        metav1.ObjectMeta
	Annotations map[string]string
	// Pod is that of the Deployment to scale.
	Pod *corev1.PodSpec
	// Relieved is how many of the stable predictor's replicas its canaries stand in for.
	Relieved int32
	// LiveHPA is the component's HorizontalPodAutoscaler, or nil.
	LiveHPA *autoscalingv2.HorizontalPodAutoscaler
	// HasKEDA and HasCollector say whether the cluster serves those kinds.
	HasKEDA, HasCollector bool
}

// Plan is how a component is scaled.
type Plan struct {
	// Replicas is nil where a scaler or a person owns the count.
	Replicas *int32
	// Scaler and Collector may be nil.
	Scaler, Collector client.Object
	// Ignored describes the settings that have no effect under this class.
	Ignored []string
}

// Render plans a component's scaling. Every error is a problem.
func Render(in Input) (Plan, error) {
	c := in.Component
	class := cmp.Or(in.Annotations[isvc.AutoscalerClassAnnotation], classHPA)
	if c.Requests != nil {
		class = ClassRequests
	}
	switch {
	case !slices.Contains([]string{classHPA, ClassRequests, classKEDA, classExternal, classNone}, class):
		return Plan{}, problem.New(problem.InvalidSpec, "annotation %s is %.40q; write hpa, keda, requests, external or none", isvc.AutoscalerClassAnnotation, class)
	case c.Worker != nil && class != classNone:
		return Plan{}, isvc.Invalid(c.Path.Child("workerSpec"), "cannot be autoscaled; set the annotation %s to none", isvc.AutoscalerClassAnnotation)
	case c.Canary != nil:
		return in.canary(class), nil
	case class == ClassRequests && c.AutoScaling != nil:
		return Plan{Ignored: []string{fmt.Sprintf("%s is ignored with the autoscaler class %s", c.Path.Child("autoScaling"), class)}}, nil
	case class == ClassRequests:
		return Plan{}, nil
	case class == classHPA:
		return in.hpa()
	case class == classKEDA:
		return in.keda()
	}
	plan := Plan{Ignored: in.unread(class)}
	if class == classNone && c.MinReplicas != nil {
		plan.Replicas = new(in.least())
	}
	return plan, nil
}

// UsesKEDA takes a component's annotations.
func UsesKEDA(annotations map[string]string) bool {
	return annotations[isvc.AutoscalerClassAnnotation] == classKEDA
}

// CanaryReplicas is a canary's fixed size.
func CanaryReplicas(s *isvc.Service, canary *isvc.Component) int32 {
	share := (int64(Minimum(s.Predictor()))*int64(canary.Canary.Percent) + 99) / 100
	return max(ptr.Deref(canary.MinReplicas, int32(share)), 1)
}

// canary keeps an autoscaler with no room to move, so that a promotion only has to widen it.
func (in Input) canary(class string) Plan {
	size := CanaryReplicas(in.Service, in.Component)
	plan := Plan{Replicas: &size}
	if class == classHPA {
		plan.Scaler = in.autoscaler(size, size, nil)
	}
	return plan
}

// Minimum is a component's own, which for the class requests may come from Knative's annotations.
func Minimum(c *isvc.Component) int32 {
	if c.Requests != nil {
		return c.Requests.Min
	}
	return ptr.Deref(c.MinReplicas, 1)
}

// Relieved lowers a minimum by the replicas of canaries, but not to zero.
func Relieved(least, canaries int32) int32 { return max(least-canaries, min(least, 1)) }

// RaiseMinimum raises the maximum too where that is lower. It takes any of a Plan's objects.
func RaiseMinimum(scaler client.Object, least int32) {
	switch s := scaler.(type) {
	case *autoscalingv2.HorizontalPodAutoscaler:
		s.Spec.MinReplicas, s.Spec.MaxReplicas = new(max(*s.Spec.MinReplicas, least)), max(s.Spec.MaxReplicas, least)
	case *unstructured.Unstructured:
		for _, field := range []string{"minReplicaCount", "maxReplicaCount"} {
			if own, found, _ := unstructured.NestedInt64(s.Object, "spec", field); found {
				// The field exists, so it can be set.
				_ = unstructured.SetNestedField(s.Object, max(own, int64(least)), "spec", field)
			}
		}
	}
}

func (in Input) least() int32 { return Relieved(Minimum(in.Component), in.Relieved) }

func (in Input) most(least int32) int32 { return max(ptr.Deref(in.Component.MaxReplicas, 0), least, 1) }

func (in Input) autoScaling() v1beta1.AutoScalingSpec {
	return ptr.Deref(in.Component.AutoScaling, v1beta1.AutoScalingSpec{})
}

func (in Input) unread(class string) (notes []string) {
	c := in.Component
	for _, setting := range []struct {
		name string
		set  bool
	}{
		{"minReplicas", c.MinReplicas != nil && class == classExternal},
		{"maxReplicas", ptr.Deref(c.MaxReplicas, 0) > ptr.Deref(c.MinReplicas, 1)},
		{"scaleMetric", c.ScaleMetric != nil}, {"scaleTarget", c.ScaleTarget != nil}, {"autoScaling", c.AutoScaling != nil},
	} {
		if setting.set {
			notes = append(notes, fmt.Sprintf("%s is ignored with the autoscaler class %s", c.Path.Child(setting.name), class))
		}
	}
	return notes
}
