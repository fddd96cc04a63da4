package scheduler

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/pluginconfig"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/storage"
)

// This file gives a tokenizer the model's files.

// tokenizerPatterns leave out the weights, which a tokenizer never reads.
var tokenizerPatterns = []string{"*.json", "*.txt", "*.model", "*.model.v*", "*.tiktoken", "*.jinja", "*.py"}

func (o *Observed) modelPod() *corev1.PodSpec {
	return new(ptr.Deref(o.Service.Spec.Template, corev1.PodSpec{}))
}

func (o *Observed) downloads(pod *corev1.PodSpec, consumer string) bool {
	return o.Service.AttachesStorage() && o.tokenizerFiles(consumer).NeedsDownload(pod)
}

// tokenizerFiles asks for the base model's vocabulary, configuration and chat template.
func (o *Observed) tokenizerFiles(consumer string) storage.Request {
	model := o.Service.Spec.Model
	request := storage.Request{
		Dialect: storage.LLM, Config: o.Config, Namespace: o.Service.Namespace, Consumers: []string{consumer},
		Sources:       []storage.Source{{URI: model.URI, Path: pluginconfig.TokenizerModelPath, Field: "spec.model.uri"}},
		AllowPatterns: tokenizerPatterns, Containers: o.storageContainers,
		Server: podspec.Container(o.modelPod().Containers, llm.MainContainer),
	}
	if c := model.Confidential; c != nil && c.Enabled {
		// Encrypted files have other endings, which a filter would leave out.
		request.Confidential, request.AllowPatterns = &storage.Confidential{ResourceID: ptr.Deref(c.ResourceID, "")}, nil
	}
	return request
}

// attachModel gives a container the files of the model's tokenizer.
func (r *rendering) attachModel(component string, pod *corev1.PodSpec, consumer string) error {
	if !r.Service.AttachesStorage() {
		r.noteMissingFiles(podspec.Container(pod.Containers, consumer))
		return nil
	}
	request, downloads := r.tokenizerFiles(consumer), r.downloads(pod, consumer)
	request.Credentials = r.needs[component].credentials
	if downloads {
		inheritDownloadSettings(pod, r.modelPod())
	}
	if strings.HasPrefix(r.Service.Spec.Model.URI, storage.SchemeOCI) && len(pod.ImagePullSecrets) == 0 {
		pod.ImagePullSecrets = slices.Clone(r.modelPod().ImagePullSecrets)
	}
	result, err := storage.Attach(pod, request)
	if len(result.Overridden) > 0 {
		r.warn("the %s of a tokenizer's init container %s cannot be replaced; remove them", strings.Join(result.Overridden, " and "), storage.InitializerName)
	}
	if downloads {
		r.storageContainer[component] = result.Container
	}
	return err
}

func (r *rendering) noteMissingFiles(c *corev1.Container) {
	const files = pluginconfig.TokenizerModelPath
	covers := func(m corev1.VolumeMount) bool {
		return strings.HasPrefix(files+"/", strings.TrimSuffix(m.MountPath, "/")+"/")
	}
	if slices.Contains(c.Command, files) && !slices.ContainsFunc(c.VolumeMounts, covers) {
		r.warn("the tokenizer reads the model from %s, where nothing is mounted because spec.storageInitializer.enabled is false; "+
			"mount the model there in %s", files, tokenizerField)
	}
}

// inheritDownloadSettings gives a pod's initializer the variables that the user gave the model's, such as a token or a
// proxy, and the Secrets and ConfigMaps whose files they may name. An initializer with variables of its own gets none.
func inheritDownloadSettings(pod, model *corev1.PodSpec) {
	from, to := podspec.Container(model.InitContainers, storage.InitializerName), podspec.Container(pod.InitContainers, storage.InitializerName)
	if from == nil || (to != nil && len(to.Env)+len(to.EnvFrom) > 0) {
		return
	}
	if to == nil {
		pod.InitContainers = append(pod.InitContainers, corev1.Container{Name: storage.InitializerName})
		to = &pod.InitContainers[len(pod.InitContainers)-1]
	}
	from = from.DeepCopy()
	// The tokenizer has patterns of its own.
	to.Env = slices.DeleteFunc(from.Env, func(v corev1.EnvVar) bool { return v.Name == "STORAGE_ALLOW_PATTERNS" })
	to.EnvFrom = from.EnvFrom
	for _, volume := range model.Volumes {
		if !podspec.HoldsConfiguration(volume) || podspec.HasVolume(pod, volume.Name) {
			continue
		}
		mounts := slices.DeleteFunc(slices.Clone(from.VolumeMounts), func(m corev1.VolumeMount) bool { return m.Name != volume.Name })
		for _, mount := range mounts {
			podspec.AddMount(to, mount)
		}
		if len(mounts) > 0 {
			pod.Volumes = append(pod.Volumes, *volume.DeepCopy())
		}
	}
}
