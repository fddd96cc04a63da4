package plan

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/scaling"
	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/status"
)

// pinned is a component between the two passes of Render: its Deployments are rendered, pinned and
// scaled, and what follows from their templates is not.
type pinned struct {
	Part
	*pods.Workloads
	// meta is that of the component's other objects.
	meta metav1.ObjectMeta
	// outcomes has an entry for each Deployment that takes part in the rollout.
	outcomes map[string]*pin.Outcome
	// blocked says that the pods could not be rendered. Worker is then a copy of the live Deployment.
	blocked bool
	scalers []client.Object
}

// roll lets package rolling adapt every Deployment to the step that the service's rollout has reached.
func (r *renderer) roll(components []*pinned) {
	in := rolling.Input{
		Service: r.Stored, Previous: status.Find(r.Previous.Conditions, history.Condition), Offer: history.Offer{Models: []string{r.modelName(components[0])}},
		Labels: map[string]string{isvc.NameLabel: r.Service.Name}, Children: children.All[client.Object](r.Live.Children), Pods: r.Pods,
		Budgets: r.Budgets, Settings: rolling.SettingsOf(r.Config), Now: r.Now, Preview: r.Preview,
		// A head that keeps its template still needs its workers.
		DroppedInUse: components[0].blocked,
	}
	for _, p := range components {
		for _, d := range p.All() {
			if p.outcomes[d.Name] != nil {
				in.Workloads = append(in.Workloads, r.workload(p, d))
			}
		}
	}
	for _, d := range r.unwanted() {
		switch {
		case strings.HasSuffix(d.Name, isvc.WorkerSuffix):
			in.Dropped = append(in.Dropped, d)
		case r.hasAddress(d):
			in.Workloads[0].Replaces = append(in.Workloads[0].Replaces, d)
			r.takeOverReplicas(components[0], d)
		}
	}

	r.Downloads = r.Cache.Decide(r.Config, in.Workloads)
	if len(r.frozen) == 0 {
		// A stand-in does not show what its pods would download.
		r.Ignored = append(r.Ignored, r.Downloads.Ignored...)
	}
	r.Rollout = rolling.Decide(in)
	r.Model = r.Rollout.Offer.Models[0]
	if predictor := in.Workloads[0]; len(predictor.Replaces) > 0 {
		// Package rolling keeps no predecessor without a ready pod, such as one that sleeps.
		name, old := predictor.Want.GetName(), predictor.Replaces[0]
		starts := ptr.Deref(components[0].Main.Spec.Replicas, 1) > 0 && !r.takesRequests(name)
		if r.frozen[name] || (starts && !r.answers(old.GetName()) && r.takesRequests(old.GetName())) {
			predictor.Result.Front = old
		}
	}
	for _, w := range in.Workloads {
		r.Steps[w.Want.GetName()] = w.Result
	}
}

func (r *renderer) workload(p *pinned, d *appsv1.Deployment) *rolling.Workload {
	c, strategy := p.Component, d.Spec.Strategy
	w := &rolling.Workload{
		Want: d, Outcome: p.outcomes[d.Name], WasProven: r.Previous.Annotations[health.ComponentServed.Key(d.Name)],
		// The ConfigMap's default is consent only if it lets even an only pod go.
		OwnStrategy: c.DeploymentStrategy != nil || c.Worker != nil || health.MaxUnavailable(strategy, 1) > 0,
		Consent:     rolling.Consent{Field: c.Path.Child("deploymentStrategy", "rollingUpdate", "maxUnavailable").String()},
		Deadline:    c.Knative.ProgressDeadline, FixedReplicas: d.Spec.Replicas != nil,
		// A head that was restored to a single node needs no workers.
		Auxiliary: c.Canary != nil || (d == p.Worker && p.Main.Spec.Template.Labels[isvc.GenerationLabel] == ""),
	}
	if len(p.scalers) > 0 && c.Canary == nil {
		w.MinReplicas = ptr.Deref(c.MinReplicas, 1)
	}
	if c.Worker != nil {
		// A new head is ready only with all of its workers.
		w.Consent = rolling.Consent{Field: c.Path.Child("deploymentStrategy", "type").String(), Value: "Recreate"}
	}
	return w
}

// takeOverReplicas gives a promoted canary the size of the predictor that it replaces. Its autoscaler would do so
// only after the requests have moved, and until then would take the replicas away, so that size is its minimum.
func (r *renderer) takeOverReplicas(p *pinned, old *appsv1.Deployment) {
	c, live := p.Component, r.Deployment(p.Main.Name)
	if live == nil || p.Main.Spec.Replicas != nil {
		return
	}
	least := scaling.Minimum(c)
	size := max(ptr.Deref(old.Spec.Replicas, 1), ptr.Deref(live.Spec.Replicas, 1))
	if len(p.scalers) > 0 {
		size = min(size, max(ptr.Deref(c.MaxReplicas, 0), least, 1))
	} else if c.Requests != nil && c.Requests.Max > 0 {
		size = min(size, c.Requests.Max)
	}
	// What the autoscaler adds beyond the old size, it may also take away.
	p.Main.Spec.Replicas, r.floors[c.Name] = new(max(size, least)), max(min(size, rolling.OriginalReplicas(old)), least)
	for _, scaler := range p.scalers {
		scaling.RaiseMinimum(scaler, r.floors[c.Name])
	}
}

// unwanted returns the live Deployments of the components that the spec no longer has.
func (o *Observed) unwanted() []*appsv1.Deployment {
	return slices.DeleteFunc(children.All[*appsv1.Deployment](o.Children), func(d *appsv1.Deployment) bool {
		named := slices.ContainsFunc(o.Service.Components, func(c *isvc.Component) bool { return slices.Contains(c.Workloads(), d.Name) })
		return named || d.Labels[rolling.PullLabel] != "" || d.Labels[activation.Label] != ""
	})
}

// modelName is the name that requests give the model, if the server speaks OpenAI's protocol, and otherwise its format.
func (r *renderer) modelName(p *pinned) string {
	if last := r.Previous.Annotations[history.ModelKey]; last != "" && r.frozen[p.Component.Name] {
		return last
	}
	if offer, _ := p.OpenAI(&p.Main.Spec.Template.Spec); len(offer.Models) > 0 {
		return offer.Models[0]
	}
	return cmp.Or(ptr.Deref(p.Component.Model, v1beta1.ModelSpec{}).ModelFormat.Name, p.Service.Name)
}
