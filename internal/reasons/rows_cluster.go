package reasons

var clusterRows = []Entry{
	{"InvalidConfigMap", "both", "[`inferenceservice-config`](configuration.md) has been deleted, or a key that this service needs is invalid or missing, or so is the CA bundle that it names", "Ask the cluster's operator to correct it"},
	{"CRDNotInstalled", "both", "The service needs Gateway API, a [policy for its gateway](routing.md#policies), InferencePool, LeaderWorkerSet, KEDA, the OpenTelemetry operator or the device API. Without a pool, the route leads to the workload Service", "Install it. The controllers notice within seconds, with no restart"},
	{"NameConflict", "both", "An object that belongs to someone else has a name that the service needs. That object is not changed", "Delete it, or rename the service. The controller retries every 20 s"},
	{"ChildRejected", "both", "The API server, an admission policy or a webhook rejected one of the service's objects, or writing it has failed for 10 s, or something else keeps deleting it", "Act on the answer that the message quotes. The controller retries every 20 s"},
	{"ReconcileFailed", "both", "Requests to the API server have failed for 10 s, or a kind that the service uses cannot be listed. A service that already runs its spec keeps its `Ready`, and has only the notice `ReconcileFailing`, `RouterReconcileFailing` or `PoolReconcileFailing`", "Act on the error that the message quotes. The controller keeps retrying"},
	{TooLarge, "both", "An object that the service names or owns is over a [size limit](limits.md)", "Make it smaller, or delete it"},
	{"OutOfScope", "LLM", "The service names something in a namespace that is not watched", "Move it, or add the namespace to `watchNamespaces`"},
}

var contestRows = []Entry{
	{"FinalizerPending", "`ReconcileFailing`, `RouterReconcileFailing`, `PoolReconcileFailing`", "One of the service's objects was deleted more than 10 s ago, and a finalizer still keeps it. Until it is gone, it is neither updated nor created again, and a workload keeps its pods", "Check the controller that added the finalizer, or remove the finalizer"},
	{"ChangedByOthers", "`FieldsContested`, `RouterFieldsContested`, `PoolFieldsContested`", "A webhook or another operator [keeps changing](operations.md#when-others-change-a-services-objects) the fields that the message names, so they are left as they are", "Stop it, or put the same value in the service"},
}

var takeoverRows = []Entry{
	{"KServeRunning", "both", "KServe's controller for this kind is renewing its Lease", "[Stop KServe](moving-from-kserve.md#5-stop-kserve)"},
	{"ForeignCRD", "both", "The kind's CRD is missing, or is not Quartet's", "[Apply the chart's CRDs](moving-from-kserve.md#6-apply-quartets-crds)"},
	{"KServeWebhook", "both", "KServe's webhook is installed, and will reject requests once KServe stops", "[Delete it](moving-from-kserve.md#5-stop-kserve) when you stop KServe"},
	{"StorageMigration", "LLM", "Objects may still be stored as v1alpha1", "[Rewrite them](moving-from-kserve.md#4-finish-storage-migration) while KServe is running"},
}
