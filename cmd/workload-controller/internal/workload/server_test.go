package workload

import (
	"strings"
	"testing"

	"github.com/quartet-serving/quartet/shared/llm"
)

const (
	leaderPath    = groupPath + "leaderWorkerTemplate.leaderTemplate.spec."
	workerPath    = groupPath + "leaderWorkerTemplate.workerTemplate.spec."
	deadlinePath  = "Deployment/chat-kserve spec.progressDeadlineSeconds"
	platformUsers = `{apiVersion: v1, kind: ConfigMap, metadata: {name: inferenceservice-config, namespace: kserve}, data: {security: '{"platformAssignsUserIDs": true}'}}`
)

type paths = map[string]string

// withServer is a template whose server has these fields.
func withServer(fields string) string {
	return `template: {containers: [{name: main, ` + fields + `}]}, `
}

func TestTimeToLoad(t *testing.T) {
	const period, threshold = mainPath + "startupProbe.periodSeconds", mainPath + "startupProbe.failureThreshold"
	const leaderWaits, workerWaits = leaderPath + "containers.main.env.GROUP_WAIT_PORT.value", workerPath + "containers.main.env.GROUP_WAIT_PORT.value"
	checkRenders(t, map[string]renderCase{
		"an hour, probed often": {want: paths{period: `2`, threshold: `1800`, deadlinePath: `4200`}},
		"the same hour at the user's period": {
			input: input{spec: withServer(`startupProbe: {periodSeconds: 30}`)}, want: paths{period: `30`, threshold: `120`, deadlinePath: `4200`},
		},
		"the user's threshold counts Kubernetes' periods": {
			input: input{spec: withServer(`startupProbe: {failureThreshold: 720}`)}, want: paths{period: `10`, threshold: `720`, deadlinePath: `7800`},
		},
		"a group waits for its pods": {
			input: input{spec: twoNodes}, want: paths{leaderWaits: `null`, workerWaits: `null`, leaderPath + "containers.main.startupProbe.failureThreshold": `1800`},
		},
		"but not for a leader with another command": {
			input: input{spec: twoNodes + withServer(`command: [serve]`)}, want: paths{leaderWaits: `null`, workerWaits: `"0"`},
		},
		"nor for such workers": {
			input: input{spec: `parallelism: {pipeline: 2}, worker: {containers: [{name: main, command: [serve]}]}`}, want: paths{leaderWaits: `"0"`, workerWaits: `null`},
		},
	})
}

func TestServiceLinks(t *testing.T) {
	checkRenders(t, map[string]renderCase{
		"are off": {
			input: input{spec: twoNodes + `prefill: {}`},
			want:  paths{leaderPath + "enableServiceLinks": `false`, workerPath + "enableServiceLinks": `false`, "chat-kserve-prefill spec.template.spec.enableServiceLinks": `false`},
		},
		"unless the user wants them": {input: input{spec: `template: {enableServiceLinks: true}`}, want: paths{podPath + "enableServiceLinks": `true`}},
	})
}

func TestPrefillAndDecode(t *testing.T) {
	const host, noTransfer = "containers.main.env.VLLM_NIXL_SIDE_CHANNEL_HOST.valueFrom.fieldRef.fieldPath", "spec.prefill transfers no KV cache"
	sidecar := func(fields string) input {
		return input{spec: `prefill: {}, template: {initContainers: [{name: llm-d-routing-sidecar, ` + fields + `}]}`}
	}
	command := func(portFlag string) paths {
		return paths{sidecarPath + "command": `[/app/pd-sidecar, --port=8000, ` + portFlag + `=8001, --kv-connector=nixlv2, --enable-ssrf-protection=true,
			--pool-group=inference.networking.k8s.io, --inference-pool=team/chat-inference-pool, --secure-proxy=false]`}
	}
	checkRenders(t, map[string]renderCase{
		"each pod announces its own address": {
			input: input{spec: twoNodes + `prefill: {}`},
			want:  paths{leaderPath + host: `status.podIP`, workerPath + host: `status.podIP`, "chat-kserve-prefill spec.template.spec." + host: `status.podIP`},
		},
		"a pipeline has no default connector":  {input: input{spec: `prefill: {parallelism: {pipeline: 2}}`}, ignored: noTransfer},
		"nor have tensor sizes that differ so": {input: input{spec: `parallelism: {tensor: 4}, prefill: {parallelism: {tensor: 6}}`}, ignored: noTransfer},
		"nor has the user's own vllm command":  {input: input{spec: `prefill: {}, ` + withServer(`command: [vllm, serve]`)}, ignored: noTransfer},
		"which may name one":                   {input: input{spec: `prefill: {}, ` + withServer(`command: [vllm, serve, --port=8001, --kv-transfer-config, x]`)}},

		"the stock sidecar": {input: input{spec: `prefill: {}`}, want: command("--model-server-port")},
		"version 0.10":      {input: sidecar(`image: "ghcr.io/llm-d/llm-d-router-disagg-sidecar:v0.10.0"`), want: command("--model-server-port")},
		"version 0.9":       {input: sidecar(`image: "ghcr.io/llm-d/llm-d-router-disagg-sidecar:v0.9.0"`), want: command("--vllm-port")},
		"a command that was written for the former default": {
			input: sidecar(`command: [/app/pd-sidecar, --vllm-port=1], args: [--vllm-port, "2"]`),
			want:  paths{sidecarPath + "command": `[/app/pd-sidecar, --model-server-port=1]`, sidecarPath + "args": `[--model-server-port, "2"]`},
		},
	})
}

