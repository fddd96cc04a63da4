package driver

import (
	"testing"
	"testing/synctest"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

func TestOnlyAReadyStatusWaitsForTheGateway(t *testing.T) {
	const half = gatewayWait / 2
	reporting := func(c api.Condition) func(*llmstatus.Status) {
		return func(s *llmstatus.Status) { s.Conditions = []api.Condition{c} }
	}
	ready, failed := reporting(status.True(status.Ready)), reporting(status.False(status.Ready, "CrashLoopBackOff", ""))
	// The reconciles of one service are half a wait apart.
	type step struct {
		update func(*llmstatus.Status)
		want   time.Duration
	}
	for name, tc := range map[string]struct {
		wasReady, newRoute, noRoute bool
		steps                       []step
	}{
		"turning Ready":               {steps: []step{{failed, 0}, {ready, gatewayWait}, {ready, half}, {ready, 0}}},
		"a failure begins it again":   {steps: []step{{ready, gatewayWait}, {failed, 0}, {ready, gatewayWait}}},
		"so does a missing report":    {steps: []step{{ready, gatewayWait}, {nil, 0}, {ready, gatewayWait}}},
		"nothing for a gateway":       {noRoute: true, steps: []step{{ready, 0}}},
		"staying Ready":               {wasReady: true, steps: []step{{ready, 0}}},
		"staying Ready, on new route": {wasReady: true, newRoute: true, steps: []step{{ready, gatewayWait}, {ready, half}, {ready, 0}}},
		"failing, on a new route":     {wasReady: true, newRoute: true, steps: []step{{failed, 0}}},
	} {
		t.Run(name, func(t *testing.T) {
			d, route := newRig(t).driver, &networkingv1.Ingress{}
			var live children.Set
			if !tc.noRoute {
				live = d.Children.With(live, route)
			}
			synctest.Test(t, func(t *testing.T) {
				var lag gatewayLag
				var stored llmstatus.Status
				if tc.wasReady {
					ready(&stored)
				}
				if tc.newRoute {
					lag.note([]change{{verb: created, child: route}}, time.Now())
				}
				for _, s := range tc.steps {
					want := stored.DeepCopy()
					if update := d.awaitGateway(&lag, live, s.update); update != nil {
						update(&stored)
					}
					if s.want == 0 && s.update != nil {
						s.update(want)
					}
					same(t, "wait", s.want, lag.left)
					same(t, "status", want, &stored)
					time.Sleep(half)
				}
			})
		})
	}
}
