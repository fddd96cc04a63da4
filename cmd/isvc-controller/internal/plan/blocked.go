package plan

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

// tenantsMistake reports whether an error is in the service itself. It then holds back the whole edit
// that it came with, whereas a bad input blocks only what is made from it.
func tenantsMistake(err error) bool {
	p := problem.From(err)
	return p == nil || p.Reason == problem.InvalidSpec
}

// blocksAll reports whether an error keeps everything from being written. A service that has nothing yet
// starts whole or not at all, so that no pod holds resources for a service that cannot answer.
func (r *renderer) blocksAll(err error) bool {
	return tenantsMistake(err) || r.Live.Children.Len() == len(children.All[*appsv1.ControllerRevision](r.Live.Children))
}

// block records an error that the rest of the service is rendered in spite of.
func (r *renderer) block(c *isvc.Component, err error) {
	r.Err, r.Current = cmp.Or(r.Err, blame(c, err)), false
}

// pinBlocked is pin for a component whose pods cannot be rendered. Those that run keep their template, and
// are scaled and routed as ever. It returns the cause if nothing may go on.
func (r *renderer) pinBlocked(part Part, cause error) (*pinned, error) {
	c, live := part.Component, r.Deployment(part.Component.Name)
	lost := slices.ContainsFunc(c.Workloads(), func(name string) bool { return r.Deployment(name) == nil })
	if lost || r.serving(c.Name).handingOver() || (c.Model != nil && part.Runtime == nil) {
		return r.freeze(part, cause)
	}

	w := &pods.Workloads{Main: r.unrendered(part, live)}
	p := &pinned{Part: part, Workloads: w, meta: *w.Main.ObjectMeta.DeepCopy(), blocked: true}
	in := r.inputsOf(c.Name, w, r.inputs(part, w))
	in.Blocked, r.Partial = true, true
	outcome := pin.Deployment(w.Main, live, in)
	p.outcomes = map[string]*pin.Outcome{c.Name: &outcome}
	if c.Worker != nil {
		w.Worker = r.Deployment(c.WorkerName()).DeepCopy()
		p.outcomes[w.Worker.Name] = &pin.Outcome{Proven: r.Previous.Annotations[health.ComponentServed.Key(w.Worker.Name)]}
	}

	switch failure := problem.From(cause); {
	case outcome.Waiting && tenantsMistake(cause):
		return nil, cause
	case outcome.Waiting, !r.ready[c.Name]:
		r.block(c, cause)
	case failure.Reason == problem.InvalidConfigMap:
		if r.Err == nil {
			r.Err, r.Current = blame(c, cause), true
		}
	default:
		r.Unusable = append(r.Unusable, failure.Message)
	}
	return p, nil
}

// unrendered returns a Deployment without a template. What a broken key of the ConfigMap would decide stays as it is.
func (r *renderer) unrendered(part Part, live *appsv1.Deployment) *appsv1.Deployment {
	d := pods.Unrendered(part.Input)
	if generation := live.Labels[isvc.GenerationLabel]; generation != "" {
		metav1.SetMetaDataLabel(&d.ObjectMeta, isvc.GenerationLabel, generation)
	}
	if r.Config.Err(config.KeyDeploy) != nil && part.Component.DeploymentStrategy == nil {
		d.Spec.Strategy = rolling.StandingStrategy(live)
	}
	if r.Config.Err(config.KeyInferenceService) != nil {
		maps.DeleteFunc(d.Annotations, func(key, _ string) bool { return !metav1.HasAnnotation(live.ObjectMeta, key) })
	}
	return d
}

// service renders a component's Service. It keeps the live one while the component is frozen, or the
// ConfigMap cannot say which kind it is.
func (r *renderer) service(p *pinned) (*corev1.Service, error) {
	c, meta := p.Component, p.meta
	meta.Name = r.serviceName(c)
	live := r.liveService(c)
	if live != nil && r.frozen[c.Name] {
		return live, nil
	}
	service, err := network.Service(c, meta, &p.Main.Spec.Template.Spec, r.Config)
	switch {
	case err == nil:
		if c == r.Service.Predictor() && r.clusterIP != nil {
			service.Spec.ClusterIP = *r.clusterIP
		}
		return service, nil
	case tenantsMistake(err):
		return nil, err
	case live == nil:
		return network.Placeholder(meta.Name, meta.Namespace), nil
	}
	if r.Err == nil {
		r.block(c, err)
	}
	return live, nil
}

func (r *renderer) liveService(c *isvc.Component) *corev1.Service {
	return children.Get[corev1.Service](r.Live.Children, r.serviceName(c))
}

func isScaler(child client.Object) bool {
	switch child.(type) {
	case *appsv1.Deployment, *corev1.Service:
		return false
	}
	return true
}
