package keys

import "os"

// Variables are the environment variables that change what the controllers render. The plugin copies them
// from the controllers' Deployments, so that its previews agree with those.
var Variables = []string{
	"LLM_INFERENCE_SERVICE_CONFIG_PREFIX", "LLM_INFERENCE_SERVICE_VERSIONED_CONFIG", "GATEWAY_API_WILDCARD_HOSTNAME", "CLUSTER_DOMAIN",
	"ACTIVATOR_IMAGE", "ACTIVATOR_PULL_SECRETS",
}

// Environment returns the values of Variables. It has no others, so none can be read without being listed.
func Environment() map[string]string {
	values := make(map[string]string, len(Variables))
	for _, name := range Variables {
		values[name] = os.Getenv(name)
	}
	return values
}
