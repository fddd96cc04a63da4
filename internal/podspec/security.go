package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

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
