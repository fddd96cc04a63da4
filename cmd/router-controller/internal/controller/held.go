package controller

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/profile"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/status"
)

// held is what decides how live routes change while they cannot be rendered. They stay as they are, but
// for what harms other services: shares that the group has moved on from, addresses that are someone
// else's, and rule names by which a gateway picks the wrong scheduler. None of it needs a readable spec.
type held struct {
	self group.Member
	// published is the group as the service last reported it, or nil.
	published *v1alpha2.GroupStatus
	routes    []*gatewayv1.HTTPRoute
	members   []group.Member
	served    pool.Served
	config    *config.Config
	// frozen keeps the shares of the members that stay. Without its Gateway no member is ready, and each
	// would be dropped in its turn.
	frozen bool
}

func (r router) observeHeld(ctx context.Context, service *driver.Service) (h held, err error) {
	stored := service.Stored
	h = held{routes: children.All[*gatewayv1.HTTPRoute](service.Children)}
	if h.config, err = r.config.Load(ctx, service.Reader); err != nil || len(h.routes) == 0 {
		return h, err
	}
	if h.self.Name = stored.GetName(); storedGroup(stored) == "" && group.Published(stored) == nil {
		return h, nil
	}
	h.self, h.served = group.MemberOf(stored), pool.ObserveServed(ctx, service.Reader)
	h.published = ptr.Deref(status.Of[llmstatus.Status](stored).Router, v1alpha2.RouterStatus{}).Group
	h.members, err = r.services.members(ctx, stored.GetNamespace(), h.self.Group)
	return h, err
}

// changes returns the routes that must change, and a test for those of which nothing is left.
func (h held) changes(verdict claims.Verdict) (changed []client.Object, emptied func(client.Object) bool) {
	// A route that KServe made has no record of these.
	inherited := ownkeys.Record{
		Labels:      append(slices.Collect(maps.Keys(llm.Labels(h.self.Name, llm.ComponentRouter))), route.GroupLabel),
		Annotations: []string{pool.MigratedAnnotation},
	}
	var empty []string
	for _, live := range h.routes {
		qualifies := h.config.Err(config.KeyIngress) == nil && liveTraits(live, h.config.Ingress.GatewayProfiles).Has(profile.FindsPickerByRuleName)
		// Every reconcile asks, and for most routes there is nothing to copy and compare.
		if !qualifies && h.self.Group == "" && h.published == nil && len(verdict.Denied) == 0 {
			continue
		}
		want := &gatewayv1.HTTPRoute{ObjectMeta: ownkeys.Metadata(live, inherited), Spec: *live.Spec.DeepCopy()}
		h.followGroup(want)
		if qualifies {
			route.QualifyRuleNames(want)
		}
		switch left, _ := verdict.Without(want).(*gatewayv1.HTTPRoute); {
		case left == nil:
			empty = append(empty, live.Name)
		case !reflect.DeepEqual(left.Spec, live.Spec):
			if len(left.Spec.Rules) != len(live.Spec.Rules) {
				delete(left.Annotations, route.SharedAnnotation)
			}
			changed = append(changed, left)
		}
	}
	return changed, func(child client.Object) bool {
		return driver.IsRoute(child) && slices.Contains(empty, child.GetName())
	}
}

// followGroup gives a route the shares that the other members' routes have, since a gateway may use any of them.
func (h held) followGroup(r *gatewayv1.HTTPRoute) {
	gone := group.Departed(h.self.Name, h.members, h.published)
	if shared := route.Shared(r); len(shared.Spec.Rules) > 0 && !h.frozen && h.self.Group == r.Labels[route.GroupLabel] {
		// What the gateway can do is read from the route, as the ConfigMap may be what is missing.
		in := group.Input{Self: h.self, Backend: route.Workload(h.self.Name), Members: h.members, Served: h.served, OnePool: route.MostPools(shared) < 2}
		var apiGroup string
		for named := range pool.Backends(shared) {
			apiGroup = cmp.Or(apiGroup, named)
		}
		if in.NoPools = apiGroup == ""; !in.NoPools && h.self.Pool != "" {
			// The shared rules may name only the pools of peers, which can be of the other version.
			own := pool.RouteGroup(&metav1.ObjectMeta{Namespace: r.Namespace, Name: h.self.Name}, r)
			in.Backend = route.Backend{Group: cmp.Or(own, apiGroup), Kind: route.KindPool, Name: h.self.Pool}
		}
		known := slices.Concat(gone, h.self.Exclusive(nil))
		for _, m := range h.members {
			known = append(known, m.Exclusive(nil)...)
		}
		route.Reshare(r, known, group.Divide(in).Shares)
	}
	route.Drop(r, gone)
}
