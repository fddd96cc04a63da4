package pods

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/podspec"
)

// The flags that set the port of KServe's Python servers, and of vLLM.
const (
	httpPortFlag = "--http_port"
	vllmPortFlag = "--port"
)

// IsGRPC goes by a port's name.
func IsGRPC(port corev1.ContainerPort) bool {
	return strings.Contains(port.Name, "grpc") || strings.Contains(port.Name, "h2c")
}

func firstPort(c *corev1.Container) int32 {
	if len(c.Ports) == 0 {
		return DefaultPort
	}
	return c.Ports[0].ContainerPort
}

// httpPort is where a container's Service and routes send HTTP requests. It is zero if all its ports are for gRPC.
func httpPort(c *corev1.Container) int32 {
	if len(c.Ports) == 0 {
		return DefaultPort
	}
	if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return !IsGRPC(p) }); i >= 0 {
		return c.Ports[i].ContainerPort
	}
	return 0
}

// helperPort is the port that a transformer or an explainer is told to listen on.
func helperPort(c *corev1.Container) int32 {
	if port := firstPort(c); port == httpPort(c) && !podspec.DeclaresPort(*c, DefaultPort) {
		return port
	}
	return DefaultPort
}

func (in Input) runsStockVLLM() bool {
	return in.Runtime != nil && in.Runtime.Stock && in.Runtime.ServerType == vllmServer
}

// followVLLMPort moves the stock runtime's probes to the port that the tenant both passes and declares.
func (in Input) followVLLMPort(server *corev1.Container) {
	own, port := in.Component.Model, httpPort(server)
	if lastFlagValue(server.Args, vllmPortFlag) != strconv.Itoa(int(port)) {
		return
	}
	for probe, written := range map[*corev1.Probe]*corev1.Probe{server.StartupProbe: own.StartupProbe, server.ReadinessProbe: own.ReadinessProbe} {
		if probe != nil && probe.HTTPGet != nil && (written == nil || podspec.LacksHandler(written)) {
			probe.HTTPGet.Port = intstr.FromInt32(port)
		}
	}
}

// ignoredPorts names the ports that keep requests from the server or from the agent. The probes may pass all the same.
func (in Input) ignoredPorts(pod *corev1.PodSpec) (notes []string) {
	c, front, flag := in.Component, Front(pod), httpPortFlag
	if in.runsStockVLLM() && front.Name == isvc.ServerContainer {
		flag = vllmPortFlag
	}
	listens, err := strconv.ParseInt(lastFlagValue(front.Args, flag), 10, 32)
	if target := httpPort(front); err == nil && target != 0 && int32(listens) != target {
		notes = append(notes, fmt.Sprintf("%s gives container %s %s=%d, but its requests are sent to port %d; declare port %d before any other that is not for gRPC, or change the flag",
			c.Path, front.Name, flag, listens, target, listens))
	}
	if c.HasAgent() && len(front.Ports) > 0 && IsGRPC(front.Ports[0]) && httpPort(front) != 0 {
		notes = append(notes, fmt.Sprintf("%s lists the gRPC port %s first, and the logger and batcher see only the first port; list port %d first",
			c.Path, front.Ports[0].Name, httpPort(front)))
	}
	return notes
}
