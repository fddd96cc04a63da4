package network

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/parentref"
	"github.com/quartet-serving/quartet/shared/problem"
)

// ParentStatusNotAvailable is the reason while a route's Gateway has said nothing of its current spec.
const ParentStatusNotAvailable = "ParentStatusNotAvailable"

// Verdict returns nil once the route's own Gateway has accepted and resolved its current spec.
// Lags is true if the Gateway has done so only for an earlier one. Unlike for an LLMInferenceService, any
// condition that is False counts, and gives its own reason, because KServe reports it so.
func Verdict(route *gatewayv1.HTTPRoute, title string) (failure *problem.Problem, lags bool) {
	var gateway string
	if parents := route.Spec.ParentRefs; len(parents) > 0 {
		gateway = parentref.Of(parents[0], route.Namespace).String()
	}
	var conditions []metav1.Condition
	for _, parent := range route.Status.Parents {
		if parentref.Of(parent.ParentRef, route.Namespace).String() == gateway {
			conditions = append(conditions, parent.Conditions...)
		}
	}
	for _, c := range conditions {
		// Conflicted and PartiallyInvalid name an error, so on those False is good news.
		healthyIfFalse := c.Type == string(gatewayv1.RouteConditionPartiallyInvalid) || c.Type == "Conflicted"
		if c.Status == metav1.ConditionFalse && !healthyIfFalse && health.Current(c.ObservedGeneration, route.Generation) {
			return problem.Of(c.Reason, "%s %.600s (HTTPRoute %s, %s)", title, c.Message, route.Name, gateway), false
		}
	}
	silent := problem.Of(ParentStatusNotAvailable,
		"%s has not accepted HTTPRoute %s yet; if this lasts, check that it exists and that its controller runs", gateway, route.Name)
	for _, needed := range []gatewayv1.RouteConditionType{gatewayv1.RouteConditionAccepted, gatewayv1.RouteConditionResolvedRefs} {
		c := meta.FindStatusCondition(conditions, string(needed))
		if c == nil || c.Status != metav1.ConditionTrue {
			return silent, false
		}
		lags = lags || !health.Current(c.ObservedGeneration, route.Generation)
	}
	if lags {
		return silent, true
	}
	return nil, false
}
