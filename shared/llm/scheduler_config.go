package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/expand"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/watch"
)

const (
	defaultSchedulerConfigKey = "epp"
	// sharedSchedulerConfigs starts the names of the ConfigMaps that an operator offers to all tenants.
	sharedSchedulerConfigs = "config-scheduler-"
	schedulerConfigPath    = "router.scheduler.config"
	schedulerRefPath       = "spec." + schedulerConfigPath + ".ref"
)

// schedulerConfigError is a failure to read the scheduler's config, for a service that is otherwise merged.
type schedulerConfigError struct {
	error
	service *Service
}

func (e *schedulerConfigError) Unwrap() error { return e.error }

// WithoutScheduler returns the merged service if an error of Resolve is a problem with the scheduler's
// config alone, and otherwise nil. Nothing that it says of the scheduler or the tokenizer is reliable.
func WithoutScheduler(err error) *Service {
	if e, ok := errors.AsType[*schedulerConfigError](err); ok && problem.From(err) != nil {
		return e.service
	}
	return nil
}

// readSchedulerConfig is part of the merge because the plugins in the text select presets.
func readSchedulerConfig(ctx context.Context, reader client.Reader, cfg *config.Config, s *Service) (string, error) {
	s.schedulerSource = podinputs.Source{}
	if !s.ManagesScheduler() {
		return "", nil
	}
	source := deref(s.Scheduler().Config)
	switch {
	case source.Inline != nil:
		return string(source.Inline.Raw), nil
	case source.Ref == nil || source.Ref.Name == "":
		return "", nil
	}
	name, key := source.Ref.Name, cmp.Or(source.Ref.Key, defaultSchedulerConfigKey)
	if strings.Contains(name, "{{") {
		var err error
		if name, err = newExpander(s, cfg, expand.Options{}).String(name); err != nil {
			return "", problem.New(CombineBaseError, "%s.name: %v", schedulerRefPath, err)
		}
	}
	namespaces := []string{s.Namespace}
	if strings.HasPrefix(name, sharedSchedulerConfigs) {
		namespaces = append(namespaces, cfg.SystemNamespace)
	}
	for _, namespace := range namespaces {
		configMap, err := watch.Find[corev1.ConfigMap](ctx, reader, namespace, name)
		if err != nil {
			return "", fmt.Errorf("read ConfigMap %s/%s: %w", namespace, name, err)
		}
		sourceName := "ConfigMap " + namespace + "/" + name
		if configMap == nil {
			s.absent.Insert(sourceName)
			continue
		}
		s.schedulerSource = podinputs.Source{
			Name: sourceName, Hash: pin.HashInputs(configMap.Data[key]),
			Held: podinputs.Held(s, configMap) || len(s.TenantInputs(schedulerConfigPath)) == 0,
		}
		if text, ok := configMap.Data[key]; ok || deref(source.Ref.Optional) {
			return text, nil
		}
		return "", problem.New(CombineBaseError, "%s: ConfigMap %s/%s has no key %q; add it, or set key", schedulerRefPath, namespace, name, key)
	}
	if deref(source.Ref.Optional) {
		return "", nil
	}
	return "", problem.New(CombineBaseError, "%s: no ConfigMap %q exists in namespace %s; create it, or correct the name",
		schedulerRefPath, name, strings.Join(namespaces, " or "))
}

// pluginTypes lists the plugins of the scheduler's config. One that does not parse has none here;
// router-controller reports it.
func pluginTypes(s *v1alpha2.SchedulerSpec, text string) []string {
	var parsed struct{ Plugins []struct{ Type string } }
	text = cmp.Or(text, configTextArg(s))
	if text == "" || len(text) > sizelimit.MaxPluginConfig ||
		sizelimit.CheckYAML(text, sizelimit.MaxAliasedConfig) != nil || yaml.Unmarshal([]byte(text), &parsed) != nil {
		return nil
	}
	var types []string
	for _, plugin := range parsed.Plugins {
		types = append(types, plugin.Type)
	}
	return types
}

func configTextArg(s *v1alpha2.SchedulerSpec) string {
	for _, c := range deref(s.Template).Containers {
		if c.Name != MainContainer {
			continue
		}
		words := slices.Concat(c.Command, c.Args)
		for i, word := range words {
			flag, value, joined := strings.Cut(word, "=")
			if name := strings.TrimLeft(flag, "-"); name == flag || (name != "config-text" && name != "configText") {
				continue
			}
			if !joined && i+1 < len(words) {
				return words[i+1]
			}
			return value
		}
	}
	return ""
}
