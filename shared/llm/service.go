// Package llm turns an LLMInferenceService and its configs into the one spec that the controllers
// act on. Each controller does so for itself, with this code, and so all reach the same spec.
//
// It reads services, configs and the scheduler's ConfigMap, and writes nothing.
package llm

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/names"
)

// The reasons of PresetsCombined, besides problem.InvalidSpec and problem.InvalidConfigMap.
const (
	ConfigNotFound        = "ConfigNotFound"
	CombineBaseError      = "CombineBaseError"
	InvalidRenderedConfig = "InvalidRenderedConfig"
)

// Service is a service whose Spec is merged, rendered and valid. Its metadata and status are as stored.
type Service struct {
	v1alpha2.LLMInferenceService
	// Applied lists the configs that were merged, in order.
	Applied []v1alpha2.AppliedConfigRef
	// Replacements are those of Applied that stand in for an embedded preset.
	Replacements []v1alpha2.AppliedConfigRef
	// SchedulerConfig is the text that router.scheduler.config holds or refers to, if any.
	SchedulerConfig string
	// Tokenizer says whether a tokenizer runs beside the scheduler.
	Tokenizer bool
	// ReadsStatus says that a template may have read the status, so a status write can change Spec.
	ReadsStatus bool

	// tenant holds the specs that the tenant controls, unmerged and unrendered.
	tenant []map[string]any
	// layers holds those and the platform's presets.
	layers []layer
	// schedulerSource is the ConfigMap that SchedulerConfig was read from, if any.
	schedulerSource podinputs.Source
	// absent holds the names of the sources that were looked for and not found.
	absent sets.Set[string]
}

// ModelName is the name that requests use.
func (s *Service) ModelName() string { return *s.Spec.Model.Name }

// PublishedName qualifies the name of the model, or of an adapter, with the namespace.
func (s *Service) PublishedName(model string) string {
	return "publishers/" + s.Namespace + "/models/" + model
}

// Adapters are the LoRA adapters, in name order. Each has a name.
func (s *Service) Adapters() []v1alpha2.ModelSpec {
	return ptr.Deref(s.Spec.Model.LoRA, v1alpha2.LoRASpec{}).Adapters
}

// ModelNames returns the names that the service answers to: the base model's, and then its adapters'.
func (s *Service) ModelNames() []string {
	models := []string{s.ModelName()}
	for _, adapter := range s.Adapters() {
		models = append(models, *adapter.Name)
	}
	return models
}

// Child is the name of a child.
func (s *Service) Child(suffix string) string { return names.Child(s.Name, suffix) }

// Scheduler is router.scheduler, or nil.
func (s *Service) Scheduler() *v1alpha2.SchedulerSpec { return scheduler(&s.Spec) }

// PoolRef is the name of the user's own pool, or empty.
func (s *Service) PoolRef() string { return poolRef(&s.Spec) }

// ManagesScheduler reports whether the scheduler and its pool are ours to make.
func (s *Service) ManagesScheduler() bool { return managesScheduler(&s.Spec) }

// ManagesRoute reports whether the HTTPRoute is ours to make.
func (s *Service) ManagesRoute() bool { return managesRoute(&s.Spec) }

// PoolName is the name of the pool that the service uses, if it has a scheduler.
func (s *Service) PoolName() string { return poolName(s.Name, &s.Spec) }

// WantsRouter reports whether the spec asks for anything that router-controller evaluates.
func (s *Service) WantsRouter() bool {
	r := s.Spec.Router
	return r != nil && (r.Route != nil || r.Scheduler != nil ||
		(r.Gateway != nil && len(r.Gateway.Refs) > 0) || (r.Ingress != nil && len(r.Ingress.Refs) > 0))
}

// SecretInputs returns the annotations that name a storage Secret, for pin.HashInputs. The ConfigMap
// says which key counts, but the hash must not depend on the ConfigMap, so it takes both usual ones.
func (s *Service) SecretInputs() map[string]string {
	var inputs map[string]string
	for _, key := range []string{"serving.kserve.io/storageSecretName", "serving.kserve.io/secretName"} {
		if name, ok := s.Annotations[key]; ok {
			inputs = labels.Merge(inputs, labels.Set{key: name})
		}
	}
	return inputs
}

// TenantInputs returns what the tenant wrote at some dotted paths of the spec, in the service and in
// the configs that count as the tenant's, for pin.HashInputs. A layer that says nothing there leaves
// no trace, so adding a config that only routes rolls no model.
func (s *Service) TenantInputs(paths ...string) []map[string]any {
	var inputs []map[string]any
	for _, layer := range s.tenant {
		picked := map[string]any{}
		for _, path := range paths {
			if value, ok, _ := unstructured.NestedFieldNoCopy(layer, strings.Split(path, ".")...); ok {
				picked[path] = value
			}
		}
		if len(picked) > 0 {
			inputs = append(inputs, picked)
		}
	}
	return inputs
}

func scheduler(spec *v1alpha2.LLMInferenceServiceSpec) *v1alpha2.SchedulerSpec {
	return ptr.Deref(spec.Router, v1alpha2.RouterSpec{}).Scheduler
}

func poolRef(spec *v1alpha2.LLMInferenceServiceSpec) string {
	if s := scheduler(spec); s != nil && s.Pool != nil && s.Pool.Ref != nil {
		return s.Pool.Ref.Name
	}
	return ""
}

func poolName(service string, spec *v1alpha2.LLMInferenceServiceSpec) string {
	if ref := poolRef(spec); ref != "" {
		return ref
	}
	return names.Child(service, SuffixPool)
}

func managesScheduler(spec *v1alpha2.LLMInferenceServiceSpec) bool {
	return scheduler(spec) != nil && poolRef(spec) == ""
}

func managesRoute(spec *v1alpha2.LLMInferenceServiceSpec) bool {
	route := ptr.Deref(spec.Router, v1alpha2.RouterSpec{}).Route
	return route != nil && (route.HTTP == nil || len(route.HTTP.Refs) == 0)
}

// GroupSize is the number of pods in each group of a multi-node workload.
func GroupSize(p *v1alpha2.ParallelismSpec) int32 {
	switch {
	case p == nil:
		return 1
	case p.Data != nil:
		return max(*p.Data/max(ptr.Deref(p.DataLocal, 1), 1), 1)
	}
	return ptr.Deref(p.Pipeline, 1)
}
