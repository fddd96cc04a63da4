package activator

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/reasons"
)

func TestTheModelSeesTheRequestAsItWasSent(t *testing.T) {
	r := start(t, nil)
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		fmt.Fprint(w, got.Host, " ", got.RequestURI, " ", got.Header["X-Forwarded-For"], got.Header["Authorization"], got.Header["Accept-Encoding"])
	})
	request := r.request(t.Context(), http.MethodPost, "/a%2Fb/c?x=1;y", nil)
	request.Host, request.Header = "chat.example.com", http.Header{"X-Forwarded-For": {"192.0.2.1"}, "Authorization": {"Bearer key"}}
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	r.Expect(do(client, request).Body).To(Equal("chat.example.com /a%2Fb/c?x=1;y [192.0.2.1] [Bearer key] []"))
}

func TestAStreamIsNotBufferedAndItsCancelReachesTheModel(t *testing.T) {
	r, cancelled := start(t, nil), make(chan struct{})
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-got.Context().Done()
		close(cancelled)
	})
	response, err := http.DefaultClient.Do(r.request(t.Context(), http.MethodPost, "/", nil))
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(bufio.NewReader(response.Body).ReadString('\n')).To(Equal("first\n"))
	r.Consistently(r.report).Should(HaveField("Idle", BeFalse()))
	response.Body.Close()
	r.Eventually(cancelled).Should(BeClosed())
	r.Eventually(r.report).Should(HaveField("Idle", BeTrue()))
}

func h2cClient() *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &http.Client{Transport: transport}
}

func (r *rig) grpcRequest(path string, body io.Reader) *http.Request {
	request := r.request(r.t.Context(), http.MethodPost, path, body)
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	return request
}

func TestAHeldGRPCCallStreamsBothWaysWithTrailers(t *testing.T) {
	r := start(t, asleep)
	in, out := io.Pipe()
	responses := make(chan *http.Response, 1)
	go func() {
		response, _ := h2cClient().Do(r.grpcRequest("/inference.GRPCInferenceService/ModelStreamInfer", in)) //nolint:bodyclose // Its receiver does.
		responses <- response
	}()
	fmt.Fprintln(out, "ping")
	r.Eventually(r.held).Should(Equal(1))
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		for lines := bufio.NewScanner(got.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprintln(w, got.Proto, got.Header.Get("Te"), lines.Text())
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	})
	response := <-responses
	r.Expect(response).NotTo(BeNil())
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	r.Expect(lines.ReadString('\n')).To(Equal("HTTP/2.0 trailers ping\n"))
	fmt.Fprintln(out, "again")
	out.Close()
	r.Expect(io.ReadAll(lines)).To(BeEquivalentTo("HTTP/2.0 trailers again\n"))
	r.Expect(response.Trailer.Get("Grpc-Status")).To(Equal("0"))
}

func TestGRPCGetsChecksAndErrorsInItsOwnShape(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.Asleep, o.HoldTimeout = true, tick })
	check := do(h2cClient(), r.grpcRequest("/grpc.health.v1.Health/Check", strings.NewReader("\x00\x00\x00\x00\x00")))
	r.Expect(check).To(And(answered(http.StatusOK, "\x00\x00\x00\x00\x02\x08\x01"), HaveField("Header", HaveKeyWithValue("Grpc-Status", ConsistOf("0")))))
	r.Consistently(r.report).Should(HaveField("Idle", BeTrue()))
	r.Expect(do(h2cClient(), r.grpcRequest("/a.B/C", nil)).Header).To(HaveKeyWithValue("Grpc-Status", ConsistOf("14")))
}

func TestTLSIsServedAndThePodsCertificateIsChecked(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	chain, key, err := cert.GenerateSelfSignedCertKey("chat.svc", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	for name, content := range map[string][]byte{"tls.crt": chain, "tls.key": key, "ca.crt": chain} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
	}
	pair, err := tls.X509KeyPair(chain, key)
	g.Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	client := &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "chat.svc", MinVersion: tls.VersionTLS12}}}

	r := start(t, nil, func(o *options) { o.tlsDir, o.serverName = dir, "chat.svc" })
	impostor := r.model(func(http.ResponseWriter, *http.Request) { t.Error("a pod with another certificate got the request") })
	impostor.StartTLS()
	r.addPod(impostor.Listener.Addr().String())
	result := later(client, r.request(t.Context(), http.MethodPost, "/", strings.NewReader("secret")))
	r.Eventually(r.report).Should(HaveField("Server", activation.Unreachable))

	model := r.model(echo)
	model.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	model.StartTLS()
	r.addPod(model.Listener.Addr().String())
	r.Eventually(result).Should(Receive(answered(http.StatusOK, "secret")))
}

func TestAHeldRequestLosesThePickersHintsAndNothingElse(t *testing.T) {
	r := start(t, asleep)
	request := r.request(t.Context(), http.MethodPost, "/", io.MultiReader(strings.NewReader("of unknown length")))
	request.Header.Set("x-llm-d-prefiller-host-port", "192.0.2.1:8000")
	result := later(http.DefaultClient, request)
	r.Eventually(r.report).Should(HaveField("Idle", BeFalse()))
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		echo(w, got)
		fmt.Fprint(w, got.Header.Values("x-llm-d-prefiller-host-port"))
	})
	r.Eventually(result).Should(Receive(answered(http.StatusOK, "of unknown length[]")))
}

