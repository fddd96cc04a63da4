// Package keda holds the rules of KEDA that the ScaledObjects of both kinds of service must follow.
package keda

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Spec is a ScaledObject's spec. An LLMInferenceService's KEDA fields have KEDA's names, and so serve for both kinds.
type Spec struct {
	v1alpha2.DirectKEDAScalingSpec `json:",inline"`

	ScaleTargetRef  Target `json:"scaleTargetRef"`
	MinReplicaCount int32  `json:"minReplicaCount"`
	MaxReplicaCount int32  `json:"maxReplicaCount"`
}

// Target names the workload to scale. Without a kind, KEDA takes it to be a Deployment.
type Target struct {
	Kind       string `json:"kind,omitempty"`
	Name       string `json:"name"`
	APIVersion string `json:"apiVersion,omitempty"`
}

// ScaledObject returns the ScaledObject with a spec. KEDA rejects one whose HorizontalPodAutoscaler would get
// a default name of more than 63 characters, so that one is given a shorter name.
func ScaledObject(meta metav1.ObjectMeta, spec Spec) (*unstructured.Unstructured, error) {
	byDefault := "keda-hpa-" + meta.Name
	if fitted := names.Child(byDefault, ""); fitted != byDefault {
		spec.Advanced = cmp.Or(spec.Advanced.DeepCopy(), &v1alpha2.KEDAAdvanced{})
		spec.Advanced.HorizontalPodAutoscalerConfig = cmp.Or(spec.Advanced.HorizontalPodAutoscalerConfig, &v1alpha2.KEDAHPAConfig{})
		spec.Advanced.HorizontalPodAutoscalerConfig.Name = fitted
	}
	return Object(children.ScaledObjectKind, meta, &spec)
}

// Object returns a ScaledObject, or the collector that feeds one. Their Go types would bring in their operators' modules.
func Object[S any](kind schema.GroupVersionKind, meta metav1.ObjectMeta, spec *S) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return nil, problem.New(problem.InvalidSpec, "%s %s cannot be made from the scaling settings: %v", kind.Kind, meta.Name, err)
	}
	obj := &unstructured.Unstructured{Object: map[string]any{"spec": content}}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(meta.Namespace)
	obj.SetName(meta.Name)
	obj.SetLabels(meta.Labels)
	obj.SetAnnotations(meta.Annotations)
	return obj, nil
}
