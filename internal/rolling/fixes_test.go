package rolling

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
)

// These tests are about fixes for templates whose pods cannot run.

func TestAFixReachesEveryReplicaOfAWorkloadWithoutPods(t *testing.T) {
	for _, groups := range []bool{false, true} {
		for maxUnavailable := range int32(2) {
			for cause, s := range map[string]spec{"admission": {arg: forbiddenArg}, "quota": {arg: "a", gpus: 8, quota: true}} {
				t.Run(fmt.Sprintf("%s, groups=%t, maxUnavailable=%d", cause, groups, maxUnavailable), func(t *testing.T) {
					s.replicas, s.groups, s.maxUnavailable = 4, groups, maxUnavailable
					g, w := NewWithT(t), newWorld(4, s, nil)
					w.edit(func(s *spec) { s.arg, s.gpus = "b", 1 })
					w.pass(time.Minute)
					g.Expect(w.serving()).To(Equal([]string{"b", "b", "b", "b"}))
					live := wrap(w.children[w.find(w.input().Workloads[0].Want)])
					g.Expect(live.maxUnavailable(4)).To(BeNumerically("<=", 1), "the usual strategy applies again")
				})
			}
		}
	}
}

func TestAFixGetsTheRoomOfPodsThatNeverServed(t *testing.T) {
	for _, bad := range []spec{{arg: hangArg}, {arg: crashArg}, {arg: "a", image: badImage}} {
		// Each of the bits of i is one choice.
		for i := range int32(8) {
			bad.replicas, bad.gpus, bad.groups, bad.quota, bad.maxUnavailable = 2, 3, i&1 > 0, i&2 > 0, i/4
			g, w := NewWithT(t), newWorld(4, bad, nil)
			w.edit(func(s *spec) { s.arg, s.image, s.gpus = "b", "", 2 })
			for range 3 * time.Minute / tick {
				w.pass(tick)
				in := w.input()
				Decide(in)
				main := in.Workloads[0]
				state := main.Result.Health(wrap(w.children[w.find(main.Want)]).health(w.pods(), nil))
				// The simulation gives no Deployment the condition Available.
				if bad.groups && state.Condition("", nil).Status == metav1.ConditionTrue {
					g.Expect(w.serving()).NotTo(BeEmpty(), "%+v is reported as ready", bad)
				}
			}
			g.Expect(w.serving()).To(Equal([]string{"b", "b"}), "%+v", bad)
			g.Expect(w.condition.Reason).To(Equal(done), "%+v", bad)
		}
	}
}

func TestAStrategyProtectsPodsThatMayStillServe(t *testing.T) {
	for name, unready := range map[string]func() *world{
		"loading": func() *world { return newWorld(3, spec{replicas: 3, arg: hangArg, maxUnavailable: 1}, nil) },
		"busy": func() *world {
			w := newWorld(3, spec{replicas: 3, arg: "a", maxUnavailable: 1}, nil)
			for _, pod := range w.sets[0].pods {
				pod.busySince = w.now
			}
			w.pass(time.Minute)
			return w
		},
	} {
		for _, bad := range []string{forbiddenArg, crashArg} {
			g, w := NewWithT(t), unready()
			w.edit(arg(bad))
			w.pass(2 * time.Minute)
			g.Expect(w.sets[0].replicas).To(BeEquivalentTo(2), "%s pods, and an edit to %s", name, bad)
		}
	}
}

func TestAWorkloadWithoutPodsStillReportsAFullQuota(t *testing.T) {
	for _, groups := range []bool{false, true} {
		g, w := NewWithT(t), newWorld(4, spec{replicas: 2, arg: "a", gpus: 8, quota: true, groups: groups}, nil)
		w.edit(func(s *spec) { s.gpus = 6 })
		w.pass(15 * time.Minute)
		g.Expect(w.condition.Message).To(ContainSubstring("exceeded quota"))
	}
}

func TestAnEditThatIsFixedWhileItWaitsForQuotaStartsNoPod(t *testing.T) {
	for _, groups := range []bool{false, true} {
		g, w := NewWithT(t), newWorld(4, spec{replicas: 4, arg: "a", groups: groups, quota: true}, nil)
		w.edit(func(s *spec) { s.arg, s.groups = crashArg, !groups })
		w.pass(time.Minute)
		w.edit(arg("b"))
		for range 20 * time.Minute / tick {
			w.pass(tick)
			g.Expect(w.pods()).NotTo(ContainElement(HaveField("Spec.Containers", ContainElement(HaveField("Args", []string{crashArg})))))
		}
		g.Expect(w.condition.Reason).To(Equal(done), w.condition.Message)
	}
}

