package plan

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/children"
)

// Reweighted returns the live routes whose shares no longer match their canaries' readiness, with only
// that corrected. It needs no valid spec.
func (o *Observed) Reweighted() (routes []client.Object) {
	if o.Exposure() == network.Private {
		return nil
	}
	for _, live := range children.All[*gatewayv1.HTTPRoute](o.Children) {
		want := &gatewayv1.HTTPRoute{ObjectMeta: ownkeys.Metadata(live, ownkeys.Record{Labels: []string{isvc.NameLabel}}), Spec: *live.Spec.DeepCopy()}
		if network.FollowReadiness(want, o.leadsToReadyPod); !reflect.DeepEqual(want.Spec, live.Spec) {
			routes = append(routes, want)
		}
	}
	return routes
}

// KeepsRoute reports whether the plan neither rewrites nor prunes a live route.
func (p *Plan) KeepsRoute(live client.Object) bool {
	return p.RouteErr != nil || slices.Contains(p.Children, live)
}

// HasReadyPod reports whether a Deployment exists and can answer requests.
func (l Live) HasReadyPod(deployment string) bool {
	d := l.Deployment(deployment)
	return d != nil && health.Deployment(d, health.Independent).HasReadyPod
}

func (l Live) leadsToReadyPod(name string) bool {
	service := children.Get[corev1.Service](l.Children, name)
	return service != nil && slices.ContainsFunc(children.All[*appsv1.Deployment](l.Children), func(d *appsv1.Deployment) bool {
		return service.Labels[isvc.AppLabel] == isvc.AppOf(d.Name) && l.HasReadyPod(d.Name)
	})
}
