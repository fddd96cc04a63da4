package scaling

import (
	"cmp"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
)

const useKEDA = "set the annotation " + isvc.AutoscalerClassAnnotation + " to keda"

func (in Input) hpa() (Plan, error) {
	c := in.Component
	metric, target := ptr.Deref(c.ScaleMetric, cpu), ptr.Deref(c.ScaleTarget, defaultUtilization)
	switch {
	case metric != cpu && metric != "memory":
		return Plan{}, isvc.Invalid(c.Path.Child("scaleMetric"), "is %.40s, which a HorizontalPodAutoscaler cannot measure; write cpu or memory, or use autoScaling and %s", metric, useKEDA)
	case c.ScaleMetric != nil && (target < 1 || target > 100):
		return Plan{}, isvc.Invalid(c.Path.Child("scaleTarget"), "is %d; write a percentage from 1 to 100", target)
	}
	var metrics []autoscalingv2.MetricSpec
	for i, m := range in.autoScaling().Metrics {
		path := c.Path.Child("autoScaling", "metrics").Index(i)
		if m.Type != v1beta1.ResourceMetricSourceType || m.Resource == nil {
			return Plan{}, isvc.Invalid(path, "is not a Resource metric with resource set, and a HorizontalPodAutoscaler supports no other type; change it, or %s", useKEDA)
		}
		target, err := resourceTarget(m.Resource, path.Child("resource"))
		if err != nil {
			return Plan{}, err
		}
		metrics = append(metrics, resourceMetric(m.Resource.Name, target))
	}

	var plan Plan
	switch {
	case len(metrics) > 0 && (c.ScaleMetric != nil || c.ScaleTarget != nil):
		plan.Ignored = append(plan.Ignored, fmt.Sprintf("%s replaces scaleMetric and scaleTarget", c.Path.Child("autoScaling", "metrics")))
	case len(metrics) > 0:
	case c.ScaleMetric == nil && c.ScaleTarget != nil:
		metrics, plan.Ignored = in.bareTarget(target)
	case metric != cpu && c.ScaleTarget == nil:
		plan.Ignored = append(plan.Ignored, fmt.Sprintf("%s is memory without a scaleTarget, so scaling follows cpu", c.Path.Child("scaleMetric")))
	default:
		metrics = append(metrics, resourceMetric(metric, utilization(target)))
	}
	if in.least() == 0 {
		plan.Ignored = append(plan.Ignored, fmt.Sprintf("%s is 0, but a HorizontalPodAutoscaler keeps 1 replica; to scale to zero, set the annotation %s to %s, or use KEDA",
			c.Path.Child("minReplicas"), isvc.AutoscalerClassAnnotation, ClassRequests))
	}
	least := max(in.least(), 1)
	hpa := in.autoscaler(least, in.most(least), metrics)
	plan.Scaler, plan.Ignored = hpa, append(plan.Ignored, in.missingRequests(hpa)...)
	return plan, nil
}

// missingRequests names a container that keeps an autoscaler from working out a pod's utilization.
func (in Input) missingRequests(hpa *autoscalingv2.HorizontalPodAutoscaler) []string {
	if hpa.Spec.MaxReplicas == *hpa.Spec.MinReplicas || in.Pod.Resources != nil {
		return nil
	}
	for _, metric := range hpa.Spec.Metrics {
		for _, c := range in.Pod.Containers {
			// A limit alone is also the request.
			_, requested := c.Resources.Requests[metric.Resource.Name]
			_, limited := c.Resources.Limits[metric.Resource.Name]
			if metric.Resource.Target.Type == autoscalingv2.UtilizationMetricType && !requested && !limited {
				return []string{fmt.Sprintf("%s cannot be scaled on %s unless a LimitRange gives container %s a request for it, since the target is a share of the requests; set that request",
					in.Component.Path, metric.Resource.Name, c.Name)}
			}
		}
	}
	return nil
}

