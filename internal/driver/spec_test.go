package driver

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/watch"
	"github.com/quartet-serving/quartet/test/fixture"
)

// configs serves LLMInferenceServiceConfigs by name, and nothing else.
type configs struct {
	watch.Reader
	byName map[string]*unstructured.Unstructured
}

func (c configs) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	found, ok := c.byName[key.Name]
	if !ok {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	found.DeepCopyInto(obj.(*unstructured.Unstructured))
	return nil
}

func configWith(generation int64, note string) *unstructured.Unstructured {
	c := watch.Unstructured(v1alpha2.ConfigKind)
	c.SetGeneration(generation)
	c.Object["spec"] = map[string]any{"annotations": map[string]any{"note": note}}
	return c
}

func TestASpecIsKeptUntilWhatItReadChanges(t *testing.T) {
	type world struct {
		configs
		service *unstructured.Unstructured
		cfg     *config.Config
	}
	held := map[string]string{podinputs.UpdatesAnnotation: podinputs.UpdatesHeld}
	writeStatus := func(w *world) {
		w.service.SetResourceVersion("2")
		w.service.Object["status"] = map[string]any{"observedGeneration": int64(7)}
	}
	for name, tc := range map[string]struct {
		note   string
		change func(*world)
		kept   bool
	}{
		"a status write":               {"{{ .Name }}", writeStatus, true},
		"a config's status":            {"a", func(w *world) { w.byName["base"].SetResourceVersion("2") }, true},
		"an equal ConfigMap":           {"a", func(w *world) { w.cfg = config.Parse(nil, "kserve") }, true},
		"a template that reads status": {"{{ .Status.ObservedGeneration }}", writeStatus, false},
		"a config's spec":              {"a", func(w *world) { w.byName["base"] = configWith(2, "b") }, false},
		"a config that is now held":    {"a", func(w *world) { w.byName["base"].SetAnnotations(held) }, false},
		"a new preset":                 {"a", func(w *world) { w.byName["kserve-config-llm-template"] = w.byName["preset"] }, false},
		"the ConfigMap":                {"{{ .GlobalConfig.SystemNamespace }}", func(w *world) { w.cfg = config.Parse(nil, "other") }, false},
		"a label":                      {`{{ index .Labels "a" }}`, func(w *world) { w.service.SetLabels(labels.Set{"a": "b"}) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			preset := configWith(1, "")
			preset.Object["spec"] = map[string]any{"template": map[string]any{"containers": []any{map[string]any{"name": "main", "image": "own"}}}}
			w := &world{
				configs: configs{byName: map[string]*unstructured.Unstructured{"base": configWith(1, tc.note), "preset": preset}},
				service: fixture.LLMService("team", "chat").Spec(`baseRefs: [{name: base}]`).Obj(), cfg: config.Parse(nil, "kserve"),
			}
			w.service.SetLabels(labels.Set{"a": "a"})
			var k KeptSpec
			first, err := k.Resolve(t.Context(), w, w.cfg, w.service)
			must(t, err)
			first.Spec.Template.Containers[0].Image = "changed by the caller"
			before := k.resolved

			tc.change(w)
			got, err := k.Resolve(t.Context(), w, w.cfg, w.service)
			must(t, err)
			want, err := llm.Resolve(t.Context(), w, w.cfg, w.service)
			must(t, err)
			same(t, "service", want.LLMInferenceService, got.LLMInferenceService)
			same(t, "kept", tc.kept, before != nil && k.resolved == before)
		})
	}
}
