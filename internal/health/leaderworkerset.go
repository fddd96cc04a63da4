package health

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/problem"
)

// LeaderWorkerSet evaluates a LeaderWorkerSet, for which one ready group is enough. Its status does
// not say why a pod could not be created, so failedCreates are the FailedCreate events of StatefulSets.
func LeaderWorkerSet(set *lwsv1.LeaderWorkerSet, pods []corev1.Pod, failedCreates []corev1.Event) Workload {
	s, want := set.Status, ptr.Deref(set.Spec.Replicas, 1)
	available := ptr.Deref(meta.FindStatusCondition(s.Conditions, string(lwsv1.LeaderWorkerSetAvailable)), metav1.Condition{})

	w := Workload{Kind: "LeaderWorkerSet", Name: set.Name, ScaledToZero: want == 0}
	w.Current = Current(s.ObservedGeneration, set.Generation) && Current(available.ObservedGeneration, set.Generation)
	ready := ReadyGroups(set, pods)
	if ready < min(s.ReadyReplicas, want) {
		available = metav1.Condition{}
	}
	w.HasReadyPod = ready > 0
	w.Serving = w.HasReadyPod || available.Status == metav1.ConditionTrue
	w.OldPods = !w.Current || s.UpdatedReplicas < s.Replicas
	// Available is True only once every group is updated and ready.
	w.Complete = w.Current && available.Status == metav1.ConditionTrue
	w.Served = w.HasReadyPod && UpdatedPodIsReady(s.Replicas, s.UpdatedReplicas, s.ReadyReplicas)

	w.Problem = w.named(Pods(pods))
	// An event outlasts its cause, so it counts only while pods are missing.
	rolling := ptr.Deref(set.Spec.RolloutStrategy.RollingUpdateConfiguration, lwsv1.RollingUpdateConfiguration{})
	// An extra group stays until the others are ready, also once none of them is old.
	extra := func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && pod.Labels[lwsv1.GroupIndexLabelKey] == strconv.Itoa(int(want))
	}
	if (w.OldPods && Scaled(&rolling.MaxSurge, want, true) > 0) || slices.ContainsFunc(pods, extra) {
		want++
	}
	if w.Problem == nil && !w.Complete && len(pods) < int(want*ptr.Deref(set.Spec.LeaderWorkerTemplate.Size, 1)) {
		w.Problem = w.named(latestRejection(set, failedCreates))
	}
	if w.Problem == nil && w.Current && w.OldPods && ptr.Deref(rolling.Partition, 0) > 0 {
		w.Problem = problem.Of(reasons.RolloutPaused, "LeaderWorkerSet %s has a partition, which keeps some groups on an earlier template; set it to 0", set.Name)
	}
	// When the condition turns False, it keeps the reason and message from when it was True.
	if available.Status == metav1.ConditionFalse && available.Reason != "AllGroupsReady" {
		w.Reported = api.Condition{Status: available.Status, Reason: available.Reason, Message: available.Message}
	}
	return w
}

// ReadyGroups returns how many groups get requests. A LeaderWorkerSet counts a group whose leader is terminating, even
// one that an earlier set of its name left behind, and goes on counting it for a moment once the pod has been replaced.
func ReadyGroups(set *lwsv1.LeaderWorkerSet, pods []corev1.Pod) int32 {
	replaced := func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodPending
	}
	if slices.ContainsFunc(pods, replaced) {
		return min(set.Status.ReadyReplicas, ReadyPods(Leaders(pods)))
	}
	return set.Status.ReadyReplicas
}

// Leaders returns a copy of the pods that take requests. In a Deployment, all do.
func Leaders(pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return cmp.Or(pod.Labels[lwsv1.WorkerIndexLabelKey], "0") != "0" })
}

func latestRejection(set *lwsv1.LeaderWorkerSet, failedCreates []corev1.Event) (p *problem.Problem) {
	latest := set.CreationTimestamp
	for _, event := range failedCreates {
		if OwnsStatefulSet(set.Name, event.InvolvedObject.Name) && !event.LastTimestamp.Before(&latest) {
			_, cause, _ := strings.Cut(event.Message, "failed error: ")
			p, latest = Rejection(cmp.Or(cause, event.Message)), event.LastTimestamp
		}
	}
	return p
}

// OwnsStatefulSet compares names: the leaders' StatefulSet has the set's name, and a group's adds its index.
func OwnsStatefulSet(set, statefulSet string) bool {
	return statefulSet == set || strings.TrimRight(statefulSet, "0123456789") == set+"-"
}
