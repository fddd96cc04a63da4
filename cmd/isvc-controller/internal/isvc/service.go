// Package isvc reads a stored InferenceService into a list of components, with the defaults applied
// in memory and the rules checked that need no other object.
package isvc

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/decode"
	"github.com/quartet-serving/quartet/shared/problem"
)

// The containers that have a meaning of their own.
const (
	ServerContainer      = "kserve-container"
	TransformerContainer = "transformer-container"
	WorkerContainer      = "worker-container"
	AgentContainer       = "agent"
)

// Service is a valid InferenceService.
type Service struct {
	metav1.ObjectMeta
	// Components holds the stable predictor, its canaries, the transformer and the explainer, in that order.
	Components []*Component
}

// Component is one Deployment with its Service and scaler.
type Component struct {
	v1beta1.ComponentExtensionSpec
	Type v1beta1.ComponentType
	// Name is the name of its objects.
	Name string
	Path *field.Path
	// Pod has the server's container first, unless Model is set: the runtime then supplies it.
	Pod corev1.PodSpec

	// Model is also what a shortcut becomes. ModelPath is where the tenant wrote it.
	Model            *v1beta1.ModelSpec
	ModelPath        *field.Path
	Worker           *v1beta1.WorkerSpec
	StorageContainer string
	ART              *v1beta1.ARTExplainerSpec
	// Canary is nil for every other component.
	Canary *Canary
	// Requests is nil unless its autoscaler class is requests. Knative is what was read of Knative's settings.
	Requests *activation.Settings
	Knative  autoscale.Classic

	// Inputs is the stored spec, without what cannot reach a pod and without labels and annotations.
	Inputs map[string]any
}

// Canary is what sets a canary apart from the stable predictor.
type Canary struct {
	Name    string
	Percent int32
}

// Parse decodes and validates a stored service. Every error is a problem.
func Parse(stored *unstructured.Unstructured) (*Service, error) {
	root := field.NewPath("spec")
	raw := object(stored.Object["spec"])
	var spec v1beta1.InferenceServiceSpec
	if err := decode.Strict(raw, root, &spec); err != nil {
		return nil, err
	}
	s := &Service{ObjectMeta: metav1.ObjectMeta{
		Name: stored.GetName(), Namespace: stored.GetNamespace(), UID: stored.GetUID(), Generation: max(stored.GetGeneration(), 1),
		Labels: stored.GetLabels(), Annotations: stored.GetAnnotations(),
	}}
	if err := s.addPredictors(&spec, raw, root); err != nil {
		return nil, err
	}
	if t := spec.Transformer; t != nil {
		s.addHelper(v1beta1.TransformerComponent, t.PodSpec, t.ComponentExtensionSpec, raw)
	}
	if e := spec.Explainer; e != nil {
		s.addHelper(v1beta1.ExplainerComponent, e.PodSpec, e.ComponentExtensionSpec, raw).ART = e.ART
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Service) addHelper(kind v1beta1.ComponentType, pod corev1.PodSpec, settings v1beta1.ComponentExtensionSpec, spec map[string]any) *Component {
	if len(pod.Containers) > 0 {
		pod.Containers[0].Name = ServerContainer
	}
	c := &Component{
		ComponentExtensionSpec: settings, Type: kind, Name: s.Name + "-" + string(kind), Path: field.NewPath("spec", string(kind)),
		Pod: pod, Inputs: podInputs(object(spec[string(kind)])),
	}
	s.Components = append(s.Components, c)
	return c
}

// Predictor returns the stable predictor.
func (s *Service) Predictor() *Component { return s.Components[0] }

// Component returns the component of that type that is not a canary, or nil.
func (s *Service) Component(kind v1beta1.ComponentType) *Component {
	if i := slices.IndexFunc(s.Components, func(c *Component) bool { return c.Type == kind }); i >= 0 {
		return s.Components[i]
	}
	return nil
}

// Entry returns the component that requests reach first.
func (s *Service) Entry() *Component {
	return cmp.Or(s.Component(v1beta1.TransformerComponent), s.Predictor())
}

// Stable lists the components that are not canaries.
func (s *Service) Stable() []*Component {
	return slices.DeleteFunc(slices.Clone(s.Components), func(c *Component) bool { return c.Canary != nil })
}

// Canaries lists the rest.
func (s *Service) Canaries() []*Component {
	return slices.DeleteFunc(slices.Clone(s.Components), func(c *Component) bool { return c.Canary == nil })
}

// UnnamedPredictor is the name of the objects of a predictor that has no name of its own.
func (s *Service) UnnamedPredictor() string { return s.Name + "-predictor" }

// NamedPredictor is the name of the objects of a canary, or of a predictor that has a name.
func NamedPredictor(service, name string) string { return service + "-" + name + "-predictor" }

// WorkerSuffix ends the name of a multi-node predictor's second Deployment.
const WorkerSuffix = "-worker"

// WorkerName is the name of that Deployment.
func (c *Component) WorkerName() string { return c.Name + WorkerSuffix }

// Workloads names the component's Deployments.
func (c *Component) Workloads() []string {
	if c.Worker != nil {
		return []string{c.Name, c.WorkerName()}
	}
	return []string{c.Name}
}

// HasAgent reports whether requests pass through the logging and batching sidecar.
func (c *Component) HasAgent() bool { return c.Logger != nil || c.Batcher != nil }

// Invalid returns an InvalidSpec problem whose message starts with the field.
func Invalid(path *field.Path, format string, args ...any) error {
	return problem.New(problem.InvalidSpec, "%s "+format, append([]any{path}, args...)...)
}

var scalingFields = []string{"minReplicas", "maxReplicas", "scaleTarget", "scaleMetric", "scaleMetricType", "autoScaling"}

func podInputs(component map[string]any) map[string]any {
	return ownkeys.Without(ownkeys.Without(component, scalingFields...), "timeout", "canaryTrafficPercent", "deploymentStrategy", "labels", "annotations")
}

func object(value any) map[string]any {
	content, _ := value.(map[string]any)
	return content
}
