package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/profile"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/scheduler"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/parentref"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/watch"
)

// observed is all that one reconcile knows.
type observed struct {
	// service has the model names that its pods serve, and awaitsNames says that an edit is bringing others.
	service     *llm.Service
	awaitsNames bool
	// config's TLS switch follows the model pods, which may lag behind the ConfigMap.
	config *config.Config
	live   children.Set
	neighbours
	// withheld means that the spec asks for a managed route that the service may not have.
	withheld        bool
	visibilityNotes []string

	gatewayAPI bool
	gateways   map[types.NamespacedName]gateway
	profiles   profile.Set
	// servedPolicies are the kinds of policy whose CRDs are installed. It is empty without a profile.
	servedPolicies []schema.GroupVersionKind
	// routes, ingresses and ownPool are the user's own objects that the spec names.
	routes    []named[gatewayv1.HTTPRoute]
	ingresses []named[networkingv1.Ingress]
	ownPool   *inferencev1.InferencePool
	pools     pool.Facts

	scheduler scheduler.Observed
}

// named is the outcome of looking an object up. Failing to look is not finding nothing.
type named[T any] struct {
	key types.NamespacedName
	// found is nil if the object is missing, or hidden.
	found *T
	// hidden is set for one that may not be read.
	hidden *problem.Problem
}

func (n named[T]) missing() bool { return n.found == nil && n.hidden == nil }

