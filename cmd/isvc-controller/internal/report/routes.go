package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/status"
)

// routeRecords are the keys of status.annotations that outlast a stop and an invalid spec.
var routeRecords = []string{claims.Key, modelname.Key, visibility.PublishedKey, keys.OpenAIPath, plan.AddressKey}

// recordRoutes notes which addresses and model names are the service's.
func (r *reporter) recordRoutes() {
	if known := r.Plan != nil && r.Plan.Routes != nil; known || r.Exposure() == network.Private {
		path := ptr.Deref(r.Plan, plan.Plan{}).OpenAI.Path
		r.setAnnotations(func(key string) bool { return key == keys.OpenAIPath }, map[string]string{keys.OpenAIPath: path})
	}
	r.out.Annotations = r.Published.Record(maps.Clone(r.out.Annotations))
	if r.Claims == nil {
		return
	}
	r.out.Annotations = r.Claims.Record(r.out.Annotations)
	// A client must not be sent to someone else's model.
	denied := func(url string) bool {
		return slices.ContainsFunc(r.Claims.Denied, func(d claims.Denial) bool { return strings.HasSuffix(url, "://"+d.Host) })
	}
	if denied(r.out.URL) {
		r.out.URL = ""
	}
	for kind, component := range r.out.Components {
		if denied(component.URL) {
			component.URL = ""
			r.out.Components[kind] = component
		}
	}
}

// reportRoutes changes the URLs only when they can be used, so that a client never gets one that does not answer.
func (r *reporter) reportRoutes() {
	routes := r.Plan.Routes
	if routes == nil {
		if r.out.URL != "" || !status.IsTrue(r.Previous.Conditions, IngressReady) {
			r.keep(IngressReady)
		}
		r.reportProblem(r.Plan.RouteErr, IngressReady)
		return
	}
	condition := r.routeCondition(routes)
	moving := condition.Reason == network.ParentStatusNotAvailable && len(r.Superseded(routes)) > 0 && status.IsTrue(r.Previous.Conditions, IngressReady) && r.out.URL != ""
	if moving {
		condition.Status, condition.Message = metav1.ConditionTrue, "The Ingress serves meanwhile. "+condition.Message
	}
	r.set(condition)
	// A private service's URLs too are made from the ConfigMap's domain.
	current := (r.Failure == nil || r.isNotice(r.Failure)) && !moving && (r.Config.Err(config.KeyIngress) == nil || r.out.URL == "")
	if condition.Status == metav1.ConditionTrue && current && !slices.Contains(r.joining, v1beta1.TransformerComponent) {
		r.out.URL, r.out.Address = routes.URL, &api.Addressable{URL: routes.Address}
	}
	components := map[v1beta1.ComponentType]v1beta1.ComponentStatus{}
	for _, c := range r.Service.Stable() {
		component := r.out.Components[c.Type]
		if status.IsTrue(r.conditions, conditionOf(c.Type)) && current {
			component.URL = routes.ComponentURLs[c.Type]
		}
		components[c.Type] = component
	}
	r.out.Components = components
}

func (r *reporter) routeCondition(routes *network.Routes) api.Condition {
	if routes.Exposure == network.Private {
		return status.True(IngressReady)
	}
	if taken := claims.Problem(ptr.Deref(r.Claims, claims.Verdict{}).Denied, "rename this service, or delete the other"); taken != nil {
		return status.Failed(IngressReady, taken)
	}
	for _, c := range r.Service.Stable() {
		if status.IsTrue(r.conditions, conditionOf(c.Type)) {
			continue
		}
		if previous := r.previous(IngressReady); previous != nil && slices.Contains(r.joining, c.Type) {
			return *previous
		}
		reason := network.Title(c.Type) + " ingress not created"
		if routes.Exposure == network.ByGateway {
			reason = network.Title(c.Type) + " Deployment NotReady"
		}
		return status.False(IngressReady, reason, fmt.Sprintf("routes wait for the %s to be ready", c.Type))
	}
	condition := status.True(IngressReady)
	for _, route := range routes.All {
		switch live := r.Route(route.Object).(type) {
		case nil:
			return status.False(IngressReady, route.Title+" Deployment NotReady", fmt.Sprintf("route %s has not been created yet", route.Object.GetName()))
		case *gatewayv1.HTTPRoute:
			cause, lags := network.Verdict(live, route.Title)
			// Nobody depends yet on a route that has just been added beside the others.
			joined := cause != nil && cause.Reason == network.ParentStatusNotAvailable && len(live.Status.Parents) == 0 && len(r.Superseded(routes)) == 0 && route.Extra
			if (lags || joined) && status.IsTrue(r.Previous.Conditions, IngressReady) {
				condition = *r.previous(IngressReady)
			} else if cause != nil {
				return status.Failed(IngressReady, cause)
			}
		}
	}
	return condition
}
