package llm

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

// The CRDs hold the rules that one layer can break. These files hold them again for the merged spec,
// which no API server sees, and for files given to `render`.

const (
	// MaxAdapters is the most LoRA adapters that one service may have.
	MaxAdapters = 256
	// maxModelName leaves room for "publishers/<namespace>/models/" and an endpoint in a route's path.
	maxModelName = 512
	// maxArgument is Linux's MAX_ARG_STRLEN, less the terminating zero.
	maxArgument = 128<<10 - 1
	maxWeight   = 1_000_000
	// maxRouterItems bounds the lists whose product is a service's addresses.
	maxRouterItems = 64
)

// reject returns a problem if a rule is broken. Rules are listed in cmp.Or, which takes the first.
func reject(broken bool, format string, args ...any) error {
	if !broken {
		return nil
	}
	return problem.New(InvalidRenderedConfig, format, args...)
}

func below(value *int32, least int32) bool { return value != nil && *value < least }

// validateShape holds the rules that no template can affect.
func validateShape(s *spec) error {
	err := validateWorkload("spec", &s.WorkloadSpec)
	if s.Prefill == nil || err != nil {
		return err
	}
	main, prefill := s.Scaling, s.Prefill.Scaling
	return cmp.Or(
		validateWorkload("spec.prefill", s.Prefill),
		reject(main != nil && prefill != nil && scalingMode(main) != scalingMode(prefill),
			"spec.scaling uses %s and spec.prefill.scaling uses %s; use the same for both", scalingMode(main), scalingMode(prefill)),
	)
}

func validate(s *Service) error {
	if len(validation.IsDNS1035Label(s.Child(SuffixWorkloadService))) > 0 || len(validation.IsValidLabelValue(s.Name)) > 0 {
		return problem.New(problem.InvalidSpec, "metadata.name is %q, which is not a valid name for a Service; "+
			"use up to 63 lower-case letters, digits and dashes, starting with a letter", s.Name)
	}
	err := cmp.Or(validateModel(s), validateAdapters(s), validateRouter(deref(s.Spec.Router)), validateParents(s), validateRendered("spec", &s.Spec.WorkloadSpec))
	if s.Spec.Prefill == nil || err != nil {
		return err
	}
	return validateRendered("spec.prefill", s.Spec.Prefill)
}

// AttachesStorage reports whether the model is brought into the pods by us.
func (s *Service) AttachesStorage() bool {
	return ptr.Deref(deref(s.Spec.StorageInitializer).Enabled, true)
}

var keyBrokerID = regexp.MustCompile(`^kbs:///[\w.-]+/[\w.-]+/[\w.-]+$`)

// validateModel leaves the scheme to package storage, since a storage container may serve any.
func validateModel(s *Service) error {
	model := s.Spec.Model
	switch {
	case model.URI == "":
		return problem.New(problem.InvalidSpec, "spec.model.uri is not set; set it here or in a config, as in hf://owner/model")
	case !strings.Contains(model.URI, "://"):
		return problem.New(problem.InvalidSpec, "spec.model.uri has no scheme; start it with one, such as hf://, s3://, gs://, pvc:// or oci://")
	}
	confidential := deref(model.Confidential)
	return cmp.Or(
		validateModelName("spec.model.name", deref(model.Name)),
		reject(confidential.Enabled && deref(confidential.ResourceID) != "" && !keyBrokerID.MatchString(*confidential.ResourceID),
			"spec.model.confidential.resourceId is malformed; write it as kbs:///<repository>/<type>/<tag>"),
	)
}

func validateModelName(path, name string) error {
	return cmp.Or(
		reject(name == "", "%s is empty; give a name", path),
		reject(len(name) > maxModelName, "%s is longer than the limit of %d bytes; shorten it", path, maxModelName),
		reject(strings.ContainsFunc(name, unicode.IsControl), "%s contains a control character, such as a line break; remove it", path),
		reject(strings.HasPrefix(name, "-"), "%s starts with a dash, which the server would read as a flag; remove the dash", path),
	)
}

func validateAdapters(s *Service) error {
	lora := deref(s.Spec.Model.LoRA)
	if err := cmp.Or(
		reject(len(lora.Adapters) > MaxAdapters,
			"spec.model.lora.adapters has %d entries, and the limit is %d; spread them over several services", len(lora.Adapters), MaxAdapters),
		reject(below(lora.MaxRank, 1) || below(lora.MaxAdapters, 1) || below(lora.MaxCPUAdapters, 1),
			"spec.model.lora: maxRank, maxAdapters and maxCpuAdapters must each be at least 1"),
	); err != nil {
		return err
	}
	if len(lora.Adapters) > 0 && !s.AttachesStorage() {
		return problem.New(CombineBaseError, "spec.model.lora.adapters need the storage initializer; remove spec.storageInitializer.enabled, or the adapters")
	}
	taken := sets.New(s.ModelName())
	for i, adapter := range lora.Adapters {
		path, name := fmt.Sprintf("spec.model.lora.adapters[%d]", i), deref(adapter.Name)
		if err := cmp.Or(
			validateModelName(path+".name", name),
			reject(name == "." || name == "..", "%s.name cannot be %q; choose another", path, name),
			reject(taken.Has(name), "%s.name is %q, which is also the name of the model or of another adapter; rename one of them", path, name),
		); err != nil {
			return err
		}
		taken.Insert(name)
		if scheme, _, ok := strings.Cut(adapter.URI, "://"); !ok || slices.Contains([]string{storage.SchemeOCI, storage.SchemeOCINative, storage.SchemeOCIFetch}, scheme) {
			return problem.New(CombineBaseError, "%s.uri has no scheme that an adapter can use; start it with pvc:// or that of a download, such as hf:// or s3://", path)
		}
	}
	return nil
}

