package pods

import (
	"bytes"
	"cmp"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/expand"
	"github.com/quartet-serving/quartet/shared/problem"
)

// placeholder matches the actions that mean something in a tenant's text. Other braces there are
// most likely a chat template, which is meant for the server.
var placeholder = regexp.MustCompile(`\{\{-?\s*(\.Name|\.Namespace|\.(Labels|Annotations)\.[A-Za-z_]\w*|index\s+\.(Labels|Annotations)\s+"[\w./-]+")\s*-?\}\}`)

// expandPlaceholders renders the runtime's strings as templates, and the tenant's placeholders alone.
func (in Input) expandPlaceholders(base, own []corev1.Container) error {
	data := struct {
		Name, Namespace, UID string
		Labels, Annotations  map[string]string
	}{
		in.Service.Name, in.Service.Namespace, string(in.Service.UID),
		labels.Merge(in.Service.Labels, in.serverLabels()), labels.Merge(in.Service.Annotations, nil),
	}
	if model := in.Component.Model; model != nil {
		data.Annotations[isvc.ModelFormatAnnotation] = cmp.Or(data.Annotations[isvc.ModelFormatAnnotation], model.ModelFormat.Name)
	}
	expander := expand.New(data, expand.Options{MissingIsEmpty: true})
	for _, name := range templated {
		err := rewrite(podspec.Container(base, name), func(content any) (any, error) {
			return expander.Tree(content, field.NewPath("spec", "containers").Key(name))
		})
		if err != nil {
			return problem.New(runtimes.Unusable, "%s: %v", in.Runtime, err)
		}
		err = rewrite(podspec.Container(own, name), func(content any) (any, error) { return replacePlaceholders(content, expander) })
		if err != nil {
			return problem.New(runtimes.Unusable, "%s, container %s: %v", in.Component.Path, name, err)
		}
	}
	return nil
}

// rewrite passes a container, which may be nil, through a function of its JSON form, unless it has no template.
func rewrite(c *corev1.Container, edit func(any) (any, error)) error {
	if c == nil {
		return nil
	}
	// Protobuf is the quickest way to see all of its strings.
	if raw, err := c.Marshal(); err != nil || !bytes.Contains(raw, []byte("{{")) {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(c)
	if err != nil {
		return err
	}
	edited, err := edit(content)
	if err != nil {
		return err
	}
	*c = corev1.Container{}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(edited.(map[string]any), c)
}

func replacePlaceholders(value any, expander *expand.Expander) (_ any, err error) {
	switch value := value.(type) {
	case string:
		text := placeholder.ReplaceAllStringFunc(value, func(action string) (text string) {
			if err == nil {
				text, err = expander.String(action)
			}
			return text
		})
		return text, err
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			value[i], err = replacePlaceholders(value[i], expander)
		}
	case map[string]any:
		for key, item := range value {
			if value[key], err = replacePlaceholders(item, expander); err != nil {
				break
			}
		}
	}
	return value, err
}
