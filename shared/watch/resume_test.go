package watch_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quartet-serving/quartet/shared/watch"
)

// unreachableUntil is a transport whose server comes back at that time.
type unreachableUntil time.Time

func (until unreachableUntil) RoundTrip(*http.Request) (*http.Response, error) {
	if time.Now().Before(time.Time(until)) {
		return nil, errors.New("connection refused")
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestOnlyAWatchWaitsOutAnOutage(t *testing.T) {
	const outage = 10 * time.Minute
	for name, tc := range map[string]struct {
		method, url      string
		patience, within time.Duration
		wantErr          bool
	}{
		"a watch resumes soon after":    {http.MethodGet, "/api/v1/pods?watch=true", time.Hour, outage + 2*time.Second, false},
		"a watch ends with its context": {http.MethodGet, "/api/v1/pods?watch=true", time.Minute, time.Minute, true},
		"a list fails at once":          {http.MethodGet, "/api/v1/pods", time.Hour, 0, true},
		"a write fails at once":         {http.MethodPost, "/api/v1/pods", time.Hour, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), tc.patience)
				defer cancel()
				start := time.Now()
				response, err := watch.Resuming(unreachableUntil(start.Add(outage))).RoundTrip(httptest.NewRequestWithContext(ctx, tc.method, tc.url, nil))
				if err == nil {
					defer response.Body.Close()
				}
				if took := time.Since(start); (err != nil) != tc.wantErr || took > tc.within {
					t.Errorf("got error %v after %s; want an error: %t, within %s", err, took, tc.wantErr, tc.within)
				}
			})
		})
	}
}
