package workload

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/storage"
)

// addKVCacheTiers provides the memory and the disks behind the offloading flags, which the preset's script passes.
func (r renderer) addKVCacheTiers(s side, field string, pod *corev1.PodSpec) {
	kv := s.KVCacheOffloading
	if kv == nil {
		return
	}
	server := podspec.Container(pod.Containers, llm.MainContainer)
	if !replacesOffloading(server) {
		r.reserveSharedMemory(s, field, pod)
	}
	var onDisk resource.Quantity
	for i, tier := range kv.Secondary {
		volume := corev1.Volume{Name: fmt.Sprintf("kv-cache-secondary-%d", i)}
		mount := corev1.VolumeMount{Name: volume.Name, MountPath: llm.KVCacheDirectory(i)}
		switch fs := tier.FileSystem; {
		case fs.EmptyDir != nil:
			size := fs.EmptyDir.Size.DeepCopy()
			volume.EmptyDir = &corev1.EmptyDirVolumeSource{SizeLimit: &size}
			onDisk.Add(size)
		case fs.PVC.Spec != nil:
			volume.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: *fs.PVC.Spec.DeepCopy()}}
		default:
			volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fs.PVC.Ref.Name}
			mount.Name, mount.SubPath = cmp.Or(podspec.VolumeOfClaim(pod, fs.PVC.Ref.Name, false), volume.Name), fs.PVC.Ref.Path
		}
		if mount.Name == volume.Name {
			pod.Volumes = append(pod.Volumes, volume)
		}
		server.VolumeMounts = append(server.VolumeMounts, mount)
		if initializer := podspec.Container(pod.InitContainers, storage.InitializerName); initializer != nil {
			// With adapters, the downloads take all of /mnt.
			podspec.AddMountPoint(pod, initializer, server.VolumeMounts, mount)
		}
	}
	if !onDisk.IsZero() {
		reserveDisk(&server.Resources, onDisk)
	}
	if slices.ContainsFunc(kv.Secondary, func(tier v1alpha2.SecondaryTierSpec) bool { return tier.FileSystem.PVC != nil }) {
		r.makeClaimsWritable(pod)
	}
}

// replacesOffloading reports whether the user's own connector leaves out the one in the preset's script.
func replacesOffloading(server *corev1.Container) bool {
	own := &corev1.Container{Args: server.Args, Env: server.Env}
	return hasFlag(&corev1.Container{Command: server.Command}, "OffloadingConnector") && !hasFlag(own, "OffloadingConnector") && hasFlag(own, "--kv-transfer-config")
}

// reserveSharedMemory makes room for the CPU tier, which vLLM keeps in /dev/shm, once for each data-parallel
// rank of the pod. A limit that the tenant wrote is taken to include it, unless it is too small for that.
func (r renderer) reserveSharedMemory(s side, field string, pod *corev1.PodSpec) {
	server, tier := podspec.Container(pod.Containers, llm.MainContainer), s.KVCacheOffloading.CPU.DeepCopy()
	if p := s.Parallelism; p != nil && p.DataLocal != nil && (s.multiNode || ptr.Equal(p.Data, p.DataLocal)) {
		tier.Mul(int64(*p.DataLocal))
	}
	if limit, set := server.Resources.Limits[corev1.ResourceMemory]; set && limit.Cmp(tier) <= 0 {
		r.ignore("spec.%s takes %s in each pod, which does not fit in the server's memory limit of %s; raise the limit",
			s.field("kvCacheOffloading.cpu"), &tier, &limit)
	}
	for _, volume := range pod.Volumes {
		mounted := slices.ContainsFunc(server.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name && m.MountPath == "/dev/shm" })
		if !mounted || volume.EmptyDir == nil || volume.EmptyDir.SizeLimit == nil {
			continue
		}
		size := volume.EmptyDir.SizeLimit
		sized := func(v corev1.Volume) bool {
			return v.Name == volume.Name && v.EmptyDir != nil && v.EmptyDir.SizeLimit != nil
		}
		if slices.ContainsFunc(r.tenantPod(field).Volumes, sized) {
			if size.Cmp(tier) > 0 {
				return
			}
			r.ignore("the sizeLimit of volume %s is too small for spec.%s, and is raised by %s; raise it, or remove it",
				volume.Name, s.field("kvCacheOffloading.cpu"), &tier)
		}
		size.Add(tier)
	}
}

// reserveDisk makes the scheduler find a node with room for the tiers. A limit is taken to include
// them, and grows only if the request would pass it, which the API server rejects.
func reserveDisk(resources *corev1.ResourceRequirements, tiers resource.Quantity) {
	const disk = corev1.ResourceEphemeralStorage
	own, requested := resources.Requests[disk]
	request := own.DeepCopy()
	request.Add(tiers)
	switch limit, limited := resources.Limits[disk]; {
	case limited && limit.Cmp(request) < 0:
		resources.Limits[disk] = request
	case limited && !requested:
		// The request then defaults to the limit, and must not be lowered.
		return
	}
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	resources.Requests[disk] = request
}
