package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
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

// readyPods divides a component's ready pods into those that pass a test, and the others.
func (r *renderer) readyPods(c *isvc.Component, test func(*corev1.PodSpec) bool) (passing, others []corev1.Pod) {
	for _, pod := range r.PodsOf(c.Name) {
		switch {
		case pod.DeletionTimestamp != nil || !health.PodReady(&pod):
		case test(&pod.Spec):
			passing = append(passing, pod)
		default:
			others = append(others, pod)
		}
	}
	return passing, others
}

// serves returns a test for the pods that some ports lead to. They may have more, as from a webhook.
func serves(c *isvc.Component, ports ...corev1.ServicePort) func(*corev1.PodSpec) bool {
	return func(pod *corev1.PodSpec) bool {
		own, err := network.Ports(c, pod)
		return err != nil || keepsPorts(ports, own)
	}
}

// followReadyPods keeps the live ports until a ready pod has the wanted ones. If the first port has
// changed, it then selects only such pods, since the others would refuse every request.
func (r *renderer) followReadyPods(c *isvc.Component, want *corev1.Service) {
	running := r.serving(c.Name)
	moves := running.movesPorts(want)
	if r.Rollout.Settled || running.service == nil || (!moves && running.service.Spec.Selector[hashLabel] == "") {
		return
	}
	if fitting, others := r.readyPods(c, serves(c, want.Spec.Ports...)); moves && len(fitting) == 0 {
		if len(others) > 0 && (r.Served[c.Name] == "" || r.Steps[c.Name].Held) {
			want.Spec.Ports = slices.Clone(running.service.Spec.Ports)
		}
		return
	}
	fits := serves(c, want.Spec.Ports[0])
	fitting, _ := r.readyPods(c, fits)
	// One that is still starting, as after an edit was undone, may be ready before Kubernetes removes it.
	misfits := slices.ContainsFunc(running.pods, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && !health.PodEnded(&pod) && !fits(&pod.Spec)
	})
	// With an activator, the selector is for package autoscale to narrow.
	if hashes := hashesOf(fitting); misfits && len(hashes) == 1 && hashes[0] != "" && !r.Activators().For(c.Name).InUse() {
		want.Spec.Selector[hashLabel] = hashes[0]
	}
}

// callersWait reports whether some ready pod does not listen on the port to which a Service is about to move.
func (r *renderer) callersWait(c *isvc.Component, want *corev1.Service) bool {
	if r.Preview || network.IsPlaceholder(want) || !r.serving(c.Name).movesPorts(want) {
		return false
	}
	first := serves(c, want.Spec.Ports[0])
	_, others := r.readyPods(c, func(pod *corev1.PodSpec) bool {
		// A server that is behind the agent can be called directly too.
		return first(pod) || first(&corev1.PodSpec{Containers: []corev1.Container{*pods.Front(pod)}})
	})
	return len(others) > 0
}
