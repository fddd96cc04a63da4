package rolling

import (
	"slices"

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
	p.AtOnce = u.ready() == 0 && health.ReadyPods(health.Leaders(u.pods)) == 0 && (p.AtOnce || e.hasNothingToLose(u))
	if p.AtOnce && u.want.maxUnavailable(u.replicas()) < u.replicas() {
		u.want.allowUnavailable(u.replicas())
	}
}

// hasNothingToLose is for a workload with no ready replica.
func (e *engine) hasNothingToLose(u *unit) bool {
	cause := u.live.health(u.pods, e.Rejections).Problem
	total, _ := u.live.counts(u.pods)
	switch latest := e.latest(); {
	case total == 0:
		return rejected(cause)
	case latest == nil, latest.Fallback[u.want.GetName()].Stored != "", u.served():
		// Pods that have served may only be busy.
		return false
	case u.changes:
		return cause != nil && (reasons.ClassOf(cause.Reason) != reasons.Waiting || reasons.LacksRoom(cause.Reason))
	}
	// Pods that do not fail may still be loading, so they stay unless the rollout stands still.
	return u.shortage != nil && u.state(nil).OldPods && !slices.ContainsFunc(u.newPods(), placed) && !slices.ContainsFunc(u.pods, terminating)
}

// rejected reports whether a problem is that the API server does not create a pod.
func rejected(p *problem.Problem) bool {
	return p != nil && (p.Reason == reasons.PodsRefused || p.Reason == reasons.QuotaExceeded)
}

// oldGroupRejected returns why a LeaderWorkerSet that still serves cannot begin on its new template, or nil.
// A full quota is left to the rules for making room.
func (e *engine) oldGroupRejected(u *unit, g groups) *problem.Problem {
	cause := u.state(e.Rejections).Problem
	if !g.missing || !rejected(cause) || quotaIsFull(cause) || u.want.maxUnavailable(u.replicas()) >= u.replicas() {
		return nil
	}
	return problem.Of(reasons.RolloutBlocked, "%s replaces no group until it has created a missing one from its earlier template. "+
		"Let the API server accept that pod, or accept downtime and set %s to %d: %s", describe(u.want), u.Consent.Field, u.replicas(), quotation(cause))
}
