package autoscale

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

var (
	now      = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	complete = health.Workload{Current: true, HasReadyPod: true, Serving: true, Complete: true}
)

// awake is a vLLM with one replica and a little load, whose activator is out of the path.
func awake(edits ...func(*facts)) facts {
	settings := activation.Settings{Max: 4, Target: 10, DownDelay: time.Minute}
	report := activation.Report{Epoch: 1, Server: activation.VLLM, Read: 1}
	f := facts{now: now, settings: settings, revision: "r1", model: complete, replicas: 1, isMember: true, State: State{
		exists: true, activator: complete, replicaNames: []string{"a", "b"}, newest: now.Add(-time.Hour),
		Lease: activation.Lease{
			Orders:  activation.Orders{Settings: settings, Epoch: 1, Server: activation.VLLM, Direct: true, Revision: "r1", Served: "r1"},
			Reports: activation.Reports{"a": report, "b": report},
		},
	}}
	for _, edit := range edits {
		edit(&f)
	}
	f.running = activation.Reports{}
	for _, pod := range f.replicaNames {
		f.running[pod] = f.Reports[pod]
	}
	return f
}

func reporting(edit func(*activation.Report)) func(*facts) {
	return func(f *facts) {
		for pod, report := range f.Reports {
			edit(&report)
			f.Reports[pod] = report
		}
	}
}

var idle = reporting(func(r *activation.Report) { r.Idle = true })

func joined(f *facts) {
	f.Orders.InPath = true
	reporting(func(r *activation.Report) { r.Joined = true })(f)
}

func sleeping(f *facts) {
	joined(f)
	reporting(func(r *activation.Report) { r.Idle, r.Server = true, "" })(f)
	f.Orders.Asleep, f.replicas, f.model = true, 0, health.Workload{Current: true, ScaledToZero: true}
}

func edited(f *facts) { f.revision, f.replacing = "r2", true }

func TestDecide(t *testing.T) {
	type outcome struct {
		replicas                int32
		inPath, asleep, joining bool
	}
	var (
		direct  = outcome{replicas: 1}
		through = outcome{replicas: 1, inPath: true}
		asleep  = outcome{inPath: true, asleep: true}
		three   = func(f *facts) { f.replicas = 3 }
		broken  = func(f *facts) { f.activator = health.Workload{} }
		other   = reporting(func(r *activation.Report) { r.Server = activation.Other })
	)
	for name, c := range map[string]struct {
		facts facts
		want  outcome
	}{
		"vLLM is served directly":                     {awake(), direct},
		"any other server is counted":                 {awake(other), through},
		"so is vLLM with a limit for each pod":        {awake(func(f *facts) { f.settings.Limit = 2 }), through},
		"a pool cannot be counted, so it stays awake": {awake(other, idle, joined, func(f *facts) { f.pooled = true }), direct},

		"what the replicas read is not added up":         {awake(reporting(func(r *activation.Report) { r.Read = 15 })), outcome{replicas: 2}},
		"what they count is":                             {awake(reporting(func(r *activation.Report) { r.Counted = 15 })), outcome{replicas: 3}},
		"the maximum holds":                              {awake(reporting(func(r *activation.Report) { r.Read = 1e300 })), outcome{replicas: 4}},
		"spare replicas go":                              {awake(three), direct},
		"but not on a new activator's word":              {awake(three, func(f *facts) { f.newest = now }), outcome{replicas: 3}},
		"nor without one":                                {awake(three, broken), outcome{replicas: 3}},
		"the load of a pod that has gone does not count": {awake(func(f *facts) { f.Reports["gone"] = activation.Report{Counted: 99} }), direct},

		"an idle model first gets its activator in the path": {awake(idle), through},
		"and then sleeps":                        {awake(idle, joined), asleep},
		"unless it has a minimum":                {awake(idle, joined, func(f *facts) { f.settings.Min = 1 }), direct},
		"or the pool lacks the activator":        {awake(idle, joined, func(f *facts) { f.isMember = false }), through},
		"or its caller is starting":              {awake(idle, joined, func(f *facts) { f.followed = true }), direct},
		"or a rollout has stalled":               {awake(idle, joined, three, func(f *facts) { f.Orders.Served, f.model.OldPods = "r0", true }), direct},
		"or the idleness is of an earlier epoch": {awake(idle, joined, func(f *facts) { f.Orders.Epoch = 2 }), through},
		"or a terminating replica has a request": {awake(idle, joined, func(f *facts) { f.terminating, f.Reports["c"] = []string{"c"}, activation.Report{} }), direct},
		"or the model cannot be reached":         {awake(idle, joined, reporting(func(r *activation.Report) { r.Server = activation.Unreachable })), direct},

		"sleep lasts": {awake(sleeping), asleep},
		"a request ends it, even if its activator has gone": {awake(sleeping, func(f *facts) { f.Reports["gone"] = activation.Report{} }), through},
		"so does an edit":                      {awake(sleeping, edited), through},
		"and the loss of the activator":        {awake(sleeping, broken), through},
		"and a replica that someone else adds": {awake(sleeping, func(f *facts) { f.replicas = 1 }), through},
		"a wake gives the activation scale":    {awake(sleeping, func(f *facts) { f.followed, f.settings.MinAwake = true, 2 }), outcome{replicas: 2, inPath: true}},
		"a status that still counts the old pod does not end the holding": {
			awake(joined, reporting(func(r *activation.Report) { r.Server = "" })), through},

		"the only replica waits for the activator": {awake(edited), outcome{replicas: 1, inPath: true, joining: true}},
		"and is then replaced":                     {awake(edited, joined), through},
		"but does not wait for a broken one":       {awake(edited, broken), direct},
	} {
		t.Run(name, func(t *testing.T) {
			d := decide(c.facts)
			NewWithT(t).Expect(outcome{d.replicas, d.InPath, d.Asleep, d.Joining}).To(Equal(c.want))
		})
	}
}

