package testenv

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

// lagVariable lists, with commas, the components that get every answer and watch event late. A test that fails
// only then depends on which controller is faster, or has found code that does.
const lagVariable = "QUARTET_LAG"

// lag is well below quietPeriod, so that AwaitIdle still outlasts an event that is on its way.
const lag = quietPeriod / 4

func (c Component) lags() bool {
	return slices.Contains(strings.Split(os.Getenv(lagVariable), ","), string(c))
}

// laggingTransport delays each request, and each part of a watch.
type laggingTransport struct{ http.RoundTripper }

func (t laggingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(lag)
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		response.Body = laggingBody{response.Body}
	}
	return response, err
}

type laggingBody struct{ io.ReadCloser }

func (b laggingBody) Read(p []byte) (int, error) {
	defer time.Sleep(lag)
	return b.ReadCloser.Read(p)
}
