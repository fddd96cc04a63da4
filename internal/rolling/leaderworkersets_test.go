package rolling

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
)

// This file simulates a LeaderWorkerSet whose groups have one pod; test/e2e runs the real one. Unlike a Deployment, it
// numbers its groups, surges by adding numbers, and replaces from the highest number down, whichever of them serve.

// leaders is the StatefulSet of a LeaderWorkerSet. A replicaSet of at most one pod stands for each number and template.
type leaders struct {
	replicas, partition int32
	// sizedFor is the set's replicas when it was last reconciled.
	sizedFor int32
	// The groups from the partition on get updated. A missing one below it gets settled.
	updated, settled replicaSet
}

func (c *cluster) rollGroups(s groupSet) {
	template := newReplicaSet(s)
	sts := c.leaders[s.UID]
	switch {
	case sts == nil:
		sts = &leaders{replicas: replicasOf(s), updated: *template, settled: *template}
		c.leaders[s.UID] = sts
	case sts.updated.hash != template.hash:
		sts.updated, sts.partition = *template, min(replicasOf(s), sts.replicas)
		sts.replicas = withSurge(s, replicasOf(s))
	case sts.partition == 0 && sts.replicas == replicasOf(s), sts.replicas < replicasOf(s):
		sts.replicas = replicasOf(s)
	default:
		c.advance(s, sts)
	}
	sts.sizedFor = replicasOf(s)
	c.syncLeaders(s, sts)
}

// withSurge is the number of groups while so many of the wanted ones are not yet updated and ready.
func withSurge(s groupSet, pending int32) int32 {
	replicas := replicasOf(s)
	if surge := min(surgeOf(s), replicas); pending > surge {
		return replicas + surge
	}
	return replicas + max(pending-s.maxUnavailable(replicas), 0)
}

// group reports on the pod with a number, which counts as ready even while it terminates.
func (c *cluster) group(s groupSet, index int32) (exists, ready, updated bool) {
	for _, set := range c.sets {
		if set.owner == s.UID && set.index == index && len(set.pods) > 0 {
			return true, health.PodCondition(&set.pods[0].Pod, corev1.PodReady).Status == corev1.ConditionTrue, set.hash == c.leaders[s.UID].updated.hash
		}
	}
	return false, false, false
}

// available does not count the extra groups.
func (c *cluster) available(s groupSet) bool {
	for i := range replicasOf(s) {
		if _, ready, updated := c.group(s, i); !ready || !updated {
			return false
		}
	}
	return true
}

// advance lowers the partition as far as the strategy allows, and gives back the surge.
func (c *cluster) advance(s groupSet, sts *leaders) {
	replicas := replicasOf(s)
	var serves, done []bool
	for i := range sts.replicas {
		_, ready, updated := c.group(s, i)
		serves, done = append(serves, ready), append(done, ready && updated)
	}
	falses := func(of []bool) int32 {
		return int32(len(slices.DeleteFunc(slices.Clone(of), func(b bool) bool { return b })))
	}
	next := sts.replicas
	for next > 0 && done[next-1] {
		next--
	}
	lowest := min(max(next-s.maxUnavailable(replicas)-(sts.replicas-replicas), 0), sts.replicas)
	partition := lowest + falses(serves[:lowest])
	for i := min(partition, sts.replicas-1); i >= lowest && (!serves[i] || done[i]); i-- {
		partition = i
	}
	if sts.sizedFor != replicas {
		partition = replicas + min(surgeOf(s), replicas)
	}
	sts.partition, sts.replicas = min(sts.partition, partition), withSurge(s, falses(done[:replicas]))
}

// syncLeaders does the StatefulSet controller's part.
func (c *cluster) syncLeaders(s groupSet, sts *leaders) {
	partition, outdated, settled := max(sts.partition, ptr.Deref(s.rolling().Partition, 0)), int32(-1), true
	for i := sts.replicas - 1; i >= 0 && settled; i-- {
		exists, ready, updated := c.group(s, i)
		if settled = ready && updated; exists && !updated && i >= partition {
			outdated = i
		}
	}
	if settled {
		sts.settled = sts.updated
	}
	// A group is replaced at its first restart.
	stays := func(pod *simPod) bool {
		return len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].RestartCount == 0
	}
	for _, set := range c.sets {
		if set.owner == s.UID && (set.index >= sts.replicas || set.count(stays) == 0) {
			set.replicas, set.rejection = 0, ""
		}
	}
	for i := range sts.replicas {
		if exists, _, _ := c.group(s, i); exists {
			continue
		}
		set := c.startGroup(s.Name, map[bool]replicaSet{true: sts.updated, false: sts.settled}[i >= partition], i)
		if c.scale(set); set.rejection != "" {
			// The controller gives up at the first pod that it cannot create.
			return
		}
	}
	for _, set := range c.sets {
		if set.owner == s.UID && set.index == outdated {
			set.replicas = 0
		}
	}
}

func (c *cluster) startGroup(name string, of replicaSet, index int32) *replicaSet {
	i := slices.IndexFunc(c.sets, func(set *replicaSet) bool { return set.owner == of.owner && set.hash == of.hash && set.index == index })
	if i < 0 {
		of.index, of.template.Labels = index, labels.Merge(of.template.Labels, labels.Set{lwsv1.GroupIndexLabelKey: strconv.Itoa(int(index))})
		of.template.Name = fmt.Sprintf("%s-%d", name, index)
		i, c.sets = len(c.sets), append(c.sets, &of)
	}
	c.sets[i].replicas = 1
	return c.sets[i]
}
