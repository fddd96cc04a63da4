package controller

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/enqueue"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/watch"
)

// mirrorIndex finds, by a mirror's namespace/name, the service that owns it and the routes that name it.
const mirrorIndex = "mirror"

func ownMirror(service client.Object) []string { return []string{pool.Key(service).String()} }

func namedMirrors(obj client.Object) []string {
	var keys []string
	for group, key := range pool.Backends(obj.(*gatewayv1.HTTPRoute)) {
		if group == llm.PoolGroupV1alpha2 && !slices.Contains(keys, key.String()) {
			keys = append(keys, key.String())
		}
	}
	return keys
}

// watchRoutes caches every route, since anyone's may name a mirror. The source enqueues a mirror's
// service when a route comes to name it, or ceases to.
func watchRoutes(watches *watch.Set, services *watch.Cache) source.Source {
	routes := watches.Cache(watch.Kind{
		Object: &gatewayv1.HTTPRoute{}, Optional: true, Transform: slimRoute, Matters: routeChanged,
		Indexes: map[string]client.IndexerFunc{mirrorIndex: namedMirrors},
	})
	toServices := func(ctx context.Context, route client.Object) []reconcile.Request {
		var requests []reconcile.Request
		for _, key := range namedMirrors(route) {
			requests = append(requests, enqueue.Services(ctx, services, enqueue.All, client.MatchingFields{mirrorIndex: key})...)
		}
		return requests
	}
	return routes.Source(handler.EnqueueRequestsFromMapFunc(toServices), predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool {
			return !slices.Equal(namedMirrors(e.ObjectOld), namedMirrors(e.ObjectNew))
		},
	})
}

// routeChanged passes the updates of a service's own route that can change its migration.
func routeChanged(old, updated client.Object) bool {
	view := func(obj client.Object) []any {
		route := obj.(*gatewayv1.HTTPRoute)
		verdict := pool.ReadVerdict(route)
		if verdict.Support == pool.Supported && len(namedMirrors(route)) > 0 {
			// A gateway that serves the mirror leaves the migrator as little to do as one that has not answered.
			verdict = pool.Verdict{}
		}
		return []any{route.UID, route.OwnerReferences, route.Annotations, route.Spec, verdict, awaitsGateway(route)}
	}
	return !reflect.DeepEqual(view(old), view(updated))
}

// slimRoute keeps what the migrator reads. Of a route that names no pool, that is little but its name.
func slimRoute(obj any) (any, error) {
	route, ok := obj.(*gatewayv1.HTTPRoute)
	if !ok {
		return obj, nil
	}
	slim := &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{
		Namespace: route.Namespace, Name: route.Name, UID: route.UID, ResourceVersion: route.ResourceVersion,
		Generation: route.Generation, OwnerReferences: route.OwnerReferences,
	}}
	if value, ok := route.Annotations[pool.MigratedAnnotation]; ok {
		slim.Annotations = map[string]string{pool.MigratedAnnotation: value}
	}
	var kept []gatewayv1.HTTPBackendRef
	namesPool := false
	for _, rule := range route.Spec.Rules {
		for _, ref := range rule.BackendRefs {
			// Any kind but a Service may be the one that a gateway rejects.
			if kind := ptr.Deref(ref.Kind, "Service"); kind != "Service" || ptr.Deref(ref.Group, "") != "" {
				kept, namesPool = append(kept, gatewayv1.HTTPBackendRef{BackendRef: ref.BackendRef}), namesPool || kind == pool.Kind
			}
		}
	}
	if namesPool {
		slim.Spec.ParentRefs, slim.Spec.Rules = route.Spec.ParentRefs, []gatewayv1.HTTPRouteRule{{BackendRefs: kept}}
		slim.Status = route.Status
	}
	return slim, nil
}

// routesNaming returns, sorted, those of the listed routes that name a mirror.
func routesNaming(ctx context.Context, reader client.Reader, mirror client.ObjectKey, among client.ListOption) ([]client.ObjectKey, error) {
	var routes gatewayv1.HTTPRouteList
	if err := reader.List(ctx, &routes, among, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the routes that name InferencePool %s: %w", mirror, err)
	}
	var users []client.ObjectKey
	for i := range routes.Items {
		if route := &routes.Items[i]; slices.Contains(namedMirrors(route), mirror.String()) {
			users = append(users, client.ObjectKeyFromObject(route))
		}
	}
	slices.SortFunc(users, func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) })
	return users, nil
}
