package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/decode"
	"github.com/quartet-serving/quartet/shared/expand"
	"github.com/quartet-serving/quartet/shared/problem"
)

const ownServer = "template: {containers: [{name: main, image: own}]}"

func applied(s *Service) string {
	var refs []string
	for _, ref := range s.Applied {
		refs = append(refs, fmt.Sprintf("%s:%s/%s", ref.Source, ref.Namespace, ref.Name))
	}
	return strings.Join(refs, " ")
}

func TestPresetsFollowTheSpecAndRender(t *testing.T) {
	plugin := func(name string) string { return "{plugins: [{type: " + name + "}]}" }
	for spec, want := range map[string]string{
		"":          "template",
		dataGroup:   "worker-data-parallel",
		pipelineOf3: "worker-pipeline-parallel",

		"prefill: {}": "prefill-template decode-template",
		"prefill: {" + dataGroup + "}, " + pipelineOf3: "prefill-worker-data-parallel decode-worker-pipeline-parallel",
		"prefill: {" + pipelineOf3 + "}, " + dataGroup: "prefill-worker-pipeline-parallel decode-worker-data-parallel",

		"tracing: {}, router: {route: {}, scheduler: {tokenizer: {}}}":                      "scheduler tokenizer router-route tracing template",
		"router: {route: {http: {refs: [{name: r}]}}, scheduler: {pool: {ref: {name: p}}}}": "template",
		"baseRefs: [{name: routed}]": "router-route template routed",

		"router: {scheduler: {config: {inline: " + plugin("token-producer") + "}}}":             "scheduler tokenizer template",
		"router: {scheduler: {config: {inline: " + plugin("predicted-latency-producer") + "}}}": "scheduler scheduler-latency-predictor template",
		"router: {scheduler: {config: {ref: {name: config-scheduler-a}}}}":                      "scheduler tokenizer template",

		"router: {scheduler: {template: {containers: [{name: main, args: [--config-text, '" + plugin("token-producer") + "']}]}}}": "scheduler tokenizer template",
	} {
		for _, tls := range []bool{false, true} {
			t.Run(fmt.Sprint(want, " ", tls), func(t *testing.T) {
				s := mustResolve(t, tls, serviceYAML(withModel+spec), configYAML("system", "routed", "router: {route: {}}"),
					"---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: system, name: config-scheduler-a}, data: {epp: '"+plugin("precise-prefix-cache-scorer")+"'}}\n")
				same(t, want, strings.NewReplacer("Preset:system/kserve-config-llm-", "", "UserRef:system/", "").Replace(applied(s)))
				same(t, strings.Contains(want, "tokenizer"), s.Tokenizer)
				raw, _ := json.Marshal(s.Spec)
				for _, remnant := range []string{"{{", "[[", "no value"} {
					if strings.Contains(string(raw), remnant) {
						t.Errorf("%q is left in %s", remnant, raw)
					}
				}
				same(t, tls, s.Spec.Template.Containers[0].ReadinessProbe.HTTPGet.Scheme == corev1.URISchemeHTTPS)
			})
		}
	}
}

func TestEmbeddedPresetsAreValidConfigs(t *testing.T) {
	for suffix, content := range stockPresets() {
		if err := errors.Join(decode.Check(content, specPath, reflect.TypeFor[spec]()), CheckTemplates(content)); err != nil {
			t.Errorf("%s: %v", suffix, err)
		}
	}
}

