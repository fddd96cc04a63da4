package controller

import (
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/profile"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/scheduler"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/status"
)

// bypassedAnnotation is on a route that leads to the workload Service for now. It holds the API group of
// the pool that the route is to name again.
const bypassedAnnotation = names.Prefix + "bypassed-pool"

// bypassed begins each explanation of that.
const bypassed = "requests go to the workload Service and bypass the scheduler, "

// bypass says why a managed route must lead to the workload Service although there is a pool, or nothing.
func bypass(o *observed) string {
	switch {
	case o.poolsUnreachable():
		return bypassed + "since this gateway cannot speak TLS to an InferencePool's pods; to use it, turn off ingress.enableLLMInferenceServiceTLS"
	case pickerLost(o):
		return bypassed + "until it has a ready pod"
	}
	return ""
}

// pickerLost does for a gateway what failureMode FailOpen asks of it. A new route names the pool before the
// picker is ready: it has no requests to lose, and its gateway can evaluate the pool while the model loads.
func pickerLost(o *observed) bool {
	s := o.service
	if !s.ManagesScheduler() || !o.profiles.Traits().Has(profile.NeverFailsOpen) || scheduler.Available(s, o.live) {
		return false
	}
	live := mainRoute(o.live, s.Name)
	if live == nil || pool.V1(s).Spec.EndpointPickerRef.FailureMode != inferencev1.EndpointPickerFailOpen {
		return false
	}
	// A route that does not name the pool has lost its picker before, or is older than the scheduler.
	return pool.RouteGroup(s, live) == "" || status.IsTrue(s.Status.Conditions, llmstatus.SchedulerWorkloadReady)
}

// poolFacts keep a route that left the v1alpha2 pool for a bypass from being taken for a new one, which
// would move to v1 for good if pool-migrator is not running.
func (o *observed) poolFacts() pool.Facts {
	facts := o.pools
	if facts.Route != nil && facts.Route.Annotations[bypassedAnnotation] == llm.PoolGroupV1alpha2 {
		facts.Progress.Offered = true
	}
	return facts
}
