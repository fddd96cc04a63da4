package driver

import (
	"maps"
	"slices"
	"strconv"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/status"
)

// gatewayWait is the time that a gateway gets to learn of a new route or a first endpoint, before a status may say that
// the service is Ready. It is fixed, because nothing says when the gateway's proxies have them. An Ingress has no
// conditions, and Istio accepts an HTTPRoute 100 ms before it sends it to them.
const gatewayWait = time.Second

// gatewayLag is what a gateway may not know yet.
type gatewayLag struct {
	// routed is when the service's newest route was created.
	routed time.Time
	// turning is whether the service is about to turn Ready.
	turning timedState
}

// IsRoute reports whether a child is an Ingress or an HTTPRoute.
func IsRoute(child client.Object) bool {
	switch child.(type) {
	case *networkingv1.Ingress, *gatewayv1.HTTPRoute:
		return true
	}
	return false
}

func (l *gatewayLag) note(changes []change, now time.Time) {
	if slices.ContainsFunc(changes, func(c change) bool { return c.verb == created && IsRoute(c.child) }) {
		l.routed = now
	}
}

// left returns how long a report must still wait. Starting says that the service has an endpoint but is not Ready yet,
// and ready tells whether the report leaves it Ready.
func (l *gatewayLag) left(starting bool, ready func() bool, now time.Time) time.Duration {
	left := gatewayWait - now.Sub(l.routed)
	waits := (starting || left > 0) && ready()
	if age := l.turning.age(strconv.FormatBool(starting && waits), now); starting {
		left = max(left, gatewayWait-age)
	}
	if !waits {
		return 0
	}
	return max(left, 0)
}

// awaitGateway puts off a report that would call the service Ready too early.
func (d *Driver[S]) awaitGateway(lag *gatewayLag, service *unstructured.Unstructured, live children.Set, report Report[S]) Report[S] {
	if report.Update == nil || d.app.DryRun {
		return report
	}
	starting := d.endpoints != nil && conditionsOf(service)[status.Ready] != conditionTrue &&
		slices.Contains(slices.Collect(maps.Values(d.listed(live))), readyPod)
	ready := func() bool {
		next := statusof.Stored[S](service)
		report.Update(next)
		return status.IsTrue(d.kind.common(next).Conditions, status.Ready)
	}
	if left := lag.left(starting, ready, time.Now()); left > 0 {
		report.Update, report.RecheckAfter = nil, children.Soonest(report.RecheckAfter, left)
	}
	return report
}
