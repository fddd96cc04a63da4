package children

import (
	"cmp"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// HTTPRoutes are wholly ours but for their metadata.
var HTTPRoutes = Define(&gatewayv1.HTTPRoute{}, Rules[*gatewayv1.HTTPRoute]{Optional: true, Default: DefaultHTTPRoute})

// DefaultHTTPRoute fills in the defaults of Gateway API's CRD.
func DefaultHTTPRoute(route *gatewayv1.HTTPRoute) {
	for i := range route.Spec.ParentRefs {
		parent := &route.Spec.ParentRefs[i]
		parent.Group = cmp.Or(parent.Group, ptr.To[gatewayv1.Group](gatewayv1.GroupName))
		parent.Kind = cmp.Or(parent.Kind, ptr.To[gatewayv1.Kind]("Gateway"))
	}
	if len(route.Spec.Rules) == 0 {
		route.Spec.Rules = make([]gatewayv1.HTTPRouteRule, 1)
	}
	for i := range route.Spec.Rules {
		rule := &route.Spec.Rules[i]
		if len(rule.Matches) == 0 {
			rule.Matches = make([]gatewayv1.HTTPRouteMatch, 1)
		}
		for j := range rule.Matches {
			defaultMatch(&rule.Matches[j])
		}
		for j := range rule.BackendRefs {
			backend := &rule.BackendRefs[j]
			backend.Group = cmp.Or(backend.Group, ptr.To[gatewayv1.Group](""))
			backend.Kind = cmp.Or(backend.Kind, ptr.To[gatewayv1.Kind]("Service"))
			backend.Weight = cmp.Or(backend.Weight, ptr.To[int32](1))
		}
	}
}

func defaultMatch(match *gatewayv1.HTTPRouteMatch) {
	match.Path = cmp.Or(match.Path, &gatewayv1.HTTPPathMatch{})
	match.Path.Type = cmp.Or(match.Path.Type, ptr.To(gatewayv1.PathMatchPathPrefix))
	match.Path.Value = cmp.Or(match.Path.Value, ptr.To("/"))
	for i := range match.Headers {
		match.Headers[i].Type = cmp.Or(match.Headers[i].Type, ptr.To(gatewayv1.HeaderMatchExact))
	}
	for i := range match.QueryParams {
		match.QueryParams[i].Type = cmp.Or(match.QueryParams[i].Type, ptr.To(gatewayv1.QueryParamMatchExact))
	}
}
