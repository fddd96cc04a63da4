package podspec

import (
	corev1 "k8s.io/api/core/v1"
)

// Drain keeps a container running for some seconds after its pod is told to stop, because gateways and
// kube-proxy go on sending to the pod for a moment. Kubernetes does the waiting, so the image needs no
// shell. A container that has a preStop hook keeps it.
func Drain(pod *corev1.PodSpec, c *corev1.Container, seconds int64) {
	grace := int64(corev1.DefaultTerminationGracePeriodSeconds)
	if pod.TerminationGracePeriodSeconds != nil {
		grace = *pod.TerminationGracePeriodSeconds
	}
	// The API server rejects a sleep that is longer than the grace period.
	if seconds = min(seconds, grace); seconds <= 0 || (c.Lifecycle != nil && c.Lifecycle.PreStop != nil) {
		return
	}
	if c.Lifecycle == nil {
		c.Lifecycle = &corev1.Lifecycle{}
	}
	c.Lifecycle.PreStop = &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
}
