package controller

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/test/fixture"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// outline prints what a pass wants of its routes, a line to a match.
func outline(o outcome) string {
	var text strings.Builder
	if o.routeProblem != nil {
		fmt.Fprintf(&text, "%s: %s\n", o.routeProblem.Reason, o.routeProblem.Message)
	}
	for _, note := range o.ignored {
		fmt.Fprintln(&text, "ignored:", note)
	}
	for _, r := range o.routesNow {
		fmt.Fprintf(&text, "%s, hosts %v\n", r.Name, r.Spec.Hostnames)
		for _, p := range r.Spec.ParentRefs {
			fmt.Fprintf(&text, "  parent %s/%s, section %q\n", ptr.Deref(p.Namespace, ""), p.Name, ptr.Deref(p.SectionName, ""))
		}
		for _, rule := range r.Spec.Rules {
			outlineRule(&text, rule)
		}
	}
	return text.String()
}

func outlineRule(text *strings.Builder, rule gatewayv1.HTTPRouteRule) {
	fmt.Fprintf(text, "  rule %q", ptr.Deref(rule.Name, ""))
	for _, filter := range rule.Filters {
		fmt.Fprintf(text, ", rewritten to %s", *filter.URLRewrite.Path.ReplacePrefixMatch)
	}
	if rule.Timeouts != nil {
		fmt.Fprintf(text, ", timeout %s", *rule.Timeouts.Request)
	}
	for _, m := range rule.Matches {
		fmt.Fprintf(text, "\n    %s %s", *m.Path.Type, *m.Path.Value)
		for _, header := range m.Headers {
			fmt.Fprintf(text, " with %s: %s", header.Name, header.Value)
		}
	}
	for _, b := range rule.BackendRefs {
		fmt.Fprintf(text, "\n    -> %s %s:%d, weight %d", strings.TrimSuffix(string(*b.Kind)+"."+string(*b.Group), "."), b.Name, *b.Port, *b.Weight)
	}
	fmt.Fprintln(text)
}

func withRules(b *fixture.Builder, rules string) *fixture.Builder {
	return b.Spec("router: {route: {http: {spec: {rules: [" + rules + "]}}}}")
}

func adapters(names ...string) string {
	var items []string
	for _, name := range names {
		items = append(items, fmt.Sprintf("{name: %q, uri: hf://example/adapter}", name))
	}
	return "model: {lora: {adapters: [" + strings.Join(items, ", ") + "]}}"
}

func member(name string, weight int) *fixture.Builder {
	return fixture.LLMService("ns", name).Spec("{model: {name: opt}, router: {route: {group: g, weight: %d}}}", weight)
}

const (
	toPool   = `backendRefs: [{group: inference.networking.x-k8s.io, kind: InferencePool, name: chat-inference-pool, port: 8000}]`
	onHeader = `headers: [{name: x-gateway-model-name, value: publishers/ns/models/opt}]`
	// twoRules are one for the service's own path and one for the model's header.
	twoRules = `{matches: [{path: {value: /ns/chat}}], ` + toPool + `}, {matches: [{` + onHeader + `}], ` + toPool + `}`
)

// olderPreset is a route preset as KServe's earlier releases left it: no parent, no rule names, nothing
// on the model header, the v1alpha2 group, and defaults left to the server.
func olderPreset() *fixture.Builder {
	const base = "/{{ .ObjectMeta.Namespace }}/{{ .ObjectMeta.Name }}"
	rule := func(path, rewrite, backend, suffix string) string {
		return fmt.Sprintf(`{matches: [{path: {value: %q}}], timeouts: {request: 0s, backendRequest: 0s},
			filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: %s}}}],
			backendRefs: [{%s, port: 8000, name: %q}]}`, base+path, rewrite, backend, "{{ ChildName .ObjectMeta.Name `"+suffix+"` }}")
	}
	return withRules(fixture.LLMConfig("kserve", "kserve-config-llm-router-route"),
		rule("/v1/completions", "/v1/completions", "group: "+olderGroup+", kind: InferencePool", "-inference-pool")+", "+
			rule("", "/", "kind: Service", "-kserve-workload-svc"))
}

