package rolling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

// This file gets a fix past a template whose pods cannot run. A rolling update keeps most replicas on that template until
// new ones are ready. They hold on to their room, and a StatefulSet does nothing more once it has failed to create a pod.

// replaceAtOnce lifts the strategy while it protects no pod, until a replica is ready.
func (e *engine) replaceAtOnce(u *unit) {
	p := u.progress
	if p == nil || u.live == nil {
		return
	}
	p.AtOnce = u.noneReady() && (p.AtOnce || e.hasNothingToLose(u))
	if p.AtOnce && u.want.maxUnavailable(u.replicas()) < u.replicas() {
		u.want.allowUnavailable(u.replicas())
	}
}

// noneReady asks both the status and the pods, since either cache may be behind.
func (u *unit) noneReady() bool {
	return u.ready() == 0 && health.ReadyPods(health.Leaders(u.pods)) == 0
}

// hasNothingToLose is for a workload with no ready replica.
func (e *engine) hasNothingToLose(u *unit) bool {
	latest, cause := e.latest(), u.live.health(u.pods, e.Rejections).Problem
	hasServed := latest == nil || latest.Fallback[u.want.GetName()].Stored != "" || u.served() || u.progress.Ready > 0
	_, isSet := u.want.(groupSet)
	switch total, _ := u.live.counts(u.pods); {
	case total == 0:
		// A Deployment gets on without help, and the rejection of pods that have served may pass.
		return rejected(cause) && (isSet || !hasServed)
	case hasServed:
		// The pods may only be busy.
		return false
	case u.changes:
		failing := cause != nil && (reasons.ClassOf(cause.Reason) != reasons.Waiting || reasons.LacksRoom(cause.Reason))
		return failing && !slices.ContainsFunc(u.pods, loading)
	}
	// Pods that are loading stay unless the rollout stands still.
	return u.shortage != nil && u.state(nil).OldPods && !slices.ContainsFunc(u.newPods(), placed) && !slices.ContainsFunc(u.pods, terminating)
}

func loading(pod corev1.Pod) bool {
	return starting(pod) && !terminating(pod) && health.Pod(&pod) == nil
}

// rejected reports whether a problem is that the API server does not create a pod.
func rejected(p *problem.Problem) bool {
	return p != nil && (p.Reason == reasons.PodsRefused || p.Reason == reasons.QuotaExceeded)
}

// oldGroupRejected returns why a LeaderWorkerSet that still serves cannot go on to its new template, or nil.
// A full quota is left to the rules for making room.
func (e *engine) oldGroupRejected(u *unit) *problem.Problem {
	leader := u.groups().missing
	if leader == "" || u.want.maxUnavailable(u.replicas()) >= u.replicas() {
		return nil
	}
	events := slices.DeleteFunc(slices.Clone(e.Rejections), func(event corev1.Event) bool { return !slices.Contains(strings.Fields(event.Message), leader) })
	cause := u.live.health(nil, events).Problem
	if !rejected(cause) || quotaIsFull(cause) {
		return nil
	}
	return problem.Of(reasons.RolloutBlocked, "%s replaces no group until it has created pod %s from its earlier template. "+
		"Let the API server accept that pod, or accept downtime and set %s to %d: %s", describe(u.want), leader, u.Consent.Field, u.replicas(), quotation(cause))
}
