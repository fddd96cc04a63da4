package llm

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/templatereads"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/expand"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

// templateData is what templates see. Its names are an interface: users' configs spell them out.
type templateData struct {
	v1alpha2.LLMInferenceService
	GlobalConfig struct {
		SystemNamespace             string
		IngressGatewayName          string
		IngressGatewayNamespace     string
		EnableTLS                   bool
		ModelBasedRoutingHeaderName string
		InferencePoolNamespacedName string
	}
}

func dataFor(s *Service, cfg *config.Config) templateData {
	data := templateData{LLMInferenceService: s.LLMInferenceService}
	global := &data.GlobalConfig
	global.SystemNamespace = cfg.SystemNamespace
	global.IngressGatewayName, global.IngressGatewayNamespace = cfg.Ingress.Gateway.Name, cfg.Ingress.Gateway.Namespace
	global.EnableTLS = cfg.Ingress.EnableLLMInferenceServiceTLS
	global.ModelBasedRoutingHeaderName = cfg.Ingress.ModelBasedRoutingHeaderName
	global.InferencePoolNamespacedName = s.Namespace + "/" + s.PoolName()
	return data
}

func newExpander(s *Service, cfg *config.Config, opts expand.Options) *expand.Expander {
	e := expand.New(dataFor(s, cfg), opts)
	e.AddFuncs(template.FuncMap{
		"ChildName": func(parent, suffix string) (string, error) {
			return names.Child(parent, suffix), e.Spend(len(parent) + len(suffix))
		},
		"shellQuote":      func(text string) (string, error) { return e.Pay(ShellQuote(text)) },
		"shutdownTimeout": shutdownTimeout,
		"remoteModel":     func() (string, error) { return e.Pay(remoteModel(s)) },
		"kvTransferJSON": func(kv any) (string, error) {
			text, err := kvTransferJSON(kv)
			return text, errors.Join(err, e.Spend(len(text)))
		},
		"nixlJSON": func(role string) (string, error) {
			text, err := nixlJSON(&s.Spec, role)
			return text, errors.Join(err, e.Spend(len(text)))
		},
		"multiConnectorJSON": func(first, second string) (string, error) {
			text, err := multiConnectorJSON(first, second)
			return text, errors.Join(err, e.Spend(len(text)))
		},
		// KServe's presets put this inside a double-quoted string, which they then evaluate.
		"kvTransferConfig": func(kv any) (string, error) {
			text, err := kvTransferJSON(kv)
			if text == "" {
				return "", err
			}
			return e.Pay("--kv-transfer-config '" + strings.ReplaceAll(text, `"`, `\"`) + "'")
		},
	})
	return e
}

// expandSpec renders each string once. The model goes first, since most other templates quote it.
func expandSpec(s *Service, cfg *config.Config, content map[string]any) (map[string]any, error) {
	e := newExpander(s, cfg, expand.Options{})
	model, err := e.Tree(content["model"], specPath.Child("model"))
	if err != nil {
		return nil, problem.New(CombineBaseError, "%v", err)
	}
	if raw, _ := json.Marshal(content["model"]); strings.Contains(string(raw), "{{") {
		rendered, err := decodeSpec(map[string]any{"model": model})
		if err != nil {
			return nil, err
		}
		s.Spec.Model = rendered.Model
		e.SetData(dataFor(s, cfg))
	}
	rest := maps.Clone(content)
	delete(rest, "model")
	expanded, err := e.Tree(rest, specPath)
	if err != nil {
		return nil, problem.New(CombineBaseError, "%v", err)
	}
	content = expanded.(map[string]any)
	content["model"] = model
	return content, nil
}

// reads reports whether one of a layer's templates names one of some fields. The embedded presets are not searched, so
// they must name none that a caller asks for.
func (l layer) reads(fields ...string) bool { return l.stock == "" && templateNames(l.content, fields) }

func templateNames(value any, fields []string) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if templateNames(item, fields) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return templateNames(item, fields) })
	case string:
		named := func(field string) bool { return strings.Contains(value, field) }
		return named("{{") && slices.ContainsFunc(fields, named)
	}
	return false
}

// MetadataInputs returns a record of the labels and annotations that templates read at some dotted
// paths of the spec, for pin.Inputs.Metadata.
func (s *Service) MetadataInputs(paths ...string) string {
	var templates []any
	for _, layer := range s.layers {
		for _, path := range paths {
			value, _, _ := unstructured.NestedFieldNoCopy(layer.content, strings.Split(path, ".")...)
			templates = append(templates, value)
		}
	}
	return templatereads.Record(templatereads.In(templates...), &s.ObjectMeta)
}

// CheckTemplates renders a config's spec against a sample service, and returns the problem that any
// service would meet.
func CheckTemplates(content map[string]any) error {
	sample := &Service{}
	sample.Name, sample.Namespace = "sample", "sample"
	sample.Spec.Model.Name = &sample.Name
	sample.Spec.WorkloadSpec = v1alpha2.WorkloadSpec{Template: &corev1.PodSpec{}, Worker: &corev1.PodSpec{}, Parallelism: &v1alpha2.ParallelismSpec{}}
	sample.Spec.Prefill = &sample.Spec.WorkloadSpec
	if _, err := newExpander(sample, &config.Config{}, expand.Options{Sample: true}).Tree(content, specPath); err != nil {
		return problem.New(problem.InvalidSpec, "%v", err)
	}
	return nil
}

// remoteModel returns the shell words with which vLLM fetches the model itself. They are empty unless the
// storage initializer is off and vLLM knows the URI's scheme.
func remoteModel(s *Service) string {
	uri, err := storage.ParseURI(s.Spec.Model.URI)
	switch {
	case err != nil || s.AttachesStorage():
	case uri.Scheme == storage.SchemeS3, uri.Scheme == "gs":
		return ShellQuote(uri.String())
	case uri.Scheme == storage.SchemeHF:
		name, revision, pinned := strings.Cut(uri.Rest, ":")
		if !pinned {
			return ShellQuote(name)
		}
		return ShellQuote(name) + " " + ShellQuote("--revision="+revision) + " " + ShellQuote("--tokenizer-revision="+revision)
	}
	return ""
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellQuote makes text one literal shell word, for a container's command or args. The kubelet reads
// those first, and would expand $(NAME) and halve $$ even between quotes, so each dollar sign is
// separated from what follows it.
func ShellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `$`, `$''`).Replace(text) + "'"
}

// shutdownTimeout is how long the server may drain: the grace period, less the preStop hook and a
// margin for exiting.
func shutdownTimeout(podSpec any, preStop int64) int64 {
	const defaultGrace, margin = 60, 5
	pod, _ := podSpec.(map[string]any)
	grace, ok := pod["TerminationGracePeriodSeconds"].(int64)
	if !ok {
		grace = defaultGrace
	}
	return max(0, grace-preStop-min(margin, grace))
}
