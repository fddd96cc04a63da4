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
	TooLarge                   = "TooLarge"
	UnsupportedDeploymentMode  = "UnsupportedDeploymentMode"
	InvalidHost                = "InvalidHost"
	TooManyMembers             = "TooManyMembers"
	InvalidSchedulerConfig     = "InvalidSchedulerConfig"
	UpdateHeld                 = "UpdateHeld"
	NoEffect                   = "NoEffect"
	RuntimeBreaksRules         = "RuntimeBreaksRules"
)

const specSection, podSection = "spec", "pods"

// Table lists every reason once. After a change, run `go test ./test/docs -update`, which rewrites
// docs/troubleshooting.md and the Argo CD rule.
var Table = []Section{
	{"waiting", Waiting, append(waitingRows, cacheWaitingRows...)},
	{specSection, Failed, specRows},
	{"cluster", Failed, clusterRows},
	{podSection, Failed, append(podRows, cacheRows...)},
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
