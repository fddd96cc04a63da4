package cluster

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/llm"
)

func TestASchedulersStandbyMayPassTheDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		component string
		ready     int32
		want      health.State
	}{
		"a leader and a standby": {llm.ComponentScheduler, 1, health.RollingOut},
		"no leader":              {llm.ComponentScheduler, 0, health.Failed},
		"another component":      {llm.ComponentTokenizer, 1, health.Stalled},
	} {
		d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: appsv1.DeploymentStatus{
			Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: c.ready, AvailableReplicas: c.ready,
			Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: reasons.ProgressDeadlineExceeded}},
		}}
		d.Spec.Template.Labels = map[string]string{llm.LabelComponent: c.component}
		if got := deployment(d).Health.State(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
