// Package app describes router-controller, for its own command and for programs that render or plan with it.
package app

import (
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/controller"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	sharedapp "github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
)

// New returns the component.
func New() sharedapp.Component {
	return sharedapp.Component{
		Name:    llmstatus.Router.Name,
		Summary: "Keeps the routes, schedulers and pools of LLMInferenceServices.",
		Types:   runtime.NewSchemeBuilder(gatewayv1.Install, pool.AddToScheme),
		Setup:   controller.Setup,
		// Every replica works, on the services of its own slots.
		OwnElection: true,
		Render:      sharedapp.Renderer{Kind: v1alpha2.ServiceKind.GroupKind(), Children: controller.RenderFiles},
	}
}
