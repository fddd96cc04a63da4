// Package istio moves the local cluster's default Gateway from Traefik to Istio, and reads what its
// proxy did with each request.
package istio

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/stack"
)

// Host is the name of the proxy's Service. The proxy's admin interface is on its port 15000.
const Host = "istio-gateway." + stack.Namespace + ".svc.cluster.local"

//go:embed istio.yaml
var manifest string

// Needs is Istio with both versions of InferencePool, and llm-d's picker and sidecar.
var Needs = stack.Needs{
	Images: []images.Builder{images.LLMDPicker, images.LLMDSidecar, images.Istiod, images.EnvoyImage},
	Manifests: []stack.Source{
		stack.PoolCRD, stack.OlderPoolCRD,
		stack.ModuleFile(images.IstioModule, "manifests/charts/base/files/crd-all.gen.yaml"),
		stack.Text(manifest), gateway, firstRoute,
	},
	Values: "config: {ingress: {enableGatewayApi: true}}",
}

// gateway is the example, with the address by which Istio finds a proxy that it did not start.
func gateway(context.Context) (string, error) {
	example, err := stack.Example("gateway/istio.yaml")
	return example + "  addresses: [{type: Hostname, value: " + Host + "}]\n", err
}

func firstRoute(context.Context) (string, error) {
	return stack.Example("gateway/istio-first-route.yaml")
}

// Request is a line of the proxy's access log.
type Request struct {
	Path    string `json:"path"`
	Status  int    `json:"status"`
	Details string `json:"details"`
	// Picked is the address that an endpoint picker named, if one was asked.
	Picked string `json:"picked"`
	// Reached is the address that the proxy sent the request to.
	Reached string `json:"reached"`
}

// Requests returns the finished requests whose path starts with prefix, oldest first. The log lags a little.
func Requests(ctx context.Context, run stack.Runner, prefix string) ([]Request, error) {
	log, err := run(ctx, nil, "kubectl", "logs", "--namespace", stack.Namespace, "deployment/istio-gateway")
	if err != nil {
		return nil, err
	}
	var requests []Request
	for line := range strings.Lines(log) {
		// The rest is Envoy's own log.
		if !strings.HasPrefix(line, "{") {
			continue
		}
		var request Request
		if err := json.Unmarshal([]byte(line), &request); err != nil {
			return nil, fmt.Errorf("reading the access log line %q: %w", line, err)
		}
		if strings.HasPrefix(request.Path, prefix) {
			requests = append(requests, request)
		}
	}
	return requests, nil
}