var decimal = regexp.MustCompile(`^\d+(\.\d+)?$`)

// validateRendered holds the rules on a workload's strings, which may have been templates.
func validateRendered(path string, w *v1alpha2.WorkloadSpec) error {
	cost := deref(deref(w.Scaling).WVA).VariantCost
	return cmp.Or(
		reject(cost != "" && !decimal.MatchString(cost), "%s.scaling.wva.variantCost must be a plain decimal number, such as 10 or 2.5", path),
		reject(w.Template == nil && w.Worker == nil, "%s.template is not set, and no preset provides one; set it", path),
		validatePod(path+".template", w.Template),
		validatePod(path+".worker", w.Worker),
	)
}

func validatePod(path string, pod *corev1.PodSpec) error {
	if pod == nil {
		return nil
	}
	for i, c := range pod.Containers {
		// Most often the server was given another name, and so missed the preset.
		if c.Image == "" {
			return reject(true, "%s.containers[%d], named %q, has no image; set one, or name it %s to configure the model server", path, i, c.Name, MainContainer)
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		words := slices.Concat(c.Command, c.Args)
		for _, v := range c.Env {
			words = append(words, v.Name+"="+v.Value)
		}
		if slices.ContainsFunc(words, func(word string) bool { return len(word) > maxArgument }) {
			return reject(true, "%s: container %s has an argument or a variable of more than %d bytes, which Linux does not pass to a program; "+
				"split it, or mount it as a file", path, c.Name, maxArgument)
		}
	}
	return reject(podspec.Container(pod.Containers, MainContainer) == nil,
		"%s.containers has no container named %s; give the model server's container that name", path, MainContainer)
}

// TenantParents returns the route's parentRefs, unless they are a preset's, which gateway.refs is meant to replace.
func (s *Service) TenantParents() []gatewayv1.ParentReference {
	const path = "router.route.http.spec.parentRefs"
	own := slices.ContainsFunc(s.TenantInputs(path), func(layer map[string]any) bool {
		refs, _ := layer[path].([]any)
		return len(refs) > 0
	})
	if !own {
		return nil
	}
	return s.Spec.Router.Route.HTTP.Spec.ParentRefs
}

func validateParents(s *Service) error {
	gateways := deref(deref(s.Spec.Router).Gateway).Refs
	if len(gateways) == 0 {
		return nil
	}
	named, parents := sets.New[[3]string](), sets.New[[3]string]()
	for _, g := range gateways {
		named.Insert([3]string{cmp.Or(g.Namespace, s.Namespace), g.Name, deref(g.SectionName)})
	}
	for _, p := range s.TenantParents() {
		parents.Insert([3]string{cmp.Or(string(deref(p.Namespace)), s.Namespace), string(p.Name), string(deref(p.SectionName))})
	}
	return reject(len(parents) > 0 && !named.Equal(parents), "spec.router.route.http.spec.parentRefs and spec.router.gateway.refs name different Gateways; remove one of the lists")
}

func limitRouterList(path string, length int) error {
	return reject(length > maxRouterItems, "%s has %d entries, and the limit is %d; remove some", path, length, maxRouterItems)
}

func validateRouter(r v1alpha2.RouterSpec) error {
	route, s := deref(r.Route), deref(r.Scheduler)
	http, pool, source := deref(route.HTTP), deref(s.Pool), deref(s.Config)
	const path = "spec.router."
	return cmp.Or(
		limitRouterList(path+"gateway.refs", len(deref(r.Gateway).Refs)),
		limitRouterList(path+"ingress.refs", len(deref(r.Ingress).Refs)),
		limitRouterList(path+"route.http.refs", len(http.Refs)),
		limitRouterList(path+"route.http.spec.parentRefs", len(deref(http.Spec).ParentRefs)),
		limitRouterList(path+"route.http.spec.hostnames", len(deref(http.Spec).Hostnames)),
		reject(len(http.Refs) > 0 && http.Spec != nil, path+"route.http has both refs and spec; keep refs to use your own routes, or spec to customise the managed one"),
		reject(len(http.Refs) > 0 && r.Gateway != nil && len(r.Gateway.Refs) == 0,
			path+"gateway has no refs, so it has no effect on the routes in route.http.refs; remove it, or name their Gateways"),
		reject((route.Group == nil) != (route.Weight == nil), path+"route needs both group and weight, or neither"),
		reject(route.Group != nil && len(validation.IsDNS1123Label(*route.Group)) > 0, path+"route.group must be a DNS label: lower-case letters, digits and dashes"),
		reject(below(route.Weight, 0) || deref(route.Weight) > maxWeight, path+"route.weight must be from 0 to %d", maxWeight),
		reject(route.Group != nil && (r.Ingress != nil || len(http.Refs) > 0), path+"route.group needs a managed route; remove router.ingress and route.http.refs"),
		reject(below(s.Replicas, 1), path+"scheduler.replicas must be at least 1"),
		reject(pool.Ref != nil && pool.Ref.Name == "", path+"scheduler.pool.ref.name is empty; name an InferencePool"),
		reject(pool.Ref != nil && pool.Spec != nil, path+"scheduler.pool has both ref and spec; keep ref to use your own pool, or spec to customise the managed one"),
		reject(s.Config != nil && (source.Inline == nil) == (source.Ref == nil), path+"scheduler.config needs exactly one of inline and ref"),
		reject(source.Inline != nil && string(source.Inline.Raw) == "{}", path+"scheduler.config.inline is empty; fill it in, or remove config"),
		reject(source.Ref != nil && source.Ref.Name == "", path+"scheduler.config.ref.name is empty; name a ConfigMap"),
	)
}