func TestConfigsAreFoundAndMergedInOrder(t *testing.T) {
	s := mustResolve(t, false,
		serviceYAML(withModel+"baseRefs: [{name: one}, {name: two}], labels: {a: service}, replicas: 0, parallelism: {expert: false}"),
		configYAML("system", stockServer, "labels: {a: preset, b: preset, c: preset, d: preset}, "+ownServer),
		configYAML("team", "one", "labels: {a: one, b: one, c: one}, replicas: 3, parallelism: {expert: true}"),
		configYAML("system", "one", "labels: {hidden: x}"),
		configYAML("other", "two", "labels: {foreign: x}"),
		configYAML("system", "two", "labels: {a: two, b: two}"))
	same(t, map[string]string{"a": "service", "b": "two", "c": "one", "d": "preset"}, s.Spec.Labels)
	same(t, "Preset:system/"+stockServer+" UserRef:team/one UserRef:system/two", applied(s))
	same(t, []corev1.Container{{Name: "main", Image: "own"}}, s.Spec.Template.Containers)
	same(t, 0, *s.Spec.Replicas)
	same(t, true, s.Spec.Parallelism.Expert)
}

func TestModelName(t *testing.T) {
	for name, c := range map[string]struct{ own, base, want string }{
		"defaults to the service's":               {"", "", "llama"},
		"comes from a config":                     {"", "base", "base"},
		"is the user's when set":                  {"own", "base", "own"},
		"is a config's over a webhook's default":  {"llama", "base", "base"},
		"is rendered before other strings see it": {"{{ .Namespace }}/x", "", "team/x"},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustResolve(t, false, configYAML("team", "base", fmt.Sprintf("model: {uri: hf://a/b, name: %q}", c.base)),
				serviceYAML(fmt.Sprintf("model: {name: %q}, baseRefs: [{name: base}], labels: {seen: '{{ .Spec.Model.Name }}'}", c.own)))
			same(t, []string{c.want, c.want}, []string{s.ModelName(), s.Spec.Labels["seen"]})
		})
	}
}

func TestTemplatesSeeTheMergedSpec(t *testing.T) {
	base := configYAML("team", "base", "parallelism: {tensor: 4}, kvCacheOffloading: {cpu: 1Ki}, template: {terminationGracePeriodSeconds: 100}")
	const extra = `"kv_connector_extra_config":{"cpu_bytes_to_use":1024,"eviction_policy":"lru","spec_name":"TieringOffloadingSpec"}`
	for text, want := range map[string]string{
		".Spec.Parallelism.Tensor":                  "4",
		"print .ObjectMeta.Name .Namespace":         "llamateam",
		"index .Annotations `note`":                 `a "{{" b`,
		".GlobalConfig.SystemNamespace":             "system",
		".GlobalConfig.IngressGatewayName":          "kserve-ingress-gateway",
		".GlobalConfig.ModelBasedRoutingHeaderName": "X-Gateway-Model-Name",
		".GlobalConfig.InferencePoolNamespacedName": "team/llama-inference-pool",
		"ChildName .Name `-x`":                      "llama-x",
		"shutdownTimeout .Spec.Template 15":         "80",
		"shutdownTimeout .Spec.Template 99":         "0",
		"shutdownTimeout .Spec.Worker 15":           "40",
		"shutdownTimeout nil 0":                     "55",
		"kvTransferConfig nil":                      "",
		"kvTransferConfig .Spec.KVCacheOffloading": "--kv-transfer-config '" +
			strings.ReplaceAll(`{"kv_connector":"OffloadingConnector",`+extra+`,"kv_role":"kv_both"}`, `"`, `\"`) + "'",
	} {
		t.Run(text, func(t *testing.T) {
			service := serviceYAML(withModel + "baseRefs: [{name: base}], annotations: {seen: '{{ " + text + " }}'}")
			service = strings.Replace(service, "name: llama", `name: llama, annotations: {note: 'a "{{" b'}`, 1)
			same(t, want, mustResolve(t, false, service, base).Spec.Annotations["seen"])
		})
	}
}

