package activator

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/server"
)

type runningRelay struct {
	*WithT
	address string
	stop    context.CancelFunc
	ended   chan error
}

func startRelay(t *testing.T, drainDelay string, handler http.HandlerFunc) runningRelay {
	r := runningRelay{WithT: NewWithT(t), ended: make(chan error, 1)}
	t.Setenv("KUBECONFIG", t.TempDir()+"/absent")
	target := httptest.NewServer(handler)
	t.Cleanup(target.Close)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(free.Close()).To(Succeed())
	r.address = free.Addr().String()

	options, relay, flags := server.Options{}, &Relay{}, flag.NewFlagSet("relay", flag.ContinueOnError)
	options.BindFlags(flags)
	relay.BindFlags(flags)
	r.Expect(flags.Parse([]string{
		"--bind-address=" + r.address, "--target=" + target.Listener.Addr().String(), "--health-probe-bind-address=0", "--drain-delay=" + drainDelay,
	})).To(Succeed())
	stopping, stop := context.WithCancel(t.Context())
	r.stop = stop
	go func() { r.ended <- server.Run(stopping, options, relay) }()
	r.Eventually(r.listens, "1m").Should(BeTrue())
	return r
}

func (r runningRelay) listens() bool {
	connection, err := net.Dial("tcp", r.address)
	return err == nil && connection.Close() == nil
}

func TestARelayClosesKeptAliveConnectionsOnceItIsStopping(t *testing.T) {
	r := startRelay(t, "1h", echo)
	closes := func(expect string) bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.address, strings.NewReader("echo"))
		r.Expect(err).NotTo(HaveOccurred())
		request.Header.Set("Expect", expect)
		answer, err := http.DefaultClient.Do(request)
		r.Expect(err).NotTo(HaveOccurred())
		defer answer.Body.Close()
		r.Expect(io.ReadAll(answer.Body)).To(BeEquivalentTo("echo"))
		return answer.Close
	}
	r.Expect(closes("")).To(BeFalse())
	r.stop()
	r.Expect(closes("")).To(BeTrue())
	r.Expect(closes("100-continue")).To(BeTrue())
}

func TestAConnectionIsNotReusedAfterABodyThatDidNotEnd(t *testing.T) {
	r := startRelay(t, "0s", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusUnauthorized)
	})
	connection, err := net.Dial("tcp", r.address)
	r.Expect(err).NotTo(HaveOccurred())
	defer connection.Close()
	r.Expect(connection.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	fmt.Fprint(connection, "POST / HTTP/1.1\r\nHost: model\r\nContent-Length: 9\r\n\r\nfirst")
	answers := bufio.NewReader(connection)
	r.Expect(http.ReadResponse(answers, nil)).To(HaveHTTPStatus(http.StatusUnauthorized)) //nolint:bodyclose // It has none.
	r.Expect(io.ReadAll(answers)).To(BeEmpty())
}

func TestAnUpgradedConnectionOutlastsTheDrainDelay(t *testing.T) {
	r := startRelay(t, "0s", func(w http.ResponseWriter, _ *http.Request) {
		connection, _, _ := http.NewResponseController(w).Hijack()
		defer connection.Close()
		fmt.Fprint(connection, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(connection, connection)
	})
	connection, err := net.Dial("tcp", r.address)
	r.Expect(err).NotTo(HaveOccurred())
	defer connection.Close()
	fmt.Fprint(connection, "GET / HTTP/1.1\r\nHost: model\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	lines := bufio.NewReader(connection)
	r.Expect(http.ReadResponse(lines, nil)).To(HaveHTTPStatus(http.StatusSwitchingProtocols)) //nolint:bodyclose // It has none.

	r.stop()
	r.Eventually(r.listens, "1m").Should(BeFalse())
	r.Consistently(r.ended).ShouldNot(Receive())
	fmt.Fprintln(connection, "ping")
	r.Expect(lines.ReadString('\n')).To(Equal("ping\n"))
	connection.Close()
	r.Eventually(r.ended, "1m").Should(Receive(Succeed()))
}
