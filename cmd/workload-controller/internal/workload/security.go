package workload

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/imageref"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
)

// serverID is the user that llm-d's and vLLM's GPU images create for the server.
const serverID int64 = 2000

// setServerUser lets vLLM's own images, which are published as root, start under runAsNonRoot. A
// preset cannot set the user, since a container's runAsUser would override the one in a tenant's pod.
func (r renderer) setServerUser(pod *corev1.PodSpec) {
	server := podspec.Container(pod.Containers, llm.MainContainer)
	own, repository := server.SecurityContext, imageref.Parse(server.Image).Repository
	if r.Config.Security.PlatformAssignsUserIDs || own == nil || !ptr.Deref(own.RunAsNonRoot, false) || !strings.Contains(repository, "vllm/vllm-openai") {
		return
	}
	if cmp.Or(own.RunAsUser, ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{}).RunAsUser) == nil {
		own.RunAsUser = new(serverID)
	}
}

// addRDMACapabilities is for a group's pods. Pod Security rejects these capabilities even at the level
// baseline, so they come only with RDMA devices. A list that the user wrote stays, even an empty one.
func addRDMACapabilities(pod *corev1.PodSpec) {
	server := podspec.Container(pod.Containers, llm.MainContainer)
	capabilities := ptr.Deref(server.SecurityContext, corev1.SecurityContext{}).Capabilities
	if capabilities != nil && capabilities.Add == nil && usesRDMA(server) {
		capabilities.Add = []corev1.Capability{"IPC_LOCK", "SYS_RAWIO", "NET_RAW"}
	}
}

// rdmaDevice matches the usual names of RDMA devices, which each cluster's operator chooses.
var rdmaDevice = regexp.MustCompile(`(?i)rdma|infiniband|mellanox|mlnx|(^|[^a-z])(roce|ib|efa)([^a-z]|$)`)

func usesRDMA(c *corev1.Container) bool {
	var devices []string
	for name, amount := range c.Resources.Limits {
		if !amount.IsZero() {
			devices = append(devices, string(name))
		}
	}
	for _, claim := range c.Resources.Claims {
		devices = append(devices, claim.Name)
	}
	return slices.ContainsFunc(devices, rdmaDevice.MatchString) ||
		slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.MountPath, "/dev/infiniband") }) ||
		slices.Contains(c.Env, corev1.EnvVar{Name: "KSERVE_INFER_ROCE", Value: "true"})
}

// makeClaimsWritable gives the pod a group, since a new volume belongs to root and the server does not.
func (r renderer) makeClaimsWritable(pod *corev1.PodSpec) {
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	security := pod.SecurityContext
	if r.Config.Security.PlatformAssignsUserIDs || security.FSGroup != nil {
		return
	}
	security.FSGroup = new(serverID)
	security.FSGroupChangePolicy = cmp.Or(security.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
	// The kubelet changes the group of every volume that is not read-only, and a model's claim may be shared.
	written := map[string]bool{}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range c.VolumeMounts {
			written[mount.Name] = written[mount.Name] || !mount.ReadOnly
		}
	}
	for _, volume := range pod.Volumes {
		if writes, mounted := written[volume.Name]; mounted && !writes && volume.PersistentVolumeClaim != nil {
			volume.PersistentVolumeClaim.ReadOnly = true
		}
	}
}
