package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/manifest"
	"github.com/quartet-serving/quartet/shared/problem"
)

// cluster has every optional kind but the v1 pool, if noV1Pool is set.
type cluster struct {
	client.Reader
	noV1Pool bool
}

func (c cluster) Installed(_ context.Context, obj client.Object) bool {
	_, pool := obj.(*inferencev1.InferencePool)
	return !pool || !c.noV1Pool
}

// input is service team/chat. Spec and metadata are the insides of YAML flow maps.
type input struct {
	spec, metadata, others string
	noV1Pool               bool
	live                   Live
}

func (in input) observe(t testing.TB) *Observed {
	t.Helper()
	if !strings.Contains(in.spec, "model:") {
		in.spec = `model: {uri: "hf://owner/model"}, ` + in.spec
	}
	text := fmt.Sprintf("apiVersion: serving.kserve.io/v1alpha2\nkind: LLMInferenceService\nmetadata: {name: chat, %s}\nspec: {%s}\n---\n%s", in.metadata, in.spec, in.others)
	files, err := manifest.Read([]string{"-"}, strings.NewReader(strings.ReplaceAll(text, "\t", " ")), "team")
	if err != nil {
		t.Fatal(err)
	}
	files.Scheme = runtime.NewScheme()
	types := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, inferencev1.Install)
	if err := types.AddToScheme(files.Scheme); err != nil {
		t.Fatal(err)
	}
	service := files.Objects(v1alpha2.ServiceKind.GroupKind())[0].Unstructured
	seen, err := Observe(t.Context(), cluster{files, in.noV1Pool}, &config.Loader{Namespace: "kserve"}, service, in.live)
	if err != nil {
		t.Fatal(err)
	}
	return seen
}

// at follows a path such as "chat-kserve spec.template.spec.containers.main.args", which starts with
// a child's name (and, to tell namesakes apart, "Kind/"). In a list, a step is an item's name or mount path.
func at(t *testing.T, plan *Plan, path string) any {
	t.Helper()
	child, steps, _ := strings.Cut(path, " ")
	var value any
	for _, obj := range plan.Children {
		if strings.HasSuffix(fmt.Sprintf("%T/%s", obj, obj.GetName()), child) {
			raw, _ := yaml.Marshal(obj)
			value = parse(t, string(raw))
		}
	}
	for step := range strings.FieldsFuncSeq(steps, func(r rune) bool { return r == '.' }) {
		step = strings.ReplaceAll(step, "~", ".")
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[step]
		for _, item := range list {
			if fields, _ := item.(map[string]any); fields["name"] == step || fields["mountPath"] == step {
				value = item
			}
		}
	}
	return value
}

