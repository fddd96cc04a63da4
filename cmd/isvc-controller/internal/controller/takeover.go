package controller

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/status"
)

// kserveFinalizer let KServe delete TrainedModels, which Quartet does not have.
const kserveFinalizer = "inferenceservice.finalizers"

func (r *reconciler) releaseFinalizer(ctx context.Context, service *unstructured.Unstructured) error {
	_, err := status.SetFinalizer(ctx, r.GetClient(), service, kserveFinalizer, false)
	return err
}

// takeOver labels the routes that KServe made, which our caches cannot see until then. Writing a
// route would find it too, but one that is no longer wanted is never written, and would stay public.
func (r *reconciler) takeOver(ctx context.Context, seen *plan.Observed) error {
	if seen.Mode.Foreign() != nil {
		return nil //nolint:nilerr // A foreign service is reported, and nothing of it is touched.
	}
	inherited := slices.ContainsFunc(children.All[*appsv1.Deployment](seen.Children), func(d *appsv1.Deployment) bool { return pin.Inherited(d) })
	if inherited && seen.Fault == nil {
		name := seen.Stored.GetName()
		routes := []client.Object{&networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: name}}}
		if r.inputs.Installed(ctx, &gatewayv1.HTTPRoute{}) {
			for _, suffix := range []string{"", "-predictor", "-transformer", "-explainer"} {
				routes = append(routes, &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Name: name + suffix}})
			}
		}
		for _, route := range routes {
			if seen.Route(route) != nil {
				continue
			}
			if err := r.label(ctx, seen, route); err != nil {
				return fmt.Errorf("label the inherited route %s: %w", route.GetName(), err)
			}
		}
	}
	return nil
}

// label also adds the route to what this pass has seen, since under `plan` there is no other.
func (r *reconciler) label(ctx context.Context, seen *plan.Observed, route client.Object) error {
	service := seen.Stored
	err := r.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: service.GetNamespace(), Name: route.GetName()}, route)
	if err != nil || !metav1.IsControlledBy(route, service) || route.GetLabels()[isvc.NameLabel] != "" {
		return client.IgnoreNotFound(err)
	}
	patch := client.MergeFromWithOptions(route.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	route.SetLabels(isvc.Layers(route.GetLabels(), map[string]string{isvc.NameLabel: service.GetName()}))
	// A refusal must not hold up a stop. If the route is still wanted, its write reports the refusal.
	if err := r.GetClient().Patch(ctx, route, patch); err != nil && !children.Refused(err) {
		return err
	}
	seen.Children = r.children.With(seen.Children, route)
	return nil
}

// announceTakeover explains the one restart that nobody asked for.
func (r *reconciler) announceTakeover(seen *plan.Observed, wanted *plan.Plan) {
	for _, name := range wanted.Completed {
		if d := seen.Deployment(name); d != nil && !pin.Inherited(d) {
			r.Events.Eventf(seen.Stored, d, corev1.EventTypeNormal, "TakenOver", "Sync",
				"Deployment %s rolls once, since its template must now hold what KServe's webhook added to each pod", name)
		}
	}
}
