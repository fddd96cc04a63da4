package pool

import (
	"cmp"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/shared/llm"
)

// MirrorKind is the v1alpha2 InferencePool, which its Go module no longer ships.
var MirrorKind = schema.GroupVersionKind{Group: llm.PoolGroupV1alpha2, Version: "v1alpha2", Kind: Kind}

// AddToScheme registers both versions of InferencePool.
func AddToScheme(scheme *runtime.Scheme) error {
	version := MirrorKind.GroupVersion()
	scheme.AddKnownTypeWithName(MirrorKind, &Mirror{})
	scheme.AddKnownTypeWithName(version.WithKind(Kind+"List"), &MirrorList{})
	metav1.AddToGroupVersion(scheme, version)
	return inferencev1.Install(scheme)
}

// Mirror is a v1alpha2 InferencePool.
type Mirror struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MirrorSpec   `json:"spec"`
	Status MirrorStatus `json:"status,omitzero"`
}

// MirrorSpec selects pods, and names the endpoint picker that chooses among them.
type MirrorSpec struct {
	Selector         map[inferencev1.LabelKey]inferencev1.LabelValue `json:"selector"`
	TargetPortNumber inferencev1.PortNumber                          `json:"targetPortNumber"`
	ExtensionRef     ExtensionRef                                    `json:"extensionRef"`
}

// ExtensionRef names an endpoint picker.
type ExtensionRef struct {
	Group       inferencev1.Group                     `json:"group"`
	Kind        inferencev1.Kind                      `json:"kind"`
	Name        inferencev1.ObjectName                `json:"name"`
	PortNumber  inferencev1.PortNumber                `json:"portNumber,omitempty"`
	FailureMode inferencev1.EndpointPickerFailureMode `json:"failureMode"`
}

// MirrorStatus has the entries of a v1 pool's, under a name in the singular. Until a gateway writes
// one, it holds a placeholder whose parent is of kind Status.
type MirrorStatus struct {
	Parents []inferencev1.ParentStatus `json:"parent,omitempty"`
}

// MirrorList is a list of v1alpha2 InferencePools.
type MirrorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Mirror `json:"items"`
}

// ToMirror converts a v1 pool's spec, and fills in what the server would. v1alpha2 has no place for
// appProtocol, or for a second target port.
func ToMirror(spec inferencev1.InferencePoolSpec) MirrorSpec {
	picker := ptr.Deref(spec.EndpointPickerRef, inferencev1.EndpointPickerRef{})
	mirror := MirrorSpec{
		Selector: maps.Clone(spec.Selector.MatchLabels),
		ExtensionRef: ExtensionRef{
			Group:       ptr.Deref(picker.Group, ""),
			Kind:        cmp.Or(picker.Kind, "Service"),
			Name:        picker.Name,
			PortNumber:  ptr.Deref(picker.Port, inferencev1.Port{}).Number,
			FailureMode: cmp.Or(picker.FailureMode, inferencev1.EndpointPickerFailClose),
		},
	}
	if len(spec.TargetPorts) > 0 {
		mirror.TargetPortNumber = spec.TargetPorts[0].Number
	}
	return mirror
}

// DeepCopyObject implements runtime.Object.
func (m *Mirror) DeepCopyObject() runtime.Object {
	out := *m
	m.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Selector = maps.Clone(m.Spec.Selector)
	out.Status.Parents = (&inferencev1.InferencePoolStatus{Parents: m.Status.Parents}).DeepCopy().Parents
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *MirrorList) DeepCopyObject() runtime.Object {
	out := &MirrorList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: make([]Mirror, len(l.Items))}
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*Mirror)
	}
	return out
}
