package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/decode"
	"github.com/quartet-serving/quartet/shared/expand"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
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
		"kvTransferJSON": func(kv any) (string, error) {
			text, err := kvTransferJSON(kv)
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

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellQuote makes text one literal shell word, for a container's command or args. The kubelet reads
// those first, and would expand $(NAME) and halve $$ even between quotes, so each dollar sign is
// parted from what follows it.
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

// KVCacheDirectory is where the model server finds a secondary tier.
func KVCacheDirectory(tier int) string { return fmt.Sprintf("/mnt/kv-cache-%d", tier) }

// kvTransferJSON is the value of vLLM's --kv-transfer-config, or empty without offloading.
func kvTransferJSON(offloading any) (string, error) {
	kv, ok := offloading.(map[string]any)
	if !ok {
		return "", nil
	}
	// A template may pass any object, such as an inline config, whose quantity nobody has checked.
	size, _ := kv["CPU"].(string)
	if err := decode.Check(size, field.NewPath("kvCacheOffloading", "cpu"), reflect.TypeFor[resource.Quantity]()); err != nil {
		return "", err
	}
	cpu := resource.MustParse(strings.TrimSpace(size))
	extra := map[string]any{"spec_name": "TieringOffloadingSpec", "cpu_bytes_to_use": cpu.Value(), "eviction_policy": "lru"}
	if kv["EvictionPolicy"] == "arc" {
		extra["eviction_policy"] = "arc"
	}
	if secondary, _ := kv["Secondary"].([]any); len(secondary) > 0 {
		tiers := make([]map[string]string, len(secondary))
		for i := range tiers {
			tiers[i] = map[string]string{"type": "fs", "root_dir": KVCacheDirectory(i)}
		}
		extra["secondary_tiers"] = tiers
	}
	raw, err := json.Marshal(map[string]any{"kv_connector": "OffloadingConnector", "kv_role": "kv_both", "kv_connector_extra_config": extra})
	return string(raw), err
}
