package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Restricted returns those settings of the restricted Pod Security Standard that neither the pod nor the container's
// own, which may be nil, contradict.
func Restricted(pod *corev1.PodSpec, own *corev1.SecurityContext, nonRoot bool) *corev1.SecurityContext {
	defaults := &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if nonRoot {
		defaults.RunAsNonRoot = new(true)
	}
	DropOverridden(defaults, own, pod.SecurityContext)
	return defaults
}

// DropOverridden removes the defaults of a container that would hide a setting of the tenant's pod, or that the
// API server or the kubelet would reject beside a setting of the tenant's container. A field that the tenant's
// container sets is no default, and stays. Own and pod may be nil.
func DropOverridden(defaults, own *corev1.SecurityContext, pod *corev1.PodSecurityContext) {
	own, pod = cmp.Or(own, &corev1.SecurityContext{}), cmp.Or(pod, &corev1.PodSecurityContext{})
	if own.RunAsUser == nil && pod.RunAsUser != nil {
		defaults.RunAsUser = nil
	}
	if own.SeccompProfile == nil && pod.SeccompProfile != nil {
		defaults.SeccompProfile = nil
	}
	root := ptr.Deref(cmp.Or(own.RunAsUser, pod.RunAsUser), -1) == 0
	if own.RunAsNonRoot == nil && (root || pod.RunAsNonRoot != nil) {
		defaults.RunAsNonRoot = nil
	}
	if own.AllowPrivilegeEscalation == nil && Escalates(own) {
		defaults.AllowPrivilegeEscalation = nil
	}
}

// Escalates reports whether a container has privileges beside which the API server rejects allowPrivilegeEscalation: false.
func Escalates(c *corev1.SecurityContext) bool {
	added := ptr.Deref(c.Capabilities, corev1.Capabilities{}).Add
	return ptr.Deref(c.Privileged, false) || slices.Contains(added, "SYS_ADMIN") || slices.Contains(added, "CAP_SYS_ADMIN")
}
