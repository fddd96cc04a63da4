package network

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/names"
)

// sharesAnnotation holds a route's shares while its rules leave a canary out, so that the canary can
// get its share back without a readable spec.
const sharesAnnotation = names.Prefix + "shares"

// share is a stored format.
type share struct {
	Service gatewayv1.ObjectName `json:"service"`
	Weight  int32                `json:"weight"`
}

// sharesOf returns how a route splits requests while every canary is ready, the stable predictor's share first.
func sharesOf(route *gatewayv1.HTTPRoute) []share {
	var recorded, inRules []share
	if json.Unmarshal([]byte(route.Annotations[sharesAnnotation]), &recorded) == nil {
		return recorded
	}
	if i := slices.IndexFunc(route.Spec.Rules, func(rule gatewayv1.HTTPRouteRule) bool { return len(rule.BackendRefs) > 1 }); i >= 0 {
		for _, backend := range route.Spec.Rules[i].BackendRefs {
			inRules = append(inRules, share{backend.Name, ptr.Deref(backend.Weight, 1)})
		}
	}
	return inRules
}

// FollowReadiness gives each canary whose Service is ready its share, and the stable predictor the rest.
// The route may be a rendered one or a copy of a live one.
func FollowReadiness(route *gatewayv1.HTTPRoute, ready func(service string) bool) {
	all := sharesOf(route)
	if len(all) < 2 {
		return
	}
	now := []share{all[0]}
	for _, canary := range all[1:] {
		if ready(string(canary.Service)) {
			now = append(now, canary)
		} else {
			now[0].Weight += canary.Weight
		}
	}
	if len(now) == 1 {
		// This is the default, as in a route without canaries.
		now[0].Weight = 1
	}
	delete(route.Annotations, sharesAnnotation)
	if len(now) < len(all) {
		record, _ := json.Marshal(all) // Strings and numbers always encode.
		metav1.SetMetaDataAnnotation(&route.ObjectMeta, sharesAnnotation, string(record))
	}

	for i, rule := range route.Spec.Rules {
		if len(rule.BackendRefs) == 0 || rule.BackendRefs[0].Name != all[0].Service {
			continue
		}
		backends := make([]gatewayv1.HTTPBackendRef, len(now))
		for j, s := range now {
			backends[j] = *rule.BackendRefs[0].DeepCopy()
			backends[j].Name, backends[j].Weight = s.Service, &s.Weight
		}
		route.Spec.Rules[i].BackendRefs = backends
	}
}
