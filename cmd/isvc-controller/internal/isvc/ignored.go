package isvc

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/quartet-serving/quartet/shared/api/v1beta1"
)

// knativeAnnotations steer only Knative's autoscaler.
var knativeAnnotations = []string{
	"serving.kserve.io/metrics", "serving.kserve.io/targetUtilizationPercentage",
	"autoscaling.knative.dev/min-scale", "autoscaling.knative.dev/max-scale",
}

// Ignored words each setting that is accepted and has no effect, whatever the configuration.
func (s *Service) Ignored() []string {
	notes := ignoredAnnotations(field.NewPath("metadata"), s.Annotations)
	if mode, set := s.Annotations[ModeAnnotation]; set && modes[mode] == "" {
		notes = append(notes, fmt.Sprintf("annotation %s is %.40q, which is no mode", ModeAnnotation, mode))
	}
	for _, c := range s.Stable() {
		notes = append(notes, ignoredAnnotations(c.Path, c.Annotations)...)
		for _, setting := range []struct {
			set  bool
			path *field.Path
			why  string
		}{
			{c.CanaryTrafficPercent != nil, c.Path.Child("canaryTrafficPercent"), "is for Knative, so use spec.canary"},
			{c.ScaleMetricType != nil, c.Path.Child("scaleMetricType"), "is not read, so use autoScaling.metrics"},
			{c.Batcher != nil && c.Batcher.Timeout != nil, c.Path.Child("batcher", "timeout"), "is not read by the agent"},
			{c.ContainerConcurrency != nil && c.Type == v1beta1.PredictorComponent, c.Path.Child("containerConcurrency"), "is for Knative"},
			{c.Model != nil && c.Model.Storage != nil && c.Model.Storage.SchemaPath != nil, c.ModelPath.Child("storage", "schemaPath"), "is for ModelMesh"},
		} {
			if setting.set {
				notes = append(notes, fmt.Sprintf("%s %s", setting.path, setting.why))
			}
		}
	}
	return notes
}

func ignoredAnnotations(parent *field.Path, annotations map[string]string) (notes []string) {
	for _, key := range knativeAnnotations {
		if _, set := annotations[key]; set {
			notes = append(notes, fmt.Sprintf("%s is not read, so use minReplicas, maxReplicas, scaleMetric and scaleTarget", parent.Child("annotations").Key(key)))
		}
	}
	if annotations["serving.kserve.io/enable-metric-aggregation"] == "true" {
		notes = append(notes, fmt.Sprintf("%s is for Knative", parent.Child("annotations").Key("serving.kserve.io/enable-metric-aggregation")))
	}
	return notes
}
