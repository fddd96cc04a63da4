// Package keys has the private labels, annotations and variables that several programs use.
// The labels and annotations are stored formats.
package keys

import "github.com/quartet-serving/quartet/shared/names"

const (
	// OpenAIPath is the annotation that says where an InferenceService's server answers OpenAI's protocol, or
	// none. In status.annotations it tells the OpenAI endpoint and the plugin.
	OpenAIPath = names.Prefix + "openai-path"
	// AddingPrefill is in status.annotations while a prefill side that was added to a running service has not rolled out.
	AddingPrefill = names.Prefix + "adding-prefill"
	// PickerDivides is in status.annotations while the endpoint picker needs prefill pods. It is router-controller's.
	PickerDivides = names.Prefix + "router-divides"
	// PinnedSpec is on a workload, and holds a packed history.Spec until the service's first edit. It is written
	// together with the pin, so a service that is never edited costs no request for its history.
	PinnedSpec = names.Prefix + "pinned-spec"
	// KServeFinalizer is on every LLMInferenceService that KServe has seen, and guards what its router made.
	KServeFinalizer = "serving.kserve.io/llmisvc-finalizer"
	// Shared labels the ClusterRoleBindings that schedulers share, so that they can be selected for removal.
	Shared = names.Prefix + "shared"
)
