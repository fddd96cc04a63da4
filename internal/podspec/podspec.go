// Package podspec finds and edits the parts of a pod spec by name.
package podspec

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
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

// DropRenumberedPorts removes the inherited ports to whose names the user has given other numbers. Ports merge by
// number, and the API server rejects two of one name.
func DropRenumberedPorts(merged *corev1.Container, own []corev1.ContainerPort) {
	merged.Ports = slices.DeleteFunc(merged.Ports, func(port corev1.ContainerPort) bool {
		sameName := func(p corev1.ContainerPort) bool { return p.Name == port.Name }
		sameNumber := func(p corev1.ContainerPort) bool { return p.ContainerPort == port.ContainerPort }
		return port.Name != "" && slices.ContainsFunc(own, sameName) && !slices.ContainsFunc(own, sameNumber)
	})
}

// AddMountPoint has an init container create the mount point for inner in a volume that it fills, if a later
// container has that volume read-only among its mounts.
//
// A runtime cannot make a mount point inside a read-only volume, so a server with /mnt read-only and a claim at
// /mnt/lora/a would never start. The kubelet does create a subPath, so a directory is named as one. A file is
// mounted in the init container too, where the runtime can make its mount point.
func AddMountPoint(pod *corev1.PodSpec, initializer *corev1.Container, mounts []corev1.VolumeMount, inner corev1.VolumeMount) {
	target := path.Clean(inner.MountPath)
	var outer corev1.VolumeMount
	for _, m := range mounts {
		if strings.HasPrefix(target, m.MountPath+"/") && len(m.MountPath) > len(outer.MountPath) {
			outer = m
		}
	}
	fills := func(m corev1.VolumeMount) bool {
		return m.Name == outer.Name && m.MountPath == outer.MountPath && !m.ReadOnly
	}
	switch {
	case !outer.ReadOnly || !slices.ContainsFunc(initializer.VolumeMounts, fills):
	case isFile(pod, inner):
		AddMount(initializer, corev1.VolumeMount{Name: inner.Name, MountPath: target, SubPath: inner.SubPath, ReadOnly: true})
	default:
		subPath := path.Join(outer.SubPath, strings.TrimPrefix(target, outer.MountPath+"/"))
		AddMount(initializer, corev1.VolumeMount{Name: outer.Name, MountPath: target, SubPath: subPath})
	}
}

// isFile is false where the pod's spec cannot tell, as for a subPath of a claim.
func isFile(pod *corev1.PodSpec, mount corev1.VolumeMount) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		if v.Name != mount.Name {
			return false
		}
		if v.HostPath != nil {
			directories := []corev1.HostPathType{corev1.HostPathUnset, corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate}
			return !slices.Contains(directories, ptr.Deref(v.HostPath.Type, corev1.HostPathUnset))
		}
		return mount.SubPath != "" && (v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil)
	})
}
