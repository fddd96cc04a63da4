// Command pool-migrator keeps a v1alpha2 mirror of each managed InferencePool, and decides from what
// gateways say when a service moves to the v1 pool.
package main

import (
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/pool-migrator/internal/controller"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
)

func main() {
	app.Main(app.Component{
		Name:    llmstatus.Migrator.Name,
		Summary: "Mirrors each managed InferencePool as v1alpha2, and moves services to v1 when their gateway needs it.",
		Types:   runtime.NewSchemeBuilder(gatewayv1.Install, pool.AddToScheme),
		Setup:   controller.Setup,
		Render:  app.Renderer{Kind: v1alpha2.ServiceKind.GroupKind(), Children: controller.RenderFiles},
	})
}
