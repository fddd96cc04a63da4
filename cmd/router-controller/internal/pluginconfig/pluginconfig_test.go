package pluginconfig

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/shared/problem"
)

// A testCase gives an input and what the picker is then started with.
type testCase struct {
	in Input
	// config is compared as YAML. If it is empty, no --config-text is expected.
	config string
	// args are what remains beside the config.
	args []string
	// warnings holds a part of each warning.
	warnings []string
}

func args(words ...string) CommandLine { return CommandLine{Args: words} }

func decode(t *testing.T, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", "")), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func run(t *testing.T, cases map[string]testCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.in.Text = strings.ReplaceAll(c.in.Text, "\t", "")
			out, err := Resolve(c.in)
			if err != nil {
				t.Fatal(err)
			}
			rest := out.CommandLine.Clone()
			text, _ := rest.Value(textFlags...)
			rest.Remove(textFlags...)
			if diff := cmp.Diff(decode(t, c.config), decode(t, text)); diff != "" {
				t.Errorf("config (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(c.args, rest.Args, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("args (-want +got):\n%s", diff)
			}
			if len(out.Warnings) != len(c.warnings) {
				t.Fatalf("got warnings %q, want %q", out.Warnings, c.warnings)
			}
			for i, part := range c.warnings {
				if !strings.Contains(out.Warnings[i], part) {
					t.Errorf("warning %q lacks %q", out.Warnings[i], part)
				}
			}

			c.in.CommandLine, c.in.Text = out.CommandLine, ""
			again, err := Resolve(c.in)
			if diff := cmp.Diff(out.CommandLine, again.CommandLine, cmpopts.EquateEmpty()); err != nil || diff != "" {
				t.Errorf("a second pass changed the result (%v):\n%s", err, diff)
			}
		})
	}
}

func TestTheDefaultConfigFollowsTheService(t *testing.T) {
	const single = `
		kind: EndpointPickerConfig
		plugins: [{type: single-profile-handler}, {type: queue-scorer}, {type: kv-cache-utilization-scorer},
		  {type: prefix-cache-scorer}, {type: no-hit-lru-scorer}, {type: max-score-picker}]
		schedulingProfiles:
		- name: default
		  plugins: [{pluginRef: queue-scorer, weight: 2}, {pluginRef: kv-cache-utilization-scorer, weight: 2},
		    {pluginRef: prefix-cache-scorer, weight: 3}, {pluginRef: no-hit-lru-scorer, weight: 2}, {pluginRef: max-score-picker}]`
	run(t, map[string]testCase{
		"one profile without prefill": {in: Input{Version: release("0.10.0")}, config: "apiVersion: llm-d.ai/v1alpha1" + single},
		"the API version that an older picker reads": {
			in: Input{Version: release("0.8.0")}, config: "apiVersion: inference.networking.x-k8s.io/v1alpha1" + single,
		},
		"two profiles with prefill, in which adapters are scored first": {
			in: Input{Version: release("0.10.0"), Shape: Shape{Disaggregated: true, Adapters: true}},
			config: `
				apiVersion: llm-d.ai/v1alpha1
				kind: EndpointPickerConfig
				plugins: [{type: disagg-headers-handler}, {type: prefill-filter}, {type: decode-filter}, {type: queue-scorer},
				  {type: kv-cache-utilization-scorer}, {type: active-request-scorer}, {type: prefix-cache-scorer}, {type: max-score-picker},
				  {type: always-disagg-pd-decider}, {type: disagg-profile-handler, parameters: {deciders: {prefill: always-disagg-pd-decider}}},
				  {type: lora-affinity-scorer}]
				schedulingProfiles:
				- name: prefill
				  plugins: [{pluginRef: prefill-filter}, {pluginRef: lora-affinity-scorer, weight: 4}, {pluginRef: prefix-cache-scorer, weight: 3},
				    {pluginRef: queue-scorer, weight: 2}, {pluginRef: kv-cache-utilization-scorer, weight: 2}, {pluginRef: max-score-picker}]
				- name: decode
				  plugins: [{pluginRef: decode-filter}, {pluginRef: lora-affinity-scorer, weight: 4}, {pluginRef: active-request-scorer, weight: 2},
				    {pluginRef: prefix-cache-scorer, weight: 3}, {pluginRef: max-score-picker}]`,
		},
	})
}

