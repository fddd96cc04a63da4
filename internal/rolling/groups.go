package rolling

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

// This file makes up for the ways in which a LeaderWorkerSet rolls out differently from a Deployment:
//
//   - It surges with extra groups, whose indexes are past its replicas. A further template restarts those at once,
//     even if they have taken over from its own groups.
//   - It counts a group as available while its leader is terminating.
//   - It replaces groups from the highest index down, and waits for each. An unready group with a low index therefore
//     uses up maxUnavailable and is never reached, and one that has no room holds up all those below it.
//   - It creates a missing group that it has not reached from the earlier template, and does nothing else until that succeeds.
//   - It scales down from the highest index too, whichever groups are ready.

// groups counts the groups of a live LeaderWorkerSet.
type groups struct {
	// own and extra are ready. Leaving are own groups that are terminating, and that the set still counts.
	own, extra, leaving int32
	// old are the ready own groups that are yet to be replaced.
	old int32
	// stranded are the unready groups below one of those. The rollout has not stopped them.
	stranded int32
	// missing names the first leader of those that does not exist, if there is one.
	missing string
}

// readyGroups returns the pods of each group whose pods are all ready, by its index. A Deployment has none.
func readyGroups(w workload, pods []corev1.Pod) map[int32][]corev1.Pod {
	byIndex := map[int32][]corev1.Pod{}
	for _, pod := range pods {
		if index, err := strconv.ParseInt(pod.Labels[lwsv1.GroupIndexLabelKey], 10, 32); err == nil && health.PodReady(&pod) {
			byIndex[int32(index)] = append(byIndex[int32(index)], pod)
		}
	}
	maps.DeleteFunc(byIndex, func(_ int32, group []corev1.Pod) bool { return len(group) < int(w.size()) })
	return byIndex
}

// replicasKeeping returns the fewest replicas, and at least n, at which a workload keeps n of its ready replicas, or all if it has fewer.
func replicasKeeping(w workload, pods []corev1.Pod, n int32) int32 {
	groups := readyGroups(w, slices.DeleteFunc(slices.Clone(pods), terminating))
	kept := slices.Sorted(maps.Keys(groups))[:min(int(n), len(groups))]
	if len(kept) == 0 {
		return n
	}
	return max(n, slices.Max(kept)+1)
}

func (u *unit) groups() (g groups) {
	available, lastOld := []int32{}, int32(0)
	for index, pods := range readyGroups(u.live, u.pods) {
		switch leaving := slices.ContainsFunc(pods, terminating); {
		case index >= u.replicas() && !leaving:
			g.extra++
		case index >= u.replicas():
		case leaving:
			g.leaving++
		default:
			if g.own++; u.isOld(pods[0]) {
				g.old, lastOld = g.old+1, max(lastOld, index)
			}
		}
		available = append(available, index)
	}
	g.stranded = lastOld - int32(len(slices.DeleteFunc(available, func(index int32) bool { return index >= lastOld })))
	for index := range lastOld {
		leader := fmt.Sprintf("%s-%d", u.live.GetName(), index)
		if !slices.ContainsFunc(u.pods, func(pod corev1.Pod) bool { return pod.Name == leader }) {
			g.missing = leader
			break
		}
	}
	return g
}

// awaitGroups returns what must happen before a LeaderWorkerSet can get new templates and go on serving, or nil.
func (e *engine) awaitGroups(u *unit) *problem.Problem {
	live, isSet := u.live.(groupSet)
	replicas := u.replicas()
	if !isSet || !u.changes || u.running.Stored == "" || u.want.maxUnavailable(replicas) >= replicas {
		return nil
	}
	g := u.groups()
	spared := g.own
	if live.health(nil, nil).OldPods {
		// The set may be about to stop as many of its own groups as the extra ones stand in for.
		spared = min(spared, max(replicas-live.maxUnavailable(replicas)-g.extra, ptr.Deref(live.rolling().Partition, 0)))
	}
	switch {
	case g.extra > 0 && spared == 0:
		return e.stalls(u, "The change waits until %s has a ready and updated group with an index below %d, because it would restart "+
			"the groups that serve now. If that lasts, raise the replicas, or accept downtime and set %s to %d", describe(live), replicas, u.Consent.Field, replicas)
	case g.leaving > 0 && g.own > 0 && g.own+g.leaving > replicas-u.want.maxUnavailable(replicas) && g.own <= u.want.maxUnavailable(replicas):
		return problem.Of(reasons.RollingOut, "The change waits until a group of %s has terminated, so that another one keeps serving", describe(live))
	}
	return nil
}

// passStranded lets a LeaderWorkerSet's rollout go on in spite of groups that were unready anyway, or says why it cannot.
func (e *engine) passStranded(u *unit) {
	want, isSet := u.want.(groupSet)
	p := u.progress
	if !isSet || u.live == nil || p == nil || u.changes || u.finished || u.blocked != nil {
		return
	}
	g := u.groups()
	if why := e.oldGroupRejected(u); why != nil {
		u.blocked = why
	} else if g.stranded == 0 || u.OwnStrategy || p.Floor != nil {
		u.blocked = e.outOfOrder(u, g)
	} else if g.extra > 0 {
		want.rolling().MaxUnavailable.IntVal = g.stranded
	}
	if p.Stuck && u.blocked == nil {
		p.Since = e.now()
	}
	p.Stuck = u.blocked != nil
}

// outOfOrder returns why a LeaderWorkerSet does not get to the groups that it could replace, or nil.
func (e *engine) outOfOrder(u *unit, g groups) *problem.Problem {
	replicas, serving := u.replicas(), g.own+g.extra
	// No old group should go for new pods that fail.
	failing := u.shortage == nil && u.state(e.Rejections).Problem != nil
	switch {
	case g.leaving > 0, slices.ContainsFunc(u.newPods(), starting), failing:
	case u.shortage == nil && g.stranded > 0 && serving <= replicas-u.want.maxUnavailable(replicas):
		return e.stalls(u, "%s replaces no further group while one with a lower index is not ready. If that lasts, fix that group or set %s to %d",
			describe(u.want), u.Consent.Field, replicas-serving+1)
	case u.shortage != nil && u.progress.Yielding && !e.plan.Replacing && serving >= u.progress.Ready && serving < replicas && u.state(nil).OldPods:
		return e.stalls(u, "%s replaces no further group while a new one has no room. Add capacity, or lower the replicas: %s",
			describe(u.want), u.shortage.cause)
	}
	return nil
}
