package scaling

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/keda"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

func (in Input) keda() (plan Plan, err error) {
	c := in.Component
	if c.ScaleMetric != nil {
		return plan, isvc.Invalid(c.Path.Child("scaleMetric"), "is not supported with KEDA; remove it, and list the metric in autoScaling.metrics")
	}
	if c.ScaleTarget != nil {
		plan.Ignored = append(plan.Ignored, fmt.Sprintf("%s is ignored with the autoscaler class keda", c.Path.Child("scaleTarget")))
	}
	spec := keda.Spec{ScaleTargetRef: keda.Target{Name: in.Meta.Name}, MinReplicaCount: in.least(), MaxReplicaCount: in.most(in.least())}
	spec.Advanced = &v1alpha2.KEDAAdvanced{
		HorizontalPodAutoscalerConfig: &v1alpha2.KEDAHPAConfig{Behavior: in.kedaBehavior()},
		// KEDA's own Go type always writes this, and so every ScaledObject of KServe's has it.
		ScalingModifiers: &v1alpha2.KEDAScalingModifiers{},
	}
	metrics := in.autoScaling().Metrics
	if len(metrics) == 0 {
		// KEDA needs a trigger. This one goes on scaling as the default class did.
		metrics = []v1beta1.MetricsSpec{{Type: v1beta1.ResourceMetricSourceType, Resource: &v1beta1.ResourceMetricSource{Name: cpu}}}
	}
	for i, m := range metrics {
		t, err := in.trigger(m, c.Path.Child("autoScaling", "metrics").Index(i))
		if err != nil {
			return plan, err
		}
		spec.Triggers = append(spec.Triggers, t)
	}
	// KEDA's webhook rejects this, since with no pod there is nothing to measure.
	if spec.MinReplicaCount == 0 && !slices.ContainsFunc(metrics, func(m v1beta1.MetricsSpec) bool { return m.Type != v1beta1.ResourceMetricSourceType }) {
		spec.MinReplicaCount = 1
		plan.Ignored = append(plan.Ignored, fmt.Sprintf("%s is 0, but KEDA keeps 1 replica when it scales only on cpu or memory; add an External metric to %s",
			c.Path.Child("minReplicas"), c.Path.Child("autoScaling", "metrics")))
	}
	if err := in.Config.Err(config.KeyAutoscaler); err != nil {
		return plan, err
	}
	if !in.HasKEDA {
		return plan, problem.New(problem.CRDNotInstalled, "the cluster does not serve ScaledObject (keda.sh/v1alpha1); install KEDA, or change the annotation %s",
			isvc.AutoscalerClassAnnotation)
	}
	if plan.Scaler, err = keda.ScaledObject(in.Meta, spec); err != nil {
		return plan, err
	}
	plan.Collector, err = in.collector()
	return plan, err
}

func (in Input) kedaBehavior() *autoscalingv2.HorizontalPodAutoscalerBehavior {
	withWindow := func(rules *autoscalingv2.HPAScalingRules, seconds *int32) *autoscalingv2.HPAScalingRules {
		if seconds != nil {
			rules = cmp.Or(rules, &autoscalingv2.HPAScalingRules{})
			rules.StabilizationWindowSeconds = cmp.Or(rules.StabilizationWindowSeconds, seconds)
		}
		return rules
	}
	b := cmp.Or(in.autoScaling().Behavior.DeepCopy(), &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	b.ScaleUp = withWindow(b.ScaleUp, in.Config.Autoscaler.ScaleUpStabilizationWindowSeconds)
	b.ScaleDown = withWindow(b.ScaleDown, in.Config.Autoscaler.ScaleDownStabilizationWindowSeconds)
	return b
}

func (in Input) trigger(m v1beta1.MetricsSpec, path *field.Path) (v1alpha2.KEDATrigger, error) {
	switch {
	case m.Type == v1beta1.ResourceMetricSourceType && m.Resource != nil:
		target, err := resourceTarget(m.Resource, path.Child("resource"))
		value := strconv.Itoa(int(ptr.Deref(target.AverageUtilization, 0)))
		if target.AverageValue != nil {
			value = target.AverageValue.String()
		}
		return v1alpha2.KEDATrigger{Type: m.Resource.Name, MetricType: string(target.Type), Metadata: map[string]string{"value": value}}, err
	case m.Type == v1beta1.ExternalMetricSourceType && m.External != nil:
		return externalTrigger(m.External, path.Child("external"))
	case m.Type == v1beta1.PodMetricSourceType && m.PodMetric != nil:
		return in.podTrigger(m.PodMetric, path.Child("podmetric"))
	}
	return v1alpha2.KEDATrigger{}, isvc.Invalid(path, "does not set the field that its type requires; set resource, external or podmetric to match")
}

func externalTrigger(m *v1beta1.ExternalMetricSource, path *field.Path) (v1alpha2.KEDATrigger, error) {
	if m.Metric.Query == "" || m.Target.Value == nil {
		return v1alpha2.KEDATrigger{}, isvc.Invalid(path, "is incomplete; set metric.query and target.value")
	}
	t := v1alpha2.KEDATrigger{Type: cmp.Or(m.Metric.Backend, "prometheus"), Metadata: map[string]string{
		"serverAddress": m.Metric.ServerAddress, "query": m.Metric.Query, "threshold": decimal(m.Target.Value),
	}}
	if t.Type == "prometheus" && m.Metric.Namespace != "" {
		t.Metadata["namespace"] = m.Metric.Namespace
	}
	auth := ptr.Deref(m.Authentication, v1beta1.ExternalMetricAuthentication{})
	if auth.AuthModes != "" {
		t.Metadata["authModes"] = auth.AuthModes
	}
	if auth.AuthenticationRef.Name != "" {
		t.AuthenticationRef = &v1alpha2.KEDAAuthenticationRef{Name: auth.AuthenticationRef.Name}
	}
	return t, nil
}

func (in Input) podTrigger(m *v1beta1.PodMetricSource, path *field.Path) (v1alpha2.KEDATrigger, error) {
	if m.Metric.Query == "" || m.Target.Value == nil {
		return v1alpha2.KEDATrigger{}, isvc.Invalid(path, "is incomplete; set metric.query and target.value")
	}
	t := v1alpha2.KEDATrigger{Type: "external", Metadata: map[string]string{
		"metricQuery":   fmt.Sprintf(`sum(%s{namespace=%q, deployment=%q})`, m.Metric.Query, in.Meta.Namespace, in.Meta.Name),
		"targetValue":   decimal(m.Target.Value),
		"scalerAddress": cmp.Or(m.Metric.ServerAddress, in.Config.OpenTelemetryCollector.MetricScalerEndpoint),
	}}
	if m.Metric.OperationOverTime != "" {
		t.Metadata["operationOverTime"] = m.Metric.OperationOverTime
	}
	return t, in.Config.Err(config.KeyOpenTelemetryCollector)
}

// decimal writes a threshold as KEDA parses it. A quantity would print 0.5 as 500m, and 2000 as 2k.
func decimal(q *resource.Quantity) string {
	value, _ := strconv.ParseFloat(q.AsDec().String(), 64) // A decimal always parses.
	return strconv.FormatFloat(value, 'f', -1, 64)
}
