// Package storage puts model files into a pod: by download, from a claim, or from an OCI image.
//
// The Read functions gather what a pod depends on into plain values, and Attach is a pure function of those.
// The package writes nothing to the cluster. Credentials reach a pod only by reference to their Secret.
package storage

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// ModelPath is where a model appears unless its Source says otherwise.
	ModelPath = "/mnt/models"
	// InitializerName is the name of the init container that downloads.
	InitializerName = "storage-initializer"

	// ReadOnlyAnnotation set to "false" lets an InferenceService's containers write to the model's directory.
	ReadOnlyAnnotation = "storage.kserve.io/readonly"
	// InitializerUIDAnnotation sets the user of an InferenceService's initializer.
	InitializerUIDAnnotation = "serving.kserve.io/storage-initializer-uid"
)

// Reasons of the Problems that this package returns, besides problem.InvalidSpec and problem.InvalidConfigMap.
const (
	SecretNotFound           = reasons.SecretNotFound
	ServiceAccountNotFound   = reasons.ServiceAccountNotFound
	StorageContainerNotFound = "StorageContainerNotFound"
	InvalidCredentials       = "InvalidCredentials"
)

// Dialect picks between the rules of the two kinds of service, where they differ.
type Dialect int

const (
	// Classic is InferenceService. A pod that has its own storage-initializer gets no download and no claim.
	Classic Dialect = iota
	// LLM is LLMInferenceService. A pod's own storage-initializer is merged over ours.
	// The first Source is the base model; the rest are adapters.
	LLM
)

// Source is one model or adapter.
type Source struct {
	URI string
	// Path is where consumers find the files. Empty means ModelPath.
	Path string
	// Field is the URI's place in the service, for messages: "spec.model.uri".
	Field string
	// Volume is the preferred name of a claim's volume. Any text will do: it is made valid and distinct.
	Volume string
}

// Confidential asks the initializer to decrypt what it downloads.
type Confidential struct {
	ResourceID string
}

// Request is everything that Attach goes by.
type Request struct {
	Dialect   Dialect
	Config    *config.Config
	Namespace string
	Sources   []Source
	// Consumers names the containers that read the model, the server first. Those that the pod lacks are skipped.
	// Nil means main for LLM, and kserve-container, worker-container and transformer-container for Classic.
	Consumers []string

	// Credentials come from ReadCredentials or ReadSpec. They matter only if NeedsDownload.
	Credentials  Credentials
	Confidential *Confidential
	// AllowPatterns limits downloads to the files that match one of these globs.
	AllowPatterns []string
	// Containers come from ReadContainers. They matter only if NeedsDownload.
	Containers []Container
	// Server is the model server, if it runs in another pod. Its Hugging Face token and endpoint reach the
	// download, as those of the first consumer do.
	Server *corev1.Container
	// DownloadsApart says that the initializer will run in a pod of its own. It then keeps its own resources,
	// since the server's would be reserved twice.
	DownloadsApart bool

	// The rest is for Classic.

	// Listed says that Sources came from storageUris, whose volumes are named after their paths.
	Listed bool
	// Annotations are the pod's. See ReadOnlyAnnotation and InitializerUIDAnnotation.
	Annotations map[string]string
	// ContainerName comes from predictor.storageContainerName.
	ContainerName string
}

// Result is what a caller may have to act on.
type Result struct {
	// Overridden lists the fields of the pod's own storage-initializer that were ignored: "command", "args".
	Overridden []string
	// UsesCABundleCopy says that the pod mounts the ConfigMap that ReadCABundle returns.
	UsesCABundleCopy bool
	// Container names the storage container that the initializer was made from, if any.
	Container string
	// Skipped says why a storage container that matches an LLM's downloads was not used, if that happened.
	Skipped string
}

// NeedsDownload says whether Attach would add an initializer, and so whether credentials, storage containers
// and the CA bundle are worth reading. It is false if Attach would reject the Sources.
func (r Request) NeedsDownload(pod *corev1.PodSpec) bool {
	sources, err := r.plan(pod)
	return err == nil && len(only(sources, byDownload, byFetch)) > 0
}

// Attach adds to pod the volumes, mounts and containers that req calls for. Every error is a Problem, and
// leaves pod as it was.
func Attach(pod *corev1.PodSpec, req Request) (Result, error) {
	sources, err := req.plan(pod)
	if err != nil || len(sources) == 0 {
		return Result{}, err
	}
	b := &builder{Request: req, pod: pod.DeepCopy(), owners: map[string]string{}}
	if err := b.findConsumers(sources[0]); err != nil {
		return Result{}, err
	}
	if err := cmp.Or(
		b.addModelcars(only(sources, byModelcar)),
		b.addImageVolumes(only(sources, byImageVolume)),
	); err != nil {
		return Result{}, err
	}
	result, err := b.addDownloadsAndClaims(only(sources, byDownload, byFetch), only(sources, byClaim))
	if err != nil {
		return Result{}, err
	}
	if req.Dialect == Classic && !req.Listed {
		b.rewriteStorageURI(sources[0].Path)
	}
	*pod = *b.pod
	return result, nil
}

// addDownloadsAndClaims builds the initializer last, since it has to know every mount of the consumers.
func (b *builder) addDownloadsAndClaims(downloads, claims []source) (Result, error) {
	areas, err := b.addDownloadAreas(downloads)
	if err != nil {
		return Result{}, err
	}
	if err := b.addClaims(claims); err != nil {
		return Result{}, err
	}
	var own *corev1.Container
	if b.Dialect == LLM {
		own = b.takeOwnInitializer()
	}
	if len(downloads) == 0 {
		return Result{}, nil
	}
	return b.addInitializer(downloads, areas, own)
}

func (b *builder) findConsumers(first source) error {
	names := b.Consumers
	switch {
	case names != nil:
	case b.Dialect == LLM:
		names = []string{"main"}
	default:
		names = []string{"kserve-container", "worker-container", "transformer-container"}
	}
	for _, name := range names {
		i := slices.IndexFunc(b.pod.Containers, func(c corev1.Container) bool { return c.Name == name })
		if i >= 0 && !slices.Contains(b.consumers, i) {
			b.consumers = append(b.consumers, i)
		}
	}
	if len(b.consumers) == 0 {
		return first.invalid("the pod has no container to mount it in; name the model server's container %s", strings.Join(names, " or "))
	}
	return nil
}

// rewriteStorageURI points a custom server, which names its model in STORAGE_URI, at the local files.
func (b *builder) rewriteStorageURI(path string) {
	for _, i := range b.consumers {
		env := b.pod.Containers[i].Env
		for j := range env {
			if env[j].Name == "STORAGE_URI" && env[j].Value != "" {
				env[j].Value = podspec.Escape(path)
			}
		}
	}
}

func (r Request) readOnly() bool {
	return r.Dialect == LLM || r.Annotations[ReadOnlyAnnotation] != "false"
}

func (s Source) invalid(format string, args ...any) error {
	return problem.New(problem.InvalidSpec, "%s: "+format, append([]any{cmp.Or(s.Field, "the model's URI")}, args...)...)
}
