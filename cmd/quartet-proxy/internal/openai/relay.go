package openai

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/buffer"
	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/catalog"
	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/usage"
)

const (
	// via marks the requests that the endpoint has sent.
	via = "1.1 quartet-openai-endpoint"
	// maxErrorText is how much of an error in plain text is quoted.
	maxErrorText   = 512
	connectTimeout = 10 * time.Second
	// connectionReuse is also below any gateway's idle timeout, so that none closes a connection that is about to be used.
	connectionReuse = 5 * time.Second
)

// steering starts the names of the headers by which a proxy or a picker chooses a route, a pod or
// an identity. A gateway may believe them from an address inside the cluster, as the endpoint's is.
var steering = []string{
	"x-forwarded-", "x-real-ip", "x-envoy-", "x-original-", "x-rewrite-url", "x-replaced-path", "x-http-method", "x-method-override",
	"x-gateway-destination-", "x-gateway-model-name", "x-gateway-base-model-name", "x-prefiller-",
}

// relay sends requests on. It sets no time limit on an answer: a sleeping model takes minutes to wake.
type relay struct {
	settings
	buffers buffer.Pool
	// reuse is how long a set of connections takes new requests.
	reuse time.Duration

	mu sync.Mutex
	// pools has the connections to each address.
	pools map[string]pool
}

type pool struct {
	*http.Transport
	opened time.Time
}

func newRelay(s settings) *relay {
	return &relay{settings: s, reuse: connectionReuse, pools: map[string]pool{}}
}

// transport returns recent connections to an address. Envoy applies a new policy only to new
// connections, so an old one would let any caller past a check that has just been added.
func (r *relay) transport(address string) http.RoundTripper {
	r.mu.Lock()
	defer r.mu.Unlock()
	current, ok := r.pools[address]
	if ok && time.Since(current.opened) < r.reuse {
		return current
	}
	if ok {
		// Answers that have begun go on. Closing a TLS connection can block.
		go current.CloseIdleConnections()
	}
	r.pools[address] = pool{r.newTransport(address), time.Now()}
	return r.pools[address]
}

// newTransport connects to one address, whatever host a request names. A tenant chooses its route's
// hosts, and must not be able to choose where the endpoint connects.
func (r *relay) newTransport(address string) *http.Transport {
	dialer := &net.Dialer{Timeout: connectTimeout}
	return &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, network, address)
		},
		TLSClientConfig:     &tls.Config{ServerName: r.serverName, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     connectionReuse,
		DisableCompression:  true,
	}
}

func (r *relay) send(w *usage.Request, request *http.Request, model *catalog.Model, operation string) {
	target := model.Target
	proxy := httputil.ReverseProxy{
		Transport: r.transport(target.Dial), BufferPool: &r.buffers,
		// Its only message is that an answer broke off, which the metrics count.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path + operation, RawQuery: p.In.URL.RawQuery}
			p.Out.Host = ""
			maps.DeleteFunc(p.Out.Header, func(name string, _ []string) bool { return r.removes(name) })
			// The body has been read, and an interim answer would clear the headers that are set for the final one.
			p.Out.Header.Del("Expect")
			p.Out.Header.Add("Via", via)
		},
		ModifyResponse: func(response *http.Response) error {
			w.Streamed = response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
			return shapeError(response)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if request.Context().Err() != nil {
				w.WriteHeader(usage.StatusCanceled)
				return
			}
			slog.Error("Cannot reach the Gateway", "model", model.LongName, "address", target.Dial, "error", err)
			fail(http.StatusBadGateway, "gateway_unreachable", "The endpoint got no answer from the Gateway. Its log says why.").retryAfter(1).write(w)
		},
	}
	proxy.ServeHTTP(w, request)
}

func (r *relay) removes(header string) bool {
	// Some servers take an underscore for a hyphen.
	name := strings.ReplaceAll(strings.ToLower(header), "_", "-")
	switch name {
	// The token counts cannot be read from a compressed answer, the body has been read already, and
	// an upgraded connection would carry requests that the endpoint does not see.
	case "accept-encoding", "expect", "connection", "upgrade":
		return true
	}
	return strings.EqualFold(name, r.modelHeader) || strings.EqualFold(header, r.modelHeader) ||
		slices.ContainsFunc(steering, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// shapeError puts a gateway's own error, which is plain text or HTML, into OpenAI's shape. Its status
// and its other headers stay. A model server's errors are JSON, and pass unchanged.
func shapeError(response *http.Response) error {
	if response.StatusCode < http.StatusBadRequest || strings.Contains(response.Header.Get("Content-Type"), "json") {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxErrorText))
	response.Body.Close()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(errorBody{fail(response.StatusCode, "gateway_error", "The model's route answered %d: %s", response.StatusCode, bytes.TrimSpace(text))})
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(encoded)), int64(len(encoded))
	response.Header.Set("Content-Type", "application/json")
	response.Header.Set("Content-Length", strconv.Itoa(len(encoded)))
	response.Header.Del("Content-Encoding")
	return err
}
