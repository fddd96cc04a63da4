package rolling

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
)

func TestAPrefillThatWasSetAsideMustBeReadyAgain(t *testing.T) {
	for decode, want := range map[int32]string{2: done, 3: reasons.Unschedulable} {
		g, w := NewWithT(t), newWorld(3, spec{replicas: 1, arg: "a"}, nil)
		w.edit(func(s *spec) { s.arg, s.prefill, s.onePrefill = hangArg, "p", true })
		w.pass(2 * time.Minute)
		w.edit(func(s *spec) { s.arg, s.replicas = "b", decode })
		var messages []string
		for range 20 * time.Minute / tick {
			w.pass(tick)
			messages = append(messages, w.condition.Message)
			if w.condition.Reason == done {
				g.Expect(w.readyWith("prefill")).To(HaveLen(1))
			}
		}
		g.Expect(w.condition.Reason).To(Equal(want), w.condition.Message)
		g.Expect(messages).To(ContainElement(ContainSubstring("Deployment prefill is scaled to zero")))
	}
}

func TestAnEvictedPodHoldsNoRoom(t *testing.T) {
	evict := func(w *world, labels map[string]string) {
		pod := w.pods()[0]
		pod.UID, pod.Labels = w.uid(), labels
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}}
		w.evicted = append(w.evicted, pod)
	}
	w := newWorld(1, spec{replicas: 1, arg: "a"}, nil)
	evict(w, map[string]string{"workload": "prefill", "role": "prefill"})
	play(t, w, []step{{func(s *spec) { s.prefill = "p" }, blocked, "maxUnavailable to 1", "a", "", 1}}, "of prefill")

	w = newWorld(2, spec{replicas: 3, arg: "a"}, nil)
	evict(w, w.pods()[0].Labels)
	play(t, w, []step{{func(s *spec) { s.arg, s.groups = "b", true }, done, "", "b b", "", 1}}, "of a predecessor")
}

func TestASecondChangeOfShapeBeforeTheKeeperHasThePodsGetsRoom(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 2, arg: "a"}, nil)
	w.edit(func(s *spec) { s.prefill = "p" })
	w.reconcile()
	g.Expect(w.children).To(ContainElement(Satisfy(IsKeeper)))
	w.edit(func(s *spec) { s.arg, s.prefill, s.groups = "b", "", true })
	w.pass(20 * time.Minute)
	g.Expect(w.condition.Reason).To(Equal(done), w.condition.Message)
	g.Expect(w.fewest).To(BeEquivalentTo(1))
	g.Expect(w.children).NotTo(ContainElement(Satisfy(IsKeeper)))
}