// bareTarget handles a scaleTarget without a metric, which for Knative is a number of requests. It is read
// as a percentage only for a component that scales by it already, so that an upgrade rescales nothing.
func (in Input) bareTarget(target int32) (metrics []autoscalingv2.MetricSpec, notes []string) {
	const fix = "For a number of requests, set the annotation " + isvc.AutoscalerClassAnnotation + " to requests. For a percentage of CPU, set scaleMetric to cpu"
	path, asCPU := in.Component.Path.Child("scaleTarget"), []autoscalingv2.MetricSpec{resourceMetric(cpu, utilization(target))}
	if target != defaultUtilization && in.LiveHPA != nil && equality.Semantic.DeepEqual(in.LiveHPA.Spec.Metrics, asCPU) {
		return asCPU, []string{fmt.Sprintf("%s has no scaleMetric, and this service goes on reading it as %d%% of CPU. %s", path, target, fix)}
	}
	return nil, []string{fmt.Sprintf("%s has no scaleMetric, so it is not read, and the target is %d%% of CPU. %s", path, defaultUtilization, fix)}
}

func (in Input) autoscaler(least, most int32, metrics []autoscalingv2.MetricSpec) *autoscalingv2.HorizontalPodAutoscaler {
	if len(metrics) == 0 {
		// The API server would add this one.
		metrics = append(metrics, resourceMetric(cpu, utilization(defaultUtilization)))
	}
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: *in.Meta.DeepCopy(), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: in.Meta.Name},
		MinReplicas:    &least, MaxReplicas: most, Metrics: metrics, Behavior: withServerDefaults(in.autoScaling().Behavior.DeepCopy()),
	}}
}

func withServerDefaults(b *autoscalingv2.HorizontalPodAutoscalerBehavior) *autoscalingv2.HorizontalPodAutoscalerBehavior {
	// KServe always sets a behavior, and an HPA without one scales up by another rule.
	b = cmp.Or(b, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	complete := func(rules *autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) *autoscalingv2.HPAScalingRules {
		rules = cmp.Or(rules, &autoscalingv2.HPAScalingRules{})
		rules.SelectPolicy = cmp.Or(rules.SelectPolicy, new(autoscalingv2.MaxChangePolicySelect))
		if len(rules.Policies) == 0 {
			rules.Policies = policies
		}
		return rules
	}
	all := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	b.ScaleUp = complete(b.ScaleUp, autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}, all)
	b.ScaleUp.StabilizationWindowSeconds = cmp.Or(b.ScaleUp.StabilizationWindowSeconds, new(int32(0)))
	b.ScaleDown = complete(b.ScaleDown, all)
	return b
}

func resourceMetric(name string, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceName(name), Target: target},
	}
}

func utilization(percent int32) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent}
}

// resourceTarget checks a target of cpu or memory. One with no type has that of the field it sets.
func resourceTarget(m *v1beta1.ResourceMetricSource, path *field.Path) (none autoscalingv2.MetricTarget, _ error) {
	target, path := m.Target, path.Child("target")
	if target.Type == "" && target.AverageValue != nil {
		target.Type = v1beta1.AverageValueMetricType
	}
	switch cmp.Or(target.Type, v1beta1.UtilizationMetricType) {
	case v1beta1.UtilizationMetricType:
		percent := ptr.Deref(target.AverageUtilization, defaultUtilization)
		if percent < 1 || percent > 100 || (target.AverageUtilization == nil && m.Name != cpu) {
			return none, isvc.Invalid(path.Child("averageUtilization"), "is missing or out of range; write a percentage from 1 to 100")
		}
		return utilization(percent), nil
	case v1beta1.AverageValueMetricType:
		if m.Name == cpu {
			break
		}
		if target.AverageValue == nil || target.AverageValue.Cmp(resource.MustParse("1Mi")) < 0 {
			return none, isvc.Invalid(path.Child("averageValue"), "is missing or too small; write 1Mi or more")
		}
		return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: target.AverageValue}, nil
	}
	return none, isvc.Invalid(path.Child("type"), "is %s, which %s does not support; write Utilization, or for memory AverageValue", target.Type, m.Name)
}
