package health

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/startup"
	"github.com/quartet-serving/quartet/shared/problem"
)

// precedence orders the causes when pods have several. An earlier one tends to explain a later one.
var precedence = []string{
	reasons.ModelDownloadFailed, reasons.OutOfMemory, reasons.ImagePullFailed, reasons.ContainerConfigError,
	reasons.Unschedulable, reasons.KilledWhileLoading, reasons.CrashLoop, reasons.PodRejected, reasons.SchedulingGated,
}

// IsPodFailure reports whether a condition's reason says that something is wrong with pods.
func IsPodFailure(reason string) bool {
	return (slices.Contains(precedence, reason) && reason != reasons.SchedulingGated) || reason == reasons.QuotaExceeded || reason == reasons.PodsRefused || reason == reasons.ProgressDeadlineExceeded
}

// IsExit reports whether a pod's failure is one that ends a container.
func IsExit(reason string) bool {
	return slices.Contains([]string{reasons.ModelDownloadFailed, reasons.OutOfMemory, reasons.KilledWhileLoading, reasons.CrashLoop}, reason)
}

// PodCondition returns the condition of that type, which is zero if it is not reported.
func PodCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}

// PodConditionSince returns a condition's last transition, or the pod's creation if it is not reported.
func PodConditionSince(pod *corev1.Pod, conditionType corev1.PodConditionType) time.Time {
	return cmp.Or(PodCondition(pod, conditionType).LastTransitionTime, pod.CreationTimestamp).Time
}

// PodReady reports whether a pod's Ready condition is True, as it may still be while the pod terminates.
func PodReady(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// ReadyPods counts the pods that are ready and not terminating.
func ReadyPods(pods []corev1.Pod) (n int32) {
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && PodReady(&pod) {
			n++
		}
	}
	return n
}

// PodEnded reports whether a pod will not run again, as after an eviction by the kubelet. It stays until it is garbage collected.
func PodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// Rejection explains the API server's answer to a pod that it would not create.
func Rejection(answer string) *problem.Problem {
	if strings.Contains(answer, "exceeded quota: ") || strings.Contains(answer, "failed quota: ") {
		return problem.Of(reasons.QuotaExceeded, "the pods would exceed a ResourceQuota; raise it, or change what they request: %s", withoutCounts(answer))
	}
	return problem.Of(reasons.PodsRefused, "the API server rejects the pods: %s", withoutCounts(answer))
}

const initializer = "storage-initializer"

// unauthorized matches a download that was denied.
var unauthorized = regexp.MustCompile(`(^|[\s(])401\b|HF_TOKEN|(?i:gated ?repo|repository ?not ?found)`)

const hubAdvice = "Hugging Face answers 401 for a misspelt model name too. For a gated or private model, set HF_TOKEN in the env of the " +
	"model server's container, or as a key of the Secret that the annotation serving.kserve.io/storageSecretName names. "

