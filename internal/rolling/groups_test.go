package rolling

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/internal/reasons"
)

// TestASecondEditLeavesAGroupServing makes that edit at every moment of the first one's rollout.
func TestASecondEditLeavesAGroupServing(t *testing.T) {
	for name, c := range map[string]struct {
		gpus   int64
		spec   spec
		second func(*spec)
	}{
		"one group and a surge":   {2, spec{replicas: 1}, arg("c")},
		"an undo":                 {2, spec{replicas: 1}, arg("a")},
		"two groups and a surge":  {3, spec{replicas: 2}, arg("c")},
		"two groups in place":     {2, spec{replicas: 2, maxUnavailable: 1}, arg("c")},
		"two groups without room": {2, spec{replicas: 2}, arg("c")},
		"one of two groups stays": {3, spec{replicas: 2}, func(s *spec) { s.arg, s.replicas = "c", 1 }},
		"room is no longer made":  {2, spec{replicas: 2}, func(s *spec) { s.arg, s.replicas = "c", 1 }},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.arg, c.spec.groups = "a", true
			for after := tick; after < 3*time.Minute; after += tick {
				g, w := NewWithT(t), newWorld(c.gpus, c.spec, nil)
				w.settings.SurgeWait = 3 * tick
				w.edit(arg("b"))
				w.pass(after)
				w.edit(c.second)
				w.pass(6 * time.Minute)
				g.Expect(w.fewest).To(BeNumerically(">", 0), "after %s", after)
				g.Expect(w.condition.Reason).To(Equal(done), "after %s: %s", after, w.condition.Message)
				g.Expect(w.serving()).To(And(HaveLen(int(w.spec.replicas)), HaveEach(w.spec.arg)), "after %s", after)
			}
		})
	}
}

func TestAnEditThatWaitsForAGroupIsBlockedAtTheDeadline(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 1, arg: "a", groups: true}, nil)
	w.edit(arg("b"))
	w.pass(4 * tick)
	// Someone else takes the old group's place.
	w.gpus--
	w.edit(arg("c"))
	w.pass(9 * time.Minute)
	g.Expect(w.condition.Reason).To(Equal(reasons.RollingOut))
	w.pass(2 * time.Minute)
	g.Expect(w.condition).To(And(HaveField("Reason", blocked), HaveField("Message", ContainSubstring("maxUnavailable to 1"))))
	g.Expect(w.fewest).To(BeEquivalentTo(1))
	play(t, w, []step{{consent, done, "", "c", "", 0}}, "with consent")
}

func TestARollbackLeavesAGroupServing(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 1, arg: "a", groups: true, prefill: "p", prefillConsent: true}, nil)
	w.edit(func(s *spec) { s.arg, s.prefill = "b", crashArg })
	w.pass(10 * time.Minute)
	g.Expect(w.condition.Reason).To(Equal(returned))
	g.Expect(w.serving()).To(Equal([]string{"a"}))
	g.Expect(w.fewest).To(BeEquivalentTo(1))
}

func TestARollbackThatWaitsForAGroupSaysSo(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 1, arg: "a", groups: true, prefill: "p", prefillConsent: true}, nil)
	w.edit(func(s *spec) { s.arg, s.prefill = "b", crashArg })
	w.pass(4 * tick)
	w.gpus = 2
	w.pass(10 * time.Minute)
	g.Expect(w.serving()).To(Equal([]string{"b"}))
	g.Expect(w.condition.Reason).To(Equal(returned))
	g.Expect(w.condition.Message).To(And(ContainSubstring("not all restored yet"), ContainSubstring("The cause was "+reasons.CrashLoop)))
	g.Expect(Decide(w.input()).Offer.Models).To(Equal([]string{"b"}))
}

func TestAnEditWithFewerGroupsDoesNotWait(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 2, arg: "a", groups: true}, nil)
	w.pass(time.Hour)
	w.edit(func(s *spec) { s.arg, s.replicas = "b", 1 })
	g.Expect(Decide(w.input()).Condition).To(And(HaveField("Reason", reasons.RollingOut), HaveField("Message", underway.Message)))
}

func TestAnUnreadyGroupWithALowIndexIsReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		gpus           int64
		maxUnavailable int32
		steps          []step
	}{
		"with room": {3, 0, []step{{arg("b"), done, "", "b b", "", 1}}},
		"without room": {2, 0, []step{
			{arg("b"), blocked, "maxUnavailable to 2", "a", "", 1},
			{func(s *spec) { s.maxUnavailable = 2 }, done, "", "b b", "", 0},
		}},
		"with the user's strategy": {3, 1, []step{{arg("b"), blocked, "maxUnavailable to 2", "a", "", 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.gpus, spec{replicas: 2, arg: "a", groups: true, maxUnavailable: c.maxUnavailable}, nil)
			w.sets[0].pods[0].busySince = w.now
			w.pass(time.Minute)
			play(t, w, c.steps, name)
		})
	}
}

