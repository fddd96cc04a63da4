package workload

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

var leaderWorkerSets = children.Define(&lwsv1.LeaderWorkerSet{}, children.Rules[*lwsv1.LeaderWorkerSet]{
	Optional: true,
	Default:  func(want *lwsv1.LeaderWorkerSet) { want.Spec.Replicas = cmp.Or(want.Spec.Replicas, ptr.To[int32](1)) },
	Keep: func(live, want *lwsv1.LeaderWorkerSet) {
		want.Spec.Replicas = cmp.Or(want.Spec.Replicas, live.Spec.Replicas)
		// It is part of a group's revision: setting it on an inherited set would restart the pods.
		want.Spec.NetworkConfig = live.Spec.NetworkConfig.DeepCopy()
		// A partition is how a person pauses a rollout.
		if rolling := live.Spec.RolloutStrategy.RollingUpdateConfiguration; rolling != nil && rolling.Partition != nil {
			want.Spec.RolloutStrategy.RollingUpdateConfiguration.Partition = rolling.Partition
		}
	},
	Replace: func(live, want *lwsv1.LeaderWorkerSet) bool {
		return !equality.Semantic.DeepEqual(subGroupSize(live), subGroupSize(want))
	},
	Admitted: func(stored *lwsv1.LeaderWorkerSet) { pin.Confirm(stored, rolling.GroupTemplates(stored)) },
})

func subGroupSize(set *lwsv1.LeaderWorkerSet) *int32 {
	return ptr.Deref(set.Spec.LeaderWorkerTemplate.SubGroupPolicy, lwsv1.SubGroupPolicy{}).SubGroupSize
}

func (r renderer) leaderWorkerSet(s side, templates pin.Templates, in pin.Inputs) (planned, error) {
	want := &lwsv1.LeaderWorkerSet{
		ObjectMeta: r.workloadMeta(s, r.identity(s.component, "")),
		Spec: lwsv1.LeaderWorkerSetSpec{
			StartupPolicy: lwsv1.LeaderCreatedStartupPolicy,
			NetworkConfig: &lwsv1.NetworkConfig{SubdomainPolicy: ptr.To(lwsv1.SubdomainShared)},
			LeaderWorkerTemplate: lwsv1.LeaderWorkerTemplate{
				Size: ptr.To(llm.GroupSize(s.Parallelism)), RestartPolicy: lwsv1.RecreateGroupOnPodRestart,
			},
		},
	}
	group := &want.Spec.LeaderWorkerTemplate
	if s.prefill && s.Parallelism != nil && s.Parallelism.Data != nil {
		group.SubGroupPolicy = &lwsv1.SubGroupPolicy{Type: ptr.To(lwsv1.SubGroupPolicyTypeLeaderWorker), SubGroupSize: group.Size}
	}

	var running *pin.Workload
	live := children.Get[lwsv1.LeaderWorkerSet](r.Children, want.Name)
	if live != nil {
		state := health.LeaderWorkerSet(live, r.podsOf(s.variant), nil)
		running = &pin.Workload{
			Annotations: live.Annotations, Templates: rolling.GroupTemplates(live),
			Settled: state.Current, Served: state.Served, Idle: state.ScaledToZero,
		}
	}
	want.Spec.Replicas = replicas(s, live != nil)
	want.Spec.RolloutStrategy = lwsv1.RolloutStrategy{Type: lwsv1.RollingUpdateStrategyType, RollingUpdateConfiguration: groupRollout(s, fewestGroups(s, want, live))}
	outcome := pin.Resolve(want, templates, running, in)
	group.LeaderTemplate = outcome.Templates[rolling.LeaderRole]
	if worker := outcome.Templates[rolling.WorkerRole]; worker != nil {
		group.WorkerTemplate = *worker
	}
	if len(outcome.Pending) > 0 || in.Blocked {
		// The size is written into the pinned flags, and changing it restarts every group.
		held := live.Spec.LeaderWorkerTemplate.DeepCopy()
		group.Size, group.SubGroupPolicy = held.Size, held.SubGroupPolicy
	}
	if _, set := want.Annotations[lwsv1.SubGroupExclusiveKeyAnnotationKey]; set && group.SubGroupPolicy == nil {
		// The webhook would reject the set.
		delete(want.Annotations, lwsv1.SubGroupExclusiveKeyAnnotationKey)
		r.ignore("annotation %s has no effect on spec.%s, since only a data-parallel prefill has subgroups", lwsv1.SubGroupExclusiveKeyAnnotationKey, s.field("worker"))
	}
	return planned{side: s, object: want, Outcome: outcome}, rejectResize(s, live, want)
}

// rejectResize holds the CRD's rule for a size that comes from a config, which the CRD cannot see.
// While the pin stays as it is, nobody has asked for anything, and a different size is drift.
func rejectResize(s side, live, want *lwsv1.LeaderWorkerSet) error {
	if live == nil || pin.Inherited(live) || live.Annotations[pin.RecordAnnotation] == want.Annotations[pin.RecordAnnotation] {
		return nil
	}
	from, to := ptr.Deref(live.Spec.LeaderWorkerTemplate.Size, 1), ptr.Deref(want.Spec.LeaderWorkerTemplate.Size, 1)
	if from == to {
		return nil
	}
	return problem.New(llm.InvalidRenderedConfig,
		"spec.%s, merged with its configs, changes the size of a group from %d to %d pods; undo that, or stop and resume the service", s.field("parallelism"), from, to)
}

// fewestGroups is the lowest count other than zero with which the set may be written. Live may be nil.
func fewestGroups(s side, want, live *lwsv1.LeaderWorkerSet) int32 {
	count := want.Spec.Replicas
	switch {
	case s.Scaling != nil && s.Scaling.Requests != nil:
		count = s.Scaling.MinReplicas
	case count == nil && live != nil:
		count = live.Spec.Replicas
	}
	return max(ptr.Deref(count, 1), 1)
}

func groupRollout(s side, groups int32) *lwsv1.RollingUpdateConfiguration {
	one, own := intstr.FromInt32(1), ptr.Deref(s.RolloutStrategy, v1alpha2.RolloutStrategy{})
	rolling := &lwsv1.RollingUpdateConfiguration{
		Partition: ptr.To[int32](0), MaxUnavailable: ptr.Deref(own.MaxUnavailable, one), MaxSurge: ptr.Deref(own.MaxSurge, intstr.IntOrString{}),
	}
	// The webhook rejects a percentage that rounds down to no group, unless there is a surge. This is what a Deployment does then.
	switch {
	case health.Scaled(&rolling.MaxUnavailable, groups, false) > 0, health.Scaled(&rolling.MaxSurge, groups, true) > 0:
	case own.MaxSurge == nil:
		rolling.MaxSurge = one
	default:
		rolling.MaxUnavailable = one
	}
	return rolling
}
