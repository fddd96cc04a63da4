package controller

import (
	"cmp"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/scheduler"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
)

// plan is what a reconcile wants.
type plan struct {
	// objects are in the order of writing: the endpoint picker, its pool, the policies, then the routes,
	// since some gateways never resolve a route that is older than its pool.
	objects []client.Object
	// routes are the managed routes as rendered, even if they must wait. There are none while they are held.
	routes []client.Object
	// partial means that some children are left as they are, and may need any of the others. Only
	// what withdraws names is then pruned.
	partial bool
	// holds means that the live routes stay, and keepsPolicies that the live policies do.
	holds, keepsPolicies bool
	// routesMiss and poolMisses are the configs without which those stay as they are.
	routesMiss, poolMisses absence
	verdict                claims.Verdict
	// addressProblem names an address that the routes leave out.
	addressProblem *problem.Problem
	// routeProblem is why the routes are left as they are.
	routeProblem *problem.Problem
	// policyProblem names a policy that cannot be made, and without which requests fail.
	policyProblem *problem.Problem

	scheduler scheduler.Rendered
	// schedulerErr is a problem, after which the scheduler and its pool are left as they are.
	schedulerErr error

	decision pool.Decision
	trial    driver.Grace
	split    group.Split
	ignored  []string
}

// groups says what becomes of each child.
func (p plan) groups(v view) (groups []driver.Group) {
	var changed []client.Object
	if v.visibility.Private {
		groups = append(groups, driver.Remove(driver.IsRoute))
	}
	groups = append(groups, driver.Apply(p.objects...))
	if !v.visibility.Private {
		var emptied func(client.Object) bool
		if changed, emptied = v.held.changes(p.verdict); p.holds {
			groups = append(groups, driver.Apply(changed...), driver.Remove(emptied))
		}
	}
	groups = append(groups, driver.Apply(p.scheduler.Rollout.Last...), driver.Keep(p.scheduler.OldPodsNeed, nil), driver.Keep(v.dropped.keeps, nil))
	if p.keepsPolicies {
		groups = append(groups, driver.Keep(isPolicy, nil))
	}
	if p.partial {
		groups = append(groups, driver.Remove(p.withdraws), driver.Keep(driver.All, cmp.Or(v.specErr, p.schedulerErr)))
	}
	// A rejection may last, and must not keep the routes from following their group.
	return append(groups, driver.Fallback(changed...))
}

// withdraws reports whether a child is a route that is no longer wanted. An error in the scheduler
// must not keep a model exposed.
func (p plan) withdraws(child client.Object) bool {
	isNamesake := func(obj client.Object) bool { return driver.IsRoute(obj) && obj.GetName() == child.GetName() }
	return !p.holds && driver.IsRoute(child) && !slices.ContainsFunc(p.objects, isNamesake)
}

func render(o *observed, now time.Time) plan {
	s := o.service
	p := renderScheduler(o)
	if !s.ManagesRoute() {
		p = p.withPolicies(o, "")
		// A managed route serves until the user's own can take over.
		p.routeProblem = cmp.Or(checkOwnRoutes(o), checkPools(o, o.routesIn(children.Set{})))
		if p.routeProblem != nil && mainRoute(o.live, s.Name) != nil {
			return p.holdingRoutes()
		}
		return p
	}
	routed, err := renderRoutes(o, now)
	p.routeProblem = cmp.Or(checkManagedRoute(o), problem.From(err))
	if p.routeProblem == nil && (!scheduler.Runs(s, o.live) || (o.pools.Served.V1 && o.pools.V1 == nil)) {
		// No route is moved to a picker or a pool that the scheduler's error keeps from being made.
		// A mirror proves neither, since pool-migrator makes it from the spec.
		p.routeProblem = problem.From(p.schedulerErr)
	}
	if p.routeProblem == nil && mainRoute(o.live, s.Name) != nil {
		// Without its class a Gateway has no profile, and a route that is rendered without one differs.
		p.routeProblem = checkClasses(o.gatewaysOf(route.Parents(s, o.config.Ingress.Gateway)))
	}
	if p.routesMiss = routeSources(o, routed.routes); len(p.routesMiss.configs) > 0 {
		p.routeProblem, p.split = p.routesMiss.failure(routesStay), routed.split
	}
	if p.routeProblem != nil || len(p.routesMiss.configs) > 0 {
		return p.withPolicies(o, "").holdingRoutes()
	}
	p = p.withPolicies(o, routed.decision.Group)
	p.routes, p.decision, p.trial, p.split = routed.routes, routed.decision, routed.trial, routed.split
	p.ignored = append(p.ignored, routed.ignored...)
	if !p.decision.Wait {
		p.objects = append(p.objects, p.routes...)
	}
	return p
}

// holdingRoutes leaves the live routes as they are, but for what held changes.
func (p plan) holdingRoutes() plan {
	p.holds, p.partial = true, true
	return p
}

// renderScheduler fills the part of a plan that concerns the scheduler and its pool.
func renderScheduler(o *observed) plan {
	var p plan
	var pools []client.Object
	if o.service.ManagesScheduler() && o.pools.Served.V1 {
		want := pool.V1(o.service)
		// The picker's Service follows the pool, so the two stay together.
		pools, p.poolMisses = []client.Object{want}, poolSources(o, want)
		if failure := p.poolMisses.failure(poolStays); failure != nil {
			p.schedulerErr = failure
		}
	}
	if len(p.poolMisses.configs) == 0 {
		p.scheduler, p.schedulerErr = scheduler.Render(o.scheduler, o.live)
	}
	p.ignored = slices.Concat(o.visibilityNotes, idleFields(o.service), p.scheduler.Warnings)
	if p.partial = p.schedulerErr != nil || len(p.poolMisses.configs) > 0; !p.partial {
		p.objects = slices.Concat(p.scheduler.Objects, pools)
	}
	return p
}
