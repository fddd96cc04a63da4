package driver

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Gateways learn of pods from EndpointSlices, and a workload can report its first ready pod a second before
// they list it. A route that moved in between would lose requests, and Ready would be untrue. The driver
// therefore puts a service's writes and status off until the slices have caught up, for at most maxEndpointWait.
//
// Kubernetes retries a slice's update after 1, 2 and 4 s, which fits in that time.
const maxEndpointWait = 10 * time.Second

var errLateEndpoints = errors.New("the EndpointSlices of a Service do not list its ready pods yet")

// watchEndpoints caches the EndpointSlices of a controller's Services, whose labels Kubernetes copies to them.
func watchEndpoints(watches *watch.Set, selector labels.Selector) *watch.Cache {
	return watches.PrivateCache(watch.Kind{
		Object: &discoveryv1.EndpointSlice{}, Selector: selector, Transform: slimSlice,
		Owner: func(slice client.Object) string { return slice.GetLabels()[discoveryv1.LabelServiceName] },
	})
}

// A listing is the best that a Service's slices have.
type listing int

const (
	noPod listing = iota
	terminatingPod
	readyPod
)

func listingOf(e discoveryv1.Endpoint) listing {
	switch {
	case ptr.Deref(e.Conditions.Ready, true):
		return readyPod
	case ptr.Deref(e.Conditions.Serving, false):
		return terminatingPod
	}
	return noPod
}

// slimSlice keeps the name of a slice's Service, and the conditions of its best endpoint.
func slimSlice(item any) (any, error) {
	slice, ok := item.(*discoveryv1.EndpointSlice)
	if !ok {
		return item, nil
	}
	best := discoveryv1.Endpoint{Conditions: discoveryv1.EndpointConditions{Ready: new(false)}}
	for _, e := range slice.Endpoints {
		if listingOf(e) > listingOf(best) {
			best.Conditions = e.Conditions
		}
	}
	return &discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{best}, ObjectMeta: metav1.ObjectMeta{
		Namespace: slice.Namespace, Name: slice.Name, ResourceVersion: slice.ResourceVersion,
		Labels: map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]},
	}}, nil
}

// awaitEndpoints returns the groups as they are, unless a Service is late. It then returns errLateEndpoints,
// and only the first writes: the removals, and all up to a late Service that is new or has a new selector.
func (d *Driver[S]) awaitEndpoints(wait *timedState, service *Service, groups []Group) ([]Group, error) {
	var late []*corev1.Service
	if d.endpoints != nil && runs(service.Stored) {
		late = lateServices(children.All[client.Object](service.Children), Objects(groups), d.listed(service.Children))
	}
	if wait.age(strconv.FormatBool(late != nil), time.Now()) > maxEndpointWait || late == nil {
		return groups, nil
	}
	for _, want := range late {
		if live := children.Get[corev1.Service](service.Children, want.Name); live == nil || !maps.Equal(live.Spec.Selector, want.Spec.Selector) {
			return upTo(groups, want), errLateEndpoints
		}
	}
	return upTo(groups, nil), errLateEndpoints
}

// upTo cuts groups short after a child or, if that is nil, after the removals that they begin with. The result prunes nothing.
func upTo(groups []Group, last client.Object) (first []Group) {
	for _, g := range groups {
		if at := slices.Index(g.Objects, last); at >= 0 || (last == nil && (g.remove == nil || g.superseded)) {
			first = append(first, Apply(g.Objects[:at+1]...))
			break
		}
		first = append(first, g)
	}
	return append(first, Keep(All, nil))
}

// listed has an entry for each Service that has slices.
func (d *Driver[S]) listed(live children.Set) map[string]listing {
	listed := map[string]listing{}
	for _, service := range children.All[*corev1.Service](live) {
		for _, slice := range d.endpoints.Owned(client.ObjectKeyFromObject(service)) {
			listed[service.Name] = max(listed[service.Name], listingOf(slice.(*discoveryv1.EndpointSlice).Endpoints[0]))
		}
	}
	return listed
}

// lateServices returns the planned and the other live Services that select a workload with a ready pod, and
// whose slices list none. Where no Service has a slice, nothing may ever make one, so none is late.
func lateServices(live, planned []client.Object, listed map[string]listing) (late []*corev1.Service) {
	for i, child := range slices.Concat(planned, live) {
		service, ok := child.(*corev1.Service)
		if !ok || len(listed) == 0 || (i >= len(planned) && Find(planned, service) != nil) {
			continue
		}
		has := listed[service.Name]
		if has < readyPod && slices.ContainsFunc(live, func(w client.Object) bool { return expected(w) > has && selects(service, w) }) {
			late = append(late, service)
		}
	}
	return late
}

// selects counts an activator only where a Service names it. Its template can have a pool's labels before its pods do.
func selects(service *corev1.Service, workload client.Object) bool {
	pod, selector := labels.Set(podspec.Serving(workload).Labels), maps.Clone(service.Spec.Selector)
	// Kubernetes adds this one to the pods, and a handover selects by it.
	delete(selector, appsv1.DefaultDeploymentUniqueLabelKey)
	return pod[activation.Label] == selector[activation.Label] && labels.SelectorFromValidatedSet(selector).Matches(pod)
}

// expected is what a workload's status promises. It is noPod for any other child.
func expected(child client.Object) listing {
	if d, ok := child.(*appsv1.Deployment); ok && health.Deployment(d, health.Independent).HasReadyPod {
		return readyPod
	}
	if set, ok := child.(*lwsv1.LeaderWorkerSet); ok && health.LeaderWorkerSet(set, nil, nil).HasReadyPod {
		// It counts a terminating leader as ready.
		return terminatingPod
	}
	return noPod
}
