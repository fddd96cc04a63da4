package rolling

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

// A step is an edit, and what must be true twenty minutes later.
type step struct {
	edit func(*spec)
	// reason and message are RolledOut's.
	reason, message string
	// serving and prefill list the ready pods by their argument.
	serving, prefill string
	// fewest is how many pods must have served throughout.
	fewest int32
}

func arg(value string) func(*spec) { return func(s *spec) { s.arg = value } }

const (
	done     = reasons.RolloutComplete
	blocked  = reasons.RolloutBlocked
	returned = reasons.RolledBack
)

var (
	consent = func(s *spec) { s.maxUnavailable = 1 }
	retry   = func(s *spec) { s.rollout += "x" }
)

var scenarios = map[string]struct {
	gpus  int64
	spec  spec
	steps []step
}{
	"an edit with room surges":           {3, spec{replicas: 2}, []step{{arg("b"), done, "", "b b", "", 2}}},
	"many replicas surge too":            {10, spec{replicas: 8}, []step{{arg("b"), done, "", "b b b b b b b b", "", 8}}},
	"a single group surges":              {2, spec{replicas: 1, groups: true}, []step{{arg("b"), done, "", "b", "", 1}}},
	"a full cluster gives up one pod":    {3, spec{replicas: 3}, []step{{arg("b"), done, "", "b b b", "", 2}, {arg("c"), done, "", "c c c", "", 2}}},
	"a full cluster gives up one group":  {2, spec{replicas: 2, groups: true}, []step{{arg("b"), done, "", "b b", "", 1}}},
	"replicas without room block no one": {3, spec{replicas: 5}, []step{{arg("b"), done, "", "b b b", "", 2}}},
	"a larger pod takes no old one's place": {3, spec{replicas: 3}, []step{
		{func(s *spec) { s.gpus = 2 }, blocked, "might not fit", "a a a", "", 3},
		{func(s *spec) { s.gpus = 0 }, done, "", "a a a", "", 3},
	}},
	"a failure that costs nothing is only reported": {2, spec{replicas: 1}, []step{
		{arg(crashArg), reasons.CrashLoop, "bad flag", "a", "", 1},
		{arg(hangArg), reasons.ProgressDeadlineExceeded, "10m0s", "a", "", 1},
		{arg("b"), done, "", "b", "", 1},
	}},
	"the last replica goes only by consent": {1, spec{replicas: 1}, []step{
		{arg("b"), blocked, "maxUnavailable to 1", "a", "", 1},
		{consent, done, "", "b", "", 0},
	}},
	"a bad image costs nothing, with consent before or after": {1, spec{replicas: 1}, []step{
		{func(s *spec) { s.image = badImage }, blocked, "", "a", "", 1},
		{consent, reasons.ImagePullFailed, badImage, "a", "", 1},
		{func(s *spec) { s.image, s.arg = "newer", "b" }, done, "", "b", "", 0},
		{func(s *spec) { s.image = badImage }, reasons.ImagePullFailed, badImage, "b", "", 1},
	}},
	"a bad image makes no room": {3, spec{replicas: 3}, []step{{func(s *spec) { s.image = badImage }, reasons.ImagePullFailed, "", "a a a", "", 3}}},
	"a crash is rolled back, and tried again only when asked": {1, spec{replicas: 1, maxUnavailable: 1}, []step{
		{arg(crashArg), returned, "CrashLoop", "a", "", 0},
		{func(s *spec) { s.maxUnavailable = 2 }, returned, "CrashLoop", "a", "", 1},
		{retry, returned, "CrashLoop", "a", "", 0},
		{arg("a"), done, "", "a", "", 1},
		{arg("b"), done, "", "b", "", 0},
	}},
	"a pod that never becomes ready is rolled back": {3, spec{replicas: 3}, []step{{arg(hangArg), returned, "ProgressDeadlineExceeded", "a a a", "", 2}}},
	"a crashing group is rolled back":               {2, spec{replicas: 2, groups: true}, []step{{arg(crashArg), returned, "CrashLoop", "a a", "", 1}}},
	"groups that cannot be created are rolled back": {1, spec{replicas: 1, groups: true, maxUnavailable: 1}, []step{
		{arg(forbiddenArg), returned, "PodSecurity", "a", "", 0},
		{arg("b"), done, "", "b", "", 0},
	}},
	"no room is made for a pod that breaks a quota's rules": {3, spec{replicas: 3}, []step{
		{arg(limitlessArg), reasons.QuotaExceeded, "must specify", "a a a", "", 3},
	}},
	"the last group goes only by consent": {1, spec{replicas: 1, groups: true}, []step{
		{arg("b"), blocked, "maxUnavailable to 1", "a", "", 1},
		{consent, done, "", "b", "", 0},
	}},
	"a service that never served takes a fix": {1, spec{replicas: 1, arg: crashArg}, []step{{arg("b"), done, "", "b", "", 0}}},
	"groups that never served take a fix, though not all have room": {1, spec{replicas: 3, arg: crashArg, groups: true}, []step{
		{arg("b"), done, "", "b", "", 0},
	}},
	"groups without room hold up those below them": {2, spec{replicas: 3, groups: true}, []step{
		{arg("b"), blocked, "lower the replicas", "a a", "", 2},
		{func(s *spec) { s.replicas = 2 }, done, "", "b b", "", 1},
	}},
	"prefill and decode go back together": {4, spec{replicas: 2, prefill: "p", maxUnavailable: 1}, []step{
		{func(s *spec) { s.arg, s.prefill = "b", crashArg }, returned, "Deployment prefill", "a a", "p p", 1},
		{func(s *spec) { s.prefill = "q" }, done, "", "b b", "q q", 1},
	}},
	"prefill comes and goes": {6, spec{replicas: 2}, []step{
		{func(s *spec) { s.arg, s.prefill = "b", "p" }, done, "", "b b", "p p", 2},
		{func(s *spec) { s.arg, s.prefill = "c", "" }, done, "", "c c", "", 2},
	}},
	"prefill comes and goes on a full cluster": {4, spec{replicas: 2}, []step{
		{func(s *spec) { s.arg, s.prefill = "b", "p" }, done, "", "b b", "p p", 1},
		{func(s *spec) { s.arg, s.prefill = "c", "" }, done, "", "c c", "", 2},
	}},
	"the GPUs of a full cluster are divided between prefill and decode": {4, spec{replicas: 4}, []step{
		{func(s *spec) { s.arg, s.prefill, s.replicas = "b", "p", 2 }, done, "", "b b", "p p", 2},
	}},
	"two replicas on two GPUs become one of each": {2, spec{replicas: 2}, []step{
		{func(s *spec) { s.arg, s.prefill, s.replicas = "b", "p", 1 }, done, "", "b", "p", 1},
	}},
	"one spare GPU is enough to add prefill to the only replica": {2, spec{replicas: 1}, []step{
		{func(s *spec) { s.arg, s.prefill = "b", "p" }, done, "", "b", "p", 1},
	}},
	"one spare GPU is enough to add prefill to the only group": {2, spec{replicas: 1, groups: true}, []step{
		{func(s *spec) { s.arg, s.prefill = "b", "p" }, done, "", "b", "p", 1},
	}},
	"a prefill that crashes once it has the old pods' room is rolled back": {2, spec{replicas: 2}, []step{
		{func(s *spec) { s.arg, s.prefill, s.replicas = "b", crashArg, 1 }, returned, "CrashLoop", "a a", "", 1},
	}},
	"consent costs no downtime where prefill can wait": {2, spec{replicas: 1, maxUnavailable: 1}, []step{
		{func(s *spec) { s.arg, s.prefill = "b", "p" }, done, "", "b", "p", 1},
	}},
	"a rollback restores a workload that had replicas without room": {3, spec{replicas: 5}, []step{
		{func(s *spec) { s.arg, s.prefill, s.replicas, s.onePrefill = "b", crashArg, 2, true }, returned, "CrashLoop", "a a a", "", 1},
	}},
	"a prefill without room is undone with no restart": {1, spec{replicas: 1}, []step{
		{func(s *spec) { s.prefill = "p" }, blocked, "", "a", "", 1},
		{func(s *spec) { s.prefill = "" }, done, "", "a", "", 1},
	}},
	"a prefill that crashes on a full cluster is rolled back": {4, spec{replicas: 2}, []step{
		{func(s *spec) { s.arg, s.prefill = "b", crashArg }, returned, "CrashLoop", "a a", "", 1},
		{func(s *spec) { s.prefill = "p" }, done, "", "b b", "p p", 1},
	}},
	"a Deployment becomes groups, and back": {4, spec{replicas: 2}, []step{
		{func(s *spec) { s.arg, s.groups = "b", true }, done, "", "b b", "", 2},
		{func(s *spec) { s.arg, s.groups = "c", false }, done, "", "c c", "", 2},
	}},
	"groups replace a Deployment on a full cluster": {3, spec{replicas: 3}, []step{
		{func(s *spec) { s.arg, s.groups = crashArg, true }, returned, "CrashLoop", "a a a", "", 2},
		{arg("b"), done, "", "b b b", "", 2},
	}},
	"replicas without room do not hold a change of shape open": {2, spec{replicas: 3}, []step{
		{func(s *spec) { s.arg, s.groups = "b", true }, done, "", "b b", "", 1},
		{func(s *spec) { s.arg, s.groups = "c", false }, done, "", "c c", "", 1},
	}},
	"groups get the room of pods that never served": {2, spec{replicas: 1}, []step{
		{arg(crashArg), reasons.CrashLoop, "", "a", "", 1},
		{func(s *spec) { s.arg, s.groups = "b", true }, done, "", "b", "", 1},
		{arg(crashArg), reasons.CrashLoop, "", "b", "", 1},
		{func(s *spec) { s.arg, s.groups = "c", false }, done, "", "c", "", 1},
	}},
	"prefill gets the room of pods that never served": {3, spec{replicas: 1}, []step{
		{arg(crashArg), reasons.CrashLoop, "", "a", "", 1},
		{func(s *spec) { s.arg, s.prefill = "b", "p" }, done, "", "b", "p", 1},
	}},
	"an edit that a change of shape ended is tried again when that is undone": {2, spec{replicas: 1}, []step{
		{arg(hangArg), reasons.ProgressDeadlineExceeded, "", "a", "", 1},
		{func(s *spec) { s.arg, s.groups = crashArg, true }, reasons.CrashLoop, "", "a", "", 1},
		{func(s *spec) { s.arg, s.groups = hangArg, false }, reasons.ProgressDeadlineExceeded, "", "a", "", 1},
		{arg("a"), done, "", "a", "", 1},
	}},
	"groups that failed are undone": {3, spec{replicas: 3}, []step{
		{func(s *spec) { s.arg, s.groups = crashArg, true }, returned, "CrashLoop", "a a a", "", 2},
		{func(s *spec) { s.arg, s.groups = "a", false }, done, "", "a a a", "", 3},
	}},
}

