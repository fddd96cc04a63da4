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
		// Settings for the initializer are no container by themselves.
		pod.InitContainers = slices.DeleteFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == storage.InitializerName && c.Image == "" })
		return nil
	}
	request, downloads := r.tokenizerFiles(consumer), r.downloads(pod, consumer)
	request.Credentials = r.needs[component].credentials
	if downloads {
		inheritDownloadSettings(pod, r.modelPod(), podspec.Container(pod.Containers, consumer))
	}
	if strings.HasPrefix(r.Service.Spec.Model.URI, storage.SchemeOCI) {
		inheritPullSecrets(pod, r.modelPod())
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
	if slices.Contains(c.Command, files) && !slices.ContainsFunc(c.VolumeMounts, covers(files)) {
		r.warn("the tokenizer reads the model from %s, where nothing is mounted because spec.storageInitializer.enabled is false; "+
			"mount the model there in %s", files, tokenizerField)
	}
}

// inheritDownloadSettings gives a pod's initializer what the user gave the model's, unless it has that of its own.
func inheritDownloadSettings(pod, model *corev1.PodSpec, consumer *corev1.Container) {
	from := podspec.Container(model.InitContainers, storage.InitializerName).DeepCopy()
	if from == nil {
		return
	}
	if podspec.Container(pod.InitContainers, storage.InitializerName) == nil {
		pod.InitContainers = append(pod.InitContainers, corev1.Container{Name: storage.InitializerName})
	}
	to := podspec.Container(pod.InitContainers, storage.InitializerName)
	if to.Image == "" && from.Image != "" {
		to.Image, to.ImagePullPolicy = from.Image, from.ImagePullPolicy
		inheritPullSecrets(pod, model)
	}
	own := ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{})
	if user := from.SecurityContext; user != nil && to.SecurityContext == nil && own.RunAsUser == nil && own.RunAsNonRoot == nil {
		to.SecurityContext = &corev1.SecurityContext{RunAsUser: user.RunAsUser, RunAsGroup: user.RunAsGroup, RunAsNonRoot: user.RunAsNonRoot}
	}
	if len(to.Env)+len(to.EnvFrom) > 0 {
		return
	}
	absent := inheritMounts(pod, model, to, from.VolumeMounts)
	to.EnvFrom, to.Env = from.EnvFrom, slices.DeleteFunc(from.Env, func(v corev1.EnvVar) bool {
		switch v.Name {
		case "STORAGE_ALLOW_PATTERNS", "STORAGE_IGNORE_PATTERNS":
			// The tokenizer has patterns of its own.
			return true
		case "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_ENDPOINT":
			// The initializer gets the consumer's.
			return podspec.Env(consumer.Env, v.Name) != nil
		}
		return slices.ContainsFunc(absent, covers(v.Value)) && !slices.ContainsFunc(to.VolumeMounts, covers(v.Value))
	})
}

// inheritMounts passes on Secrets and ConfigMaps, and returns the other mounts. A claim may suit only one node.
func inheritMounts(pod, model *corev1.PodSpec, to *corev1.Container, mounts []corev1.VolumeMount) (absent []corev1.VolumeMount) {
	own := &corev1.PodSpec{Volumes: slices.Clone(pod.Volumes)}
	for _, mount := range mounts {
		i := slices.IndexFunc(model.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && podspec.HoldsConfiguration(v) })
		if i < 0 || podspec.HasVolume(own, mount.Name) {
			absent = append(absent, mount)
			continue
		}
		podspec.AddMount(to, mount)
		if !podspec.HasVolume(pod, mount.Name) {
			pod.Volumes = append(pod.Volumes, *model.Volumes[i].DeepCopy())
		}
	}
	return absent
}

func inheritPullSecrets(pod, model *corev1.PodSpec) {
	if len(pod.ImagePullSecrets) == 0 {
		pod.ImagePullSecrets = slices.Clone(model.ImagePullSecrets)
	}
}

func covers(file string) func(corev1.VolumeMount) bool {
	return func(m corev1.VolumeMount) bool {
		return strings.HasPrefix(file+"/", strings.TrimSuffix(m.MountPath, "/")+"/")
	}
}
