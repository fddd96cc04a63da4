package controller

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/readiness"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/problem"
)

// This file moves the requests of a member that is stopped or deleted to the rest of its routing group.

// leaveOnStop does not keep the routes of a service that may not be published.
func (r router) leaveOnStop(ctx context.Context, service *driver.Service, waited time.Duration) (done bool, err error) {
	if visibilityOf(service).Private {
		return true, nil
	}
	_, done, err = r.leaveGroup(ctx, service, waited)
	return done, err
}

// leaveGroup is done once no route sends shared requests to a leaving member, and the gateways have had time to
// apply that. It also returns the peers whose routes still do.
func (r router) leaveGroup(ctx context.Context, service *driver.Service, waited time.Duration) (senders []string, done bool, err error) {
	// Routes that cannot be listed may still lead to a member.
	if err := r.children.Cache(&gatewayv1.HTTPRoute{}).Err(); err != nil && storedGroup(service.Stored) != "" {
		return nil, false, err
	}
	own, err := r.giveUpShares(ctx, service)
	if err != nil {
		return nil, false, err
	}
	senders, theirs, err := r.senders(ctx, service.Stored, group.MemberOf(service.Stored).Exclusive)
	lags := func(r *gatewayv1.HTTPRoute) bool { return readiness.Route(r).State == readiness.Lagging }
	applying := len(theirs) > 0 && slices.ContainsFunc(append(theirs, own...), lags) && waited < gatewayPatience
	return senders, err == nil && len(senders) == 0 && !applying, err
}

// giveUpShares gives the shares in a leaving member's own routes to its peers, and returns those routes. The
// gateway may be using one of them, and the Service may be removed before them.
func (r router) giveUpShares(ctx context.Context, service *driver.Service) ([]*gatewayv1.HTTPRoute, error) {
	h, err := r.observeHeld(ctx, service)
	// With another finalizer of the garbage collector's, the routes are either going already or to be left as they are.
	if err != nil || slices.ContainsFunc(service.Stored.GetFinalizers(), func(name string) bool {
		return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	}) {
		return nil, err
	}
	changed, _ := h.changes(claims.Verdict{})
	now, err := r.children.Write(ctx, service.Stored, service.Children, changed)
	// A route that is rejected must not block a deletion or a stop.
	return children.All[*gatewayv1.HTTPRoute](now), problem.Retryable(err)
}

// senders lists the peers whose routes still name one of some backends, and returns all peers' routes.
// Those that are being deleted don't count, or two members would wait for each other.
func (r router) senders(
	ctx context.Context, stored *unstructured.Unstructured, backendsAmong func([]group.Member) []route.Backend,
) (senders []string, routes []*gatewayv1.HTTPRoute, err error) {
	peers, err := r.services.find(ctx, stored.GetNamespace(), byGroup, storedGroup(stored))
	if err != nil {
		return nil, nil, err
	}
	members := membersOf(peers)
	backends := backendsAmong(members)
	for i, member := range members {
		if member.Deleting || member.Name == stored.GetName() {
			continue
		}
		live, err := r.children.Observe(ctx, &peers[i])
		if err != nil {
			return nil, nil, err
		}
		theirs := children.All[*gatewayv1.HTTPRoute](live)
		named := route.Backends(theirs...)
		if slices.ContainsFunc(backends, func(b route.Backend) bool { return slices.ContainsFunc(named, b.Is) }) {
			senders = append(senders, member.Name)
		}
		routes = append(routes, theirs...)
	}
	return senders, routes, nil
}