func toDeployment(s *spec) { s.arg, s.groups = "c", false }

func TestGroupsThatMakeRoomForADeploymentKeepOneThatIsReady(t *testing.T) {
	w := newWorld(3, spec{replicas: 3, arg: "a", groups: true}, nil)
	w.sets[0].pods[0].busySince = w.now
	w.pass(time.Minute)
	play(t, w, []step{{toDeployment, done, "", "c c c", "", 1}}, "with an unready group 0")
}

// TestAChangeOfShapeLeavesAGroupServing makes that change at every moment of a rollout, with no room for both shapes.
func TestAChangeOfShapeLeavesAGroupServing(t *testing.T) {
	for name, c := range map[string]struct {
		gpus     int64
		replicas int32
	}{"in place": {3, 3}, "with an extra group": {3, 2}} {
		t.Run(name, func(t *testing.T) {
			for after := tick; after < 3*time.Minute; after += tick {
				w := newWorld(c.gpus, spec{replicas: c.replicas, arg: "a", groups: true}, nil)
				w.settings.SurgeWait = 3 * tick
				w.edit(arg("b"))
				w.pass(after)
				w.edit(toDeployment)
				w.pass(5 * time.Minute)
				g := NewWithT(t)
				g.Expect(w.fewest).To(BeNumerically(">", 0), "after %s", after)
				g.Expect(w.condition.Reason).To(Equal(done), "after %s: %s", after, w.condition.Message)
			}
		})
	}
}

func TestGroupsThatMakeRoomDoNotReplaceTheirLastOne(t *testing.T) {
	w := newWorld(2, spec{replicas: 2, arg: "a", groups: true}, nil)
	w.edit(arg("b"))
	w.pass(33 * tick)
	// With more replicas than there is room for, maxUnavailable grows, and the rollout stops before group 0.
	for _, edit := range []func(*spec){func(s *spec) { s.replicas = 4 }, arg("x")} {
		w.edit(edit)
		w.pass(4 * tick)
	}
	play(t, w, []step{{toDeployment, done, "", "c c", "", 1}}, "in the middle of a rollout")
}

func TestAFixReachesGroupsThatHoldTheRoomOfADeployment(t *testing.T) {
	for _, quota := range []bool{false, true} {
		w := newWorld(2, spec{replicas: 2, arg: "a", quota: quota}, nil)
		w.edit(func(s *spec) { s.arg, s.groups = hangArg, true })
		w.pass(8 * time.Minute)
		play(t, w, []step{{arg("b"), done, "", "b b", "", 1}}, fmt.Sprint("quota=", quota))
	}
}

func TestACrashingGroupBesideOneWithoutRoomCausesNoWrites(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 1, arg: "a", quota: true}, nil)
	w.edit(func(s *spec) { s.arg, s.groups, s.replicas = crashArg, true, 2 })
	w.pass(30 * time.Minute)
	writes := w.writes
	w.pass(5 * time.Minute)
	g.Expect(w.condition.Reason).To(Equal(reasons.CrashLoop))
	g.Expect(w.writes).To(Equal(writes))
}

func TestAnUnreadyGroupDoesNotHideWhyTheNewPodsFail(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, spec{replicas: 2, arg: "a", groups: true}, nil)
	w.sets[0].pods[0].busySince = w.now
	w.pass(time.Minute)
	w.edit(arg(forbiddenArg))
	w.pass(time.Minute)
	in := w.input()
	in.Workloads[0].OwnStrategy = true
	wrap(in.Workloads[0].Want).allowUnavailable(0)
	g.Expect(Decide(in).Condition.Reason).To(Equal(reasons.PodsRefused))
}

func TestAGroupThatBreaksWhileRoomIsMadeDoesNotStopAChangeOfShape(t *testing.T) {
	for _, quota := range []bool{false, true} {
		g, w := NewWithT(t), newWorld(3, spec{replicas: 3, arg: "a", groups: true, quota: quota}, nil)
		w.edit(func(s *spec) { s.arg, s.groups = "b", false })
		w.pass(w.settings.SurgeWait + 2*tick)
		g.Expect(w.serving()).To(HaveLen(2))
		w.sets[0].pods[0].busySince = w.now
		w.pass(5 * time.Minute)
		g.Expect(w.serving()).To(Equal([]string{"b", "b", "b"}), "quota=%t: %s", quota, w.condition.Message)
		g.Expect(w.fewest).To(BeEquivalentTo(1))
	}
}
