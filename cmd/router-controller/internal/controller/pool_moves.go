package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/readiness"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/scheduler"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/status"
)

// This file moves the requests of a model that serves onto a pool, and off it, without losing any.

const (
	// trialAnnotation is on a route that names its pool only in a trial rule. It holds the time when that began.
	trialAnnotation = names.Prefix + "pool-trial"
	// unusedKey in status.annotations is the time since which no route has named a pool that the spec no longer has.
	unusedKey = llmstatus.RouterKeys + "pool-unused-since"
)

// poolTrial is not zero while a route that serves must stay on the workload Service, and name the pool only on
// trial. A gateway evaluates a pool once a route names it. Until then it may have no endpoints for the pool, or
// turn out to reject that version of it, and the rules that lead there fail their requests.
func poolTrial(o *observed, apiGroup string, now time.Time) driver.Grace {
	s, live := o.service, mainRoute(o.live, o.service.Name)
	if live == nil {
		return driver.Grace{}
	}
	record, named := live.Annotations[trialAnnotation], o.poolGroupIn([]*gatewayv1.HTTPRoute{live})
	switch {
	case record == "" && (named != "" || !o.hasRequestsToLose()):
		return driver.Grace{}
	case named != "" && named != apiGroup:
		record = ""
	}
	trial := driver.GraceSince(record, gatewayPatience, now)
	needsPicker := s.ManagesScheduler() && pool.V1(s).Spec.EndpointPickerRef.FailureMode != inferencev1.EndpointPickerFailOpen
	if trial.Left > 0 || o.rejectsPool(live, apiGroup) || (needsPicker && !scheduler.Available(s, o.live)) {
		return trial
	}
	return driver.Grace{}
}

// hasRequestsToLose is false in a dry run, which must show what an edit leads to.
func (o *observed) hasRequestsToLose() bool {
	s := &o.service.Status
	return !o.scheduler.Preview && mainRoute(o.live, o.service.Name) != nil && llmstatus.ModelServes(s) && status.IsTrue(s.Conditions, llmstatus.HTTPRoutesReady)
}

// rejectsPool reports whether a gateway rejects the pool, or did so when it last reported on the route.
func (o *observed) rejectsPool(live *gatewayv1.HTTPRoute, apiGroup string) bool {
	// With no generation, every report counts as current.
	last := live.DeepCopy()
	last.Generation = 0
	parents, generation, _ := o.pools.Parents(apiGroup)
	reported := readiness.Pool{Key: pool.Key(o.service), Generation: generation, Parents: parents}
	return slices.Contains([]pool.Support{pool.Refused, pool.Disputed, pool.Ambiguous}, pool.ReadVerdict(last).Support) ||
		slices.ContainsFunc(o.gatewaysOf(live.Spec.ParentRefs), func(g gateway) bool { return reported.On(g.key).State == readiness.Rejected })
}

// droppedScheduler says what keeps a scheduler that the spec no longer has. Each stage follows the one before.
type droppedScheduler struct {
	// named is set while a managed route names its pool. The other members of a group learn of the edit only from its status.
	named bool
	// unused is when a gateway may still send requests to the picker, since it has not applied the routes.
	unused driver.Grace
	// draining is set until the last picker has exited. Envoy cuts the answers that pass through it if its Service or policy goes.
	draining bool
}

func (d droppedScheduler) keeps(child client.Object) bool {
	if d.named || d.unused.Left > 0 {
		return !driver.IsRoute(child)
	}
	_, isService := child.(*corev1.Service)
	return d.draining && (isService || isPolicy(child))
}

func (r router) observeDropped(ctx context.Context, v view) (d droppedScheduler, err error) {
	s, own := v.seen.service, children.All[*gatewayv1.HTTPRoute](v.Children)
	if s.ManagesScheduler() {
		return d, nil
	}
	serves := v.seen.hasRequestsToLose()
	d.draining = serves && slices.ContainsFunc(v.seen.scheduler.Pods, func(pod corev1.Pod) bool {
		return pod.Labels[llm.LabelComponent] == llm.ComponentScheduler && pod.Status.Phase == corev1.PodRunning
	})
	live := managedPool(v.Children, s)
	if live == nil {
		return d, nil
	}
	backend := route.Backend{Kind: route.KindPool, Name: live.Name}
	senders, _, err := r.senders(ctx, v.Stored, func([]group.Member) []route.Backend { return []route.Backend{backend} })
	serves = serves && s.PoolRef() != live.Name
	if d.named = len(senders) > 0 || (serves && slices.ContainsFunc(route.Backends(own...), backend.Is)); serves && !d.named {
		d.unused = driver.GraceSince(s.Status.Annotations[unusedKey], gatewayPatience, v.now)
	}
	return d, err
}
