package server

import (
	"io"
	"net/http"
	"strings"
	"time"
)

// linger is how long the rest of a body is read after its answer.
const linger = 5 * time.Second

// AnswerBeforeBody answers at once, and closes the connection.
func AnswerBeforeBody(w http.ResponseWriter, r *http.Request, answer func()) {
	w.Header().Set("Connection", "close")
	answerThenDiscard(w, r.Body, answer)
}

// Duplex lets an answer begin while the body is still being sent, as HTTP/2 always does. Go's HTTP/1 server would
// discard a part of the body at that moment.
func Duplex(w http.ResponseWriter, r *http.Request, answer func()) {
	if r.ProtoMajor != 1 || r.ContentLength == 0 || r.Header.Get("Upgrade") != "" {
		answer()
		return
	}
	answerThenDiscard(w, r.Body, answer)
}

// answerThenDiscard reads what is left of the body for a while. Many clients read the answer only when they have
// sent it all, and would otherwise see a reset.
func answerThenDiscard(w http.ResponseWriter, body io.Reader, answer func()) {
	// Whatever fails here, the client has the answer or is gone.
	connection := http.NewResponseController(w)
	_ = connection.EnableFullDuplex()
	answer()
	_ = connection.Flush()
	_ = connection.SetReadDeadline(time.Now().Add(linger))
	if _, err := io.Copy(io.Discard, body); err != nil {
		// The rest would be read as the next request. This is the only way to close a connection after a complete answer.
		_, _ = io.Copy(io.Discard, http.MaxBytesReader(w, io.NopCloser(strings.NewReader("-")), 0))
	}
}
