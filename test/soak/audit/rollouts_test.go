package audit_test

import (
	"cmp"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/test/soak/audit"
)

const earlier = healthy + "Ready=True@1 "

func TestHistoriesOfFailedRollouts(t *testing.T) {
	type history = []client.Object
	const flawedSpec = "spec: {template: {containers: [{name: main, env: [{name: FLAW}]}]}}"
	running, failing, restored := deployment(pods{}), deployment(pods{edition: 1, flawed: true, starting: true}), deployment(pods{rolledBack: true})
	abandoned := deployment(pods{})
	abandoned.Annotations["quartet.serving.kserve.io/pin"] = fmt.Sprintf(`{"inputs": %q}`, pin.HashInputs("abandoned"))
	withPreset := deployment(pods{starting: true})
	server := &withPreset.Spec.Template.Spec.Containers[0]
	server.Env = append(server.Env, corev1.EnvVar{Name: audit.PresetVariable})
	waiting := llm(earlier+"RolledOut=False", flawedSpec)
	waiting.Status.ObservedGeneration = 1
	for name, c := range map[string]struct {
		history history
		want    string
	}{
		"a failed edit is rolled back":      {history: history{running, failing, restored, deployment(pods{edition: 2})}},
		"a good edit is rolled back":        {history: history{running, deployment(pods{edition: 1, starting: true}), restored}, want: "went back"},
		"the fix is rolled back":            {history: history{running, failing, deployment(pods{edition: 2, starting: true}), restored}, want: "went back"},
		"restored pods take a held update":  {history: history{running, failing, restored, deployment(pods{platform: 1, rolledBack: true})}, want: "changed unasked"},
		"starting pods are abandoned":       {history: history{running, deployment(pods{edition: 1, starting: true}), abandoned}},
		"serving pods are abandoned":        {history: history{running, deployment(pods{edition: 1}), abandoned}, want: "went back"},
		"starting pods take a preset back":  {history: history{deployment(pods{starting: true}), withPreset}},
		"serving pods take a preset back":   {history: history{running, withPreset}, want: "changed unasked"},
		"Ready stays at the last good spec": {history: history{waiting}},
		"Ready vouches for the failed spec": {history: history{llm(healthy, flawedSpec)}, want: "whose pods cannot start"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, observe(audit.New(place), c.history...), c.want) })
	}
}

func TestOutcomesOfFailedRollouts(t *testing.T) {
	const rolledBack = earlier + "RolledOut=False:RolledBack "
	for name, c := range map[string]struct {
		conditions, failure string
		pods                pods
		want                string
	}{
		"rolled back":                  {conditions: rolledBack},
		"blocked":                      {conditions: earlier + "RolledOut=False:RolloutBlocked", failure: "RolloutBlocked", pods: pods{flawed: true}},
		"still rolling out":            {conditions: earlier + "RolledOut=False:RollingOut", want: "should be False with RolledBack"},
		"an earlier edit's rollback":   {conditions: earlier + "RolledOut=False:RolledBack@1", want: "of generation 1"},
		"not Ready":                    {conditions: rolledBack + "Ready=False", want: "earlier pods should serve"},
		"a pod was lost":               {conditions: rolledBack, pods: pods{starting: true}, want: "0 of 1 pods"},
		"rolled back only in its word": {conditions: rolledBack, pods: pods{flawed: true}, want: "has not gone back"},
	} {
		t.Run(name, func(t *testing.T) {
			service, workload := llm(c.conditions), deployment(c.pods)
			key := audit.KeyOf(workload)
			goal := audit.Goal{
				Key: audit.KeyOf(service), UID: "chat", Generation: 2, Failure: cmp.Or(c.failure, audit.RolledBack),
				Children: []audit.Key{key}, Workloads: map[audit.Key]audit.WorkloadGoal{key: {}},
			}
			expect(t, errors.Join(audit.Cluster{goal.Key: service, key: workload}.Unreached(goal)...), c.want)
		})
	}
}