func TestRoomForOffloadedKVCache(t *testing.T) {
	const (
		shm     = "volumes.dshm.emptyDir.sizeLimit"
		offload = `kvCacheOffloading: {cpu: 10Gi}, `
		onClaim = `model: {uri: "pvc://models/a"}, kvCacheOffloading: {cpu: 1Gi, secondary: [{fileSystem: {pvc: {ref: {name: cache}}}}]}, `
	)
	ownSize := func(size string) string {
		return `template: {volumes: [{name: dshm, emptyDir: {sizeLimit: ` + size + `}}]}, `
	}
	checkRenders(t, map[string]renderCase{
		"one rank":              {input: input{spec: offload + `parallelism: {tensor: 4}`}, want: paths{podPath + shm: `11Gi`}},
		"several in one pod":    {input: input{spec: offload + `parallelism: {data: 4, dataLocal: 4}`}, want: paths{podPath + shm: `41Gi`}},
		"those of a group":      {input: input{spec: offload + `parallelism: {data: 4, dataLocal: 2}, worker: {}`}, want: paths{leaderPath + shm: `28Gi`, workerPath + shm: `28Gi`}},
		"the user's size stays": {input: input{spec: offload + twoNodes + ownSize("12Gi")}, want: paths{leaderPath + shm: `12Gi`, workerPath + shm: `18Gi`}},
		"unless it is too small": {
			input: input{spec: offload + ownSize("2Gi")}, want: paths{podPath + shm: `12Gi`}, ignored: "sizeLimit of volume dshm is too small",
		},
		"the tier counts as the server's memory": {
			input: input{spec: offload + withServer(`resources: {limits: {memory: 8Gi}}`)}, ignored: "takes 10Gi in each pod, which does not fit in the server's memory limit of 8Gi",
		},
		"a claim gets a group, which the model's does not": {
			input: input{spec: onClaim},
			want: paths{
				podPath + "securityContext":                                    `{fsGroup: 2000, fsGroupChangePolicy: OnRootMismatch}`,
				podPath + "volumes.kserve-pvc-source.persistentVolumeClaim":    `{claimName: models, readOnly: true}`,
				podPath + "volumes.kv-cache-secondary-0.persistentVolumeClaim": `{claimName: cache}`,
			},
		},
		"the user's group stays":      {input: input{spec: onClaim + `template: {securityContext: {fsGroup: 7}}`}, want: paths{podPath + "securityContext": `{fsGroup: 7}`}},
		"or the platform assigns one": {input: input{spec: onClaim, others: platformUsers}, want: paths{podPath + "securityContext": `{}`}},
	})
}

