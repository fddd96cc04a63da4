// Package controller connects packages plan and report to a cluster, or to files.
//
// It owns an InferenceService's status, Deployments, Services, scalers and routes. It only reads
// runtimes, storage containers, pods and users' credentials.
package controller

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/scaling"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/rollout"
	"github.com/quartet-serving/quartet/shared/watch"
)

var kinds = []children.Kind{
	children.Deployments, children.Services, children.HPAs, children.HTTPRoutes,
	children.Define(&networkingv1.Ingress{}, children.Rules[*networkingv1.Ingress]{Keep: keepDefaultClass}),
	children.Define(watch.Unstructured(children.ScaledObjectKind), children.Rules[*unstructured.Unstructured]{Optional: true, StatusUnread: true}),
	children.Define(watch.Unstructured(scaling.CollectorKind), children.Rules[*unstructured.Unstructured]{Optional: true, StatusUnread: true}),
	children.ServiceAccounts, children.Roles, children.RoleBindings, autoscale.Leases,
}

// keepDefaultClass keeps the class that the API server gave an Ingress that names none. It gives one
// only at creation, so an update without it would leave the Ingress with no controller.
func keepDefaultClass(live, want *networkingv1.Ingress) {
	if want.Spec.IngressClassName == nil && live.Annotations[isvc.IngressClassAnnotation] == "" {
		want.Spec.IngressClassName = live.Spec.IngressClassName
	}
}

// Setup starts the controller of services, and the one that warns of invalid runtimes.
func Setup(a *app.App, updates *rollout.Policy) error {
	version, err := a.ServerVersion()
	if err != nil {
		return err
	}
	labelled, err := labels.Parse(isvc.NameLabel)
	if err != nil {
		return err
	}
	d := driver.New(a, driver.Classic, driver.Options{
		Children: slices.Concat(kinds, rolling.Kinds), Selector: labelled, AwaitEndpoints: true,
		Indexes: map[string]client.IndexerFunc{runtimeIndex: runtimeKeys},
	})
	pods := a.Watches.PrivateCache(watch.Kind{
		Object: &corev1.Pod{}, Selector: labelled, Transform: health.SlimPod, Indexes: map[string]client.IndexerFunc{serviceIndex: serviceKeys},
	})
	local := a.Watches.Cache(watch.Kind{Object: watch.Unstructured(v1alpha1.ServingRuntimeKind)})
	cluster := a.Watches.Cache(watch.Kind{Object: watch.Unstructured(v1alpha1.ClusterServingRuntimeKind), ClusterScoped: true})
	a.Watches.Named(watch.Kind{Object: &corev1.ConfigMap{}, System: true})
	a.Watches.Named(watch.Kind{Object: &corev1.Secret{}})
	a.Watches.Named(watch.Kind{Object: &corev1.ServiceAccount{}})
	a.Watches.Named(watch.Kind{Object: watch.Unstructured(plan.KnativeServiceKind), Optional: true})

	o := observer{App: a, pods: pods, config: &config.Loader{Namespace: a.SystemNamespace}, children: d.Children, claims: claims.Watch(a.Watches, d.Services), serverVersion: version}
	// Every update of a service counts, our own status writes too. The index of runtimes is built from
	// the status, so a runtime that changed just before a write is noticed only by the next reconcile.
	sources := append(d.Sources(nil),
		pods.Source(handler.EnqueueRequestsFromMapFunc(toService), initContainersChanged),
		pods.Source(handler.EnqueueRequestsFromMapFunc(toRollingService(d.Services)), failureChanged),
		rolling.WatchBudgets(a.Watches, d.Services),
		local.Source(runtimeHandler(d.Services)),
		cluster.Source(runtimeHandler(d.Services)),
		podneeds.WatchStorageContainers(a.Watches, d.Services),
	)
	sources = append(sources, o.claims.Sources()...)
	o.cache = modelcache.Watch(a, d.Services)
	sources = append(sources, o.cache.Sources()...)
	itself := &handler.EnqueueRequestForObject{}
	return errors.Join(
		a.Control("inferenceservice", driver.Reconciler(d, o.steps()), sources...),
		autoscale.Setup(a, d.Children),
		d.ReportFleet(),
		updates.Start(a, d.Services, d.Children),
		a.Control("servingruntime", runtimeChecker{a}, local.Source(itself, edited), cluster.Source(itself, edited)),
	)
}
