package route

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
)

// SharedAnnotation lists the indexes of the rules that a group shares, so that they can follow the group
// while the member's spec cannot be rendered.
const SharedAnnotation = names.Prefix + "shared-rules"

// MarkShared sets SharedAnnotation on a finished route of a group's member.
func MarkShared(r *gatewayv1.HTTPRoute, s *llm.Service, shares []Share) {
	var indexes []string
	for i, rule := range r.Spec.Rules {
		lacks := func(share Share) bool {
			return !slices.ContainsFunc(rule.BackendRefs, func(ref gatewayv1.HTTPBackendRef) bool { return backendOf(ref, r.Namespace).Is(share.Backend) })
		}
		if len(shares) > 0 && !isPrivate(rule, s) && !slices.ContainsFunc(shares, lacks) {
			indexes = append(indexes, strconv.Itoa(i))
		}
	}
	if len(indexes) > 0 {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, SharedAnnotation, strings.Join(indexes, ","))
	}
}

// Shared returns a route with only its shared rules, whose backends are those of the original.
func Shared(r *gatewayv1.HTTPRoute) *gatewayv1.HTTPRoute {
	shared := &gatewayv1.HTTPRoute{ObjectMeta: r.ObjectMeta}
	for _, i := range sharedIndexes(r) {
		shared.Spec.Rules = append(shared.Spec.Rules, r.Spec.Rules[i])
	}
	return shared
}

func sharedIndexes(r *gatewayv1.HTTPRoute) (indexes []int) {
	for text := range strings.SplitSeq(r.Annotations[SharedAnnotation], ",") {
		if i, err := strconv.Atoi(text); err == nil && i >= 0 && i < len(r.Spec.Rules) && !slices.Contains(indexes, i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Reshare puts new shares in the place of the members' backends, in the shared rules of a route.
func Reshare(r *gatewayv1.HTTPRoute, members []Backend, shares []Share) {
	for _, i := range sharedIndexes(r) {
		share(&r.Spec.Rules[i], r.Namespace, members, shares)
	}
}

// OwnBackends lists the backends of the rules that a service shares with no group.
func OwnBackends(routes []*gatewayv1.HTTPRoute, s *llm.Service, shares []Share) []Backend {
	own := &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace}}
	for _, r := range routes {
		for _, rule := range r.Spec.Rules {
			if len(shares) == 0 || isPrivate(rule, s) {
				own.Spec.Rules = append(own.Spec.Rules, rule)
			}
		}
	}
	return Backends(own)
}

// isPrivate reports whether a rule is for requests that name the service itself.
func isPrivate(rule gatewayv1.HTTPRouteRule, s *llm.Service) bool {
	return slices.ContainsFunc(rule.Matches, func(m gatewayv1.HTTPRouteMatch) bool { return Under(Path(m), ServicePath(s)) })
}

// share puts the shares in the place of some backends, and reports whether the rule has any of those. Each
// share inherits the filters of the first.
func share(rule *gatewayv1.HTTPRouteRule, namespace string, replaced []Backend, shares []Share) bool {
	isReplaced := func(ref gatewayv1.HTTPBackendRef) bool {
		return slices.ContainsFunc(replaced, backendOf(ref, namespace).Is)
	}
	first := slices.IndexFunc(rule.BackendRefs, isReplaced)
	if first < 0 {
		return false
	}
	members := make([]gatewayv1.HTTPBackendRef, len(shares))
	for i, share := range shares {
		rule.BackendRefs[first].DeepCopyInto(&members[i])
		members[i].Port, members[i].Weight = nil, new(share.Weight)
		point(&members[i], share.Backend)
	}
	rule.BackendRefs = slices.Insert(slices.DeleteFunc(rule.BackendRefs, isReplaced), first, members...)
	return true
}