func lookUp[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (named[T], error) {
	n := named[T]{key: types.NamespacedName{Namespace: namespace, Name: name}}
	var err error
	n.found, err = watch.Find[T, P](ctx, reader, namespace, name)
	if n.hidden = problem.From(err); err != nil && n.hidden == nil {
		return n, fmt.Errorf("read %T %s: %w", n.found, n.key, err)
	}
	return n, nil
}

type gateway struct {
	named[gatewayv1.Gateway]
	classMissing, classRead bool
	// controller is the class's controllerName. Unless classRead, it comes from the routes' status, and may be empty.
	controller string
	// front is the Service before the Gateway's pods, or nil.
	front *corev1.Service
}

// observe returns a problem only for a spec or a ConfigMap that cannot be read.
func observe(ctx context.Context, service *driver.Service, loader *config.Loader) (*observed, error) {
	reader, stored := service.Reader, service.Stored
	loaded, err := loader.Load(ctx, reader)
	if err != nil {
		return nil, err
	}
	if err := loaded.Err(config.KeyIngress); err != nil {
		return nil, err
	}
	cfg := *loaded
	if scheme, _, _ := unstructured.NestedString(stored.Object, "status", "annotations", llmstatus.SchemeKey); scheme != "" {
		cfg.Ingress.EnableLLMInferenceServiceTLS = scheme == "https"
	}
	o := &observed{config: &cfg, live: service.Children}
	given := scheduler.Given{Stored: service.Stored, Config: &cfg, Live: o.live}
	o.service, err = service.Spec.Resolve(ctx, reader, &cfg, stored)
	if rest := llm.WithoutScheduler(err); rest != nil {
		o.service, given.PluginsErr = rest, err
	} else if err != nil {
		return nil, err
	}
	o.withholdRoute(visibilityOf(service))
	given.Service, o.service = o.service, withServedNames(o.service)
	o.awaitsNames = awaitsNames(given.Service, o.service)
	if o.scheduler, err = scheduler.Observe(ctx, reader, given); err != nil || !o.service.WantsRouter() {
		return o, err
	}
	for _, step := range []func(context.Context, watch.Reader) error{o.observeRefs, o.observeGateways, o.observeProfiles, o.observePools} {
		if err := step(ctx, reader); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *observed) observeRefs(ctx context.Context, reader watch.Reader) error {
	s, router := o.service, o.service.Spec.Router
	if hasRoute(s) && !s.ManagesRoute() {
		for _, ref := range router.Route.HTTP.Refs {
			r, err := lookUp[gatewayv1.HTTPRoute](ctx, reader, s.Namespace, ref.Name)
			if err != nil {
				return err
			}
			o.routes = append(o.routes, r)
		}
	}
	if router.Ingress != nil {
		for _, ref := range router.Ingress.Refs {
			if ref.Namespace != "" && ref.Namespace != s.Namespace {
				// An Ingress has no way to offer itself to another namespace, whose hosts are not the tenant's to see.
				o.ingresses = append(o.ingresses, named[networkingv1.Ingress]{
					key:    types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name},
					hidden: problem.Of(reasons.NotHonoured, "is in another namespace, so it is not read and gives no address; name one beside the service"),
				})
				continue
			}
			ingress, err := lookUp[networkingv1.Ingress](ctx, reader, s.Namespace, ref.Name)
			if err != nil {
				return err
			}
			o.ingresses = append(o.ingresses, ingress)
		}
	}
	return nil
}

// parents include those of the live routes, since these may be held as they are.
func (o *observed) parents() []gatewayv1.ParentReference {
	refs := route.GatewayRefs(o.service)
	if o.service.ManagesRoute() {
		refs = route.Parents(o.service, o.config.Ingress.Gateway)
	}
	return append(refs, parentRefs(o.routesIn(o.live))...)
}

func (o *observed) observeGateways(ctx context.Context, reader watch.Reader) error {
	s := o.service
	o.gatewayAPI = reader.Installed(ctx, &gatewayv1.HTTPRoute{}) && reader.Installed(ctx, &gatewayv1.Gateway{})
	o.gateways = map[types.NamespacedName]gateway{}
	for _, parent := range parentref.All(o.parents(), s.Namespace) {
		if _, done := o.gateways[parent.NamespacedName]; done || !parent.IsGateway() {
			continue
		}
		g, err := o.observeGateway(ctx, reader, parent.NamespacedName)
		if err != nil {
			return err
		}
		if !g.classRead {
			g.controller = reportedController(parent.NamespacedName, o.routesIn(o.live), &s.Status)
		}
		o.gateways[parent.NamespacedName] = g
	}
	return nil
}

func (o *observed) observeGateway(ctx context.Context, reader watch.Reader, key types.NamespacedName) (g gateway, err error) {
	if g.named, err = lookUp[gatewayv1.Gateway](ctx, reader, key.Namespace, key.Name); g.found != nil && o.foreign(key) {
		g.found, err = offeredTo(ctx, reader, g.found, o.service.Namespace)
	}
	if g.found == nil {
		return g, err
	}
	class, err := lookUp[gatewayv1.GatewayClass](ctx, reader, "", string(g.found.Spec.GatewayClassName))
	if err != nil {
		return g, err
	}
	if g.classMissing, g.classRead = class.missing(), class.found != nil; g.classRead {
		g.controller = string(class.found.Spec.ControllerName)
	}

	var fronts corev1.ServiceList
	if err := reader.List(ctx, &fronts, client.InNamespace(key.Namespace), client.MatchingLabels{gatewayv1.GatewayNameLabelKey: key.Name}); err != nil {
		return g, fmt.Errorf("list the Services of Gateway %s: %w", key, err)
	}
	if len(fronts.Items) > 0 {
		g.front = new(slices.MinFunc(fronts.Items, func(a, b corev1.Service) int { return cmp.Compare(a.Name, b.Name) }))
		return g, nil
	}
	namesake, err := lookUp[corev1.Service](ctx, reader, key.Namespace, key.Name)
	g.front = namesake.found
	return g, err
}

func (o *observed) observePools(ctx context.Context, reader watch.Reader) (err error) {
	s := o.service
	switch {
	case s.ManagesScheduler():
		o.pools, err = pool.Observe(ctx, reader, o.config, s, mainRoute(o.live, s.Name), managedPool(o.live, s))
	case s.PoolRef() == "" && o.claim().Group != "":
		// Its route names a peer's pool while it has no share itself.
		o.pools.Served = pool.ObserveServed(ctx, reader)
	case s.PoolRef() != "":
		var own named[inferencev1.InferencePool]
		own, err = lookUp[inferencev1.InferencePool](ctx, reader, s.Namespace, s.PoolRef())
		o.ownPool, o.pools.Served = own.found, pool.ObserveServed(ctx, reader)
	}
	return err
}

// claim is empty for a service without a route.
func (o *observed) claim() group.Claim {
	if !hasRoute(o.service) {
		return group.Claim{}
	}
	return group.ClaimOf(o.service)
}

func hasRoute(s *llm.Service) bool { return s.Spec.Router != nil && s.Spec.Router.Route != nil }

func mainRoute(set children.Set, service string) *gatewayv1.HTTPRoute {
	return children.Get[gatewayv1.HTTPRoute](set, route.Name(service, 0))
}

func managedPool(set children.Set, s *llm.Service) *inferencev1.InferencePool {
	return children.Get[inferencev1.InferencePool](set, s.Child(llm.SuffixPool))
}

// routesIn returns the routes that carry the service's requests: the managed ones in set, and the user's own.
func (o *observed) routesIn(set children.Set) []*gatewayv1.HTTPRoute {
	routes := children.All[*gatewayv1.HTTPRoute](set)
	slices.SortFunc(routes, func(a, b *gatewayv1.HTTPRoute) int { return cmp.Compare(a.Name, b.Name) })
	for _, r := range o.routes {
		if r.found != nil {
			routes = append(routes, r.found)
		}
	}
	return routes
}

// poolGroupIn is the API group in which some routes name the service's pool, or empty if they don't.
func (o *observed) poolGroupIn(routes []*gatewayv1.HTTPRoute) string {
	target := route.Backend{Kind: route.KindPool, Name: o.service.PoolName()}
	backends := route.Backends(routes...)
	if i := slices.IndexFunc(backends, target.Is); i >= 0 && o.service.Scheduler() != nil {
		return backends[i].Group
	}
	return ""
}

// gatewaysOf returns the Gateways among some parentRefs, in order and without repeats.
func (o *observed) gatewaysOf(refs []gatewayv1.ParentReference) []gateway {
	var gateways []gateway
	for _, parent := range parentref.All(refs, o.service.Namespace) {
		if parent.IsGateway() && !slices.ContainsFunc(gateways, func(g gateway) bool { return g.key == parent.NamespacedName }) {
			g := o.gateways[parent.NamespacedName]
			g.key = parent.NamespacedName
			gateways = append(gateways, g)
		}
	}
	return gateways
}

func parentRefs(routes []*gatewayv1.HTTPRoute) []gatewayv1.ParentReference {
	var refs []gatewayv1.ParentReference
	for _, r := range routes {
		refs = append(refs, r.Spec.ParentRefs...)
	}
	return refs
}
