package openai

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/catalog"
	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/usage"
	"github.com/quartet-serving/quartet/internal/claims/modelname"
)

const chat = `{"model": "chat"}`

// rig is an endpoint in front of a handler that stands for the Gateway.
type rig struct {
	*WithT
	t        *testing.T
	url      string
	gateway  *httptest.Server
	endpoint *endpoint
	registry *prometheus.Registry
}

func service(name, notReady string, classic bool, path string) catalog.Service {
	return catalog.Service{
		Namespace: "a", Name: name, Classic: classic, Serving: notReady == "", Reason: notReady,
		Names:     modelname.Names{Base: name, Claims: []modelname.Claim{{Place: modelname.Place{Gateway: "g/g"}, Name: name}}},
		Addresses: []catalog.Address{{URL: url.URL{Scheme: "http", Host: "models.example.com", Path: path}}},
	}
}

func newRig(t *testing.T, gateway http.HandlerFunc) *rig {
	r := &rig{WithT: NewWithT(t), t: t, gateway: httptest.NewServer(gateway), registry: prometheus.NewRegistry()}
	t.Cleanup(r.gateway.Close)
	options := catalog.Options{Gateway: types.NamespacedName{Namespace: "g", Name: "g"}, GatewayAddress: r.gateway.Listener.Addr().String()}
	built := options.Build(&catalog.Gateway{Listeners: []catalog.Listener{{Protocol: "HTTP", Port: 80}}}, []catalog.Service{
		service("chat", "", false, "/publishers/a/models/chat/v1"), service("org/old", "", true, "/v1"),
		service("off", "Stopped", false, ""), service("new", "Progressing", false, ""), service("bad", "CrashLoop", false, ""),
	})
	r.endpoint = newEndpoint(settings{modelHeader: "X-Pick", maxBodyMiB: 1}, func() *catalog.Catalog { return built }, usage.NewMeter(r.registry))
	front := httptest.NewServer(r.endpoint)
	t.Cleanup(front.Close)
	r.url = front.URL
	return r
}

// open takes headers as names and values in turn.
func (r *rig) open(ctx context.Context, method, path, body string, headers ...string) *http.Response {
	request, err := http.NewRequestWithContext(ctx, method, r.url+prefix+path, strings.NewReader(body))
	r.Expect(err).NotTo(HaveOccurred())
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	r.Expect(err).NotTo(HaveOccurred())
	return response
}

type reply struct {
	Status int
	Header http.Header
	Body   string
	Error  failure
}

func read(response *http.Response) reply {
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	var shaped struct{ Error failure }
	_ = json.Unmarshal(body, &shaped)
	return reply{response.StatusCode, response.Header, string(body), shaped.Error}
}

func (r *rig) send(method, path, body string, headers ...string) reply {
	return read(r.open(r.t.Context(), method, path, body, headers...)) //nolint:bodyclose // read closes it.
}

func (r *rig) metrics() string {
	recorder := httptest.NewRecorder()
	promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{}).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return strings.ReplaceAll(recorder.Body.String(), "publishers/a/models/", "")
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s%s\n%s\n", r.Host, r.RequestURI, body)
	_ = r.Header.Write(w)
}

func unreachable(t *testing.T) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the Gateway got %s", r.URL) }
}

func TestARequestGoesToItsModelsRouteUnchanged(t *testing.T) {
	r := newRig(t, echo)
	for _, operation := range []string{"/chat/completions", "/completions", "/responses", "/messages", "/embeddings", "/rerank", "/audio/speech"} {
		const body = `{ "input":"é",  "model":"publishers/a/models/chat" }`
		r.Expect(r.send(http.MethodPost, operation+"?z=a;b&beta=true", body, "Authorization", "Bearer k", "X-Api-Key", "j").Body).To(And(
			HavePrefix("models.example.com/publishers/a/models/chat/v1"+operation+"?z=a;b&beta=true\n"+body+"\n"),
			ContainSubstring("Authorization: Bearer k\r\n"), ContainSubstring("X-Api-Key: j\r\n")))
	}
}

func TestOnlyAnInferenceServicesLongNameIsRewritten(t *testing.T) {
	r := newRig(t, echo)
	const form = "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\n%s\r\n--b\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\n\x00\r\n--b--\r\n"
	for contentType, body := range map[string]string{"application/json": `{"a": 1.0, "model": "%s", "b": 2}`, "multipart/form-data; boundary=b": form} {
		for _, name := range []string{"org/old", "publishers/a/models/org/old"} {
			r.Expect(r.send(http.MethodPost, "/audio/transcriptions", fmt.Sprintf(body, name), "Content-Type", contentType).Body).
				To(HavePrefix("models.example.com/v1/audio/transcriptions\n" + fmt.Sprintf(body, "org/old") + "\n"))
		}
	}
}

