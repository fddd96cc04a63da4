package activator

import (
	"context"
	"flag"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/kube"
	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/server"
)

// Relay is the subcommand that passes requests to another container of its pod. It stands in front of a
// proxy that never closes a kept-alive connection, and adds only the shutdown of package server.
type Relay struct {
	target     string
	transports *transports
}

// BindFlags implements server.Command.
func (r *Relay) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&r.target, "target", "127.0.0.1:9081", "The `address` to which requests are passed.")
}

// Standalone implements server.Standalone.
func (*Relay) Standalone() {}

// Start implements server.Command.
func (r *Relay) Start(context.Context, *kube.Cluster, prometheus.Registerer) (_ server.Proxy, err error) {
	r.transports, err = newTransports("", "", 10*time.Second)
	return r, err
}

// Ready implements server.Proxy. The target has a readiness probe of its own.
func (*Relay) Ready() error { return nil }

// Servers implements server.Listener, so that gRPC passes too.
func (*Relay) Servers(base func() *http.Server) []*http.Server {
	s := base()
	s.Protocols = new(http.Protocols)
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	return []*http.Server{s}
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	server.Duplex(w, request, func() {
		if r.transports.forward(w, request, r.target, time.Time{}) != nil {
			errNoAnswer.write(w, request)
		}
	})
}
