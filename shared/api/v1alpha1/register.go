// Package v1alpha1 defines ServingRuntime, ClusterServingRuntime and
// ClusterStorageContainer. For v1alpha1 of the LLM kinds, see package v1alpha2.
//
// +groupName=serving.kserve.io
// +kubebuilder:object:generate=true
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quartet-serving/quartet/shared/api"
)

// GroupVersion names this version of the API.
var GroupVersion = schema.GroupVersion{Group: api.Group, Version: "v1alpha1"}

// The kinds of this version.
var (
	ServingRuntimeKind          = GroupVersion.WithKind("ServingRuntime")
	ClusterServingRuntimeKind   = GroupVersion.WithKind("ClusterServingRuntime")
	ClusterStorageContainerKind = GroupVersion.WithKind("ClusterStorageContainer")
)

// AddToScheme registers the kinds of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ServingRuntime{}, &ServingRuntimeList{},
		&ClusterServingRuntime{}, &ClusterServingRuntimeList{},
		&ClusterStorageContainer{}, &ClusterStorageContainerList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
