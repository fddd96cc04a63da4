package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// openAIPath is the prefix of the OpenAI endpoint's route.
const openAIPath = "/openai/v1"

// claimAddresses takes out of a plan what other services have claimed.
func (r router) claimAddresses(ctx context.Context, v view, p *driver.Plan[plan]) error {
	verdict, err := r.claims.Claim(ctx, claimRequest(v, p.Detail))
	if problem.Retryable(err) != nil {
		return err
	}
	p.Detail.verdict = verdict
	if names.Stopped(v.Stored) {
		return nil
	}
	if v.seen != nil {
		p.Detail = p.Detail.withoutDenied(v.seen, problem.From(err))
		for _, obj := range p.Detail.objects {
			if r, ok := obj.(*gatewayv1.HTTPRoute); ok {
				route.MarkShared(r, v.seen.service, p.Detail.split.Shares)
			}
		}
	}
	p.Groups = p.Detail.groups(v)
	return nil
}

func claimRequest(v view, p plan) claims.Request {
	req := claims.Request{Service: v.Stored, Live: children.All[client.Object](v.Children), Keep: v.seen == nil || p.holds}
	if v.visibility.Private {
		req.Live, req.Keep = nil, false
	}
	if cfg := v.held.config; cfg != nil && cfg.Err(config.KeyIngress) == nil && cfg.Ingress.OpenAIEndpointGateway != "" {
		req.Reserved = []claims.Address{{Place: modelname.Place{Gateway: cfg.Ingress.OpenAIEndpointGateway}, Path: openAIPath}}
	}
	if v.seen != nil {
		req.Wanted = p.routes
		for _, own := range v.seen.routes {
			if own.found != nil {
				req.Referenced = append(req.Referenced, own.found)
			}
		}
		// A route that is missing for a moment must not cost the service its model names.
		req.Keep = req.Keep || (len(req.Referenced) < len(v.seen.routes) && !v.visibility.Private)
	}
	member := group.StoredClaim(v.Stored)
	if v.seen != nil && !req.Keep {
		member = v.seen.claim()
		if !v.visibility.Private {
			req.Models = v.seen.service.ModelNames()
		}
	}
	req.Share, req.Yields = member.Share(), member.Group != "" && member.Weight == 0
	return req
}

// withoutDenied applies the verdict. An edit that would cost the service an address which it has and may keep
// is held back, like any other bad edit. TooLarge, if it is not nil, is why the routes could not be claimed.
func (p plan) withoutDenied(o *observed, tooLarge *problem.Problem) plan {
	if len(p.verdict.Denied) == 0 && tooLarge == nil {
		return p
	}
	var left []client.Object
	for _, obj := range p.objects {
		if obj = p.verdict.Without(obj); obj != nil {
			left = append(left, obj)
		}
	}
	wanted, denied := addressesOf(p.routes), slices.Clone(p.verdict.Denied)
	if !p.holds {
		// The others are in a live route that is about to change.
		denied = slices.DeleteFunc(denied, func(d claims.Denial) bool { return !wanted.Has(d.Address) })
	}
	serious := slices.DeleteFunc(slices.Clone(denied), func(d claims.Denial) bool { return d.Holder != "" && modelOf(d.Address, o.service) != "" })
	lost := addressesOf(children.All[client.Object](o.live)).Difference(addressesOf(left))
	for _, d := range p.verdict.Denied {
		lost.Delete(d.Address)
	}
	const fix = "change the host or path in spec.router.route.http.spec, or the name of the service or its model"
	switch {
	case p.holds:
	case tooLarge != nil, lost.Len() > 0 && (len(serious) > 0 || lost.Intersection(wanted).Len() > 0):
		p.routeProblem = cmp.Or(tooLarge, claims.Problem(serious, fix), claims.Problem(denied, fix))
		p.objects = slices.DeleteFunc(left, driver.IsRoute)
		return p.holdingRoutes()
	case !p.decision.Wait && !slices.ContainsFunc(left, driver.IsRoute):
		serious = denied
	}
	p.objects, p.addressProblem = left, claims.Problem(serious, fix)
	return p
}

func addressesOf(routes []client.Object) sets.Set[claims.Address] {
	// Past the limit, the routes are held whatever this says.
	all, _ := claims.Addresses(routes...)
	return sets.New(all...)
}

// modelOf returns the name of the model or adapter by which an address leads to a service, or nothing.
func modelOf(a claims.Address, s *llm.Service) string {
	if a.Under("/" + s.PublishedName(s.ModelName())) {
		return s.ModelName()
	}
	_, rest, _ := strings.Cut(a.Conditions, "="+s.PublishedName(""))
	name, _, _ := strings.Cut(rest, "\n")
	return name
}

// lostModels maps the model names that the service's routes leave out to their holders, which may be empty.
func (o outcome) lostModels() map[string]string {
	lost := map[string]string{}
	for _, d := range o.verdict.Denied {
		if name := modelOf(d.Address, o.service); name != "" {
			lost[name] = d.Holder
		}
	}
	return lost
}
