// Package parentref reads the references by which a route names its Gateways, in its spec and in its status.
package parentref

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// KindGateway is the kind that a reference has by default.
const KindGateway = "Gateway"

// Parent is a parentRef with its defaults filled in, so that two can be compared.
type Parent struct {
	types.NamespacedName
	Group, Kind, Section string
	Port                 int32
}

// Of reads a parentRef of an object in the given namespace.
func Of(ref gatewayv1.ParentReference, namespace string) Parent {
	return Parent{
		NamespacedName: types.NamespacedName{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(namespace))), Name: string(ref.Name)},
		Group:          string(ptr.Deref(ref.Group, gatewayv1.GroupName)),
		Kind:           string(ptr.Deref(ref.Kind, KindGateway)),
		Section:        string(ptr.Deref(ref.SectionName, "")),
		Port:           ptr.Deref(ref.Port, 0),
	}
}

// All reads a list of parentRefs.
func All(refs []gatewayv1.ParentReference, namespace string) []Parent {
	parents := make([]Parent, len(refs))
	for i, ref := range refs {
		parents[i] = Of(ref, namespace)
	}
	return parents
}

// IsGateway is false for a mesh's Service, or a ListenerSet.
func (p Parent) IsGateway() bool { return p.Group == gatewayv1.GroupName && p.Kind == KindGateway }

func (p Parent) String() string { return p.Kind + " " + p.NamespacedName.String() }
