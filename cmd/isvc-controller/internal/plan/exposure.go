package plan

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
)

// LiveRoutes returns the service's Ingresses and HTTPRoutes.
func (l Live) LiveRoutes() []client.Object {
	return slices.DeleteFunc(children.All[client.Object](l.Children), func(child client.Object) bool { return !driver.IsRoute(child) })
}

// Visibility says whether the service's metadata lets it be published.
func (o *Observed) Visibility() visibility.Decision {
	return visibility.Decide(o.Stored, o.Previous.Annotations, len(o.LiveRoutes()) > 0)
}

// Exposure picks the kind of route. It needs no valid spec.
func (o *Observed) Exposure() network.Exposure {
	configured := network.Configured(o.Config)
	switch {
	case configured == network.Private, o.Visibility().Private:
		return network.Private
	case o.Config.Err(config.KeyIngress) != nil && len(children.All[*gatewayv1.HTTPRoute](o.Children)) > 0:
		// The routes stay as they are, and go on splitting traffic.
		return network.ByGateway
	}
	return configured
}
