package reasons

import "slices"

// The reasons that code refers to by name. The others are declared by the one package that reports them.
const (
	WaitingForController       = "WaitingForController"
	Progressing                = "Progressing"
	MinimumReplicasUnavailable = "MinimumReplicasUnavailable"
	HPAProgressing             = "HPAProgressing"
	ScaledObjectProgressing    = "ScaledObjectProgressing"
	HTTPRoutesNotReady         = "HTTPRoutesNotReady"
	WaitingForGateway          = "WaitingForGateway"
	ModelDownloadFailed        = "ModelDownloadFailed"
	ImagePullFailed            = "ImagePullFailed"
	ContainerConfigError       = "ContainerConfigError"
	CrashLoop                  = "CrashLoop"
	KilledWhileLoading         = "KilledWhileLoading"
	OutOfMemory                = "OutOfMemory"
	Unschedulable              = "Unschedulable"
	PodRejected                = "PodRejected"
	QuotaExceeded              = "QuotaExceeded"
	PodsRefused                = "PodsRefused"
	ProgressDeadlineExceeded   = "ProgressDeadlineExceeded"
	SchedulingGated            = "SchedulingGated"
	RolloutPaused              = "RolloutPaused"
	AutoscalerInactive         = "AutoscalerInactive"
	SecretNotFound             = "SecretNotFound"
	ServiceAccountNotFound     = "ServiceAccountNotFound"
	HTTPRouteRejected          = "HTTPRouteRejected"
	RefsInvalid                = "RefsInvalid"
	GatewaysNotReady           = "GatewaysNotReady"
	InferencePoolNotReady      = "InferencePoolNotReady"
	InferencePoolsUnsupported  = "InferencePoolsUnsupported"
	InferencePoolFetchError    = "InferencePoolFetchError"
	Stopped                    = "Stopped"
	NewReplicaSetAvailable     = "NewReplicaSetAvailable"
	MinimumReplicasAvailable   = "MinimumReplicasAvailable"
	NotHonoured                = "NotHonoured"
)

// Table lists every reason once. After a change, run `go test ./test/docs -update`, which rewrites
// docs/troubleshooting.md and the Argo CD rule.
var Table = []Section{
	{"waiting", Waiting, append(waitingRows, cacheWaitingRows...)},
	{"spec", Failed, specRows},
	{"cluster", Failed, clusterRows},
	{"pods", Failed, append(podRows, cacheRows...)},
	{"routes", Failed, routeRows},
	{"not-running", NotRunning, notRunningRows},
	{"notices", Notice, slices.Concat(noticeRows, contestRows, cacheNoticeRows)},
	{"scaling", Notice, scalingRows},
	{"classic", Notice, classicRows},
	{"router", Notice, routerRows},
	{"migration", Notice, migrationRows},
	{"configs", Notice, configRows},
	{"takeover", Failed, takeoverRows},
}

// InSpec reports whether a reason is one of those that say that the spec cannot work.
func InSpec(reason string) bool {
	return slices.ContainsFunc(Table, func(section Section) bool {
		return section.Name == "spec" && slices.ContainsFunc(section.Entries, func(e Entry) bool { return e.Reason == reason })
	})
}
