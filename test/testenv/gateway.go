package testenv

import (
	"cmp"
	"net"

	"github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/fixture"
)

const (
	// GatewayName names the Gateway in SystemNamespace that services use by default.
	GatewayName = "kserve-ingress-gateway"
	// GatewayAddress is that Gateway's address.
	GatewayAddress = "gateway.example.com"

	gatewayClass      = "test"
	gatewayController = "example.com/gateway"
)

// CreateDefaultGateway makes the Gateway that services use by default.
func (e *Env) CreateDefaultGateway() *gatewayv1.Gateway {
	ginkgo.GinkgoHelper()
	return e.CreateGateway(SystemNamespace, GatewayName, GatewayAddress)
}

// CreateGateway makes a programmed Gateway, and its class, with an HTTP listener on port 80 that is
// open to all namespaces.
func (e *Env) CreateGateway(namespace, name string, addresses ...string) *gatewayv1.Gateway {
	ginkgo.GinkgoHelper()
	class := fixture.New(fixture.GatewayClass, "", gatewayClass).Spec("controllerName: " + gatewayController).Obj()
	must(client.IgnoreAlreadyExists(e.Client.Create(e.ctx, class)))
	e.setStatus(class, func(live *unstructured.Unstructured) any {
		return &gatewayv1.GatewayClassStatus{Conditions: allTrue(live, "Accepted")}
	})

	gateway := As[gatewayv1.Gateway](fixture.New(fixture.Gateway, namespace, name).Spec(`
		gatewayClassName: %s
		listeners:
		- {name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: All}}}
	`, gatewayClass).Obj())
	e.Create(gateway)
	ginkgo.DeferCleanup(func() { must(ignoreAbsent(e.Client.Delete(e.ctx, gateway))) })
	e.ProgramGateway(gateway, addresses...)
	return gateway
}

// ProgramGateway reports a Gateway and each of its listeners programmed, at the given host names
// or IP addresses.
func (e *Env) ProgramGateway(gateway client.Object, addresses ...string) {
	ginkgo.GinkgoHelper()
	e.setStatus(gateway, func(live *unstructured.Unstructured) any {
		status := &gatewayv1.GatewayStatus{Conditions: allTrue(live, "Accepted", "Programmed")}
		for _, address := range addresses {
			addressType := gatewayv1.HostnameAddressType
			if net.ParseIP(address) != nil {
				addressType = gatewayv1.IPAddressType
			}
			status.Addresses = append(status.Addresses, gatewayv1.GatewayStatusAddress{Type: &addressType, Value: address})
		}
		for _, listener := range As[gatewayv1.Gateway](live).Spec.Listeners {
			status.Listeners = append(status.Listeners, gatewayv1.ListenerStatus{
				Name:           listener.Name,
				SupportedKinds: []gatewayv1.RouteGroupKind{{Kind: "HTTPRoute"}},
				Conditions:     allTrue(live, "Accepted", "Programmed", "ResolvedRefs"),
			})
		}
		return status
	})
}

// Refusal is a gateway's complaint about a route or pool.
type Refusal struct {
	// Condition is the one that is False; the default is ResolvedRefs.
	Condition string
	Reason    string
	Message   string
	// OmitGeneration leaves out observedGeneration, as some gateways do.
	OmitGeneration bool
}

// Accept waits for an HTTPRoute or an InferencePool of either version, and reports its current
// generation accepted and resolved: a route by each of its parents, a pool by the default Gateway.
func (e *Env) Accept(objects ...client.Object) {
	ginkgo.GinkgoHelper()
	for _, obj := range objects {
		e.setStatus(obj, func(live *unstructured.Unstructured) any {
			return parentsStatus(live, allTrue(live, "Accepted", "ResolvedRefs"))
		})
	}
}

// Refuse is Accept with one condition False.
func (e *Env) Refuse(obj client.Object, refusal Refusal) {
	ginkgo.GinkgoHelper()
	e.setStatus(obj, func(live *unstructured.Unstructured) any {
		conditions := allTrue(live, "Accepted", "ResolvedRefs")
		meta.SetStatusCondition(&conditions, metav1.Condition{
			Type: cmp.Or(refusal.Condition, "ResolvedRefs"), Status: metav1.ConditionFalse,
			Reason: refusal.Reason, Message: refusal.Message, ObservedGeneration: live.GetGeneration(),
		})
		if refusal.OmitGeneration {
			for i := range conditions {
				conditions[i].ObservedGeneration = 0
			}
		}
		return parentsStatus(live, conditions)
	})
}

// statusByParent fits routes and both pools. The server drops what a kind lacks.
type statusByParent struct {
	Parents []gatewayv1.RouteParentStatus `json:"parents"`
	// Parent is what the v1alpha2 pool calls its list.
	Parent []gatewayv1.RouteParentStatus `json:"parent"`
}

func parentsStatus(live *unstructured.Unstructured, conditions []metav1.Condition) *statusByParent {
	ginkgo.GinkgoHelper()
	refs := []gatewayv1.ParentReference{{
		Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: new(gatewayv1.Kind("Gateway")),
		Namespace: new(gatewayv1.Namespace(SystemNamespace)), Name: GatewayName,
	}}
	if live.GetKind() == "HTTPRoute" {
		refs = As[gatewayv1.HTTPRoute](live).Spec.ParentRefs
	}
	parents := make([]gatewayv1.RouteParentStatus, len(refs))
	for i, ref := range refs {
		parents[i] = gatewayv1.RouteParentStatus{ParentRef: ref, ControllerName: gatewayController, Conditions: conditions}
	}
	return &statusByParent{Parents: parents, Parent: parents}
}

func allTrue(obj client.Object, conditionTypes ...string) []metav1.Condition {
	conditions := make([]metav1.Condition, len(conditionTypes))
	for i, conditionType := range conditionTypes {
		conditions[i] = newCondition(conditionType, conditionType, "", obj.GetGeneration())
	}
	return conditions
}
