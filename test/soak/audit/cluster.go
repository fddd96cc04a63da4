package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/fixture"
)

// bindingOwner stands in for an owner reference on a ClusterRoleBinding.
const bindingOwner = "quartet.serving.kserve.io/owner-uid"

// Cluster holds the tenants' objects at one moment, and the ClusterRoleBindings made for them.
type Cluster map[Key]client.Object

func parentOf(obj client.Object) types.UID {
	if KeyOf(obj).Kind == fixture.ClusterRoleBinding {
		return types.UID(obj.GetAnnotations()[bindingOwner])
	}
	return OwnerOf(obj)
}

// Orphans names each object whose owner is gone, or that has none and is not of the tenants' making.
func (c Cluster) Orphans(byTenant func(Key) bool) []error {
	existing := sets.New[types.UID]()
	for _, obj := range c {
		existing.Insert(obj.GetUID())
	}
	var orphans []error
	for key, obj := range c {
		if !byTenant(key) && !existing.Has(parentOf(obj)) {
			orphans = append(orphans, fmt.Errorf("%s is an orphan", key))
		}
	}
	return orphans
}

// ChildrenOf returns a service's children, in a fixed order.
func (c Cluster) ChildrenOf(service types.UID) []Key {
	var children []Key
	for key, obj := range c {
		if service != "" && parentOf(obj) == service {
			children = append(children, key)
		}
	}
	slices.SortFunc(children, func(a, b Key) int { return strings.Compare(a.String(), b.String()) })
	return children
}

// Routed reports whether any route names a backend.
func (c Cluster) Routed(backend Key) bool {
	for key, obj := range c {
		if route, ok := obj.(*gatewayv1.HTTPRoute); ok && key.Namespace == backend.Namespace && Backends(route).Has(backend) {
			return true
		}
	}
	return false
}

// Goal is what one service should come to once it is left in peace.
type Goal struct {
	Key
	// UID is empty for a service that should not exist.
	UID     types.UID
	Stopped bool
	// Children are all of them, Workloads included.
	Children  []Key
	Workloads map[Key]WorkloadGoal
	// Release is the value of the rollout annotation.
	Release int
	// OnV1 is whether the route has been given cause to leave the v1alpha2 pool.
	OnV1 bool
	// MirrorInUse is whether a peer's route keeps the v1alpha2 pool from retiring.
	MirrorInUse bool
	// Images has the tag that the platform now gives each of its image repositories.
	Images map[string]string
}

// WorkloadGoal is what a tenant last asked of one workload.
type WorkloadGoal struct {
	Editions map[string]int
	// Replicas is 0 where a scaler decides.
	Replicas int32
}

// Reached says how a service falls short of its goal.
func (c Cluster) Reached(goal Goal) error {
	service, exists := c[goal.Key]
	var lack string
	switch {
	case !exists && goal.UID == "":
	case !exists:
		lack = "it does not exist"
	case service.GetUID() != goal.UID:
		lack = fmt.Sprintf("it was deleted, and lingers with the finalizers %q", service.GetFinalizers())
	default:
		for _, check := range []func(client.Object, Goal) string{statusLack, c.childrenLack, c.workloadsLack, c.poolLack} {
			if lack = check(service, goal); lack != "" {
				break
			}
		}
	}
	if lack == "" {
		return nil
	}
	return fmt.Errorf("%s has not converged: %s", goal.Key, lack)
}

func statusLack(service client.Object, goal Goal) string {
	ready := Condition(service, "Ready")
	if goal.Stopped && ready.Reason != "Stopped" || !goal.Stopped && ready.Status != metav1.ConditionTrue {
		return fmt.Sprintf("Ready is %s (%s: %s), and the service is stopped: %t", ready.Status, ready.Reason, ready.Message, goal.Stopped)
	}
	if ready.ObservedGeneration != service.GetGeneration() {
		return fmt.Sprintf("Ready is about generation %d, and the spec is at %d", ready.ObservedGeneration, service.GetGeneration())
	}
	for _, notice := range []string{"WorkloadDegraded", "GroupDegraded", "PoolMigrationBlocked"} {
		if c := Condition(service, notice); c.Type != "" && (c.Reason != "MirrorInUse" || !goal.MirrorInUse) {
			return fmt.Sprintf("it has %s (%s: %s)", notice, c.Reason, c.Message)
		}
	}
	return ""
}

func (c Cluster) childrenLack(_ client.Object, goal Goal) string {
	have, want := sets.New(c.ChildrenOf(goal.UID)...), sets.New(goal.Children...)
	if !have.Equal(want) {
		return fmt.Sprintf("it lacks %v, and should not have %v", want.Difference(have).UnsortedList(), have.Difference(want).UnsortedList())
	}
	return ""
}

func (c Cluster) workloadsLack(service client.Object, goal Goal) string {
	behind := false
	for key, want := range goal.Workloads {
		switch w, _ := WorkloadOf(c[key]); {
		case !maps.Equal(w.Editions, want.Editions):
			return fmt.Sprintf("%s runs the editions %v, and not %v", key, w.Editions, want.Editions)
		case w.Release != goal.Release:
			return fmt.Sprintf("%s has taken rollout %d, and not %d", key, w.Release, goal.Release)
		case want.Replicas != 0 && w.Replicas != want.Replicas:
			return fmt.Sprintf("%s has %d replicas, and not %d", key, w.Replicas, want.Replicas)
		case !w.RolledOut:
			return fmt.Sprintf("%s has not rolled out", key)
		default:
			for _, container := range w.Containers() {
				repository, tag, _ := strings.Cut(container.Image, ":")
				current, known := goal.Images[repository]
				behind = behind || known && tag != current
			}
		}
	}
	if held := Condition(service, "UpdatePending"); behind != (held.Type != "") {
		return fmt.Sprintf("it runs an older image of the platform's: %t, and UpdatePending says %q", behind, held.Message)
	}
	return ""
}

func (c Cluster) poolLack(_ client.Object, goal Goal) string {
	route, ok := c[Key{fixture.HTTPRoute, goal.Namespace, goal.Name + "-kserve-route"}].(*gatewayv1.HTTPRoute)
	if ok && goal.OnV1 && !OwnPools(route).Equal(sets.New(fixture.InferencePool)) {
		return "its route has not moved to the v1 pool"
	}
	return ""
}
