package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/storage"
)

func storageRequest(o *Observed, s side) storage.Request {
	service := o.Service
	req := storage.Request{
		Dialect: storage.LLM, Config: o.Config, Namespace: service.Namespace, Credentials: o.Credentials[s.variant], Containers: o.StorageContainers,
		Sources: []storage.Source{{URI: modelURI(service), Field: "spec.model.uri"}},
	}
	directories := adapterDirectories(service)
	for i, adapter := range service.Adapters() {
		req.Sources = append(req.Sources, storage.Source{
			URI: adapter.URI, Path: directories[i], Volume: "lora-pvc-" + *adapter.Name,
			Field: fmt.Sprintf("spec.model.lora.adapters[%s].uri", *adapter.Name),
		})
	}
	if c := service.Spec.Model.Confidential; c != nil && c.Enabled {
		req.Confidential = &storage.Confidential{ResourceID: ptr.Deref(c.ResourceID, "")}
	}
	return req
}

// modelURI points a service that KServe bound to a local model cache at that cache's claim.
func modelURI(s *llm.Service) string {
	uri := s.Spec.Model.URI
	source, claim := s.Annotations[localModelPrefix+"-sourceuri"], s.Annotations[localModelPrefix+"-pvc-name"]
	rest, cached := strings.CutPrefix(uri, strings.TrimSuffix(source, "/"))
	// KServe's webhook kept these in step with the URI. Nothing does now, so an edit must win over them.
	if s.Labels[localModelPrefix] == "" || source == "" || claim == "" || !cached || (rest != "" && rest[0] != '/') {
		return uri
	}
	return fmt.Sprintf("pvc://%s/models/%s%s", claim, shortHash(source, 16), rest)
}

func shortHash(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

func (r renderer) attachModel(s side, template *corev1.PodTemplateSpec, parts *podinputs.Parts) error {
	if !r.Service.AttachesStorage() {
		return nil
	}
	r.noteClassicStorageAnnotations("metadata.annotations", r.Service.Annotations)
	r.noteClassicStorageAnnotations("spec."+s.field("annotations"), s.Annotations)
	result, notes, err := r.Cache.Attach(r.Stored, template, storageRequest(r.Observed, s))
	for _, note := range notes {
		r.ignore("%s", note)
	}
	if len(result.Overridden) > 0 {
		r.plan.OverridesInitializer = true
		r.ignore("the %s of init container %s cannot be changed, and yours is ignored; remove it", strings.Join(result.Overridden, " and "), storage.InitializerName)
	}
	if result.Skipped != "" {
		r.ignore("the stock initializer is used for %s", result.Skipped)
	}
	if err == nil && storageRequest(r.Observed, s).NeedsDownload(&template.Spec) {
		podneeds.RecordStorageContainer(parts, result.Container, func(name string) bool {
			return slices.ContainsFunc(r.StorageContainers, func(c storage.Container) bool { return c.Name == name })
		})
	}
	if result.UsesCABundleCopy {
		r.plan.CABundle = r.CABundle
		return cmp.Or(err, r.caBundleErr)
	}
	return err
}

// noteClassicStorageAnnotations names the keys that steer only an InferenceService's storage.
func (r renderer) noteClassicStorageAnnotations(path string, annotations map[string]string) {
	if _, set := annotations[storage.InitializerUIDAnnotation]; set {
		r.ignore("%s[%s] is for an InferenceService; set securityContext.runAsUser on an init container named %s",
			path, storage.InitializerUIDAnnotation, storage.InitializerName)
	}
	if annotations[storage.ReadOnlyAnnotation] == "false" {
		r.ignore("%s[%s] is for an InferenceService; to write files, mount a volume of your own", path, storage.ReadOnlyAnnotation)
	}
}

func (r renderer) noteUnusedModelFields() {
	model := r.Service.Spec.Model
	criticality := model.Criticality != nil
	for _, adapter := range r.Service.Adapters() {
		criticality = criticality || adapter.Criticality != nil
		if adapter.LoRA != nil || adapter.Confidential != nil {
			r.ignore("lora and confidential have no effect inside spec.model.lora.adapters; set them on the model")
		}
	}
	if criticality {
		r.ignore("criticality in spec.model has no effect; remove it")
	}
	if lora := model.LoRA; lora != nil && len(lora.Adapters) == 0 && (lora.MaxRank != nil || lora.MaxAdapters != nil || lora.MaxCPUAdapters != nil) {
		r.ignore("the limits in spec.model.lora have no effect without adapters; add one, or pass --enable-lora and the limits in args")
	}
	base := storage.Request{Dialect: storage.LLM, Config: r.Config, Sources: []storage.Source{{URI: modelURI(r.Service)}}}
	downloaded := r.Service.AttachesStorage() && base.NeedsDownload(&corev1.PodSpec{})
	if model.Confidential != nil && model.Confidential.Enabled && !downloaded {
		r.ignore("spec.model.confidential has no effect on a model that is not downloaded; use a URI such as hf:// or s3://")
	}
}

var unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// adapterDirectories gives each adapter a directory of its own. A name that needs no cleaning keeps
// its directory; one that would share it gets a digest.
func adapterDirectories(s *llm.Service) []string {
	const maxName = 200
	clean := func(name string) string {
		name = unsafeInPath.ReplaceAllString(name, "-")
		return name[:min(len(name), maxName)]
	}
	users := map[string]int{}
	for _, adapter := range s.Adapters() {
		users[clean(*adapter.Name)]++
	}
	var directories []string
	for _, adapter := range s.Adapters() {
		directory := clean(*adapter.Name)
		if users[directory] > 1 && directory != *adapter.Name {
			directory += "-" + shortHash(*adapter.Name, 10)
		}
		directories = append(directories, "/mnt/lora/"+directory)
	}
	return directories
}

func (r renderer) addAdapterFlags(s side, pod *corev1.PodSpec) {
	server, lora := podspec.Container(pod.Containers, llm.MainContainer), r.Service.Spec.Model.LoRA
	if len(r.Service.Adapters()) == 0 {
		return
	}
	if hasFlag(server, "--lora-modules") {
		if lora.MaxRank != nil || lora.MaxAdapters != nil || lora.MaxCPUAdapters != nil {
			r.ignore("the limits in spec.model.lora are ignored, since the server is given its own --lora-modules; pass the limits as flags too")
		}
		return
	}
	words := []string{"--enable-lora"}
	limit := func(flag string, value *int32) {
		if value != nil {
			words = append(words, fmt.Sprintf("%s=%d", flag, *value))
		}
	}
	limit("--max-lora-rank", lora.MaxRank)
	limit("--max-loras", lora.MaxAdapters)
	limit("--max-cpu-loras", lora.MaxCPUAdapters)
	words = append(words, "--lora-modules")
	directories := adapterDirectories(r.Service)
	for i, adapter := range r.Service.Adapters() {
		for _, name := range []string{*adapter.Name, r.Service.PublishedName(*adapter.Name)} {
			// Strings always encode.
			module, _ := json.Marshal(map[string]string{"name": name, "path": directories[i]})
			words = append(words, string(module))
		}
	}
	if !addArgs(server, true, words...) {
		r.ignore("the adapters are under /mnt/lora but the server is not told about them, because spec.%s runs a script that takes no args; pass --lora-modules there", s.field("template"))
	}
}
