package reasons

var waitingRows = []Entry{
	{WaitingForController, "LLM", "The controller that the message names has not reported on the service", "Check that it is enabled and running"},
	{Progressing, "both", "A workload has no ready pod, or has not reported on its new spec. On a route or a pool: it is being created, or waits up to 10 s for pool-migrator", "Look at the pods, and at the other conditions"},
	{RollingOut, "both, in `RolledOut`", "Some pods do not run the present spec yet. The message says if an image is being pulled first, or if a new pod waits for room", "Wait, or see [Changing a running model](rollouts.md)"},
	{MinimumReplicasUnavailable, "both", "No pod is ready, and none shows an error", "Read the server's log, and check its readiness probe"},
	{SchedulingGated, "both", "A scheduling gate holds a pod, as Kueue's does until there is quota", "Look at the controller that owns the gate in the message"},
	{"NewReplicaSetCreated", "ISVC", "A Deployment has begun a rollout, and has not said yet whether it is available", "Look at the pods"},
	{"FoundNewReplicaSet", "ISVC", "A Deployment has gone back to an earlier template, and has not said yet whether it is available", "Look at the pods"},
	{"ReplicaSetUpdated", "ISVC", "A Deployment is rolling out, and has not said yet whether it is available", "Look at the pods"},
	{HPAProgressing, "LLM", "The HorizontalPodAutoscaler has not reported", "Check that its metric is served"},
	{ScaledObjectProgressing, "LLM", "The ScaledObject has not reported", "Check that KEDA is running"},
	{HTTPRoutesNotReady, "LLM", "A gateway has not reported on the route, or has not resolved the workload Service or the pool yet", "Check that the gateway's controller is running, and look at `InferencePoolReady`"},
	{WaitingForGateway, "LLM", "A gateway has not reported on the pool that the route names, or does not find it. Or it rejects v1alpha2, and pool-migrator is about to move the route to v1", "Turn on the gateway's inference extension, or set `ingress.trustResolvedRoute`. Check that pool-migrator is running"},
	{"ParentStatusNotAvailable", "ISVC", "The Gateway has not reported on a route's current spec", "Check that the Gateway exists and that its controller is running"},
	{"<Component> ingress not created", "ISVC", "The Ingress waits for the `Predictor`, `Transformer` or `Explainer`. An Ingress that already exists is not changed", "See that component's condition"},
	{"<Component> Deployment NotReady", "ISVC", "An HTTPRoute waits for that component. `InferenceService` stands for the service's own route", "See that component's condition"},
}

var specRows = []Entry{
	{"InvalidSpec", "both", "A field, URI or annotation is misspelt or malformed, contradicts another, or exceeds a limit. On a route: no rule is left, or the rules and adapters exceed Gateway API's limits. On a scheduler: a container has no image, the tokenizer has no port `render-http`, or the Service's name is taken. A config's own `Ready` can have this reason too", "Correct the field that the message names"},
	{"ConfigNotFound", "LLM", "A config that `baseRefs` names does not exist", "Create it, or correct the name"},
	{"CombineBaseError", "LLM", "A template does not render, an adapter cannot be fetched, or the ConfigMap or key in `scheduler.config.ref` is missing", "Correct the field that the message names"},
	{"InvalidRenderedConfig", "LLM", "The spec is invalid once it is merged with its configs", "Look at the service and its configs together"},
	{InvalidSchedulerConfig, "LLM", "The plugin config does not parse or is too long, its flag has no value, the version annotation is not a version, or a removed flag is used with `--config-file`", "Correct the field that the message names"},
	{"NoSupportingRuntime", "ISVC", "No runtime supports the format, version and protocol, or the named runtime does not. An unset protocol [usually](runtimes.md#selection) counts as `v1`", "Correct `modelFormat`, set `protocolVersion`, or add a runtime"},
	{"RuntimeNotRecognized", "ISVC", "The runtime that `model.runtime` names does not exist", "Create it, or correct the name"},
	{"RuntimeDisabled", "ISVC", "The runtime that `model.runtime` names has `disabled: true`", "Enable it, or name another"},
	{"InvalidPredictorSpec", "ISVC", "The runtime breaks a [rule](runtimes.md#rules), has no `kserve-container`, or has a placeholder that does not render", "Fix the runtime"},
	{"InvalidWorkerSpecNotSet", "ISVC", "The predictor has `workerSpec` and its runtime has none", "Name a multi-node runtime"},
	{"InvalidGPUAllocation", "ISVC", "The head and the workers request fewer GPUs than the parallel sizes need", "Raise the head's request, or leave it out"},
	{SecretNotFound, "both", "A Secret that the pods need, or that their ServiceAccount lists, does not exist", "Create it, or correct the name"},
	{ServiceAccountNotFound, "both", "The pods' ServiceAccount does not exist. Only `default` may be missing", "Create it, or correct the name"},
	{"StorageContainerNotFound", "ISVC", "The ClusterStorageContainer that `storageContainerName` names does not exist", "Create it, or correct the name"},
	{"InvalidCredentials", "both", "A Secret has a malformed `storage` entry, `https-host` or CA setting, or the Secret that the service names has no key that a download can use", "Correct the key that the message names"},
}

