//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/stack/light"
)

// tally counts what happened in the cycles of several services.
type tally struct {
	mu       sync.Mutex
	sent     map[string]int
	failures []string
	wakes    int
}

// cycle sends requests at random moments until a new pod has answered so many times. A request that
// comes in time to cancel the sleep makes no cycle.
func (t *tally) cycle(ctx context.Context, s sleeper, random *rand.Rand, cycles int) error {
	first, err := s.stream(ctx, 1)
	for pods := map[string]bool{first.Pod: true}; err == nil && len(pods) <= cycles; {
		var moment string
		if moment, err = s.awaitMoment(ctx, random); err != nil {
			break
		}
		var burst sync.WaitGroup
		for range 1 + random.IntN(4) {
			delay, tokens := time.Duration(random.IntN(2)*random.IntN(100))*time.Millisecond, 1+random.IntN(20)
			burst.Go(func() {
				<-time.After(delay)
				answer, err := s.stream(ctx, tokens)
				t.mu.Lock()
				defer t.mu.Unlock()
				if t.sent[moment]++; err != nil {
					t.failures = append(t.failures, fmt.Sprintf("%s %s: %v", time.Now().Format(time.StampMilli), moment, err))
				} else if !pods[answer.Pod] {
					pods[answer.Pod] = true
					t.wakes++
				}
			})
		}
		burst.Wait()
	}
	return err
}

// runCycles shares the cycles among services that run side by side, and expects no failure.
func runCycles(ctx context.Context, what string, cycles int, sleepers ...sleeper) {
	GinkgoHelper()
	seed, t := harness.Seed(), &tally{sent: map[string]int{}}
	var all errgroup.Group
	for i, s := range sleepers {
		all.Go(func() error {
			return t.cycle(ctx, s, rand.New(rand.NewPCG(seed, uint64(i))), (cycles+len(sleepers)-1)/len(sleepers))
		})
	}
	err := all.Wait()
	sent := 0
	for _, n := range t.sent {
		sent += n
	}
	harness.ReportRequests(fmt.Sprintf("%d cycles of sleep and wake %s", t.wakes, what), sent, len(t.failures))
	AddReportEntry("Requests by moment", t.sent)
	Expect(t.failures).To(BeEmpty())
	Expect(err).NotTo(HaveOccurred())
	Expect(t.wakes).To(BeNumerically(">=", cycles))
}

// everyWay starts a service for each way to reach one, and to measure it.
func everyWay() []sleeper {
	GinkgoHelper()
	ns, server := harness.Namespace(), light.Server{TokenDelay: 20 * time.Millisecond}
	// The activator stays in the path of these, and counts.
	const counted = "predictor: {scaleMetric: rps}"
	s := startSleepers(
		sleepingLLM(server, ns, "by-route"), sleepingLLM(server, ns, "by-name"),
		sleepingClassic(server, ns, "by-ingress"), sleepingClassic(server, ns, "counted-by-ingress").Spec(counted),
		sleepingClassic(server, ns, "counted-by-name").Spec(counted),
	)
	// A connection by name leads straight to a model pod whenever the activator is not in the path, as at first. vLLM closes
	// idle ones long before a service sleeps. The light server never does, and would exit under a request on one.
	byName := func(s sleeper) sleeper {
		s = s.byDNSName()
		s.client = &http.Client{Timeout: patient.Timeout, Transport: &http.Transport{IdleConnTimeout: time.Second}}
		return s
	}
	return []sleeper{s[0], byName(s[1]), s[2], s[3], byName(s[4])}
}

const everyWayNames = "by name, HTTPRoute and Ingress"

var _ = Describe("Scaling on requests", Label(needs.Whole), func() {
	It("loses no request in ten cycles of sleep and wake", func(ctx SpecContext) {
		runCycles(ctx, everyWayNames, 10, everyWay()...)
	})
})

var _ = Describe("The long run of sleep", Label(needs.Whole), func() {
	BeforeEach(harness.SkipUnlessNamed)

	It("loses no request in 100 cycles", func(ctx SpecContext) {
		// A cycle is mostly waiting, so two sets of services halve the time.
		runCycles(ctx, everyWayNames, 100, append(everyWay(), everyWay()...)...)
	})

	It("answers a request across a start that takes minutes", func(ctx SpecContext) {
		const start = 150 * time.Second
		s, began := startWithDelay(start.String()), time.Now()
		Expect(s.ask(ctx)).To(Succeed())
		harness.ReportRequests(fmt.Sprintf("a request that was held for %v", time.Since(began).Round(time.Second)), 1, 0)
	})
})