func TestPinnedNamesChooseThePreset(t *testing.T) {
	const key, old, next = pinPrefix + "template", "v1-" + stockServer, "v2-" + stockServer
	pinned := func(name string) string { return "status: {annotations: {" + key + ": " + name + "}}, metadata: {" }
	for name, c := range map[string]struct{ head, prefix, versioned, want string }{
		"no pin":                  {"metadata: {", "", "", stockServer},
		"a prefix":                {"metadata: {", "v2-kserve-", "", next},
		"a pin beats the prefix":  {pinned(old), "v2-kserve-", "", old},
		"pinning is off":          {pinned(old), "v2-kserve-", "false", next},
		"the pinned one is gone":  {pinned("v0-" + stockServer), "", "", stockServer},
		"a pin among annotations": {pinned(next) + "annotations: {" + key + ": " + old + "}, ", "", "", old},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("LLM_INFERENCE_SERVICE_CONFIG_PREFIX", c.prefix)
			t.Setenv("LLM_INFERENCE_SERVICE_VERSIONED_CONFIG", c.versioned)
			s := mustResolve(t, false, strings.Replace(serviceYAML(withModel), "metadata: {", c.head, 1),
				configYAML("system", old, ownServer), configYAML("system", next, ownServer))
			same(t, "Preset:system/"+c.want, applied(s))
			same(t, true, IsPreset(c.want))
		})
	}
}

func TestTheRoutePresetIgnoresItsPin(t *testing.T) {
	s := &Service{}
	s.Status.Annotations = map[string]string{pinPrefix + presetRoute: "old"}
	same(t, []string{"kserve-config-llm-router-route"}, presetNames(config.ReadEnvironment(), s, presetRoute))
}

func TestPinsAreWrittenOnce(t *testing.T) {
	stored := map[string]string{pinPrefix + "template": "old", "other": "x"}
	pins := PinnedNames(stored)
	same(t, []string{"old", "kserve-config-llm-tracing", ""}, []string{pins[pinPrefix+"template"], pins[pinPrefix+"tracing"], pins["other"]})
	t.Setenv("LLM_INFERENCE_SERVICE_VERSIONED_CONFIG", "false")
	same(t, map[string]string{pinPrefix + "template": "old"}, PinnedNames(stored))
}

func TestTenantInputsLeaveThePlatformOut(t *testing.T) {
	s := mustResolve(t, false, serviceYAML(withModel+"tracing: {}, baseRefs: [{name: shared}, {name: silent}], labels: {from: '{{ .Name }}'}"),
		configYAML("team", "kserve-config-llm-tracing", "labels: {from: own-preset}"),
		configYAML("system", stockServer, "labels: {from: platform}, "+ownServer),
		configYAML("system", "shared", "labels: {from: shared}"), configYAML("team", "silent", "replicas: 2"))
	same(t, []map[string]any{{"labels.from": "own-preset"}, {"labels.from": "shared"}, {"labels.from": "{{ .Name }}"}}, s.TenantInputs("labels.from"))
}

func TestResolvingTwiceGivesTheSame(t *testing.T) {
	resolve := resolver(t, false, serviceYAML("model: {uri: hf://a/b, name: llama, lora: {adapters: [{name: b, uri: hf://a/b}, {name: a, uri: pvc://a}]}}"))
	first, err := resolve()
	if err != nil {
		t.Fatal(err)
	}
	same(t, "a", *first.Adapters()[0].Name)
	want := first.Spec.DeepCopy()
	first.Spec.Template.Containers[0].Command[0], first.Spec.Annotations["edited"] = "edited", "x"
	second, _ := resolve()
	same(t, want, &second.Spec)
}

func TestOlderShapesResolve(t *testing.T) {
	s := mustResolve(t, false, strings.Replace(serviceYAML("model: {uri: hf://a/b, criticality: Critical}, router: {scheduler: {pool: {spec: "+
		"{selector: {tier: '{{ .Name }}'}, targetPortNumber: 9000, extensionRef: {name: picker}}}}}"), "v1alpha2", "v1alpha1", 1))
	pool := s.Scheduler().Pool.Spec.ToV1()
	same(t, "llama 9000 picker", fmt.Sprint(pool.Selector.MatchLabels["tier"], " ", pool.TargetPorts[0].Number, " ", pool.EndpointPickerRef.Name))
}

