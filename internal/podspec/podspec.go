// Package podspec finds and edits the parts of a pod spec by name.
package podspec

import (
	"path"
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

// HasVolume reports whether the pod has a volume of that name.
func HasVolume(pod *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

// VolumeOfClaim returns the name of a volume through which the pod can use a claim, or nothing. Use it before
// adding one: some kubelets never start a pod that names a claim twice.
func VolumeOfClaim(pod *corev1.PodSpec, claim string, readOnly bool) string {
	for _, volume := range pod.Volumes {
		if pvc := volume.PersistentVolumeClaim; pvc != nil && pvc.ClaimName == claim && (readOnly || !pvc.ReadOnly) {
			return volume.Name
		}
	}
	return ""
}

// AddMount adds a mount unless its path is taken, and returns the name of the volume that is now there.
func AddMount(c *corev1.Container, mount corev1.VolumeMount) string {
	wanted := path.Clean(mount.MountPath)
	for _, existing := range c.VolumeMounts {
		if path.Clean(existing.MountPath) == wanted {
			return existing.Name
		}
	}
	c.VolumeMounts = append(c.VolumeMounts, mount)
	return mount.Name
}

// AddMountPoint has an init container create a directory in a volume that it fills, if a later container
// has that volume read-only among its mounts.
//
// A runtime cannot make a mount point inside a read-only volume, so a server with /mnt read-only and a claim at
// /mnt/lora/a would never start. The kubelet does create a subPath, so the directory is named as one.
func AddMountPoint(initializer *corev1.Container, mounts []corev1.VolumeMount, directory string) {
	var outer corev1.VolumeMount
	for _, m := range mounts {
		if strings.HasPrefix(directory, m.MountPath+"/") && len(m.MountPath) > len(outer.MountPath) {
			outer = m
		}
	}
	fills := func(m corev1.VolumeMount) bool {
		return m.Name == outer.Name && m.MountPath == outer.MountPath && !m.ReadOnly
	}
	if outer.ReadOnly && slices.ContainsFunc(initializer.VolumeMounts, fills) {
		subPath := path.Join(outer.SubPath, strings.TrimPrefix(directory, outer.MountPath+"/"))
		AddMount(initializer, corev1.VolumeMount{Name: outer.Name, MountPath: directory, SubPath: subPath})
	}
}
