// Command isvc-controller runs classic InferenceServices in Standard mode.
package main

import (
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/controller"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/report"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/rollout"
	"github.com/quartet-serving/quartet/shared/storage"
)

func main() {
	var updates rollout.Policy
	app.Main(app.Component{
		Name:    "isvc-controller",
		Summary: "Runs InferenceServices: their predictor, transformer and explainer, with Services, scalers and routes.",
		Types:   runtime.NewSchemeBuilder(gatewayv1.Install),
		Flags:   updates.BindFlags,
		Setup:   func(a *app.App) error { return controller.Setup(a, &updates) },
		Render:  app.Renderer{Kind: v1beta1.InferenceServiceKind.GroupKind(), Children: controller.RenderFiles},
		Refusals: []string{
			isvc.UnsupportedDeploymentMode, network.InvalidHost, pods.InvalidGPUAllocation, storage.StorageContainerNotFound,
			runtimes.NotRecognized, runtimes.Disabled, runtimes.NoneSupports, runtimes.Unusable, runtimes.NoWorker, report.MultiModelUnsupported,
		},
	})
}
