package rolling

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/reasons"
)

// These tests are about what else happens to a service during a rollout.

func TestAnAutoscalerThatShrinksAFullClustersServiceLeavesAPod(t *testing.T) {
	for _, quota := range []bool{false, true} {
		g, w := NewWithT(t), newWorld(2, spec{replicas: 2, arg: "a", scaled: true, quota: quota}, nil)
		w.edit(arg("b"))
		w.pass(20 * time.Minute)
		g.Expect(w.serving()).To(Equal([]string{"b", "b"}))
		g.Expect(w.fewest).To(BeEquivalentTo(1))

		w.edit(arg(hangArg))
		w.pass(7 * time.Minute)
		g.Expect(w.serving()).To(Equal([]string{"b"}))
		// Kubernetes acts on the new count before the controller does.
		w.spec.replicas = 1
		w.children[w.find(w.input().Workloads[0].Want)].(*appsv1.Deployment).Spec.Replicas = new(int32(1))
		w.step()
		w.pass(time.Minute)
		g.Expect(w.serving()).To(Equal([]string{"b"}))
	}
}

func TestTheOnlyPodIsNotGivenUpWhileItIsBrieflyUnready(t *testing.T) {
	for busy, want := range map[time.Duration]string{time.Minute: "a", 6 * time.Minute: "b"} {
		g, w := NewWithT(t), newWorld(1, spec{replicas: 1, arg: "a"}, nil)
		w.edit(arg("b"))
		w.pass(6 * time.Minute)
		old := w.sets[0].pods[0]
		old.busySince = w.now
		w.pass(busy)
		old.busySince = time.Time{}
		w.pass(2 * time.Minute)
		g.Expect(w.serving()).To(Equal([]string{want}))
	}
}

func TestTheDeadlineBeginsWhenABlockedRolloutGetsRoom(t *testing.T) {
	for _, quota := range []bool{false, true} {
		g, w := NewWithT(t), newWorld(1, spec{replicas: 1, arg: "a", quota: quota}, nil)
		w.edit(arg(hangArg))
		w.pass(30 * time.Minute)
		w.gpus++
		w.pass(9 * time.Minute)
		g.Expect(w.condition.Reason).To(Equal(reasons.RollingOut))
		w.pass(2 * time.Minute)
		g.Expect(w.condition.Reason).To(Equal(reasons.ProgressDeadlineExceeded))
	}
}

func TestAnUndoRestartsNothingAfterAToolHasChangedALabel(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, spec{replicas: 1, arg: "a", version: "1"}, nil)
	first := w.pods()[0].UID
	play(t, w, []step{
		{func(s *spec) { s.version = "2" }, done, "", "a", "", 1},
		{arg("b"), blocked, "", "a", "", 1},
		{arg("a"), done, "", "a", "", 1},
	}, "undo")
	g.Expect(w.pods()).To(ConsistOf(HaveField("UID", first)))
}

func TestRoutesNameTheModelOfTheLastPodsThatServed(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 1, arg: "a", prefill: "p"}, nil)
	w.edit(func(s *spec) { s.arg, s.prefill = "b", hangArg })
	w.pass(3 * time.Minute)
	w.edit(arg(hangArg))
	w.pass(time.Minute)
	g.Expect(w.serving()).To(Equal([]string{"b"}))
	g.Expect(Decide(w.input()).Offer.Models).To(Equal([]string{"b"}))
}

func TestTheRolloutAnnotationPullsAgain(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, spec{replicas: 1, arg: "a", maxUnavailable: 1}, nil)
	puller := func(change func(*spec)) string {
		w.edit(change)
		w.pass(2 * time.Minute)
		pullers := slices.DeleteFunc(slices.Clone(w.children), func(child client.Object) bool { return child.GetLabels()[PullLabel] == "" })
		g.Expect(pullers).To(HaveLen(1))
		return pullers[0].GetName()
	}
	g.Expect(puller(func(s *spec) { s.image = badImage })).NotTo(Equal(puller(retry)))
}

func TestAResumeTriesAChangeOfShapeAgain(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 2, arg: "a"}, nil)
	play(t, w, []step{{func(s *spec) { s.prefill = crashArg }, returned, "CrashLoop", "a a", "", 1}}, "edit")
	// A stop prunes all but the revisions.
	w.children = slices.DeleteFunc(w.children, func(child client.Object) bool { return wrap(child) != nil })
	w.step()
	w.pass(5 * time.Minute)
	g.Expect(w.condition.Reason).To(Equal(reasons.CrashLoop))
}

func TestRoutesKeepTheOldNameWhileTheOldShapeServes(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 1, arg: "a"}, nil)
	w.edit(func(s *spec) { s.arg, s.prefill = "b", hangArg })
	w.pass(3 * time.Minute)
	w.edit(func(s *spec) { s.prefill = crashArg })
	w.pass(time.Minute)
	g.Expect(w.serving()).To(Equal([]string{"a"}))
	g.Expect(Decide(w.input()).Offer.Models).To(Equal([]string{"a"}))
}
