package driver

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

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
	group := &lwsv1.LeaderWorkerSet{Status: lwsv1.LeaderWorkerSetStatus{ReadyReplicas: 1}}
	group.Spec.LeaderWorkerTemplate.WorkerTemplate.Labels = model
	a, b := service("a", model), service("b", model)
	for name, tc := range map[string]struct {
		live, planned []client.Object
		listed        map[string]listing
		late          bool
	}{
		"a ready pod that is not listed": {live: []client.Object{a, workload(1, model)}, listed: map[string]listing{"a": noPod}, late: true},
		"one that is":                    {live: []client.Object{a, workload(1, model)}, listed: map[string]listing{"a": readyPod}},
		"a pod that is not ready":        {live: []client.Object{a, workload(0, model)}, listed: map[string]listing{"a": noPod}},
		"another workload's pod":         {live: []client.Object{a, workload(1, labels.Set{"app": "n"})}, listed: map[string]listing{"a": noPod}},
		"an earlier pod that terminates": {live: []client.Object{a, workload(1, model)}, listed: map[string]listing{"a": terminatingPod}, late: true},
		"a leader that terminates":       {live: []client.Object{a, group}, listed: map[string]listing{"a": terminatingPod}},
		"a cluster that makes no slices": {live: []client.Object{a, workload(1, model)}, planned: []client.Object{a, b}},
		"a pod that is selected by its template's hash": {
			live:   []client.Object{service("a", labels.Merge(model, labels.Set{"pod-template-hash": "1"})), workload(1, model)},
			listed: map[string]listing{"a": noPod}, late: true,
		},
		"a new Service for a ready pod": {
			live: []client.Object{a, workload(1, model)}, planned: []client.Object{a, b}, listed: map[string]listing{"a": readyPod}, late: true,
		},
		"a selector that moves from an unready activator to a ready pod": {
			live: []client.Object{service("a", activator), workload(0, activator), workload(1, model)}, planned: []client.Object{a},
			listed: map[string]listing{"a": noPod}, late: true,
		},
		"an activator that has just been given a pool's labels": {
			live: []client.Object{a, workload(1, labels.Merge(model, activator))}, listed: map[string]listing{"a": noPod},
		},
	} {
		same(t, name, tc.late, lateServices(tc.live, tc.planned, tc.listed) != nil)
	}
}

func TestASliceKeepsItsBestEndpoint(t *testing.T) {
	starting := discoveryv1.Endpoint{Conditions: discoveryv1.EndpointConditions{Ready: new(false)}}
	for name, tc := range map[string]struct {
		conditions discoveryv1.EndpointConditions
		want       listing
	}{
		"unknown":     {want: readyPod},
		"starting":    {conditions: discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}},
		"terminating": {conditions: discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true)}, want: terminatingPod},
	} {
		slim, err := slimSlice(&discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{starting, {Conditions: tc.conditions}, starting}})
		must(t, err)
		same(t, name, tc.want, listingOf(slim.(*discoveryv1.EndpointSlice).Endpoints[0]))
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
