package storage

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// merge lays overlay over base as kubectl would. The name stays, since status finds the initializer by it.
func merge(base, overlay corev1.Container) (corev1.Container, error) {
	env := mergeEnv(base.Env, overlay.Env)
	base.Env, overlay.Env, overlay.Name = nil, nil, base.Name

	var merged corev1.Container
	original, baseErr := json.Marshal(base)
	patch, overlayErr := json.Marshal(overlay)
	if err := cmp.Or(baseErr, overlayErr); err != nil {
		return merged, err
	}
	text, err := strategicpatch.StrategicMergePatch(original, patch, corev1.Container{})
	if err != nil {
		return merged, err
	}
	if err := json.Unmarshal(text, &merged); err != nil {
		return merged, err
	}
	merged.Env = env
	fitResources(merged.Resources, overlay.Resources)
	return merged, nil
}

// mergeEnv replaces variables whole: a strategic merge could leave one with both value and valueFrom.
func mergeEnv(base, overlay []corev1.EnvVar) []corev1.EnvVar {
	var env, last []corev1.EnvVar
	for _, v := range base {
		switch {
		case findEnv(overlay, v.Name) != nil:
		case v.Name == envEndpointURL && findEnv(overlay, envEndpoint) != nil:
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

// fitResources moves a default request or limit that a chosen value has crossed.
func fitResources(merged, chosen corev1.ResourceRequirements) {
	for name, request := range merged.Requests {
		limit, limited := merged.Limits[name]
		if !limited || request.Cmp(limit) <= 0 {
			continue
		}
		if _, set := chosen.Limits[name]; !set {
			merged.Limits[name] = request
		} else if _, set := chosen.Requests[name]; !set {
			merged.Requests[name] = limit
		}
	}
}

// restrict fills what c leaves unset with the values of the restricted Pod Security Standard, short of any that
// would keep it from starting. nonRootImage says that the image names a numeric user other than root.
func restrict(pod *corev1.PodSpec, c *corev1.Container, nonRootImage bool) {
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	own, inherited := c.SecurityContext, cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	if own.Privileged != nil && *own.Privileged {
		return
	}
	own.Capabilities = cmp.Or(own.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
	if added := own.Capabilities.Add; !slices.Contains(added, "SYS_ADMIN") && !slices.Contains(added, "CAP_SYS_ADMIN") {
		own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, new(false))
	}
	if inherited.SeccompProfile == nil {
		own.SeccompProfile = cmp.Or(own.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	}
	if uid := cmp.Or(own.RunAsUser, inherited.RunAsUser); uid == nil && nonRootImage || uid != nil && *uid != 0 {
		own.RunAsNonRoot = cmp.Or(own.RunAsNonRoot, new(true))
	}
}
