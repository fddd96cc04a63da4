package storage

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/merge"
)

// customize lays overlay over base. The name stays, since status finds the initializer by it.
func customize(base, overlay corev1.Container) (corev1.Container, error) {
	env := mergeEnv(base.Env, overlay.Env)
	base.Env, overlay.Env, overlay.Name = nil, nil, base.Name
	merged, err := merge.Values(&base, &overlay)
	if err != nil {
		return base, err
	}
	merged.Env = env
	merge.FitResources(merged.Resources, overlay.Resources)
	return *merged, nil
}

// mergeEnv replaces variables whole, and puts them after ours so that they can refer to those.
func mergeEnv(base, overlay []corev1.EnvVar) []corev1.EnvVar {
	var env, last []corev1.EnvVar
	for _, v := range base {
		switch {
		case podspec.Env(overlay, v.Name) != nil:
		case v.Name == envEndpointURL && podspec.Env(overlay, envEndpoint) != nil:
			// It may refer to the endpoint, and a reference sees only earlier variables.
			last = append(last, v)
		default:
			env = append(env, v)
		}
	}
	for _, v := range overlay {
		env = append(env, *v.DeepCopy())
	}
	return append(env, last...)
}

// restrict fills what c leaves unset with the values of the restricted Pod Security Standard, short of any that
// would keep it from starting. nonRoot says that a container which names no user does not run as root.
func restrict(pod *corev1.PodSpec, c *corev1.Container, nonRoot bool) {
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	own, inherited := c.SecurityContext, cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	if own.Privileged != nil && *own.Privileged {
		return
	}
	own.Capabilities = cmp.Or(own.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
	if !podspec.Escalates(own) {
		own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, new(false))
	}
	if inherited.SeccompProfile == nil {
		own.SeccompProfile = cmp.Or(own.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	}
	if uid := cmp.Or(own.RunAsUser, inherited.RunAsUser); (uid == nil && nonRoot) || (uid != nil && *uid != 0) {
		own.RunAsNonRoot = cmp.Or(own.RunAsNonRoot, new(true))
	}
}
