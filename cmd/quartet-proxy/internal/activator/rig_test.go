package activator

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/quartet-serving/quartet/internal/activation"
)

const (
	ownPod = "chat-activator-1"
	tick   = 10 * time.Millisecond
)

// rig is an activator on loopback. It plays the API server, whose Lease the tests edit as the controller would.
type rig struct {
	*WithT
	t   *testing.T
	a   *activator
	url string

	mu          sync.Mutex
	annotations map[string]string
	endpoints   []endpoint
	failure     string
	writes      int
	// beforeWrite runs ahead of each write, and may fail it.
	beforeWrite func(activation.Report) error
	// frozen keeps changes from the activator's watches.
	frozen bool
}

var usual = activation.Orders{
	Settings: activation.Settings{Max: 10, Target: 2, Window: 3 * tick, DownDelay: 10 * tick, IdleAfter: 5 * tick, HoldTimeout: time.Minute},
	Epoch:    1, InPath: true, Models: []string{"chat"},
}

func start(t *testing.T, edit func(*activation.Orders), more ...func(*options)) *rig {
	r := newRig(t, edit, more...)
	r.change(func() {})
	r.Eventually(r.a.Ready).Should(Succeed())
	return r
}

// newRig returns a rig whose activator has not seen the cluster yet.
func newRig(t *testing.T, edit func(*activation.Orders), more ...func(*options)) *rig {
	t.Parallel()
	orders, o := usual, options{name: "chat-activator", pod: ownPod, podsService: "pods", publicService: "public", addresses: []string{""}}
	if edit != nil {
		edit(&orders)
	}
	for _, change := range more {
		change(&o)
	}
	r := &rig{WithT: NewWithT(t), t: t, annotations: map[string]string{activation.OrdersKey: activation.Encode(orders)}}
	r.SetDefaultEventuallyTimeout(time.Minute)
	r.SetDefaultEventuallyPollingInterval(tick / 2)
	r.SetDefaultConsistentlyDuration(30 * tick)
	var err error
	r.a, err = newActivator(o, timing{tick: tick, settle: 2 * tick, doom: time.Hour, request: 20 * time.Second, write: time.Minute, cutOff: 3 * tick}, prometheus.NewRegistry(), r.annotate)
	r.Expect(err).NotTo(HaveOccurred())

	server := r.a.Servers(func() *http.Server { return &http.Server{Handler: r.a, ReadHeaderTimeout: time.Minute} })[0]
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.Expect(err).NotTo(HaveOccurred())
	go func() {
		if server.TLSConfig != nil {
			_ = server.ServeTLS(listener, "", "")
		} else {
			_ = server.Serve(listener)
		}
	}()
	t.Cleanup(func() { server.Close() })
	r.url = r.a.transports.scheme() + "://" + listener.Addr().String()
	return r
}

// change edits the cluster, and shows the result to the activator.
func (r *rig) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	if !r.frozen {
		endpoints := append([]endpoint{{service: "public", pod: ownPod}}, r.endpoints...)
		r.a.observe(r.t.Context(), view{lease: new(activation.Read(r.annotations)), endpoints: endpoints, failure: r.failure})
	}
}

func (r *rig) annotate(_ context.Context, changes map[string]*string) (stored map[string]string, err error) {
	r.change(func() {
		if r.beforeWrite != nil {
			report := activation.Read(map[string]string{activation.ReportPrefix + ownPod: *changes[activation.ReportPrefix+ownPod]}).Reports[ownPod]
			if err = r.beforeWrite(report); err != nil {
				return
			}
		}
		r.writes++
		for key, value := range changes {
			if delete(r.annotations, key); value != nil {
				r.annotations[key] = *value
			}
		}
		stored = maps.Clone(r.annotations)
	})
	return stored, err
}

// setOrders needs the rig's lock.
func (r *rig) setOrders(edit func(*activation.Orders)) {
	orders := activation.Read(r.annotations).Orders
	edit(&orders)
	r.annotations[activation.OrdersKey] = activation.Encode(orders)
}

func (r *rig) report() activation.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return activation.Read(r.annotations).Reports[ownPod]
}

func (r *rig) written() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.writes
}

func (r *rig) held() int {
	r.a.mu.Lock()
	defer r.a.mu.Unlock()
	return r.a.queue.Len()
}

func (r *rig) addPod(address string) {
	r.change(func() {
		r.endpoints = append(r.endpoints, endpoint{service: "pods", pod: "chat-" + address, addresses: map[string]string{activation.PortName(0): address}})
	})
}

// model returns a server that is not started, speaks both protocols, and has no metrics.
func (r *rig) model(handler http.HandlerFunc) *httptest.Server {
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.Handle(metricsPath, http.NotFoundHandler())
	server := httptest.NewUnstartedServer(mux)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	r.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func (r *rig) addModel(handler http.HandlerFunc) {
	server := r.model(handler)
	server.Start()
	r.addPod(server.Listener.Addr().String())
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// closedAddress returns an address on loopback that refuses connections.
func (r *rig) closedAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	// Another test may be given the port, but none listens on this address.
	return strings.Replace(listener.Addr().String(), "127.0.0.1", "127.0.0.3", 1)
}

type answer struct {
	Status int
	Body   string
	Header http.Header
	Err    error
}

func do(client *http.Client, request *http.Request) answer {
	response, err := client.Do(request)
	if err != nil {
		return answer{Err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	maps.Copy(response.Header, response.Trailer)
	return answer{response.StatusCode, string(body), response.Header, err}
}

func (r *rig) request(ctx context.Context, method, path string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, body)
	r.Expect(err).NotTo(HaveOccurred())
	return request
}

func later(client *http.Client, request *http.Request) <-chan answer {
	result := make(chan answer, 1)
	go func() { result <- do(client, request) }()
	return result
}

func (r *rig) post(body string) <-chan answer {
	return later(http.DefaultClient, r.request(r.t.Context(), http.MethodPost, "/v1/completions", strings.NewReader(body)))
}

func (r *rig) get(path string) answer {
	return do(http.DefaultClient, r.request(r.t.Context(), http.MethodGet, path, nil))
}

func answered(status int, parts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Err", Succeed()), HaveField("Status", status)}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Body", ContainSubstring(part)))
	}
	return And(matchers...)
}

func asleep(o *activation.Orders) { o.Asleep, o.Sleeps = true, o.Sleeps+1 }

var errAPI = errors.New("the API server is down")
