package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/readiness"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// Each condition in this file is returned as a list, which is empty when the spec does not call for it.

func conditionFromProblem(conditionType string, p *problem.Problem) []api.Condition {
	if p != nil {
		return []api.Condition{status.Failed(conditionType, p)}
	}
	return []api.Condition{status.True(conditionType)}
}

// conditionFromGatewayStatus keeps the previous condition, with its generation, while the gateway has
// not reported on an edit. Ready therefore does not flap, and the members of a group, which watch each
// other's readiness, do not drop one another at each change of weight.
func (o outcome) conditionFromGatewayStatus(conditionType string, f readiness.Finding, waiting, rejected string) []api.Condition {
	previous := o.previous(conditionType)
	switch {
	case f.State == readiness.Ready:
		return conditionFromProblem(conditionType, nil)
	case f.State == readiness.Rejected:
		return conditionFromProblem(conditionType, problem.Of(rejected, "%s", f.Message))
	case f.State == readiness.Lagging && previous != nil && (previous.Status == metav1.ConditionTrue || previous.Reason == rejected):
		return []api.Condition{*previous}
	}
	return conditionFromProblem(conditionType, problem.Of(waiting, "%s", f.Message))
}

func (o outcome) gatewaysReady() []api.Condition {
	if len(route.GatewayRefs(o.service)) == 0 {
		return nil
	}
	p := cmp.Or(checkGatewayRefs(o.observed), checkClasses(o.gatewaysInUse()))
	for _, g := range o.gatewaysInUse() {
		if p != nil || g.found == nil {
			continue
		}
		if c := programmed(g.found); c.Status != metav1.ConditionTrue {
			p = problem.Of(reasons.GatewaysNotReady, "Gateway %s is not programmed (%s); check its status and its controller", g.key, readiness.Quote(c))
		}
	}
	return conditionFromProblem(llmstatus.GatewaysReady, p)
}

func (o outcome) ingressesReady() []api.Condition {
	if len(o.ingresses) == 0 {
		return nil
	}
	return conditionFromProblem(llmstatus.IngressesReady, checkIngresses(o.observed))
}

func (o outcome) routesReady() []api.Condition {
	const ready = llmstatus.HTTPRoutesReady
	switch {
	case o.withheld && len(o.routesNow) > 0:
		return conditionFromProblem(ready, cmp.Or(o.writeProblem, problem.Of(status.ReasonProgressing, "The HTTPRoute is being deleted")))
	case o.withheld:
		return conditionFromProblem(ready, nil)
	case !hasRoute(o.service):
		return nil
	case o.routeProblem != nil, o.addressProblem != nil:
		return conditionFromProblem(ready, cmp.Or(o.routeProblem, o.addressProblem))
	case o.writeProblem != nil && (o.routeRejected || o.service.ManagesRoute()):
		// The routes are written last, so any rejection kept them from being brought up to date.
		return conditionFromProblem(ready, o.writeProblem)
	case len(o.routesNow) == 0:
		return conditionFromProblem(ready, cmp.Or(o.decision.Why, problem.Of(status.ReasonProgressing, "The HTTPRoute is being created")))
	}
	if p := cmp.Or(checkClasses(o.gatewaysOf(parentRefs(o.routesNow))), o.policyProblem); p != nil {
		return conditionFromProblem(ready, p)
	}
	var findings []readiness.Finding
	for _, r := range o.routesNow {
		f := readiness.Route(r)
		if r.Name != route.Name(o.service.Name, 0) && o.service.ManagesRoute() && len(r.Status.Parents) == 0 {
			// One more route for more adapters is an edit like any other.
			f.State = readiness.Lagging
		}
		if f.State == readiness.Unresolved && r.Annotations[trialAnnotation] != "" && pool.ReadVerdict(r).Support == pool.Refused {
			// No request uses the rejected pool, and InferencePoolReady tells of it.
			f.State = readiness.Ready
		}
		findings = append(findings, f)
	}
	worst := readiness.Worst(findings...)
	if worst.State == readiness.Unresolved && !o.awaitsOwnBackends() {
		worst.State = readiness.Rejected
	}
	if worst.State >= readiness.Unresolved {
		if p := o.poolProblem(); p != nil {
			worst.Message += ". " + p.Message
		} else if o.service.ManagesRoute() && readiness.MayRejectTimeouts(o.routesNow[0]) {
			worst.Message += ". If this gateway does not support timeouts (GKE's does not), set ingress.disableHTTPRouteTimeout in the ConfigMap"
		}
	}
	if previous := o.previous(ready); o.awaitsNames && worst.State == readiness.Ready && previous != nil && previous.Status == metav1.ConditionTrue {
		// The routes are still those of the earlier generation.
		worst.State = readiness.Lagging
	}
	return o.conditionFromGatewayStatus(ready, worst, reasons.HTTPRoutesNotReady, reasons.HTTPRouteRejected)
}

