// Package llmstatus is the agreement between the three controllers that write an
// LLMInferenceService's status: who owns what, and how Ready follows from it.
package llmstatus

import (
	"maps"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/names"
)

// Status is an LLMInferenceService's status.
type Status = v1alpha2.LLMInferenceServiceStatus

// workload-controller's conditions.
const (
	PresetsCombined = "PresetsCombined"
	// RouterRequested is present while the merged spec asks for anything of router-controller.
	RouterRequested            = "RouterRequested"
	MainWorkloadReady          = "MainWorkloadReady"
	WorkerWorkloadReady        = "WorkerWorkloadReady"
	PrefillWorkloadReady       = "PrefillWorkloadReady"
	PrefillWorkerWorkloadReady = "PrefillWorkerWorkloadReady"
	ScalingReady               = "ScalingReady"
	PrefillScalingReady        = "PrefillScalingReady"
	// WorkloadDegraded is present while the model serves although some of its pods fail.
	WorkloadDegraded = "WorkloadDegraded"
	// WorkloadRolledOut is True when every model pod runs the present spec.
	WorkloadRolledOut     = "WorkloadRolledOut"
	WorkloadUpdatePending = "WorkloadUpdatePending"
	FieldsIgnored         = "FieldsIgnored"
	ConfigMapInvalid      = "ConfigMapInvalid"
	// InputMissing is present while something that the running model pods were made from is missing or invalid.
	InputMissing             = "InputMissing"
	OciImageVolumeCompatible = "OciImageVolumeCompatible"
)

// router-controller's conditions.
const (
	GatewaysReady          = "GatewaysReady"
	HTTPRoutesReady        = "HTTPRoutesReady"
	IngressesReady         = "IngressesReady"
	InferencePoolReady     = "InferencePoolReady"
	SchedulerWorkloadReady = "SchedulerWorkloadReady"
	TokenizerReady         = "TokenizerReady"
	GroupReady             = "GroupReady"
	GroupDegraded          = "GroupDegraded"
	SchedulerUpdatePending = "SchedulerUpdatePending"
	RouterFieldsIgnored    = "RouterFieldsIgnored"
	ModelNameCollision     = "ModelNameCollision"
	// RouterInputMissing is present while routes, a pool or a scheduler stay as they are for lack of an input.
	RouterInputMissing = "RouterInputMissing"
	// SchedulerDegraded is present while the picker or the tokenizer serves although some of its pods fail.
	SchedulerDegraded = "SchedulerDegraded"
	// SchedulerRolledOut is present, and False, until the pods of the picker and the tokenizer run the present spec.
	SchedulerRolledOut = "SchedulerRolledOut"
)

// pool-migrator's conditions.
const (
	// PoolMirrored is True while routes may name the v1alpha2 pool, and Unknown while it is being retired.
	PoolMirrored = "PoolMirrored"
	// PoolMigrated is absent until the service is to use the v1 pool, and True ever after.
	PoolMigrated = "PoolMigrated"
	// PoolMigrationBlocked is present while the migration needs a person.
	PoolMigrationBlocked = "PoolMigrationBlocked"
)

// The summaries, which nobody reports: every write derives them. See Summarize.
const (
	WorkloadsReady = "WorkloadsReady"
	RouterReady    = "RouterReady"
	UpdatePending  = "UpdatePending"
	RolledOut      = "RolledOut"
)

// Keys of status.annotations.
const (
	// RouterKeys starts router-controller's keys. All others are workload-controller's.
	RouterKeys = names.Prefix + "router-"
	// PoolKey is router-controller's record that the route reached the v1 pool. Writer.RecordPoolV1 sets
	// it, and no report removes it.
	PoolKey = RouterKeys + "pool"
	// SchemeKey is http or https: what the model pods speak, which may lag behind the ConfigMap.
	SchemeKey = names.Prefix + "scheme"
)

// The readiness conditions under each summary, in the order in which a failure is preferred.
var (
	WorkloadLeaves = []string{MainWorkloadReady, WorkerWorkloadReady, PrefillWorkloadReady, PrefillWorkerWorkloadReady, ScalingReady, PrefillScalingReady}
	RouterLeaves   = []string{GatewaysReady, HTTPRoutesReady, IngressesReady, InferencePoolReady, SchedulerWorkloadReady, TokenizerReady}
)

// Owner is one controller's part of the status.
type Owner struct {
	Name       string
	Conditions []string
	// copyFields copies the owner's other fields.
	copyFields func(to, from *Status)
}

// The owners.
var (
	Workload = Owner{
		Name: "workload-controller",
		Conditions: append([]string{
			reasons.AsleepCondition, reasons.ScalingDegradedCondition, reasons.ModelCacheLimitedCondition,
			PresetsCombined, RouterRequested, WorkloadDegraded, WorkloadRolledOut, WorkloadUpdatePending, FieldsIgnored, ConfigMapInvalid, InputMissing, OciImageVolumeCompatible,
		}, WorkloadLeaves...),
		copyFields: func(to, from *Status) {
			to.AppliedConfigs, to.Replicas, to.Selector = from.AppliedConfigs, from.Replicas, from.Selector
			to.Workloads = joinWorkloads(from.Workloads, to.Workloads)
			to.Annotations = joinAnnotations(from.Annotations, to.Annotations)
		},
	}
	Router = Owner{
		Name: "router-controller",
		Conditions: append([]string{
			GroupReady, GroupDegraded, SchedulerDegraded, SchedulerRolledOut, SchedulerUpdatePending, RouterFieldsIgnored, RouterInputMissing, ModelNameCollision,
		}, RouterLeaves...),
		copyFields: func(to, from *Status) {
			to.URL, to.Addresses, to.Router = from.URL, from.Addresses, from.Router
			to.Workloads = joinWorkloads(to.Workloads, from.Workloads)
			recorded := to.Annotations[PoolKey]
			to.Annotations = joinAnnotations(to.Annotations, from.Annotations)
			if recorded != "" {
				to.Annotations[PoolKey] = recorded
			}
		},
	}
	Migrator = Owner{
		Name:       "pool-migrator",
		Conditions: []string{PoolMirrored, PoolMigrated, PoolMigrationBlocked},
		copyFields: func(_, _ *Status) {},
	}
)

func joinWorkloads(workload, router *v1alpha2.WorkloadStatus) *v1alpha2.WorkloadStatus {
	var none v1alpha2.WorkloadStatus
	joined := ptr.Deref(workload, none)
	joined.Scheduler = ptr.Deref(router, none).Scheduler
	if joined == none {
		return nil
	}
	return &joined
}

func joinAnnotations(workload, router map[string]string) map[string]string {
	joined := map[string]string{}
	maps.Copy(joined, workload)
	maps.DeleteFunc(joined, func(key, _ string) bool { return strings.HasPrefix(key, RouterKeys) })
	for key, value := range router {
		if strings.HasPrefix(key, RouterKeys) {
			joined[key] = value
		}
	}
	return joined
}
