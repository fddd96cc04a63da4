// Package controller reconciles the routing side of LLMInferenceServices.
//
// It owns their HTTPRoutes, gateway policies, schedulers and v1 InferencePools, llmstatus.Router's part of
// their status, and one finalizer. It only reads Gateways, Ingresses, users' own routes and pools, the
// v1alpha2 pool, and the claims of InferenceServices.
package controller

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/scheduler"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/slots"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Setup declares what the controller watches, and registers it.
func Setup(a *app.App) error {
	d := driver.New(a, driver.LLM, driver.Options{
		Children: slices.Concat(scheduler.Kinds, policyKinds(), []children.Kind{pool.V1Pools, children.HTTPRoutes}),
		Selector: llm.RouterChildren, Indexes: serviceIndexes, AwaitEndpoints: true,
	})
	services := directory{d.Services}
	fronts, err := watchGateways(a.Watches)
	if err != nil {
		return err
	}
	llm.WatchConfigs(a.Watches)
	// The migrator's pool is the service's child too, so a change of its status is merged with the others.
	mirrors := a.Watches.Cache(watch.Kind{Object: &pool.Mirror{}, Optional: true, Selector: llm.RouterChildren, Matters: watch.SpecChanged})
	// Of users' own routing objects, only those that a service names are held.
	a.Watches.Named(watch.Kind{Object: &gatewayv1.HTTPRoute{}, Optional: true})
	a.Watches.Named(watch.Kind{Object: &inferencev1.InferencePool{}, Optional: true})
	a.Watches.Named(watch.Kind{Object: &networkingv1.Ingress{}})

	r := router{
		App: a, config: &config.Loader{Namespace: a.SystemNamespace}, services: services, children: d.Children,
		status: llmstatus.NewWriter(a, llmstatus.Router, d.Services), claims: claims.Watch(a.Watches, d.Services),
	}
	owned, err := slots.Join(a)
	if err != nil {
		return err
	}
	err = owned.Control("router", driver.Reconciler(d, r.steps()), r.requests, append(slices.Concat(d.Sources(llmstatus.Router.Wakes(readsOfStatus)), r.claims.Sources()),
		mirrors.Source(d.ChildHandler()),
		scheduler.Watch(a.Watches),
		rolling.WatchBudgets(a.Watches, d.Services),
		podneeds.WatchStorageContainers(a.Watches, d.Services),
		services.Source(services.enqueueNeighbours()),
		fronts.Source(handler.EnqueueRequestsFromMapFunc(services.behindFront)),
	)...)
	if err != nil {
		return err
	}
	return scheduler.ControlBindings(a, owned, scheduler.Caches{
		Services: services.Cache, ServiceAccounts: r.children.Cache(&corev1.ServiceAccount{}), Deployments: r.children.Cache(&appsv1.Deployment{}),
	})
}

// requests lists the services.
func (r router) requests(ctx context.Context) ([]client.ObjectKey, error) {
	services := watch.UnstructuredList(v1alpha2.ServiceKind)
	if err := r.services.List(ctx, services, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list LLMInferenceServices: %w", err)
	}
	var keys []client.ObjectKey
	for i := range services.Items {
		keys = append(keys, client.ObjectKeyFromObject(&services.Items[i]))
	}
	return keys, nil
}

// readsOfStatus is what a reconcile reads of the other controllers' parts of its own service's status.
func readsOfStatus(s *llmstatus.Status) any {
	// The first generation has no earlier names, so a new service need not be reconciled for that.
	rolledOut := max(rolledOutGeneration(s), 1)
	return [...]any{
		pool.Reads(s), scheduler.ShapeOf(s), rolledOut,
		s.Annotations[llmstatus.SchemeKey], s.Annotations[history.ModelKey], s.Annotations[history.AdaptersKey],
	}
}

// watchGateways returns the cache of the Services that stand before Gateways' pods.
func watchGateways(watches *watch.Set) (*watch.Cache, error) {
	watches.Cache(watch.Kind{Object: &gatewayv1.Gateway{}, Optional: true, System: true, Matters: gatewayChanged})
	watches.Cache(watch.Kind{Object: &gatewayv1.GatewayClass{}, Optional: true, ClusterScoped: true, Matters: watch.SpecChanged})
	watches.Named(watch.Kind{Object: &corev1.Service{}, System: true})
	watches.Named(watch.Kind{Object: &corev1.Namespace{}, ClusterScoped: true})
	labelled, err := labels.Parse(gatewayv1.GatewayNameLabelKey)
	if err != nil {
		return nil, err
	}
	return watches.Cache(watch.Kind{Object: &corev1.Service{}, System: true, Selector: labelled}), nil
}

// gatewayChanged ignores the count of attached routes, or each new service would enqueue all the others.
func gatewayChanged(old, updated client.Object) bool {
	view := func(g *gatewayv1.Gateway) any {
		c := programmed(g)
		return []any{g.Annotations[llm.ModelRoutingAnnotation], g.Status.Addresses, c.Status, c.Reason, c.Message}
	}
	return watch.SpecChanged(old, updated) || !reflect.DeepEqual(view(old.(*gatewayv1.Gateway)), view(updated.(*gatewayv1.Gateway)))
}

func programmed(g *gatewayv1.Gateway) metav1.Condition {
	if c := meta.FindStatusCondition(g.Status.Conditions, string(gatewayv1.GatewayConditionProgrammed)); c != nil {
		return *c
	}
	return metav1.Condition{}
}
