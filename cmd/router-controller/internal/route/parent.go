package route

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const gatewayKind = "Gateway"

// Parent is a parentRef with its defaults filled in, so that two can be compared.
type Parent struct {
	types.NamespacedName
	Group, Kind, Section string
	Port                 int32
}

// ParentOf reads a parentRef of an object in the given namespace.
func ParentOf(ref gatewayv1.ParentReference, namespace string) Parent {
	return Parent{
		NamespacedName: types.NamespacedName{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(namespace))), Name: string(ref.Name)},
		Group:          string(ptr.Deref(ref.Group, gatewayv1.GroupName)),
		Kind:           string(ptr.Deref(ref.Kind, gatewayKind)),
		Section:        string(ptr.Deref(ref.SectionName, "")),
		Port:           ptr.Deref(ref.Port, 0),
	}
}

// ParentsOf reads a list of parentRefs.
func ParentsOf(refs []gatewayv1.ParentReference, namespace string) []Parent {
	parents := make([]Parent, len(refs))
	for i, ref := range refs {
		parents[i] = ParentOf(ref, namespace)
	}
	return parents
}

// IsGateway is false for a mesh's Service, or a ListenerSet.
func (p Parent) IsGateway() bool { return p.Group == gatewayv1.GroupName && p.Kind == gatewayKind }

func (p Parent) String() string { return p.Kind + " " + p.NamespacedName.String() }
