package pool

import (
	"iter"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/parentref"
)

// Backends yields the API group and the name of each InferencePool that a route names.
func Backends(route *gatewayv1.HTTPRoute) iter.Seq2[string, types.NamespacedName] {
	return func(yield func(string, types.NamespacedName) bool) {
		for _, rule := range route.Spec.Rules {
			for _, ref := range rule.BackendRefs {
				name := types.NamespacedName{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(route.Namespace))), Name: string(ref.Name)}
				if ptr.Deref(ref.Kind, "") == Kind && !yield(string(ptr.Deref(ref.Group, "")), name) {
					return
				}
			}
		}
	}
}

// Key names a service's managed pool, in either version.
func Key(service metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: service.GetNamespace(), Name: names.Child(service.GetName(), llm.SuffixPool)}
}

// RouteGroup is the API group in which a route, which may be nil, names the service's own pool: v1's
// if it names both, and empty if neither. The pools of a routing group's other members don't count.
func RouteGroup(service metav1.Object, route *gatewayv1.HTTPRoute) string {
	if route == nil {
		return ""
	}
	own, found := Key(service), ""
	for group, name := range Backends(route) {
		switch {
		case name != own:
		case group == llm.PoolGroupV1:
			return group
		case group == llm.PoolGroupV1alpha2:
			found = group
		}
	}
	return found
}

// Support is what a route's gateways have shown of their support for the backends that it names.
type Support string

// The values of Support.
const (
	// Unknown means that no gateway has spoken of the route as it now is, or only of other errors.
	Unknown Support = ""
	// Supported means that a gateway resolved every backend, and none rejected a kind.
	Supported Support = "Supported"
	// Refused means that a gateway answered InvalidKind, and none resolved the route.
	Refused Support = "Refused"
	// Disputed means that one gateway resolved the route and another answered InvalidKind.
	Disputed Support = "Disputed"
	// Ambiguous is Refused or Disputed for a route that names a kind of the user's own, which may be the one meant.
	Ambiguous Support = "Ambiguous"
	// NotFound means that a gateway answered BackendNotFound, which proves nothing: some say so of a
	// pool that exists while their support for pools is switched off.
	NotFound Support = "NotFound"
)

// Verdict is what a route's gateways say of its backends.
type Verdict struct {
	Support Support
	// Gateway is the first that complained, and Message its words, for display only.
	Gateway types.NamespacedName
	Message string
	// Since is when it began to complain. Keep it out of status.
	Since time.Time
}

// ReadVerdict reads the status of a route, which may be nil. It ignores what was said of an older
// generation or by a former parent, and takes a missing observedGeneration as current.
func ReadVerdict(route *gatewayv1.HTTPRoute) Verdict {
	if route == nil {
		return Verdict{}
	}
	var verdict Verdict
	resolved := false
	for gateway, c := range resolvedRefs(route) {
		resolved = resolved || c.Status == metav1.ConditionTrue
		if c.Status != metav1.ConditionFalse {
			continue
		}
		switch {
		case verdict.Support != Refused && hasReason(c, gatewayv1.RouteReasonInvalidKind):
			verdict = Verdict{Refused, gateway, c.Message, c.LastTransitionTime.Time}
		case verdict.Support == Unknown && hasReason(c, gatewayv1.RouteReasonBackendNotFound):
			verdict = Verdict{NotFound, gateway, c.Message, c.LastTransitionTime.Time}
		}
	}
	switch {
	case verdict.Support == Refused && namesOtherKinds(route):
		verdict.Support = Ambiguous
	case resolved && verdict.Support == Refused:
		verdict.Support = Disputed
	case resolved:
		return Verdict{Support: Supported}
	}
	return verdict
}

// namesOtherKinds reports whether a route has a backend that is neither a Service nor an InferencePool.
func namesOtherKinds(route *gatewayv1.HTTPRoute) bool {
	return slices.ContainsFunc(route.Spec.Rules, func(rule gatewayv1.HTTPRouteRule) bool {
		return slices.ContainsFunc(rule.BackendRefs, func(ref gatewayv1.HTTPBackendRef) bool {
			group, kind := ptr.Deref(ref.Group, ""), ptr.Deref(ref.Kind, "Service")
			isPool := kind == Kind && (group == llm.PoolGroupV1 || group == llm.PoolGroupV1alpha2)
			return !isPool && (kind != "Service" || group != "")
		})
	})
}

// hasReason allows for Envoy Gateway, which joins the reasons of several errors with commas.
func hasReason(c *metav1.Condition, reason gatewayv1.RouteConditionReason) bool {
	return slices.Contains(strings.Split(c.Reason, ","), string(reason))
}

// resolvedRefs follows the order of the spec, since gateways reorder the status as they write it.
func resolvedRefs(route *gatewayv1.HTTPRoute) iter.Seq2[types.NamespacedName, *metav1.Condition] {
	return func(yield func(types.NamespacedName, *metav1.Condition) bool) {
		for _, parent := range parentref.All(route.Spec.ParentRefs, route.Namespace) {
			for c := range health.ParentReports(route, parent, gatewayv1.RouteConditionResolvedRefs) {
				if health.Current(c.ObservedGeneration, route.Generation) && !yield(parent.NamespacedName, c) {
					return
				}
			}
		}
	}
}
