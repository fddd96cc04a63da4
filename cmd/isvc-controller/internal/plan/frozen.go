package plan

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/pin"
)

// A component is frozen while a bad input keeps its Deployments from being written at all, as when one has
// been deleted together with its pinned template. What it has stays, and the other components go on.

// freeze returns such a component, with stand-ins for its Deployments.
func (r *renderer) freeze(part Part, cause error) (*pinned, error) {
	if r.blocksAll(cause) {
		return nil, cause
	}
	c := part.Component
	r.block(c, cause)
	r.frozen[c.Name], r.Partial = true, true
	p := &pinned{Part: part, Workloads: &pods.Workloads{}, meta: pods.Unrendered(part.Input).ObjectMeta, outcomes: map[string]*pin.Outcome{}, blocked: true}
	p.Main = r.standIn(p, c.Name)
	if c.Worker != nil {
		p.Worker = r.standIn(p, c.WorkerName())
	}
	return p, nil
}

// standIn returns a Deployment that is never written, and gives it an outcome if the rollout must know of it.
// The rollout would take its absence for an edit, and so try a change again that it has rolled back.
func (r *renderer) standIn(p *pinned, name string) *appsv1.Deployment {
	if live := r.Deployment(name); live != nil {
		p.outcomes[name] = &pin.Outcome{Proven: r.Previous.Annotations[health.ComponentServed.Key(name)]}
		return live.DeepCopy()
	}
	r.Incomplete = r.Incomplete || p.Component.Canary == nil
	d := pods.Unrendered(p.Input)
	d.Name, d.Spec.Selector.MatchLabels = name, isvc.Selector(name)
	d.Spec.Template.Labels, d.Spec.Template.Spec.Containers = isvc.Selector(name), []corev1.Container{{Name: isvc.ServerContainer}}

	var latest history.Revision
	if revisions := history.Decode(children.All[*appsv1.ControllerRevision](r.Live.Children)); len(revisions) > 0 {
		latest = revisions[len(revisions)-1]
	}
	if t, known := latest.Workloads[name]; known || name == r.Service.Predictor().Name {
		pinrecord.Record{Rendered: t.Rendered, Stored: t.Stored, Packed: t.Packed, RolledBack: latest.Outcome == history.RolledBack}.Store(d)
		p.outcomes[name] = &pin.Outcome{}
	}
	return d
}

// addFrozen keeps a frozen component's objects. Only a lost Service and the bounds of its autoscaler are written.
func (r *renderer) addFrozen(p *pinned) (err error) {
	c := p.Component
	r.record(p)
	r.pods[c.Name] = &p.Main.Spec.Template.Spec
	if r.services[c.Name], err = r.service(p); err != nil {
		return err
	}
	if network.IsPlaceholder(r.services[c.Name]) {
		r.Incomplete = r.Incomplete || c.Canary == nil
	} else {
		r.add(r.services[c.Name])
	}

	// No scaler is created, since KEDA rejects one whose workload does not exist.
	metadataKnown := (c.Model == nil || p.Runtime != nil) && r.Config.Err(config.KeyInferenceService) == nil
	if r.HPA(c.Name) != nil && metadataKnown {
		scalers, err := r.scale(p.Part, p.meta, p.Main)
		if err != nil && tenantsMistake(err) {
			return err
		}
		r.add(slices.DeleteFunc(scalers, func(scaler client.Object) bool {
			_, isHPA := scaler.(*autoscalingv2.HorizontalPodAutoscaler)
			return !isHPA
		})...)
	}

	workloads := c.Workloads()
	if predecessor := r.Steps[c.Name].Front; predecessor != nil {
		workloads = append(workloads, predecessor.GetName())
	}
	r.keep(func(child client.Object) bool {
		return !driver.IsRoute(child) && slices.ContainsFunc(workloads, func(workload string) bool {
			labels := child.GetLabels()
			return child.GetName() == workload || labels[isvc.AppLabel] == isvc.AppOf(workload) || labels[activation.Label] == activatorOf(workload)
		})
	})
	return nil
}
