package workload

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/keda"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// wvaMetric is the replica count that the workload variant autoscaler advises.
	wvaMetric        = "wva_desired_replicas"
	acceleratorLabel = "inference.optimization/acceleratorName"
)

func usesKEDA(s *v1alpha2.ScalingSpec) bool {
	return s != nil && (s.KEDA != nil || (s.WVA != nil && s.WVA.KEDA != nil))
}

func (s variant) scalerSuffix(kind string) string {
	if s.prefill {
		return "-kserve-prefill-" + kind
	}
	return "-kserve-" + kind
}

func (s variant) target(name string) autoscalingv2.CrossVersionObjectReference {
	if s.multiNode {
		return autoscalingv2.CrossVersionObjectReference{APIVersion: lwsv1.GroupVersion.String(), Kind: "LeaderWorkerSet", Name: name}
	}
	return autoscalingv2.CrossVersionObjectReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "Deployment", Name: name}
}

// scaler's error concerns the scaler alone: the model runs without it.
func (r renderer) scaler(s side, workload client.Object) (client.Object, error) {
	target := s.target(workload.GetName())
	switch {
	case s.Scaling == nil, s.Scaling.Requests != nil:
		return nil, nil
	case !usesKEDA(s.Scaling):
		return r.hpa(s, target), nil
	case !r.KEDA:
		return nil, problem.New(problem.CRDNotInstalled,
			"spec.%s needs KEDA's ScaledObject CRD (keda.sh/v1alpha1); install KEDA, and scaling will start by itself", s.field("scaling"))
	}
	return r.scaledObject(s, target)
}

// scalersOf keeps the live scaler of a side whose new one cannot be rendered, or may have come from a missing config.
func (r renderer) scalersOf(w planned) []client.Object {
	if w.rollout.Parked {
		if w.Scaling != nil && r.plan.Rollout.Condition.Reason == reasons.RolledBack {
			r.ignore("%s", rolling.NotScaled("spec."+w.field("scaling")))
		}
		return nil
	}
	if w.scaler != nil {
		autoscale.StartUnder(w.scaler, w.rollout.Object, r.Children)
		return []client.Object{w.scaler}
	}
	if live := r.liveScaler(w.variant); (w.scalerErr != nil || len(w.Missing) > 0) && live != nil {
		return []client.Object{live}
	}
	return nil
}

func (o *Observed) liveScaler(s variant) client.Object {
	service := o.Stored.GetName()
	if hpa := children.Get[autoscalingv2.HorizontalPodAutoscaler](o.Children, names.Child(service, s.scalerSuffix("hpa"))); hpa != nil {
		return hpa
	}
	return o.Children.Find(children.ScaledObjectKind.GroupKind(), names.Child(service, s.scalerSuffix("keda")))
}

func (r renderer) scalerMeta(s side, kind string) metav1.ObjectMeta {
	meta := llm.ChildMeta(r.Service, s.scalerSuffix(kind), llm.ComponentWorkload)
	if wva := s.Scaling.WVA; wva != nil {
		meta.Labels[acceleratorLabel] = cmp.Or(s.Labels[acceleratorLabel], "unknown")
		meta.Annotations = map[string]string{
			"llm-d.ai/managed": "true", "llm-d.ai/model-id": r.Service.ModelName(), "llm-d.ai/variant-cost": cmp.Or(wva.VariantCost, "10.0"),
		}
	}
	return meta
}

func (r renderer) hpa(s side, target autoscalingv2.CrossVersionObjectReference) client.Object {
	meta := r.scalerMeta(s, "hpa")
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: target,
		MinReplicas:    ptr.To(ptr.Deref(s.Scaling.MinReplicas, 1)),
		MaxReplicas:    *s.Scaling.MaxReplicas,
		Behavior:       s.Scaling.WVA.HPA.Behavior,
		Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: wvaMetric, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"variant_name": meta.Name}}},
			// The metric is a replica count. A Value target would multiply it by the present count.
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(1, resource.DecimalSI)},
		}}},
	}}
}

func (r renderer) scaledObject(s side, target autoscalingv2.CrossVersionObjectReference) (client.Object, error) {
	meta := r.scalerMeta(s, "keda")
	spec := keda.Spec{ScaleTargetRef: keda.Target(target), MinReplicaCount: ptr.Deref(s.Scaling.MinReplicas, 1), MaxReplicaCount: *s.Scaling.MaxReplicas}
	if s.Scaling.KEDA != nil {
		spec.DirectKEDAScalingSpec = *s.Scaling.KEDA.DeepCopy()
	} else {
		trigger, err := r.wvaTrigger(meta.Name)
		if err != nil {
			return nil, err
		}
		spec.KEDAScalingSpec, spec.Triggers = *s.Scaling.WVA.KEDA.DeepCopy(), []v1alpha2.KEDATrigger{trigger}
	}
	if spec.Fallback != nil {
		spec.Fallback.Behavior = cmp.Or(spec.Fallback.Behavior, "static")
	}
	return keda.ScaledObject(meta, spec)
}

func (r renderer) wvaTrigger(variant string) (v1alpha2.KEDATrigger, error) {
	prometheus := r.Config.WVA.Prometheus
	if err := r.Config.Err(config.KeyWVA); err != nil {
		return v1alpha2.KEDATrigger{}, err
	}
	if prometheus.URL == "" {
		return v1alpha2.KEDATrigger{}, problem.New(problem.InvalidConfigMap,
			"scaling.wva.keda needs to know where Prometheus is; set prometheus.url under key %s of ConfigMap %s/%s", config.KeyWVA, r.Config.SystemNamespace, config.Name)
	}
	trigger := v1alpha2.KEDATrigger{Type: "prometheus", Name: "wva-desired-replicas", Metadata: map[string]string{
		"serverAddress": prometheus.URL,
		"query":         fmt.Sprintf(`%s{variant_name=%q,exported_namespace=%q}`, wvaMetric, variant, r.Service.Namespace),
		"threshold":     "1",
	}}
	if prometheus.TLSInsecureSkipVerify {
		trigger.Metadata["unsafeSsl"] = "true"
	}
	if prometheus.TriggerAuthName != "" {
		trigger.Metadata["authModes"] = prometheus.AuthModes
		trigger.AuthenticationRef = &v1alpha2.KEDAAuthenticationRef{Name: prometheus.TriggerAuthName, Kind: prometheus.TriggerAuthKind}
	}
	return trigger, nil
}
