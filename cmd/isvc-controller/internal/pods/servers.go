package pods

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/storage"
)

// The server types that need settings which depend on the model.
const (
	mlServer    = "mlserver"
	torchServe  = "torchserve"
	triton      = "tritonserver"
	vllmServer  = "vllmserver"
	huggingFace = "huggingfaceserver"
)

var mlServerClasses = map[string]string{
	"xgboost":  "mlserver_xgboost.XGBoostModel",
	"lightgbm": "mlserver_lightgbm.LightGBMModel",
	"mlflow":   "mlserver_mlflow.MLflowRuntime",
}

// serverLabels are labels that the runtime's placeholders read.
func (in Input) serverLabels() map[string]string {
	if in.Runtime == nil {
		return nil
	}
	switch model := in.Component.Model; in.Runtime.ServerType {
	case mlServer:
		return map[string]string{"modelClass": cmp.Or(mlServerClasses[model.ModelFormat.Name], "mlserver_sklearn.SKLearnModel")}
	case torchServe:
		envelope := "kserve"
		if protocol := ptr.Deref(model.ProtocolVersion, ""); protocol == "v2" || protocol == "grpc-v2" {
			envelope = "kservev2"
		}
		return map[string]string{"serviceEnvelope": envelope}
	}
	return nil
}

func (in Input) configureServer(server *corev1.Container) {
	sources := in.Storage.Request.Sources
	switch serverType := in.Runtime.ServerType; {
	case serverType == mlServer && len(sources) == 0:
		podspec.DefaultEnv(&server.Env, corev1.EnvVar{Name: "MLSERVER_LOAD_MODELS_AT_STARTUP", Value: "false"})
	case serverType == mlServer:
		podspec.DefaultEnv(&server.Env, corev1.EnvVar{Name: "MLSERVER_MODEL_NAME", Value: in.Service.Name})
		podspec.DefaultEnv(&server.Env, corev1.EnvVar{Name: "MLSERVER_MODEL_URI", Value: storage.ModelPath})
	case in.runsStockVLLM():
		in.placeVLLMModel(server)
		in.followVLLMPort(server)
	case serverType == torchServe:
		podspec.DefaultEnv(&server.Env, corev1.EnvVar{Name: "PROTOCOL_VERSION", Value: cmp.Or(ptr.Deref(in.Component.Model.ProtocolVersion, ""), "v1")})
	case serverType == triton && len(sources) == 0 && !hasFlag(server.Args, "--model-control-mode"):
		server.Args = append(server.Args, "--model-control-mode=explicit")
	}
}