func TestUsersAndCapabilities(t *testing.T) {
	const (
		added, rdma = leaderPath + "containers.main.securityContext.capabilities.add", `[IPC_LOCK, SYS_RAWIO, NET_RAW]`
		user        = mainPath + "securityContext.runAsUser"
		rootImage   = `image: "vllm/vllm-openai:v0.27.1"`
	)
	leader := func(fields string) input { return input{spec: twoNodes + withServer(fields)} }
	checkRenders(t, map[string]renderCase{
		"GPUs need no capability": {input: leader(`resources: {limits: {nvidia.com/gpu: "8", example.com/processor: "1", rdma/ib: "0"}}`), want: paths{added: `null`}},
		"RDMA devices do":         {input: leader(`resources: {limits: {rdma/ib: "1"}}`), want: paths{added: rdma, workerPath + "containers.main.securityContext.capabilities.add": `null`}},
		"as does EFA":             {input: leader(`resources: {limits: {vpc.amazonaws.com/efa: "1"}}`), want: paths{added: rdma}},
		"and detecting RoCE":      {input: leader(`env: [{name: KSERVE_INFER_ROCE, value: "true"}]`), want: paths{added: rdma}},
		"the user's list stays":   {input: leader(`resources: {limits: {rdma/ib: "1"}}, securityContext: {capabilities: {add: [IPC_LOCK]}}`), want: paths{added: `[IPC_LOCK]`}},
		"even an empty one":       {input: leader(`resources: {limits: {rdma/ib: "1"}}, securityContext: {capabilities: {add: []}}`), want: paths{added: `null`}},

		"the stock image has a user":  {want: paths{user: `null`}},
		"vLLM's own needs one":        {input: input{spec: withServer(rootImage)}, want: paths{user: `2000`}},
		"unless the pod has one":      {input: input{spec: `template: {securityContext: {runAsUser: 7}, containers: [{name: main, ` + rootImage + `}]}`}, want: paths{user: `null`}},
		"or the user allows root":     {input: input{spec: withServer(rootImage + `, securityContext: {runAsNonRoot: false}`)}, want: paths{user: `null`}},
		"or the platform assigns one": {input: input{spec: withServer(rootImage), others: platformUsers}, want: paths{user: `null`}},
	})
}

func TestFlagsForACustomCommand(t *testing.T) {
	const (
		literal = `--enable-lora, --max-lora-rank=8, --lora-modules,
			'{"name":"a$$b","path":"/mnt/lora/a-b"}', '{"name":"publishers/team/models/a$$b","path":"/mnt/lora/a-b"}'`
		quoted = `--enable-lora, --max-lora-rank=8, --lora-modules,
			"'{\"name\":\"a$''b\",\"path\":\"/mnt/lora/a-b\"}'", "'{\"name\":\"publishers/team/models/a$''b\",\"path\":\"/mnt/lora/a-b\"}'"`
	)
	gives := func(server, args string) renderCase {
		return renderCase{input: input{spec: oneAdapter + withServer(server)}, want: paths{mainPath + "args": "[" + args + "]"}}
	}
	checkRenders(t, map[string]renderCase{
		"follow a module":                          gives(`command: [python3], args: [-m, server, --own]`, `-m, server, --own, `+literal),
		"follow a model's path":                    gives(`command: [vllm, serve], args: [/mnt/models]`, `/mnt/models, `+literal),
		"precede the user's flags":                 gives(`command: [vllm, serve, /mnt/models], args: [--own]`, literal+`, --own`),
		"also short ones":                          gives(`command: [vllm, serve, /mnt/models], args: [-tp, "2"]`, literal+`, -tp, "2"`),
		"and whatever the start script gets":       gives(`args: ["$(FLAGS)"]`, quoted+`, "$(FLAGS)"`),
		"are literal if a script passes them on":   gives(`command: [sh, -c, 'exec vllm serve /mnt/models "$@"', --]`, literal),
		"are quoted if a script evaluates them":    gives(`command: [sh, -c, 'eval "vllm serve /mnt/models $@"', --]`, quoted),
		"or gives them to another shell":           gives(`command: [sh, -c, 'bash -lc "vllm serve /mnt/models $*"', --]`, quoted),
		"whatever its options":                     gives(`command: [sh, -c, 'bash -euo pipefail -c "vllm serve /mnt/models $*"', --]`, quoted),
		"do not become the name of a script":       gives(`command: [sh, -c, 'exec vllm serve /mnt/models "$@"']`, `--, `+literal),
		"nor take the place of the user's name":    gives(`command: [sh, -c, 'exec vllm serve /mnt/models "$@"'], args: [sh, --own]`, `sh, `+literal+`, --own`),
		"unless the script uses that as arguments": gives(`command: [sh, -c, 'exec vllm serve /mnt/models "$0" "$@"']`, literal),
	})
}

