package workload

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
)

// vllmDefaultPort is where `vllm serve` listens without a flag.
const vllmDefaultPort = 8000

var (
	portFlag       = regexp.MustCompile(`(?:^|[\s'"])--port[=\s]+['"]?([^\s'"]+)`)
	serverPortFlag = regexp.MustCompile(`--(?:model-server|vllm)-port[=\s]+(\S+)`)
)

// notePorts names a server or a pool whose port is not the one that the other objects use. The probes
// may pass all the same, so nothing else would explain the failed requests.
func (r renderer) notePorts(s side) {
	pod := s.pods()[0]
	listens, expected := serverPort(podspec.Container(pod.Containers, llm.MainContainer)), expectedServerPort(pod)
	var targets []inferencev1.Port
	if r.Service.ManagesScheduler() && !s.prefill {
		targets = pool.V1(r.Service).Spec.TargetPorts
	}
	switch {
	case listens == 0 || expected == 0 || listens == expected:
	case slices.Contains(targets, inferencev1.Port{Number: inferencev1.PortNumber(listens)}):
		r.ignore("container %s in spec.template listens on port %d, so only requests through the pool reach it, and not those to its Service; "+
			"pass --port=%d, and set the pool's targetPorts to %d", llm.MainContainer, listens, expected, llm.Port)
	default:
		r.ignore("container %s in spec.%s listens on port %d, but its requests are sent to port %d; pass --port=%d",
			llm.MainContainer, s.field("template"), listens, expected, expected)
	}
	open := func(p inferencev1.Port) bool {
		number := int32(p.Number)
		return number == llm.Port || number == listens ||
			slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool { return podspec.DeclaresPort(c, number) })
	}
	if len(targets) > 0 && !slices.ContainsFunc(targets, open) {
		r.ignore("spec.router.scheduler.pool.spec.targetPorts has no port that the model's pods declare, so the pool does not reach them; set it to %d", llm.Port)
	}
}

// serverPort is zero where the spec does not tell. A preset's script passes the right port before the user's flags.
func serverPort(server *corev1.Container) int32 {
	if hasHiddenArgs(server) {
		return 0
	}
	words := slices.Clone(server.Command)
	if extra := podspec.Env(server.Env, "VLLM_ADDITIONAL_ARGS"); extra != nil {
		words = append(words, extra.Value)
	}
	line := strings.Join(append(words, server.Args...), " ")
	// An earlier command of a script may have a port of its own.
	at := strings.LastIndex(line, "vllm serve")
	if at >= 0 && !strings.Contains(line, "--port") && !strings.Contains(line, "--config") && !strings.Contains(line, "$") {
		return vllmDefaultPort
	}
	return lastPort(portFlag, line[max(at, 0):])
}

// expectedServerPort is zero if a container of the user's takes the requests.
func expectedServerPort(pod *corev1.PodSpec) int32 {
	if sidecar := runningSidecar(pod); sidecar != nil {
		return lastPort(serverPortFlag, strings.Join(slices.Concat(sidecar.Command, sidecar.Args), " "))
	}
	if slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		return c.Name != llm.MainContainer && podspec.DeclaresPort(c, llm.Port)
	}) {
		return 0
	}
	return llm.Port
}

func lastPort(flag *regexp.Regexp, line string) int32 {
	matches := flag.FindAllStringSubmatch(line, -1)
	if len(matches) == 0 {
		return 0
	}
	port, err := strconv.ParseUint(matches[len(matches)-1][1], 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}