// TestScenarios runs each scenario once undisturbed, and then with a controller that dies before a third of its
// writes. It does so where the nodes have too few GPUs, and where a quota has.
func TestScenarios(t *testing.T) {
	for name, scenario := range scenarios {
		for quota, seeds := range map[bool]uint64{false: 4, true: 1} {
			t.Run(fmt.Sprintf("%s, quota=%t", name, quota), func(t *testing.T) {
				scenario.spec.arg, scenario.spec.quota = cmp.Or(scenario.spec.arg, "a"), quota
				undisturbed := play(t, newWorld(scenario.gpus, scenario.spec, nil), scenario.steps, "no kill")
				for seed := range seeds {
					w, what := newWorld(scenario.gpus, scenario.spec, rand.New(rand.NewPCG(seed, 1))), fmt.Sprint("seed ", seed)
					NewWithT(t).Expect(play(t, w, scenario.steps, what)).To(Equal(undisturbed), what)
				}
			})
		}
	}
}

// play returns the outcomes in the history.
func play(t *testing.T, w *world, steps []step, what string) (outcomes []history.Outcome) {
	g, rolledOut := NewWithT(t), w.generation
	for i, s := range steps {
		where := fmt.Sprintf("%s, step %d", what, i+1)
		w.edit(s.edit)
		w.pass(20 * time.Minute)
		g.Expect(w.condition.Reason).To(Equal(s.reason), "%s: %s", where, w.condition.Message)
		g.Expect(w.condition.Message).To(ContainSubstring(s.message), where)
		g.Expect(strings.Join(w.serving(), " ")).To(Equal(s.serving), where)
		g.Expect(strings.Join(w.readyWith("prefill"), " ")).To(Equal(s.prefill), where)
		g.Expect(w.fewest).To(BeNumerically(">=", s.fewest), where)
		if s.reason == done {
			rolledOut = w.generation
			g.Expect(Decide(w.input()).Settled).To(BeTrue(), where)
		}
		g.Expect(w.readyGeneration).To(Equal(rolledOut), where)

		writes := w.writes
		w.seen = ""
		w.pass(time.Minute)
		g.Expect(w.writes).To(Equal(writes), "%s: it does not come to rest", where)
	}
	for _, r := range w.history() {
		outcomes = append(outcomes, r.Outcome)
	}
	return outcomes
}

