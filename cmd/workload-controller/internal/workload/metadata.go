package workload

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
)

const localModelPrefix = "internal.serving.kserve.io/localmodel"

// The service's own labels and annotations reach its workloads only under these prefixes.
var (
	labelPrefixes      = []string{"kueue.x-k8s.io", localModelPrefix}
	annotationPrefixes = []string{"k8s.v1.cni.cncf.io", "kueue.x-k8s.io", "prometheus.io", localModelPrefix}
)

const lwsPrefix = "leaderworkerset.sigs.k8s.io"

// controlAnnotations are instructions to the controllers. On a pod template, toggling one would restart the model.
var controlAnnotations = []string{llm.ModelRoutingAnnotation, names.StopAnnotation, names.RolloutAnnotation}

// identityLabels tie pods to their workload, Service and pool, and so are not the user's to set. See host for the exception.
var identityLabels = []string{llm.LabelName, llm.LabelPartOf, llm.LabelComponent, llm.LabelServing, llm.LabelRole, llm.LabelService}

func withPrefix(from map[string]string, prefixes ...string) map[string]string {
	picked := maps.Clone(from)
	maps.DeleteFunc(picked, func(key, _ string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	if len(picked) == 0 {
		// The result is hashed, and nil does not hash like an empty map.
		return nil
	}
	return picked
}

// propagated is what a workload and its pods take from the service's metadata.
func (r renderer) propagated(s variant) (labels, annotations map[string]string) {
	annotations = withPrefix(r.Service.Annotations, annotationPrefixes...)
	if s.multiNode {
		annotations = withPrefix(r.Service.Annotations, append(slices.Clone(annotationPrefixes), lwsPrefix)...)
	}
	return withPrefix(r.Service.Labels, labelPrefixes...), annotations
}

// identity is the labels of a side's pods. Role is empty for those that take no requests.
func (r renderer) identity(component, role string) map[string]string {
	labels := llm.Labels(r.Service.Name, component)
	if role != "" {
		labels[llm.LabelServing], labels[llm.LabelRole] = llm.Serving, role
	}
	return labels
}

func (r renderer) workloadMeta(s side, identity map[string]string) metav1.ObjectMeta {
	meta := llm.ChildMeta(r.Service, s.suffix, s.component)
	labels, annotations := r.propagated(s.variant)
	meta.Labels, meta.Annotations = k8slabels.Merge(labels, identity), annotations
	return meta
}

func (r renderer) podMeta(s side, identity map[string]string) metav1.ObjectMeta {
	for _, key := range identityLabels {
		switch value, set := s.Labels[key]; {
		case !set || value == identity[key] || (key == llm.LabelName && r.host(s) != ""):
		case key == llm.LabelName && r.ownPoolSelectsByName():
			r.ignore("spec.%s[%s] is ignored, since the service's own pool selects by it; to join another service's pool, remove spec.router.scheduler",
				s.field("labels"), key)
		default:
			r.ignore("spec.%s[%s] is ignored, since that label identifies the pods; remove it", s.field("labels"), key)
		}
	}
	for _, key := range []string{names.StopAnnotation, names.RolloutAnnotation, modelcache.Annotation} {
		if _, set := s.Annotations[key]; set {
			r.ignore("spec.%s[%s] applies to the whole service, and is not read there; move it to metadata.annotations", s.field("annotations"), key)
		}
	}
	labels, annotations := r.propagated(s.variant)
	return metav1.ObjectMeta{
		Labels:      k8slabels.Merge(k8slabels.Merge(labels, ownkeys.Without(s.Labels, identityLabels...)), identity),
		Annotations: k8slabels.Merge(annotations, ownkeys.Without(s.Annotations, controlAnnotations...)),
	}
}

// inputs is all that the tenant controls of a side's pods. What is left out can be edited without a
// restart: replicas, scaling, the rollout strategy, the router and the other side.
//
// Changing what is hashed here needs a new hash version in package pin.
func (r renderer) inputs(s side) pin.Inputs {
	paths := []string{
		"model.uri", "model.name", "model.lora", "model.confidential", "storageInitializer", "tracing",
		s.field("template"), s.field("worker"), s.field("parallelism"), s.field("kvCacheOffloading"), s.field("labels"),
	}
	spec := r.Service.TenantInputs(paths...)
	var podAnnotations []map[string]any
	for _, layer := range r.Service.TenantInputs(s.field("annotations")) {
		own, _ := layer[s.field("annotations")].(map[string]any)
		if own = ownkeys.Without(own, controlAnnotations...); len(own) > 0 {
			podAnnotations = append(podAnnotations, own)
		}
	}
	pool, partPaths := "", append(slices.Clone(paths), s.field("annotations"), "prefill?")
	if s.role == roleDecode {
		pool, partPaths = r.Service.PoolName(), append(partPaths, "router.scheduler.pool.ref.name")
	}
	labels, annotations := r.propagated(s.variant)
	settings := withPrefix(r.Service.Annotations, draPrefix, modelcache.Annotation)
	return pin.Inputs{
		Hash:     pin.HashInputs(s.role, spec, podAnnotations, labels, annotations, settings, r.Service.SecretInputs(), pool),
		Parts:    r.Service.PodInputs(partPaths, labels, annotations, settings, r.Service.SecretInputs()),
		Metadata: r.Service.MetadataInputs(append(paths, s.field("annotations"))...),
		Rollout:  r.Service.Annotations[names.RolloutAnnotation],
		Proven:   r.Previous.Annotations[health.ModelServed.Key(s.suffix)],
	}
}