var podRows = []Entry{
	{ModelDownloadFailed, "both", "The storage initializer failed, or the model does not fit on the disk. The message says which", "Correct the URI or the [credentials](storage.md#credentials), or [give the download more disk space](storage.md#downloads). If a key was wrong, correcting the Secret is enough: Kubernetes retries, with pauses of up to five minutes"},
	{ImagePullFailed, "both", "An image cannot be pulled", "Correct its name, or `imagePullSecrets`"},
	{ContainerConfigError, "both", "A container cannot be created, or a volume cannot be mounted, often because a Secret, a ConfigMap or one of their keys is missing", "Create the object or key that the message names"},
	{CrashLoop, "both", "A container keeps exiting. The message has the end of its log", "Read its log"},
	{KilledWhileLoading, "both", "The kubelet killed a container that was not ready within the time that its startup probe allows, or its liveness probe if it has no startup probe", "If its log shows progress, raise `startupProbe.failureThreshold`. In a LeaderWorkerSet, also check that the group's other pods have started"},
	{OutOfMemory, "both", "A container was killed at its memory limit", "Raise `resources.limits.memory`"},
	{Unschedulable, "both", "No node has room for a pod, for example because no GPU is free. Or a claim that the pod mounts is missing or not bound", "Add capacity, request less, or fix the claim"},
	{PodRejected, "both", "A node rejected or evicted a pod", "Act on the node's message"},
	{QuotaExceeded, "both", "The pods would exceed a ResourceQuota", "Raise the quota, or request less"},
	{PodsRefused, "both", "An admission policy rejects the pods, or a LeaderWorkerSet's name is too long for their labels", "Change the field that the message names. For capabilities and users, see [Pod Security](llminferenceservice.md#pod-security)"},
	{RolloutBlocked, "both, in `RolledOut`", "A new pod has no room or a [multi-node model](rollouts.md#multi-node-models) cannot replace its next group, and Quartet may not stop an old pod first. The old pods go on serving", "Add capacity, or [set the field](rollouts.md#when-there-is-no-room) that the message names, if it names one"},
	{RolledBack, "both, in `RolledOut`", "The new pods failed after an old one had been stopped, so the last pods that served [were restored](rollouts.md#when-the-new-pods-fail). The spec is unchanged", "Fix the cause in the message, or undo the edit"},
	{RolloutPaused, "both", "Someone paused the Deployment, or set a partition on the LeaderWorkerSet, so its pods are not updated", "Run `kubectl rollout resume` on the Deployment, or set the partition to 0"},
	{AutoscalerInactive, "both", "Someone scaled the workload to zero, and a HorizontalPodAutoscaler does not scale up from there", "Scale the workload to one replica. To run no pods, stop the service"},
	{ProgressDeadlineExceeded, "both", "A workload's new pods did not become ready before its progress deadline. For a model, the deadline is ten minutes more than its probes allow", "Read the newest pods' logs and events"},
}

var noticeRows = []Entry{
	{RolloutComplete, "`RolledOut`, True", "Every pod runs the present spec", "None needed"},
	{UpdateHeld, "`UpdatePending`, which for an LLM service sums up `WorkloadUpdatePending` and `SchedulerUpdatePending`", "A change that you did not make would restart the pods. The message lists the fields", "[Release it](upgrading.md#release-one-service) when a restart suits you"},
	{NoEffect, "`FieldsIgnored`", "The settings in the message have no effect on this service", "Remove them, or follow the message"},
	{"ImageVolumeUnsupported", "`OciImageVolumeCompatible`, False", "Kubernetes before 1.31 has no image volumes", "Upgrade to 1.35, or use [modelcars](storage.md#oci-images)"},
	{"ImageVolumeSubPathUnsupported", "`OciImageVolumeCompatible`, False", "Kubernetes before 1.33 cannot mount a directory of an image volume", "Upgrade to 1.35, or use modelcars"},
	{"ImageVolumeAlpha", "`OciImageVolumeCompatible`, False", "Kubernetes 1.33 and 1.34 need the feature gate `ImageVolume`. The condition goes once a pod is ready", "Turn the gate on, upgrade, or use modelcars"},
}

var configRows = []Entry{
	{"InUse", "`ConfigInUse`", "The services in `status.referencedBy` use the config", "None needed"},
	{"NotInUse", "`ConfigInUse`, False", "No service uses the config", "None needed"},
	{"DeletionBlocked", "`ConfigInUse`", "The config is being deleted, and services still use it", "Remove it from their `baseRefs`, or delete them"},
}
