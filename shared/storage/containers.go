package storage

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/memo"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Container is a ClusterStorageContainer, ready for matching.
type Container struct {
	Name string
	// Unusable says why it serves no URI: "is disabled". Empty means that it can.
	Unusable string

	template      corev1.Container
	multiDownload bool
	prefixes      []string
	patterns      []*regexp.Regexp
}

// ReadContainers lists the ClusterStorageContainers, as unstructured objects, in name order. One that is
// malformed is Unusable, and does not disturb the others.
func ReadContainers(ctx context.Context, reader client.Reader) ([]Container, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: "serving.kserve.io", Version: "v1alpha1", Kind: "ClusterStorageContainerList"})
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("list ClusterStorageContainers: %w", err)
	}
	containers := make([]Container, len(list.Items))
	for i, item := range list.Items {
		containers[i] = memo.OfObject(decodedContainers, &item, func() Container { return decodeContainer(&item) })
		containers[i].template = *containers[i].template.DeepCopy()
	}
	slices.SortFunc(containers, func(a, b Container) int { return strings.Compare(a.Name, b.Name) })
	return containers, nil
}

// decodedContainers spares each reconcile the compiling of their patterns.
var decodedContainers = memo.New[memo.Version, Container](64)

func decodeContainer(stored *unstructured.Unstructured) Container {
	var typed v1alpha1.ClusterStorageContainer
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &typed); err != nil {
		return Container{Name: stored.GetName(), Unusable: fmt.Sprintf("is malformed (%v)", err)}
	}
	return NewContainer(&typed)
}

// NewContainer prepares one ClusterStorageContainer.
func NewContainer(from *v1alpha1.ClusterStorageContainer) Container {
	spec := from.Spec
	c := Container{
		Name:          from.Name,
		template:      spec.Container,
		multiDownload: spec.SupportsMultiModelDownload != nil && *spec.SupportsMultiModelDownload,
	}
	for i, format := range spec.SupportedURIFormats {
		if format.Prefix != "" {
			c.prefixes = append(c.prefixes, format.Prefix)
		} else if pattern, err := regexp.Compile(format.Regex); err != nil {
			c.Unusable = fmt.Sprintf("has a bad spec.supportedUriFormats[%d].regex (%v)", i, err)
		} else if format.Regex != "" {
			c.patterns = append(c.patterns, pattern)
		}
	}
	if spec.WorkloadType != "" && spec.WorkloadType != v1alpha1.WorkloadTypeInitContainer {
		c.Unusable = "has workloadType " + spec.WorkloadType
	}
	if from.Disabled != nil && *from.Disabled {
		c.Unusable = "is disabled"
	}
	return c
}

// firstUnmatched returns the first of sources whose URI the container doesn't list, or nil.
func (c Container) firstUnmatched(sources []source) *source {
	for i, s := range sources {
		uri := s.uri.String()
		if !slices.ContainsFunc(c.prefixes, func(prefix string) bool { return strings.HasPrefix(uri, prefix) }) &&
			!slices.ContainsFunc(c.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(uri) }) {
			return &sources[i]
		}
	}
	return nil
}

// chooseContainer returns the storage container that serves all of downloads, or nil for the plain initializer.
// Skipped is set if that stands in for one that matches.
func (r Request) chooseContainer(downloads []source) (chosen *Container, skipped string, err error) {
	// A fetched image goes along with whichever initializer the other downloads get.
	toMatch := only(downloads, byDownload)
	if len(toMatch) == 0 {
		toMatch = downloads
	}
	if r.ContainerName != "" {
		chosen, err = r.namedContainer(toMatch, len(downloads))
		return chosen, "", err
	}
	var tooSimple error
	for _, c := range r.Containers {
		if c.Unusable != "" || c.firstUnmatched(toMatch) != nil {
			continue
		}
		if c.multiDownload || len(downloads) == 1 {
			return &c, "", nil
		}
		if tooSimple == nil {
			tooSimple = c.singleDownloadOnly(downloads[1])
		}
	}
	// The default storage container lists modelscope://, but an installation for LLMs alone does not have it.
	custom := slices.IndexFunc(downloads, func(s source) bool { return !s.uri.stock() && (r.Dialect != LLM || s.uri.Scheme != "modelscope") })
	switch {
	case tooSimple != nil && r.Dialect == LLM && custom < 0:
		// An LLM's adapters were downloaded before storage containers applied to it, and must still be.
		return nil, tooSimple.Error(), nil
	case tooSimple != nil:
		return nil, "", tooSimple
	case custom >= 0:
		s := downloads[custom]
		return nil, "", s.invalid("%s:// is not supported, and no usable ClusterStorageContainer matches all of the pod's downloads; "+
			"add one, or use s3://, gs://, hf://, http(s)://, hdfs://, webhdfs://, pvc:// or oci://. %s", s.uri.Scheme, stockOnly)
	}
	return nil, "", nil
}

func (r Request) namedContainer(toMatch []source, downloads int) (*Container, error) {
	i := slices.IndexFunc(r.Containers, func(c Container) bool { return c.Name == r.ContainerName })
	if i < 0 {
		return nil, problem.New(StorageContainerNotFound,
			"ClusterStorageContainer %s does not exist; create it, or correct storageContainerName. %s", r.ContainerName, stockOnly)
	}
	c := r.Containers[i]
	switch unmatched := c.firstUnmatched(toMatch); {
	case c.Unusable != "":
		return nil, problem.New(problem.InvalidSpec, "storageContainerName: ClusterStorageContainer %s %s; fix it, or name another one", c.Name, c.Unusable)
	case unmatched != nil:
		return nil, unmatched.invalid("ClusterStorageContainer %s does not match the URI; name another in storageContainerName", c.Name)
	case downloads > 1 && !c.multiDownload:
		return nil, c.singleDownloadOnly(toMatch[len(toMatch)-1])
	default:
		return &c, nil
	}
}

func (c Container) singleDownloadOnly(extra source) error {
	return extra.invalid("ClusterStorageContainer %s downloads only one URI; set its spec.supportsMultiModelDownload, or list one download", c.Name)
}

const stockOnly = "If the chart's watchNamespaces is set, only the default ClusterStorageContainer is available"
