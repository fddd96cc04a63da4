package rolling

import (
	"slices"
	"time"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/pin"
)

// This file ends the rollout of a workload that is replaced before any of its new pods has been ready. Those pods
// would keep the room that the successor needs, and Kubernetes would scale them down no sooner than the ones that serve.

// abandonedInputs are those of no spec, so a return to the workload counts as an edit.
var abandonedInputs = pin.HashInputs("abandoned")

// abandonWait bounds the wait for Kubernetes to remove such pods. It takes a moment, unless the Deployment is paused.
const abandonWait = 30 * time.Second

// abandon returns a copy of a live workload with its last templates that served, or nil if it needs none.
func (e *engine) abandon(live workload) workload {
	record, _ := pinrecord.Load(live.GetAnnotations())
	u := &unit{Workload: &Workload{Outcome: &pin.Outcome{}}, live: live, record: record, running: record, pods: podsOf(live, e.Pods), progress: progressOf(live)}
	if u.progress == nil || u.progress.Revision == 0 || u.liveServed() || health.ReadyPods(u.newPods()) > 0 {
		return nil
	}
	name := live.GetName()
	i := slices.IndexFunc(e.revisions, func(r history.Revision) bool {
		return r.Number == u.progress.Revision && r.Outcome != history.RolledOut
	})
	if i < 0 {
		return nil
	}
	fallback, known := e.revisions[i].Fallback[name]
	u.want, u.record.Inputs, u.record.Parts = ownCopy(live), abandonedInputs, nil
	if !known || fallback.Same(history.TemplatesOf(record)) || !u.use(fallback, false) {
		return nil
	}
	// A pod that has taken an old one's room must go before that one can come back.
	u.want.allowUnavailable(max(replicasOf(live)-u.ready(), 0))
	(&progress{Since: e.now()}).store(u.want)
	return u.want
}

// dropsAbandonedPods reports whether a Deployment may still have pods that it is about to remove. A keeper would not remove them.
func (e *engine) dropsAbandonedPods(live workload) bool {
	record, _ := pinrecord.Load(live.GetAnnotations())
	state, p := live.health(nil, nil), progressOf(live)
	return record.Inputs == abandonedInputs && (!state.Current || state.OldPods) && p != nil && !e.passed(p.Since.Add(abandonWait))
}
