package controller

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// A config that goes missing can leave a valid spec behind: an embedded preset takes its place, or a config
// of the same name in the system namespace. This file keeps that from moving a route or changing a pool.

// sourcesAnnotation holds a sources record, on a route or a pool that configs gave something to.
const sourcesAnnotation = names.Prefix + "sources"

// The parts of the spec that routes and pools are made from.
var (
	routePaths = []string{"router.route", "router.gateway", "model.name", "model.lora.adapters", "router.scheduler?", "router.scheduler.pool.ref"}
	poolPaths  = []string{"router.scheduler.pool"}
)

const (
	routesStay = "routes stay"
	poolStays  = "scheduler and its pool stay"
)

// sources is a stored format.
type sources struct {
	Configs []string `json:"configs"`
	// Own hashes the service's own part, and Rollout is its rollout annotation.
	Own     string `json:"own"`
	Rollout string `json:"rollout,omitempty"`
}

// absence is why an object stays as it is. The zero value means that it does not.
type absence struct {
	configs []string
	// editWaits is set if the service's own part has changed too.
	editWaits bool
}

// recordSources notes on an object which configs it is made from, and returns those that its live form was
// made from and that are gone. Unlike pods, it is not released by an edit, which could move a private route
// to the default Gateway: only a person's new rollout annotation does that.
func recordSources(want, live metav1.Object, s *llm.Service, paths []string) absence {
	parts := s.PodInputs(paths)
	now := sources{Own: parts.Own}
	if rollout := s.Annotations[names.RolloutAnnotation]; pinrecord.Manual(rollout) {
		now.Rollout = rollout
	}
	for _, role := range slices.Sorted(maps.Keys(parts.Sources)) {
		if source := parts.Sources[role]; source.Hash != "" {
			now.Configs = append(now.Configs, source.Name)
		}
	}
	if len(now.Configs) > 0 {
		// The record is plain data, which always encodes.
		raw, _ := json.Marshal(now)
		want.SetAnnotations(maps.Collect(maps.All(want.GetAnnotations())))
		want.GetAnnotations()[sourcesAnnotation] = string(raw)
	}
	var then sources
	if json.Unmarshal([]byte(live.GetAnnotations()[sourcesAnnotation]), &then) != nil || (now.Rollout != "" && now.Rollout != then.Rollout) {
		return absence{}
	}
	return absence{slices.DeleteFunc(then.Configs, func(name string) bool { return !parts.Gone(name) }), now.Own != then.Own}
}

// routeSources returns what the routes miss, unless they are the same without it.
func routeSources(o *observed, wanted []client.Object) (missing absence) {
	for _, obj := range wanted {
		want := obj.(*gatewayv1.HTTPRoute)
		live := children.Get[gatewayv1.HTTPRoute](o.live, want.Name)
		if live == nil {
			live = &gatewayv1.HTTPRoute{}
		}
		if gone := recordSources(want, live, o.service, routePaths); len(gone.configs) > 0 && !equality.Semantic.DeepEqual(want.Spec, live.Spec) {
			missing = gone
		}
	}
	return missing
}

// poolSources is routeSources for the pool.
func poolSources(o *observed, want *inferencev1.InferencePool) absence {
	live := managedPool(o.live, o.service)
	if live == nil {
		live = &inferencev1.InferencePool{}
	}
	if gone := recordSources(want, live, o.service, poolPaths); len(gone.configs) > 0 && !equality.Semantic.DeepEqual(want.Spec, live.Spec) {
		return gone
	}
	return absence{}
}

// describe says what stays because of the absence. It is nil for none.
func (a absence) describe(stays string) *problem.Problem {
	if len(a.configs) == 0 {
		return nil
	}
	return problem.Of(reasons.InputMissing, "The %s unchanged while this is missing: %s. Create it again, or set the annotation %s to a new value to go on without it",
		stays, strings.Join(a.configs, ", "), names.RolloutAnnotation)
}

// failure is the problem of an edit that waits for the absence to end, or nil.
func (a absence) failure(stays string) *problem.Problem {
	if p := a.describe(stays); p != nil && a.editWaits {
		return problem.Of(llm.ConfigNotFound, "An edit is waiting. %s", p.Message)
	}
	return nil
}