func TestRoomIsMadeOnlyAfterTheWait(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, spec{replicas: 3, arg: "a"}, nil)
	w.edit(arg("b"))
	w.pass(4 * time.Minute)
	g.Expect(w.fewest).To(BeEquivalentTo(3))
	g.Expect(w.condition.Reason).To(Equal(reasons.RollingOut))
	g.Expect(w.condition.Message).To(ContainSubstring("maxUnavailable to 1"))
	plan := Decide(w.input())
	g.Expect(plan.RecheckAfter).To(BeNumerically("~", time.Minute, 2*tick))
	g.Expect(plan.Offer.Models).To(Equal([]string{"a"}))

	w.gpus++
	w.pass(4 * time.Minute)
	g.Expect(w.serving()).To(Equal([]string{"b", "b", "b"}))
	g.Expect(w.fewest).To(BeEquivalentTo(3))
}

func TestAfterARollbackAPodWithoutRoomIsAFailure(t *testing.T) {
	loseNode := func(w *world) {
		w.gpus = 0
		for _, set := range w.sets {
			set.pods = nil
		}
	}
	makesRoom := func(w *world) bool {
		in := w.input()
		Decide(in)
		return in.Workloads[0].Result.MakingRoom
	}
	for _, groups := range []bool{false, true} {
		g, w := NewWithT(t), newWorld(1, spec{replicas: 1, arg: "a", maxUnavailable: 1, groups: groups}, nil)
		w.edit(arg(crashArg))
		w.pass(20 * time.Minute)
		loseNode(w)
		w.pass(time.Minute)
		g.Expect(makesRoom(w)).To(BeFalse(), "once the restored pods have run")

		w = newWorld(1, spec{replicas: 1, arg: "a", maxUnavailable: 1, groups: groups}, nil)
		w.edit(arg(crashArg))
		for w.condition.Reason != returned {
			w.pass(tick)
		}
		loseNode(w)
		w.pass(20 * time.Minute)
		g.Expect(makesRoom(w)).To(BeFalse(), "if they have no room by the deadline")
	}
}