// awaitsOwnBackends reports whether unresolved routes may need no fix. A gateway may see a
// new route before the workload Service, and InferencePoolReady says whether a pool has failed.
func (o outcome) awaitsOwnBackends() bool {
	usersService := func(b route.Backend) bool {
		return !b.IsPool() && !strings.HasSuffix(b.Name, llm.SuffixWorkloadService)
	}
	return slices.ContainsFunc(o.routesNow, func(r *gatewayv1.HTTPRoute) bool {
		support := pool.ReadVerdict(r).Support
		return (support == pool.NotFound && !slices.ContainsFunc(route.Backends(r), usersService)) ||
			(support == pool.Refused && o.poolGroupIn(o.routesNow) != "")
	})
}

// poolProblem explains a route that a gateway could not resolve, where the pool is the likely cause.
func (o outcome) poolProblem() *problem.Problem {
	apiGroup := o.poolGroupIn(o.routesNow)
	if apiGroup == "" {
		return nil
	}
	if p := checkOwnPool(o.observed); p != nil {
		return p
	}
	for _, r := range o.routesNow {
		switch v := pool.ReadVerdict(r); {
		case v.Support == pool.Refused && apiGroup == llm.PoolGroupV1:
			return problem.Of(reasons.InferencePoolsUnsupported, "Gateway %s serves no InferencePools of %s; "+
				"turn on its inference extension, use another Gateway, or remove spec.router.scheduler", v.Gateway, apiGroup)
		case v.Support == pool.Refused && o.service.ManagesRoute() && o.pools.Served.V1:
			// Every new service passes through this on a gateway that serves only v1.
			return problem.Of(reasons.WaitingForGateway, "Gateway %s rejects InferencePools of %s, so pool-migrator moves the route to v1; "+
				"if this lasts, check that it is running", v.Gateway, apiGroup)
		case v.Support == pool.Refused:
			return problem.Of(reasons.InferencePoolNotReady, "Gateway %s rejects InferencePools of %s; "+
				"pool-migrator moves a managed route to v1, as does the annotation %s: %s on the service", v.Gateway, apiGroup, pool.MigratedAnnotation, pool.MigratedValue)
		case v.Support == pool.Ambiguous && apiGroup == llm.PoolGroupV1alpha2:
			return problem.Of(reasons.InferencePoolNotReady, "Gateway %s rejects a kind, which may be one that your rules name or the InferencePool of %s; "+
				"correct the rule, or if it is right, set the annotation %s: %s on the service", v.Gateway, apiGroup, pool.MigratedAnnotation, pool.MigratedValue)
		case v.Support == pool.NotFound:
			return problem.Of(reasons.WaitingForGateway, "Gateway %s does not find a backend; if InferencePool %s exists and this lasts, "+
				"check that the gateway's inference extension is on", v.Gateway, o.service.PoolName())
		}
	}
	return nil
}

