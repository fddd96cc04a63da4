package health

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Replicas says how a Deployment's pods depend on each other.
type Replicas int

const (
	// Independent pods each answer requests, so one is enough.
	Independent Replicas = iota
	// Cooperating pods are the workers of one server, which needs the Deployment to be available.
	Cooperating
	// Elected pods choose a leader, and the others never become ready.
	Elected
)

// Deployment evaluates a Deployment. Without its pods, Problem has only what its status says.
func Deployment(d *appsv1.Deployment, replicas Replicas, pods ...corev1.Pod) Workload {
	s, want := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	available, progressing := DeploymentCondition(d, appsv1.DeploymentAvailable), DeploymentCondition(d, appsv1.DeploymentProgressing)
	ready, rolledOut := max(s.ReadyReplicas, s.AvailableReplicas), progressing.Reason == reasons.NewReplicaSetAvailable

	w := Workload{Kind: "Deployment", Name: d.Name, Current: Current(s.ObservedGeneration, d.Generation), ScaledToZero: want == 0}
	w.HasReadyPod = s.AvailableReplicas > 0
	w.Serving = (w.HasReadyPod && replicas != Cooperating) || HasMinimumAvailability(d) || (rolledOut && available.Type == "")
	w.OldPods = !w.Current || s.UpdatedReplicas < s.Replicas
	w.Complete = !w.OldPods && s.UnavailableReplicas == 0 && ready >= max(want, s.Replicas)
	// A finished rollout stays reported when its pods fail later. Under Recreate it also does in the
	// next rollout, until there are new pods. If no rollout is reported, any ready pod counts.
	w.Served = UpdatedPodIsReady(s.Replicas, s.UpdatedReplicas, ready) ||
		(rolledOut && s.Replicas > 0 && s.UpdatedReplicas == s.Replicas) || (progressing.Type == "" && ready > 0)

	w.Problem = w.named(DeploymentProblem(d, pods))
	if w.Problem == nil && d.Spec.Paused && w.Current && (w.OldPods || s.Replicas == 0) {
		w.Problem = problem.Of(reasons.RolloutPaused,
			"Deployment %[1]s is paused, so it starts no pod of its current template; run kubectl rollout resume deployment/%[1]s", d.Name)
	}
	// Kubernetes waits for the standbys too, so it reports the deadline of a rollout that has succeeded.
	onlyStandbysWait := replicas == Elected && s.Replicas > 1 && w.Served
	if w.Overdue = w.Current && progressing.Status == corev1.ConditionFalse && !onlyStandbysWait; w.Overdue && w.Problem == nil {
		w.Problem = problem.Of(cmp.Or(progressing.Reason, reasons.ProgressDeadlineExceeded),
			"The new pods of Deployment %s did not become ready before its progress deadline; see their logs and events%s", d.Name, detail(progressing.Message))
	}

	switch {
	case w.Serving && rolledOut:
		w.Reported = conditionFrom(progressing, metav1.ConditionTrue)
	case available.Type == "" && progressing.Status == corev1.ConditionTrue:
		w.Reported = conditionFrom(progressing, metav1.ConditionUnknown)
	case w.Serving == (available.Status == corev1.ConditionTrue):
		w.Reported = conditionFrom(available, metav1.ConditionStatus(available.Status))
	}
	return w
}

func conditionFrom(c appsv1.DeploymentCondition, status metav1.ConditionStatus) api.Condition {
	return api.Condition{Status: status, Reason: c.Reason, Message: c.Message}
}

// DeploymentProblem returns why a Deployment's pods fail or cannot be created, or nil.
func DeploymentProblem(d *appsv1.Deployment, pods []corev1.Pod) *problem.Problem {
	if p := Pods(pods); p != nil {
		return p
	}
	failure := DeploymentCondition(d, appsv1.DeploymentReplicaFailure)
	if failure.Status != corev1.ConditionTrue || !Current(d.Status.ObservedGeneration, d.Generation) {
		return nil
	}
	return Rejection(failure.Message)
}

// HasMinimumAvailability reports whether a Deployment has as many pods as its strategy requires, and
// at least one. Kubernetes calls it Available with no pod at all if every replica may be unavailable,
// as is usual with a single GPU.
func HasMinimumAvailability(d *appsv1.Deployment) bool {
	if DeploymentCondition(d, appsv1.DeploymentAvailable).Status != corev1.ConditionTrue {
		return false
	}
	replicas, strategy := ptr.Deref(d.Spec.Replicas, 1), d.Spec.Strategy
	return replicas == 0 || d.Status.AvailableReplicas > 0 || strategy.RollingUpdate == nil || MaxUnavailable(strategy, replicas) < replicas
}

// DefaultRollingShare is Kubernetes' default for both maxSurge and maxUnavailable.
var DefaultRollingShare = intstr.FromString("25%")

// MaxUnavailable is how many pods a Deployment's strategy lets go before their successors are ready.
func MaxUnavailable(strategy appsv1.DeploymentStrategy, replicas int32) int32 {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return replicas
	}
	rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	n := Scaled(cmp.Or(rolling.MaxUnavailable, &DefaultRollingShare), replicas, false)
	if Scaled(cmp.Or(rolling.MaxSurge, &DefaultRollingShare), replicas, true) == 0 {
		return max(n, 1)
	}
	return n
}

// Scaled resolves a number or a percentage. The API server rejects any that does not parse.
func Scaled(value *intstr.IntOrString, replicas int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(replicas), roundUp)
	return int32(n)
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
