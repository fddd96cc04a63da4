// Package plan holds the first two steps of a reconcile. Observe reads all that a service depends on,
// and Render turns that into the children that it should have. Neither writes.
package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/scaling"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/storage"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Live is what runs of a service. It is zero for one that is read from a file.
type Live struct {
	Children children.Set
	// Pods are the cache's own.
	Pods []corev1.Pod
	Now  time.Time
	// Budgets are the namespace's PodDisruptionBudgets that are not ours.
	Budgets []policyv1.PodDisruptionBudget
	// Preview is set in a dry run, which must show what a rollout leads to.
	Preview bool
	Cache   modelcache.Observed
}

// Observed is everything that Render and the report depend on.
type Observed struct {
	Live
	Stored   *unstructured.Unstructured
	Previous *v1beta1.InferenceServiceStatus
	Config   *config.Config
	Mode     isvc.Mode
	Stopped  bool
	// Implied is the value of ImpliedKey, or empty.
	Implied string

	// Service is nil if it is stopped, foreign or invalid.
	Service *isvc.Service
	// Invalid is the problem with the service itself that keeps it from being rendered.
	Invalid error
	// Parts are Service.Components, unless it is invalid.
	Parts []Part
	// Obstacles are what the pods of a live Deployment lack, by its name.
	Obstacles map[string]*problem.Problem

	catalog                              runtimes.Catalog
	caBundle                             *corev1.ConfigMap
	caBundleErr                          error
	hasKEDA, hasCollector, hasGatewayAPI bool
	forKnative                           bool
	// keepsScaler says that an edit would change the autoscaler of some component.
	keepsScaler bool
}

// Part is a component with what it depends on.
type Part struct {
	pods.Input
	// Choice is nil unless the component has a model.
	Choice *runtimes.Choice
	// Err is the problem with an input that keeps its pods from being rendered.
	Err error
}

// Routing stands in a ComponentError for the routes, whose condition is IngressReady.
const Routing v1beta1.ComponentType = "ingress"

// ComponentError says whose condition an error belongs on.
type ComponentError struct {
	Type v1beta1.ComponentType
	error
}

func (e *ComponentError) Unwrap() error { return e.error }

func blame(c *isvc.Component, err error) error {
	if err == nil {
		return nil
	}
	return &ComponentError{c.Type, err}
}

// Observe reads a service's inputs. It returns only errors that are worth a retry.
func Observe(ctx context.Context, reader watch.Reader, loader *config.Loader, stored *unstructured.Unstructured, live Live) (*Observed, error) {
	cfg, err := loader.Load(ctx, reader)
	if err != nil {
		return nil, err
	}
	o := &Observed{Live: live, Stored: stored, Previous: statusof.Stored[v1beta1.InferenceServiceStatus](stored), Config: cfg, Stopped: names.Stopped(stored)}
	if err := o.readMode(ctx, reader); err != nil {
		return nil, err
	}
	if o.Invalid = o.Mode.Foreign(); o.Invalid != nil || o.Stopped {
		return o, problem.Retryable(o.Invalid)
	}
	if o.Service, o.Invalid = isvc.Parse(stored); o.Invalid == nil {
		o.Invalid = o.Mode.Changed()
	}
	if o.Invalid == nil {
		o.Invalid = o.read(ctx, reader)
	}
	return o, problem.Retryable(o.Invalid)
}

func (o *Observed) read(ctx context.Context, reader watch.Reader) (err error) {
	if o.catalog, err = runtimes.Read(ctx, reader, o.Service.Namespace); err != nil {
		return err
	}
	o.Obstacles = map[string]*problem.Problem{}
	for _, c := range o.Service.Components {
		part, err := o.readPart(ctx, reader, c)
		if err != nil {
			return err
		}
		o.Parts = append(o.Parts, part)
	}
	if err := o.chooseScalers(); err != nil {
		return err
	}

	// Asking makes the service a reader, so one that has no use for an answer does not ask.
	if slices.ContainsFunc(o.Parts, func(p Part) bool { return scaling.UsesKEDA(p.Annotations()) }) {
		o.hasKEDA = reader.Installed(ctx, watch.Unstructured(children.ScaledObjectKind))
		o.hasCollector = reader.Installed(ctx, watch.Unstructured(scaling.CollectorKind))
	}
	if network.Configured(o.Config) == network.ByGateway && visibility.LocalBy(o.Stored) == "" {
		o.hasGatewayAPI = reader.Installed(ctx, &gatewayv1.HTTPRoute{})
	}
	if slices.ContainsFunc(o.Parts, func(p Part) bool { return p.Storage.Request.NeedsDownload(&p.Component.Pod) }) {
		// A missing bundle matters only to pods that would mount it, which Render finds out.
		o.caBundle, o.caBundleErr = storage.ReadCABundle(ctx, reader, o.Config, o.Service.Namespace)
	}
	return problem.Retryable(o.caBundleErr)
}