func parse(t *testing.T, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

const (
	podPath     = "Deployment/chat-kserve spec.template.spec."
	mainPath    = podPath + "containers.main."
	sidecarPath = podPath + "initContainers.llm-d-routing-sidecar."
	groupPath   = "LeaderWorkerSet/chat-kserve-mn spec."
	twoNodes    = `parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}, `
	oneAdapter  = `model: {uri: "hf://owner/model", lora: {maxRank: 8, adapters: [{name: "a$b", uri: "hf://owner/a"}]}}, `
)

type renderCase struct {
	input
	// want maps a path to YAML.
	want    map[string]string
	ignored string
}

func TestRender(t *testing.T) {
	checkRenders(t, map[string]renderCase{
		"only some of the service's metadata propagates, and the spec's wins": {
			input: input{
				metadata: `labels: {kueue.x-k8s.io/queue-name: q, other: x}, annotations: {prometheus.io/port: "1", other: x, leaderworkerset.sigs.k8s.io/a: b}`,
				spec:     `labels: {team: a}, annotations: {prometheus.io/port: "2", serving.kserve.io/stop: "false"}`,
			},
			want: map[string]string{
				"Deployment/chat-kserve spec.template.metadata.annotations":                        `{prometheus.io/port: "2"}`,
				"Deployment/chat-kserve spec.template.metadata.labels.kueue~x-k8s~io/queue-name":   `q`,
				"Deployment/chat-kserve spec.template.metadata.labels.other":                       `null`,
				"Deployment/chat-kserve spec.selector.matchLabels.kueue~x-k8s~io/queue-name":       `null`,
				"Deployment/chat-kserve metadata.annotations.prometheus~io/port":                   `"1"`,
				"Service/chat-kserve-workload-svc metadata.labels.team":                            `a`,
				"Deployment/chat-kserve metadata.annotations.leaderworkerset~sigs~k8s~io/a":        `null`,
				"Service/chat-kserve-workload-svc metadata.annotations.serving~kserve~io/stop":     `null`,
				"Deployment/chat-kserve spec.template.metadata.labels.app~kubernetes~io/part-of":   `llminferenceservice`,
				"Deployment/chat-kserve spec.template.metadata.annotations.serving~kserve~io/stop": `null`,
			},
			ignored: "spec.annotations[serving.kserve.io/stop]",
		},
		"a rollout is not asked for on a side": {
			input: input{spec: `prefill: {annotations: {serving.kserve.io/rollout: "1"}}`}, ignored: "spec.prefill.annotations[serving.kserve.io/rollout]",
		},
		"the initializer's user is not set by annotation": {
			input:   input{metadata: `annotations: {serving.kserve.io/storage-initializer-uid: "1337"}`},
			want:    map[string]string{podPath + "initContainers.storage-initializer.securityContext.runAsUser": `null`},
			ignored: "metadata.annotations[serving.kserve.io/storage-initializer-uid]",
		},
		"but on its container": {
			input: input{spec: `template: {initContainers: [{name: storage-initializer, securityContext: {runAsUser: 1337}}]}`},
			want:  map[string]string{podPath + "initContainers.storage-initializer.securityContext.runAsUser": `1337`},
		},
		"the model cannot be made writable": {
			input:   input{spec: `annotations: {storage.kserve.io/readonly: "false"}`},
			want:    map[string]string{mainPath + "volumeMounts./mnt/models.readOnly": `true`},
			ignored: "spec.annotations[storage.kserve.io/readonly]",
		},
		"a user's label cannot take the pods out of their own pool": {
			input:   input{spec: `router: {scheduler: {}}, labels: {app.kubernetes.io/name: other}`},
			want:    map[string]string{"Deployment/chat-kserve spec.template.metadata.labels.app~kubernetes~io/name": `chat`},
			ignored: "spec.labels[app.kubernetes.io/name]",
		},
		"a rollout strategy reaches a Deployment": {
			input: input{spec: `rolloutStrategy: {maxUnavailable: 25%, maxSurge: 0}`},
			want:  map[string]string{"Deployment/chat-kserve spec.strategy.rollingUpdate": `{maxUnavailable: 25%, maxSurge: 0}`},
		},
		"and a group, whose workers serve no requests": {
			input: input{spec: twoNodes + `rolloutStrategy: {maxSurge: 1}`, metadata: `annotations: {leaderworkerset.sigs.k8s.io/a: b}`},
			want: map[string]string{
				groupPath + "rolloutStrategy.rollingUpdateConfiguration":                              `{partition: 0, maxUnavailable: 1, maxSurge: 1}`,
				groupPath + "leaderWorkerTemplate.workerTemplate.metadata.labels.kserve~io/component": `null`,
				groupPath + "leaderWorkerTemplate.leaderTemplate.metadata.labels.kserve~io/component": `workload`,
				groupPath + "leaderWorkerTemplate.workerTemplate.metadata.annotations":                `{leaderworkerset.sigs.k8s.io/a: b}`,
			},
		},
		"the worker's account serves the whole group, and receives the sidecar's rights": {
			input: input{
				spec:   `parallelism: {data: 2, dataLocal: 1}, worker: {serviceAccountName: own}, prefill: {}`,
				others: `{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`,
			},
			want: map[string]string{
				groupPath + "leaderWorkerTemplate.leaderTemplate.spec.serviceAccountName": `own`,
				"chat-kserve-mn-rb subjects":     `[{kind: ServiceAccount, name: own, namespace: team}]`,
				"ServiceAccount/chat-kserve-mn ": `null`,
			},
		},
		"the sidecar follows a user's pool, in the only group that is served": {
			input: input{spec: `prefill: {}, router: {scheduler: {pool: {ref: {name: own}}}}`, noV1Pool: true},
			want: map[string]string{
				sidecarPath + "env.INFERENCE_POOL_NAME.value": `own`,
				sidecarPath + "command": `[/app/pd-sidecar, --port=8000, --model-server-port=8001, --kv-connector=nixlv2, --enable-ssrf-protection=true,
					--pool-group=inference.networking.x-k8s.io, --inference-pool=team/own, --secure-proxy=false]`,
			},
		},
		"adapters are shell words before the user's args": {
			input: input{spec: oneAdapter + `template: {containers: [{name: main, args: [--own]}]}`},
			want: map[string]string{mainPath + "args": `[--enable-lora, --max-lora-rank=8, --lora-modules,
				"'{\"name\":\"a$''b\",\"path\":\"/mnt/lora/a-b\"}'", "'{\"name\":\"publishers/team/models/a$''b\",\"path\":\"/mnt/lora/a-b\"}'", --own]`},
		},
		"but plain words for a command that is no script": {
			input: input{spec: oneAdapter + `template: {containers: [{name: main, command: [vllm, serve, /mnt/models]}]}`},
			want: map[string]string{mainPath + "args": `[--enable-lora, --max-lora-rank=8, --lora-modules,
				'{"name":"a$$b","path":"/mnt/lora/a-b"}', '{"name":"publishers/team/models/a$$b","path":"/mnt/lora/a-b"}']`},
		},
		"and left out where args is the script": {
			input:   input{spec: oneAdapter + `template: {containers: [{name: main, command: [sh, -c], args: [serve]}]}`},
			want:    map[string]string{mainPath + "args": `[serve]`},
			ignored: "pass --lora-modules there",
		},
		"whatever options the shell has": {
			input:   input{spec: oneAdapter + `template: {containers: [{name: main, command: [bash, -euxc], args: [serve]}]}`},
			want:    map[string]string{mainPath + "args": `[serve]`},
			ignored: "pass --lora-modules there",
		},
		"or where the script never reads its args": {
			input:   input{spec: oneAdapter + `template: {containers: [{name: main, command: [sh, -c, "vllm serve $MODEL"]}]}`},
			want:    map[string]string{mainPath + "args": `null`},
			ignored: "pass --lora-modules there",
		},
		"or where the user lists the modules": {
			input:   input{spec: oneAdapter + `template: {containers: [{name: main, env: [{name: VLLM_ADDITIONAL_ARGS, value: --lora-modules x=y}]}]}`},
			want:    map[string]string{mainPath + "args": `null`},
			ignored: "the limits in spec.model.lora",
		},
		"two names that clean to one get a directory each, and a download stays confidential": {
			input: input{spec: `model: {uri: "s3://b/m", confidential: {enabled: true},
				lora: {adapters: [{name: a/b, uri: "s3://b/1"}, {name: a-b, uri: "s3://b/2"}]}}`},
			want: map[string]string{
				podPath + "initContainers.storage-initializer.args":                           `["s3://b/m", /mnt/models, "s3://b/2", /mnt/lora/a-b, "s3://b/1", /mnt/lora/a-b-` + shortHash("a/b", 10) + `]`,
				podPath + "initContainers.storage-initializer.env.CONFIDENTIAL_ENABLED.value": `"true"`,
			},
		},
		"a mounted model cannot be confidential": {
			input: input{spec: `model: {uri: "pvc://claim", confidential: {enabled: true}}`}, ignored: "spec.model.confidential",
		},
		"a disabled initializer attaches nothing, whatever the scheme": {
			input: input{spec: `model: {uri: "gs://bucket/model"}, storageInitializer: {enabled: false}`},
			want:  map[string]string{podPath + "initContainers": `null`, mainPath + "volumeMounts./mnt/models": `null`},
		},
		"an inherited local model cache keeps its claim": {
			input: input{
				spec: `model: {uri: "s3://b/m/sub"}`,
				metadata: `labels: {internal.serving.kserve.io/localmodel: c},
					annotations: {internal.serving.kserve.io/localmodel-sourceuri: "s3://b/m", internal.serving.kserve.io/localmodel-pvc-name: c-gpu}`,
			},
			want: map[string]string{
				podPath + "volumes.kserve-pvc-source.persistentVolumeClaim.claimName": `c-gpu`,
				mainPath + "volumeMounts./mnt/models.subPath":                         `models/` + shortHash("s3://b/m", 16) + `/sub`,
			},
		},
		"until the model is another": {
			input: input{
				spec: `model: {uri: "s3://b/m2"}`,
				metadata: `labels: {internal.serving.kserve.io/localmodel: c},
					annotations: {internal.serving.kserve.io/localmodel-sourceuri: "s3://b/m", internal.serving.kserve.io/localmodel-pvc-name: c-gpu}`,
			},
			want: map[string]string{podPath + "initContainers.storage-initializer.args": `["s3://b/m2", /mnt/models]`},
		},
		"each KV-cache tier is a volume": {
			input: input{spec: `kvCacheOffloading: {cpu: 1Gi, secondary: [{fileSystem: {emptyDir: {size: 5Gi}}},
					{fileSystem: {pvc: {ref: {name: c, path: p}}}}, {fileSystem: {pvc: {spec: {storageClassName: fast}}}}]},
				template: {containers: [{name: main, resources: {requests: {ephemeral-storage: 1Gi}, limits: {ephemeral-storage: 2Gi}}}]}`},
			want: map[string]string{
				mainPath + "resources":                            `{requests: {ephemeral-storage: 6Gi}, limits: {ephemeral-storage: 6Gi}}`,
				podPath + "volumes.kv-cache-secondary-0.emptyDir": `{sizeLimit: 5Gi}`,
				mainPath + "volumeMounts./mnt/kv-cache-1":         `{name: kv-cache-secondary-1, mountPath: /mnt/kv-cache-1, subPath: p}`,
				podPath + "volumes.kv-cache-secondary-2.ephemeral.volumeClaimTemplate.spec.storageClassName": `fast`,
			},
		},
		"tracing adds what the user has not set": {
			input: input{spec: `tracing: {samplerArg: "1"}, prefill: {},
				template: {containers: [{name: main, args: [--collect-detailed-traces model], env: [{name: OTEL_SERVICE_NAME, value: own}]}]}`},
			want: map[string]string{
				mainPath + "args":                              `[--collect-detailed-traces model, --otlp-traces-endpoint, "http://otel-collector:4317"]`,
				mainPath + "env.OTEL_SERVICE_NAME.value":       `own`,
				mainPath + "env.OTEL_TRACES_SAMPLER_ARG.value": `"1"`,
				"chat-kserve-prefill spec.template.spec.containers.main.env.OTEL_SERVICE_NAME.value": `inference-server-prefill`,
			},
		},
		"tracing knows a flag that has underscores": {
			input: input{spec: `tracing: {}, template: {containers: [{name: main, args: [--collect_detailed_traces model, "--otlp_traces_endpoint=http://own"]}]}`},
			want:  map[string]string{mainPath + "args": `[--collect_detailed_traces model, "--otlp_traces_endpoint=http://own"]`},
		},
		"devices go to the named container": {
			input: input{
				spec: `template: {containers: [{name: main}, {name: other, image: x}]}`,
				metadata: `annotations: {serving.kserve.io/exp-dra-device-class: gpu, serving.kserve.io/exp-dra-container-name: other,
					serving.kserve.io/exp-dra-cel-selector: "a\n\n b\n", serving.kserve.io/exp-dra-device-count: "2"}`,
			},
			want: map[string]string{
				podPath + "containers.other.resources.claims": `[{name: managed-device}]`,
				podPath + "resourceClaims":                    `[{name: managed-device, resourceClaimTemplateName: chat-managed-dra}]`,
				"chat-managed-dra spec.spec.devices.requests.device.exactly": `{deviceClassName: gpu, allocationMode: ExactCount, count: 2,
					selectors: [{cel: {expression: a}}, {cel: {expression: b}}]}`,
			},
		},
		"WVA through KEDA scales each side by its own metric": {
			input: input{
				spec: twoNodes + `scaling: {maxReplicas: 3, wva: {keda: {pollingInterval: 5}}}, labels: {inference.optimization/acceleratorName: H100},
					prefill: {scaling: {maxReplicas: 2, wva: {variantCost: "2.5", keda: {}}}}`,
				others: `{apiVersion: v1, kind: ConfigMap, metadata: {name: inferenceservice-config, namespace: kserve}, data: {autoscaling-wva-controller-config:
					'{"prometheus": {"url": "https://p", "tlsInsecureSkipVerify": true, "authModes": "bearer", "triggerAuthName": "t"}}'}}`,
			},
			want: map[string]string{
				"chat-kserve-keda spec": `{scaleTargetRef: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: chat-kserve-mn},
					minReplicaCount: 1, maxReplicaCount: 3, pollingInterval: 5, triggers: [{type: prometheus, name: wva-desired-replicas,
					authenticationRef: {name: t, kind: TriggerAuthentication}, metadata: {serverAddress: "https://p", threshold: "1", unsafeSsl: "true",
					authModes: bearer, query: 'wva_desired_replicas{variant_name="chat-kserve-keda",exported_namespace="team"}'}}]}`,
				"chat-kserve-keda metadata.labels.inference~optimization/acceleratorName": `H100`,
				"chat-kserve-prefill-keda metadata.annotations":                           `{llm-d.ai/managed: "true", llm-d.ai/model-id: chat, llm-d.ai/variant-cost: "2.5"}`,
			},
		},
		"ranks that one pod cannot run": {input: input{spec: `parallelism: {data: 4, dataLocal: 2}`}, ignored: "spec.parallelism.data"},
		"parallelism under an own command": {
			input: input{spec: `parallelism: {tensor: 2}, template: {containers: [{name: main, command: [serve]}]}`}, ignored: "spec.parallelism.tensor",
		},
		"offloading beside an own connector": {
			input:   input{spec: `kvCacheOffloading: {cpu: 1Gi}, template: {containers: [{name: main, args: [--kv_transfer_config nixl]}]}`},
			ignored: "its own --kv-transfer-config",
		},
		"a data-parallel port in a pipeline": {
			input: input{spec: `parallelism: {pipeline: 2, dataRPCPort: 1}, worker: {}`}, ignored: "spec.parallelism.dataRPCPort",
		},
		"a worker's account beside the leader's": {
			input: input{
				spec:   `parallelism: {pipeline: 2}, template: {serviceAccountName: own}, worker: {serviceAccountName: other}`,
				others: `{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`,
			},
			ignored: "spec.worker.serviceAccountName",
		},
		"an empty list of parents is no conflict with the Gateways": {
			input: input{spec: `router: {gateway: {refs: [{name: own}]}, route: {http: {spec: {parentRefs: []}}}}`},
			want:  map[string]string{"Deployment/chat-kserve metadata.name": `chat-kserve`},
		},
		"criticality": {input: input{spec: `model: {uri: "hf://a/b", criticality: Critical}`}, ignored: "criticality"},
	})
}

func checkRenders(t *testing.T, cases map[string]renderCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			plan, err := Render(c.observe(t))
			if err != nil {
				t.Fatal(err)
			}
			for path, want := range c.want {
				if diff := cmp.Diff(parse(t, want), at(t, plan, path)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", path, diff)
				}
			}
			if got := strings.Join(plan.Ignored, "; "); !strings.Contains(got, c.ignored) || (c.ignored == "" && got != "") {
				t.Errorf("ignored %q, want %q", got, c.ignored)
			}
		})
	}
}