func TestNoHeaderSteersTheRequest(t *testing.T) {
	r := newRig(t, echo)
	for _, header := range []string{
		"X-Pick", "X_Pick", "X-Gateway-Model-Name", "X-Gateway-Destination-Endpoint", "X-Prefiller-Host-Port", "X-Envoy-Original-Path",
		"X-Original-URL", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Uri", "Forwarded", "X-HTTP-Method-Override", "Upgrade",
	} {
		r.Expect(r.send(http.MethodPost, "/completions", chat, header, "elsewhere", "Connection", "Upgrade")).
			To(And(HaveField("Status", 200), HaveField("Body", Not(ContainSubstring("elsewhere")))), header)
	}
}

func TestErrorsHaveOpenAIsShapeAndReachNoModel(t *testing.T) {
	r := newRig(t, unreachable(t))
	for _, c := range []struct {
		path, body  string
		headers     []string
		status      int
		code, cause string
	}{
		{"/completions", `{"model": "nope"}`, nil, 404, "model_not_found", `"nope"`},
		{"/completions", `{"model": "chat/../../b\r\nHost: x"}`, nil, 404, "model_not_found", `\r\nHost`},
		{"/completions", `{"model": "off"}`, nil, 503, "model_stopped", "Stopped"},
		{"/completions", `{"model": "new"}`, nil, 503, "model_starting", "Progressing"},
		{"/completions", `{"model": "bad"}`, nil, 503, "model_failed", "CrashLoop"},
		{"/completions", `{}`, nil, 400, "invalid_body", `no "model"`},
		{"/completions", `{"model": "chat", "Model": "off"}`, nil, 400, "invalid_body", "exactly once"},
		{"/completions", chat, []string{"Content-Type", "text/plain"}, 415, "unsupported_media_type", "application/json"},
		{"/completions", chat, []string{"Content-Encoding", "gzip"}, 415, "unsupported_media_type", "uncompressed"},
		{"/completions", chat, []string{"Content-Type", "application/json", "Content-Type", "a/b"}, 415, "unsupported_media_type", "one Content-Type"},
		{"/completions", chat, []string{"Via", "1.1 a, " + via}, 508, "loop_detected", "hostnames"},
		{"/../../../../b/s/v1/completions", chat, nil, 404, "unknown_url", "POST"},
		{"/%2e%2e/completions", chat, nil, 404, "unknown_url", "POST"},
		{"/%252e%252e/completions", chat, nil, 404, "unknown_url", "POST"},
		{"//completions", chat, nil, 404, "unknown_url", "POST"},
		{"/a;b", chat, nil, 404, "unknown_url", "POST"},
		{"x/completions", chat, nil, 404, "unknown_url", "POST"},
	} {
		got := r.send(http.MethodPost, c.path, c.body, c.headers...)
		r.Expect(got).To(And(HaveField("Status", c.status), HaveField("Error.Code", c.code), HaveField("Error.Message", ContainSubstring(c.cause))), c.path+c.body)
		_, saysWhen := got.Header["Retry-After"]
		r.Expect(saysWhen).To(Equal(c.code == "model_starting"), c.code)
	}
	r.Expect(r.metrics()).To(And(ContainSubstring(`{code="404",model="unknown"} 2`), ContainSubstring(`{code="503",model="off"} 1`), Not(ContainSubstring("nope"))))
}

func TestTheListHasTheModelsThatAnswer(t *testing.T) {
	r := newRig(t, unreachable(t))
	var list modelList
	r.Expect(json.Unmarshal([]byte(r.send(http.MethodGet, "/models", "").Body), &list)).To(Succeed())
	r.Expect(list.Data).To(HaveExactElements(HaveField("ID", "chat"), And(HaveField("ID", "org/old"), HaveField("OwnedBy", "a"))))
	r.Expect(r.send(http.MethodGet, "/models/org%2Fold", "").Body).To(ContainSubstring(`"id":"org/old"`))
	r.Expect(r.send(http.MethodGet, "/models/off", "").Error.Code).To(Equal("model_stopped"))

	r.endpoint.catalog = func() *catalog.Catalog { return nil }
	r.Expect(r.endpoint.Ready()).NotTo(Succeed())
	r.Expect(r.send(http.MethodGet, "/models", "").Error.Code).To(Equal("endpoint_not_ready"))
}