func TestTheFirstSourceOfAConfigApplies(t *testing.T) {
	const a, b = "plugins: [{type: a}]", "plugins: [{type: b}]"
	run(t, map[string]testCase{
		"the spec's config": {in: Input{Text: a, CommandLine: args("-v=4"), Shape: Shape{Adapters: true}}, config: a, args: []string{"-v=4"}},
		"the spec's config over a file, with a word": {
			in: Input{Text: a, CommandLine: args("--config-file", "/f", "-v=4")}, config: a, args: []string{"-v=4"}, warnings: []string{"has no effect"},
		},
		"a flag with two dashes":       {in: Input{CommandLine: args("--config-text", b)}, config: b},
		"a flag in camel case, joined": {in: Input{CommandLine: args("-configText=" + b)}, config: b},
		"a flag in the command":        {in: Input{CommandLine: CommandLine{Command: []string{"/epp", "--config-text", b}}}, config: b},
		"a file":                       {in: Input{Version: release("0.10.0"), CommandLine: args("--configFile", "/f")}, args: []string{"--configFile", "/f"}},
	})
}

func TestAConfigThatNeedsNoChangeKeepsItsText(t *testing.T) {
	const text = "# Ours.\nplugins:\n  - type: queue-scorer # {{ .Name }}\napiVersion: llm-d.ai/v1alpha1\n"
	out, err := Resolve(Input{Text: text, Version: release("0.10.0")})
	if diff := cmp.Diff([]string{"--config-text", text}, out.CommandLine.Args); err != nil || diff != "" {
		t.Errorf("error %v, args (-want +got):\n%s", err, diff)
	}
}

func TestThePickerLearnsThatModelsSpeakTLS(t *testing.T) {
	const plain, flag = "plugins: [{type: a}]", "--model-server-metrics-scheme=https"
	const secure = "plugins: [{type: a}, {type: metrics-data-source, parameters: {scheme: https}}]"
	run(t, map[string]testCase{
		"through a plugin":                 {in: Input{ModelTLS: true, Version: release("0.10.0"), Text: plain}, config: secure},
		"through a flag before 0.10.0":     {in: Input{ModelTLS: true, Version: release("0.9.0"), Text: plain}, config: plain, args: []string{flag}},
		"once, if a preset gives the flag": {in: Input{ModelTLS: true, Version: release("0.10.0"), Text: plain, CommandLine: args(flag)}, config: secure},
		"in the user's own plugin": {
			in:     Input{ModelTLS: true, Version: release("0.10.0"), Text: "plugins: [{type: metrics-data-source, parameters: {path: /m}}]"},
			config: "plugins: [{type: metrics-data-source, parameters: {path: /m, scheme: https}}]",
		},
		"not against the user's word": {
			in:     Input{ModelTLS: true, Version: release("0.10.0"), Text: "plugins: [{type: metrics-data-source, parameters: {scheme: http}}]"},
			config: "plugins: [{type: metrics-data-source, parameters: {scheme: http}}]", warnings: []string{"another scheme"},
		},
		"from its owner, if the config is a file": {
			in:   Input{ModelTLS: true, Version: release("0.10.0"), CommandLine: args(flag, "--config-file=/f")},
			args: []string{"--config-file=/f"}, warnings: []string{"scheme: https"},
		},
	})
}

func TestTokenProducersAreSentToTheTokenizer(t *testing.T) {
	const url = "http://t:8000"
	run(t, map[string]testCase{
		"where nothing is set": {
			in:     Input{TokenizerURL: url, Text: "plugins: [{type: token-producer}]"},
			config: `plugins: [{type: token-producer, parameters: {modelName: /mnt/models/base, vllm: {url: "http://t:8000"}}}]`,
		},
		"not against the user's word": {
			in:     Input{TokenizerURL: url, Text: "plugins: [{type: token-producer, parameters: {modelName: m, vllm: {url: u}}}]"},
			config: "plugins: [{type: token-producer, parameters: {modelName: m, vllm: {url: u}}}]",
		},
		"not in a file": {in: Input{TokenizerURL: url, CommandLine: args("--config-file=/f")}, args: []string{"--config-file=/f"}},
		"with a warning if there is none": {
			in:     Input{TokenizerURL: url, Text: "plugins: [{type: queue-scorer}]"},
			config: "plugins: [{type: queue-scorer}]", warnings: []string{"nothing calls the tokenizer"},
		},
	})
}

func TestTheDefaultConfigUsesATokenizer(t *testing.T) {
	out, err := Resolve(Input{TokenizerURL: "http://t:8000", Version: release("1.0.0")})
	text, _ := out.CommandLine.Value(textFlags...)
	if err != nil || len(out.Warnings) > 0 || !strings.Contains(text, "type: token-producer") || !strings.Contains(text, "url: http://t:8000") {
		t.Errorf("got error %v, warnings %q and the config:\n%s", err, out.Warnings, text)
	}
}

