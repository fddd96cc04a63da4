package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// patience is how long a state that every migration may pass through must last to count as stuck.
const patience = 30 * time.Second

// The reasons of PoolMirrored.
const (
	reasonMirrored = "Mirrored"
	reasonRetiring = "Retiring"
)

// The reasons of PoolMigrationBlocked, besides those of a mirror that cannot be written and of bad pins.
const (
	reasonGatewayServesNoPools = "GatewayServesNoPools"
	reasonV1Refused            = "V1Refused"
	reasonGatewaysDisagree     = "GatewaysDisagree"
	reasonUnknownKind          = "UnknownKind"
	reasonBackendNotFound      = "BackendNotFound"
	reasonRouteNotMoved        = "RouteNotMoved"
	reasonMirrorInUse          = "MirrorInUse"
)

// outcome is what the service's status should say.
type outcome struct {
	conditions   []api.Condition
	recheckAfter time.Duration
}

// report takes o.mirror as the write left it. No condition is ever False: a service may be healthy
// at any stage, and even when its migration is stuck.
func report(o *observed, p plan, writeProblem *problem.Problem) outcome {
	var out outcome
	if c := mirrored(o, p); c != nil {
		out.conditions = append(out.conditions, *c)
	}
	if p.migrated != nil {
		out.conditions = append(out.conditions, *p.migrated)
	}
	blocker := writeProblem
	if o.source != nil {
		var slow *problem.Problem
		slow, out.recheckAfter = overdue(o, p)
		blocker = cmp.Or(problem.From(o.pinsErr), rejection(o, p), writeProblem, slow, missingV1(o, p), inUse(o, p))
	}
	if blocker != nil {
		out.conditions = append(out.conditions, status.Notice(llmstatus.PoolMigrationBlocked, blocker.Reason, blocker.Message))
	}
	return out
}

func mirrored(o *observed, p plan) *api.Condition {
	switch {
	case p.mirror == retiring:
		return new(status.Unknown(llmstatus.PoolMirrored, reasonRetiring, "No route names the v1alpha2 InferencePool, and it is about to be deleted"))
	case p.mirror == offered && o.mirror != nil:
		return new(status.Notice(llmstatus.PoolMirrored, reasonMirrored, losses(o.source)))
	}
	return nil
}

// losses says what a mirror cannot carry of a v1 pool, which may be nil.
func losses(v1 *inferencev1.InferencePoolSpec) string {
	var lost []string
	if v1 != nil && len(v1.TargetPorts) > 1 {
		lost = append(lost, "target ports after the first")
	}
	if v1 != nil && v1.AppProtocol == inferencev1.AppProtocolH2C {
		lost = append(lost, "appProtocol")
	}
	if len(lost) == 0 {
		return ""
	}
	return "The v1alpha2 InferencePool has no place for " + strings.Join(lost, " or ") + "; pin v1 if the service depends on that"
}

// rejection finds an InvalidKind that no migration will fix.
func rejection(o *observed, p plan) *problem.Problem {
	group, v := o.routeGroup(), pool.ReadVerdict(o.route)
	said := fmt.Sprintf("It says: %.500s", v.Message)
	switch {
	case group == "":
	case group == llm.PoolGroupV1alpha2 && v.Support == pool.Disputed && p.migrated == nil:
		return problem.Of(reasonGatewaysDisagree,
			"Gateway %s rejects the v1alpha2 InferencePool, which another of the route's gateways serves; pin v1 once all of them serve that. %s", v.Gateway, said)
	case group == llm.PoolGroupV1alpha2 && v.Support == pool.Ambiguous && p.migrated == nil:
		return problem.Of(reasonUnknownKind,
			"Gateway %s rejects a kind, and the route names others than Services and InferencePools, so it may not mean the v1alpha2 pool; "+
				"correct that backend, or pin v1 if it is right. %s", v.Gateway, said)
	case group == llm.PoolGroupV1alpha2:
	case v.Support == pool.Refused && p.migrated.Reason == reasonGatewayRefused:
		return problem.Of(reasonGatewayServesNoPools,
			"Gateway %s rejected both versions of InferencePool, so it serves no pools; turn on its inference extension, "+
				"use another gateway, or remove spec.router.scheduler. %s", v.Gateway, said)
	case v.Support == pool.Refused, v.Support == pool.Disputed:
		return problem.Of(reasonV1Refused,
			"Gateway %s rejects the v1 InferencePool, and a service never moves back; upgrade the gateway or turn on its inference extension. %s", v.Gateway, said)
	case v.Support == pool.Unknown:
		// The gateway has not reported on the edited route yet, so its last answer still holds.
		stored := o.condition(llmstatus.PoolMigrationBlocked)
		if stored != nil && slices.Contains([]string{reasonGatewayServesNoPools, reasonV1Refused}, stored.Reason) && awaitsGateway(o.route) {
			return &problem.Problem{Reason: stored.Reason, Message: stored.Message}
		}
	}
	return nil
}

// awaitsGateway reports whether all of the route's status is about an older generation.
func awaitsGateway(route *gatewayv1.HTTPRoute) bool {
	for _, parent := range route.Status.Parents {
		for _, c := range parent.Conditions {
			if health.Current(c.ObservedGeneration, route.Generation) {
				return false
			}
		}
	}
	return len(route.Status.Parents) > 0
}

// overdue finds a wait that has gone on too long, or says when it will have.
func overdue(o *observed, p plan) (*problem.Problem, time.Duration) {
	var since time.Time
	var cause *problem.Problem
	switch group, v := o.routeGroup(), pool.ReadVerdict(o.route); {
	case group == llm.PoolGroupV1alpha2 && p.migrated != nil:
		since = o.now
		if o.progress.Migrated {
			since = o.condition(llmstatus.PoolMigrated).LastTransitionTime.Time
		}
		cause = problem.Of(reasonRouteNotMoved,
			"HTTPRoute %s still names the v1alpha2 InferencePool; check that router-controller is running, and see the condition %s",
			o.route.Name, llmstatus.HTTPRoutesReady)
	case group == llm.PoolGroupV1alpha2 && v.Support == pool.NotFound && o.mirror != nil:
		since = v.Since
		cause = problem.Of(reasonBackendNotFound,
			"Gateway %s misses a backend although the v1alpha2 InferencePool exists, which shows neither support nor its lack; "+
				"check that its inference extension is on, or pin v1. It says: %.500s", v.Gateway, v.Message)
	default:
		return nil, 0
	}
	if left := since.Add(patience).Sub(o.now); left > 0 {
		return nil, left
	}
	return cause, 0
}

func missingV1(o *observed, p plan) *problem.Problem {
	rejected := o.routeGroup() == llm.PoolGroupV1alpha2 && pool.ReadVerdict(o.route).Support == pool.Refused
	if o.served.V1 || (p.migrated == nil && !o.pins.V1 && !rejected) {
		return nil
	}
	return problem.Of(problem.CRDNotInstalled, "The service needs the v1 InferencePool, whose CRD is missing; install inferencepools.%s", llm.PoolGroupV1)
}

// inUse leaves out the service's own route, which is on its way to v1.
func inUse(o *observed, p plan) *problem.Problem {
	if p.migrated == nil || !o.pins.Retire || p.mirror != offered {
		return nil
	}
	for _, route := range o.users {
		if o.route == nil || route.Namespace != o.route.Namespace || route.Name != o.route.Name {
			return problem.Of(reasonMirrorInUse,
				"The v1alpha2 InferencePool stays while HTTPRoute %s names it; change that backend's group to %s, or pin v1 on the service that owns the route",
				route, llm.PoolGroupV1)
		}
	}
	return nil
}