type failingReader struct{ client.Reader }

func (failingReader) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return context.DeadlineExceeded
}

func TestAFailedReadIsNotAMissingConfig(t *testing.T) {
	_, err := Resolve(t.Context(), failingReader{}, config.Parse(nil, "system"), &unstructured.Unstructured{})
	if !errors.Is(problem.Retryable(err), context.DeadlineExceeded) {
		t.Errorf("got %v, want an error to retry", err)
	}
}

func TestTracingKeepsTheUsersVariables(t *testing.T) {
	s := mustResolve(t, false, serviceYAML(withModel+"tracing: {samplerArg: '1'}"))
	got := map[string]string{}
	for _, v := range s.WithTracingEnv([]corev1.EnvVar{{Name: "OTEL_SERVICE_NAME", Value: "own"}}, "stock") {
		got[v.Name] += v.Value
	}
	same(t, []string{"own", "1", "http://otel-collector:4317"}, []string{got["OTEL_SERVICE_NAME"], got["OTEL_TRACES_SAMPLER_ARG"], got["OTEL_EXPORTER_OTLP_ENDPOINT"]})
}

// largeService is close to every limit at once when share is 1, and that much smaller otherwise.
func largeService(share int) []string {
	list := func(n int, format string) string {
		items := make([]string, n/share)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	documents := []string{serviceYAML(fmt.Sprintf(
		"model: {uri: hf://a/b, lora: {adapters: %s}}, baseRefs: %s, kvCacheOffloading: {cpu: 1Gi, secondary: %s}, "+
			"annotations: {loop: '{{ range %d }}xx{{ end }}', long: '{{ 1 }}%s'}",
		list(MaxAdapters, "{name: a%d, uri: hf://a/b}"), list(MaxBaseRefs, "{name: c%d}"), list(MaxKVCacheTiers, "{fileSystem: {pvc: {ref: {name: p%d}}}}"),
		expand.MaxSteps/8/share, strings.Repeat("x", expand.MaxSource/2/share)))}
	for i := range MaxBaseRefs / share {
		env := list(share*(MaxValues/MaxBaseRefs/3-15), fmt.Sprintf("{name: E%d_%%d, value: '{{ .Name }}'}", i))
		documents = append(documents, configYAML("team", fmt.Sprint("c", i), "template: {containers: [{name: main, env: "+env+"}]}"))
	}
	return documents
}

func TestATemplateCanReadTheRulesOfThePresetsRoute(t *testing.T) {
	s := mustResolve(t, false, serviceYAML(withModel+`router: {route: {}}, annotations: {first: "{{ (index .Spec.Router.Route.HTTP.Spec.Rules 0).Name }}"}`))
	same(t, "v1-completions-path", s.Spec.Annotations["first"])
}

func TestAServiceAtEveryLimitResolves(t *testing.T) {
	s := mustResolve(t, false, largeService(1)...)
	same(t, []int{MaxAdapters, MaxBaseRefs + 1}, []int{len(s.Adapters()), len(s.Applied)})
}

// Time is linear if it doubles from a quarter of the limits to half, and again to all.
func BenchmarkResolve(b *testing.B) {
	run := func(name string, documents ...string) {
		b.Run(name, func(b *testing.B) {
			resolve := resolver(b, true, documents...)
			for b.Loop() {
				if _, err := resolve(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("typical", serviceYAML(withModel+"router: {route: {}, scheduler: {}}"))
	run("the bulkiest structs", serviceYAML(withModel+"template: {volumes: ["+strings.Repeat("{},", MaxValues-500)+"]}"))
	run("quarter of the limits", largeService(4)...)
	run("half of the limits", largeService(2)...)
	run("at the limits", largeService(1)...)
}
