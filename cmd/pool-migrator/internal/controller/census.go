package controller

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

const (
	versionV1       = "v1"
	versionV1alpha2 = "v1alpha2"
)

var (
	servicesMetric = prometheus.NewDesc("quartet_pool_services",
		"Running LLMInferenceServices with a managed InferencePool, by the version that they use.", []string{"version"}, nil)
	blockedMetric = prometheus.NewDesc("quartet_pool_migrations_blocked",
		"LLMInferenceServices whose migration needs a person, by the reason of PoolMigrationBlocked.", []string{"reason"}, nil)
	mirrorsMetric = prometheus.NewDesc("quartet_pool_mirrors", "v1alpha2 InferencePools that pool-migrator keeps.", nil, nil)
)

// standing is what one service adds to the metrics. The zero value adds nothing.
type standing struct {
	version, blocked string
	mirrored         bool
}

func standingOf(o *observed, out outcome) standing {
	s := standing{mirrored: o.mirror != nil}
	if c := status.Find(out.conditions, llmstatus.PoolMigrationBlocked); c != nil {
		s.blocked = c.Reason
	}
	switch {
	case o.source == nil:
	case o.routeGroup() == llm.PoolGroupV1alpha2, s.mirrored && !status.IsTrue(out.conditions, llmstatus.PoolMigrated):
		s.version = versionV1alpha2
	case o.served.V1:
		s.version = versionV1
	}
	return s
}

// census counts services as they were last reconciled. A standby reconciles none, so the metrics of
// all replicas can be summed.
type census struct {
	mu       sync.Mutex
	services map[client.ObjectKey]standing
}

func newCensus() *census { return &census{services: map[client.ObjectKey]standing{}} }

func (c *census) set(service client.ObjectKey, s standing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s == (standing{}) {
		delete(c.services, service)
	} else {
		c.services[service] = s
	}
}

// Describe implements prometheus.Collector.
func (*census) Describe(out chan<- *prometheus.Desc) {
	out <- servicesMetric
	out <- blockedMetric
	out <- mirrorsMetric
}

// Collect implements prometheus.Collector.
func (c *census) Collect(out chan<- prometheus.Metric) {
	versions, reasons, mirrors := map[string]float64{}, map[string]float64{}, 0.0
	c.mu.Lock()
	for _, s := range c.services {
		versions[s.version]++
		if s.blocked != "" {
			reasons[s.blocked]++
		}
		if s.mirrored {
			mirrors++
		}
	}
	c.mu.Unlock()

	for _, version := range []string{versionV1, versionV1alpha2} {
		out <- prometheus.MustNewConstMetric(servicesMetric, prometheus.GaugeValue, versions[version], version)
	}
	for reason, count := range reasons {
		out <- prometheus.MustNewConstMetric(blockedMetric, prometheus.GaugeValue, count, reason)
	}
	out <- prometheus.MustNewConstMetric(mirrorsMetric, prometheus.GaugeValue, mirrors)
}
