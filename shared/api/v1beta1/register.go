// Package v1beta1 defines InferenceService.
//
// +groupName=serving.kserve.io
// +kubebuilder:object:generate=true
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quartet-serving/quartet/shared/api"
)

// GroupVersion names this version of the API.
var GroupVersion = schema.GroupVersion{Group: api.Group, Version: "v1beta1"}

// The kinds of this version.
var (
	InferenceServiceKind = GroupVersion.WithKind("InferenceService")
)

// AddToScheme registers the kinds of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&InferenceService{}, &InferenceServiceList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
