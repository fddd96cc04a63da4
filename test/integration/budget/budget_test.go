// Package budget_test holds what a service may cost, in terms that do not depend on the machine's
// speed. `make bench` measures the rest.
package budget_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/bench/fleet"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestBudget(t *testing.T) { testenv.RunSpecs(t, "request and memory budgets") }

const (
	size = 2 * fleet.PerNamespace
	// longestTimer outlasts the polls of discovery and of a rollout, a controller's only timers.
	longestTimer = 6 * time.Second
)

var env *testenv.Env

var _ = BeforeSuite(func() { env = fleet.StartCluster() })

// controllers are those of one kind of service.
type controllers []*testenv.Process

func (c controllers) start() {
	for _, p := range c {
		p.Launch()
	}
	for _, p := range c {
		p.Start()
	}
	testenv.AwaitIdle(c...)
}

func (c controllers) restart() {
	for _, p := range c {
		p.Stop()
	}
	c.resetRequests()
	c.start()
}

func (c controllers) resetRequests() {
	for _, p := range c {
		p.ResetRequests()
	}
}

// requests leaves out Leases, watches and discovery.
func (c controllers) requests() (all testenv.Requests) {
	for _, p := range c {
		all = append(all, p.Requests().Foreground()...)
	}
	return all
}

// settle also waits for Events, which are sent from outside the queues.
func (c controllers) settle() {
	GinkgoHelper()
	Eventually(func() int {
		before := len(c.requests())
		testenv.AwaitIdle(c...)
		return len(c.requests()) - before
	}).WithTimeout(2 * time.Minute).Should(BeZero())
}

func (c controllers) bringUp(ctx context.Context, f *fleet.Fleet) {
	GinkgoHelper()
	f.Create(ctx)
	var children []unstructured.Unstructured
	Eventually(func() (err error) {
		testenv.AwaitIdle(c...)
		children, err = f.AllChildren()
		return err
	}).WithTimeout(2 * time.Minute).Should(Succeed())
	f.ReportHealthy(ctx, children)
	Eventually(f.CheckReady).WithTimeout(2 * time.Minute).WithPolling(250 * time.Millisecond).Should(Succeed())
	c.settle()
}

var _ = DescribeTableSubtree("A fleet of", func(kind fleet.Kind) {
	Describe("services", Ordered, func() {
		var running controllers
		var f *fleet.Fleet

		BeforeAll(func() {
			for _, component := range kind.Components {
				running = append(running, env.NewProcess(component))
			}
			running.start()
			f = fleet.New(env, kind, kind.Name, size)
			running.settle()
			running.resetRequests()
		})

		It("reaches Ready within its budget of requests, Events and conflicts included", func(ctx SpecContext) {
			running.bringUp(ctx, f)
			requests := running.requests()
			AddReportEntry("requests per service", float64(len(requests))/size)
			Expect(requests.For("events")).NotTo(BeEmpty())
			Expect(len(requests)).To(BeNumerically("<=", kind.Budget*size), requests.GomegaString())
		})

		It("makes no request at rest", func() {
			running.resetRequests()
			Consistently(running.requests).WithTimeout(longestTimer).Should(BeEmpty())
		})

		It("causes no write after a restart, and reads nothing twice", func() {
			running.restart()
			running.settle()
			for _, p := range running {
				Expect(p.Reconciles()).To(BeNumerically(">=", size))
				requests := p.Requests().Foreground()
				Expect(requests.Writes()).To(BeEmpty())
				Expect(requests.Where(func(r testenv.Request) bool { return r.Verb == "list" && r.Namespace != "" })).To(BeEmpty())

				// A kind may be listed for each of its selectors, and again after a slow election, but never for each service.
				lists := map[string]int{}
				for _, r := range requests.Where(func(r testenv.Request) bool { return r.Verb == "list" }) {
					lists[r.Resource]++
				}
				Expect(lists).To(HaveEach(BeNumerically("<", size/2)))

				reads := map[string]int{}
				for _, r := range requests.Where(func(r testenv.Request) bool { return r.Verb == "get" }) {
					reads[fmt.Sprint(r.Resource, " ", r.Namespace, "/", r.Name)]++
				}
				Expect(reads).To(HaveEach(1))
				// These services name nothing of their own, so only a namespace costs a read.
				Expect(len(reads)).To(BeNumerically("<", size/2), "%v", reads)
			}
		})

		It("neither keeps nor works on unrelated Secrets, ConfigMaps, Deployments and Pods", func(ctx SpecContext) {
			expectIndifference(ctx, running, f)
		})
	})
}, Entry("LLM", fleet.LLM), Entry("classic", fleet.Classic))
