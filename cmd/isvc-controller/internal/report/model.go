package report

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/storage"
)

// reportModel takes the condition that the reconcile failed on, which may be nil.
func (r *reporter) reportModel(failed *api.Condition) {
	model := &r.out.ModelStatus
	active := cmp.Or(ptr.Deref(model.States, v1beta1.ModelStates{}).ActiveModelState, v1beta1.Pending)
	var pods []corev1.Pod
	var download *problem.Problem
	if r.Service != nil {
		download = r.downloads().Waits(r.Service.Predictor().Name)
		pods = slices.DeleteFunc(r.PodsOf(r.Service.Predictor().Name), func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed
		})
		model.Copies = &v1beta1.ModelCopies{TotalCopies: len(slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !podReady(&pod) }))}
	}

	target, transition := v1beta1.Pending, v1beta1.InProgress
	var failure *v1beta1.FailureInfo
	switch {
	case failed != nil && failed.Type == PredictorReady:
		target, transition = v1beta1.FailedToLoad, v1beta1.InvalidSpec
		failure = &v1beta1.FailureInfo{Reason: v1beta1.InvalidPredictorSpec, Message: failed.Message}
		if slices.Contains([]string{runtimes.NotRecognized, runtimes.Disabled, runtimes.NoneSupports}, failed.Reason) {
			failure.Reason = v1beta1.FailureReason(failed.Reason)
		}
	case download != nil && download.Reason == reasons.Downloading:
		target = v1beta1.Loading
	case download != nil:
		target, failure = v1beta1.FailedToLoad, &v1beta1.FailureInfo{Reason: v1beta1.ModelLoadFailed, Message: download.Message}
	case len(pods) == 0 && status.IsTrue(r.conditions, reasons.AsleepCondition):
		// Tools take InProgress for a rollout that has not finished.
		target = v1beta1.Loaded
	case len(pods) > 0:
		newest := slices.MaxFunc(pods, func(a, b corev1.Pod) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(b.Name, a.Name))
		})
		d := r.Deployment(r.Service.Predictor().Name)
		target, failure = stateOf(&newest, d != nil && health.Deployment(d, health.Independent).Complete && status.IsTrue(r.conditions, PredictorReady))
	}
	switch {
	case target == v1beta1.Loaded:
		active, transition = v1beta1.Loaded, v1beta1.UpToDate
	case target == v1beta1.FailedToLoad && transition != v1beta1.InvalidSpec:
		transition = v1beta1.BlockedByFailedLoad
	}
	if !sameFailure(model.LastFailureInfo, failure) {
		model.LastFailureInfo = failure
	}
	model.States, model.TransitionStatus = &v1beta1.ModelStates{ActiveModelState: active, TargetModelState: target}, transition
}

// stateOf evaluates one pod. Served says that its Deployment counts it ready, which the cache of pods
// may not have seen yet.
func stateOf(pod *corev1.Pod, served bool) (v1beta1.ModelState, *v1beta1.FailureInfo) {
	if podReady(pod) {
		return v1beta1.Loaded, nil
	}
	if cause := health.Pod(pod); cause != nil && !reasons.AwaitsNode(cause.Reason) {
		return v1beta1.FailedToLoad, failureOf(pod, cause)
	}
	downloading := slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == storage.InitializerName && c.State.Running != nil
	})
	switch {
	case downloading:
		return v1beta1.Loading, nil
	case served:
		return v1beta1.Loaded, nil
	}
	return v1beta1.Pending, nil
}

// failureOf quotes the container that failed, if it said anything.
func failureOf(pod *corev1.Pod, cause *problem.Problem) *v1beta1.FailureInfo {
	info := &v1beta1.FailureInfo{Reason: v1beta1.ModelLoadFailed, Message: cause.Message}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); end != nil && end.ExitCode != 0 && !c.Ready {
			info.ExitCode = end.ExitCode
			// A diagnosis that does not end with the log says more than the log, for example after a kill or a full disk.
			if excerpt := health.LogExcerpt(end.Message); excerpt != "" && strings.HasSuffix(cause.Message, excerpt) {
				info.Message = excerpt
			}
			break
		}
	}
	return info
}

// sameFailure keeps a crash loop whose messages differ only in their numbers from causing writes.
func sameFailure(a, b *v1beta1.FailureInfo) bool {
	if a == nil || b == nil || a.Reason != v1beta1.ModelLoadFailed || a.Reason != b.Reason || a.ExitCode != b.ExitCode {
		return false
	}
	as := func(info *v1beta1.FailureInfo) api.Condition {
		return status.False("", reasons.CrashLoop, "failed: "+info.Message)
	}
	return health.Steady(new(as(a)), as(b)).Message == as(a).Message
}

func podReady(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && health.PodReady(pod)
}
