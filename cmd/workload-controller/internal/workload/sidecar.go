package workload

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/quartet-serving/quartet/internal/imageref"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
)

// runningSidecar is nil for a pod that has none, or only a user's settings for one.
func runningSidecar(pod *corev1.PodSpec) *corev1.Container {
	if sidecar := podspec.Container(pod.InitContainers, llm.SidecarContainer); sidecar != nil && sidecar.Image != "" {
		return sidecar
	}
	return nil
}

func (r renderer) completeSidecar(s side, pod *corev1.PodSpec) {
	sidecar := runningSidecar(pod)
	if sidecar == nil {
		return
	}
	// A template can empty a word but cannot remove it.
	sidecar.Command = slices.DeleteFunc(sidecar.Command, func(word string) bool { return word == "" })
	const groupFlag = "--pool-group="
	if own, _ := json.Marshal(r.Service.TenantInputs(s.field("template.initContainers"))); !strings.Contains(string(own), groupFlag) {
		for i, word := range sidecar.Command {
			if strings.HasPrefix(word, groupFlag) {
				sidecar.Command[i] = groupFlag + r.PoolGroup
			}
		}
	}
	spellPortFlag(sidecar)
	// Also without a router, so that adding one restarts nothing.
	podspec.DefaultEnv(&sidecar.Env, corev1.EnvVar{Name: "INFERENCE_POOL_NAME", Value: r.Service.PoolName()})
}

// spellPortFlag gives the flag for the server's port the name that the image knows, since the image
// and the command may come from different layers. Version 0.10 added the new name, and 1.0 lacks the old.
func spellPortFlag(sidecar *corev1.Container) {
	from, to := "--vllm-port", "--model-server-port"
	image := imageref.Parse(sidecar.Image)
	switch v := image.Version(); {
	case v == nil || !strings.Contains(image.Repository, "llm-d"):
		return
	case v.LessThan(version.MajorMinor(0, 10)):
		from, to = to, from
	case v.LessThan(version.MajorMinor(1, 0)):
		return
	}
	for _, words := range [][]string{sidecar.Command, sidecar.Args} {
		for i, word := range words {
			if name, _, _ := strings.Cut(word, "="); name == from {
				words[i] = to + word[len(from):]
			}
		}
	}
}
