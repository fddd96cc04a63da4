package scaling

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/internal/keda"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/problem"
)

// CollectorKind is the OpenTelemetry operator's sidecar, which is written as an unstructured object.
var CollectorKind = schema.GroupVersionKind{Group: "opentelemetry.io", Version: "v1beta1", Kind: "OpenTelemetryCollector"}

type collectorSpec struct {
	Mode      string                      `json:"mode"`
	Resources corev1.ResourceRequirements `json:"resources"`
	Env       []corev1.EnvVar             `json:"env"`
	Config    node                        `json:"config"`
}

// node is part of a collector's configuration, which has no schema.
type node = map[string]any

// collector returns the sidecar that carries the pods' own metrics to KEDA's scaler, or nil if none is used.
func (in Input) collector() (client.Object, error) {
	var metrics []string
	for _, m := range in.autoScaling().Metrics {
		if m.Type == v1beta1.PodMetricSourceType && m.PodMetric.Metric.Backend == "opentelemetry" {
			metrics = append(metrics, m.PodMetric.Metric.MetricNames...)
		}
	}
	if len(metrics) == 0 {
		return nil, nil
	}
	if !in.HasCollector {
		return nil, problem.New(problem.CRDNotInstalled,
			"the cluster does not serve OpenTelemetryCollector (opentelemetry.io/v1beta1); install the OpenTelemetry operator, or remove metricNames from %s",
			in.Component.Path.Child("autoScaling", "metrics"))
	}
	slices.Sort(metrics)
	settings := in.Config.OpenTelemetryCollector
	port := cmp.Or(in.Annotations[pods.MetricsPortAnnotation], strconv.Itoa(pods.DefaultPort))
	label := func(key, value string) node { return node{"action": "upsert", "key": key, "value": value} }
	return keda.Object(CollectorKind, in.Meta, &collectorSpec{
		Mode: "sidecar", Resources: settings.Resources,
		Env: []corev1.EnvVar{{Name: "QUARTET_POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}},
		Config: node{
			"receivers": node{"prometheus": node{"config": node{"scrape_configs": []node{{
				"job_name": "model", "scrape_interval": settings.ScrapeInterval, "static_configs": []node{{"targets": []string{"localhost:" + port}}},
			}}}}},
			"processors": node{
				"filter/metrics": node{"metrics": node{"include": node{"match_type": "strict", "metric_names": slices.Compact(metrics)}}},
				"attributes": node{"actions": []node{
					label("namespace", in.Meta.Namespace), label("deployment", in.Meta.Name), label("pod", "${env:QUARTET_POD}"),
				}},
			},
			"exporters": node{"otlp": node{"endpoint": settings.MetricReceiverEndpoint, "compression": "none", "tls": node{"insecure": true}}},
			"service": node{"pipelines": node{"metrics": node{
				"receivers": []string{"prometheus"}, "processors": []string{"filter/metrics", "attributes"}, "exporters": []string{"otlp"},
			}}},
		},
	})
}
