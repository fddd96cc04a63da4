package driver

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/activation"
)

func TestWhichServicesAreLate(t *testing.T) {
	model, activator := labels.Set{"app": "m"}, labels.Set{activation.Label: "m"}
	workload := func(ready int32, pod labels.Set) client.Object {
		d := &appsv1.Deployment{Status: appsv1.DeploymentStatus{AvailableReplicas: ready}}
		d.Spec.Template.Labels = pod
		return d
	}
	service := func(name string, selector labels.Set) client.Object {
		s := child(name, 1)
		s.Spec.Selector = selector
		return s
	}
	a, b := service("a", model), service("b", model)
	for name, tc := range map[string]struct {
		live, planned []client.Object
		listed        map[string]bool
		late          bool
	}{
		"a ready pod that is not listed": {live: []client.Object{a, workload(1, model)}, listed: map[string]bool{"a": false}, late: true},
		"one that is":                    {live: []client.Object{a, workload(1, model)}, listed: map[string]bool{"a": true}},
		"a pod that is not ready":        {live: []client.Object{a, workload(0, model)}, listed: map[string]bool{"a": false}},
		"another workload's pod":         {live: []client.Object{a, workload(1, labels.Set{"app": "n"})}, listed: map[string]bool{"a": false}},
		"a cluster that makes no slices": {live: []client.Object{a, workload(1, model)}, planned: []client.Object{a, b}},
		"a new Service for a ready pod": {
			live: []client.Object{a, workload(1, model)}, planned: []client.Object{a, b}, listed: map[string]bool{"a": true}, late: true,
		},
		"a selector that moves from an unready activator to a ready pod": {
			live: []client.Object{service("a", activator), workload(0, activator), workload(1, model)}, planned: []client.Object{a},
			listed: map[string]bool{"a": false}, late: true,
		},
		"an activator that has just been given a pool's labels": {
			live: []client.Object{a, workload(1, labels.Merge(model, activator))}, listed: map[string]bool{"a": false},
		},
	} {
		same(t, name, tc.late, lateServices(tc.live, tc.planned, tc.listed) != nil)
	}
}

func TestASliceCountsIfAnEndpointServes(t *testing.T) {
	for name, tc := range map[string]struct {
		conditions discoveryv1.EndpointConditions
		want       int
	}{
		"unknown":     {want: 1},
		"starting":    {conditions: discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}},
		"terminating": {conditions: discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true)}, want: 1},
	} {
		slim, err := slimSlice(&discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{{Conditions: tc.conditions}, {Conditions: tc.conditions}}})
		must(t, err)
		same(t, name, tc.want, len(slim.(*discoveryv1.EndpointSlice).Endpoints))
	}
}

func TestWhatIsWrittenWhileAServiceIsLate(t *testing.T) {
	changed := child("b", 2)
	groups := []Group{Remove(named("private")), Apply(child("a", 2), changed, child("route", 1)), Remove(named("a"))}
	for last, want := range map[client.Object]string{nil: "delete private", changed: "delete private, update a, update b"} {
		r := newRig(t)
		r.run(Apply(child("a", 1), child("b", 1), child("private", 1), child("old", 1)))
		r.run(upTo(groups, last)...)
		same(t, "requests", want, strings.Join(r.requests, ", "))
	}
}
