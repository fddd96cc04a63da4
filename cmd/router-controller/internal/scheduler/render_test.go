package scheduler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/manifest"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

const (
	pickerName    = "chat-kserve-router-scheduler"
	tokenizerName = "chat-tokenizer"

	image010 = "template: {containers: [{name: main, image: 'ghcr.io/llm-d/llm-d-router-endpoint-picker:v0.10.0'}]}"

	tlsOn = `{apiVersion: v1, kind: ConfigMap, metadata: {name: inferenceservice-config, namespace: kserve},
  data: {ingress: '{"enableLLMInferenceServiceTLS": true}'}}`
	// olderPreset has what KServe's presets once did: blank words, the scheme as a flag, and a tokenizer sidecar.
	olderPreset = `{apiVersion: serving.kserve.io/v1alpha2, kind: LLMInferenceServiceConfig, metadata: {name: kserve-config-llm-scheduler, namespace: kserve},
  spec: {router: {scheduler: {annotations: {app.kubernetes.io/version: 0.7.0}, template: {containers: [
    {name: main, image: old, ports: [{name: grpc, containerPort: 9002}], command: [/app/epp, --grpc-port, "9002",
      "{{ if .GlobalConfig.EnableTLS }}--secure-serving=true{{ end }}", "{{ if .GlobalConfig.EnableTLS }}--model-server-metrics-scheme=https{{ end }}"]},
    {name: tokenizer, image: uds}]}}}}}`
)

// world is a service, by what is inside its scheduler's and its spec's braces, and other objects.
type world struct {
	scheduler, spec, model, annotations string
	others                              []string
}

type files struct{ client.Reader }

func (files) Installed(context.Context, client.Object) bool { return true }

func (w world) observe(t *testing.T) (Observed, error) {
	t.Helper()
	if w.model == "" {
		w.model = "uri: 'hf://org/model'"
	}
	service := fmt.Sprintf("{apiVersion: serving.kserve.io/v1alpha2, kind: LLMInferenceService, metadata: {name: chat, annotations: {%s}},\n"+
		" spec: {model: {%s}, router: {scheduler: {%s}}, %s}}", w.annotations, w.model, w.scheduler, w.spec)
	set, err := manifest.Read([]string{"-"}, strings.NewReader("---\n"+strings.Join(slices.Concat(w.others, []string{service}), "\n---\n")), "team")
	must(t, err)
	cfg, err := (&config.Loader{Namespace: "kserve"}).Load(t.Context(), set)
	must(t, err)
	stored := set.Objects(v1alpha2.ServiceKind.GroupKind())[0].Unstructured
	s, err := llm.Resolve(t.Context(), set, cfg, stored)
	must(t, err)
	return Observe(t.Context(), files{set}, Given{Service: s, Stored: stored, Config: cfg})
}

func (w world) render(t *testing.T) Rendered {
	t.Helper()
	o, err := w.observe(t)
	must(t, err)
	r, err := Render(o, children.Set{})
	must(t, err)
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func object[T client.Object](t *testing.T, r Rendered, name string) (found T) {
	t.Helper()
	for _, obj := range r.Objects {
		if typed, ok := obj.(T); ok && obj.GetName() == name {
			return typed
		}
	}
	t.Fatalf("no %T named %s was rendered", found, name)
	return found
}

func podOf(t *testing.T, r Rendered, name string) *corev1.PodSpec {
	t.Helper()
	return &object[*appsv1.Deployment](t, r, name).Spec.Template.Spec
}

func TestChildrenComeInTheOrderOfTheirDependencies(t *testing.T) {
	const serviceAccount, role, binding = "ServiceAccount chat-epp-sa", "Role chat-epp-role", "RoleBinding chat-epp-rb"
	const front, picker = "Service chat-epp-service", "Deployment " + pickerName
	for name, c := range map[string]struct {
		world world
		want  []string
	}{
		"the default":           {world{}, []string{serviceAccount, role, binding, front, picker}},
		"none for a user's own": {world{scheduler: "pool: {ref: {name: mine}}"}, nil},
		"Leases for several of 0.10": {world{scheduler: "replicas: 2, " + image010}, []string{
			serviceAccount, role, binding, "Lease epp-team-chat-inference-pool.gateway-api-inference-extension.sigs.k8s.io",
			"Lease epp-team-chat-inference-pool.llm-d.ai", front, picker,
		}},
		"no Leases if the user turns election off": {
			world{scheduler: "replicas: 2, template: {containers: [{name: main, args: [--ha-enable-leader-election=false]}]}"},
			[]string{serviceAccount, role, binding, front, picker},
		},
		"a tokenizer": {world{scheduler: "tokenizer: {}"}, []string{serviceAccount, role, binding, front, picker, "Service " + tokenizerName, "Deployment " + tokenizerName}},
		"the Service that an older pool spec names": {
			world{scheduler: "pool: {spec: {extensionRef: {name: picker}}}"}, []string{serviceAccount, role, binding, "Service picker", picker},
		},
		"no account if the user brings one": {
			world{scheduler: "template: {serviceAccountName: own}", others: []string{"{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}"}},
			[]string{role, binding, front, picker},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, obj := range c.world.render(t).Objects {
				got = append(got, strings.TrimPrefix(fmt.Sprintf("%T ", obj), "*v1.")+obj.GetName())
			}
			equal(t, "children", c.want, got)
		})
	}
}

