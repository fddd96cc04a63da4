package scheduler

import (
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

func TestADeploymentIsJudged(t *testing.T) {
	unavailable := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable"}
	late := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"}
	both := []appsv1.DeploymentCondition{unavailable, late}
	unpulled := []corev1.Pod{{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
	}}}}}
	for name, c := range map[string]struct {
		status appsv1.DeploymentStatus
		pods   []corev1.Pod
		want   string
	}{
		"not yet reported":              {want: "False Progressing"},
		"starting":                      {status: appsv1.DeploymentStatus{Conditions: both[:1]}, want: "False MinimumReplicasUnavailable"},
		"past its deadline":             {status: appsv1.DeploymentStatus{Conditions: both}, want: "False ProgressDeadlineExceeded"},
		"with a cause in a pod":         {status: appsv1.DeploymentStatus{Conditions: both}, pods: unpulled, want: "False ImagePullFailed"},
		"with a leader and its standby": {status: appsv1.DeploymentStatus{Replicas: 2, AvailableReplicas: 1, Conditions: both}, want: "True "},
	} {
		got := judge(workload{}, &appsv1.Deployment{Status: c.status}, c.pods)
		equal(t, name, c.want, string(got.Status)+" "+got.Reason)
	}
}

func TestAPassingFailureChangesNothingInStatus(t *testing.T) {
	o, err := world{}.observe(t)
	must(t, err)
	ready := status.True(llmstatus.SchedulerWorkloadReady)
	ready.ObservedGeneration = 3
	stored := Status{
		Conditions:  []api.Condition{ready, status.Notice(llmstatus.SchedulerUpdatePending, llmstatus.ReasonUpdateHeld, "held")},
		Annotations: map[string]string{provenKey(llm.ComponentScheduler): "abc"},
	}
	o.Service.Status.Conditions, o.Service.Status.Annotations = stored.Conditions, stored.Annotations
	equal(t, "status", stored, Report(Pass{Service: o.Service, Err: errors.New("connection refused")}))
}
