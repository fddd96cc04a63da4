// Package readiness reads what gateways write into the status of routes and pools. It is pure.
//
// A gateway's reasons and messages are passed on for display. No state is decided by them, and its
// timestamps are left out.
package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/parentref"
)

// State is what gateways report on an object, from best to worst.
type State int

// The states.
const (
	Ready State = iota
	// Lagging means that a gateway has reported only on an older generation.
	Lagging
	// Silent means that a gateway has not reported, or reports Unknown.
	Silent
	// Unresolved means that a gateway accepts a route, but cannot resolve one of its backends.
	Unresolved
	// Rejected means that a gateway does not accept the object.
	Rejected
)

// Finding is a state and, unless it is Ready, its cause.
type Finding struct {
	State   State
	Message string
}

// Worst returns the first of the worst findings, which is Ready if there are none.
func Worst(findings ...Finding) Finding {
	return slices.MaxFunc(append([]Finding{{}}, findings...), func(a, b Finding) int { return cmp.Compare(a.State, b.State) })
}

// Routes and both versions of pool use these two types.
const (
	accepted     = string(gatewayv1.RouteConditionAccepted)
	resolvedRefs = string(gatewayv1.RouteConditionResolvedRefs)
)

// Route evaluates a route by its present parents. A former parent's entry may never be updated again.
func Route(r *gatewayv1.HTTPRoute) Finding {
	var findings []Finding
	subject := "HTTPRoute " + r.Name
	for _, parent := range parentref.All(r.Spec.ParentRefs, r.Namespace) {
		before := len(findings)
		for _, conditions := range health.ParentReports(r, parent, gatewayv1.RouteConditionAccepted) {
			findings = append(findings, evaluate(parent.String(), subject, r.Generation, conditions, accepted, resolvedRefs))
		}
		if len(findings) == before {
			findings = append(findings, Finding{Silent, fmt.Sprintf("%s has not reported on %s; if this lasts, check that its controller runs", parent, subject)})
		}
	}
	return Worst(findings...)
}

// Controller returns the controllerName under which a Gateway last reported on a route, or nothing.
func Controller(r *gatewayv1.HTTPRoute, gateway types.NamespacedName) (name string) {
	latest := int64(-1)
	for _, entry := range r.Status.Parents {
		parent, c := parentref.Of(entry.ParentRef, r.Namespace), meta.FindStatusCondition(entry.Conditions, accepted)
		if parent.IsGateway() && parent.NamespacedName == gateway && c != nil && c.ObservedGeneration > latest {
			name, latest = string(entry.ControllerName), c.ObservedGeneration
		}
	}
	return name
}

// unsupportedField is the reason with which NGINX Gateway Fabric accepts a route and ignores part of it.
const unsupportedField = "UnsupportedField"

// Reservations passes on what a route's present parents say that they ignore in it.
func Reservations(r *gatewayv1.HTTPRoute) (notes []string) {
	for _, parent := range parentref.All(r.Spec.ParentRefs, r.Namespace) {
		for c := range health.ParentReports(r, parent, gatewayv1.RouteConditionAccepted) {
			if c.Status == metav1.ConditionTrue && c.Reason == unsupportedField {
				notes = append(notes, fmt.Sprintf("%s ignores part of HTTPRoute %s (%s)", parent, r.Name, Quote(*c)))
			}
		}
	}
	return notes
}

// MayRejectTimeouts reports whether a route has timeouts, and a gateway found a value in it that it
// does not support.
func MayRejectTimeouts(r *gatewayv1.HTTPRoute) bool {
	return slices.ContainsFunc(r.Spec.Rules, func(rule gatewayv1.HTTPRouteRule) bool { return rule.Timeouts != nil }) &&
		slices.ContainsFunc(r.Status.Parents, func(entry gatewayv1.RouteParentStatus) bool {
			c := meta.FindStatusCondition(entry.Conditions, accepted)
			return c != nil && c.Reason == string(gatewayv1.RouteReasonUnsupportedValue)
		})
}

// Pool is the status of an InferencePool of either version.
type Pool struct {
	Key        types.NamespacedName
	Generation int64
	Parents    []inferencev1.ParentStatus
}

// On evaluates the pool by one Gateway. Entries are matched without their API group, where Istio puts its own.
func (p Pool) On(gateway types.NamespacedName) Finding {
	var findings []Finding
	reporter, subject := "Gateway "+gateway.String(), "InferencePool "+p.Key.Name
	for _, entry := range p.Parents {
		ref := entry.ParentRef
		key := types.NamespacedName{Namespace: cmp.Or(string(ref.Namespace), p.Key.Namespace), Name: string(ref.Name)}
		if key != gateway || cmp.Or(ref.Kind, "Gateway") != "Gateway" {
			continue
		}
		// Accepted alone hides a missing endpoint picker on most gateways, but not all write ResolvedRefs.
		needed := []string{accepted}
		if meta.IsStatusConditionFalse(entry.Conditions, resolvedRefs) {
			needed = append(needed, resolvedRefs)
		}
		findings = append(findings, evaluate(reporter, subject, p.Generation, entry.Conditions, needed...))
	}
	if len(findings) == 0 {
		return Finding{Silent, fmt.Sprintf("%s has not reported on %s", reporter, subject)}
	}
	worst := Worst(findings...)
	if worst.State == Unresolved {
		// A pool cannot work without its endpoint picker.
		worst.State = Rejected
	}
	return worst
}

func evaluate(gateway, subject string, generation int64, conditions []metav1.Condition, needed ...string) Finding {
	var findings []Finding
	for _, conditionType := range needed {
		switch c := meta.FindStatusCondition(conditions, conditionType); {
		case c != nil && !health.Current(c.ObservedGeneration, generation):
			findings = append(findings, Finding{Lagging, fmt.Sprintf("%s has not reported on the latest change to %s", gateway, subject)})
		case c == nil || c.Status == metav1.ConditionUnknown:
			findings = append(findings, Finding{Silent, fmt.Sprintf("%s has not reported %s on %s", gateway, conditionType, subject)})
		case c.Status == metav1.ConditionFalse:
			state := Rejected
			if conditionType == resolvedRefs {
				state = Unresolved
			}
			findings = append(findings, Finding{state, fmt.Sprintf("%s reports %s False on %s (%s)", gateway, conditionType, subject, Quote(*c))})
		}
	}
	return Worst(findings...)
}

// Quote gives a condition's reason and message on one line, short enough to leave room for a fix.
func Quote(c metav1.Condition) string {
	message := strings.Join(strings.Fields(c.Message), " ")
	if message == "" {
		return cmp.Or(c.Reason, "no reason given")
	}
	return fmt.Sprintf("%.200s: %.600s", c.Reason, message)
}