func TestOnlyAFailedDialIsTriedAgain(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.Min = 1 })
	// A pod that has answered is not probed again while the model cannot sleep, so the request finds that it has gone.
	gone := r.model(echo)
	gone.Start()
	r.addPod(gone.Listener.Addr().String())
	r.Eventually(r.report).Should(HaveField("Server", activation.Other))
	r.a.mu.Lock()
	r.a.backends[0].addresses[activation.PortName(0)] = r.closedAddress()
	r.a.mu.Unlock()
	first := r.post("whole")
	r.Eventually(r.held).Should(Equal(1))

	var calls atomic.Int32
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		if calls.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		echo(w, got)
	})
	r.Eventually(first).Should(Receive(answered(http.StatusOK, "whole")))
	r.Eventually(r.post("once")).Should(Receive(answered(http.StatusBadGateway)))
	r.Expect(calls.Load()).To(BeEquivalentTo(2))
}

func TestARequestThatFindsNoPodGetsTheCause(t *testing.T) {
	for name, c := range map[string]struct {
		failure, want  string
		asleep, atOnce bool
	}{
		"a crash loop, at once":   {failure: reasons.CrashLoop, want: reasons.CrashLoop, atOnce: true},
		"a stop, at once":         {failure: reasons.Stopped, want: reasons.Stopped, atOnce: true},
		"no room, after the wait": {failure: reasons.Unschedulable, want: reasons.Unschedulable},
		"a slow start":            {failure: reasons.Progressing, want: reasons.Waking},
		"no controller":           {asleep: true, want: reasons.WaitingForController},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, func(o *activation.Orders) {
				if o.Asleep = c.asleep; !c.atOnce {
					o.HoldTimeout = 20 * tick
				}
			})
			r.change(func() { r.failure = c.failure })
			r.Eventually(r.post("")).Should(Receive(And(
				answered(http.StatusServiceUnavailable, `"code":"`+c.want+`"`), HaveField("Header", HaveKey("Retry-After")))))
		})
	}
}

func TestRequestsPastTheLimitGet429AndThoseWhoLeaveMakeRoom(t *testing.T) {
	r := start(t, asleep)
	impatient, leave := context.WithCancel(t.Context())
	defer leave()
	later(http.DefaultClient, r.request(impatient, http.MethodPost, "/", strings.NewReader("body")))
	var results []<-chan answer
	for i := range maxHeld - 1 {
		results = append(results, r.post(fmt.Sprint(i)))
	}
	r.Eventually(r.held).Should(Equal(maxHeld))
	r.Eventually(r.post("")).Should(Receive(And(answered(http.StatusTooManyRequests), HaveField("Header", HaveKey("Retry-After")))))
	leave()
	r.Eventually(r.held).Should(Equal(maxHeld - 1))
	r.addModel(echo)
	for i, result := range results {
		r.Expect(<-result).To(And(answered(http.StatusOK), HaveField("Body", fmt.Sprint(i))))
	}
}

func TestBytesPastTheLimitGet429UntilThereIsAPod(t *testing.T) {
	r, large := start(t, asleep), strings.Repeat("x", maxHeldBytes*2/3)
	first := r.post(large)
	r.Eventually(r.held).Should(Equal(1))
	r.Eventually(r.post(large)).Should(Receive(HaveField("Status", http.StatusTooManyRequests)))
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		size, _ := io.Copy(io.Discard, got.Body)
		fmt.Fprint(w, size)
	})
	r.Eventually(first).Should(Receive(answered(http.StatusOK, fmt.Sprint(len(large)))))
	r.Eventually(r.post(large + large)).Should(Receive(answered(http.StatusOK, fmt.Sprint(2*len(large)))))
}

func TestAPodGetsNoMoreThanItsLimitAndTheRestWaitInOrder(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.Limit = 1 })
	arrived, finish := make(chan string, 3), make(chan struct{})
	r.addModel(func(_ http.ResponseWriter, got *http.Request) {
		body, _ := io.ReadAll(got.Body)
		arrived <- string(body)
		select {
		case <-finish:
		case <-got.Context().Done():
		}
	})
	r.post("0")
	r.Eventually(arrived).Should(Receive())
	for i := 1; i < 3; i++ {
		r.post(fmt.Sprint(i))
		r.Eventually(r.held).Should(Equal(i))
	}
	r.Consistently(arrived).ShouldNot(Receive())
	for _, want := range []string{"1", "2"} {
		finish <- struct{}{}
		r.Expect(<-arrived).To(Equal(want))
	}
}

