package driver

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

func TestOnlyAReadyStatusWaitsForTheGateway(t *testing.T) {
	ready, failed := status.True(status.Ready), status.False(status.Ready, "CrashLoopBackOff", "")
	for name, tc := range map[string]struct {
		routeAge, recheck, wantRecheck time.Duration
		condition                      api.Condition
		wantWrite                      bool
	}{
		"a new route":        {routeAge: routeWait / 4, recheck: time.Hour, condition: ready, wantRecheck: routeWait * 3 / 4},
		"an earlier recheck": {recheck: time.Millisecond, condition: ready, wantRecheck: time.Millisecond},
		"the wait is over":   {routeAge: routeWait, condition: ready, wantWrite: true},
		"a failure":          {condition: failed, wantWrite: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			synctest.Test(t, func(t *testing.T) {
				report := r.driver.awaitGateway(time.Now().Add(-tc.routeAge), r.service, Report[llmstatus.Status]{
					Update: func(s *llmstatus.Status) { s.Conditions = []api.Condition{tc.condition} }, RecheckAfter: tc.recheck,
				})
				same(t, "writes the status", tc.wantWrite, report.Update != nil)
				same(t, "recheck", tc.wantRecheck, report.RecheckAfter)
			})
		})
	}
}