func TestBadInputIsAProblemThatNamesItsPlace(t *testing.T) {
	aliases := "a: &a [" + strings.Repeat("xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx,", 500) + "]\nb: [" + strings.Repeat("*a,", 6) + "]\n"
	for name, c := range map[string]struct {
		in   Input
		want string
	}{
		"not YAML":                  {Input{Text: "plugins: ["}, "spec.router.scheduler.config is not"},
		"not a mapping":             {Input{Text: "- a"}, "write a mapping"},
		"only a comment":            {Input{Text: "# later"}, "write a mapping"},
		"a key twice":               {Input{Text: "plugins: []\nplugins: []"}, "already set"},
		"another kind":              {Input{Text: "kind: ConfigMap"}, "set its kind"},
		"a kind that is a mapping":  {Input{Text: "kind: {a: b}"}, "set its kind"},
		"plugins as a mapping":      {Input{Text: "plugins: {a: b}"}, "plugins must be a list"},
		"a plugin without a type":   {Input{Text: "plugins: [{type: a}, {name: b}]"}, "plugins[1] must be a mapping with a type"},
		"parameters as a list":      {Input{Text: "plugins: [{type: a, parameters: [1]}]"}, "plugins[0].parameters"},
		"a reference as a word":     {Input{Text: "schedulingProfiles: [{name: a, plugins: [b]}]"}, "schedulingProfiles[0].plugins[0]"},
		"a broken flag":             {Input{CommandLine: args("--config-text", "[")}, "--config-text in spec.router.scheduler.template"},
		"a flag without its value":  {Input{CommandLine: args("-v=4", "--config-file")}, "--config-file without a value"},
		"too long":                  {Input{Text: "a: " + strings.Repeat("b", MaxText)}, "limit of 120 KiB"},
		"too long once expanded":    {Input{Text: aliases, ModelTLS: true}, "limit of 120 KiB"},
		"aliases of a long text":    {Input{Text: "a: &a " + strings.Repeat("x", 1<<10) + "\nb: [" + strings.Repeat("*a,", 300) + "]"}, "aliases stand for more"},
		"deep nesting":              {Input{Text: strings.Repeat("{a: ", 25) + "x" + strings.Repeat("}", 25)}, "limit of 24 levels"},
		"many plugins":              {Input{Text: "plugins: [" + strings.Repeat("{type: a},", 257) + "]"}, "plugins has more than the limit of 256"},
		"a long name":               {Input{Text: "plugins: [{type: a, name: " + strings.Repeat("x", 254) + "}]"}, "plugins[0] has a name of more"},
		"a tag directive":           {Input{Text: "%TAG ! a\n---\nplugins: []"}, "%TAG directive"},
		"a threshold in words":      {Input{Version: release("0.7.0"), Text: "plugins: [{type: pd-profile-handler, parameters: {threshold: many}}]"}, "threshold"},
		"a metric flag with a file": {Input{Version: release("0.7.0"), CommandLine: args("--config-file=/f", "--lora-info-metric=x")}, "--lora-info-metric"},
		"a path flag with a file":   {Input{Version: release("0.10.0"), CommandLine: args("--config-file=/f", "--model-server-metrics-path=/m")}, "metrics-data-source"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Resolve(c.in)
			if p := problem.From(err); p == nil || p.Reason != InvalidSchedulerConfig || !strings.Contains(p.Message, c.want) {
				t.Errorf("got %v, want a problem with %q", err, c.want)
			}
		})
	}
}

// FuzzResolve holds that no config makes an edit panic, and that what comes out is accepted again.
func FuzzResolve(f *testing.F) {
	f.Add("plugins: [{type: pd-profile-handler, name: a, parameters: {threshold: 3}}, {type: prefix-based-pd-decider, name: a}]")
	f.Add("plugins: [{type: precise-prefix-cache-scorer, parameters: {indexerConfig: 1}}, {type: prefix-cache-scorer, parameters: null}]")
	f.Add("plugins: [{type: token-producer, parameters: {vllm: [], modelName: {}}}]\nschedulingProfiles: [{name: a}]")
	f.Fuzz(func(t *testing.T, text string) {
		in := Input{Text: text, Version: release("0.10.0"), ModelTLS: true, TokenizerURL: "http://t", CommandLine: args("--lora-info-metric=x")}
		out, err := Resolve(in)
		if err != nil {
			if problem.From(err) == nil {
				t.Fatalf("%v is not a problem", err)
			}
			return
		}
		in.Text, in.CommandLine = "", out.CommandLine
		if _, err := Resolve(in); err != nil {
			t.Fatalf("the output is refused: %v", err)
		}
	})
}
