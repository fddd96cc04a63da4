package plan

import (
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
)

// RetiringKey in status.annotations is the time since which no request should reach the components and
// routes that the spec no longer has.
const RetiringKey = names.Prefix + "retiring-since"

// retireAfter is how long a gateway gets to act on the routes that replace them.
const retireAfter = 5 * time.Second

// leaving returns the Deployments that the spec no longer has, and that can still answer requests.
func (o *Observed) leaving() []*appsv1.Deployment {
	return slices.DeleteFunc(o.unwanted(), func(d *appsv1.Deployment) bool { return !o.takesRequests(d.Name) })
}

// takesRequests reports whether a Deployment has a ready pod, or an activator that holds its requests until it has.
func (l Live) takesRequests(deployment string) bool {
	return l.answers(deployment) || l.Activators().For(deployment).StandsIn()
}

// answers is HasReadyPod, but also counts the pods that a handover keeps from being available.
func (l Live) answers(deployment string) bool {
	d := l.Deployment(deployment)
	return d != nil && rolling.ReadyReplicas(d, nil) > 0
}

// Superseded returns the live routes that are of another kind than the wanted ones.
func (l Live) Superseded(wanted *network.Routes) []client.Object {
	if wanted == nil || len(wanted.All) == 0 {
		return nil
	}
	return slices.DeleteFunc(l.LiveRoutes(), func(live client.Object) bool { return reflect.TypeOf(live) == reflect.TypeOf(wanted.All[0].Object) })
}

// retire keeps what the spec no longer has until requests have stopped reaching it, and none waits for it to wake: a
// transformer, a canary, the predictor that a canary replaces, or the other kind of route.
func (r *renderer) retire() {
	leaving, routes := r.leaving(), r.Superseded(r.Routes)
	if len(leaving)+len(routes) == 0 {
		return
	}
	r.retiring = true
	inUse := (len(routes) > 0 && !r.routesWork()) || slices.ContainsFunc(leaving, r.stillServes)
	if !inUse {
		var held time.Duration
		for _, d := range leaving {
			held = max(held, r.Activators().For(d.Name).Owes(health.Deployment(d, health.Independent, r.PodsOf(d.Name)...)))
		}
		wait := driver.GraceSince(r.Previous.Annotations[RetiringKey], retireAfter+held, r.Now)
		if r.RetiringSince = wait.Since; wait.Left == 0 {
			return
		}
		r.RecheckAfter = children.Soonest(r.RecheckAfter, wait.Left)
	}
	r.add(routes...)
	r.keep(func(child client.Object) bool {
		belongs := func(d *appsv1.Deployment) bool {
			own := child.GetName() == d.Name && !isScaler(child)
			return (own && !driver.IsRoute(child)) || child.GetLabels()[activation.Label] == activatorOf(d.Name)
		}
		return child.GetName() == canaryService(r.Address) || slices.ContainsFunc(leaving, belongs)
	})
}

// stillServes reports whether a Deployment stands in for its successor, or a route that stays names its Service.
func (r *renderer) stillServes(d *appsv1.Deployment) bool {
	if r.Steps[r.Service.Predictor().Name].Front != nil {
		return true
	}
	staying := r.Children
	if r.RouteErr != nil {
		staying = r.LiveRoutes()
	}
	return d.Name != r.Address && slices.ContainsFunc(staying, func(child client.Object) bool { return slices.Contains(network.Backends(child), d.Name) })
}

// routesWork reports whether every wanted route exists and, if it is an HTTPRoute, has been accepted.
func (r *renderer) routesWork() bool {
	return !slices.ContainsFunc(r.Routes.All, func(route network.Route) bool {
		live := r.Route(route.Object)
		if httpRoute, ok := live.(*gatewayv1.HTTPRoute); ok {
			failure, _ := network.Verdict(httpRoute, route.Title)
			return failure != nil
		}
		return live == nil
	})
}
