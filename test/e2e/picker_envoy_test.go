//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/e2e/harness"
)

// envoyConfig knows no model pod. Its only way to one is the address that the picker puts in
// x-gateway-destination-endpoint, and it reports both that and where the request went.
const envoyConfig = `
static_resources:
  listeners:
  - address: {pipe: {path: %q}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: gateway
          route_config:
            virtual_hosts:
            - name: all
              domains: ["*"]
              routes: [{match: {prefix: /}, route: {cluster: picked, timeout: 60s}}]
              response_headers_to_add:
              - header: {key: x-picked, value: "%%REQ(x-gateway-destination-endpoint)%%"}
              - header: {key: x-reached, value: "%%UPSTREAM_REMOTE_ADDRESS%%"}
              - header: {key: x-details, value: "%%RESPONSE_CODE_DETAILS%%"}
          http_filters:
          - name: envoy.filters.http.ext_proc
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
              grpc_service: {envoy_grpc: {cluster_name: picker}}
              failure_mode_allow: false
              message_timeout: 30s
              processing_mode:
                request_header_mode: SEND
                request_body_mode: FULL_DUPLEX_STREAMED
                request_trailer_mode: SEND
                response_header_mode: SEND
                response_body_mode: FULL_DUPLEX_STREAMED
                response_trailer_mode: SEND
          - name: envoy.filters.http.router
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
  - name: picked
    type: ORIGINAL_DST
    lb_policy: CLUSTER_PROVIDED
    original_dst_lb_config: {use_http_header: true, http_header_name: x-gateway-destination-endpoint}
  - name: picker
    connect_timeout: 2s
    load_assignment:
      cluster_name: picker
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: %q, port_value: %d}}}}]}]
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {}}
    # With TLS off in Quartet, a picker still serves TLS, under a certificate of its own making.
    transport_socket:
      name: envoy.transport_sockets.tls
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        common_tls_context: {alpn_protocols: [h2]}
`

// envoyProxy is an http.RoundTripper that sends every request through a running Envoy.
type envoyProxy struct {
	transport http.Transport
	// last holds the headers of the latest response.
	last http.Header
}

func (e *envoyProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	e.last = nil
	response, err := e.transport.RoundTrip(request)
	if err == nil {
		e.last = response.Header
	}
	return response, err
}

func (e *envoyProxy) client() *http.Client { return &http.Client{Transport: e, Timeout: time.Minute} }

// startEnvoy runs Envoy until the spec ends, asking the picker at that address about each request.
func startEnvoy(pickerIP string, pickerPort int32) *envoyProxy {
	GinkgoHelper()
	socket := filepath.Join(GinkgoT().TempDir(), "envoy")
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, harness.Path("envoy"), "--disable-hot-restart", "--concurrency", "1", "--log-level", "warn",
		"--config-yaml", fmt.Sprintf(envoyConfig, socket, pickerIP, pickerPort))
	cmd.Stdout, cmd.Stderr = GinkgoWriter, GinkgoWriter
	Expect(cmd.Start()).To(Succeed())
	DeferCleanup(func() {
		stop()
		_ = cmd.Wait() // It reports the kill.
	})
	Eventually(socket).WithTimeout(time.Minute).Should(BeAnExistingFile(), "Envoy did not start")
	return &envoyProxy{transport: http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
}
