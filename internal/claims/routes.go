package claims

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/shared/parentref"
	"github.com/quartet-serving/quartet/shared/problem"
)

// This file is all that the package knows of Ingresses and HTTPRoutes. Other objects have no address.

const (
	// MaxAddresses is the most that one service may claim. A default route with 256 adapters has 1,295.
	MaxAddresses = 16384
	// maxCost bounds the time for which one service can keep the others from claiming.
	maxCost = 256 << 20
)

var errTooMany = problem.New(problem.InvalidSpec, "the service's routes have more than %d combinations of Gateway, host and match, "+
	"or very long ones; use fewer Gateways, host names or matches", MaxAddresses)

// Addresses lists what some routes take, without repeats. Past the limit, it returns the first ones and a problem.
func Addresses(routes ...client.Object) ([]Address, error) {
	var all []Address
	seen, cost := map[Address]bool{}, 0
	for _, route := range routes {
		for a := range addressesOf(route) {
			repeated := seen[a]
			if cost += a.cost(); cost > maxCost || (!repeated && len(all) == MaxAddresses) {
				return all, errTooMany
			}
			if !repeated {
				seen[a], all = true, append(all, a)
			}
		}
	}
	return all, nil
}

// checkNames is the limit for model names, each of which is claimed wherever a route attaches.
func checkNames(req Request) error {
	places := sets.New[modelname.Place]()
	for _, route := range slices.Concat(req.Wanted, req.Referenced) {
		places.Insert(placesOf(route)...)
	}
	if places.Len()*len(req.Models) > MaxAddresses {
		return problem.New(problem.InvalidSpec, "the service has more than %d combinations of Gateway, listener and model name; "+
			"use fewer Gateways, listeners or adapters", MaxAddresses)
	}
	return nil
}

func addressesOf(route client.Object) iter.Seq[Address] {
	var all []Address
	switch r := route.(type) {
	case *gatewayv1.HTTPRoute:
		return product(placesOf(r), hostsOf(r), matchesOf(r))
	case *networkingv1.Ingress:
		for _, rule := range r.Spec.Rules {
			all = append(all, ingressAddresses(r, rule)...)
		}
	}
	return slices.Values(all)
}

func product(places []modelname.Place, hosts []string, matches []Address) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		for _, place := range places {
			for _, host := range hosts {
				for _, match := range matches {
					if !yield(Address{place, host, match.Path, match.Conditions}) {
						return
					}
				}
			}
		}
	}
}

func placesOf(route client.Object) (places []modelname.Place) {
	switch r := route.(type) {
	case *networkingv1.Ingress:
		places = append(places, modelname.Place{Listener: ptr.Deref(r.Spec.IngressClassName, "")})
	case *gatewayv1.HTTPRoute:
		for _, parent := range parentref.All(r.Spec.ParentRefs, r.Namespace) {
			place := modelname.Place{Gateway: parent.NamespacedName.String(), Listener: parent.Section}
			if !parent.IsGateway() {
				place.Gateway = parent.String()
			}
			if parent.Section == "" && parent.Port != 0 {
				place.Listener = fmt.Sprintf(":%d", parent.Port)
			}
			places = append(places, place)
		}
	}
	return places
}

func ingressAddresses(r *networkingv1.Ingress, rule networkingv1.IngressRule) (all []Address) {
	for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
		all = append(all, Address{Place: placesOf(r)[0], Host: rule.Host, Path: strings.TrimRight(path.Path, "/")})
	}
	return all
}

func hostsOf(r *gatewayv1.HTTPRoute) []string {
	hosts := make([]string, max(len(r.Spec.Hostnames), 1))
	for i, host := range r.Spec.Hostnames {
		hosts[i] = string(host)
	}
	return hosts
}

func matchesOf(r *gatewayv1.HTTPRoute) (all []Address) {
	for _, rule := range r.Spec.Rules {
		if len(rule.Matches) == 0 {
			all = append(all, Address{})
		}
		for _, match := range rule.Matches {
			all = append(all, matchAddress(match))
		}
	}
	return all
}