func TestAParkedWorkloadKeepsItsSizeWhenItsPredecessorIsDeleted(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, spec{replicas: 3, arg: "a"}, nil)
	w.edit(func(s *spec) { s.arg, s.groups = crashArg, true })
	w.pass(20 * time.Minute)
	w.children = slices.DeleteFunc(w.children, func(child client.Object) bool { return child.GetName() == "main" })
	in := w.input()
	*wrap(in.Workloads[0].Want).replicaField() = nil
	Decide(in)
	g.Expect(progressOf(wrap(in.Workloads[0].Want))).To(HaveField("Replicas", HaveValue(BeEquivalentTo(3))))

	// An autoscaler then starts it, and its pods work.
	live := w.children[w.find(in.Workloads[0].Want)].(*lwsv1.LeaderWorkerSet)
	live.Spec.Replicas, live.Status = new(int32(8)), lwsv1.LeaderWorkerSetStatus{
		Replicas: 8, UpdatedReplicas: 8, ReadyReplicas: 8, Conditions: []metav1.Condition{{Type: "Available", Status: metav1.ConditionTrue}},
	}
	in = w.input()
	*wrap(in.Workloads[0].Want).replicaField() = nil
	Decide(in)
	g.Expect(progressOf(wrap(in.Workloads[0].Want))).To(HaveField("Replicas", BeNil()))
}

