// Package podspec finds and edits the parts of a pod spec by name, and finds the template and replicas of a workload.
package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Container returns the container of that name, or nil.
func Container(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

// Env returns the last variable of that name, which is the one that a container sees, or nil.
func Env(env []corev1.EnvVar, name string) *corev1.EnvVar {
	for i := range slices.Backward(env) {
		if env[i].Name == name {
			return &env[i]
		}
	}
	return nil
}

// SetEnv gives a variable a value, in place of any value or source that it had.
func SetEnv(env *[]corev1.EnvVar, name, value string) {
	if existing := Env(*env, name); existing != nil {
		*existing = corev1.EnvVar{Name: name, Value: value}
		return
	}
	*env = append(*env, corev1.EnvVar{Name: name, Value: value})
}

// DefaultEnv appends a copy of each variable that env does not have yet.
func DefaultEnv(env *[]corev1.EnvVar, defaults ...corev1.EnvVar) {
	for _, v := range defaults {
		if Env(*env, v.Name) == nil {
			*env = append(*env, *v.DeepCopy())
		}
	}
}

// Escape keeps the kubelet from expanding $(NAME) in an argument or a variable. A user's text could
// otherwise have a credential spliced into it.
func Escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// DeclaresPort reports whether a container lists a port.
func DeclaresPort(c corev1.Container, port int32) bool {
	return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
}

// DropRenumberedPorts removes the inherited ports to whose names the user has given other numbers. Ports merge by
// number, and the API server rejects two of one name.
func DropRenumberedPorts(merged *corev1.Container, own []corev1.ContainerPort) {
	merged.Ports = slices.DeleteFunc(merged.Ports, func(port corev1.ContainerPort) bool {
		sameName := func(p corev1.ContainerPort) bool { return p.Name == port.Name }
		sameNumber := func(p corev1.ContainerPort) bool { return p.ContainerPort == port.ContainerPort }
		return port.Name != "" && slices.ContainsFunc(own, sameName) && !slices.ContainsFunc(own, sameNumber)
	})
}
