package plan

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
)

// Reweighted returns the live routes whose shares no longer match their canaries' readiness, with only
// that corrected. It needs no valid spec.
func (o *Observed) Reweighted() (routes []client.Object) {
	if o.Exposure() == network.Private {
		return nil
	}
	for _, live := range children.All[*gatewayv1.HTTPRoute](o.Children) {
		want := &gatewayv1.HTTPRoute{ObjectMeta: ownMetadata(live), Spec: *live.Spec.DeepCopy()}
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

// ownMetadata leaves out other people's labels and annotations, or a write would make them ours to remove.
func ownMetadata(live client.Object) metav1.ObjectMeta {
	var ours struct{ Labels, Annotations []string }
	// A route that KServe made has no record, and only our label.
	_ = json.Unmarshal([]byte(live.GetAnnotations()[names.Prefix+"keys"]), &ours)
	pick := func(from map[string]string, keys []string) map[string]string {
		picked := maps.Clone(from)
		maps.DeleteFunc(picked, func(key, _ string) bool { return !slices.Contains(keys, key) })
		return picked
	}
	return metav1.ObjectMeta{
		Name: live.GetName(), Namespace: live.GetNamespace(),
		Labels: pick(live.GetLabels(), append(ours.Labels, isvc.NameLabel)), Annotations: pick(live.GetAnnotations(), ours.Annotations),
	}
}
