package needs

import (
	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/stack"
)

var routerController = Component{
	Name:     "router-controller",
	Requires: []string{"workload-controller"},
	Needs: stack.Needs{
		LLM:    true,
		Images: []images.Builder{images.Picker},
		Manifests: []stack.Source{
			ModuleFile("sigs.k8s.io/gateway-api-inference-extension", "config/crd/bases/inference.networking.k8s.io_inferencepools.yaml"),
		},
		Paths: map[string]stack.Source{"envoy": images.Envoy},
	},
}
