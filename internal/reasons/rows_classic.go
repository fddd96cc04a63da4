package reasons

// InputMissing is the reason of a notice that something which running pods were made from no longer exists.
const InputMissing = "InputMissing"

var notRunningRows = []Entry{
	{Stopped, "both", "The annotation `serving.kserve.io/stop` is `\"true\"`", "Remove the annotation `serving.kserve.io/stop`"},
	{UnsupportedDeploymentMode, "ISVC", "Knative or ModelMesh runs the service, or an earlier release left it alone. It has the condition `Unmanaged`. Quartet does not change its objects, even on a stop, nor a `Ready` that ModelMesh wrote", "For Knative's mode, [have it scaled on requests](scaling.md#an-inferenceservice). Otherwise set `serving.kserve.io/deploymentMode: Standard`. If `status.deploymentMode` is set, delete the service and create it again"},
}

var classicRows = []Entry{
	{NewReplicaSetAvailable, "A component's, True", "The component's Deployment has finished its rollout", "None needed"},
	{MinimumReplicasAvailable, "A component's, True", "The component has a ready pod", "None needed"},
	{InputMissing, "`InputMissing`, on either kind", "A runtime, config, storage container or credential that the running pods were made from no longer exists, or cannot be used. The pods stay as they are", "Restore it. If it is gone for good, [release the update](upgrading.md#when-an-input-goes-missing)"},
	{RuntimeBreaksRules, "`RuntimeWarning`", "A runtime for this format is invalid and was skipped, or has the same priority as the chosen one", "Fix the runtime"},
	{"NoModelPuller", "`MultiModelUnsupported`", "The predictor has no storage, so KServe would load TrainedModels into it. Quartet does not", "Set `storageUri`, unless the server fetches its own model"},
	{"CanariesNotReady", "`CanaryPredictorReady`, False", "A canary has no available pod, and so gets no traffic", "The message gives the cause for each canary"},
	{"AllCanariesReady", "`CanaryPredictorReady`", "Every canary has a ready pod", "None needed"},
	{"ModelLoadFailed", "None; it is in `modelStatus.lastFailureInfo`", "A download, an image pull or the server failed in the newest pod", "Look up the reason of `Ready` or `WorkloadDegraded`"},
}
