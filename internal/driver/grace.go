package driver

import "time"

// Grace is the time that a gateway gets to act on a change. It is zero if there is no such wait.
type Grace struct {
	// Since is in RFC 3339. The caller stores it, so that the wait outlasts a restart.
	Since string
	Left  time.Duration
}

// GraceSince continues the wait that has that record, or begins one. A record from the future counts as none.
func GraceSince(record string, length time.Duration, now time.Time) Grace {
	since, err := time.Parse(time.RFC3339Nano, record)
	if err != nil || since.After(now) {
		since = now
	}
	return Grace{since.UTC().Format(time.RFC3339Nano), max(since.Add(length).Sub(now), 0)}
}
