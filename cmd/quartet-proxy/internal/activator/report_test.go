package activator

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/internal/activation"
)

// vllm is a pod with vLLM's metrics.
type vllm struct {
	running, tokens atomic.Int64
	// generating adds a token at each scrape.
	generating, broken atomic.Bool
}

func (r *rig) addVLLM() *vllm { return r.serveVLLM(&vllm{}) }

func (r *rig) serveVLLM(v *vllm) *vllm {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if v.generating.Load() {
			v.tokens.Add(1)
		}
		if v.broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintf(w, "# TYPE vllm:num_requests_running gauge\nvllm:num_requests_running{engine=\"0\"} %d.0\nvllm:num_requests_waiting 0\n"+
			"vllm:num_requests_waiting_by_reason{reason=\"capacity\"} 100\nvllm:prompt_tokens_total 1\nvllm:generation_tokens_total %d\n", v.running.Load(), v.tokens.Load())
	}))
	r.t.Cleanup(server.Close)
	r.addPod(server.Listener.Addr().String())
	return v
}

var (
	isIdle = HaveField("Idle", BeTrue())
	isBusy = HaveField("Idle", BeFalse())
)

func TestVLLMsLoadIsReadFromAllPodsAndSteadyLoadIsNotWrittenAgain(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.InPath, o.Min, o.Target = false, 1, 4 })
	first, second := r.addVLLM(), r.addVLLM()
	first.running.Store(5)
	second.running.Store(6)
	replicas := func() int32 { return activation.Settings{Target: 4}.Replicas(r.report().Read) }
	r.Eventually(replicas).Should(BeEquivalentTo(3))
	r.Expect(r.report().Server).To(Equal(activation.VLLM))

	writes := r.written()
	second.running.Store(4)
	r.Consistently(r.written).Should(Equal(writes))
	first.running.Store(0)
	second.running.Store(0)
	r.Eventually(replicas).Should(BeEquivalentTo(1))
}

func TestVLLMIsIdleOnlyWhileItsTokensStandStillAndCanBeRead(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.InPath, o.IdleAfter = false, 100*tick })
	pod := r.addVLLM()
	r.Eventually(r.report).Should(isIdle)
	for _, cause := range []*atomic.Bool{&pod.generating, &pod.broken} {
		cause.Store(true)
		r.Eventually(r.report).Should(isBusy)
		r.Consistently(r.report).Should(isBusy)
		cause.Store(false)
		r.Eventually(r.report).Should(isIdle)
	}
}

func TestVLLMIsRecognizedAfterItsFirstProbesHaveFailed(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.Min = 1 })
	pod := &vllm{}
	pod.broken.Store(true)
	r.serveVLLM(pod)
	r.Eventually(r.report).Should(HaveField("Server", activation.Other))
	pod.broken.Store(false)
	r.Eventually(r.report).WithTimeout(20 * time.Second).Should(HaveField("Server", activation.VLLM))
}

func TestAGaugeThatSticksIsNotBelievedForLong(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	b := backend{reading: reading{requests: 3}, movedAt: now}
	g.Expect(b.running(now.Add(stuckAfter / 2))).To(BeEquivalentTo(3))
	g.Expect(b.running(now.Add(2 * stuckAfter))).To(BeZero())
}

func TestMetricsThatMakeNoSenseAreNoReading(t *testing.T) {
	const rest = "\nvllm:num_requests_waiting 0\nvllm:prompt_tokens_total 1\nvllm:generation_tokens_total 1\n"
	for _, text := range []string{"", "<html>", rest, "vllm:num_requests_running NaN" + rest, "vllm:num_requests_running +Inf" + rest, "vllm:num_requests_running{" + rest} {
		if found, _ := parseReading(strings.NewReader(text)); found != nil {
			t.Errorf("%q was read as %v", text, found)
		}
	}
}

func TestRequestsInThePathAreCounted(t *testing.T) {
	r := start(t, nil)
	r.addModel(func(_ http.ResponseWriter, got *http.Request) { <-got.Context().Done() })
	for range 6 {
		r.post("")
	}
	r.Eventually(func() int32 { return usual.Replicas(r.report().Counted) }).Should(BeEquivalentTo(3))
	r.Expect(r.report()).To(And(HaveField("Server", activation.Other), HaveField("Read", BeZero())))
}

func TestAPodThatCannotBeReachedKeepsTheModelAwake(t *testing.T) {
	r := start(t, nil)
	r.addPod(r.closedAddress())
	r.Eventually(r.report).Should(HaveField("Server", activation.Unreachable))
	r.Consistently(r.report).Should(isBusy)
}

func TestTheFirstReportSaysThatAPodCannotBeReached(t *testing.T) {
	r := newRig(t, nil)
	var first activation.Report
	r.beforeWrite = func(report activation.Report) error {
		if r.writes == 0 {
			first = report
		}
		return nil
	}
	r.addPod(r.closedAddress())
	r.Eventually(r.written).ShouldNot(BeZero())
	r.Expect(first.Server).To(Equal(activation.Unreachable))
}

func TestItHasJoinedOnlyOnceTheServiceListsNoModelPod(t *testing.T) {
	r := start(t, nil)
	r.Eventually(r.report).Should(HaveField("Joined", BeTrue()))
	r.change(func() { r.endpoints = []endpoint{{service: "public", pod: "chat-1"}} })
	r.Eventually(r.report).Should(HaveField("Joined", BeFalse()))
}

