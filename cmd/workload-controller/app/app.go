// Package app describes workload-controller, for its own command and for programs that render or plan with it.
package app

import (
	"k8s.io/apimachinery/pkg/runtime"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/controller"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	sharedapp "github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/rollout"
)

// New returns the component.
func New() sharedapp.Component {
	var updates rollout.Policy
	return sharedapp.Component{
		Name:    llmstatus.Workload.Name,
		Summary: "Runs the model pods of LLMInferenceServices, with their Service, certificate and scalers.",
		Types:   runtime.NewSchemeBuilder(lwsv1.AddToScheme, inferencev1.Install),
		Flags:   updates.BindFlags,
		Setup:   func(a *sharedapp.App) error { return controller.Setup(a, &updates) },
		Render:  sharedapp.Renderer{Kind: v1alpha2.ServiceKind.GroupKind(), Children: controller.RenderFiles},
	}
}
