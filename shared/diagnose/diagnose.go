// Package diagnose says why a workload's pods are not ready. Its messages stay the same from one
// restart of a container to the next, so that a crash loop does not cause a stream of status writes.
//
// It is the public part of internal/health, which the controllers use.
package diagnose

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/problem"
)

// The causes, which become the reasons of conditions.
const (
	ModelDownloadFailed = reasons.ModelDownloadFailed
	OutOfMemory         = reasons.OutOfMemory
	CrashLoop           = reasons.CrashLoop
	ImagePullFailed     = reasons.ImagePullFailed
	ContainerConfig     = reasons.ContainerConfigError
	Unschedulable       = reasons.Unschedulable
	PodRejected         = reasons.PodRejected
	QuotaExceeded       = reasons.QuotaExceeded
	PodsRefused         = reasons.PodsRefused
)

// IsCause reports whether a condition's reason says that something is wrong with pods.
func IsCause(reason string) bool { return health.IsPodFailure(reason) }

// Pods returns the most likely root cause among the pods' problems, or nil.
func Pods(pods []corev1.Pod) *problem.Problem { return health.Pods(pods) }

// Pod returns what keeps one pod from being ready, or nil if it is ready or only needs time.
func Pod(pod *corev1.Pod) *problem.Problem { return health.Pod(pod) }

// SlimPod is a cache transform that keeps what Pod reads, and little else.
func SlimPod(obj any) (any, error) { return health.SlimPod(obj) }

// Deployment returns why a Deployment's pods fail or cannot be created, or nil.
func Deployment(d *appsv1.Deployment, pods []corev1.Pod) *problem.Problem {
	return health.DeploymentProblem(d, pods)
}

// Refusal explains the API server's answer to a pod that it would not create.
func Refusal(answer string) *problem.Problem { return health.Rejection(answer) }

// LastWords reduces a termination message to the lines that say what went wrong.
func LastWords(message string) string { return health.LogExcerpt(message) }

// Steady returns next, with the message of previous if the two describe the same failure.
func Steady(previous *api.Condition, next api.Condition) api.Condition {
	return health.Steady(previous, next)
}

// Current reports whether a status describes the latest spec. One without a generation counts as current.
func Current(observedGeneration, generation int64) bool {
	return health.Current(observedGeneration, generation)
}

// DeploymentCondition returns the condition of that type, which is zero if it is not reported.
func DeploymentCondition(d *appsv1.Deployment, conditionType appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	return health.DeploymentCondition(d, conditionType)
}

// Available reports whether a Deployment has as many pods as its strategy requires, and at least one.
//
// Deprecated: a service is now Ready with one available pod. Read the service's conditions.
func Available(d *appsv1.Deployment) bool { return health.HasMinimumAvailability(d) }

// Underway reports whether a reason means that nothing is known to be wrong.
//
// Deprecated: docs/troubleshooting.md gives the class of every reason.
func Underway(reason string) bool {
	return reasons.ClassOf(reason) == reasons.Waiting || reason == reasons.NewReplicaSetAvailable || reason == reasons.MinimumReplicasAvailable
}
