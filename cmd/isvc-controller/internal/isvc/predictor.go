package isvc

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/decode"
	"github.com/quartet-serving/quartet/shared/merge"
)

const modelField = "model"

// shortcuts are the fields that stand for model with a format of the same name.
var shortcuts = []string{"sklearn", "xgboost", "tensorflow", "pytorch", "triton", "onnx", "huggingface", "pmml", "lightgbm", "paddle"}

// predictor is a stored predictor, with its shortcut spelled out.
type predictor struct {
	content map[string]any
	path    *field.Path
	// written is model, or the shortcut.
	written string
}

func (s *Service) addPredictors(spec *v1beta1.InferenceServiceSpec, raw map[string]any, root *field.Path) error {
	stable, err := spellOut(object(raw["predictor"]), root.Child("predictor"))
	if err != nil {
		return err
	}
	if err := s.addPredictor(stable, nil); err != nil {
		return err
	}
	entries, _ := raw["canary"].([]any)
	if err := checkCanaries(spec, s.Predictor(), root.Child("canary")); err != nil {
		return err
	}
	for i, entry := range entries {
		canary, err := spellOut(object(object(entry)["predictor"]), root.Child("canary").Index(i).Child("predictor"))
		if err != nil {
			return err
		}
		own := canary.content
		canary.content = overlay(inheritance(stable.content, own), own)
		if err := s.addPredictor(canary, &Canary{Name: spec.Canary[i].Predictor.Name, Percent: spec.Canary[i].TrafficPercent}); err != nil {
			return err
		}
		if err := s.Components[len(s.Components)-1].yieldTo(own); err != nil {
			return err
		}
	}
	return nil
}

func spellOut(content map[string]any, path *field.Path) (predictor, error) {
	p := predictor{content: ownkeys.Without(content, shortcuts...), path: path, written: modelField}
	for _, shortcut := range shortcuts {
		if content[shortcut] == nil {
			continue
		}
		if p.content[modelField] != nil {
			return p, Invalid(path, "sets both %s and %s; a predictor serves one model, so keep one", p.written, shortcut)
		}
		model := map[string]any{"modelFormat": map[string]any{"name": shortcut}}
		if slices.Contains([]string{"triton", "onnx", "huggingface"}, shortcut) {
			model["protocolVersion"] = "v2"
		}
		p.content[modelField], p.written = overlay(model, object(content[shortcut])), shortcut
	}
	return p, nil
}

func (s *Service) addPredictor(p predictor, canary *Canary) error {
	var spec v1beta1.PredictorSpec
	if err := decode.Strict(p.content, p.path, &spec); err != nil {
		return err
	}
	c := &Component{
		ComponentExtensionSpec: spec.ComponentExtensionSpec, Type: v1beta1.PredictorComponent, Name: s.UnnamedPredictor(), Path: p.path,
		Pod: spec.PodSpec, Model: spec.Model, ModelPath: p.path.Child(p.written), Worker: spec.WorkerSpec,
		StorageContainer: ptr.Deref(spec.StorageContainerName, ""), Canary: canary, Inputs: podInputs(p.content),
	}
	if spec.Name != "" {
		c.Name = NamedPredictor(s.Name, spec.Name)
	}
	switch model := c.Model; {
	case model == nil:
		c.Pod.Containers = serverFirst(c.Pod.Containers)
	case model.ModelFormat.Name == "triton" || model.ModelFormat.Name == "vLLM":
		model.ProtocolVersion = cmp.Or(model.ProtocolVersion, new("v2"))
	}
	s.Components = append(s.Components, c)
	return nil
}

// serverFirst finds a custom predictor's server by name. A lone or unnamed first container is given the name.
func serverFirst(containers []corev1.Container) []corev1.Container {
	switch i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == ServerContainer }); {
	case i > 0:
		return slices.Concat(containers[i:i+1], containers[:i], containers[i+1:])
	case len(containers) == 1, len(containers) > 1 && containers[0].Name == "":
		containers[0].Name = ServerContainer
	}
	return containers
}

// inheritance is the part of the stable predictor that a canary starts from. A canary has a size of
// its own, and takes over nothing that would contradict what it sets.
func inheritance(stable, canary map[string]any) map[string]any {
	base := ownkeys.Without(ownkeys.Without(stable, scalingFields...), "workerSpec")
	model, own := ownkeys.Without(object(stable[modelField])), object(canary[modelField])
	if own == nil && canary["containers"] != nil {
		return ownkeys.Without(base, modelField)
	}
	if own["storageUri"] != nil || object(own["storage"])["path"] != nil || canary["storageUris"] != nil {
		delete(base, "storageUris")
		delete(model, "storageUri")
		if storage := object(model["storage"]); storage != nil {
			model["storage"] = ownkeys.Without(storage, "path")
		}
	}
	if format := object(own["modelFormat"])["name"]; format != nil && format != object(model["modelFormat"])["name"] {
		model = ownkeys.Without(model, "modelFormat", "runtime", "runtimeVersion", "protocolVersion")
	}
	if stable[modelField] != nil {
		base[modelField] = model
	} else if own != nil {
		delete(base, "containers")
	}
	return base
}

// yieldTo changes the inherited values that the API server would reject beside a canary's own.
func (c *Component) yieldTo(content map[string]any) error {
	var own v1beta1.PredictorSpec
	if err := decode.Strict(content, c.Path, &own); err != nil {
		return err
	}
	if s := c.DeploymentStrategy; own.DeploymentStrategy != nil && s.Type == appsv1.RecreateDeploymentStrategyType && s.RollingUpdate != nil {
		c.DeploymentStrategy = own.DeploymentStrategy
	}
	if own.Model == nil {
		return nil
	}
	server := &c.Model.Container
	merge.FitResources(server.Resources, own.Model.Resources)
	// This leaves each probe and hook with one handler.
	merged, err := merge.Values(server, &own.Model.Container)
	if err != nil {
		return Invalid(c.ModelPath, "cannot be merged with the stable predictor's: %v", err)
	}
	server.StartupProbe, server.LivenessProbe, server.ReadinessProbe = merged.StartupProbe, merged.LivenessProbe, merged.ReadinessProbe
	server.Lifecycle = merged.Lifecycle
	return nil
}

// overlay merges objects by key. Any other value replaces the one below it, unless it is empty.
func overlay(base, over map[string]any) map[string]any {
	merged := make(map[string]any, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		list, isList := value.([]any)
		switch below := object(base[key]); {
		case value == nil, isList && len(list) == 0, value == "" && base[key] != nil:
		case below != nil && object(value) != nil:
			merged[key] = overlay(below, object(value))
		default:
			merged[key] = value
		}
	}
	return merged
}