func TestAGroupWhoseLeaderTerminatesGetsNoRequests(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 1, arg: "a", groups: true}, nil)
	w.edit(func(s *spec) { s.groups = false })
	for deleted, front := range map[*metav1.Time]OmegaMatcher{nil: HaveField("GetName()", "groups"), {}: BeNil()} {
		in := w.input()
		in.Pods[0].DeletionTimestamp = deleted
		Decide(in)
		g.Expect(in.Workloads[0].Result.Front).To(front)
	}
}

func TestAPodBehindAGateIsWaitedForUntilTheDeadline(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 1, arg: "a"}, nil)
	w.edit(arg(hangArg))
	w.pass(time.Minute)
	for later, want := range map[time.Duration]string{0: reasons.SchedulingGated, time.Hour: reasons.ProgressDeadlineExceeded} {
		in := w.input()
		in.Now = in.Now.Add(later)
		gated := &in.Pods[slices.IndexFunc(in.Pods, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Args[0] == hangArg })]
		gated.Spec.SchedulingGates, gated.Status = []corev1.PodSchedulingGate{{Name: "queue"}}, corev1.PodStatus{}
		g.Expect(Decide(in).Condition).To(And(HaveField("Reason", want), HaveField("Message", ContainSubstring("queue"))))
	}
}

func TestAnEarlierRejectionDoesNotRollItsFixBack(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, spec{replicas: 1, arg: "a", groups: true, maxUnavailable: 1}, nil)
	w.edit(arg(forbiddenArg))
	w.pass(5 * time.Minute)
	w.edit(arg("b"))
	w.pass(2 * tick)
	in := w.input()
	// A StatefulSet creates a pod only once its namesake has gone.
	in.Pods = nil
	g.Expect(Decide(in).Condition.Reason).NotTo(Equal(returned))
}

func TestAHigherLimitDoesNotFitAQuotaOnLimits(t *testing.T) {
	limited := func(memory string) workload {
		d := deployment{&appsv1.Deployment{}}
		d.Spec.Template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)},
		}}}
		return d
	}
	for cause, want := range map[string]bool{"limited: limits.memory=8Gi": false, "limited: requests.memory=8Gi": true, "Insufficient memory": true} {
		if got := fits(limited("4Gi"), limited("2Gi").templates(), 1, &shortage{cause: cause}); got != want {
			t.Errorf("%s: fits = %t, want %t", cause, got, want)
		}
	}
}

func TestDroppedPodsThatAreInUseMakeNoRoom(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 1, arg: "a", prefill: "p"}, nil)
	w.droppedInUse = true
	w.edit(func(s *spec) { s.arg, s.prefill = "b", "" })
	w.pass(8 * time.Minute)
	g.Expect(w.readyWith("prefill")).To(HaveLen(1))
	w.droppedInUse = false
	w.pass(8 * time.Minute)
	g.Expect(w.serving()).To(Equal([]string{"b"}))
}

func TestWhatNewPodsWaitForHoldsTheTemplate(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, spec{replicas: 1, arg: "a"}, nil)
	w.edit(arg("b"))
	for preview, want := range map[bool]string{false: "a", true: "b"} {
		in := w.input()
		in.Preview, in.Workloads[0].Waits = preview, problem.Of(reasons.Progressing, "downloading")
		g.Expect(Decide(in).Condition.Message).To(Equal("downloading"))
		g.Expect(podspec.Serving(in.Workloads[0].Want).Spec.Containers[0].Args).To(Equal([]string{want}))
	}
}

func TestHistory(t *testing.T) {
	g, w := NewWithT(t), newWorld(4, spec{replicas: 1, arg: "0"}, nil)
	w.edit(func(s *spec) { s.replicas = 2 })
	w.pass(time.Minute)
	g.Expect(w.history()).To(BeEmpty())
	g.Expect(w.readyGeneration).To(Equal(w.generation))

	for i := 1; i <= 11; i++ {
		w.edit(arg(fmt.Sprint(i)))
		w.pass(3 * time.Minute)
		if i == 1 {
			g.Expect(w.history()[0].Fields).To(Equal(history.Fields{"arg": "0"}))
		}
	}
	revisions := w.history()
	g.Expect(revisions).To(HaveLen(history.Limit))
	g.Expect(revisions[9].Number).To(BeEquivalentTo(12))
	previous, _ := history.Previous(revisions)
	g.Expect(previous.Fields).To(Equal(history.Fields{"arg": "10"}))
}

