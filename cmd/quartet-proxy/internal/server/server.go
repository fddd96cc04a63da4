// Package server is the process around a proxy: its listeners, probes and metrics, and a shutdown
// that loses no request.
package server

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/kube"
)

const (
	headerTimeout = 30 * time.Second
	// idleTimeout is above Envoy's hour. If the server closed an idle connection first, a request could be on its way.
	idleTimeout = 2 * time.Hour
	// off, as an address, turns a listener off.
	off = "0"
)

// Command is a subcommand of quartet-proxy.
type Command interface {
	BindFlags(*flag.FlagSet)
	// Start begins the command's background work, and does not block. Ctx ends after the last request has.
	Start(ctx context.Context, cluster *kube.Cluster, metrics prometheus.Registerer) (Proxy, error)
}

// Standalone is a Command that needs no cluster, and is started with none.
type Standalone interface{ Standalone() }

// Proxy is a command that has started.
type Proxy interface {
	http.Handler
	// Ready returns why the proxy should get no requests yet.
	Ready() error
}

// Listener is a Proxy that takes requests on addresses of its own, and not on --bind-address.
type Listener interface {
	// Servers returns the servers to run. It makes each with base, and gives it an Addr.
	Servers(base func() *http.Server) []*http.Server
}

// Options are the flags that every command has.
type Options struct {
	UserAgent string

	address, probeAddress, metricsAddress string
	metricsSecure                         bool
	drainDelay                            time.Duration
}

// BindFlags registers the flags, under the controllers' names where they have them too.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.address, "bind-address", ":8080", "The `address` on which to take requests.")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "The `address` of /healthz and /readyz; 0 turns them off.")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", off, "The `address` of the metrics endpoint; 0 turns it off.")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false, "Serve metrics over HTTPS, to those whom RBAC allows to get /metrics.")
	flags.DurationVar(&o.drainDelay, "drain-delay", 15*time.Second, "How long to take new requests after SIGTERM, while gateways learn that the pod is going.")
}

// Run serves a command until stopping ends, and then until the requests have drained.
func Run(stopping context.Context, o Options, command Command) (err error) {
	running, cancel := context.WithCancel(context.WithoutCancel(stopping))
	defer cancel()
	var cluster *kube.Cluster
	if _, standalone := command.(Standalone); !standalone {
		if cluster, err = kube.Connect(o.UserAgent); err != nil {
			return err
		}
	} else if o.metricsSecure {
		return errors.New("--metrics-secure needs the API server, which this command does not use")
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	proxy, err := command.Start(running, cluster, registry)
	if err != nil {
		return err
	}

	var handlers sync.WaitGroup
	requests := requestServers(stopping, &handlers, proxy, o.address)
	metrics, err := newMetricsServer(registry, cluster, o.metricsSecure)
	if err != nil {
		return err
	}
	failed := make(chan error, len(requests)+2)
	for _, server := range requests {
		err = errors.Join(err, listen(server, server.Addr, failed))
	}
	// The probes come last, so that a ready pod is listening.
	err = errors.Join(err, listen(metrics, o.metricsAddress, failed), listen(newServer(probes(proxy)), o.probeAddress, failed))
	if err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-stopping.Done():
	}
	slog.Info("Draining", "delay", o.drainDelay.String())
	time.Sleep(o.drainDelay)
	// The pod's grace period is the only limit on an answer that has begun.
	for _, server := range requests {
		err = errors.Join(err, server.Shutdown(running))
	}
	// Shutdown does not wait for a connection that was upgraded, as for a WebSocket.
	handlers.Wait()
	return err
}

func requestServers(stopping context.Context, handlers *sync.WaitGroup, proxy Proxy, address string) []*http.Server {
	counted := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers.Add(1)
		defer handlers.Done()
		proxy.ServeHTTP(w, r)
	})
	base := func() *http.Server {
		server := newServer(closeConnectionsWhen(stopping, counted))
		server.Addr = address
		return server
	}
	if own, ok := proxy.(Listener); ok {
		return own.Servers(base)
	}
	return []*http.Server{base()}
}

// newServer sets no limit on an answer: a stream, or the wait for a sleeping model, takes minutes.
func newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		// These are clients' mistakes, such as a failed TLS handshake, with which anyone could fill the log.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
}

func listen(server *http.Server, address string, failed chan<- error) error {
	if address == off {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("open %s: %w", address, err)
	}
	go func() {
		if server.TLSConfig != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	return nil
}

// closeConnectionsWhen moves kept-alive clients to other pods, each after its next answer.
// Server.SetKeepAlivesEnabled would also close idle connections, on which a request may be on its way.
func closeConnectionsWhen(stopping context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stopping.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func probes(proxy Proxy) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := proxy.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	return mux
}
