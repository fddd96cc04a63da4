package driver

import (
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
)

func TestOnlyAReadyStatusWaitsForTheGateway(t *testing.T) {
	const half = gatewayWait / 2
	// The reconciles of one service are half a wait apart.
	type step struct {
		newRoute, starting, ready bool
		want                      time.Duration
	}
	for name, steps := range map[string][]step{
		"a new route":                  {{newRoute: true, ready: true, want: gatewayWait}, {ready: true, want: half}, {ready: true}},
		"a first endpoint":             {{starting: true}, {starting: true, ready: true, want: gatewayWait}, {starting: true, ready: true, want: half}, {starting: true, ready: true}},
		"a route that is accepted":     {{newRoute: true, starting: true}, {starting: true, ready: true, want: gatewayWait}},
		"a failure begins it again":    {{starting: true, ready: true, want: gatewayWait}, {starting: true}, {starting: true, ready: true, want: gatewayWait}},
		"so does an outage":            {{starting: true, ready: true, want: gatewayWait}, {ready: true}, {starting: true, ready: true, want: gatewayWait}},
		"a service that is just found": {{ready: true}},
	} {
		var lag gatewayLag
		now := time.Now()
		for i, s := range steps {
			if now = now.Add(half); s.newRoute {
				lag.note([]change{{verb: created, child: &networkingv1.Ingress{}}}, now)
			}
			if got := lag.left(s.starting, func() bool { return s.ready }, now); got != s.want {
				t.Errorf("%s, reconcile %d: waits %v, want %v", name, i+1, got, s.want)
			}
		}
	}
}
