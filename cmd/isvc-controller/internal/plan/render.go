package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/scaling"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Plan is what a service should have. That of a stopped service is empty.
type Plan struct {
	// Children is in the order of writing. A live child in it is one to leave as it is.
	Children []client.Object
	// CABundle may be nil.
	CABundle *corev1.ConfigMap

	// Routes is nil if there is a RouteErr, which does not hold the workloads up.
	Routes   *network.Routes
	RouteErr error

	// Pending and Served are pin's outcomes, by Deployment. Pending also tells of a Service that is held.
	Pending map[string][]string
	Served  map[string]string
	// Completed names the inherited Deployments that roll in this reconcile, to gain what KServe's webhook added.
	Completed []string
	Ignored   []string
	// OpenAI is zero unless the service is published, and its entry speaks that protocol.
	OpenAI pods.OpenAI
	// Requests is what scaling on requests has added.
	Requests autoscale.Result
	// Downloads are those of the model cache.
	Downloads modelcache.Plan

	// Rollout is nil for a stopped service. Steps holds each Deployment's part in it, by name.
	Rollout *rolling.Plan
	Steps   map[string]rolling.Result
	// Model describes the model that answers.
	Model string
	// Address and RetiringSince are the values of AddressKey and RetiringKey.
	Address, RetiringSince string
	// RecheckAfter is when a wait ends, if it is positive.
	RecheckAfter time.Duration
	retiring     bool

	// Err is the first problem that keeps a part of the service from being what its spec asks for.
	Err error
	// Current says that Err is about pods alone, and that those run the present spec.
	Current bool
	// Partial says that some component's pods could not be rendered, and stay as they are.
	Partial bool
	// Incomplete says that a Deployment or a Service that requests need is absent, and cannot be created.
	Incomplete bool
	// Missing names the inputs of running pods that have gone and have a substitute. Unusable describes
	// those that have none. Both are of components that go on serving.
	Missing, Unusable []string
}

// Settled reports whether every template has had a ready pod, and nothing is being replaced.
// Until then, the plan depends on the pods and on the Deployments' status.
func (p *Plan) Settled() bool {
	handingOver := func(child client.Object) bool { return child.GetAnnotations()[handoverAnnotation] != "" }
	return p.Rollout.Settled && !p.retiring && !p.Requests.Active &&
		!slices.Contains(slices.Collect(maps.Values(p.Served)), "") && !slices.ContainsFunc(p.Children, handingOver)
}

type renderer struct {
	*Observed
	*Plan
	ready, frozen map[string]bool
	services      map[string]*corev1.Service
	// pods are the pinned ones, by a component's name.
	pods     map[string]*corev1.PodSpec
	exposure network.Exposure
	// predictorHost is how other components call the predictor. ClusterIP is its Service's, once that is known.
	predictorHost string
	clusterIP     *string
	// floors has the size that a component must keep while it takes over from another.
	floors map[string]int32
}

// Render plans a service's children, given which of its components are ready, by name.
func Render(o *Observed, ready map[string]bool) (*Plan, error) {
	switch {
	case o.Invalid != nil:
		return nil, o.Invalid
	case o.Stopped:
		return &Plan{}, nil
	}
	r := &renderer{
		Observed: o, ready: ready, frozen: map[string]bool{}, floors: map[string]int32{}, exposure: o.Exposure(),
		services: map[string]*corev1.Service{}, pods: map[string]*corev1.PodSpec{},
		Plan: &Plan{Pending: map[string][]string{}, Served: map[string]string{}, Steps: map[string]rolling.Result{}, Address: o.predictorAddress()},
	}
	r.Ignored = append(o.Service.Ignored(o.Config.Credentials.StorageSecretNameAnnotation), network.Ignored(o.Service, o.Config, r.exposure)...)
	if note := o.Visibility().Note; note != "" && network.Configured(o.Config) != network.Private {
		r.Ignored = append([]string{note}, r.Ignored...)
	}
	if err := r.addComponents(); err != nil {
		return nil, err
	}
	r.addRoutes()
	r.offerModels()
	r.scaleOnRequests()
	r.addAddress()
	r.Children = slices.Concat(r.Rollout.First, r.Children, r.Rollout.Last)
	r.retire()
	r.add(r.Requests.Drain(r.Activators(), r.Children)...)
	r.RecheckAfter = children.Soonest(r.RecheckAfter, r.Rollout.RecheckAfter, r.Requests.RecheckAfter)
	if failure := problem.From(r.RouteErr); failure != nil && failure.Reason == problem.InvalidSpec {
		// The tenant's own mistake holds back the whole edit that it came with.
		return nil, &ComponentError{Routing, failure}
	}
	return r.Plan, nil
}

func (r *renderer) add(objects ...client.Object) {
	r.Children = append(r.Children, objects...)
}

