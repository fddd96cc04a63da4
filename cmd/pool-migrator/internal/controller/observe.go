package controller

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// observed is all that render and report go by.
type observed struct {
	stored *unstructured.Unstructured
	now    time.Time
	// conditions are the migrator's own, as stored.
	conditions []api.Condition
	progress   pool.Progress
	served     pool.Served
	pins       pool.Pins
	pinsErr    error

	// source is the v1 pool to mirror. It is nil if the service is stopped or has no managed pool.
	source *inferencev1.InferencePoolSpec
	// specErr says why the spec cannot tell what the service wants. workload-controller reports it.
	specErr error

	// route and mirror are the service's own, or nil.
	route  *gatewayv1.HTTPRoute
	mirror *pool.Mirror
	// users are all the routes that name the mirror, sorted.
	users []client.ObjectKey
}

// observe leaves users to the caller, since files have no index to find them by.
func observe(ctx context.Context, service *driver.Service, loader *config.Loader, now time.Time) (*observed, error) {
	reader, stored := service.Reader, service.Stored
	cfg, err := loader.Load(ctx, reader)
	if err != nil {
		return nil, err
	}
	s := statusof.Stored[llmstatus.Status](stored)
	o := &observed{
		stored:     stored,
		now:        now,
		conditions: llmstatus.Migrator.Part(s).Conditions,
		progress:   pool.ProgressOf(s),
		served:     pool.ObserveServed(ctx, reader),
		mirror:     children.Get[pool.Mirror](service.Children, pool.Key(stored).Name),
	}
	o.pins, o.pinsErr = pool.ReadPins(cfg, stored)
	if o.route, err = findChild[gatewayv1.HTTPRoute](ctx, reader, stored, llm.SuffixRoute); err != nil {
		return nil, err
	}
	if names.Stopped(stored) {
		return o, nil
	}

	// The live pool comes first, so that the two stay in step while router-controller is behind.
	v1, err := findChild[inferencev1.InferencePool](ctx, reader, stored, llm.SuffixPool)
	if err != nil {
		return nil, err
	}
	if v1 != nil {
		service.Spec.Forget()
		o.source = &v1.Spec
		return o, nil
	}
	resolved, err := service.Spec.Resolve(ctx, reader, cfg, stored)
	if o.specErr = err; err == nil && resolved.ManagesScheduler() {
		o.source = &pool.V1(resolved).Spec
	}
	return o, problem.Retryable(err)
}

// findChild returns a child that router-controller made for the service, or nil.
func findChild[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, service client.Object, suffix string) (*T, error) {
	name := names.Child(service.GetName(), suffix)
	obj, err := watch.Find[T, P](ctx, reader, service.GetNamespace(), name)
	if err != nil {
		return nil, fmt.Errorf("read %s/%s: %w", service.GetNamespace(), name, err)
	}
	if obj == nil || !metav1.IsControlledBy(P(obj), service) {
		return nil, nil
	}
	return obj, nil
}

func (o *observed) routeGroup() string { return pool.RouteGroup(o.stored, o.route) }

func (o *observed) condition(conditionType string) *api.Condition {
	return status.Find(o.conditions, conditionType)
}