func TestTheTimeoutEndsOnlyAnAnswerThatHasNotBegun(t *testing.T) {
	r, finish := start(t, func(o *activation.Orders) { o.Timeout = 200 * tick }), make(chan struct{})
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		if got.URL.Path == "/stream" {
			w.(http.Flusher).Flush()
		}
		select {
		case <-finish:
			fmt.Fprint(w, "whole")
		case <-got.Context().Done():
		}
	})
	stream, err := http.DefaultClient.Do(r.request(t.Context(), http.MethodPost, "/stream", nil))
	r.Expect(err).NotTo(HaveOccurred())
	defer stream.Body.Close()
	r.Eventually(r.post("")).Should(Receive(answered(http.StatusGatewayTimeout)))
	close(finish)
	r.Expect(io.ReadAll(stream.Body)).To(BeEquivalentTo("whole"))
}

func TestChecksAndScrapesWakeNothing(t *testing.T) {
	r := start(t, asleep)
	for path, want := range map[string]string{
		"/health": "true", "/v2/health/ready": "true", "/v2/models/chat/ready": "true", "/v1/models/chat": `"ready":true`,
		"/metrics": "vllm:num_requests_waiting 0", "/v1/models": `{"id":"chat","object":"model"}`,
	} {
		r.Expect(r.get(path)).To(answered(http.StatusOK, want), path)
	}
	probe := r.request(t.Context(), http.MethodGet, "/", nil)
	probe.Header.Set("User-Agent", "kube-probe/1.34")
	r.Expect(do(http.DefaultClient, probe)).To(answered(http.StatusOK))
	r.Consistently(r.report).Should(HaveField("Idle", BeTrue()))

	r.change(func() { r.failure = reasons.CrashLoop })
	r.Expect(r.get("/health")).To(answered(http.StatusServiceUnavailable, reasons.CrashLoop))
	r.addModel(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the model's own") })
	r.Expect(r.get("/v1/models")).To(answered(http.StatusOK, "the model's own"))
}

func TestClientsAreSentAwayOnceItIsOutOfThePath(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.InPath = false })
	r.addModel(echo)
	response, err := http.DefaultClient.Do(r.request(t.Context(), http.MethodPost, "/", nil))
	r.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	r.Expect(response.Close).To(BeTrue())
}

// A proxy can cut off an answer that begins just as the request's body ends: see reusable.
func TestAnswersThatBeginAtOnceArriveWhole(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.Min = 1 })
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		echo(w, got)
		w.(http.Flusher).Flush()
		fmt.Fprint(w, " and more")
	})
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	var clients sync.WaitGroup
	for range 32 {
		clients.Go(func() {
			for range 100 {
				if got := do(client, r.request(t.Context(), http.MethodPost, "/", strings.NewReader("some"))); got.Err != nil || got.Body != "some and more" {
					t.Errorf("got %+v", got)
				}
			}
		})
	}
	clients.Wait()
}

func TestAnAnswerMayBeginBeforeTheBodyHasBeenSent(t *testing.T) {
	r := start(t, func(o *activation.Orders) { o.Min = 1 })
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		connection := http.NewResponseController(w)
		_, _ = connection.EnableFullDuplex(), connection.Flush()
		echo(w, got)
	})
	r.Expect(<-r.post("so that the next is not held")).To(answered(http.StatusOK))
	connection, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	r.Expect(err).NotTo(HaveOccurred())
	defer connection.Close()
	r.Expect(connection.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	fmt.Fprint(connection, "POST / HTTP/1.1\r\nHost: model\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	r.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	fmt.Fprint(connection, "4\r\nlast\r\n0\r\n\r\n")
	r.Expect(io.ReadAll(response.Body)).To(BeEquivalentTo("firstlast"))
}

func TestHeldGRPCCallsLeaveRoomForTheBodyOfTheOneThatHasAPod(t *testing.T) {
	const calls = 64
	r, client := start(t, func(o *activation.Orders) { o.Limit = 1 }), h2cClient()
	client.Transport.(*http.Transport).MaxConnsPerHost = 1
	var answers []<-chan answer
	for range calls {
		answers = append(answers, later(client, r.grpcRequest("/inference.GRPCInferenceService/ModelInfer", strings.NewReader(strings.Repeat("x", 300<<10)))))
	}
	r.Eventually(r.held).Should(Equal(calls))
	r.addModel(func(w http.ResponseWriter, got *http.Request) {
		n, _ := io.Copy(io.Discard, got.Body)
		fmt.Fprint(w, n>>10)
	})
	for _, result := range answers {
		r.Expect(<-result).To(answered(http.StatusOK, "300"))
	}
}

func TestARequestToAClosedPortFailsAndLeavesThePodInUse(t *testing.T) {
	r := start(t, nil)
	model := r.model(echo)
	model.Start()
	addresses := map[string]string{activation.PortName(0): model.Listener.Addr().String(), activation.PortName(1): r.closedAddress()}
	r.change(func() { r.endpoints = []endpoint{{service: "pods", pod: "chat", addresses: addresses}} })
	second := httptest.NewUnstartedServer(r.a)
	second.Config.BaseContext = withPort(activation.PortName(1))
	second.Start()
	defer second.Close()

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, second.URL, nil)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(do(http.DefaultClient, request)).To(answered(http.StatusBadGateway, "PortClosed"))
	r.a.mu.Lock()
	defer r.a.mu.Unlock()
	r.Expect(r.a.take()).NotTo(BeNil())
}