// keep leaves the live children that pass a test as they are, unless the plan has them already.
func (r *renderer) keep(matches func(client.Object) bool) {
	for _, live := range children.All[client.Object](r.Live.Children) {
		if matches(live) && driver.Find(r.Children, live) == nil {
			r.add(live)
		}
	}
}

// addComponents makes two passes, since a rollout may hold back or restore the templates of all components at once.
func (r *renderer) addComponents() error {
	var components []*pinned
	for _, part := range r.Parts {
		p, err := r.prepare(part)
		if err != nil {
			return blame(part.Component, err)
		}
		components = append(components, p)
	}
	r.roll(components)
	for _, p := range components {
		add := r.addAround
		if r.frozen[p.Component.Name] {
			add = r.addFrozen
		}
		if err := add(p); err != nil {
			return blame(p.Component, err)
		}
	}
	return nil
}

// prepare renders, pins and scales a component's Deployments.
func (r *renderer) prepare(part Part) (*pinned, error) {
	c := part.Component
	if c.Type != v1beta1.PredictorComponent {
		part.PredictorHost = r.predictorHost
	}
	p, err := r.render(part)
	if err != nil {
		return nil, err
	}
	if c == r.Service.Predictor() {
		if err := r.findPredictorHost(p); err != nil {
			return nil, err
		}
	}
	if r.frozen[c.Name] {
		return p, nil
	}
	if p.scalers, err = r.scale(part, p.meta, p.Main); err != nil {
		if r.blocksAll(err) {
			return nil, err
		}
		r.block(c, err)
		r.keep(func(child client.Object) bool {
			return child.GetName() == c.Name && !driver.IsRoute(child) && isScaler(child)
		})
	}
	return p, nil
}

func (r *renderer) render(part Part) (*pinned, error) {
	// Pods cannot start, or be handed over, unless their Service can be written.
	if c, err := part.Component, r.Config.Err(config.KeyService); err != nil && (r.liveService(c) == nil || r.serving(c.Name).handingOver()) {
		return r.freeze(part, cmp.Or(part.Err, err))
	}
	if part.Err != nil {
		return r.pinBlocked(part, part.Err)
	}
	workloads, err := pods.Render(part.Input)
	if err == nil && workloads.UsesCABundle {
		r.CABundle, err = r.caBundle, r.caBundleErr
	}
	if err != nil {
		return r.pinBlocked(part, err)
	}
	return r.pin(part, workloads), nil
}

// addAround adds a component's Deployments, with the Services and scalers that follow from them.
func (r *renderer) addAround(p *pinned) (err error) {
	c, main := p.Component, p.Main
	r.record(p)
	r.pods[c.Name] = &main.Spec.Template.Spec
	if r.services[c.Name], err = r.service(p); err != nil {
		return err
	}
	if live := r.serving(c.Name).service; live != nil && c.Name == r.Address && r.Steps[c.Name].Front != nil {
		r.services[c.Name] = live
	}
	if r.Steps[c.Name].Parked {
		p.scalers = nil
		if c.Requests != nil || ptr.Deref(c.MaxReplicas, 0) > 1 {
			r.Ignored = append(r.Ignored, rolling.NotScaled(c.Path.String()))
		}
	}

	services, deployments := []client.Object{r.services[c.Name]}, []client.Object{main}
	rendered := r.services[c.Name].UID == "" && r.serviceName(c) == c.Name
	switch {
	case p.Worker == nil:
		if running := r.serving(c.Name); rendered {
			running.handOver(main, r.services[c.Name], slices.Contains(r.Completed, main.Name) || running.needsHandover(main, r.services[c.Name]), r.Now)
		}
	case p.blocked:
		deployments = append(deployments, r.Deployment(p.Worker.Name))
	default:
		if !r.Steps[p.Worker.Name].Parked {
			p.SizeWorkers()
		}
		r.serving(c.Name).keepOldWorkers(p.Worker)
		deployments = append(deployments, p.Worker)
	}
	if rendered && main.Annotations[handoverAnnotation] == "" && !network.IsPlaceholder(r.services[c.Name]) {
		r.followReadyPods(c, r.services[c.Name])
	}
	services = append(services, r.peerServices(p)...)
	// A new component's Service comes first, so that a clash of names starts no pod. A running one's
	// comes second, so that an edit which the API server rejects leaves the ports of its pods routed.
	if r.Deployment(c.Name) == nil {
		r.add(slices.Concat(services, deployments, p.scalers)...)
	} else {
		r.add(slices.Concat(deployments, services, p.scalers)...)
	}
	r.Ignored = append(r.Ignored, p.Ignored...)
	return nil
}

