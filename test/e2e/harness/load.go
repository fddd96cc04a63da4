package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"
)

// requestsEntry names the report entries that count requests.
const requestsEntry = "Requests"

// Load is clients that each send one request after another, and never retry.
type Load struct {
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu       sync.Mutex
	sent     int
	failures []string
}

// StartLoad waits until ask succeeds, and then calls it up to fifty times a second from each client,
// until the load is stopped or the spec ends.
func StartLoad(ctx context.Context, clients int, ask func(context.Context) error) *Load {
	ginkgo.GinkgoHelper()
	gomega.Eventually(ask).WithArguments(ctx).Should(gomega.Succeed())
	running, stop := context.WithCancel(ctx)
	load := &Load{stop: stop}
	for range clients {
		load.clients.Go(func() {
			for pace := time.Tick(20 * time.Millisecond); running.Err() == nil; <-pace {
				// Stopping lets the last request finish, so that the gateway's counts agree with ours.
				load.record(ask(ctx))
			}
		})
	}
	return load
}

func (l *Load) record(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sent++; err != nil {
		l.failures = append(l.failures, time.Now().Format(time.StampMilli)+" "+err.Error())
	}
}

// Counts returns how many requests have finished, and the errors among them.
func (l *Load) Counts() (sent int, failures []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sent, slices.Clone(l.failures)
}

// AwaitMore waits until so many more requests have finished.
func (l *Load) AwaitMore(requests int) {
	ginkgo.GinkgoHelper()
	sent := func() int { n, _ := l.Counts(); return n }
	gomega.Eventually(sent).WithPolling(20 * time.Millisecond).Should(gomega.BeNumerically(">=", sent()+requests))
}

// Finish lets a few more requests pass, stops the load, and reports its counts under what it was for.
func (l *Load) Finish(what string) (sent int, failures []string) {
	ginkgo.GinkgoHelper()
	l.AwaitMore(10)
	l.stop()
	l.clients.Wait()
	sent, failures = l.Counts()
	ReportRequests(what, sent, len(failures))
	return sent, failures
}

// ExpectNoFailure finishes the load, and returns how many requests it sent.
func (l *Load) ExpectNoFailure(what string) int {
	ginkgo.GinkgoHelper()
	sent, failures := l.Finish(what)
	gomega.Expect(failures[:min(len(failures), 10)]).To(gomega.BeEmpty(), "%d of %d requests failed", len(failures), sent)
	return sent
}

// ReportRequests adds a line to the table that ends the run.
func ReportRequests(what string, sent, failed int) {
	ginkgo.AddReportEntry(requestsEntry, fmt.Sprintf("%6d %6d  %s", sent, failed, what))
}

var _ = ginkgo.ReportAfterSuite("requests", func(report ginkgo.Report) {
	table := ""
	for _, spec := range report.SpecReports {
		for _, entry := range spec.ReportEntries {
			if entry.Name == requestsEntry {
				table += entry.StringRepresentation() + "\n"
			}
		}
	}
	if table != "" {
		fmt.Printf("\n  Sent Failed\n%s", table)
	}
	// Ginkgo's own summary says only where a spec failed, and the end of the log is often all that CI shows.
	for _, spec := range report.SpecReports.WithState(types.SpecStateFailureStates) {
		fmt.Printf("\n%s:\n%.700s\n", spec.FullText(), spec.Failure.Message)
	}
})