func TestThePickersCommandLine(t *testing.T) {
	const stock = "/app/epp --pool-name chat-inference-pool --pool-namespace team --zap-encoder json --grpc-port 9002 --grpc-health-port 9003"
	const secure = stock + " --enable-cert-reload=true --secure-serving=true --cert-path=/var/run/kserve/tls --tracing=false"
	const lease = " --ha-lease-name=epp-team-chat-inference-pool.$(POD_TEMPLATE_HASH)"
	for name, c := range map[string]struct {
		world         world
		want          string
		scrapesSecure bool
	}{
		"by default": {world: world{}, want: stock + " --tracing=false"},
		"with a collector in the template": {
			world: world{scheduler: "template: {containers: [{name: main, env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: x}]}]}"}, want: stock,
		},
		"with only flags that 0.10 has": {world: world{scheduler: "replicas: 2, " + image010}, want: stock + " --ha-enable-leader-election --tracing=false"},
		"with the user's args, election and tracing": {
			world: world{scheduler: "replicas: 3, template: {containers: [{name: main, args: [-v=4]}]}", spec: "tracing: {}"},
			want:  stock + " -v=4 --ha-enable-leader-election" + lease + " --tracing=true",
		},
		"with those flags given already": {
			world: world{scheduler: "replicas: 3, template: {containers: [{name: main, args: [-ha-enable-leader-election, --tracing=false]}]}", spec: "tracing: {}"},
			want:  stock + " -ha-enable-leader-election --tracing=false" + lease,
		},
		"with TLS":             {world: world{others: []string{tlsOn}}, want: secure, scrapesSecure: true},
		"from an older preset": {world: world{others: []string{olderPreset}}, want: "/app/epp --grpc-port 9002 --tracing=false"},
		"from an older preset, with TLS": {
			world: world{others: []string{olderPreset, tlsOn}},
			want:  "/app/epp --grpc-port 9002 --secure-serving=true --model-server-metrics-scheme=https --tracing=false",
		},
	} {
		t.Run(name, func(t *testing.T) {
			line := commandLine(podOf(t, c.world.render(t), pickerName))
			got, text, _ := strings.Cut(strings.Join(slices.Concat(line.Command, line.Args), " "), " --config-text ")
			equal(t, "words", c.want, got)
			equal(t, "whether the config has the https scheme", c.scrapesSecure, strings.Contains(text, "scheme: https"))
		})
	}
}

func TestTracingSetsWhatTheUserHasNot(t *testing.T) {
	r := world{scheduler: "template: {containers: [{name: main, env: [{name: OTEL_TRACES_SAMPLER, value: own}]}]}", spec: "tracing: {samplerArg: '1'}"}.render(t)
	got := map[string]string{}
	for _, v := range podOf(t, r, pickerName).Containers[0].Env {
		got[v.Name] += v.Value
	}
	equal(t, "name, sampler and argument", "inference-scheduler own 1", got["OTEL_SERVICE_NAME"]+" "+got["OTEL_TRACES_SAMPLER"]+" "+got["OTEL_TRACES_SAMPLER_ARG"])
}