func TestAStateThatLastsChangesNoOrders(t *testing.T) {
	for _, f := range []facts{awake(), awake(sleeping)} {
		NewWithT(t).Expect(activation.Encode(decide(f).Orders)).To(Equal(activation.Encode(f.Orders)))
	}
}

func TestAWakeThatWaitsForANodeIsStillAWake(t *testing.T) {
	s := awake(joined).State
	for reason, holds := range map[string]bool{reasons.Unschedulable: true, reasons.SchedulingGated: true, reasons.CrashLoop: false} {
		w := health.Workload{Problem: problem.Of(reason, "the cause")}
		NewWithT(t).Expect([]bool{s.holds(w), s.Health(w).Serving}).To(Equal([]bool{holds, false}), reason)
	}
}

func TestReportsOfPodsThatHaveGoneCannotWakeTheModelLater(t *testing.T) {
	d := decide(awake(idle, joined, func(f *facts) { f.Reports["killed"] = activation.Report{} }))
	stored := activation.Read(map[string]string{activation.OrdersKey: activation.Encode(d.Orders), activation.ReportPrefix + "killed": "{}"})
	NewWithT(t).Expect([]bool{stored.Orders.Asleep, stored.Reports.Busy()}).To(Equal([]bool{true, false}))
}

func TestAWakeThatPassesItsDeadlineNoLongerCountsAsServing(t *testing.T) {
	g, waking := NewWithT(t), &appsv1.Deployment{Spec: appsv1.DeploymentSpec{ProgressDeadlineSeconds: new(int32(600))}}
	for age, serves := range map[time.Duration]bool{9 * time.Minute: true, 11 * time.Minute: false} {
		pods := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-age))}}}
		f := awake(joined, func(f *facts) { f.model, f.deadline = health.Workload{Current: true}, startDeadline(waking, pods) })
		d := decide(f)
		f.Orders = d.Orders
		g.Expect(f.Health(f.model).Serving).To(Equal(serves))
		g.Expect(d.recheckAfter).To(Equal(max(10*time.Minute-age, 0)))
	}
}
