package reasons

import (
	"slices"

	"github.com/quartet-serving/quartet/shared/problem"
)

// This file says what else, beside its class, follows from a reason.

// InSpec reports whether a reason is one of those that say that the spec cannot work.
func InSpec(reason string) bool { return sections[reason] == specSection }

// blocking are the reasons outside the spec's section for which Quartet leaves a service, or a part of it, as it is.
var blocking = []string{
	problem.InvalidConfigMap, problem.NameConflict, problem.CRDNotInstalled, problem.OutOfScope, TooLarge,
	UnsupportedDeploymentMode, InvalidHost, AddressInUse, RefsInvalid, TooManyMembers,
}

// Blocks reports whether Quartet does not act on a service that has this reason. `plan` lists it as a blocker.
func Blocks(reason string) bool { return InSpec(reason) || slices.Contains(blocking, reason) }

// unapplied are reported while the last good route or workload stays in place.
var unapplied = []string{problem.InvalidSpec, problem.ChildRejected, InvalidSchedulerConfig, RefsInvalid}

// EditNotApplied reports whether a reason says that the spec did not reach the children, which go on as they were.
func EditNotApplied(reason string) bool { return slices.Contains(unapplied, reason) }

// RoutingStays reports whether a reason on one of the routing conditions leaves the last good routes and picker in place.
func RoutingStays(reason string) bool { return EditNotApplied(reason) || InSpec(reason) }

// PodsFail reports whether a reason says that new pods fail, or cannot start until someone acts. A workload
// that a person has paused or scaled to zero does not fail.
func PodsFail(reason string) bool {
	return sections[reason] == podSection && reason != RolloutPaused && reason != AutoscalerInactive
}

// LacksRoom reports whether a reason says that a pod would start if another one stopped.
func LacksRoom(reason string) bool { return reason == Unschedulable || reason == QuotaExceeded }

// AwaitsNode reports whether a reason says that a pod has not been scheduled, so nothing is known of its containers.
func AwaitsNode(reason string) bool { return reason == Unschedulable || reason == SchedulingGated }
