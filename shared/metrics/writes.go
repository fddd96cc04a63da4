// Package metrics exports what an operator wants to know of every controller: the state of the fleet,
// and what is written to the cluster. It only reads.
//
// No label takes a name, or any text of a tenant or a gateway, so the number of series is bounded.
// Each fleet gauge has one reporter at a time, so a sum over all replicas counts nothing twice.
package metrics

import (
	"cmp"
	"net/http"
	"path"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/quartet-serving/quartet/internal/apipath"
)

var writesMetric = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "quartet_writes_total", Help: "Writes sent to the API server, Events included and elections left out.",
}, []string{"group", "resource", "verb", "result"})

var verbs = map[string]string{http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}

// CountWrites returns a wrapper for a client's transport, which no write can go around.
func CountWrites(systemNamespace string) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper { return counting{next, systemNamespace} }
}

type counting struct {
	next            http.RoundTripper
	systemNamespace string
}

func (t counting) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(req)
	if verb, writes := verbs[req.Method]; writes && !req.URL.Query().Has("dryRun") {
		if to := parseTarget(req.URL.Path); to.stored() && (to.resource != "leases" || to.namespace != t.systemNamespace) {
			writesMetric.WithLabelValues(to.group, to.resource, verb, resultOf(response, err)).Inc()
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport's connections.
func (t counting) WrappedRoundTripper() http.RoundTripper { return t.next }

// target is what a request is about. Its resource includes any subresource, as in RBAC.
type target struct{ group, namespace, resource string }

// stored is false for the reviews that guard the metrics themselves.
func (t target) stored() bool {
	return t.resource != "" && t.group != "authentication.k8s.io" && t.group != "authorization.k8s.io"
}

func parseTarget(urlPath string) target {
	info := apipath.Parse(urlPath)
	if info.Resource == "" {
		return target{}
	}
	return target{group: cmp.Or(info.APIGroup, "core"), namespace: info.Namespace, resource: path.Join(info.Resource, info.Subresource)}
}

func resultOf(response *http.Response, err error) string {
	switch {
	case err != nil, response.StatusCode >= http.StatusInternalServerError, response.StatusCode == http.StatusTooManyRequests:
		return "error"
	case response.StatusCode == http.StatusConflict, response.StatusCode == http.StatusNotFound:
		return "conflict"
	case response.StatusCode >= http.StatusBadRequest:
		return "refused"
	}
	return "ok"
}
