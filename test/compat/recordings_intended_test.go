//go:build compat

package compat

import (
	"regexp"
	"strings"
)

// intendedDifferences is the one list of ways in which Quartet departs from the recordings.
var intendedDifferences = []intended{
	// Images and pods.
	{
		why:   "stock images have a release's tag, since latest would change a model's pods unasked",
		place: "*.image", kserve: `"kserve/*:latest" | "kserve/*:latest-gpu"`, quartet: `"kserve/*:v0.20.0" | "kserve/*:v0.20.0-gpu"`,
	},
	{
		why:   "the server's default pull policy follows from that tag",
		place: "*:storage-initializer].imagePullPolicy | *:agent].imagePullPolicy", kserve: `"Always"`, quartet: `"IfNotPresent"`,
	},
	{
		why:   "an LLM's initializer comes from the stock storage container, which names its pull policy",
		place: "LeaderWorkerSet/*:storage-initializer].imagePullPolicy", kserve: absent, quartet: `"IfNotPresent"`,
	},
	{
		why:   "a modelcar holds the model's files, so it must outlive the server's drain",
		place: "Deployment/*:modelcar].lifecycle", kserve: absent, quartet: `{"preStop":{"sleep":{"seconds":15}}}`,
	},
	{
		why:    "the containers that we add to a pod meet the restricted Pod Security Standard",
		place:  "*:storage-initializer].securityContext | *:modelcar-init].securityContext | *:modelcar].securityContext.* | *:llm-d-routing-sidecar].securityContext.seccompProfile",
		kserve: absent, quartet: `{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"runAsNonRoot":true,*"seccompProfile":{"type":"RuntimeDefault"}} | ` +
			`false | true | {"drop":["ALL"]} | {"type":"RuntimeDefault"}`,
	},
	{
		why:   "Kubernetes' own sleep hook needs no program in the image",
		place: "*:main].lifecycle.preStop.*", kserve: "*/bin/sleep* | " + absent, quartet: `{"seconds":15} | ` + absent,
	},
	{
		why:   "status quotes a crashed container's last words, which needs its log",
		place: "*].terminationMessagePolicy", kserve: `"File"`, quartet: `"FallbackToLogsOnError"`,
	},
	{
		why:   "scripts are our own; this one makes the same check",
		place: "*:modelcar-init].args", kserve: "*ls -A /models*", quartet: "*ls -A /models*exit 1*",
	},
	{
		why:   "a flag that is off leaves no empty word behind",
		place: "*.command", kserve: `["","",""] | ["","","",""]`, quartet: "[]",
	},
	{
		why:   "the mount point of an adapter on a claim must exist in the download volume, which the server mounts read-only",
		place: "*:storage-initializer].volumeMounts[/mnt/lora/*]", kserve: absent, quartet: `*"name":"kserve-provision-location","subPath":"lora/*`,
	},
	{
		why:   "new decode sidecars name the v1 pool wherever it is served",
		place: "*:llm-d-routing-sidecar].command", kserve: `["--pool-group=inference.networking.x-k8s.io"]`, quartet: `["--pool-group=inference.networking.k8s.io"]`,
	},

	// Model servers and downloads.
	{
		why:    "a large model gets an hour to load, and is probed often",
		place:  "*:main].startupProbe.failureThreshold | *:main].startupProbe.periodSeconds",
		kserve: "60 | 10", quartet: "1800 | 2",
	},
	{
		why:    "the progress deadline follows the probes",
		place:  "Deployment/* spec.progressDeadlineSeconds",
		kserve: "600", quartet: "4200",
	},
	{
		why:    "a picker's progress deadline follows its probes too",
		place:  "Deployment/* spec.progressDeadlineSeconds",
		kserve: "600", quartet: "900",
	},
	{
		why:    "a busy server answers its probes late",
		place:  "*:main].startupProbe.timeoutSeconds | *:main].livenessProbe.timeoutSeconds | *:main].readinessProbe.timeoutSeconds",
		kserve: "1 | absent", quartet: "5 | 10",
	},
	{
		why:    "a Service named vllm would set VLLM_PORT, on which vLLM exits",
		place:  "*.enableServiceLinks",
		kserve: absent, quartet: "false",
	},
	{
		why:    "Pod Security rejects these capabilities, so they come only with RDMA devices",
		place:  "LeaderWorkerSet/*:main].securityContext.capabilities.add",
		kserve: `["IPC_LOCK","SYS_RAWIO","NET_RAW"]`, quartet: absent,
	},
	{
		why:    "NIXL's default address is localhost, which the other side cannot reach",
		place:  "*:main].env[VLLM_NIXL_SIDE_CHANNEL_HOST]",
		kserve: absent, quartet: "*status.podIP*",
	},
	{
		why:    "the sidecar is the version that the tests run",
		place:  "*:llm-d-routing-sidecar].image",
		kserve: `"*:v0.10.0"`, quartet: `"*:v1.0.0"`,
	},
	{
		why:    "that version has only the new name of this flag",
		place:  "*:llm-d-routing-sidecar].command",
		kserve: `["--vllm-port=8001"*]`, quartet: `["--model-server-port=8001"*]`,
	},
	{
		why: "these ask for more memory than the initializer has, or are no longer read",
		place: "*:storage-initializer].env[HF_XET_HIGH_PERFORMANCE] | *:storage-initializer].env[HF_HUB_ENABLE_HF_TRANSFER] | " +
			"*:storage-initializer].env[HF_XET_NUM_CONCURRENT_RANGE_GETS]",
		kserve: "*", quartet: absent,
	},
	{
		why:    "the download's buffer fits the initializer's memory limit",
		place:  "*:storage-initializer].env[HF_XET_RECONSTRUCTION_DOWNLOAD_BUFFER_*]",
		kserve: absent, quartet: "*",
	},
	{
		why:    "an LLM's download uses the server's memory, which takes no more room",
		place:  "*:storage-initializer].resources.*.memory",
		kserve: `"100Mi" | "1Gi"`, quartet: `"64Gi"`,
	},

	// The other children of an LLMInferenceService.
	{
		why:    "we send what LeaderWorkerSet's webhook would add, so that a restart finds nothing to write",
		place:  "LeaderWorkerSet/* spec.networkConfig | LeaderWorkerSet/* spec.rolloutStrategy.rollingUpdateConfiguration",
		kserve: absent, quartet: `{"subdomainPolicy":"Shared"} | {"maxSurge":0,"maxUnavailable":1,"partition":0}`,
	},
	{
		why:   "the workload Service must not select prefill pods",
		place: "Service/*-workload-svc spec.selector.llm-d.ai/role", kserve: absent, quartet: `"decode"`,
	},
	{
		why:   "the CA is kept, so that a new pod's address does not replace the trust anchor",
		place: "Secret/*-self-signed-certs data.ca.key", kserve: absent, quartet: `"<pem>"`,
	},
	{
		why:   "the scheduler may not write other people's Leases",
		place: "Role/*-epp-role rules.leases.coordination.k8s.io", kserve: `"create delete get list patch update watch"`, quartet: absent,
	},
	{
		why:   "the scheduler may write its own Lease",
		place: "Role/*-epp-role rules.leases.coordination.k8s.io/epp-*", kserve: absent, quartet: `"get update"`,
	},
	{
		why:   "no pod of a multi-node service uses the single-node account",
		place: "ServiceAccount/chat-kserve | Role/chat-kserve-role | RoleBinding/chat-kserve-rb", kserve: present, quartet: absent,
	},

	// The endpoint picker.
	{
		why:   "the default picker is the release that the tests run",
		place: "Deployment/*-router-scheduler *:main].image | Deployment/*-router-scheduler *.app.kubernetes.io/version", kserve: `"*0.10.0"`, quartet: `"*1.0.0"`,
	},
	{
		why:   "that release deprecates the config's older API version, and exits on disagg-headers-handler",
		place: "Deployment/*-router-scheduler *:main].args", kserve: `["apiVersion: llm-d.ai/v1alpha1\n*`, quartet: `["apiVersion: llm-d.ai/v1\n*`,
	},
	{
		why:   "the picker exports traces unless told not to, and each ReplicaSet elects under a Lease of its own",
		place: "Deployment/*-router-scheduler *:main].args", kserve: "[]", quartet: `["--tracing=false"] | ["--ha-lease-name=*","--tracing=false"]`,
	},
	{
		why:   "that Lease's name ends in the pod's template hash",
		place: "Deployment/*-router-scheduler *:main].env[POD_TEMPLATE_HASH]", kserve: absent, quartet: "*",
	},
	{
		why:    "a new picker is ready before the old one stops",
		place:  "Deployment/*-router-scheduler spec.strategy.* | Deployment/*-router-scheduler spec.minReadySeconds",
		kserve: `"Recreate" | ` + absent, quartet: `"RollingUpdate" | {"maxSurge":"100%",* | 3`,
	},
	{
		why:   "a picker calls itself ready before it listens for the gateway",
		place: "Deployment/*-router-scheduler *:main].startupProbe", kserve: absent, quartet: `*"tcpSocket":{"port":9002}*`,
	},
	{
		why:   "a picker is probed from its start, so that a lost one is soon back",
		place: "Deployment/*-router-scheduler *:main].readinessProbe.*", kserve: "*", quartet: "2 | 5 | " + absent,
	},
	{
		why:    "the picker's image has no /bin/sleep; it drains by itself, and long answers pass through it",
		place:  "Deployment/*-router-scheduler *:main].lifecycle | Deployment/*-router-scheduler *.terminationGracePeriodSeconds",
		kserve: "*/bin/sleep* | 60", quartet: "630 | " + absent,
	},

	// The children of an InferenceService.
	{
		why:   "a container goes on serving until gateways know that its pod is stopping",
		place: "Pod/*-predictor* *].lifecycle* | Pod/*-transformer *].lifecycle | Pod/*-explainer *].lifecycle", kserve: absent, quartet: `*"sleep":{"seconds":*`,
	},
	{
		why:    "the grace period grows by that wait",
		place:  "Pod/*-predictor* spec.terminationGracePeriodSeconds | Pod/*-transformer spec.terminationGracePeriodSeconds | Pod/*-explainer spec.terminationGracePeriodSeconds",
		kserve: "30", quartet: "40 | 50",
	},
	{
		why:   "the stock runtimes and the agent meet the restricted Pod Security Standard",
		place: "*:kserve-container].securityContext.seccompProfile | *:agent].securityContext.seccompProfile", kserve: absent, quartet: `{"type":"RuntimeDefault"}`,
	},
	{
		why:   "the Hugging Face server has vLLM inside, and gets the same hour to load",
		place: "*:kserve-container].startupProbe", kserve: absent, quartet: `{"failureThreshold":720,"periodSeconds":5,*`,
	},
	{
		why:   "a Service named vllm would set VLLM_PORT in that server too",
		place: "Pod/*-predictor spec.enableServiceLinks", kserve: "true", quartet: "false",
	},
	{
		why:   "these only drive KServe's pod webhook, and we have none",
		place: "* metadata.annotations.internal.serving.kserve.io/*", kserve: "*", quartet: absent,
	},
	{
		why:   "the Ingress no longer copies every annotation, and this one is a default that stays in memory",
		place: "Ingress/* metadata.annotations.modelFormat", kserve: "*", quartet: absent,
	},
	{
		why:   "children are cached by label, and KServe's Ingress has none",
		place: "Ingress/* metadata.labels.serving.kserve.io/inferenceservice", kserve: absent, quartet: "*",
	},
	{
		why:   "the transformer's host reaches the transformer",
		place: "Ingress/* spec.rules[1].http.paths[0].backend.service.name", kserve: `"*-predictor"`, quartet: `"*-transformer"`,
	},
	{
		why:    "a change to how a model is scaled or exposed must not restart it",
		place:  "Pod/* metadata.annotations.serving.kserve.io/autoscalerClass | Pod/* metadata.labels.networking.kserve.io/visibility",
		kserve: "*", quartet: absent,
	},
	{
		why:   "as two words, false would turn the switch on",
		place: "*:agent].args", kserve: `["--logger-tls-skip-verify","false"]`, quartet: `["--logger-tls-skip-verify=false"]`,
	},

	// Finalizers.
	{
		why:   "schedulers share a few ClusterRoleBindings, so only a member of a routing group has anything to do before it goes",
		place: "LLMInferenceService/* finalizers", kserve: `"serving.kserve.io/llmisvc-finalizer"`, quartet: `""`,
	},
	{
		why:   "the garbage collector removes all that an InferenceService has",
		place: "InferenceService/* finalizers", kserve: `"inferenceservice.finalizers"`, quartet: `""`,
	},

	// Status.
	{
		why:   "the address of a service with no route needs its port",
		place: "LLMInferenceService/* status.addresses[0].url", kserve: `"http://*.svc.cluster.local"`, quartet: `"http://*.svc.cluster.local:8000"`,
	},
	{
		why:   "the scale subresource reads these",
		place: "LLMInferenceService/* status.replicas | LLMInferenceService/* status.selector", kserve: absent, quartet: "*",
	},
	{
		why:   "the controllers coordinate through conditions",
		place: "* status.conditions.RouterRequested | * status.conditions.PoolMirrored", kserve: absent, quartet: `"True"`,
	},
	{
		why:   "status says whether every pod runs the current spec",
		place: "* status.conditions.RolledOut | LLMInferenceService/* status.conditions.*RolledOut", kserve: absent, quartet: `"True"`,
	},
	{
		why:   "status says when a field, here criticality, is accepted and has no effect",
		place: "LLMInferenceService/* status.conditions.FieldsIgnored", kserve: absent, quartet: `"True"`,
	},
}

// intended describes a difference, as a failure prints it. In each part * stands for any text, and
// a | with a space on either side separates alternatives.
type intended struct {
	why                    string
	place, kserve, quartet string
}

func (i intended) covers(d difference) bool {
	return matches(i.place, d.place) && matches(i.kserve, d.kserve) && matches(i.quartet, d.quartet)
}

func (i intended) String() string { return i.place + ": " + i.why }

func matches(pattern, text string) bool {
	expression := strings.NewReplacer(`\*`, `.*`, ` \| `, `|`).Replace(regexp.QuoteMeta(pattern))
	return regexp.MustCompile(`^(?s:` + expression + `)$`).MatchString(text)
}
