package driver

import (
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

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
	// left is how long the last status still had to wait.
	left time.Duration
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

// wait decides for how long a status must wait. Turning says that it would make a service with an endpoint Ready.
func (l *gatewayLag) wait(ready, turning bool, now time.Time) {
	l.left = 0
	if ready {
		l.left = max(gatewayWait-now.Sub(l.routed), 0)
	}
	if age := l.turning.age(strconv.FormatBool(turning), now); turning {
		l.left = max(l.left, gatewayWait-age)
	}
}

// awaitGateway makes an update change nothing while it would call the service Ready too early. That is decided
// on the status that is written, since another controller may have just completed the rest of it.
func (d *Driver[S]) awaitGateway(lag *gatewayLag, live children.Set, update func(*S)) func(*S) {
	exposed := d.hasEndpoint(live)
	if now := time.Now(); update == nil || d.app.DryRun || (!exposed && now.Sub(lag.routed) >= gatewayWait) {
		lag.wait(false, false, now)
		return update
	}
	isReady := func(s *S) bool { return status.IsTrue(d.kind.common(s).Conditions, status.Ready) }
	return func(stored *S) {
		before := d.kind.clone(stored)
		update(stored)
		if lag.wait(isReady(stored), exposed && isReady(stored) && !isReady(before), time.Now()); lag.left > 0 {
			*stored = *before
		}
	}
}

// hasEndpoint reports whether the slices list a ready pod. If the Services are another controller's, a route stands for that.
func (d *Driver[S]) hasEndpoint(live children.Set) bool {
	if len(children.All[*corev1.Service](live)) == 0 {
		return slices.ContainsFunc(children.All[client.Object](live), IsRoute)
	}
	return d.endpoints != nil && slices.Contains(slices.Collect(maps.Values(d.listed(live))), readyPod)
}