// matchAddress takes a regular expression as text, so two of them meet only if they are equal.
func matchAddress(match gatewayv1.HTTPRouteMatch) Address {
	var conditions []string
	path := ptr.Deref(match.Path, gatewayv1.HTTPPathMatch{})
	value := ptr.Deref(path.Value, "")
	if ptr.Deref(path.Type, "") == gatewayv1.PathMatchRegularExpression {
		conditions, value = append(conditions, "a path that matches "+value), ""
	}
	if match.Method != nil {
		conditions = append(conditions, "method "+string(*match.Method))
	}
	for _, header := range match.Headers {
		conditions = append(conditions, "header "+strings.ToLower(string(header.Name))+"="+header.Value)
	}
	for _, param := range match.QueryParams {
		conditions = append(conditions, "query "+string(param.Name)+"="+param.Value)
	}
	slices.Sort(conditions)
	return Address{Path: strings.TrimRight(value, "/"), Conditions: strings.Join(conditions, "\n")}
}

// Without returns a route less the addresses that were denied, or nil if none is left. It returns the
// object itself if nothing in it was denied, as is so for any that is not a route.
func (v Verdict) Without(route client.Object) client.Object {
	if len(v.Denied) == 0 || !some(addressesOf(route), v.denies) {
		return route
	}
	switch r := route.DeepCopyObject().(type) {
	case *gatewayv1.HTTPRoute:
		if v.trimHTTPRoute(r) {
			return r
		}
	case *networkingv1.Ingress:
		if v.trimIngress(r) {
			return r
		}
	}
	return nil
}

// trimHTTPRoute reports whether anything is left. A match applies to all of a route's parents and hosts, so
// those on which every match is denied go first, and then the matches that are denied on any of the rest.
func (v Verdict) trimHTTPRoute(r *gatewayv1.HTTPRoute) bool {
	granted := func(a Address) bool { return !v.denies(a) }
	places, matches, hadHosts := placesOf(r), matchesOf(r), len(r.Spec.Hostnames) > 0
	r.Spec.Hostnames = slices.DeleteFunc(r.Spec.Hostnames, func(host gatewayv1.Hostname) bool {
		return !some(product(places, []string{string(host)}, matches), granted)
	})
	if hadHosts && len(r.Spec.Hostnames) == 0 {
		return false
	}
	hosts := hostsOf(r)
	for i := range slices.Backward(places) {
		if !some(product(places[i:i+1], hosts, matches), granted) {
			r.Spec.ParentRefs = slices.Delete(r.Spec.ParentRefs, i, i+1)
		}
	}
	places = placesOf(r)
	denied := func(match gatewayv1.HTTPRouteMatch) bool {
		return some(product(places, hosts, []Address{matchAddress(match)}), v.denies)
	}
	var rules []gatewayv1.HTTPRouteRule
	for _, rule := range r.Spec.Rules {
		// A rule without matches takes every request.
		takesAll := len(rule.Matches) == 0 && !denied(gatewayv1.HTTPRouteMatch{})
		if rule.Matches = slices.DeleteFunc(rule.Matches, denied); takesAll || len(rule.Matches) > 0 {
			rules = append(rules, rule)
		}
	}
	r.Spec.Rules = rules
	return len(rules) > 0 && len(places) > 0
}

// trimIngress reports whether anything is left.
func (v Verdict) trimIngress(r *networkingv1.Ingress) bool {
	r.Spec.Rules = slices.DeleteFunc(r.Spec.Rules, func(rule networkingv1.IngressRule) bool {
		return slices.ContainsFunc(ingressAddresses(r, rule), v.denies)
	})
	for i := range r.Spec.TLS {
		r.Spec.TLS[i].Hosts = slices.DeleteFunc(r.Spec.TLS[i].Hosts, func(host string) bool {
			return !slices.ContainsFunc(r.Spec.Rules, func(rule networkingv1.IngressRule) bool { return rule.Host == host })
		})
	}
	return len(r.Spec.Rules) > 0
}

func some(addresses iter.Seq[Address], test func(Address) bool) bool {
	for a := range addresses {
		if test(a) {
			return true
		}
	}
	return false
}