// readPart returns only errors that are worth a retry.
func (o *Observed) readPart(ctx context.Context, reader watch.Reader, c *isvc.Component) (Part, error) {
	part := Part{Input: pods.Input{Service: o.Service, Component: c, Config: o.Config, Cache: o.Cache}}
	var running []*corev1.PodSpec
	for _, name := range c.Workloads() {
		d := o.Deployment(name)
		if d == nil {
			continue
		}
		obstacle, err := podneeds.Missing(ctx, reader, o.Service.Namespace, &d.Spec.Template.Spec)
		if err != nil {
			return part, err
		}
		running, o.Obstacles[name] = append(running, &d.Spec.Template.Spec), obstacle
	}
	if c.Model != nil {
		o.chooseRuntime(reader, &part)
	}
	if part.Err == nil {
		part.Storage, part.Err = pods.ReadStorage(ctx, reader, part.Input, running...)
		o.Obstacles[c.Name] = cmp.Or(o.Obstacles[c.Name], part.Storage.Skipped)
	}
	return part, problem.Retryable(part.Err)
}

// chooseRuntime leaves a part that has no usable runtime with the one that its pods were made from, if that is known.
func (o *Observed) chooseRuntime(reader watch.Reader, part *Part) {
	c := part.Component
	// Ready is also False for a rejected write or route, while the pods go on serving.
	serves := status.IsTrue(o.Previous.Conditions, status.Ready) || o.HasReadyPod(c.Name)
	previous, hold := o.previousChoice(c), names.OptedOut(o.Service) && serves
	choice, err := o.catalog.Choose(runtimes.AskOf(c), previous, o.rollout(), hold)
	if err != nil {
		reason := problem.From(err).Reason
		part.Err = problem.New(reason, "%s: %v%s", c.ModelPath, err, runtimes.Caveat(reader, reason))
		if previous == nil || !previous.Runtime.Recover() {
			return
		}
		choice = previous
	}
	part.Choice, part.Runtime = choice, choice.Runtime
}

// previousChoice falls back on the status, which is all that an inherited Deployment has.
func (o *Observed) previousChoice(c *isvc.Component) *runtimes.Choice {
	live := o.Deployment(c.Name)
	if live == nil {
		return nil
	}
	if choice := runtimes.Recall(live.Annotations); choice != nil || c.Canary != nil {
		return choice
	}
	named := &runtimes.Runtime{Name: o.Previous.ServingRuntimeName}
	if named.Name == "" {
		named = &runtimes.Runtime{Name: o.Previous.ClusterServingRuntimeName, Cluster: true}
	}
	return &runtimes.Choice{Ask: runtimes.AskOf(c), Runtime: named, Rollout: o.rollout()}
}

// StatusReads returns what Observe and Render read of the service's own status, and which components have a ready pod.
// It leaves out the record of the templates that have served, since a plan is kept only once all have.
func (o *Observed) StatusReads() any {
	s := o.Previous
	records := maps.Clone(s.Annotations)
	maps.DeleteFunc(records, func(key, _ string) bool { return strings.HasPrefix(key, string(health.ComponentServed)) })
	reads := []any{s.DeploymentMode, s.ServingRuntimeName, s.ClusterServingRuntimeName, records, names.OptedOut(o.Stored) && status.IsTrue(s.Conditions, status.Ready)}
	for _, part := range o.Parts {
		reads = append(reads, o.HasReadyPod(part.Component.Name))
	}
	return reads
}

func (o *Observed) rollout() string { return o.Stored.GetAnnotations()[names.RolloutAnnotation] }

// Deployment returns the live one of that name, or nil.
func (l Live) Deployment(name string) *appsv1.Deployment {
	return children.Get[appsv1.Deployment](l.Children, name)
}

// HPA returns the live HorizontalPodAutoscaler of a Deployment, or nil.
func (l Live) HPA(name string) *autoscalingv2.HorizontalPodAutoscaler {
	return children.Get[autoscalingv2.HorizontalPodAutoscaler](l.Children, name)
}

// ServesFromOneNode reports whether a ready pod of a component was made before that had workers.
func (l Live) ServesFromOneNode(c *isvc.Component) bool {
	return slices.ContainsFunc(l.PodsOf(c.Name), func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && health.PodReady(&pod) && pod.Labels[isvc.GenerationLabel] == ""
	})
}

// PodsOf returns the pods of one Deployment.
func (l Live) PodsOf(workload string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(l.Pods), func(pod corev1.Pod) bool { return pod.Labels[isvc.AppLabel] != isvc.AppOf(workload) })
}