func TestAGatewaysErrorIsShapedAndAServersIsNot(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Accept"))
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, "no key")
	})
	r.Expect(r.send(http.MethodPost, "/completions", chat, "Accept", "text/plain")).To(And(
		HaveField("Status", 401), HaveField("Header", HaveKey("Www-Authenticate")), HaveField("Error.Message", HaveSuffix("401: no key"))))
	r.Expect(r.send(http.MethodPost, "/completions", chat, "Accept", "application/json").Body).To(Equal("no key"))
	r.gateway.Close()
	r.Expect(r.send(http.MethodPost, "/completions", chat)).To(And(HaveField("Status", 502), HaveField("Error.Code", "gateway_unreachable")))
}

func TestAConnectionToTheGatewayIsReusedOnlyWhileItIsRecent(t *testing.T) {
	for reuse, reused := range map[time.Duration]bool{time.Hour: true, 0: false} {
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
		r.endpoint.relay.reuse = reuse
		connections := map[string]bool{}
		for range 10 {
			connections[r.send(http.MethodPost, "/completions", chat).Body] = true
		}
		shared := len(connections) < 10
		r.Expect(shared).To(Equal(reused), "with a limit of %s: %v", reuse, connections)
	}
}

func TestABodyPastTheLimitIsRejectedBeforeItArrives(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, size)
	})
	// More of them than the budget holds at once, so each must give its share back.
	for range 2 * bodiesInMemory {
		r.Expect(r.send(http.MethodPost, "/completions", strings.Repeat(" ", 1<<20-len(chat))+chat).Body).To(Equal("1048576"))
	}
	for header, start := range map[string][]byte{
		"Content-Length: 10485760":   nil,
		"Transfer-Encoding: chunked": append([]byte("a00000\r\n"), make([]byte, 1<<20+1)...),
	} {
		connection, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
		r.Expect(err).NotTo(HaveOccurred())
		fmt.Fprintf(connection, "POST %s/completions HTTP/1.1\r\nHost: a\r\n%s\r\n\r\n%s", prefix, header, start)
		response, err := http.ReadResponse(bufio.NewReader(connection), nil)
		r.Expect(err).NotTo(HaveOccurred())
		r.Expect(read(response)).To(And(HaveField("Status", 413), HaveField("Error.Message", ContainSubstring("1 MiB"))), header)
		r.Expect(io.Copy(connection, bytes.NewReader(make([]byte, 8<<20)))).Error().NotTo(HaveOccurred(), "a client that is still sending should see no reset")
		connection.Close()
	}
}

func TestAStream(t *testing.T) {
	const first, last = "data: {}\n", `data: {"usage":{"prompt_tokens":5,"completion_tokens":7}}`
	for ending, code := range map[string]string{"ends": "200", "is canceled": "499", "breaks off": "502"} {
		t.Run(ending, func(t *testing.T) {
			proceed, canceled := make(chan struct{}), make(chan struct{})
			r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(w, first)
				_ = http.NewResponseController(w).Flush()
				select {
				case <-r.Context().Done():
					close(canceled)
				case <-proceed:
					if ending == "breaks off" {
						panic(http.ErrAbortHandler)
					}
					fmt.Fprint(w, last)
				}
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			response := r.open(ctx, http.MethodPost, "/completions", chat)
			defer response.Body.Close()
			events := bufio.NewReader(response.Body)
			r.Expect(events.ReadString('\n')).To(Equal(first), "the first event should arrive while the server waits")

			if ending == "is canceled" {
				cancel()
				<-canceled
			} else {
				close(proceed)
				rest, err := io.ReadAll(events)
				r.Expect(string(rest) == last && err == nil).To(Equal(ending == "ends"), "got %q and %v", rest, err)
			}
			r.Eventually(r.metrics, "30s").Should(And(ContainSubstring(`{code="`+code+`",model="chat"} 1`), ContainSubstring("in_flight 0")))
			r.Expect(r.metrics()).To(ContainSubstring(`first_token_seconds_count{model="chat"} 1`))
			if ending == "ends" {
				r.Eventually(r.metrics, "30s").Should(And(ContainSubstring(`type="input"} 5`), ContainSubstring(`type="output"} 7`)))
			}
		})
	}
}
