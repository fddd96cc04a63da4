//go:build soak

package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"

	"github.com/quartet-serving/quartet/test/testenv"
)

// failPercent is the share of requests that a spell of errors strikes.
const failPercent = 35

// deadlyFaults end a process, or make it give up its Lease.
func (r *run) deadlyFaults() []step {
	down := func(how func(*testenv.Process)) func(context.Context, *rand.Rand) string {
		return func(_ context.Context, random *rand.Rand) string {
			c, length := pick(random, r.controllers), between(random, 0, r.lease)
			r.end(c, func() { how(c.Process) })
			c.held = true
			r.after(length, func() { c.held = false })
			return describe(c, length)
		}
	}
	return []step{
		{"kill", 3, down((*testenv.Process).Kill)},
		{"terminate", 1, down((*testenv.Process).Stop)},
		{"cut off past the Lease", 2, r.cutOff(1, 2)},
		{"restart the API server", 1, r.restartAPIServer},
	}
}

// survivableFaults leave the processes running, unless they also strike the Leases.
func (r *run) survivableFaults(leasesToo bool) []step {
	struck := func(request testenv.Request) bool { return leasesToo || request.Resource != "leases" }
	write := func(request testenv.Request) bool { return request.IsWrite() }
	change := func(request testenv.Request) bool { return write(request) && request.Verb != "create" }
	failWith := func(code int) func(*testenv.Process, func(testenv.Request) bool) func() {
		return func(p *testenv.Process, match func(testenv.Request) bool) func() { return p.FailRequests(code, match) }
	}
	return []step{
		{"conflicts", 1, r.spell(change, failWith(http.StatusConflict))},
		{"429s", 1, r.spell(struck, failWith(http.StatusTooManyRequests))},
		{"500s", 1, r.spell(struck, failWith(http.StatusInternalServerError))},
		{"lost replies", 1, r.spell(write, (*testenv.Process).LoseReplies)},
		{"cut off briefly", 2, r.cutOff(0.05, 0.15)},
	}
}

func (r *run) leases(count float64) time.Duration { return time.Duration(count * float64(r.lease)) }

// cutOff takes its least and greatest length in Lease durations.
func (r *run) cutOff(least, most float64) func(context.Context, *rand.Rand) string {
	return func(_ context.Context, random *rand.Rand) string {
		c, length := pick(random, r.controllers), between(random, r.leases(least), r.leases(most))
		c.CutOff()
		r.after(length, c.Reconnect)
		return describe(c, length)
	}
}

// spell fails some of every controller's eligible requests for a while. It always fails the first, so
// that even a short one tells.
func (r *run) spell(eligible func(testenv.Request) bool, inject func(*testenv.Process, func(testenv.Request) bool) func()) func(context.Context, *rand.Rand) string {
	return func(_ context.Context, random *rand.Rand) string {
		length := between(random, r.leases(0.4), r.lease)
		for _, c := range r.controllers {
			dice, begun := rand.New(rand.NewPCG(random.Uint64(), 0)), false
			r.after(length, inject(c.Process, func(request testenv.Request) bool {
				struck := eligible(request) && (!begun || dice.IntN(100) < failPercent)
				begun = begun || struck
				return struck
			}))
		}
		return fmt.Sprint("for ", length)
	}
}

// restartAPIServer restarts kube-controller-manager too, as losing its Lease would. A garbage
// collector that lists again can take a re-created owner for the old one, and keep the old one's children.
func (r *run) restartAPIServer(context.Context, *rand.Rand) string {
	r.countTraffic()
	r.stopManager()
	r.env.RestartAPIServer()
	r.startManager()
	// A starting server refuses requests until it has read its roles.
	for _, c := range r.controllers {
		r.traffic.refused = append(r.traffic.refused, c.Requests().Where(func(request testenv.Request) bool { return request.Code == http.StatusForbidden })...)
	}
	// The proxies have noted each of them, which would bury the report of a failure.
	if notes, ok := GinkgoWriter.(interface{ Truncate() }); ok {
		notes.Truncate()
	}
	return "done"
}

// traffic is what the proxies have seen.
type traffic struct {
	requests int
	// injected counts by HTTP code, with 0 for a cut-off.
	injected map[int]int
	refused  testenv.Requests
}

// excuses the 403s of a starting API server. It learns the CRDs' kinds, for owner references, a little later still.
func (t *traffic) excuses(request testenv.Request) bool {
	return slices.Contains(t.refused, request) || strings.Contains(request.Message, "cannot find RESTMapping")
}

// countTraffic returns the requests since its last call, other than Leases, watches and discovery.
func (r *run) countTraffic() (foreground testenv.Requests) {
	for _, c := range r.controllers {
		requests := c.Requests()
		c.ResetRequests()
		foreground = append(foreground, requests.Foreground()...)
		for _, request := range requests.Where(func(request testenv.Request) bool { return request.Injected }) {
			r.traffic.injected[request.Code]++
		}
	}
	r.traffic.requests += len(foreground)
	return foreground
}
