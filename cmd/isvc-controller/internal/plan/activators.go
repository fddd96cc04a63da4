package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/scaling"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// KnativeServiceKind is watched only to leave alone what Knative runs.
var KnativeServiceKind = schema.GroupVersionKind{Group: "serving.knative.dev", Version: "v1", Kind: "Service"}

// ImpliedKey in status.annotations is on a service whose mode, metric or ConfigMap implies an autoscaler.
// It is "applied", or else holds the generation and the rollout annotation at which the service is left as it was.
const ImpliedKey = names.Prefix + "implied-scaling"

const applied = "applied"

// Activators returns what package autoscale reads.
func (l Live) Activators() autoscale.Live { return autoscale.Live{Children: l.Children, Pods: l.Pods} }

func activatorOf(workload string) string { return names.Child(workload, "-activator") }

// implication returns the value of ImpliedKey. An upgrade or a new default must start and rescale nothing,
// so it is applied only to a service that is new, or has been edited, resumed or released since.
func (o *Observed) implication() string {
	generation, recorded := o.Stored.GetGeneration(), o.Previous.Annotations[ImpliedKey]
	held := fmt.Sprint(generation, " ", o.rollout())
	var reported int64
	for _, c := range o.Previous.Conditions {
		reported = max(reported, c.ObservedGeneration)
	}
	// KServe's conditions have no generation, and a restored service has no status.
	inherited := reported == 0 && len(o.Previous.Conditions)+len(children.All[*autoscalingv2.HorizontalPodAutoscaler](o.Children)) > 0
	switch {
	case recorded == applied, len(children.All[*coordinationv1.Lease](o.Children)) > 0, status.IsTrue(o.Previous.Conditions, "Stopped"),
		o.Stored.GetAnnotations()[isvc.AutoscalerClassAnnotation] == scaling.ClassRequests:
		return applied
	case recorded == "" && (inherited || reported >= generation), recorded == held:
		return held
	case strings.HasPrefix(recorded, fmt.Sprint(generation, " ")) && (o.rollout() == "" || strings.HasPrefix(o.rollout(), names.AutomaticRollout)):
		return held
	}
	return applied
}

// readMode takes on a service that was written for Knative, unless Knative runs it.
func (o *Observed) readMode(ctx context.Context, reader watch.Reader) error {
	o.Mode = isvc.ModeOf(o.Previous.DeploymentMode, o.Stored.GetAnnotations(), o.Config)
	if o.forKnative = o.Mode.AsksForKnative(o.Previous.Annotations[ImpliedKey] == applied); !o.forKnative {
		return nil
	}
	if o.Implied = o.implication(); o.Mode.Foreign() != nil && o.Implied != applied {
		return nil
	}
	if o.Mode.Foreign() != nil {
		for _, suffix := range []string{"", "-predictor", "-predictor-default"} {
			key := client.ObjectKey{Namespace: o.Stored.GetNamespace(), Name: o.Stored.GetName() + suffix}
			if err := reader.Get(ctx, key, watch.Unstructured(KnativeServiceKind)); client.IgnoreNotFound(err) != nil || err == nil {
				return err
			}
		}
	}
	o.Mode = isvc.StandardMode()
	return nil
}

// chooseScalers reads the settings of the components that scale on requests, or were written for Knative's other autoscaler.
func (o *Observed) chooseScalers() error {
	configured := o.Config.Autoscaler.DefaultClass == scaling.ClassRequests
	for _, part := range o.Parts {
		c, annotations := part.Component, part.Annotations()
		if c.Canary != nil {
			c.Requests = o.Service.Predictor().Requests
			continue
		}
		class, asksForHPA := annotations[isvc.AutoscalerClassAnnotation], autoscale.AsksForHPA(&c.ComponentExtensionSpec, annotations)
		// While the ConfigMap cannot be read, its default may be what started this activator.
		kept := o.Config.Err(config.KeyAutoscaler, config.KeyDeploy) != nil && children.Get[coordinationv1.Lease](o.Children, activatorOf(c.Name)) != nil
		requests := autoscale.IsRequestMetric(autoscale.Metric(&c.ComponentExtensionSpec, annotations)) || (!asksForHPA && (o.forKnative || configured || kept))
		if class == "" && c.Worker == nil && (requests || o.forKnative) {
			if o.Implied = o.implication(); o.Implied != applied {
				continue
			}
		} else if requests = class == scaling.ClassRequests; !requests {
			continue
		}
		read := autoscale.FromKnative
		if !requests {
			read = autoscale.FromKnativeHPA
		}
		settings, err := read(c.Path, &c.ComponentExtensionSpec, annotations)
		if err != nil {
			return blame(c, err)
		}
		if c.Knative = settings; requests {
			c.Requests = &c.Knative.Settings
		}
	}
	return nil
}

// scaleOnRequests takes a plan whose workloads and Services are complete.
func (r *renderer) scaleOnRequests() {
	if r.Implied != "" && r.Implied != applied {
		r.Ignored = append(r.Ignored, fmt.Sprintf("the service keeps its present autoscaler, although its mode, its metric or the ConfigMap implies another; "+
			"to change over, edit its spec or give the annotation %s a new value", names.RolloutAnnotation))
	}
	var targets []autoscale.Target
	var callers []string
	// A predictor follows the components that call it, so those come first.
	for _, c := range slices.Backward(r.Service.Stable()) {
		t := autoscale.Target{
			Name: activatorOf(c.Name), Labels: map[string]string{isvc.NameLabel: r.Service.Name, isvc.ComponentLabel: string(c.Type)},
			Settings: c.Requests, Workload: c.Name, Service: c.Name, Models: []string{r.Service.Name},
		}
		if len(r.OpenAI.Models) > 0 {
			t.Models = r.OpenAI.Models
		}
		if c.Type == v1beta1.PredictorComponent {
			t.Follows = callers
		}
		if r.Steps[c.Name].Parked || r.frozen[c.Name] {
			continue
		}
		if c.Requests != nil && ptr.Deref(c.TimeoutSeconds, 0) > 0 && r.Activators().Of(t.Name).Orders.Direct && !network.HasTimeouts(r.Config, r.exposure) {
			r.Ignored = append(r.Ignored, fmt.Sprintf("%s applies only while the model has no ready pod, since other requests go straight to vLLM "+
				"and this service has no HTTPRoute with timeouts", c.Path.Child("timeout")))
		}
		targets, callers = append(targets, t), append(callers, t.Name)
		r.Ignored = append(r.Ignored, slices.DeleteFunc(slices.Clone(c.Knative.Ignored), func(note string) bool { return slices.Contains(r.Ignored, note) })...)
	}
	r.Requests = autoscale.Apply(autoscale.Service{
		Live: r.Activators(), Stored: r.Stored, Resource: "inferenceservices", Now: r.Now,
		Image: r.Config.Environment.ActivatorImage, PullSecrets: r.Config.Environment.ActivatorPullSecrets,
	}, r.Children, targets...)
	r.Children = r.Requests.Children
	for name, fields := range r.Requests.Pending {
		r.Pending[name] = fields
	}
}
