package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/internal/health"
)

// This file keeps a Service's ports those of the pods that are ready, where there is no handover.

// keepsPorts reports whether each of the old ports still leads to the same place, with the same protocol.
func keepsPorts(old, now []corev1.ServicePort) bool {
	return !slices.ContainsFunc(old, func(was corev1.ServicePort) bool {
		return !slices.ContainsFunc(now, func(is corev1.ServicePort) bool {
			return is.Port == was.Port && is.TargetPort == was.TargetPort && ptr.Equal(is.AppProtocol, was.AppProtocol)
		})
	})
}

// readyByPorts divides a component's ready pods into those that a Service's ports are for, and those that need others.
func (r *renderer) readyByPorts(c *isvc.Component, want *corev1.Service) (fitting, others []corev1.Pod) {
	for _, pod := range r.PodsOf(c.Name) {
		if pod.DeletionTimestamp != nil || !health.PodReady(&pod) {
			continue
		}
		if ports, err := network.Ports(c, &pod.Spec); err == nil && !keepsPorts(ports, want.Spec.Ports) {
			others = append(others, pod)
		} else {
			fitting = append(fitting, pod)
		}
	}
	return fitting, others
}

// followReadyPods keeps the live ports until a ready pod has the wanted ones, and from then on selects only such pods.
func (r *renderer) followReadyPods(c *isvc.Component, want *corev1.Service) {
	running := r.serving(c.Name)
	fitting, others := r.readyByPorts(c, want)
	switch hashes := hashesOf(fitting); {
	case len(others) == 0, r.Rollout.Settled:
	case len(fitting) == 0 && running.movesPorts(want):
		want.Spec.Ports = slices.Clone(running.service.Spec.Ports)
	case len(hashes) == 1 && hashes[0] != "" && !r.Activators().For(c.Name).InUse():
		// An activator has the labels that the Service selects, and must not have this one.
		want.Spec.Selector[hashLabel] = hashes[0]
	}
}
