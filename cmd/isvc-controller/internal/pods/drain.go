package pods

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
)

const (
	// DrainSeconds is how long gateways and kube-proxy get to learn that a pod is out of its Service.
	DrainSeconds = 10

	// RelayContainer stands in front of the agent.
	RelayContainer = "quartet-relay"
	relayPort      = 9082
)

// drain delays the SIGTERM of each container that takes requests. One that is behind another waits longer.
func (in Input) drain(pod *corev1.PodSpec) {
	front := Front(pod).Name
	waits := map[string]int64{}
	longest := int64(DrainSeconds)
	for _, c := range pod.Containers {
		switch {
		case c.Name == isvc.WorkerContainer, c.Name == isvc.ServerContainer && c.Name != front:
			waits[c.Name], longest = 2*DrainSeconds, 2*DrainSeconds
		case c.Name == front, len(c.Ports) > 0 && c.Name != RelayContainer:
			waits[c.Name] = DrainSeconds
		}
	}
	const usual = corev1.DefaultTerminationGracePeriodSeconds
	agent := in.Component.HasAgent() && front != isvc.WorkerContainer
	if pod.TerminationGracePeriodSeconds == nil && !agent {
		// The server keeps its usual time to finish what it has begun.
		pod.TerminationGracePeriodSeconds = new(usual + longest)
	}
	grace := ptr.Deref(pod.TerminationGracePeriodSeconds, usual)
	for i := range pod.Containers {
		c := &pod.Containers[i]
		seconds := min(waits[c.Name], waits[c.Name]*grace/(2*longest))
		if agent && seconds > 0 && c.Name != isvc.AgentContainer {
			// The agent takes requests until it is killed, unless it has had none for 30 s.
			seconds = grace
		}
		podspec.Drain(pod, c, seconds)
	}
}

// Drains reports whether a pod goes on serving for a while after it is told to stop.
func Drains(pod *corev1.PodSpec) bool {
	lifecycle := Front(pod).Lifecycle
	return lifecycle != nil && lifecycle.PreStop != nil
}

// addRelay moves a transformer's or an explainer's connections off a predictor's pod that is stopping.
// The agent never closes one, so they would stay on the pod until it is killed in the middle of a request.
func (in Input) addRelay(pod *corev1.PodSpec) {
	called := in.Component.Type == v1beta1.PredictorComponent && len(in.Service.Stable()) > 1
	if !called || !in.canPullRelay(pod) || podspec.Container(pod.Containers, RelayContainer) != nil || declares(pod, relayPort) {
		return
	}
	pod.Containers = append(pod.Containers, corev1.Container{
		Name: RelayContainer, Image: in.Config.Environment.ActivatorImage, ImagePullPolicy: corev1.PullIfNotPresent,
		Args: []string{
			"relay", fmt.Sprint("--bind-address=:", relayPort), fmt.Sprint("--target=127.0.0.1:", AgentPort),
			"--health-probe-bind-address=0", fmt.Sprintf("--drain-delay=%ds", DrainSeconds),
		},
		Ports:          []corev1.ContainerPort{{Name: "relay-port", ContainerPort: relayPort}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(relayPort)}}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("192Mi")},
		},
		SecurityContext:          podspec.Restricted(pod, nil, true),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	})
}

// canPullRelay is false if Quartet's images need a Secret that the pod does not name. A model must not
// fail to start for the sake of its shutdown.
func (in Input) canPullRelay(pod *corev1.PodSpec) bool {
	needed := strings.Fields(in.Config.Environment.ActivatorPullSecrets)
	return len(needed) == 0 || slices.ContainsFunc(pod.ImagePullSecrets, func(s corev1.LocalObjectReference) bool { return slices.Contains(needed, s.Name) })
}

func declares(pod *corev1.PodSpec, port int32) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return podspec.DeclaresPort(c, port) })
}
