// Package app describes isvc-controller, for its own command and for programs that render or plan with it.
package app

import (
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/controller"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	sharedapp "github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/rollout"
)

// New returns the component.
func New() sharedapp.Component {
	var updates rollout.Policy
	return sharedapp.Component{
		Name:    "isvc-controller",
		Summary: "Runs InferenceServices: their predictor, transformer and explainer, with Services, scalers and routes.",
		Types:   runtime.NewSchemeBuilder(gatewayv1.Install),
		Flags:   updates.BindFlags,
		Setup:   func(a *sharedapp.App) error { return controller.Setup(a, &updates) },
		Render:  sharedapp.Renderer{Kind: v1beta1.InferenceServiceKind.GroupKind(), Children: controller.RenderFiles},
	}
}
