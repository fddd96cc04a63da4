// Package keda holds the rules of KEDA that the ScaledObjects of both kinds of service must follow.
package keda

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Object returns a ScaledObject, or the collector that feeds one. Their Go types would bring in their operators' modules.
func Object[Spec any](kind schema.GroupVersionKind, meta metav1.ObjectMeta, spec *Spec) (*unstructured.Unstructured, error) {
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

// HPAName returns the name that a ScaledObject must give its HorizontalPodAutoscaler, or the empty
// string if KEDA's default will do. KEDA rejects a ScaledObject whose default passes 63 characters.
func HPAName(scaledObject string) string {
	byDefault := "keda-hpa-" + scaledObject
	if fitted := names.Child(byDefault, ""); fitted != byDefault {
		return fitted
	}
	return ""
}
