package llm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quartet-serving/quartet/test/limits"
)

func numbered(count int, format string) string {
	var items strings.Builder
	for i := range count {
		fmt.Fprintf(&items, format, i)
	}
	return items.String()
}

func TestLimits(t *testing.T) {
	text := func(n int) string { return strings.Repeat("x", n) }
	server := func(fields string) string { return "template: {containers: [{name: main, " + fields + "}]}" }
	tiers := func(n int) string {
		return "kvCacheOffloading: {cpu: 1Gi, secondary: [" + numbered(n, "{fileSystem: {pvc: {ref: {name: p%d}}}},") + "]}"
	}
	adapters := func(list string) string { return "model: {uri: hf://a/b, lora: {adapters: [" + list + "]}}" }
	routerList := func(field, item string) func(int) string {
		return func(n int) string { return withModel + "router: {" + fmt.Sprintf(field, numbered(n, item)) + "}" }
	}
	for name, c := range map[string]struct {
		limit   int
		message string
		spec    func(n int) string
	}{
		"baseRefs":          {64, "the limit is 64", func(n int) string { return withModel + "baseRefs: [" + strings.Repeat("{name: base},", n) + "]" }},
		"adapters":          {256, "the limit is 256", func(n int) string { return adapters(numbered(n, "{name: a%d, uri: hf://a/b},")) }},
		"a model's name":    {512, "limit of 512", func(n int) string { return "model: {uri: hf://a/b, name: " + text(n) + "}" }},
		"an adapter's name": {512, "limit of 512", func(n int) string { return adapters("{uri: hf://a/b, name: " + text(n) + "}") }},
		"tiers":             {16, "limit", func(n int) string { return withModel + tiers(n) }},
		"prefill's tiers":   {16, "limit", func(n int) string { return withModel + "prefill: {" + tiers(n) + "}" }},
		"Gateways":          {64, "gateway.refs has", routerList("gateway: {refs: [%s]}", "{name: g%d},")},
		"Ingresses":         {64, "ingress.refs has", routerList("ingress: {refs: [%s]}", "{name: i%d},")},
		"routes":            {64, "http.refs has", routerList("route: {http: {refs: [%s]}}", "{name: r%d},")},
		"a route's parents": {64, "parentRefs has", routerList("route: {http: {spec: {parentRefs: [%s]}}}", "{name: g%d},")},
		"a route's hosts":   {64, "hostnames has", routerList("route: {http: {spec: {hostnames: [%s]}}}", "h%d,")},
		// At ten times these two, the spec is over its own limit.
		"an argument": {131_071, "more than", func(n int) string { return withModel + server("args: ["+text(n)+"]") }},
		"a variable":  {131_071, "more than", func(n int) string { return withModel + server("env: [{name: A, value: "+text(n-len("A="))+"}]") }},
	} {
		limits.Check(t, name, c.limit, c.message, func(t *testing.T, n int) error {
			_, err := resolver(t, false, serviceYAML(c.spec(n)), configYAML("team", "base", "replicas: 1"))()
			return err
		})
	}
}

// The presets count too, so the most that a tenant's layers can have is a little under the limit.
func TestTheLimitOnAServiceWithItsConfigs(t *testing.T) {
	const each, message = 1000, "fields and list items"
	limits.Check(t, "in thousands", MaxValues/each-1, message, func(t *testing.T, n int) error {
		// No config is over the limit by itself.
		const configs = 20
		config := "template: {containers: [{name: main, args: [" + strings.Repeat("a,", n*each/configs) + "]}]}"
		documents := []string{serviceYAML(withModel + "baseRefs: [" + numbered(configs, "{name: c%d},") + "]")}
		for i := range configs {
			documents = append(documents, configYAML("team", fmt.Sprint("c", i), config))
		}
		_, err := resolver(t, false, documents...)()
		return err
	})
}
