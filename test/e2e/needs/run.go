package needs

// RunVariable names the environment variable through which the specs get a Run, as JSON.
const RunVariable = "QUARTET_E2E"

// Run tells the specs how their needs were met.
type Run struct {
	// Model is the name of the language model in the mirror, if any component asked for one.
	Model string `json:"model"`
	// Paths holds the results of every selected component's Needs.Paths.
	Paths map[string]string `json:"paths"`
	// PodsHaveCgroups says whether pods' resource limits are enforced.
	PodsHaveCgroups bool `json:"podsHaveCgroups"`
}