func TestThePresetsSecurityYieldsToTheUsers(t *testing.T) {
	const nonRoot, escalates, seccomp = "securityContext.runAsNonRoot", "securityContext.allowPrivilegeEscalation", "securityContext.seccompProfile.type"
	inPod := func(fields string) input {
		return input{spec: `prefill: {}, template: {securityContext: {` + fields + `}}`}
	}
	inServer := func(fields string) input { return input{spec: withServer(`securityContext: {` + fields + `}`)} }
	checkRenders(t, map[string]renderCase{
		"a privileged server":      {input: inServer(`privileged: true`), want: paths{mainPath + escalates: `null`, mainPath + nonRoot: `true`}},
		"a server that is root":    {input: inServer(`runAsUser: 0`), want: paths{mainPath + nonRoot: `null`, mainPath + escalates: `false`}},
		"a pod that is root":       {input: inPod(`runAsUser: 0`), want: paths{mainPath + nonRoot: `null`, sidecarPath + nonRoot: `null`}},
		"a pod that may be":        {input: inPod(`runAsNonRoot: false`), want: paths{mainPath + nonRoot: `null`}},
		"a pod's own profile":      {input: inPod(`seccompProfile: {type: Unconfined}`), want: paths{mainPath + seccomp: `null`, sidecarPath + seccomp: `null`}},
		"a pod that says the same": {input: inPod(`runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}`), want: paths{mainPath + nonRoot: `true`, mainPath + seccomp: `RuntimeDefault`}},
		"the user's own container is as written": {
			input: input{spec: `template: {securityContext: {runAsUser: 2000}, containers: [{name: '{{ .Name }}-log', image: x, securityContext: {runAsUser: 0}}]}`},
			want:  paths{podPath + "containers.chat-log.securityContext": `{runAsUser: 0}`},
		},
		"what the user wrote on the server stays": {
			input: input{spec: `template: {securityContext: {runAsNonRoot: false}, containers: [{name: main, securityContext: {runAsNonRoot: true}}]}`},
			want:  paths{mainPath + nonRoot: `true`},
		},
	})
}

func TestDiskTiersBesideOtherStorage(t *testing.T) {
	const initializerMounts = podPath + "initContainers.storage-initializer.volumeMounts."
	tiers := func(fileSystems ...string) string {
		return `kvCacheOffloading: {cpu: 1Gi, secondary: [{fileSystem: ` + strings.Join(fileSystems, `}, {fileSystem: `) + `}]}, `
	}
	const disk, claim = `{emptyDir: {size: 20Gi}}`, `{pvc: {ref: {name: data, path: kv}}}`
	mounting := func(path string) string {
		return oneAdapter + `template: {volumes: [{name: own, emptyDir: {}}], containers: [{name: main, volumeMounts: [{name: own, mountPath: ` + path + `}]}]}`
	}
	checkRenders(t, map[string]renderCase{
		"a tier gets a mount point in the read-only downloads": {
			input: input{spec: oneAdapter + tiers(disk)},
			want:  paths{initializerMounts + "/mnt/kv-cache-0": `{name: kserve-provision-location, mountPath: /mnt/kv-cache-0, subPath: kv-cache-0}`},
		},
		"so does the user's volume":            {input: input{spec: mounting("/mnt/data/")}, want: paths{initializerMounts + "/mnt/data.subPath": `data`}},
		"unless it may cover a file of theirs": {input: input{spec: mounting("/mnt/models/config")}, want: paths{initializerMounts + "/mnt/models/config": `null`}},
		"or the user has made the downloads writable": {
			input: input{spec: mounting("/mnt/data}, {name: kserve-provision-location, mountPath: /mnt")}, want: paths{initializerMounts + "/mnt/data": `null`},
		},
		"a file's mount point is a file": {
			input: input{spec: oneAdapter + `template: {volumes: [{name: own, configMap: {name: chat}}],
				containers: [{name: main, volumeMounts: [{name: own, mountPath: /mnt/template, subPath: chat.jinja}]}]}`},
			want: paths{initializerMounts + "/mnt/template": `{name: own, mountPath: /mnt/template, subPath: chat.jinja, readOnly: true}`},
		},
		"the model and two tiers on one claim share a volume": {
			input: input{spec: `model: {uri: "pvc://data/llama"}, ` + tiers(claim, claim)},
			want: paths{
				podPath + "volumes.kserve-pvc-source.persistentVolumeClaim": `{claimName: data}`,
				podPath + "volumes.kv-cache-secondary-0":                    `null`,
				podPath + "volumes.kv-cache-secondary-1":                    `null`,
				mainPath + "volumeMounts./mnt/kv-cache-1":                   `{name: kserve-pvc-source, mountPath: /mnt/kv-cache-1, subPath: kv}`,
				mainPath + "volumeMounts./mnt/models.readOnly":              `true`,
			},
		},
		"a tier does not lower the request that follows from a limit": {
			input: input{spec: tiers(disk) + withServer(`resources: {limits: {ephemeral-storage: 100Gi}}`)},
			want:  paths{mainPath + "resources": `{limits: {ephemeral-storage: 100Gi}}`},
		},
		"and raises a limit that is too low": {
			input: input{spec: tiers(disk, disk) + withServer(`resources: {limits: {ephemeral-storage: 30Gi}}`)},
			want:  paths{mainPath + "resources": `{requests: {ephemeral-storage: 40Gi}, limits: {ephemeral-storage: 40Gi}}`},
		},
	})
}

