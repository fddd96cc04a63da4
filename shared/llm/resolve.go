package llm

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/decode"
	"github.com/quartet-serving/quartet/shared/merge"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

const (
	// MaxBaseRefs is the most configs that a service may name.
	MaxBaseRefs = 64
	// MaxValues is the most fields and list items in a service and its configs together. Two bytes of
	// JSON can stand for a struct of kilobytes, so the size of the objects is no bound.
	MaxValues = 20_000
)

type spec = v1alpha2.LLMInferenceServiceSpec

var specPath = field.NewPath("spec")

// A layer is one partial spec, checked but not decoded.
type layer struct {
	ref     v1alpha2.AppliedConfigRef
	content map[string]any
	// platform is set on the presets of Quartet and of the system namespace. A change to one is held
	// back from running pods; a change to any other layer is the tenant's wish.
	platform bool
	// stock is the suffix of an embedded preset, and otherwise empty.
	stock string
	// role is the place that a config fills, and held says that its edits restart no pod. See podinputs.Source.
	role string
	held bool
}

// Resolve merges presets, baseRefs and the service's own spec, renders the templates in the result
// and validates it. A mistake in any of these is a problem. The stored object is not changed.
func Resolve(ctx context.Context, reader client.Reader, cfg *config.Config, stored *unstructured.Unstructured) (*Service, error) {
	s, own, err := decodeService(stored)
	if err != nil {
		return nil, err
	}
	s.absent = sets.New[string]()
	configs := finder{reader: reader, config: cfg, env: cfg.Environment, service: s, namespace: s.Namespace, system: cfg.SystemNamespace}
	bases, err := configs.baseRefs(ctx, own.content)
	if err != nil {
		return nil, err
	}
	own.content = withoutDefaultedName(own.content, s.Name)
	layers := slices.Concat(bases, []layer{own})

	suffixes, err := configs.selectPresets(ctx, layers)
	if err != nil {
		return nil, err
	}
	presets, err := configs.presets(ctx, s, suffixes)
	if err != nil {
		return nil, err
	}
	s.Tokenizer = slices.Contains(suffixes, presetTokenizer)
	layers = slices.Concat(presets, layers)

	for _, l := range layers {
		if l.ref.Name != "" {
			s.Applied = append(s.Applied, l.ref)
		}
		if l.ref.Source == v1alpha2.ConfigSourcePreset && l.stock == "" {
			s.Replacements = append(s.Replacements, l.ref)
		}
		s.layers = append(s.layers, l)
		if !l.platform {
			s.tenant = append(s.tenant, l.content)
		}
		// These fields can change without an edit of the service.
		s.ReadsStatus = s.ReadsStatus || l.reads("Status", "ResourceVersion", "Finalizers", "OwnerReferences")
	}
	if err := s.render(cfg, layers); err != nil {
		return nil, err
	}
	slices.SortFunc(s.Adapters(), func(a, b v1alpha2.ModelSpec) int { return strings.Compare(*a.Name, *b.Name) })
	// A preset may have brought a config of its own, and an inline one is now rendered.
	if s.SchedulerConfig, err = readSchedulerConfig(ctx, reader, cfg, s); err != nil {
		return nil, &schedulerConfigError{err, s}
	}
	return s, nil
}

func decodeService(stored *unstructured.Unstructured) (*Service, layer, error) {
	s := &Service{}
	s.SetGroupVersionKind(v1alpha2.ServiceKind)
	content, specErr := checkedSpec(stored)
	metadata, _ := stored.Object["metadata"].(map[string]any)
	if err := decode.Strict(metadata, field.NewPath("metadata"), &s.ObjectMeta); err != nil {
		// The stub of an oversized service keeps all its finalizers, and its spec says which part is too large.
		return nil, layer{}, cmp.Or(specErr, err)
	}
	s.Status = *status.Of[v1alpha2.LLMInferenceServiceStatus](stored)
	return s, layer{content: content}, specErr
}

func checkedSpec(obj *unstructured.Unstructured) (map[string]any, error) {
	if countValues(obj.Object["spec"]) > MaxValues {
		return nil, errTooManyValues
	}
	if err := decode.Check(obj.Object["spec"], specPath, reflect.TypeFor[spec]()); err != nil {
		return nil, err
	}
	content, _ := obj.Object["spec"].(map[string]any)
	return content, nil
}

// withoutDefaultedName drops a model.name that equals the service's name. KServe's webhook wrote
// that default into stored services, where a config's name then won over it, and must still.
func withoutDefaultedName(content map[string]any, service string) map[string]any {
	if model, _ := content["model"].(map[string]any); model["name"] != service {
		return content
	}
	return without(content, "model", "name")
}

// combine merges layers, and also decodes the result for choosing presets and rendering templates. The route's rules
// are most of a typical spec, so they are decoded only if a template reads them.
func combine(service string, layers []layer) (spec, map[string]any, error) {
	contents := []map[string]any{{"model": map[string]any{"name": service}}}
	values := 0
	for _, l := range layers {
		if values += countValues(l.content); values > MaxValues {
			return spec{}, nil, errTooManyValues
		}
		contents = append(contents, l.content)
	}
	content := merge.Layers[spec](contents...)
	read := content
	if !slices.ContainsFunc(layers, func(l layer) bool { return l.reads("Rules") }) {
		read = without(content, "router", "route", "http", "spec", "rules")
	}
	decoded, err := decodeSpec(read)
	return decoded, content, err
}

// without leaves out the value at a path, and shares the rest with content.
func without(content map[string]any, path ...string) map[string]any {
	content = maps.Clone(content)
	if len(path) == 1 {
		delete(content, path[0])
	} else if inner, ok := content[path[0]].(map[string]any); ok {
		content[path[0]] = without(inner, path[1:]...)
	}
	return content
}

var errTooManyValues = problem.New(problem.InvalidSpec,
	"spec has more than the limit of %d fields and list items, those of its configs included; shorten its lists", MaxValues)

func countValues(value any) int {
	count := 1
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			count += countValues(item)
		}
	case []any:
		for _, item := range value {
			count += countValues(item)
		}
	}
	return count
}

func decodeSpec(content map[string]any) (spec, error) {
	var decoded spec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &decoded); err != nil {
		return spec{}, problem.New(CombineBaseError, "the merged spec cannot be read: %v", err)
	}
	return decoded, nil
}

// render sets Spec from the layers.
func (s *Service) render(cfg *config.Config, layers []layer) error {
	merged, content, err := combine(s.Name, layers)
	if err != nil {
		return err
	}
	s.Spec = merged
	// A preset's template would fail on what these rules reject, with a worse message.
	if err := validateShape(&s.Spec); err != nil {
		return err
	}
	if content, err = expandSpec(s, cfg, content); err != nil {
		return err
	}
	if s.Spec, err = decodeSpec(content); err != nil {
		return err
	}
	s.yieldToTenant()
	return validate(s)
}

// CheckConfig returns a config's spec, or the problem that makes it unfit for any service.
func CheckConfig(obj *unstructured.Unstructured) (map[string]any, error) {
	content, err := checkedSpec(obj)
	if refs, _ := content["baseRefs"].([]any); len(refs) > 0 {
		return nil, problem.New(problem.InvalidSpec, "spec.baseRefs is not allowed in a config; list those configs in the service instead")
	}
	return content, err
}

func deref[T any](p *T) T {
	var zero T
	return ptr.Deref(p, zero)
}
