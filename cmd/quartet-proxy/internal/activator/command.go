// Package activator stands in for a model that has no ready pod, and measures the load on one that has.
//
// It holds requests and forwards them, and reports load and idleness in its Lease. The controller alone
// sets replicas, and decides whether requests reach the activator at all. See package activation.
package activator

import (
	"context"
	"errors"
	"flag"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/kube"
	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/server"
	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
)

var (
	leases         = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
	endpointSlices = schema.GroupVersionResource{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"}
	owners         = map[string]schema.GroupVersionResource{
		"llminferenceservices": {Group: "serving.kserve.io", Version: "v1alpha2", Resource: "llminferenceservices"},
		"inferenceservices":    {Group: "serving.kserve.io", Version: "v1beta1", Resource: "inferenceservices"},
	}
)

// Command is `quartet-proxy activator`.
type Command struct {
	options
	namespace, owner string
}

// options are fixed for the life of a replica. All that a user can tune arrives in the Lease.
type options struct {
	name, pod string
	// podsService lists the model's pods, and publicService is the one that clients call.
	podsService, publicService string
	addresses                  []string
	tlsDir, serverName         string
}

// BindFlags registers the command's flags.
func (c *Command) BindFlags(flags *flag.FlagSet) {
	hostname, _ := os.Hostname() // Start rejects an empty name.
	flags.StringVar(&c.namespace, "namespace", "", "The service's `namespace`.")
	flags.StringVar(&c.owner, "owner", "", "The service, as llminferenceservices/`NAME` or inferenceservices/NAME.")
	flags.StringVar(&c.name, "name", "", "The `name` of the activator's Deployment and Lease.")
	flags.StringVar(&c.pod, "pod", hostname, "The `name` of this pod.")
	flags.StringVar(&c.podsService, "pods-service", "", "The `name` of the headless Service that lists the model's pods.")
	flags.StringVar(&c.publicService, "public-service", "", "The `name` of the Service that clients call, if there is one.")
	flags.Func("listen", "An `address` on which to take requests, in place of --bind-address. Repeat it for each port of --pods-service.", func(address string) error {
		c.addresses = append(c.addresses, address)
		return nil
	})
	flags.StringVar(&c.tlsDir, "tls-dir", "", "A `folder` with tls.crt, tls.key and ca.crt, if clients and the model speak TLS.")
	flags.StringVar(&c.serverName, "tls-server-name", "", "The `name` in the model's certificate.")
}

type annotated struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
}

type conditioned struct {
	Status struct {
		Conditions []api.Condition `json:"conditions"`
	} `json:"status"`
}

// failureOf returns why the pods that the activator's requests need are not ready, or nothing. Ready would not do,
// since it also has the failures of an endpoint picker or of another component.
func (c *Command) failureOf(service *conditioned) string {
	_, owner, _ := strings.Cut(c.owner, "/")
	own := map[string]string{owner + "-transformer": "TransformerReady", owner + "-explainer": "ExplainerReady"}[c.publicService]
	var worst api.Condition
	for _, condition := range service.Status.Conditions {
		needed := slices.Contains([]string{"WorkloadsReady", "PredictorReady", own}, condition.Type)
		if needed && condition.Status == metav1.ConditionFalse && reasons.Rank(condition) > reasons.Rank(worst) {
			worst = condition
		}
	}
	return worst.Reason
}

// Start begins to watch the Lease, the endpoints and the service.
func (c *Command) Start(ctx context.Context, cluster *kube.Cluster, metrics prometheus.Registerer) (server.Proxy, error) {
	resource, ownerName, _ := strings.Cut(c.owner, "/")
	if slices.Contains([]string{c.namespace, c.name, c.pod, c.podsService, ownerName, owners[resource].Resource}, "") || len(c.addresses) == 0 {
		return nil, errors.New("set --namespace, --owner, --name, --pod, --pods-service and --listen; see --help")
	}
	leaseScope := kube.Scope{Resource: leases, Namespace: c.namespace, Name: c.name}
	a, err := newActivator(c.options, defaultTiming, metrics, func(ctx context.Context, changes map[string]*string) (map[string]string, error) {
		return cluster.Annotate(ctx, leaseScope, changes)
	})
	if err != nil {
		return nil, err
	}

	changed := newSignal()
	services := "kubernetes.io/service-name in (" + strings.TrimSuffix(c.podsService+","+c.publicService, ",") + ")"
	lease := kube.Watch(ctx, cluster, leaseScope, func(l *annotated) activation.Lease { return activation.Read(l.Metadata.Annotations) }, changed.send)
	endpoints := kube.Watch(ctx, cluster, kube.Scope{Resource: endpointSlices, Namespace: c.namespace, Labels: services}, endpointsOf, changed.send)
	owner := kube.Watch(ctx, cluster, kube.Scope{Resource: owners[resource], Namespace: c.namespace, Name: ownerName}, c.failureOf, changed.send)
	go func() {
		if !kube.AwaitSync(ctx, lease.Synced, endpoints.Synced, owner.Synced) {
			return
		}
		for ctx.Err() == nil {
			v := view{endpoints: slices.Concat(endpoints.List()...), failure: deleted}
			for _, l := range lease.List() {
				v.lease = &l
			}
			for _, failure := range owner.List() {
				v.failure = failure
			}
			a.observe(ctx, v)
			changed.wait(ctx, nil)
		}
	}()
	return a, nil
}

// Servers returns a server for each port. They bound what a held request can make the process buffer.
func (a *activator) Servers(base func() *http.Server) (servers []*http.Server) {
	for i, address := range a.addresses {
		s := base()
		s.Addr, s.TLSConfig, s.MaxHeaderBytes = address, a.transports.serverTLS(), maxHeaderBytes
		// Held gRPC calls leave their windows full, so the connection's must have room for all. Otherwise the
		// call that has a pod could not get the rest of its body.
		s.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: maxHeld, MaxReceiveBufferPerStream: maxHeldBytes / maxHeld, MaxReceiveBufferPerConnection: maxHeldBytes}
		s.Protocols = new(http.Protocols)
		s.Protocols.SetHTTP1(true)
		s.Protocols.SetHTTP2(true)
		s.Protocols.SetUnencryptedHTTP2(true)
		s.BaseContext = withPort(activation.PortName(i))
		servers = append(servers, s)
	}
	return servers
}