func TestARequestCancelsSleepBeforeItIsForwarded(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.IdleAfter = 0 })
	r.addModel(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "idle: ", r.report().Idle) })
	for range 10 {
		r.Eventually(r.report).Should(isIdle)
		r.Eventually(r.post("")).Should(Receive(answered(http.StatusOK, "idle: false")))
	}
}

func TestARequestThatIsTooLateToCancelSleepWaitsForANewPod(t *testing.T) {
	r := start(t, nil)
	r.addModel(func(http.ResponseWriter, *http.Request) { t.Error("a pod that is about to go got the request") })
	r.Eventually(r.report).Should(And(isIdle, HaveField("Server", activation.Other)))
	r.change(func() {
		r.frozen = true
		r.setOrders(asleep)
		// Another replica's request has woken it already.
		r.setOrders(func(o *activation.Orders) { o.Asleep, o.Epoch = false, 2 })
	})
	result := r.post("late")
	r.Eventually(r.report).Should(isBusy)
	r.change(func() { r.frozen = false })
	r.Consistently(result).ShouldNot(Receive())
	r.addModel(echo)
	r.Eventually(result).Should(Receive(answered(http.StatusOK, "late")))
}

func TestAWakeOutlastsItsClientAndAFailedWrite(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.Asleep, o.HoldTimeout = true, tick })
	r.change(func() { r.beforeWrite = func(activation.Report) error { return errAPI } })
	r.Eventually(r.post("")).Should(Receive(answered(http.StatusServiceUnavailable)))
	r.Eventually(r.a.Ready).Should(MatchError(errAPI))
	r.change(func() { r.beforeWrite = nil })
	r.Eventually(r.report).Should(isBusy)
	r.Consistently(r.report).Should(isBusy)
	r.Expect(r.a.Ready()).To(Succeed())
}

func TestAWakeOutlastsAClientThatLeftBeforeTheWatchShowedTheSleep(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.HoldTimeout = tick })
	r.Eventually(r.report).Should(isIdle)
	r.change(func() {
		r.frozen = true
		r.setOrders(asleep)
	})
	r.Eventually(r.post("")).Should(Receive(answered(http.StatusServiceUnavailable)))
	r.change(func() { r.frozen = false })
	r.Eventually(r.report).Should(isBusy)
	r.Consistently(r.report).Should(isBusy)
}

func TestRequestsAreForwardedWhileTheLeaseCannotBeWritten(t *testing.T) {
	r := start(t, nil)
	r.addModel(echo)
	r.Eventually(r.report).Should(And(isIdle, HaveField("Server", activation.Other)))
	r.change(func() { r.beforeWrite = func(activation.Report) error { return errAPI } })
	r.Eventually(r.post("anyway")).Should(Receive(answered(http.StatusOK, "anyway")))
}

func TestSleepCostsNoWriteAndTheNextOneRemovesAbandonedReports(t *testing.T) {
	r := start(t, asleep)
	r.Eventually(r.report).Should(And(isIdle, HaveField("Joined", BeTrue())))
	writes := r.written()
	r.change(func() {
		r.annotations[activation.ReportPrefix+"old"] = "{}"
		r.setOrders(func(o *activation.Orders) { o.Gone = []string{"old"} })
	})
	r.Consistently(r.written).Should(Equal(writes))
	r.post("")
	r.Eventually(r.report).Should(isBusy)
	r.change(func() { r.Expect(r.annotations).NotTo(HaveKey(activation.ReportPrefix + "old")) })
}

func TestLoadRisesWithinTheWindowAndFallsAfterTheDelay(t *testing.T) {
	settings, now := activation.Settings{Window: 2 * time.Second, DownDelay: 3 * time.Second}, time.Now()
	var p peak
	var got []float64
	for i, load := range []float64{10, 10, 0, 0, 0, 0, 0} {
		p.add(now.Add(time.Duration(i)*time.Second), load, time.Second, settings)
		got = append(got, p.value())
	}
	NewWithT(t).Expect(got).To(Equal([]float64{5, 10, 10, 10, 10, 5, 0}))
}

func TestTheMeterAveragesOverTime(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	for perSecond, want := range map[bool]float64{false: 1.25, true: 1} {
		m := meter{since: now}
		m.change(now, +1)
		m.change(now.Add(time.Second), +1)
		m.change(now.Add(1500*time.Millisecond), -1)
		g.Expect(m.take(now.Add(2*time.Second), perSecond)).To(Equal(want))
	}
}

// Each replica sees only its own load, and writes only if that could change the count.
func TestReplicasThatShareALoadComeToItsCountAndThenStopWriting(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	lease := activation.Lease{Orders: usual, Reports: activation.Reports{"a": {}, "b": {}}}
	for range 1000 {
		total := random.Float64() * 25
		round := func() (writes int) {
			for _, pod := range []string{"a", "b"} {
				if now := (activation.Report{Counted: total / 2}); changesCount(lease, lease.Reports[pod], now) {
					lease.Reports[pod], writes = now, writes+1
				}
			}
			return writes
		}
		round()
		round()
		g.Expect(round()).To(BeZero())
		g.Expect(usual.Replicas(lease.Reports.Load())).To(And(BeNumerically(">=", usual.Replicas(total)), BeNumerically("<=", usual.Replicas(total*margin))), "load %v", total)
	}
}
