package diagnose

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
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
	if failure.Status != corev1.ConditionTrue || !Current(d.Status.ObservedGeneration, d.Generation) {
		return nil
	}
	return Refusal(failure.Message)
}

// Refusal explains the API server's answer to a pod that it would not create.
func Refusal(answer string) *problem.Problem {
	if strings.Contains(answer, "exceeded quota: ") || strings.Contains(answer, "failed quota: ") {
		return fault(QuotaExceeded, "a ResourceQuota refuses the pods; raise it, or change what they ask for: %s", withoutCounts(answer))
	}
	return fault(PodsRefused, "the API server refuses the pods: %s", withoutCounts(answer))
}

// Available reports whether a Deployment has as many pods as it needs. Kubernetes also says so of one
// with no pod at all, if its strategy lets every replica be unavailable, as is usual for a single GPU.
func Available(d *appsv1.Deployment) bool {
	if DeploymentCondition(d, appsv1.DeploymentAvailable).Status != corev1.ConditionTrue {
		return false
	}
	replicas, rolling := int(ptr.Deref(d.Spec.Replicas, 1)), d.Spec.Strategy.RollingUpdate
	if replicas == 0 || d.Status.AvailableReplicas > 0 || rolling == nil {
		return true
	}
	// The API server has checked both.
	spared, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false)
	surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, replicas, true)
	if surge == 0 {
		spared = max(spared, 1)
	}
	return spared < replicas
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

// healthyReasons are those that a Deployment gives on its way up, and once it is.
var healthyReasons = []string{
	"NewReplicaSetCreated", "FoundNewReplicaSet", "ReplicaSetUpdated", "NewReplicaSetAvailable", "MinimumReplicasUnavailable", "MinimumReplicasAvailable",
	status.ReasonProgressing,
}

// Underway reports whether every healthy workload passes through a reason. It takes those of a head and
// its workers too, as in "head: A, worker: B".
func Underway(reason string) bool {
	return !slices.ContainsFunc(strings.Split(reason, ", "), func(part string) bool {
		return !slices.Contains(healthyReasons, strings.TrimSpace(part[strings.Index(part, ":")+1:]))
	})
}
