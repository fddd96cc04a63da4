// Package autoscale scales a workload on its requests, to zero and back, for both kinds of service.
//
// A controller renders its children as usual, and passes them to Apply, which adds each workload's
// activator, sets the replicas and points the Service at the activator or at the model. All state is in
// the activator's Lease: see package activation. Everything here is pure, apart from Setup.
package autoscale

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/internal/startup"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pin"
)

// Leases must be among a controller's kinds of child, after the workloads. They are then read after those,
// so a reconcile that sees a woken workload also sees the report that woke it.
var Leases = children.Define(&coordinationv1.Lease{}, children.Rules[*coordinationv1.Lease]{})

// Live is what runs of a service.
type Live struct {
	Children children.Set
	// Pods include the activators'.
	Pods []corev1.Pod
}

// Service is what the targets of one service share.
type Service struct {
	Live
	Stored client.Object
	// Resource is the plural of the service's kind.
	Resource string
	// Image is the activator's. PullSecrets are the chart's, separated by spaces.
	Image, PullSecrets string
	Budgeting          rolling.Budgeting
	Now                time.Time
}

// Target is a workload that may be scaled on requests.
type Target struct {
	// Name is the activator's. Labels make its objects and pods the service's, and match no workload's selector.
	Name   string
	Labels map[string]string
	// Settings is nil if the workload is not scaled on requests. An activator that it had stays until it has a ready pod.
	Settings *activation.Settings
	// Workload and Service are names among the children. Service is empty if only a pool leads to the pods.
	Workload, Service string
	// Selector and Ports say where the model listens, if there is no Service.
	Selector map[string]string
	Ports    []int32
	// Own holds labels that tell the workload's pods from those of other services that the selector matches too.
	Own map[string]string
	// Pool holds the labels that make a pod a member of the workload's InferencePool. It is nil if there is none.
	Pool map[string]string
	// TLSSecret and ServerName are set if the model speaks TLS.
	TLSSecret, ServerName string
	Models                []string
	// Follows names the earlier targets whose workloads pass their requests on to this one. They then start
	// side by side, and not one after the other.
	Follows []string
}

// Result is a service's children, with its activators.
type Result struct {
	Children []client.Object
	// Budgets are the activators'. Write them last, so that a policy which rejects them holds nothing else up.
	Budgets []client.Object
	// Pending lists the held changes to each activator, by the name of its Deployment.
	Pending map[string][]string
	// Ignored names the scheduling rules that count an activator as a model pod.
	Ignored []string
	// Active says that the result depends on statuses, pods and the time, and so must not be reused.
	Active bool
	// Poll is set while an activator has a terminating pod, or no ready one. Neither the end of a pod nor its failure changes a child.
	Poll         bool
	RecheckAfter time.Duration
}

// Apply changes the wanted children in place, and returns them with those that it adds.
func Apply(s Service, wanted []client.Object, targets ...Target) Result {
	result := Result{Children: wanted, Pending: map[string][]string{}}
	starting := map[string]bool{}
	for _, t := range targets {
		state := s.Of(t.Name)
		at := slices.IndexFunc(result.Children, func(obj client.Object) bool { return isWorkload(obj, t.Workload) })
		if (t.Settings == nil && !state.InUse()) || at < 0 {
			continue
		}
		p := newPlanner(s, t, state, result.Children, at)
		d := decide(p.facts(slices.ContainsFunc(t.Follows, func(name string) bool { return starting[name] })))
		if p.Settings == nil && (d.up || ptr.Deref(*podspec.Replicas(p.want), 1) == 0) {
			p.route(false)
			continue
		}
		starting[t.Name] = !d.Asleep && !d.up
		deployment, outcome := p.deployment(d.member)
		result.Ignored = append(result.Ignored, p.mistakenForModel()...)
		d.Proven, result.Pending[t.Name] = outcome.Proven, outcome.Pending
		// The Lease comes first: if a request has changed it meanwhile, the conflict keeps the model from sleeping.
		result.Children = slices.Concat([]client.Object{p.lease(d.Orders)}, result.Children, p.access(), []client.Object{p.podsService(), deployment})
		result.Budgets = append(result.Budgets, s.Budgeting.For(deployment, *deployment.Spec.Replicas, p.selector())...)
		result.Children[at+1] = p.workload(d)
		p.route(d.InPath)
		result.Active, result.RecheckAfter = true, children.Soonest(result.RecheckAfter, d.recheckAfter)
		result.Poll = result.Poll || len(state.terminating) > 0 || !state.activator.HasReadyPod
	}
	return result
}

// planner holds what the parts of one target's plan share.
type planner struct {
	Target
	owner Service
	state State
	// want and live are the workload. Live and public may be nil.
	want, live client.Object
	public     *corev1.Service
}

func newPlanner(s Service, t Target, state State, wanted []client.Object, at int) *planner {
	p := &planner{Target: t, owner: s, state: state, want: wanted[at], live: s.workload(t.Workload)}
	for _, obj := range wanted {
		if service, ok := obj.(*corev1.Service); ok && service.Name == t.Service {
			p.public, p.Selector, p.Ports = service, service.Spec.Selector, httpFirst(service.Spec.Ports)
		}
	}
	// A controller may keep the live Service's selector for a while, and that may be the activator's.
	if live := children.Get[corev1.Service](s.Children, p.podsServiceName()); live != nil && p.Selector[activation.Label] != "" {
		p.Selector = live.Spec.Selector
	}
	return p
}

