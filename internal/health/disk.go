package health

import (
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

var (
	// DiskFull matches a write that failed for lack of space.
	DiskFull = regexp.MustCompile(`No space left on device|Disk quota exceeded`)
	// diskEviction matches the kubelet's messages for a full node and for a limit on ephemeral storage.
	diskEviction = regexp.MustCompile(`low on resource: ephemeral-storage|ephemeral local storage|local ephemeral storage|Usage of EmptyDir volume`)
)

// noRoomForModel quotes nothing, since the kubelet's amounts and the file's name differ each time.
func noRoomForModel() *problem.Problem {
	return problem.Of(reasons.ModelDownloadFailed, "the disk is too small for the model; use a node with more free space, raise the pod's ephemeral-storage "+
		"request and limit, or give the pod a larger volume named kserve-provision-location")
}

// evictedWhileDownloading reports whether the pod filled its disk before its download was complete.
func evictedWhileDownloading(pod *corev1.Pod) bool {
	return pod.Status.Reason == "Evicted" && diskEviction.MatchString(pod.Status.Message) &&
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
			end := lastTermination(c)
			return c.Name == initializer && (end == nil || end.ExitCode != 0)
		})
}

// stillDownloading reports whether an evicted pod has replacements from the same template, none of
// which has got past the download. They are likely to be evicted in turn, so its cause still applies.
func stillDownloading(evicted *corev1.Pod, pods []corev1.Pod) bool {
	const template = appsv1.DefaultDeploymentUniqueLabelKey
	anyIn := func(phase corev1.PodPhase) bool {
		return slices.ContainsFunc(pods, func(p corev1.Pod) bool {
			return p.Status.Phase == phase && p.Labels[template] == evicted.Labels[template]
		})
	}
	return anyIn(corev1.PodPending) && !anyIn(corev1.PodRunning)
}
