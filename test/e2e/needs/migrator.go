package needs

import "github.com/quartet-serving/quartet/test/stack"

const inferenceExtension = "sigs.k8s.io/gateway-api-inference-extension"

var poolMigrator = Component{
	Name:     "pool-migrator",
	Requires: []string{"workload-controller", "router-controller"},
	Needs: stack.Needs{Manifests: []stack.Source{
		ModuleFile(inferenceExtension, "config/crd/bases/inference.networking.k8s.io_inferencepools.yaml"),
		// Later releases no longer ship the older pool.
		ModuleFile(inferenceExtension+"@v1.2.1", "config/crd/bases/inference.networking.x-k8s.io_inferencepools.yaml"),
	}},
}
