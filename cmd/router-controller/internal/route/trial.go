package route

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
)

// AddTrial names a backend in a rule that no client's request matches, so that a gateway evaluates the
// backend and prepares to use it. A route that is full stays as it is.
func AddTrial(r *gatewayv1.HTTPRoute, s *llm.Service, b Backend) {
	matches := 0
	for _, rule := range r.Spec.Rules {
		matches += len(rule.Matches)
	}
	if len(r.Spec.Rules) == maxRules || matches == maxRouteMatches {
		return
	}
	var ref gatewayv1.HTTPBackendRef
	point(&ref, b)
	r.Spec.Rules = append(r.Spec.Rules, gatewayv1.HTTPRouteRule{
		Matches: []gatewayv1.HTTPRouteMatch{{
			Path:    &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchExact), Value: new(ServicePath(s) + "/pool-trial")},
			Headers: []gatewayv1.HTTPHeaderMatch{{Name: "Quartet-Pool-Trial", Value: "true"}},
		}},
		BackendRefs: []gatewayv1.HTTPBackendRef{ref},
	})
}
