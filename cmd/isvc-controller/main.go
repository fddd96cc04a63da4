// Command isvc-controller runs classic InferenceServices in Standard mode.
package main

import (
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/controller"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/app"
)

func main() {
	app.Main(app.Component{
		Name:    "isvc-controller",
		Summary: "Runs InferenceServices: their predictor, transformer and explainer, with Services, scalers and routes.",
		Types:   runtime.NewSchemeBuilder(gatewayv1.Install),
		Setup:   controller.Setup,
		Render:  app.Renderer{Kind: v1beta1.InferenceServiceKind.GroupKind(), Children: controller.Render},
	})
}
