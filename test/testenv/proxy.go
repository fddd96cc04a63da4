package testenv

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/onsi/ginkgo/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var requestParser = apirequest.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

// proxy stands on loopback between one process and the API server. It adds no credentials, so the
// server judges the process by its own token.
type proxy struct {
	server    *httptest.Server
	upstream  *url.URL
	transport http.RoundTripper

	mu sync.Mutex
	// requests only grows, so that a handler can find its own by index. Those before mark are hidden.
	requests Requests
	mark     int
	inFlight int
	cutOff   bool
	faults   []*fault
}

// These stand for an error code in a fault whose requests do reach the server.
const (
	loseReply = -1
	hold      = -2
)

type fault struct {
	code  int
	match func(Request) bool
	// stopped is closed when the fault ends.
	stopped chan struct{}
}

func startProxy(config *rest.Config, reasons *reasonCheck, lags bool) *proxy {
	ginkgo.GinkgoHelper()
	upstream, err := url.Parse(config.Host)
	must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(config))
	must(err)
	if lags {
		transport = laggingTransport{transport}
	}

	p := &proxy{upstream: upstream, transport: reasons.wrap(transport)}
	p.server = httptest.NewUnstartedServer(p)
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.server.StartTLS()
	ginkgo.DeferCleanup(func() {
		p.server.CloseClientConnections()
		p.server.Close()
	})
	return p
}

// kubeconfig writes a kubeconfig that leads through the proxy, and returns its path.
func (p *proxy) kubeconfig(token string) string {
	ginkgo.GinkgoHelper()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: p.server.URL, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	})
	must(err)
	return tempFile("kubeconfig", content)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := parseRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request, index, met := p.admit(request)
	defer p.finish(request)
	if request.Injected {
		writeFault(w, request)
		return
	}
	if met.code == hold {
		<-met.stopped
	}
	forward := &httputil.ReverseProxy{
		Rewrite:       func(out *httputil.ProxyRequest) { out.SetURL(p.upstream) },
		Transport:     p.transport,
		FlushInterval: -1,
		ErrorLog:      p.server.Config.ErrorLog,
		ModifyResponse: func(response *http.Response) error {
			if met.code == loseReply {
				return http.ErrAbortHandler
			}
			return p.answered(index, response)
		},
		// A process that reached the server directly would get no answer either, and never a 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	forward.ServeHTTP(w, r)
}

// admit records a request, and marks it if it is to fail. Met is zero if no fault matches.
func (p *proxy) admit(request Request) (_ Request, index int, met fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cutOff {
		request.Injected = true
	} else if i := slices.IndexFunc(p.faults, func(f *fault) bool { return f.match(request) }); i >= 0 {
		if met = *p.faults[i]; met.code > 0 {
			request.Injected, request.Code = true, met.code
		}
	}
	if !request.IsBackground() {
		p.inFlight++
	}
	p.requests = append(p.requests, request)
	return request, len(p.requests) - 1, met
}

func (p *proxy) finish(request Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !request.IsBackground() {
		p.inFlight--
	}
}

func (p *proxy) answered(index int, response *http.Response) error {
	var message string
	if response.StatusCode == http.StatusForbidden {
		body, err := reread(&response.Body)
		if err != nil {
			return err
		}
		var status metav1.Status
		_, _, _ = clientgoscheme.Codecs.UniversalDeserializer().Decode(body, nil, &status)
		message = status.Message
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	request := &p.requests[index]
	request.Code, request.Message = response.StatusCode, message
	if request.Code == http.StatusForbidden {
		ginkgo.GinkgoWriter.Println("FORBIDDEN:", request)
	}
	return nil
}

func writeFault(w http.ResponseWriter, request Request) {
	if request.Code == 0 {
		// This is how a handler drops a request unanswered.
		panic(http.ErrAbortHandler)
	}
	resource := schema.GroupResource{Group: request.Group, Resource: request.Resource}
	status := apierrors.NewGenericServerResponse(request.Code, request.Verb, resource, request.Name, "injected by the test", 0, false).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(request.Code)
	_ = json.NewEncoder(w).Encode(status)
}

func parseRequest(r *http.Request) (Request, error) {
	info, err := requestParser.NewRequestInfo(r)
	if err != nil {
		return Request{}, fmt.Errorf("parsing %s: %w", r.URL, err)
	}
	if !info.IsResourceRequest {
		return Request{Verb: info.Verb, Name: info.Path}, nil
	}
	request := Request{
		Verb: info.Verb, Group: info.APIGroup, Resource: info.Resource, Subresource: info.Subresource,
		Namespace: info.Namespace, Name: info.Name,
	}
	if request.Verb == "create" && request.Name == "" {
		body, err := reread(&r.Body)
		if err != nil {
			return Request{}, err
		}
		request.Name = nameIn(body)
	}
	return request, nil
}

// nameIn finds the name of an object that is JSON or, for Kubernetes' own kinds, protobuf.
func nameIn(body []byte) string {
	var partial metav1.PartialObjectMetadata
	if json.Unmarshal(body, &partial) == nil {
		return partial.Name
	}
	decoded, _, _ := clientgoscheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if obj, ok := decoded.(metav1.Object); ok {
		return obj.GetName()
	}
	return ""
}

// reread returns a body's content and leaves it to be read again.
func reread(body *io.ReadCloser) ([]byte, error) {
	content, err := io.ReadAll(*body)
	if err != nil {
		return nil, fmt.Errorf("reading a body: %w", err)
	}
	_ = (*body).Close()
	*body = io.NopCloser(bytes.NewReader(content))
	return content, nil
}

// Requests returns what the process has asked since ResetRequests, across restarts.
func (p *proxy) Requests() Requests {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests[p.mark:])
}

// ResetRequests makes Requests begin from now.
func (p *proxy) ResetRequests() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mark = len(p.requests)
}

// CutOff breaks the process's connections and drops its requests, until Reconnect.
func (p *proxy) CutOff() {
	p.mu.Lock()
	p.cutOff = true
	p.mu.Unlock()
	p.server.CloseClientConnections()
	ginkgo.DeferCleanup(p.Reconnect)
}

// Reconnect ends CutOff.
func (p *proxy) Reconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutOff = false
}

// FailRequests answers the requests that match with an HTTP error code, until stop is called. Calls
// of match never overlap, so it may count.
func (p *proxy) FailRequests(code int, match func(Request) bool) (stop func()) {
	added := &fault{code, match, make(chan struct{})}
	stop = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = slices.DeleteFunc(p.faults, func(f *fault) bool { return f == added })
		close(added.stopped)
	})
	ginkgo.DeferCleanup(stop)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, added)
	return stop
}

// LoseReplies is FailRequests for requests that the server carries out, and whose answers are dropped.
func (p *proxy) LoseReplies(match func(Request) bool) (stop func()) {
	return p.FailRequests(loseReply, match)
}

// HoldRequests keeps the requests that match from the server until release is called.
func (p *proxy) HoldRequests(match func(Request) bool) (release func()) {
	return p.FailRequests(hold, match)
}

// forbidden returns every request that the server refused with 403, whatever was reset. A write to a CRD
// that a test is removing gets that code too, and says nothing of permissions.
func (p *proxy) forbidden() Requests {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests.Where(func(r Request) bool {
		return r.Code == http.StatusForbidden && !r.Injected && !strings.Contains(r.Message, "definition is terminating")
	})
}

func (p *proxy) busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inFlight > 0
}