func TestDevicesThatMissTheServerAreNoted(t *testing.T) {
	checkRenders(t, map[string]renderCase{"a sidecar comes first": {
		input:   input{metadata: `annotations: {serving.kserve.io/exp-dra-device-class: gpu}`, spec: `template: {containers: [{name: logger, image: x}]}`},
		ignored: "the devices go to container logger",
	}})
}

func TestPortsThatRequestsMissAreNoted(t *testing.T) {
	const pool = `router: {scheduler: {pool: {spec: {targetPorts: [{number: 8080}]}}}}, `
	server := func(fields string) input { return input{spec: withServer(fields)} }
	checkRenders(t, map[string]renderCase{
		"in args":           {input: server(`args: ["--max-model-len 9 --port 8080"]`), ignored: "listens on port 8080, but its requests are sent to port 8000"},
		"in the variable":   {input: server(`env: [{name: VLLM_ADDITIONAL_ARGS, value: --port=8080}]`), ignored: "listens on port 8080"},
		"the usual one":     {input: server(`args: [--port=8080, --port=8000]`)},
		"a variable's":      {input: server(`args: ["--port=$(PORT)"]`)},
		"another program's": {input: server(`command: [sh, -c, "ray start --port=6379 && vllm serve /mnt/models"]`)},
		"the default, where the sidecar listens": {
			input: input{spec: `prefill: {}, ` + withServer(`command: [vllm, serve, /mnt/models, --kv-transfer-config=x]`)}, ignored: "pass --port=8001",
		},
		"behind the user's proxy": {
			input: input{spec: `template: {containers: [{name: main, args: [--port=8080]}, {name: proxy, image: p, ports: [{containerPort: 8000}]}]}`},
		},
		"a pool's":                       {input: input{spec: pool}, ignored: "targetPorts has no port that the model's pods declare"},
		"a pool's that the server opens": {input: input{spec: pool + withServer(`args: [--port=8080]`)}, ignored: "only requests through the pool reach it"},
		"a pool's that a sidecar opens":  {input: input{spec: pool + `template: {containers: [{name: main}, {name: proxy, image: p, ports: [{containerPort: 8080}]}]}`}},
	})
}

func TestSettingsForAnInitContainerThatDoesNotRun(t *testing.T) {
	settings := func(name string) string {
		return `template: {initContainers: [{name: ` + name + `, env: [{name: A, value: b}]}]}`
	}
	checkRenders(t, map[string]renderCase{
		"the initializer is off": {
			input: input{spec: `storageInitializer: {enabled: false}, ` + settings("storage-initializer")},
			want:  paths{podPath + "initContainers": `null`}, ignored: "init container storage-initializer in spec.template is ignored",
		},
		"there is no prefill": {
			input: input{spec: settings(llm.SidecarContainer)},
			want:  paths{podPath + "initContainers." + llm.SidecarContainer: `null`, podPath + "serviceAccountName": `null`}, ignored: "init container " + llm.SidecarContainer,
		},
	})
}

func TestAGroupPassesItsWebhook(t *testing.T) {
	const group, rolling = `worker: {}, parallelism: {pipeline: 2}, `, groupPath + "rolloutStrategy.rollingUpdateConfiguration"
	gives := func(spec, want string) renderCase {
		return renderCase{input: input{spec: group + spec}, want: paths{rolling: `{partition: 0, ` + want + `}`}}
	}
	checkRenders(t, map[string]renderCase{
		"a share that is a whole group": gives(`replicas: 4, rolloutStrategy: {maxUnavailable: 25%}`, `maxUnavailable: 25%, maxSurge: 0`),
		"a smaller one gets a surge":    gives(`replicas: 3, rolloutStrategy: {maxUnavailable: 25%}`, `maxUnavailable: 25%, maxSurge: 1`),
		"unless the user forbids that":  gives(`replicas: 3, rolloutStrategy: {maxUnavailable: 25%, maxSurge: 0}`, `maxUnavailable: 1, maxSurge: 0`),
		"no subgroups": {
			input:   input{metadata: `annotations: {leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: rack}`, spec: group},
			want:    paths{"LeaderWorkerSet/chat-kserve-mn metadata.annotations.leaderworkerset~sigs~k8s~io/subgroup-exclusive-topology": `null`},
			ignored: "only a data-parallel prefill has subgroups",
		},
	})
}