func TestAnOldGroupThatCannotBeCreatedIsNotTakenForTheFix(t *testing.T) {
	for name, unblock := range map[string]func(*WithT, *world){
		"the advised maxUnavailable": follow,
		"lifting the ban":            func(_ *WithT, w *world) { w.banned = "" },
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld(4, spec{replicas: 3, arg: "a", groups: true}, nil)
			w.banned, w.sets[0].pods = "a", nil
			w.pass(time.Minute)
			w.edit(arg("b"))
			w.pass(20 * time.Minute)
			g.Expect(w.condition.Reason).To(Equal(reasons.RolloutBlocked))
			g.Expect(w.condition.Message).To(And(ContainSubstring("earlier template"), ContainSubstring("PodSecurity")))
			g.Expect(w.fewest).To(BeEquivalentTo(2))

			unblock(g, w)
			w.pass(5 * time.Minute)
			g.Expect(w.condition.Reason).To(Equal(done), w.condition.Message)
		})
	}
}

func TestAnOldGroupThatIsRejectedAfterTheEditRollsNothingBack(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 3, arg: "a", groups: true}, nil)
	w.banned = "a"
	w.edit(arg("b"))
	w.reconcile()
	w.sets[0].pods = nil
	w.pass(20 * time.Minute)
	g.Expect(w.condition.Reason).To(Equal(blocked), w.condition.Message)
}

func TestTheRejectionOfAnotherGroupAdvisesNoDowntime(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 3, arg: "a", groups: true}, nil)
	w.edit(arg(forbiddenArg))
	w.pass(time.Minute)
	w.edit(arg("b"))
	w.pass(2 * tick)
	w.sets[0].pods = nil
	g.Expect(Decide(w.input()).Condition.Message).NotTo(ContainSubstring("downtime"))
}

// editWhileLoading edits a service whose first pods hang, and a minute later lets those become ready.
func (w *world) editWhileLoading(change func(*spec)) {
	w.edit(change)
	w.pass(time.Minute)
	for _, pod := range w.sets[0].pods {
		pod.Spec = *pod.Spec.DeepCopy()
		pod.Spec.Containers[0].Args = []string{"a"}
	}
	w.pass(time.Minute)
}

func TestAPodThatBecameReadyAfterAnEditSurvivesBeingBusy(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 1, arg: hangArg}, nil)
	w.editWhileLoading(arg(crashArg))
	// The new pod's node goes.
	w.gpus, w.sets[1].pods = 1, nil
	old := w.sets[0].pods[0]
	old.busySince = w.now
	w.pass(time.Minute)
	old.busySince = time.Time{}
	w.pass(10 * time.Minute)
	g.Expect(w.serving()).To(Equal([]string{"a"}))
}

func TestAReplicaWithoutRoomDoesNotStopThoseThatAreLoading(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, spec{replicas: 4, arg: hangArg}, nil)
	w.editWhileLoading(arg(forbiddenArg))
	g.Expect(w.serving()).To(HaveLen(3))
}

func TestPodsThatHaveServedReturnWhenAQuotaHasRoomAgain(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 2, arg: "a", quota: true}, nil)
	w.gpus, w.sets[0].pods = 0, nil
	w.pass(time.Minute)
	w.edit(arg(crashArg))
	w.pass(time.Minute)
	w.gpus = 4
	w.pass(5 * time.Minute)
	g.Expect(w.serving()).To(Equal([]string{"a", "a"}))
}

func TestAnOldReplicaSetsRejectionDoesNotRollItsFixBack(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, spec{replicas: 2, arg: "a", groups: true}, nil)
	for _, edit := range []func(*spec){func(s *spec) { s.groups = false }, arg(forbiddenArg)} {
		w.edit(edit)
		w.pass(2 * tick)
	}
	w.edit(arg("b"))
	w.pass(2 * time.Minute)
	g.Expect(w.serving()).To(ContainElement("b"), w.condition.Message)
}