// poolReady follows the version of the pool that the routes name.
func (o outcome) poolReady() []api.Condition {
	const ready = llmstatus.InferencePoolReady
	s, apiGroup := o.service, o.poolGroupIn(o.routesNow)
	switch {
	case s.Scheduler() == nil:
		return nil
	case o.poolRejected:
		return conditionFromProblem(ready, o.writeProblem)
	}
	if p := cmp.Or(o.decision.Why, checkOwnPool(o.observed)); p != nil {
		return conditionFromProblem(ready, p)
	}
	facts := o.pools
	facts.V1 = o.poolNow
	consulted := apiGroup
	if (consulted == "" && (facts.V1 != nil || facts.Mirror == nil)) || s.PoolRef() != "" {
		consulted = llm.PoolGroupV1
	}
	parents, generation, found := facts.Parents(cmp.Or(consulted, llm.PoolGroupV1alpha2))
	switch {
	case !found:
		return conditionFromProblem(ready, o.noPool(consulted))
	case hasRoute(s) && len(o.routesNow) == 0:
		return conditionFromProblem(ready, problem.Of(reasons.WaitingForGateway, "No route leads to InferencePool %s yet", s.PoolName()))
	case apiGroup == "" && o.trial.Since == "":
		// Gateways report only on the pools that a route names, so there is nothing to wait for.
		return conditionFromProblem(ready, nil)
	}
	return o.poolAccepted(parents, generation)
}

func (o outcome) noPool(apiGroup string) *problem.Problem {
	switch {
	case o.writeProblem != nil || o.schedulerErr != nil:
		return cmp.Or(o.writeProblem, problem.From(o.schedulerErr))
	case apiGroup == llm.PoolGroupV1 && !o.pools.Served.V1:
		return problem.Of(problem.CRDNotInstalled, "spec.router.scheduler needs an InferencePool, which the cluster does not serve; install inferencepools.%s", apiGroup)
	}
	return problem.Of(reasons.InferencePoolFetchError, "InferencePool %s of %s does not exist; if this lasts, check the other conditions, and for v1alpha2 that pool-migrator runs",
		o.service.PoolName(), apiGroup)
}

func (o outcome) poolAccepted(parents []inferencev1.ParentStatus, generation int64) []api.Condition {
	const ready = llmstatus.InferencePoolReady
	reported := readiness.Pool{Key: types.NamespacedName{Namespace: o.service.Namespace, Name: o.service.PoolName()}, Generation: generation, Parents: parents}
	target := route.Backend{Kind: route.KindPool, Name: reported.Key.Name}
	var pools, routes []readiness.Finding
	for _, r := range o.routesNow {
		if slices.ContainsFunc(route.Backends(r), target.Is) {
			routes = append(routes, readiness.Route(r))
			for _, g := range o.gatewaysOf(r.Spec.ParentRefs) {
				pools = append(pools, reported.On(g.key))
			}
		}
	}
	f, resolved := readiness.Worst(pools...), readiness.Worst(routes...)
	if p := o.poolProblem(); p != nil && f.State != readiness.Ready && (f.State != readiness.Rejected || p.Reason == reasons.InferencePoolsUnsupported) {
		return conditionFromProblem(ready, p)
	}
	trust := o.config.Ingress.TrustResolvedRoute
	switch {
	case o.trial.Since != "" && f.State != readiness.Rejected:
		f = readiness.Finding{State: readiness.Silent, Message: fmt.Sprintf("Requests move to InferencePool %s once the gateway has had time to prepare it", reported.Key.Name)}
	case f.State != readiness.Silent:
	case resolved.State == readiness.Ready && trust, resolved.State == readiness.Lagging:
		// A route that lags may just have moved to this version of the pool.
		f.State = resolved.State
	case resolved.State == readiness.Ready:
		f.Message = fmt.Sprintf("%s, although it resolved the route and rejected nothing; "+
			"if this gateway never writes pool status, set ingress.trustResolvedRoute in the ConfigMap", f.Message)
	}
	return o.conditionFromGatewayStatus(ready, f, reasons.WaitingForGateway, reasons.InferencePoolNotReady)
}
