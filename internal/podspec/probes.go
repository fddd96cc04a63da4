package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// CompleteProbes gives a handler to each of a container's probes that has only timings, which the API
// server would reject. It takes the handler of another of the probes, the readiness probe's first, or else fallback.
func CompleteProbes(c *corev1.Container, fallback corev1.ProbeHandler) {
	probes := []*corev1.Probe{c.LivenessProbe, c.StartupProbe, c.ReadinessProbe}
	for _, probe := range probes {
		if probe != nil && !LacksHandler(probe) {
			fallback = probe.ProbeHandler
		}
	}
	for _, probe := range probes {
		if LacksHandler(probe) {
			probe.ProbeHandler = *fallback.DeepCopy()
		}
	}
}

// CompletePodProbes is CompleteProbes with each container's first port as the fallback. Headless names a container
// that listens on none. A probe that gets no handler is removed, and a note says so. Field is the pod's path.
func CompletePodProbes(pod *corev1.PodSpec, field, headless string) (notes []string) {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			c, fallback := &containers[i], corev1.ProbeHandler{}
			if len(c.Ports) > 0 && c.Name != headless {
				fallback.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt32(c.Ports[0].ContainerPort)}
			}
			CompleteProbes(c, fallback)
			for _, probe := range []**corev1.Probe{&c.StartupProbe, &c.LivenessProbe, &c.ReadinessProbe} {
				if LacksHandler(*probe) {
					*probe = nil
					notes = append(notes, fmt.Sprintf(
						"a probe of container %s in %s has only timings, and there is no default probe to apply them to; say what it should check", c.Name, field))
				}
			}
		}
	}
	return notes
}

// LacksHandler reports whether there is a probe, and it does not say what to check.
func LacksHandler(probe *corev1.Probe) bool {
	return probe != nil && probe.ProbeHandler == corev1.ProbeHandler{}
}