func TestTokenizersDownloadNoWeightsAndUseTheSchedulersCredentials(t *testing.T) {
	credentials := []string{
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, secrets: [{name: hub}]}",
		"{apiVersion: v1, kind: Secret, metadata: {name: hub}, data: {HF_TOKEN: eA==}}",
	}
	const adapters = "uri: 'hf://org/model', lora: {adapters: [{name: a, uri: 'hf://org/a'}]}"
	for name, c := range map[string]struct {
		world                world
		deployment, consumer string
	}{
		"in a Deployment": {world{scheduler: "tokenizer: {}", model: adapters, others: credentials}, tokenizerName, "main"},
		"as a sidecar":    {world{model: adapters, others: append([]string{olderPreset}, credentials...)}, pickerName, "tokenizer"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podOf(t, c.world.render(t), c.deployment)
			download := pod.InitContainers[0]
			equal(t, "downloads", []string{"hf://org/model", "/mnt/models/base"}, download.Args)
			env := map[string]corev1.EnvVar{}
			for _, v := range download.Env {
				env[v.Name] = v
			}
			if patterns := env["STORAGE_ALLOW_PATTERNS"].Value; !strings.Contains(patterns, "*.json") || strings.Contains(patterns, "safetensors") {
				t.Errorf("the download is limited to %q", patterns)
			}
			if from := env["HF_TOKEN"].ValueFrom; from == nil || from.SecretKeyRef.Name != "hub" {
				t.Errorf("HF_TOKEN comes from %v", from)
			}
			if !slices.ContainsFunc(podspec.Container(pod.Containers, c.consumer).VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/mnt/models/base" }) {
				t.Errorf("container %s does not mount the files", c.consumer)
			}
		})
	}
}

func TestAnObsoleteSidecarIsLeftOut(t *testing.T) {
	pod := podOf(t, world{scheduler: "annotations: {app.kubernetes.io/version: 0.9.0}", others: []string{olderPreset}}.render(t), pickerName)
	equal(t, "containers and init containers", []int{1, 0}, []int{len(pod.Containers), len(pod.InitContainers)})
}

func TestTheGeneratedAccountResemblesTheModels(t *testing.T) {
	const serviceAccount = `{apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: pull}],
  metadata: {name: %s, annotations: {eks.amazonaws.com/role-arn: r, kubectl.kubernetes.io/last-applied-configuration: x}}}`
	for name, c := range map[string]struct {
		world world
		role  string
	}{
		"with its cloud identity if it is named": {world{spec: "template: {serviceAccountName: m}", others: []string{fmt.Sprintf(serviceAccount, "m")}}, "r"},
		"without that of the default account":    {world{others: []string{fmt.Sprintf(serviceAccount, "default")}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := object[*corev1.ServiceAccount](t, c.world.render(t), "chat-epp-sa")
			equal(t, "pull secrets", []corev1.LocalObjectReference{{Name: "pull"}}, got.ImagePullSecrets)
			equal(t, "role", c.role, got.Annotations["eks.amazonaws.com/role-arn"])
			equal(t, "kubectl's record", "", got.Annotations["kubectl.kubernetes.io/last-applied-configuration"])
		})
	}
}

func TestPodMetadataCannotChangeWhatAPodIs(t *testing.T) {
	r := world{scheduler: `labels: {team: a, app.kubernetes.io/name: other, kserve.io/component: workload},
  annotations: {note: b, serving.kserve.io/stop: "true"}`}.render(t)
	got := object[*appsv1.Deployment](t, r, pickerName).Spec.Template
	want := llm.Labels("chat", llm.ComponentScheduler)
	want["team"] = "a"
	equal(t, "labels", want, got.Labels)
	equal(t, "annotations", map[string]string{"app.kubernetes.io/version": "1.0.0", "note": "b"}, got.Annotations)
	equal(t, "warnings", 3, len(r.Warnings))
}

func TestAnEmptyConfigMapKeyIsPointedOut(t *testing.T) {
	r := world{scheduler: "config: {ref: {name: c}}", others: []string{`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {epp: ""}}`}}.render(t)
	equal(t, "warnings", []string{"spec.router.scheduler.config.ref has no effect, since that key of ConfigMap c is empty; fill it in"}, r.Warnings)
}