// httpFirst returns the pods' TCP ports. The activator reads the metrics from the first, so those for gRPC come last.
func httpFirst(ports []corev1.ServicePort) (numbers []int32) {
	for _, grpc := range []bool{false, true} {
		for _, port := range ports {
			number := cmp.Or(port.TargetPort.IntVal, port.Port)
			tcp := cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
			if tcp && grpc == (ptr.Deref(port.AppProtocol, "") == "kubernetes.io/h2c") && !slices.Contains(numbers, number) {
				numbers = append(numbers, number)
			}
		}
	}
	return numbers
}

func (p *planner) facts(followed bool) facts {
	template := p.want.GetAnnotations()[pin.TemplateAnnotation]
	f := facts{
		State: p.state, now: p.owner.Now, settings: p.state.Orders.Settings, models: p.Models, name: p.Workload, followed: followed,
		revision: pin.HashInputs(p.owner.Stored.GetGeneration(), template), pooled: p.Pool != nil, unselectable: p.unselectable(),
		// Clients keep the addresses of a headless Service for as long as they like.
		staysInPath: p.public != nil && p.public.Spec.ClusterIP == corev1.ClusterIPNone,
		isMember:    p.state.deployment != nil && hasLabels(p.state.deployment.Spec.Template.Labels, p.Pool),
	}
	if f.settings.Min = 1; p.Settings != nil {
		f.settings = *p.Settings
	}
	if p.live == nil {
		// A workload that replaces another starts with as many replicas.
		f.replicas = ptr.Deref(*podspec.Replicas(p.want), 0)
	} else {
		f.replicas, f.replacing = ptr.Deref(*podspec.Replicas(p.live), 1), p.live.GetAnnotations()[pin.TemplateAnnotation] != template
		f.model, f.deadline = evaluate(p.live), startDeadline(p.live, p.owner.Pods)
	}
	return f
}

// unselectable reports whether the pool asks for a label with which the activator would pass for a model pod.
func (p *planner) unselectable() bool {
	for key, value := range p.Pool {
		if own, set := p.Labels[key]; set && own != value {
			return true
		}
	}
	return false
}

func hasLabels(have, want map[string]string) bool {
	for key, value := range want {
		if have[key] != value {
			return false
		}
	}
	return true
}

// workload returns the workload to write.
func (p *planner) workload(d decision) client.Object {
	switch replicas := podspec.Replicas(p.want); {
	case d.Joining, p.want == p.live:
		return p.live
	case p.Settings != nil:
		*replicas = &d.replicas
	case *replicas == nil && p.live != nil && evaluate(p.live).ScaledToZero:
		// Whoever scales it now would take zero for a person's choice.
		*replicas = new(int32(1))
	}
	return p.want
}

func (p *planner) route(inPath bool) {
	live := children.Get[corev1.Service](p.owner.Children, p.Service)
	// The pods of a workload that is being replaced may still serve, so an activator that cannot is no better.
	tooEarly := live != nil && live.Spec.Selector[activation.Label] == "" && !p.state.activator.HasReadyPod
	switch {
	case p.public == nil, p.public == live:
	case inPath && !tooEarly:
		p.public.Spec.Selector = p.selector()
	default:
		p.public.Spec.Selector = p.Selector
	}
}

func isWorkload(obj client.Object, name string) bool {
	return obj.GetName() == name && podspec.Replicas(obj) != nil && obj.GetLabels()[activation.Label] == ""
}

// workload returns the live one of that name, or nil.
func (l Live) workload(name string) client.Object {
	for _, obj := range children.All[client.Object](l.Children) {
		if isWorkload(obj, name) {
			return obj
		}
	}
	return nil
}

func evaluate(workload client.Object) health.Workload {
	if set, ok := workload.(*lwsv1.LeaderWorkerSet); ok {
		return health.LeaderWorkerSet(set, nil, nil)
	}
	return health.Deployment(workload.(*appsv1.Deployment), health.Independent)
}

// startDeadline counts from when the last of a workload's pods was created or stopped being ready. It is zero without a
// pod. Kubernetes applies its own deadline only to a rollout.
func startDeadline(workload client.Object, pods []corev1.Pod) (deadline time.Time) {
	template := podspec.Serving(workload)
	seconds := startup.ProgressDeadline(&template.Spec)
	if d, ok := workload.(*appsv1.Deployment); ok {
		seconds = cmp.Or(d.Spec.ProgressDeadlineSeconds, seconds)
	}
	for _, pod := range pods {
		since := health.PodConditionSince(&pod, corev1.PodReady)
		if at := since.Add(time.Duration(*seconds) * time.Second); hasLabels(pod.Labels, template.Labels) && !health.PodReady(&pod) && at.After(deadline) {
			deadline = at
		}
	}
	return deadline
}
