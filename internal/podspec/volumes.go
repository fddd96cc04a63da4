package podspec

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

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
		return mount.SubPath != "" && HoldsConfiguration(v)
	})
}

// HoldsConfiguration reports whether the kubelet fills a volume with files, so that any number of pods can have it.
func HoldsConfiguration(v corev1.Volume) bool {
	return v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil
}