func TestRoutes(t *testing.T) {
	type objects = []*fixture.Builder
	optedOut := defaultGateway().Annotation(llm.ModelRoutingAnnotation, "false")
	for name, given := range map[string]objects{
		"stock rules":                   {chat().Route()},
		"stock rules with a scheduler":  {chat().Route().Scheduler().Spec(adapters("sql", "legal"))},
		"a name that no match may hold": {chat().Route().Spec(`model: {name: "a b"}`).Spec(adapters("org/ok:1", "$(id)", "a/../b", "x`y"))},
		"named gateways": {
			withRules(chat(), `{}`).Spec("router: {gateway: {refs: [{name: edge, sectionName: web}, {namespace: kserve, name: kserve-ingress-gateway}]}}"),
			fixture.New(fixture.Gateway, "ns", "edge").Spec("{gatewayClassName: test, listeners: [{name: web, protocol: HTTPS, port: 443}]}"),
		},
		"an older preset":                  {chat().Route().Spec(adapters("sql")), olderPreset()},
		"an older preset with a scheduler": {chat().Route().Scheduler(), olderPreset()},
		"an older preset in a group":       {member("chat", 90), member("canary", 10), olderPreset()},
		"own rules without a scheduler":    {withRules(chat(), twoRules)},
		"own rules with a scheduler":       {withRules(chat().Scheduler(), twoRules)},
		"own pool keeps its group":         {withRules(chat(), twoRules).Spec("router: {scheduler: {pool: {ref: {name: mine}}}}")},
		"a pool on another port":           {withRules(chat(), `{backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: chat-inference-pool, port: 80}]}`)},
		"another backend beside a group": {
			withRules(member("chat", 9), `{backendRefs: [{name: chat-kserve-workload-svc, port: 8000, weight: 90}, {name: overflow, port: 8000, weight: 10}]}`),
		},
		"a pool in another namespace": {
			withRules(chat(), `{backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, namespace: other, name: chat-inference-pool, port: 80}]}`),
		},
		"a prefix rewrite on the header": {withRules(chat().Spec(adapters("sql")),
			`{name: r, matches: [{path: {value: /api}, `+onHeader+`}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}]}`)},
		"model routing disabled":               {withRules(chat().Spec(adapters("sql")), twoRules), ingressConfig(`{"modelBasedRoutingMode": "disabled"}`)},
		"model routing refused by the gateway": {withRules(chat(), twoRules), optedOut},
		"model routing forced":                 {withRules(chat(), twoRules), optedOut, ingressConfig(`{"modelBasedRoutingMode": "forced"}`)},
		"model routing off for the workload":   {withRules(chat(), twoRules).Spec(`annotations: {%s: "false"}`, llm.ModelRoutingAnnotation)},
		"no rule left":                         {withRules(chat(), `{matches: [{`+onHeader+`}]}`), optedOut},
		"own timeouts left out":                {withRules(chat(), `{timeouts: {request: 30s}}`), ingressConfig(`{"disableHTTPRouteTimeout": true}`)},
		"a group":                              {member("chat", 90), member("canary", 10), member("idle", 5).Stopped(), member("other", 5).Spec("model: {name: x}")},
		"a group of pools": {
			withRules(member("chat", 90).Scheduler(), twoRules), member("managed", 10).Scheduler(),
			member("own", 0).Spec("router: {scheduler: {pool: {ref: {name: mine}}}}"),
		},
		"a group of a pool and a service": {withRules(member("chat", 90).Scheduler(), twoRules), member("plain", 10)},
	} {
		t.Run(name, func(t *testing.T) { expectGolden(t, name, outline(newCluster(t, given...).pass(t))) })
	}
}

