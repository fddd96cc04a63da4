package activator

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/buffer"
)

const (
	// idleConnection is below the keep-alive of gunicorn (2 s) and uvicorn (5 s). A request that met a
	// closing connection could not be sent again.
	idleConnection = time.Second
	// reloadAfter is how old the certificates may be.
	reloadAfter = 10 * time.Second
)

// forwardingHeaders are dropped by the standard proxy. The model should see what it would without the activator.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// transports reach the model's pods.
type transports struct {
	// byDefault speaks HTTP/1.1, or whatever TLS negotiates. H2c speaks HTTP/2 without TLS.
	byDefault, h2c *http.Transport
	buffers        buffer.Pool
	dialTimeout    time.Duration
	// tlsDir is empty without TLS.
	tlsDir, serverName string

	mu       sync.Mutex
	loadedAt time.Time
	pair     *tls.Certificate
	roots    *x509.CertPool
}

func newTransports(tlsDir, serverName string, dialTimeout time.Duration) (*transports, error) {
	t := &transports{tlsDir: tlsDir, serverName: serverName, dialTimeout: dialTimeout}
	t.byDefault = &http.Transport{
		DialContext: t.dial, DialTLSContext: t.dial, ForceAttemptHTTP2: true,
		DisableCompression: true, IdleConnTimeout: idleConnection, MaxIdleConnsPerHost: maxHeld,
	}
	t.h2c = &http.Transport{DialContext: t.dial, DisableCompression: true, IdleConnTimeout: idleConnection, Protocols: new(http.Protocols)}
	t.h2c.Protocols.SetUnencryptedHTTP2(true)
	if tlsDir == "" {
		return t, nil
	}
	return t, t.load()
}

func (t *transports) scheme() string {
	if t.tlsDir != "" {
		return "https"
	}
	return "http"
}

func (t *transports) load() error {
	t.loadedAt = time.Now()
	pair, pairErr := tls.LoadX509KeyPair(filepath.Join(t.tlsDir, "tls.crt"), filepath.Join(t.tlsDir, "tls.key"))
	authority, err := os.ReadFile(filepath.Join(t.tlsDir, "ca.crt"))
	if err := errors.Join(pairErr, err); err != nil {
		return fmt.Errorf("load the service's certificate: %w", err)
	}
	t.pair, t.roots = &pair, x509.NewCertPool()
	t.roots.AppendCertsFromPEM(authority)
	return nil
}

// certificates follows the Secret, which the controller reissues whenever a pod gets a new address.
func (t *transports) certificates() (*tls.Certificate, *x509.CertPool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.loadedAt) > reloadAfter {
		if err := t.load(); err != nil {
			slog.Error("Keeping the previous certificate", "error", err)
		}
	}
	return t.pair, t.roots
}

// serverTLS is nil without TLS.
func (t *transports) serverTLS() *tls.Config {
	if t.tlsDir == "" {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, _ := t.certificates()
		return pair, nil
	}}
}

// dialError means that the model has seen nothing of the request.
type dialError struct{ error }

func isDialError(err error) bool {
	_, ok := errors.AsType[dialError](err)
	return ok
}

func (t *transports) dial(ctx context.Context, network, address string) (connection net.Conn, err error) {
	plain := &net.Dialer{Timeout: t.dialTimeout}
	if t.tlsDir == "" {
		connection, err = plain.DialContext(ctx, network, address)
	} else {
		_, roots := t.certificates()
		config := &tls.Config{RootCAs: roots, ServerName: t.serverName, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
		connection, err = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext(ctx, network, address)
	}
	if err != nil {
		return nil, dialError{err}
	}
	return connection, nil
}

// forward sends a request once, in the client's own protocol, and copies the answer. If it returns a
// failure, it has written nothing. The answer must begin by the deadline, unless that is zero.
func (t *transports) forward(w http.ResponseWriter, r *http.Request, address string, deadline time.Time) (result *failure) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	inTime := func() bool { return true }
	if !deadline.IsZero() {
		inTime = sync.OnceValue(time.AfterFunc(time.Until(deadline), cancel).Stop)
	}
	proxy := httputil.ReverseProxy{
		Transport: t.byDefault, BufferPool: &t.buffers, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = t.scheme(), address, p.In.URL.RawQuery
			// The body is sent at once anyway, and an interim answer would clear the headers that are set for the final one.
			p.Out.Header.Del("Expect")
			for _, name := range forwardingHeaders {
				p.Out.Header[name] = p.In.Header[name]
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusSwitchingProtocols {
				w.Header().Del("Connection")
			}
			if !inTime() {
				return context.DeadlineExceeded
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			switch late := !inTime(); {
			case r.Context().Err() != nil:
				result = errClientLeft
			case late:
				result = errTimeout
			case isDialError(err):
				result = errRefused
			default:
				slog.Warn("The model did not answer", "address", address, "error", err)
				result = errNoAnswer
			}
		},
	}
	if r.ProtoMajor == 2 && t.tlsDir == "" {
		proxy.Transport = t.h2c
	}
	out := r.WithContext(ctx)
	out.Body = reusable(r)
	proxy.ServeHTTP(w, out)
	return result
}
