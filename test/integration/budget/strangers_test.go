package budget_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/bench/fleet"
	"github.com/quartet-serving/quartet/test/testenv"
)

// A few large objects weigh what thousands of usual ones do, and are much quicker to make.
const (
	strangers     = 40
	strangerBytes = 512 << 10
	// allowance is half of what a cache of any one of the four kinds would have to receive.
	allowance = strangers * strangerBytes / 2
)

// expectIndifference goes by all that a process has ever allocated, which bounds what it holds and
// does not depend on when the collector runs.
func expectIndifference(ctx context.Context, running controllers, f *fleet.Fleet) {
	GinkgoHelper()
	allocated := func(p *testenv.Process) float64 { return p.Metrics().Sum("go_memstats_alloc_bytes_total") }
	reconciles, bytes := map[*testenv.Process]int{}, map[*testenv.Process]float64{}
	for _, p := range running {
		reconciles[p], bytes[p] = p.Reconciles(), allocated(p)
		Expect(bytes[p]).To(BeNumerically(">", 0))
	}
	running.resetRequests()
	f.CreateStrangers(ctx, strangers, strangerBytes)

	// A watch that sent these objects would have sent nearly all by now. Waiting longer means more scrapes, which allocate.
	for _, p := range running {
		grown := allocated(p) - bytes[p]
		AddReportEntry("bytes allocated beside unrelated objects", int(grown))
		Expect(grown).To(BeNumerically("<", allowance))
		Expect(p.Reconciles()).To(Equal(reconciles[p]))
	}
	Expect(running.requests()).To(BeEmpty())
}
