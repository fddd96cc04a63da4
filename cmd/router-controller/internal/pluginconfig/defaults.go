package pluginconfig

import (
	"slices"
	"strings"
)

const (
	stableAPIVersion = "llm-d.ai/v1"
	apiVersion       = "llm-d.ai/v1alpha1"
	legacyAPIVersion = "inference.networking.x-k8s.io/v1alpha1"
)

// The types of plugin that this package declares or edits.
const (
	singleProfileHandler = "single-profile-handler"
	headersHandler       = "disagg-headers-handler"
	disaggHandler        = "disagg-profile-handler"
	alwaysDecider        = "always-disagg-pd-decider"
	prefixDecider        = "prefix-based-pd-decider"
	prefillFilter        = "prefill-filter"
	decodeFilter         = "decode-filter"
	queueScorer          = "queue-scorer"
	kvCacheScorer        = "kv-cache-utilization-scorer"
	prefixScorer         = "prefix-cache-scorer"
	noHitScorer          = "no-hit-lru-scorer"
	activeRequestScorer  = "active-request-scorer"
	loraScorer           = "lora-affinity-scorer"
	maxScorePicker       = "max-score-picker"
	tokenProducer        = "token-producer" //nolint:gosec // These tokens are a language model's.
	preciseProducer      = "precise-prefix-cache-producer"
	metricsSource        = "metrics-data-source"
	metricsExtractor     = "core-metrics-extractor"
)

// Shape is what the default config depends on.
type Shape struct {
	// Disaggregated services have prefill pods of their own.
	Disaggregated bool
	// Adapters says that the model has LoRA adapters.
	Adapters bool
}

// Divides reports whether a command line has a config that sends requests to prefill pods.
func (c CommandLine) Divides() bool {
	return slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(word string) bool { return strings.Contains(word, prefillFilter) })
}

type profile struct {
	name, filter string
	scorers      []scorer
}

type scorer struct {
	plugin string
	weight int
}

func defaultConfig(shape Shape, version Version) document {
	types := []string{singleProfileHandler, queueScorer, kvCacheScorer, prefixScorer, noHitScorer, maxScorePicker}
	profiles := []profile{{name: "default", scorers: []scorer{{queueScorer, 2}, {kvCacheScorer, 2}, {prefixScorer, 3}, {noHitScorer, 2}}}}
	if shape.Disaggregated {
		types = []string{
			prefillFilter, decodeFilter, queueScorer, kvCacheScorer, activeRequestScorer, prefixScorer, maxScorePicker, alwaysDecider, disaggHandler,
		}
		if version.before(v011) {
			types = slices.Insert(types, 0, headersHandler)
		}
		profiles = []profile{
			{name: "prefill", filter: prefillFilter, scorers: []scorer{{prefixScorer, 3}, {queueScorer, 2}, {kvCacheScorer, 2}}},
			{name: "decode", filter: decodeFilter, scorers: []scorer{{activeRequestScorer, 2}, {prefixScorer, 3}}},
		}
	}
	var first []scorer
	if shape.Adapters {
		types, first = append(types, loraScorer), []scorer{{loraScorer, 4}}
	}

	d := document{keyAPIVersion: apiVersion, "kind": configKind}
	if version.before(v09) {
		d[keyAPIVersion] = legacyAPIVersion
	} else if version.since(v1) {
		d[keyAPIVersion] = stableAPIVersion
	}
	for _, pluginType := range types {
		if plugin := d.ensure(pluginType); pluginType == disaggHandler {
			plugin.child(keyParameters).child("deciders")["prefill"] = alwaysDecider
		}
	}
	var entries []object
	for _, p := range profiles {
		p.scorers = slices.Concat(first, p.scorers)
		entries = append(entries, p.object())
	}
	object(d).setList(keyProfiles, entries)
	return d
}

func (p profile) object() object {
	var refs []object
	if p.filter != "" {
		refs = append(refs, object{keyRef: p.filter})
	}
	for _, s := range p.scorers {
		refs = append(refs, object{keyRef: s.plugin, "weight": s.weight})
	}
	entry := object{keyName: p.name}
	entry.setList(keyPlugins, append(refs, object{keyRef: maxScorePicker}))
	return entry
}
