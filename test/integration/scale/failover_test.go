package scale_test

import (
	"maps"
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var elected = []testenv.Component{testenv.WorkloadController, testenv.PoolMigrator, testenv.ISVCController}

// pair is two replicas of a component.
type pair struct{ leader, standby *testenv.Process }

// startPairs starts two replicas of each elected component.
func startPairs(args ...string) map[testenv.Component]pair {
	GinkgoHelper()
	pairs := map[testenv.Component]pair{}
	var leaders, standbys []*testenv.Process
	for _, component := range elected {
		p := pair{env.NewProcess(component, args...), env.NewProcess(component, args...)}
		pairs[component], leaders, standbys = p, append(leaders, p.leader), append(standbys, p.standby)
	}
	startAll(leaders...)
	testenv.AwaitIdle(leaders...)
	startAll(standbys...)
	return pairs
}

// makeWork creates services, and returns a child that each component should make for them.
func makeWork() map[testenv.Component]client.Object {
	GinkgoHelper()
	ns := env.Namespace()
	llm, classic := fixture.LLMService(ns, "chat").Route().Scheduler().Obj(), classicService(ns, "iris")
	env.Create(llm, classic)
	return map[testenv.Component]client.Object{
		testenv.WorkloadController: deploymentOf(llm),
		testenv.RouterController:   fixture.InferencePool.Named(ns, "chat-inference-pool"),
		testenv.PoolMigrator:       fixture.InferencePoolV1Alpha2.Named(ns, "chat-inference-pool"),
		testenv.ISVCController:     deploymentOf(classic),
	}
}

var _ = Describe("With two replicas of each", Ordered, func() {
	var pairs map[testenv.Component]pair

	BeforeAll(func() {
		env.Run(testenv.RouterController).AwaitIdle()
		pairs = startPairs(shortLease)
	})

	for _, component := range elected {
		It(string(component)+" fails over on its own Lease while the rest keep working", func() {
			p, lease := pairs[component], "quartet-"+string(component)
			before := holders("quartet-")
			Expect(before).To(HaveKeyWithValue(lease, Not(BeEmpty())))

			By("killing the leader, and holding the standby back until the others have shown that they work")
			allowElection := p.standby.FailRequests(http.StatusServiceUnavailable, func(r testenv.Request) bool { return isLease(r) && r.Verb == "update" })
			p.leader.Kill()
			children := makeWork()
			own := children[component]
			delete(children, component)
			env.Await(slices.Collect(maps.Values(children))...)
			Expect(env.Exists(own)).To(BeFalse())
			Expect(p.standby.Requests().Writes()).To(BeEmpty())

			p.standby.ResetRequests()
			allowElection()
			env.Await(own)
			fillsCache := func(r testenv.Request) bool { return r.Verb == "list" || r.Verb == "watch" }
			Expect(p.standby.Requests().Where(fillsCache)).To(BeEmpty(), "the standby's caches were not warm")

			after := holders("quartet-")
			Expect(after[lease]).NotTo(BeElementOf("", before[lease]))
			after[lease] = before[lease]
			Expect(after).To(Equal(before), "another Lease changed hands")
		})
	}
})