// peerServices are those of each generation of a multi-node predictor that runs, or is to. A node that restarts needs them again.
func (r *renderer) peerServices(p *pinned) (services []client.Object) {
	generations := sets.New[string]()
	for _, d := range p.All() {
		generations.Insert(d.Spec.Template.Labels[isvc.GenerationLabel])
	}
	for _, pod := range r.PodsOf(p.Main.Name) {
		if pod.DeletionTimestamp == nil && !r.Rollout.Settled {
			generations.Insert(pod.Labels[isvc.GenerationLabel])
		}
	}
	for _, generation := range sets.List(generations.Delete("")) {
		for _, peer := range network.PeerServices(p.Component, p.meta, generation) {
			services = append(services, peer)
		}
	}
	return services
}

// scale sets the Deployment's replicas, and returns what else scales it.
func (r *renderer) scale(part Part, meta metav1.ObjectMeta, d *appsv1.Deployment) ([]client.Object, error) {
	liveHPA := r.HPA(d.Name)
	plan, err := scaling.Render(scaling.Input{
		Service: r.Service, Component: part.Component, Config: r.Config, Meta: meta, Annotations: part.Annotations(), Pod: &d.Spec.Template.Spec,
		Relieved: r.relieved(part.Component), LiveHPA: liveHPA, HasKEDA: r.hasKEDA, HasCollector: r.hasCollector,
	})
	if err != nil {
		return nil, err
	}
	d.Spec.Replicas = plan.Replicas
	r.Ignored = append(r.Ignored, plan.Ignored...)

	_, isHPA := plan.Scaler.(*autoscalingv2.HorizontalPodAutoscaler)
	if (isHPA && r.Live.Children.Find(children.ScaledObjectKind.GroupKind(), d.Name) != nil) || (!isHPA && liveHPA != nil) {
		// Two scalers would fight, and KEDA rejects the second. The old one's deletion enqueues the service.
		plan.Scaler = nil
	}
	autoscale.StartUnder(plan.Scaler, d, r.Live.Children)
	return slices.DeleteFunc([]client.Object{plan.Collector, plan.Scaler}, func(obj client.Object) bool { return obj == nil }), nil
}

func (r *renderer) relieved(c *isvc.Component) (replicas int32) {
	if c != r.Service.Predictor() || !network.SplitsTraffic(r.Service, r.exposure) {
		return 0
	}
	for _, canary := range r.Service.Canaries() {
		if r.ready[canary.Name] && canary.Canary.Percent > 0 {
			replicas += scaling.CanaryReplicas(r.Service, canary)
		}
	}
	return replicas
}

func (r *renderer) addRoutes() {
	ready := maps.Clone(r.ready)
	for name, step := range r.Steps {
		// Routes stay with the predictor that a promoted canary replaces until that has all its pods.
		ready[name] = ready[name] && step.Front == nil
	}
	for name, service := range r.services {
		ready[name] = ready[name] && !network.IsPlaceholder(service)
	}
	topology := network.Topology{
		Service: r.Service, Config: r.Config, Exposure: r.exposure, Services: r.services, Address: r.addressService(), Ready: ready, HasGatewayAPI: r.hasGatewayAPI,
	}
	r.Ignored = append(r.Ignored, topology.MissingPorts()...)
	if explainer := r.Service.Component(v1beta1.ExplainerComponent); explainer != nil {
		topology.ExplainedModel = pods.FlagValue(r.pods[explainer.Name], pods.ModelNameFlag)
	}
	if r.Routes, r.RouteErr = topology.Render(); r.RouteErr != nil {
		return
	}
	if decision := r.Visibility(); decision.Private && decision.Note != "" {
		// Its user expects a public address, and must not be shown one that leads nowhere.
		r.Routes.URL, r.Routes.ComponentURLs = r.Routes.Address, nil
	}
	for _, route := range r.Routes.All {
		switch live := r.Route(route.Object); {
		case !route.Waits:
			r.add(route.Object)
		case live == nil:
		case r.Steps[r.Service.Predictor().Name].Front == nil && slices.ContainsFunc(network.Backends(live), r.isLeaving):
			r.add(route.Object)
		default:
			r.add(live)
		}
	}
}

// isLeaving reports whether a Service is that of a component which the spec no longer has.
func (r *renderer) isLeaving(service string) bool {
	return !slices.ContainsFunc(r.Service.Components, func(c *isvc.Component) bool { return r.serviceName(c) == service })
}

// Route returns the live form of a wanted route, or nil.
func (l Live) Route(want client.Object) client.Object {
	kind := networkingv1.SchemeGroupVersion.WithKind("Ingress").GroupKind()
	if _, ok := want.(*gatewayv1.HTTPRoute); ok {
		kind.Group, kind.Kind = gatewayv1.GroupName, "HTTPRoute"
	}
	return l.Children.Find(kind, want.GetName())
}
