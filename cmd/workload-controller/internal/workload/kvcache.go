package workload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
)

// addKVCacheTiers mounts the disks behind the offloading flags, which the preset's script passes.
func addKVCacheTiers(kv *v1alpha2.KVCacheOffloadingSpec, pod *corev1.PodSpec) {
	if kv == nil {
		return
	}
	server := named(pod.Containers, llm.MainContainer)
	for i, tier := range kv.Secondary {
		volume := corev1.Volume{Name: fmt.Sprintf("kv-cache-secondary-%d", i)}
		mount := corev1.VolumeMount{Name: volume.Name, MountPath: llm.KVCacheDirectory(i)}
		switch fs := tier.FileSystem; {
		case fs.EmptyDir != nil:
			size := fs.EmptyDir.Size.DeepCopy()
			volume.EmptyDir = &corev1.EmptyDirVolumeSource{SizeLimit: &size}
			reserveDisk(&server.Resources, fs.EmptyDir)
		case fs.PVC.Spec != nil:
			volume.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: *fs.PVC.Spec.DeepCopy()}}
		default:
			volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fs.PVC.Ref.Name}
			mount.SubPath = fs.PVC.Ref.Path
		}
		pod.Volumes, server.VolumeMounts = append(pod.Volumes, volume), append(server.VolumeMounts, mount)
	}
}

// reserveDisk makes the scheduler find a node with room for the tier. A limit grows only if the
// request would pass it, which the API server refuses.
func reserveDisk(resources *corev1.ResourceRequirements, tier *v1alpha2.EmptyDirTierSpec) {
	const disk = corev1.ResourceEphemeralStorage
	request := resources.Requests[disk].DeepCopy()
	request.Add(tier.Size)
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	resources.Requests[disk] = request
	if limit, ok := resources.Limits[disk]; ok && limit.Cmp(request) < 0 {
		resources.Limits[disk] = request
	}
}