func expectGolden(t *testing.T, name, got string) {
	t.Helper()
	golden := filepath.Join("testdata", strings.ReplaceAll(name, " ", "-")+".txt")
	if *update {
		check(t, os.WriteFile(golden, []byte(got), 0o644))
	}
	want, err := os.ReadFile(golden)
	check(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("the result differs from %s (-want +got):\n%s", golden, diff)
	}
}

func TestAdaptersFitGatewayAPI(t *testing.T) {
	for _, count := range []int{7, 8, 9, 12, 13, 100, llm.MaxAdapters} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			var names []string
			want := map[string]int{"publishers/ns/models/opt": 9}
			for i := range count {
				names = append(names, fmt.Sprint("a", i))
				want["publishers/ns/models/"+names[i]] = 9
			}
			got := map[string]int{}
			for _, r := range newCluster(t, chat().Route().Spec(adapters(names...))).pass(t).routesNow {
				total, ruleNames := 0, map[gatewayv1.SectionName]bool{}
				for _, rule := range r.Spec.Rules {
					if total += len(rule.Matches); len(rule.Matches) > 64 || ruleNames[*rule.Name] {
						t.Errorf("%s: rule %s has %d matches, or is named twice", r.Name, *rule.Name, len(rule.Matches))
					}
					ruleNames[*rule.Name] = true
					for _, match := range rule.Matches {
						for _, header := range match.Headers {
							got[header.Value]++
						}
					}
				}
				if len(r.Spec.Rules) > 16 || total > 128 {
					t.Errorf("%s has %d rules and %d matches", r.Name, len(r.Spec.Rules), total)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("matches by header value (-want +got):\n%s", diff)
			}
		})
	}
}

func TestARuleIsNotRepeatedForAdaptersWithoutLimit(t *testing.T) {
	var names []string
	for i := range llm.MaxAdapters {
		names = append(names, fmt.Sprint("a", i))
	}
	const rewrite = "{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}"
	many := strings.Repeat("{},", 5000)
	for name, rule := range map[string]string{
		"many filters":  "{matches: [{" + onHeader + "}], filters: [" + many + rewrite + "], " + toPool + "}",
		"a large match": "{matches: [{" + onHeader + ", queryParams: [" + many + "]}], " + toPool + "}",
	} {
		t.Run(name, func(t *testing.T) {
			o := newCluster(t, withRules(chat().Route(), rule).Spec(adapters(names...))).pass(t)
			expectCondition(t, o.status(), "HTTPRoutesReady", "False InvalidSpec", "limit of 16 MiB")
		})
	}
}

func TestTheStockRulesFitTheLargestGroupWithTheMostAdapters(t *testing.T) {
	var names []string
	for i := range llm.MaxAdapters {
		names = append(names, fmt.Sprintf("%s%d", strings.Repeat("a", 500), i))
	}
	var members []*fixture.Builder
	for i := range 16 {
		members = append(members, member(fmt.Sprint("m", i), 1).Spec(adapters(names...)))
	}
	if o := newCluster(t, members...).pass(t); o.routeProblem != nil || len(o.split.Shares) != 16 {
		t.Errorf("got the problem %v and %d shares", o.routeProblem, len(o.split.Shares))
	}
}

func TestAGroupKeepsItsHeaviestMembers(t *testing.T) {
	var members []*fixture.Builder
	for weight := range 18 {
		members = append(members, member(fmt.Sprintf("m%02d", weight), weight))
	}
	o := newCluster(t, members...).pass(t)
	if shares := o.split.Shares; len(shares) != 16 || shares[0].Weight != 2 {
		t.Errorf("shares = %v, want those of weight 2 to 17", shares)
	}
	expectCondition(t, o.status(), "GroupDegraded", "True TooManyMembers", "m00, m01")
}

func TestAGroupWithoutWeightIsDegraded(t *testing.T) {
	o := newCluster(t, member("chat", 0), member("stable", 100).Stopped()).pass(t)
	expectCondition(t, o.status(), "GroupDegraded", "True NoWeight", "spec.router.route.weight")
}
