package route

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Gateway API's limits.
const (
	maxRules        = 16
	maxRuleMatches  = 64
	maxRouteMatches = 128
)

// maxRoutes holds llm.MaxAdapters under the stock rules three times over.
const maxRoutes = 64

// maxBytes bounds the memory that a service's routes take together, since each repeats the rules.
const maxBytes = 16 << 20

// Name is that of a service's route at an index. The main route is at 0.
func Name(service string, index int) string {
	if index == 0 {
		return names.Child(service, llm.SuffixRoute)
	}
	return names.Child(service, fmt.Sprintf("%s-%d", llm.SuffixRoute, index+1))
}

// layout assigns adapters to routes.
type layout struct {
	models
	rules []gatewayv1.HTTPRouteRule
	// own and each count, for every rule, the model's matches and those that one adapter adds.
	own, each []int
	// limits holds each rule's matchLimit.
	limits []int
	held   [maxRoutes][]string
}

// spread adds the adapters' matches to the main route, and to as many more routes as they need.
//
// An adapter stays in the live route that has it. Two routes cannot be written at once, so moving it
// would fail its requests in between; this way adding an adapter touches one route and no other adapter.
func spread(main *gatewayv1.HTTPRoute, service string, m models, live []*gatewayv1.HTTPRoute) ([]*gatewayv1.HTTPRoute, error) {
	l := &layout{models: m, rules: main.Spec.Rules}
	for _, rule := range l.rules {
		l.own, l.each = append(l.own, len(m.own(rule))), append(l.each, len(m.repeat(rule, []string{"any"})))
		l.limits = append(l.limits, matchLimit(rule))
	}
	if !l.fits(0, 0) {
		return nil, problem.New(problem.InvalidSpec,
			"spec.router.route.http.spec.rules exceeds Gateway API's %d rules or %d matches; remove some", maxRules, maxRouteMatches)
	}
	if !l.assign(homes(service, m, live)) {
		return nil, problem.New(problem.InvalidSpec, "spec.model.lora.adapters need more than %d HTTPRoutes under these rules; "+
			"use fewer adapters, or fewer matches on the header %s", maxRoutes, m.header)
	}
	main.Spec.Rules = nil
	if l.bytes(sizelimit.Bytes(main)) > maxBytes {
		return nil, problem.New(problem.InvalidSpec, "spec.router.route.http.spec gives HTTPRoutes of more than the limit of %d MiB, "+
			"once it is repeated for the adapters and the group's members; use fewer filters, matches or adapters", maxBytes>>20)
	}
	var routes []*gatewayv1.HTTPRoute
	for i, adapters := range &l.held {
		if i > 0 && len(adapters) == 0 {
			continue
		}
		if rules := l.render(i); len(rules) > 0 {
			r := main.DeepCopy()
			r.Name, r.Spec.Rules = Name(service, i), rules
			routes = append(routes, r)
		}
	}
	if len(routes) == 0 {
		return nil, errNoRule
	}
	return routes, nil
}

// homes maps each value of the model header to the index of the live route that matches it.
func homes(service string, m models, live []*gatewayv1.HTTPRoute) map[string]int {
	at := map[string]int{}
	if len(m.adapters()) == 0 {
		return at
	}
	for i := range maxRoutes {
		name := Name(service, i)
		if j := slices.IndexFunc(live, func(r *gatewayv1.HTTPRoute) bool { return r.Name == name }); j >= 0 {
			for _, rule := range live[j].Spec.Rules {
				for _, match := range rule.Matches {
					at[m.value(match)] = i
				}
			}
		}
	}
	return at
}

func (l *layout) assign(homes map[string]int) bool {
	var homeless []string
	for _, value := range l.adapters() {
		if i, ok := homes[value]; !ok || !l.place(i, value) {
			homeless = append(homeless, value)
		}
	}
	i := 0
	for _, value := range homeless {
		for !l.place(i, value) {
			if i++; i == maxRoutes {
				return false
			}
		}
	}
	return true
}

func (l *layout) place(index int, value string) bool {
	if !l.fits(index, len(l.held[index])+1) {
		return false
	}
	l.held[index] = append(l.held[index], value)
	return true
}

func (l *layout) fits(index, adapters int) bool {
	var rules, matches int
	for i := range l.rules {
		parts, n := l.split(i, index, adapters)
		rules, matches = rules+parts, matches+n
	}
	return rules <= maxRules && matches <= maxRouteMatches
}

// split counts the rules and the matches that one rule becomes in the route at an index.
func (l *layout) split(rule, index, adapters int) (parts, matches int) {
	if matches = adapters * l.each[rule]; index == 0 {
		matches += l.own[rule]
	}
	return (matches + l.limits[rule] - 1) / l.limits[rule], matches
}

// bytes estimates the memory of all routes before any is made. Frame is that of one without rules.
func (l *layout) bytes(frame int) (total int) {
	size := func(rule gatewayv1.HTTPRouteRule) int {
		return sizelimit.Bytes(&gatewayv1.HTTPRoute{Spec: gatewayv1.HTTPRouteSpec{Rules: []gatewayv1.HTTPRouteRule{rule}}})
	}
	for i, rule := range l.rules {
		perAdapter := size(gatewayv1.HTTPRouteRule{Matches: l.repeat(rule, []string{"any"})})
		rule.Matches = nil
		perPart := size(rule)
		for index, adapters := range &l.held {
			parts, _ := l.split(i, index, len(adapters))
			total += parts*perPart + len(adapters)*perAdapter
		}
	}
	for _, adapters := range &l.held {
		total += min(len(adapters), 1) * frame
	}
	return total
}

func (l *layout) render(index int) []gatewayv1.HTTPRouteRule {
	values := slices.Sorted(slices.Values(l.held[index]))
	var rules []gatewayv1.HTTPRouteRule
	for r, rule := range l.rules {
		matches := l.repeat(rule, values)
		if index == 0 {
			matches = append(l.models.own(rule), matches...)
		}
		rule.Matches = nil
		for i, chunk := range slices.Collect(slices.Chunk(matches, l.limits[r])) {
			part := rule.DeepCopy()
			part.Matches = chunk
			if i > 0 && part.Name != nil {
				part.Name = ptr.To(gatewayv1.SectionName(fmt.Sprintf("%s-%d", *rule.Name, i+1)))
			}
			rules = append(rules, *part)
		}
	}
	return rules
}

// matchLimit is 1 for a rule that replaces the prefix it matched, since Gateway API allows it no more.
func matchLimit(rule gatewayv1.HTTPRouteRule) int {
	filters := slices.Clone(rule.Filters)
	for _, backend := range rule.BackendRefs {
		filters = append(filters, backend.Filters...)
	}
	replaces := func(p *gatewayv1.HTTPPathModifier) bool { return p != nil && p.ReplacePrefixMatch != nil }
	for _, f := range filters {
		if (f.URLRewrite != nil && replaces(f.URLRewrite.Path)) || (f.RequestRedirect != nil && replaces(f.RequestRedirect.Path)) {
			return 1
		}
	}
	return maxRuleMatches
}
