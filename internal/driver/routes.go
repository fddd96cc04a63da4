package driver

import (
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/status"
)

// routeWait is the time that a gateway gets to serve a new route, before a status may say that the service is Ready.
// It is fixed, because nothing says when the gateway's proxies have the route. An Ingress has no conditions, and
// Istio accepts an HTTPRoute 100 ms before it sends it to them.
const routeWait = time.Second

// IsRoute reports whether a child is an Ingress or an HTTPRoute.
func IsRoute(child client.Object) bool {
	switch child.(type) {
	case *networkingv1.Ingress, *gatewayv1.HTTPRoute:
		return true
	}
	return false
}

func createsRoute(changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return c.verb == created && IsRoute(c.child) })
}

// awaitGateway puts off a report that leaves the service Ready, until its newest route is routeWait old.
func (d *Driver[S]) awaitGateway(routed time.Time, service *unstructured.Unstructured, report Report[S]) Report[S] {
	left := routeWait - time.Since(routed)
	if left <= 0 || report.Update == nil || d.app.DryRun {
		return report
	}
	next := statusof.Stored[S](service)
	if report.Update(next); status.IsTrue(d.kind.common(next).Conditions, status.Ready) {
		report.Update, report.RecheckAfter = nil, children.Soonest(report.RecheckAfter, left)
	}
	return report
}
