package plan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/scaling"
	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/names"
)

// Activators returns what package autoscale reads.
func (l Live) Activators() autoscale.Live { return autoscale.Live{Children: l.Children, Pods: l.Pods} }

func activatorOf(workload string) string { return names.Child(workload, "-activator") }

// requestSettings is nil for a component that does not scale on requests.
func (r *renderer) requestSettings(c *isvc.Component) *activation.Settings {
	if c.Requests == nil {
		return nil
	}
	settings := *c.Requests
	settings.Min = max(scaling.Relieved(settings.Min, r.relieved(c)), r.floors[c.Name])
	return &settings
}

// scaleOnRequests takes a plan whose workloads and Services are complete.
func (r *renderer) scaleOnRequests() {
	if r.keepsScaler {
		r.Ignored = append(r.Ignored, fmt.Sprintf("the service keeps its present autoscaler, although its mode, its metric or the ConfigMap implies another; "+
			"to change over, edit its spec or give the annotation %s a new value", names.RolloutAnnotation))
	}
	var targets []autoscale.Target
	var callers []string
	// A predictor follows the components that call it, so those come first.
	for _, c := range slices.Backward(r.Service.Stable()) {
		t := autoscale.Target{
			Name: activatorOf(c.Name), Labels: map[string]string{isvc.NameLabel: r.Service.Name, isvc.ComponentLabel: string(c.Type)},
			Settings: r.requestSettings(c), Workload: c.Name, Service: c.Name, Models: []string{r.Service.Name},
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
		Live: r.Activators(), Stored: r.Stored, Resource: "inferenceservices", Budgeting: r.Rollout.Budgeting, Now: r.Now,
		Image: r.Config.Environment.ActivatorImage, PullSecrets: r.Config.Environment.ActivatorPullSecrets,
	}, r.Children, targets...)
	r.Children, r.Ignored = r.Requests.Children, append(r.Ignored, r.Requests.Ignored...)
	r.Rollout.Last = append(r.Rollout.Last, r.Requests.Budgets...)
	maps.Copy(r.Pending, r.Requests.Pending)
}
