package diagnose

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/shared/problem"
)

// Current reports whether a status is about the latest spec. One that does not say counts as current.
func Current(observedGeneration, generation int64) bool {
	return observedGeneration == 0 || observedGeneration >= generation
}

// Deployment returns the fault of its pods, or why it cannot make any, or nil.
func Deployment(d *appsv1.Deployment, pods []corev1.Pod) *problem.Problem {
	if f := Pods(pods); f != nil {
		return f
	}
	failure := DeploymentCondition(d, appsv1.DeploymentReplicaFailure)
	switch {
	case failure.Status != corev1.ConditionTrue || !Current(d.Status.ObservedGeneration, d.Generation):
		return nil
	case strings.Contains(failure.Message, "exceeded quota: "), strings.Contains(failure.Message, "failed quota: "):
		return fault(QuotaExceeded, "a ResourceQuota refuses the pods; raise it, or change what they ask for: %s", withoutCounts(failure.Message))
	}
	return fault(PodsRefused, "the API server refuses the pods: %s", withoutCounts(failure.Message))
}

// DeploymentCondition returns the condition of that type, which is zero if it is not reported.
func DeploymentCondition(d *appsv1.Deployment, conditionType appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	for _, c := range d.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return appsv1.DeploymentCondition{}
}
