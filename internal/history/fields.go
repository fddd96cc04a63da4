package history

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
)

// Fields are the part of a service's own spec that shapes its pods, as stored JSON.
type Fields map[string]any

// Part is some workloads of a service that roll out and back together. Each part has revisions of its own,
// because the controllers that write them are independent.
type Part string

// The parts.
const (
	// Model is every workload that is not the scheduler's.
	Model Part = ""
	// Scheduler is an LLMInferenceService's endpoint picker and tokenizer.
	Scheduler Part = "scheduler"
)

// schedulerFields are those of spec.router.scheduler that shape pods.
var schedulerFields = []string{"template", "labels", "annotations", "config", "tokenizer"}

// The fields that say how many pods run, how they are replaced and how requests reach them. Every other one shapes the pods.
var (
	llmOperating     = []string{"replicas", "scaling", "rolloutStrategy", "router"}
	classicOperating = []string{
		"minReplicas", "maxReplicas", "scaleTarget", "scaleMetric", "scaleMetricType", "autoScaling", "containerConcurrency",
		"timeout", "canaryTrafficPercent", "deploymentStrategy",
	}
)

// operatingPaths lists the paths below spec that are not among the Fields.
func operatingPaths(service *unstructured.Unstructured) (paths [][]string) {
	if isLLM(service) {
		for _, field := range llmOperating {
			paths = append(paths, []string{field}, []string{"prefill", field})
		}
		return paths
	}
	for _, field := range classicOperating {
		paths = append(paths, []string{"predictor", field}, []string{"transformer", field}, []string{"explainer", field})
	}
	// A canary's pods and its share of the traffic are one list.
	return append(paths, []string{"canary"})
}

func isLLM(service *unstructured.Unstructured) bool {
	return service.GetKind() == v1alpha2.ServiceKind.Kind
}

// FieldsOf returns a copy of the fields that shape this part of a service.
func (p Part) FieldsOf(service *unstructured.Unstructured) Fields {
	spec, _ := service.Object["spec"].(map[string]any)
	if p == Scheduler {
		fields := Fields{}
		copySchedulerFields(fields, spec)
		return fields
	}
	fields := runtime.DeepCopyJSON(spec)
	for _, path := range operatingPaths(service) {
		unstructured.RemoveNestedField(fields, path...)
	}
	return fields
}

// copySchedulerFields also removes those that the source lacks.
func copySchedulerFields(to, from map[string]any) {
	for _, field := range schedulerFields {
		path := []string{"router", "scheduler", field}
		unstructured.RemoveNestedField(to, path...)
		if value, set, _ := unstructured.NestedFieldNoCopy(from, path...); set {
			_ = unstructured.SetNestedField(to, value, path...) // The schema makes objects of both parents.
		}
	}
}

// ErrNoFields is the error of Undo for a revision that has only templates.
var ErrNoFields = errors.New("the spec of that revision was not recorded")

// Undo gives a service the pod-shaping fields of a revision. Its replicas, scaling, strategy, routing
// and metadata stay as they are.
func Undo(service *unstructured.Unstructured, to Revision) error {
	if to.Fields == nil {
		return ErrNoFields
	}
	current, _ := service.Object["spec"].(map[string]any)
	if to.Part == Scheduler {
		copySchedulerFields(current, to.Fields)
		return nil
	}
	spec := runtime.DeepCopyJSON(to.Fields)
	for _, path := range operatingPaths(service) {
		value, set, _ := unstructured.NestedFieldNoCopy(current, path...)
		// A component that the revision lacks goes with all its fields.
		if _, hasComponent := spec[path[0]]; set && (len(path) == 1 || hasComponent) {
			if err := unstructured.SetNestedField(spec, value, path...); err != nil {
				return err
			}
		}
	}
	service.Object["spec"] = spec
	return nil
}
