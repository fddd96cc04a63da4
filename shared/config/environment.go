package config

import (
	"cmp"
	"strings"

	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/shared/names"
)

// Environment holds the settings that come from the process's environment, under KServe's names.
// It is read with the ConfigMap, so that rendering depends on its arguments alone.
type Environment struct {
	// PresetPrefix starts the names of the presets.
	PresetPrefix string
	// PinPresets keeps a service on the presets of the release that first served it.
	PinPresets bool
	// ClusterDomain ends the DNS names of Services.
	ClusterDomain string
	// WildcardHostname replaces the asterisk of a wildcard host in a service's addresses.
	WildcardHostname string
	// ActivatorImage and ActivatorPullSecrets, which are separated by spaces, come from the chart and are Quartet's own.
	ActivatorImage, ActivatorPullSecrets string
}

// ReadEnvironment reads the process's environment.
func ReadEnvironment() Environment {
	env := keys.Environment()
	return Environment{
		PresetPrefix:     cmp.Or(env["LLM_INFERENCE_SERVICE_CONFIG_PREFIX"], "kserve-"),
		PinPresets:       !strings.EqualFold(env["LLM_INFERENCE_SERVICE_VERSIONED_CONFIG"], "false"),
		ClusterDomain:    names.ClusterDomain(),
		WildcardHostname: cmp.Or(env["GATEWAY_API_WILDCARD_HOSTNAME"], "inference"),

		ActivatorImage:       cmp.Or(env["ACTIVATOR_IMAGE"], "localhost/quartet/quartet-proxy"),
		ActivatorPullSecrets: env["ACTIVATOR_PULL_SECRETS"],
	}
}
