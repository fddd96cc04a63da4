package controller

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/address"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/test/fixture"
)

// expectCondition takes the status and the reason as one text, such as "False RefsInvalid".
func expectCondition(t *testing.T, st *llmstatus.Status, conditionType, want string, words ...string) {
	t.Helper()
	c := status.Find(st.Conditions, conditionType)
	if c == nil {
		t.Fatalf("%s is absent, want %s", conditionType, want)
	}
	if got := strings.TrimSpace(string(c.Status) + " " + c.Reason); got != want {
		t.Errorf("%s is %s (%s), want %s", conditionType, got, c.Message, want)
	}
	for _, word := range words {
		if !strings.Contains(c.Message, word) {
			t.Errorf("%s says %q, which lacks %q", conditionType, c.Message, word)
		}
	}
}

func TestAddresses(t *testing.T) {
	type objects = []*fixture.Builder
	onePath := func() *fixture.Builder { return withRules(chat(), `{matches: [{path: {value: /ns/chat}}]}`) }
	listeners := func(list string) *fixture.Builder { return defaultGateway().Spec("listeners: [" + list + "]") }
	const both = "{name: a, protocol: HTTP, port: 80}, {name: b, protocol: HTTPS, port: 443}, {name: c, protocol: TCP, port: 22}"
	front := func(name string, port int) *fixture.Builder {
		return fixture.New(fixture.Service, "kserve", name).Spec("ports: [{port: %d}]", port)
	}
	const frontLabel = "gateway.networking.k8s.io/gateway-name"
	ingress := func(content string) objects {
		return objects{chat().Spec("router: {ingress: {refs: [{name: web}]}}"), fixture.New(fixture.Ingress, "ns", "web").Merge(content)}
	}
	const workload = "http://chat-kserve-workload-svc.ns.svc.cluster.local:8000"

	// A star marks the address that is status.url.
	for name, tc := range map[string]struct {
		given objects
		want  []string
	}{
		"without a route": {objects{chat()}, []string{workload}},
		"with TLS as the pods have it, not as the ConfigMap does": {
			objects{chat().Merge("status: {annotations: {%s: https}}", llmstatus.SchemeKey)},
			[]string{"https://chat-kserve-workload-svc.ns.svc.cluster.local:8000"},
		},
		"stock rules": {objects{chat().Route().Scheduler()}, []string{
			"gateway-external-model-routing http://gateway.example.com/",
			"gateway-external http://gateway.example.com/ns/chat *",
			"gateway-external http://gateway.example.com/publishers/ns/models/opt",
		}},
		"two listeners": {objects{onePath(), listeners(both)}, []string{
			"gateway-external http://gateway.example.com/ns/chat *", "gateway-external https://gateway.example.com/ns/chat",
		}},
		"urlScheme chooses among external addresses": {objects{onePath(), listeners(both), ingressConfig(`{"urlScheme": "https"}`)}, []string{
			"gateway-external http://gateway.example.com/ns/chat", "gateway-external https://gateway.example.com/ns/chat *",
		}},
		"one section": {
			objects{onePath().Spec("router: {gateway: {refs: [{namespace: kserve, name: kserve-ingress-gateway, sectionName: b}]}}"), listeners(both)},
			[]string{"gateway-external https://gateway.example.com/ns/chat *"},
		},
		"a wildcard listener on an odd port": {
			objects{onePath(), listeners(`{name: a, protocol: HTTPS, port: 80, hostname: "*.example.com"}`)},
			[]string{"gateway-external https://inference.example.com:80/ns/chat *"},
		},
		"only the host names that the listener serves": {
			objects{
				onePath().Spec("router: {route: {http: {spec: {hostnames: [a.example.com, a.example.org]}}}}"),
				listeners(`{name: a, protocol: HTTP, port: 80, hostname: "*.example.com"}`),
			},
			[]string{"gateway-external http://a.example.com/ns/chat *"},
		},
		"a public address beats private ones": {
			objects{onePath(), defaultGateway().Merge(`status: {addresses: [{value: 10.0.0.1}, {value: "2001:db8::1"}, {value: gw.internal}]}`)},
			[]string{"internal http://10.0.0.1/ns/chat", "gateway-external http://[2001:db8::1]/ns/chat *", "internal http://gw.internal/ns/chat"},
		},
		"a Gateway without an address": {objects{onePath(), defaultGateway().Merge("status: null")}, nil},
		"the first labelled Service": {
			objects{
				onePath(), defaultGateway().Merge("status: null"), front("kserve-ingress-gateway", 80),
				front("z", 80).Label(frontLabel, "kserve-ingress-gateway"), front("y", 80).Label(frontLabel, "kserve-ingress-gateway"),
			},
			[]string{"gateway-internal http://y.kserve.svc.cluster.local/ns/chat *"},
		},
		"a Service of the Gateway's name, on the ports that it has": {
			objects{onePath(), listeners(both).Merge("status: null"), front("kserve-ingress-gateway", 443)},
			[]string{"gateway-internal https://kserve-ingress-gateway.kserve.svc.cluster.local/ns/chat *"},
		},
		"a Gateway without its class": {objects{onePath(), defaultGateway().Spec("gatewayClassName: absent")}, nil},
		"no regular expression is a path": {
			objects{withRules(chat(), `{matches: [{path: {type: RegularExpression, value: "/.*"}}, {path: {value: /a/b}}]}`)},
			[]string{"gateway-external http://gateway.example.com/a/b *"},
		},
		"an Ingress's paths to this service": {
			ingress(`spec: {rules: [{host: a.example.com, http: {paths: [
				{path: /docs, backend: {service: {name: docs}}}, {path: /llm, backend: {service: {name: chat-kserve-workload-svc}}}]}}]}`),
			[]string{"ingress-external http://a.example.com/llm *", workload},
		},
		"an Ingress's patterns": {
			ingress(`spec: {rules: [{host: a.example.com, http: {paths: [
				{path: "/llm(/|$)(.*)", backend: {service: {name: a}}}, {path: "/*", backend: {service: {name: a}}}]}}]}`),
			[]string{"ingress-external http://a.example.com/ *", "ingress-external http://a.example.com/llm", workload},
		},
		"an Ingress without a host": {
			ingress(`{spec: {defaultBackend: {service: {name: proxy}}}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}`),
			[]string{"ingress-external http://192.0.2.1/ *", workload},
		},
	} {
		t.Run(name, func(t *testing.T) {
			st := newCluster(t, tc.given...).pass(t).status()
			var got []string
			for _, a := range st.Addresses {
				line := a.Name + " " + a.URL
				if a.URL == st.URL {
					line += " *"
				}
				got = append(got, strings.TrimSpace(line))
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("addresses (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAddressesListTheNamesThatWorkThere(t *testing.T) {
	st := newCluster(t, chat().Route().Spec(adapters("sql", "a b"))).pass(t).status()
	var got [][]string
	for _, a := range st.Addresses[:2] {
		var names []string
		for _, model := range a.Models {
			names = append(names, strings.Replace(model.Name, "publishers/ns/models/", "@", 1))
		}
		got = append(got, names)
	}
	if diff := cmp.Diff([][]string{{"@opt", "@sql"}, {"@opt", "opt", "@a b", "a b", "@sql", "sql"}}, got); diff != "" {
		t.Errorf("models at / and at the service's path (-want +got):\n%s", diff)
	}
}

func TestAddressesFitInAStatus(t *testing.T) {
	var names, hosts, listeners []string
	for i := range llm.MaxAdapters {
		names = append(names, fmt.Sprintf("%0200d", i))
	}
	for i := range 16 {
		hosts = append(hosts, fmt.Sprintf("h%d.example.com", i))
		listeners = append(listeners, fmt.Sprintf("{name: l%d, protocol: HTTP, port: %d}", i, 8000+i))
	}
	st := newCluster(t,
		chat().Spec(adapters(names...)).Spec("router: {route: {http: {spec: {hostnames: [%s]}}}}", strings.Join(hosts, ", ")),
		defaultGateway().Spec("listeners: [%s]", strings.Join(listeners, ", ")),
	).pass(t).status()
	raw, err := json.Marshal(st)
	check(t, err)
	if len(raw) > 512<<10 || st.URL == "" {
		t.Errorf("the status has %d bytes and the URL %q", len(raw), st.URL)
	}
	expectCondition(t, st, "RouterFieldsIgnored", "True NotHonoured", "only the first 128", "too large to list the models")
}

func TestTheSearchForAddressesEnds(t *testing.T) {
	var rules, refs []string
	for i := range address.MaxFound + 1 {
		rules = append(rules, fmt.Sprintf("{host: h%d.example.com}", i))
	}
	objects := []*fixture.Builder{nil}
	for _, name := range []string{"a", "b"} {
		refs = append(refs, "{name: "+name+"}")
		objects = append(objects, fixture.New(fixture.Ingress, "ns", name).Spec("{defaultBackend: {service: {name: a}}, rules: [%s]}", strings.Join(rules, ", ")))
	}
	objects[0] = chat().Spec("router: {ingress: {refs: [%s]}}", strings.Join(refs, ", "))
	o := newCluster(t, objects...).pass(t)
	// The workload Service has one too.
	if found := len(o.addresses(o.finder())); found != address.MaxFound+1 {
		t.Errorf("found %d addresses, want %d", found, address.MaxFound+1)
	}
}

func TestAMissingGatewayClassIsNamed(t *testing.T) {
	o := newCluster(t, chat().Route(), defaultGateway().Spec("gatewayClassName: absent")).pass(t)
	expectCondition(t, o.status(), "HTTPRoutesReady", "False RefsInvalid", "GatewayClass absent")
	if len(o.routesNow) != 1 {
		t.Errorf("%d routes are wanted, want 1", len(o.routesNow))
	}
}

func TestFieldsWithoutEffectAreNamed(t *testing.T) {
	for name, tc := range map[string]struct{ router, words string }{
		"a scheduler's beside pool.ref": {"{route: {}, scheduler: {pool: {ref: {name: mine}}, replicas: 2, tokenizer: {}}}", "no effect: replicas, tokenizer;"},
		"Gateways without a route":      {"{gateway: {refs: [{namespace: kserve, name: kserve-ingress-gateway}]}}", "without a route"},
		"an Ingress to be made":         {"{ingress: {}}", "spec.router.ingress has no refs"},
	} {
		t.Run(name, func(t *testing.T) {
			st := newCluster(t, chat().Spec("router: "+tc.router)).pass(t).status()
			expectCondition(t, st, "RouterFieldsIgnored", "True NotHonoured", tc.words)
		})
	}
}

func TestWhatGatewayRefsDropFromAParentIsNamed(t *testing.T) {
	const gateway = "namespace: kserve, name: kserve-ingress-gateway"
	const refs = "gateway: {refs: [{" + gateway + "}]}"
	for name, tc := range map[string]struct{ parent, beside, want string }{
		"a port":                {"port: 80", refs, "parentRefs[0] loses its port"},
		"another kind":          {"kind: ListenerSet", refs, "parentRefs[0] loses its group and kind"},
		"nothing, if equal":     {"kind: Gateway", refs, ""},
		"nothing, without refs": {"port: 80", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := newCluster(t, chat().Spec("router: {route: {http: {spec: {parentRefs: [{%s, %s}]}}}, %s}", gateway, tc.parent, tc.beside)).pass(t)
			if tc.want != "" {
				expectCondition(t, o.status(), "RouterFieldsIgnored", "True NotHonoured", tc.want)
			} else if notes := o.fieldsIgnored(nil); len(notes) > 0 || len(o.routesNow) != 1 {
				t.Errorf("got %v and %d routes, want one route and no notice", notes, len(o.routesNow))
			}
		})
	}
}

func TestOneMoreRouteForAdaptersKeepsAServiceReady(t *testing.T) {
	var names []string
	for i := range 13 {
		names = append(names, fmt.Sprint("a", i))
	}
	o := heard(t, v1Group, healthy, healthy, chat().Spec(adapters(names...)).Merge(`status: {conditions: [{type: HTTPRoutesReady, status: "True"}]}`))
	// Long names are cut to fit around a hash, so the main route need not sort first.
	o.routesNow[0], o.routesNow[1] = o.routesNow[1], o.routesNow[0]
	expectCondition(t, o.status(), "HTTPRoutesReady", "True")
}
