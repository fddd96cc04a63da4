package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// quietPeriod is how long queues must stay empty to count as idle. It covers the watch events of
// the last writes, which are in no queue while they travel.
const quietPeriod = 400 * time.Millisecond

// quietLooks is how often AwaitIdle looks in that time.
const quietLooks = 4

// Metrics is one scrape, by metric name.
type Metrics map[string]*dto.MetricFamily

// Sum adds up the series of a metric that have the given labels, as name and value in turn. A
// histogram counts its observations, and an absent metric is 0.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, series := range m[name].GetMetric() {
		if hasLabels(series, labels) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

func hasLabels(series *dto.Metric, pairs []string) bool {
	labels := map[string]string{}
	for _, label := range series.GetLabel() {
		labels[label.GetName()] = label.GetValue()
	}
	for i := 0; i < len(pairs); i += 2 {
		if labels[pairs[i]] != pairs[i+1] {
			return false
		}
	}
	return true
}

// Metrics scrapes the process.
func (p *Process) Metrics() Metrics {
	ginkgo.GinkgoHelper()
	var metrics Metrics
	// The metrics server may bind a moment after the process is ready.
	await(timeout, func() (err error) {
		metrics, err = p.scrape()
		return err
	})
	return metrics
}

// Reconciles returns how many reconciles the process has finished since it last started.
func (p *Process) Reconciles() int {
	ginkgo.GinkgoHelper()
	return int(p.Metrics().Sum("controller_runtime_reconcile_total"))
}

func (p *Process) scrape() (Metrics, error) {
	if err := p.checkAlive(); err != nil {
		return nil, gomega.StopTrying(err.Error())
	}
	body, err := p.fetch("http://" + p.MetricsAddress + "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(body))
}

// AwaitIdle waits until the process is working, which a standby is not, and has nothing left to do.
// A reconcile that waits for more changes counts as work. A retry or a poll does not.
func (p *Process) AwaitIdle() {
	ginkgo.GinkgoHelper()
	AwaitIdle(p)
}

// AwaitIdle waits until several processes are idle at once, since one's writes wake another.
func AwaitIdle(processes ...*Process) {
	ginkgo.GinkgoHelper()
	var done float64
	var since time.Time
	var looks int
	gomega.Eventually(func() error {
		var total float64
		for _, p := range processes {
			reconciles, err := p.idle()
			if err != nil {
				since = time.Time{}
				return err
			}
			total += reconciles
		}
		if since.IsZero() || total != done {
			done, since, looks = total, time.Now(), 0
		}
		// Time alone would count a stall of the whole machine as quiet.
		if looks++; looks <= quietLooks || time.Since(since) < quietPeriod {
			return errors.New("reconciles keep coming")
		}
		return nil
	}, 2*timeout, quietPeriod/quietLooks).Should(gomega.Succeed())
}

// RouterSlots is how many slots the replicas of router-controller share.
const RouterSlots = 8

// checkSlots fails for a router that lacks part of its share, and while any slot is held by none of
// the running routers, since that one's work may yet come its way.
func (p *Process) checkSlots(metrics Metrics) error {
	if p.component != RouterController {
		return nil
	}
	held, assigned := metrics.Sum("quartet_router_slots_held"), metrics.Sum("quartet_router_slots_assigned")
	if held == 0 || held != assigned {
		return fmt.Errorf("%s holds %v slots, and %v fall to it", p.component, held, assigned)
	}
	for _, peer := range p.env.routers {
		if peer == p || held >= RouterSlots {
			continue
		}
		if theirs, err := peer.scrape(); err == nil {
			held += theirs.Sum("quartet_router_slots_held")
		}
	}
	if held < RouterSlots {
		return fmt.Errorf("the routers hold only %v slots", held)
	}
	return nil
}

// Busy looks once, and says what keeps the process from being idle.
func (p *Process) Busy() error {
	_, err := p.idle()
	return err
}

// idle returns the number of finished reconciles, or an error if the process is not idle just now.
func (p *Process) idle() (float64, error) {
	metrics, err := p.scrape()
	if err != nil {
		return 0, err
	}
	if metrics.Sum("controller_runtime_max_concurrent_reconciles") == 0 {
		return 0, fmt.Errorf("%s has started no controller; is it a standby?", p.component)
	}
	if err := p.checkSlots(metrics); err != nil {
		return 0, err
	}
	queued, active := metrics.Sum("workqueue_depth")+metrics.Sum("quartet_reconciles_delayed"), metrics.Sum("controller_runtime_active_workers")
	if queued > 0 || active > 0 || p.busy() {
		return 0, fmt.Errorf("%s is busy, with %v items queued and %v in hand", p.component, queued, active)
	}
	return metrics.Sum("controller_runtime_reconcile_total"), nil
}