// Pods returns the most likely root cause among the pods' problems, or nil. The answer does not depend on their
// order, and names no pod.
func Pods(pods []corev1.Pod) *problem.Problem {
	var problems []*problem.Problem
	replaced := slices.ContainsFunc(pods, func(p corev1.Pod) bool { return !PodEnded(&p) })
	for i := range pods {
		// Pods that an eviction or a node's shutdown ended stay beside their replacements, and
		// rarely say anything about those.
		pod := &pods[i]
		applies := !PodEnded(pod) || !replaced || (evictedWhileDownloading(pod) && stillDownloading(pod, pods))
		if pod.DeletionTimestamp == nil && applies {
			if p := Pod(pod); p != nil {
				problems = append(problems, p)
			}
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return slices.MinFunc(problems, func(a, b *problem.Problem) int {
		return cmp.Or(cmp.Compare(slices.Index(precedence, a.Reason), slices.Index(precedence, b.Reason)), cmp.Compare(a.Message, b.Message))
	})
}

// Pod returns what keeps one pod from being ready, or nil if it is ready or only needs time.
func Pod(pod *corev1.Pod) *problem.Problem {
	if evictedWhileDownloading(pod) {
		return noRoomForModel()
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return problem.Of(reasons.PodRejected, "the node evicted or rejected a pod (%s): %s", pod.Status.Reason, withoutCounts(pod.Status.Message))
	}
	if pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	if p := unscheduled(pod); p != nil {
		return p
	}
	for _, c := range pod.Status.InitContainerStatuses {
		// One that succeeded runs again when the pod's sandbox is replaced.
		if end := lastTermination(c); end != nil && end.ExitCode == 0 && (c.State.Waiting == nil || c.State.Waiting.Reason == "PodInitializing") {
			continue
		}
		if p := container(pod, c); p != nil {
			return p
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		if p := container(pod, c); p != nil {
			return p
		}
	}
	return nil
}

func container(pod *corev1.Pod, c corev1.ContainerStatus) *problem.Problem {
	if c.Ready {
		return nil
	}
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable":
		return problem.Of(reasons.ImagePullFailed, "cannot pull image %s for container %s; check its name and tag, and imagePullSecrets%s",
			cmp.Or(specOf(pod, c.Name).Image, c.Image), c.Name, detail(pullDetail(waiting.Message)))
	case "CreateContainerConfigError", "CreateContainerError":
		return problem.Of(reasons.ContainerConfigError, "container %s cannot be created%s", c.Name, detail(scrub(waiting.Message)))
	}
	end := lastTermination(c)
	switch {
	case end == nil && waiting.Reason == "CrashLoopBackOff":
		return problem.Of(reasons.CrashLoop, "container %s keeps exiting; see its log", c.Name)
	case end == nil, end.Reason == "Unknown", end.Reason == "ContainerStatusUnknown":
		// Those reasons mean that the node restarted under the container.
		return nil
	case end.Reason == "OOMKilled":
		limit := ""
		if memory, ok := specOf(pod, c.Name).Resources.Limits[corev1.ResourceMemory]; ok {
			limit = ", which is " + memory.String()
		}
		return problem.Of(reasons.OutOfMemory, "container %s ran out of memory (OOMKilled); raise its resources.limits.memory%s", c.Name, limit)
	case c.Name == initializer && DiskFull.MatchString(end.Message):
		return noRoomForModel()
	case c.Name == initializer && strings.Contains(end.Message, "Cannot recognize storage type"):
		return problem.Of(reasons.ModelDownloadFailed, "image %s does not support the URI's scheme; modelscope:// and oci+fetch:// need kserve/storage-initializer:v0.21.0 or later",
			cmp.Or(specOf(pod, c.Name).Image, c.Image))
	case c.Name == initializer:
		advice := ""
		if unauthorized.MatchString(end.Message) {
			advice = hubAdvice
		}
		return problem.Of(reasons.ModelDownloadFailed, "the model download failed; check the URI and its credentials. %s%s exited with code %d%s",
			advice, initializer, end.ExitCode, detail(LogExcerpt(end.Message)))
	}
	if kill := startup.Killed(pod, new(specOf(pod, c.Name)), end); kill != nil {
		return problem.Of(reasons.KilledWhileLoading, "container %s was killed while it was still loading, after the %s that its %s allows; "+
			"if its log shows progress, give it a startupProbe with a higher failureThreshold", c.Name, kill.Allowed, kill.Probe)
	}
	return problem.Of(reasons.CrashLoop, "container %s keeps exiting; see its log. It exited with code %d%s", c.Name, end.ExitCode, detail(LogExcerpt(end.Message)))
}

// lastTermination stays the same while a container in a crash loop is in turn terminated, waiting
// and running.
func lastTermination(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
}

func specOf(pod *corev1.Pod, name string) corev1.Container {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == name {
			return c
		}
	}
	return corev1.Container{}
}

func detail(text string) string {
	if text == "" {
		return ""
	}
	return ": " + text
}