func TestUndoingHalfARolloutMakesRoom(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, spec{replicas: 2, arg: "a"}, nil)
	w.edit(arg("b"))
	w.pass(2 * tick)
	// Someone else takes the GPU that the first old pod leaves.
	w.gpus = 2
	w.pass(2 * time.Minute)
	g.Expect(w.serving()).To(ConsistOf("a", "b"))

	w.edit(arg("a"))
	w.pass(20 * time.Minute)
	g.Expect(w.condition.Reason).To(Equal(done))
	g.Expect(w.serving()).To(ConsistOf("a", "a"))
	g.Expect(w.fewest).To(BeEquivalentTo(1))
}

func TestBudgets(t *testing.T) {
	theirs := func(name string, selector *metav1.LabelSelector) []policyv1.PodDisruptionBudget {
		return []policyv1.PodDisruptionBudget{{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector}}}
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   []string
	}{
		"two replicas":              {func(*world) {}, []string{"main"}},
		"one replica":               {func(w *world) { w.spec.replicas = 1 }, nil},
		"turned off":                {func(w *world) { w.settings.DisruptionBudgets = false }, nil},
		"settings that are broken":  {func(w *world) { w.settings = Settings{Invalid: true} }, []string{"main"}},
		"another selects every pod": {func(w *world) { w.budgets = theirs("all", &metav1.LabelSelector{}) }, nil},
		"another selects the leaders of its groups": {func(w *world) {
			w.budgets = theirs("leaders", metav1.SetAsLabelSelector(map[string]string{lwsv1.SetNameLabelKey: "groups", lwsv1.WorkerIndexLabelKey: "0"}))
			w.gpus = 4
			w.edit(func(s *spec) { s.groups = true })
			w.pass(20 * time.Minute)
		}, nil},
		"another has its name": {func(w *world) { w.budgets = theirs("main", nil) }, []string{"main-quartet"}},
	} {
		w := newWorld(2, spec{replicas: 2, arg: "a"}, nil)
		c.change(w)
		w.seen = ""
		w.pass(tick)
		var got []string
		for _, child := range w.children {
			if _, ok := child.(*policyv1.PodDisruptionBudget); ok {
				got = append(got, child.GetName())
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got budgets %v, want %v", name, got, c.want)
		}
	}
}

// TestRandomEdits interrupts rollouts with others. Without consent a model never loses its last pod,
// and a good spec rolls out in the end, whatever came before.
func TestRandomEdits(t *testing.T) {
	// These two change the shape again before the last change has rolled out.
	seeds := []uint64{611, 1165}
	for seed := range uint64(120) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 2))
		g, replicas := NewWithT(t), 2+random.Int32N(2)
		w := newWorld(int64(2*replicas), spec{replicas: replicas, arg: "a"}, random)
		var told []string
		for range 5 {
			w.edit([]func(*spec){
				arg("a"), arg("b"), arg(crashArg), arg(hangArg), retry,
				func(s *spec) { s.image = []string{"", "newer", badImage}[random.IntN(3)] },
				func(s *spec) { s.groups = !s.groups },
				func(s *spec) { s.prefill = []string{"", "p", crashArg}[random.IntN(3)] },
			}[random.IntN(8)])
			wait := time.Duration(1+random.IntN(50)) * tick
			w.pass(wait)
			told = append(told, fmt.Sprintf("%+v for %s: %s", w.spec, wait, w.condition.Reason))
			g.Expect(w.fewest).To(BeNumerically(">", 0), "seed %d:\n%s", seed, strings.Join(told, "\n"))
		}
		w.edit(func(s *spec) { *s = spec{replicas: replicas, arg: "z", groups: s.groups} })
		w.pass(25 * time.Minute)
		g.Expect(w.condition.Reason).To(Equal(done), "seed %d: %s\n%s", seed, w.condition.Message, strings.Join(told, "\n"))
		g.Expect(w.serving()).To(Equal(slices.Repeat([]string{"z"}, int(replicas))), "seed %d", seed)
		g.Expect(w.freeGPUs()).To(BeEquivalentTo(replicas), "seed %d", seed)
	}
}