func TestAPoolThatMissesThePickerIsPointedOut(t *testing.T) {
	for name, c := range map[string]struct{ ref, want string }{
		"another port": {"{name: picker, port: {number: 1234}}", "port is 1234, which Service picker lacks"},
		"another kind": {"{group: example.com, kind: Picker, name: picker}", "names a Picker"},
		"another name": {"{name: picker}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := strings.Join(world{scheduler: "pool: {spec: {endpointPickerRef: " + c.ref + "}}"}.render(t).Warnings, ". ")
			if !strings.Contains(got, c.want) || (c.want == "" && got != "") {
				t.Errorf("the warnings are %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatRollsThePicker(t *testing.T) {
	const own = "config: {inline: {plugins: [{type: queue-scorer}]}}"
	const adapters = "uri: 'hf://org/model', lora: {adapters: [{name: a, uri: 'hf://org/a'}]}"
	systemConfig := func(plugin string) []string {
		return []string{strings.Replace(olderPreset, "annotations:", "config: {inline: {plugins: [{type: "+plugin+"}]}}, annotations:", 1)}
	}
	older := []string{olderPreset}
	const named = "serving.kserve.io/storageSecretName: keys"
	withKeys := []string{olderPreset, "{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {HF_TOKEN: eA==}}"}
	otherKey := append([]string{`{apiVersion: v1, kind: ConfigMap, metadata: {name: inferenceservice-config, namespace: kserve},
  data: {credentials: '{"storageSecretNameAnnotation": "example.com/secret"}'}}`}, withKeys...)
	for name, c := range map[string]struct {
		before, after world
		rolls         bool
	}{
		"a second picker":                    {world{}, world{scheduler: "replicas: 2"}, true},
		"not a third":                        {world{scheduler: "replicas: 2"}, world{scheduler: "replicas: 3"}, false},
		"not the model's replicas or URI":    {world{}, world{spec: "replicas: 4", model: "uri: 'hf://org/other'"}, false},
		"the model's URI, with a sidecar":    {world{others: older}, world{others: older, model: "uri: 'hf://org/other'"}, true},
		"prefill, under the default config":  {world{}, world{spec: "prefill: {}"}, true},
		"adapters, under the default config": {world{}, world{model: adapters}, true},
		"neither, under the user's config":   {world{scheduler: own}, world{scheduler: own, spec: "prefill: {}", model: adapters}, false},
		"removing the config":                {world{scheduler: own}, world{}, true},
		"not a config in a system preset":    {world{others: systemConfig("a")}, world{others: systemConfig("b")}, false},
		"not a system preset's first config": {world{model: adapters, others: older}, world{model: adapters, others: systemConfig("a")}, false},
		"naming a Secret, with a sidecar":    {world{others: withKeys}, world{others: withKeys, annotations: named}, true},
		"not the key that names it":          {world{others: withKeys, annotations: named}, world{others: otherKey, annotations: named}, false},
		"the scheme of the model pods":       {world{}, world{others: []string{tlsOn}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			// The record starts with the hash of the inputs.
			inputs := func(w world) string {
				hash, _, _ := strings.Cut(object[*appsv1.Deployment](t, w.render(t), pickerName).Annotations[pin.RecordAnnotation], ",")
				return hash
			}
			equal(t, "whether the inputs differ", c.rolls, inputs(c.before) != inputs(c.after))
		})
	}
}

func TestBadInputIsReportedOnTheRightCondition(t *testing.T) {
	const picker, tokenizer = "SchedulerWorkloadReady", "TokenizerReady"
	for name, c := range map[string]struct {
		world                      world
		condition, reason, message string
	}{
		"a missing account":       {world{scheduler: "template: {serviceAccountName: x}"}, picker, storage.ServiceAccountNotFound, templateField},
		"a missing model account": {world{spec: "template: {serviceAccountName: x}"}, picker, storage.ServiceAccountNotFound, "spec.template"},
		"a misnamed container":    {world{scheduler: "template: {containers: [{name: epp}]}"}, picker, problem.InvalidSpec, `"epp"`},
		"the workload's Service": {
			world{scheduler: "pool: {spec: {endpointPickerRef: {name: chat-kserve-workload-svc}}}"}, picker, problem.InvalidSpec, "endpointPickerRef.name",
		},
		"a missing tokenizer account": {
			world{scheduler: "tokenizer: {template: {serviceAccountName: x}}"}, tokenizer, storage.ServiceAccountNotFound, tokenizerField,
		},
		"a tokenizer without its port": {
			world{scheduler: "tokenizer: {template: {containers: [{name: main, ports: [{containerPort: 8000, name: web}]}]}}"},
			tokenizer, problem.InvalidSpec, "render-http",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, err := c.world.observe(t)
			if err == nil {
				_, err = Render(o, children.Set{})
			}
			for _, got := range Report(Result{Service: o.Service, Err: err}).Conditions {
				if got.Type == c.condition && got.Reason == c.reason && strings.Contains(got.Message, c.message) {
					return
				}
			}
			t.Errorf("no condition reports %v", err)
		})
	}
}

func TestTheDefaultServiceAccountMayBeMissingWhenItIsNamed(t *testing.T) {
	const named = "template: {serviceAccountName: default}"
	for name, w := range map[string]world{
		"by the picker":                 {scheduler: named},
		"by the model":                  {spec: named},
		"by a tokenizer that downloads": {scheduler: "tokenizer: {" + named + "}"},
	} {
		t.Run(name, func(t *testing.T) { w.render(t) })
	}
}
