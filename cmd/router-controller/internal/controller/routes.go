package controller

import (
	"slices"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/profile"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
)

// renderRoutes fills the part of a plan that concerns the managed routes. It checks no reference.
func renderRoutes(o *observed, now time.Time) (plan, error) {
	s := o.service
	var decision pool.Decision
	target := route.Backend{Kind: route.KindPool, Name: s.PoolName()}
	if s.ManagesScheduler() {
		decision = pool.Decide(o.poolFacts(), now)
		target.Group = decision.Group
	} else if s.PoolRef() != "" && o.pools.Served.V1 {
		target.Group = llm.PoolGroupV1
	}
	if target.Group == "" {
		return routesTo(o, route.Workload(s.Name), decision, "")
	}
	bypassing := func(why string) (plan, error) {
		p, err := routesTo(o, route.Workload(s.Name), decision, why)
		for _, r := range p.httpRoutes() {
			r.Annotations[bypassedAnnotation] = target.Group
		}
		return p, err
	}
	if why := bypass(o); why != "" {
		return bypassing(why)
	}
	direct, err := routesTo(o, target, decision, "")
	// Whether a group's shared rules name the pool depends on its members' readiness, which a trial would change.
	leadsToPool := func(p plan) bool {
		return slices.Contains(route.OwnBackends(p.httpRoutes(), s, p.split.Shares), target)
	}
	trial := poolTrial(o, target.Group, now)
	if err != nil || trial.Since == "" || !leadsToPool(direct) {
		return direct, err
	}
	p, err := bypassing(bypassed + "until it is ready and the gateway has accepted its InferencePool")
	if err != nil {
		return p, err
	}
	if leadsToPool(p) {
		// The user's rules name the pool themselves.
		return direct, nil
	}
	main := p.httpRoutes()[0]
	main.Annotations[trialAnnotation], p.trial = trial.Since, trial
	route.AddTrial(main, s, target)
	return p, nil
}

func (p plan) httpRoutes() (routes []*gatewayv1.HTTPRoute) {
	for _, r := range p.routes {
		routes = append(routes, r.(*gatewayv1.HTTPRoute))
	}
	return routes
}

// routesTo renders the managed routes with one backend for the service's own requests. Why, unless it is empty,
// explains that this is not its pool.
func routesTo(o *observed, backend route.Backend, decision pool.Decision, why string) (plan, error) {
	s, traits, p := o.service, o.profiles.Traits(), plan{decision: decision}
	in := route.Input{Service: s, Config: o.config.Ingress, Backend: backend, NoTimeouts: traits.Has(profile.RejectsTimeouts), Live: o.routesIn(o.live)}
	for _, g := range o.gatewaysOf(route.Parents(s, o.config.Ingress.Gateway)) {
		if g.found != nil {
			in.Gateways = append(in.Gateways, g.found)
		}
	}
	if o.claim().Group != "" {
		p.split = group.Divide(group.Input{
			Self: o.asMember(), Model: s.ModelName(), Backend: backend, Members: o.members, Served: o.pools.Served,
			OnePool: traits.Has(profile.OnePickerPerRule), NoPools: o.poolsUnreachable(),
		})
		in.Shares, p.ignored = p.split.Shares, p.split.Ignored
	}
	if why != "" {
		// A bypass explains the group's backends too.
		p.ignored = []string{why}
	}
	out, err := renderWithOwnPool(in, traits)
	for _, r := range out.Routes {
		r.Annotations = decision.Annotations()
		if traits.Has(profile.FindsPickerByRuleName) {
			route.QualifyRuleNames(r)
		}
		p.routes = append(p.routes, r)
	}
	p.ignored = slices.Concat(out.Ignored, p.ignored)
	if failing := checkPools(o, out.Routes); failing != nil {
		return p, failing
	}
	return p, err
}

// renderWithOwnPool names the pool of a member that has no share with weight 0, if no other rule names it. A
// gateway evaluates only the pools that a route names, and the member is not ready until it has.
func renderWithOwnPool(in route.Input, traits profile.Trait) (route.Output, error) {
	out, err := route.Render(in)
	unnamed := in.Backend.IsPool() && !slices.ContainsFunc(route.Backends(out.Routes...), in.Backend.Is)
	if !unnamed || len(in.Shares) == 0 || len(in.Shares) == route.MaxBackends || !in.Shares[0].IsPool() || traits.Has(profile.OnePickerPerRule) {
		return out, err
	}
	in.Shares = append(slices.Clone(in.Shares), route.Share{Backend: in.Backend})
	return route.Render(in)
}

// asMember is the service as its peers see it, with what its merged spec asks for.
func (o *observed) asMember() group.Member {
	self := group.Member{Name: o.service.Name}
	if i := slices.IndexFunc(o.members, func(m group.Member) bool { return m.Name == self.Name }); i >= 0 {
		self = o.members[i]
	}
	self.Claim, self.Private = o.claim(), false
	return self
}
