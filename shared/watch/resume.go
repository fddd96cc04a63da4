package watch

import (
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// redialInterval is jittered up to twice this.
const redialInterval = time.Second

// Resuming wraps a transport so that a watch waits for an unreachable server rather than fail.
// client-go would back off for up to a minute, and a replica that is back in the election by then
// would hold a Lease while its caches saw nothing. Whatever a server answers is passed on.
func Resuming(next http.RoundTripper) http.RoundTripper { return resuming{next} }

type resuming struct{ next http.RoundTripper }

func (t resuming) RoundTrip(req *http.Request) (*http.Response, error) {
	for {
		response, err := t.next.RoundTrip(req)
		if err == nil || req.Method != http.MethodGet || req.URL.Query().Get("watch") != "true" {
			return response, err
		}
		select {
		case <-req.Context().Done():
			return nil, err
		case <-time.After(wait.Jitter(redialInterval, 1)):
		}
	}
}

// WrappedRoundTripper lets client-go reach the transport's connections.
func (t resuming) WrappedRoundTripper() http.RoundTripper { return t.next }
