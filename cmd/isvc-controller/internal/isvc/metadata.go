package isvc

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/metakeys"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/internal/templatereads"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/names"
)

// The labels of a service's objects and pods.
const (
	// NameLabel holds the service's name. Every child has it, since the caches select by it.
	NameLabel      = "serving.kserve.io/inferenceservice"
	ComponentLabel = "component"
	AppLabel       = "app"
	// GenerationLabel keeps the nodes of one rollout from joining those of another.
	GenerationLabel = "isvc.generation"
)

// The annotations with which a tenant configures a service.
const (
	ModeAnnotation            = "serving.kserve.io/deploymentMode"
	AutoscalerClassAnnotation = "serving.kserve.io/autoscalerClass"
	IngressClassAnnotation    = "serving.kserve.io/ingressClassName"
	TLSSecretAnnotation       = "serving.kserve.io/ingressTLSSecret"
	GatewayAnnotation         = "serving.kserve.io/gateway"
	ModelFormatAnnotation     = "modelFormat"
)

// private annotations stay on the service.
var private = []string{
	names.StopAnnotation, names.RolloutAnnotation, names.OptOutAnnotation, ModelFormatAnnotation,
	"autoscaling.knative.dev/min-scale", "autoscaling.knative.dev/max-scale",
	"kubectl.kubernetes.io/last-applied-configuration", "internal.serving.kserve.io/storage-initializer-sourceuri",
	// The Deployment controller would write its own value back, without end.
	"deployment.kubernetes.io/revision",
}

// routing annotations reach routes alone.
var routing = []string{IngressClassAnnotation, TLSSecretAnnotation, GatewayAnnotation}

// offPod keys never reach pods, so that a change to how a model is scaled or exposed does not restart it.
var offPod = append([]string{AutoscalerClassAnnotation, visibility.Label}, routing...)

// AppOf returns the value of AppLabel on the pods of a Deployment.
func AppOf(workload string) string { return "isvc." + workload }

// Selector selects the pods of a Deployment.
func Selector(workload string) map[string]string { return map[string]string{AppLabel: AppOf(workload)} }

// Metadata returns the metadata of a workload's objects, over the labels and annotations of its runtime.
func (s *Service) Metadata(c *Component, workload string, runtimeLabels, runtimeAnnotations map[string]string, cfg *config.Config) metav1.ObjectMeta {
	identity := labels.Merge(Selector(workload), labels.Set{NameLabel: s.Name, ComponentLabel: string(c.Type)})
	annotations := labels.Merge(runtimeAnnotations, labels.Merge(s.Annotations, c.Annotations))
	return metav1.ObjectMeta{
		Name: workload, Namespace: s.Namespace,
		Labels:      labels.Merge(labels.Merge(runtimeLabels, s.Labels), labels.Merge(c.Labels, identity)),
		Annotations: propagated(annotations, slices.Concat(routing, cfg.InferenceService.ServiceAnnotationDisallowedList)),
	}
}

// RouteMetadata returns the metadata of a route.
func (s *Service) RouteMetadata(name string, cfg *config.Config) metav1.ObjectMeta {
	labels := ownkeys.Without(ownkeys.Without(s.Labels, cfg.InferenceService.ServiceLabelDisallowedList...), visibility.KnativeLabel)
	labels[NameLabel] = s.Name
	return metav1.ObjectMeta{
		Name: name, Namespace: s.Namespace, Labels: labels,
		Annotations: propagated(s.Annotations, cfg.InferenceService.ServiceAnnotationDisallowedList),
	}
}

// PodMetadata returns what a workload's pods get of its objects' metadata. They get a key that is meant
// for a tool only if their component or their runtime sets it, or their logger reads it.
func (s *Service) PodMetadata(c *Component, objects metav1.ObjectMeta) metav1.ObjectMeta {
	pick := func(all, service, component map[string]string, read ...string) map[string]string {
		picked := ownkeys.Without(all, offPod...)
		maps.DeleteFunc(picked, func(key, _ string) bool {
			_, ofService := service[key]
			_, ofComponent := component[key]
			return ofService && !ofComponent && metakeys.OffPods(key) && !slices.Contains(read, key)
		})
		return picked
	}
	logged := ptr.Deref(c.Logger, v1beta1.LoggerSpec{}).MetadataAnnotations
	return metav1.ObjectMeta{
		Labels: pick(objects.Labels, s.Labels, c.Labels), Annotations: pick(objects.Annotations, s.Annotations, c.Annotations, logged...),
	}
}

// TenantInputs is all that the tenant wrote in the service and that can reach a component's pods.
// The operator's list of disallowed annotations is not applied, or editing it would roll pods.
//
// Given a template, it takes the keys that are meant for tools from there and not from the service.
func (s *Service) TenantInputs(c *Component, tools *corev1.PodTemplateSpec) []any {
	podLabels := ownkeys.Without(labels.Merge(s.Labels, c.Labels), offPod...)
	annotations := ownkeys.Without(propagated(labels.Merge(s.Annotations, c.Annotations), nil), offPod...)
	if tools != nil {
		podLabels, annotations = metakeys.WithToolsOf(podLabels, tools.Labels), metakeys.WithToolsOf(annotations, tools.Annotations)
	}
	if claim := s.Annotations[modelcache.Annotation]; claim != "" {
		annotations[modelcache.Annotation] = claim
	}
	return []any{c.Inputs, s.Annotations[ModelFormatAnnotation], podLabels, annotations}
}

// MetadataInputs records the labels and annotations that placeholders in the component or its runtime
// read, and that TenantInputs lacks because they do not reach the pods themselves.
func (s *Service) MetadataInputs(c *Component, runtime map[string]any) string {
	reads := templatereads.In(c.Inputs, runtime)
	maps.DeleteFunc(reads, func(read templatereads.Read, _ sets.Empty) bool {
		own := c.Labels
		if read.Field == "Annotations" {
			own = c.Annotations
		}
		_, overridden := own[read.Key]
		keptFromPods := slices.Contains(offPod, read.Key) || slices.Contains(private, read.Key) || metakeys.ForTools(read.Key)
		return read.Key == ModelFormatAnnotation || (read.Key != "" && !overridden && !keptFromPods)
	})
	return templatereads.Record(reads, &s.ObjectMeta)
}

func propagated(annotations map[string]string, disallowed []string) map[string]string {
	kept := ownkeys.Without(annotations, slices.Concat(private, disallowed)...)
	maps.DeleteFunc(kept, func(key, _ string) bool { return strings.HasPrefix(key, names.Prefix) })
	kept[ModeAnnotation] = config.ModeStandard
	return kept
}
