package activator

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/buffer"
	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/server"
)

// What one replica holds at most.
const (
	maxHeld        = 256
	maxHeldBytes   = 32 << 20
	maxHeaderBytes = 64 << 10
)

// pickerHeaders name the pods that llm-d's picker chose to help with a request. Those may be gone after a
// wait. Without the headers, the decode pod computes the prompt itself.
var pickerHeaders = []string{"X-Llm-D-Prefiller-Host-Port", "X-Prefiller-Host-Port"}

type portKey struct{}

// withPort tells a server's requests which of the model's ports they are for.
func withPort(name string) func(net.Listener) context.Context {
	return func(net.Listener) context.Context { return context.WithValue(context.Background(), portKey{}, name) }
}

// exchange is one request on its way to the model.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	arrived time.Time
	// body is set once the request's body has been read into memory.
	body *buffer.Body
	// closedPorts counts the times that it has met errPortClosed.
	closedPorts int
}

func (a *activator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{w: w, r: r, arrived: time.Now()}
	if answer := a.standIn(r); answer != nil {
		a.servePassive(x, answer)
		return
	}
	server.Duplex(w, r, func() { a.serve(x) })
}

func (a *activator) serve(x *exchange) {
	a.begin(x)
	defer a.end(x)
	for {
		b, failure := a.acquire(x)
		if failure == nil {
			failure = a.send(x, b)
		}
		if failure == errPortClosed && a.awaitPort(x) {
			continue
		}
		switch failure {
		case errRefused:
			continue
		case nil:
			a.answers.WithLabelValues("Forwarded").Inc()
		default:
			a.answers.WithLabelValues(failure.reason).Inc()
			failure.write(x.w, x.r)
		}
		return
	}
}

// awaitPort gives a server a few moments to open a port after its first.
func (a *activator) awaitPort(x *exchange) (tryAgain bool) {
	if x.closedPorts++; x.closedPorts > patience {
		return false
	}
	select {
	case <-time.After(a.timing.tick):
		return true
	case <-x.r.Context().Done():
		return false
	}
}

func (a *activator) begin(x *exchange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	a.load.change(now, +1)
	a.markActive(now)
	if a.gated {
		a.reportNow.send()
	}
	if !a.lease.Orders.InPath {
		// A client of the Service's DNS name stays on its connection, and so in the path, until it is closed.
		x.w.Header().Set("Connection", "close")
	}
}

func (a *activator) end(x *exchange) {
	if x.body != nil {
		x.body.Release()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastActive = time.Now()
	a.load.change(a.lastActive, -1)
}

// acquire returns a backend at which a place is reserved, and holds the request until there is one.
func (a *activator) acquire(x *exchange) (*backend, *failure) {
	a.mu.Lock()
	// While the queue is not empty there is no place, since dispatch would have filled it.
	if b := a.take(); b != nil {
		a.mu.Unlock()
		return b, nil
	}
	if a.held >= maxHeld {
		a.mu.Unlock()
		return nil, errTooMany
	}
	a.held++
	deadline := x.arrived.Add(a.lease.Orders.HoldTimeout)
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.held--
	}()
	return a.hold(x, deadline)
}

// hold sends nothing to the client meanwhile, since that would commit it to a status.
func (a *activator) hold(x *exchange, deadline time.Time) (*backend, *failure) {
	if failure := a.readBody(x, deadline); failure != nil {
		return nil, failure
	}
	ctx, cancel := context.WithDeadline(x.r.Context(), deadline)
	defer cancel()
	b := a.await(ctx)
	a.holds.Observe(time.Since(x.arrived).Seconds())
	switch {
	case b != nil:
		for _, name := range pickerHeaders {
			x.r.Header.Del(name)
		}
		return b, nil
	case x.r.Context().Err() != nil:
		return nil, errClientLeft
	}
	return nil, a.unavailable()
}

// readBody is needed because a server notices that a client has left only once it has read the body. A
// gRPC body may never end, and HTTP/2's flow control bounds it.
func (a *activator) readBody(x *exchange, deadline time.Time) *failure {
	if x.body != nil || x.r.ContentLength == 0 || isGRPC(x.r) {
		return nil
	}
	// Setting a deadline fails only on a connection that is closed, which the read reports.
	connection := http.NewResponseController(x.w)
	_ = connection.SetReadDeadline(deadline)
	body, err := a.bodies.Read(x.r.Body, x.r.ContentLength)
	switch {
	case errors.Is(err, buffer.ErrFull), errors.Is(err, buffer.ErrTooLarge):
		return errTooLarge
	case err != nil:
		return errBadBody
	}
	_ = connection.SetReadDeadline(time.Time{})
	// Only the reader keeps the bytes, so that they are freed once they are sent.
	x.body, x.r.Body = &buffer.Body{Release: body.Release}, buffer.Drain(body.Release, body.Bytes)
	return nil
}

// send forwards a request to a backend that acquire returned.
func (a *activator) send(x *exchange, b *backend) (failure *failure) {
	// The proxy panics to end an answer that breaks off.
	defer func() { failure = a.release(b, x.port(), failure) }()
	a.mu.Lock()
	timeout := a.lease.Orders.Timeout
	a.mu.Unlock()
	var deadline time.Time
	if timeout > 0 {
		deadline = x.arrived.Add(timeout)
	}
	return a.transports.forward(x.w, x.r, b.addresses[x.port()], deadline)
}

func (x *exchange) port() string {
	name, _ := x.r.Context().Value(portKey{}).(string)
	return name
}

// reusable returns a request's body in a form that survives a failed dial, after which a transport closes it.
//
// The limit matters too. A transport reads once more after a body's last byte, and by then the server
// may have closed the body because the answer has begun. That error would end the answer.
func reusable(r *http.Request) io.ReadCloser {
	if r.ContentLength > 0 {
		return io.NopCloser(io.LimitReader(r.Body, r.ContentLength))
	}
	return io.NopCloser(r.Body)
}