func TestBadDeviceAnnotationsAreNamed(t *testing.T) {
	const class = draClass + ": gpu, "
	for annotations, want := range map[string]string{
		draCount + `: "2"`:                draClass,
		class + draCount + `: "0"`:        draCount,
		class + draSelector + `: " \n"`:   draSelector,
		class + draContainer + `: absent`: draContainer,
	} {
		_, err := Render(input{metadata: "annotations: {" + annotations + "}"}.observe(t))
		if p := problem.From(err); p == nil || p.Reason != problem.InvalidSpec || !strings.Contains(p.Message, want) {
			t.Errorf("%s: got %v, want a problem that names %s", annotations, err, want)
		}
	}
}

func TestTheCertificateNamesEveryServiceThatMountsIt(t *testing.T) {
	for spec, want := range map[string]string{
		`router: {scheduler: {}}`:                                                   "chat-epp-service.team.svc",
		`router: {scheduler: {tokenizer: {}}}`:                                      "chat-tokenizer.team.svc",
		`router: {scheduler: {pool: {spec: {endpointPickerRef: {name: renamed}}}}}`: "renamed.team.svc",
		`router: {scheduler: {pool: {ref: {name: own}}}}`:                           "own-picker.team.svc",
	} {
		pool := `{apiVersion: inference.networking.k8s.io/v1, kind: InferencePool, metadata: {name: own}, spec: {endpointPickerRef: {name: own-picker}}}`
		plan, err := Render(input{spec: spec, others: pool}.observe(t))
		if err != nil || !slices.Contains(plan.Certificate.Hosts, want) {
			t.Errorf("%s: got %v, %v; want %s", spec, plan, err, want)
		}
	}
}

// A stored pin holds this hash. If it changes, an upgrade restarts every model, unless the hash
// version in package pin changes with it.
func TestTheHashOfTenantInputsIsStable(t *testing.T) {
	seen := input{
		metadata: `labels: {kueue.x-k8s.io/queue-name: q}, annotations: {prometheus.io/port: "1", serving.kserve.io/storageSecretName: s, ` + draClass + `: gpu}`,
		spec:     oneAdapter + twoNodes + `prefill: {}, tracing: {}, labels: {a: b}, annotations: {c: d}, kvCacheOffloading: {cpu: 1Gi}, template: {hostname: h}`,
	}.observe(t)
	const want = "v1:1a083a3518cc743b53088f24"
	if got := (renderer{Observed: seen}).inputs(sidesOf(seen.Service)[0]).Hash; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkRenderAdapters(b *testing.B) {
	for _, n := range []int{16, 64, 256} {
		var adapters []string
		for i := range n {
			adapters = append(adapters, fmt.Sprintf(`{name: a%d, uri: "hf://owner/a%[1]d"}`, i))
		}
		seen := input{spec: `model: {uri: "hf://owner/model", lora: {adapters: [` + strings.Join(adapters, ",") + `]}}`}.observe(b)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := Render(seen); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
