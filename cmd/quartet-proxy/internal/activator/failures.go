package activator

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/quartet-serving/quartet/cmd/quartet-proxy/internal/server"
	"github.com/quartet-serving/quartet/internal/reasons"
)

// retrySeconds is the value of Retry-After.
const retrySeconds = "10"

// failure is an answer of the activator's own.
type failure struct {
	status int
	// reason is one of a few constants, and cause is more exact if it is set.
	reason, cause, message string
}

var (
	errTooMany = &failure{status: http.StatusTooManyRequests, reason: "TooManyHeld",
		message: fmt.Sprintf("%d requests are already waiting for the model. Try again later.", maxHeld)}
	errTooLarge = &failure{status: http.StatusTooManyRequests, reason: "TooManyBytesHeld",
		message: fmt.Sprintf("The requests that wait for the model may take %d MiB, and this one does not fit. Try again later.", maxHeldBytes>>20)}
	errBadBody    = &failure{status: http.StatusBadRequest, reason: "BodyIncomplete", message: "The request's body could not be read to its end."}
	errNoAnswer   = &failure{status: http.StatusBadGateway, reason: "NoAnswer", message: "The model closed the connection without an answer."}
	errPortClosed = &failure{status: http.StatusBadGateway, reason: "PortClosed", message: "The model does not listen on this port."}
	errTimeout    = &failure{status: http.StatusGatewayTimeout, reason: "Timeout", message: "The model did not begin to answer within the service's timeout."}
	// errClientLeft is written too, since a client that has closed only its sending side would otherwise read a 200.
	errClientLeft = &failure{status: http.StatusServiceUnavailable, reason: "ClientLeft", message: "The client closed its connection."}
	// errRefused is never written: the request goes to another pod, or waits.
	errRefused = &failure{}
)

// unavailable says why a held request found no pod. It gives the reason from the service's status
// and not the message, which may quote a pod's log to a caller who has no key.
func (a *activator) unavailable() *failure {
	a.mu.Lock()
	defer a.mu.Unlock()
	fail := func(cause, message string) *failure {
		return &failure{status: http.StatusServiceUnavailable, reason: "Unavailable", cause: cause, message: fmt.Sprintf(message, cause)}
	}
	switch {
	case slices.ContainsFunc(a.backends, func(b *backend) bool { return !b.refused }):
		return fail("ModelBusy", "Every pod of the model stayed at its containerConcurrency for too long (%s). Try again later.")
	case len(a.backends) > 0:
		return fail(reasons.ModelUnreachable, "The activator cannot connect to the model's pods (%s). The status of its service says how to fix that.")
	case a.failure == deleted, a.failure == reasons.Stopped:
		return fail(a.failure, "The model's service no longer runs (%s).")
	case a.failure != "" && reasons.ClassOf(a.failure) != reasons.Waiting:
		return fail(a.failure, "The model could not start (%s). The status of its service says how to fix that.")
	case a.lease.Orders.Asleep:
		return fail(reasons.WaitingForController, "The model was not woken (%s). Check that its controller and the API server are running.")
	}
	return fail(reasons.Waking, "The model is still starting (%s). Try again later.")
}

func isGRPC(r *http.Request) bool {
	return r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

// grpcCodes are DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED and UNAVAILABLE.
var grpcCodes = map[int]string{
	http.StatusGatewayTimeout: "4", http.StatusTooManyRequests: "8", http.StatusBadGateway: "14", http.StatusServiceUnavailable: "14",
}

// write answers in gRPC's shape or in OpenAI's.
func (f *failure) write(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if isGRPC(r) {
		header.Set("Content-Type", "application/grpc")
		header.Set("Grpc-Status", grpcCodes[f.status])
		header.Set("Grpc-Message", f.message)
		return
	}
	detail := map[string]string{"message": f.message, "type": "server_error", "code": f.reason}
	if f.cause != "" {
		detail["code"] = f.cause
	}
	body, _ := json.Marshal(map[string]map[string]string{"error": detail}) // Strings always encode.
	if f.status == http.StatusTooManyRequests || f.status == http.StatusServiceUnavailable {
		header.Set("Retry-After", retrySeconds)
	}
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	answer := func() {
		w.WriteHeader(f.status)
		_, _ = w.Write(body)
	}
	if f.status == http.StatusTooManyRequests {
		server.AnswerBeforeBody(w, r, answer)
	} else {
		answer()
	}
}
