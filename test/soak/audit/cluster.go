package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/imageref"
	"github.com/quartet-serving/quartet/test/fixture"
)

// Cluster holds the tenants' objects at one moment.
type Cluster map[Key]client.Object

// Misbound compares the subjects of the schedulers' shared bindings, as namespace/name, with the schedulers' ServiceAccounts.
func (c Cluster) Misbound(subjects []string) error {
	want, bound := sets.New[string](), sets.New(subjects...)
	for key := range c {
		if key.Kind == fixture.ServiceAccount && strings.HasSuffix(key.Name, "-epp-sa") {
			want.Insert(key.Namespace + "/" + key.Name)
		}
	}
	if bound.Equal(want) {
		return nil
	}
	return fmt.Errorf("the schedulers' bindings lack %v, and should not have %v", sets.List(want.Difference(bound)), sets.List(bound.Difference(want)))
}

// Orphans names each object whose owner is gone, or that has none and is not of the tenants' making.
func (c Cluster) Orphans(byTenant func(Key) bool) []error {
	existing := sets.New[types.UID]()
	for _, obj := range c {
		existing.Insert(obj.GetUID())
	}
	var orphans []error
	for key, obj := range c {
		if !byTenant(key) && !existing.Has(OwnerOf(obj)) {
			orphans = append(orphans, fmt.Errorf("%s is an orphan", key))
		}
	}
	return orphans
}

// Children returns the children of each owner, by its UID and in a fixed order.
func (c Cluster) Children() map[types.UID][]Key {
	children := map[types.UID][]Key{}
	for key, obj := range c {
		if parent := OwnerOf(obj); parent != "" {
			children[parent] = append(children[parent], key)
		}
	}
	for _, siblings := range children {
		slices.SortFunc(siblings, func(a, b Key) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Name, b.Kind.Name), cmp.Compare(a.Kind.APIVersion, b.Kind.APIVersion))
		})
	}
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
	// Generation is that of the tenant's last edit, since nobody else may change the spec.
	Generation int64
	// Failure is the reason of RolledOut, if the last edit cannot work.
	Failure string
	// Children are all of them but the revisions, Workloads included.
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
	// Repository is that of the image that the platform gives its main container, if it gives one.
	Repository string
}

// Unreached says how each service falls short of its goal, if it does.
func (c Cluster) Unreached(goals ...Goal) (shortfalls []error) {
	children := c.Children()
	for _, goal := range goals {
		if lack := c.lack(goal, children[goal.UID]); lack != "" {
			shortfalls = append(shortfalls, fmt.Errorf("%s has not converged: %s", goal.Key, lack))
		}
	}
	return shortfalls
}

func (c Cluster) lack(goal Goal, children []Key) string {
	service, exists := c[goal.Key]
	switch {
	case !exists && goal.UID == "":
		return ""
	case !exists:
		return "it does not exist"
	case service.GetUID() != goal.UID:
		return fmt.Sprintf("it was deleted, and lingers with the finalizers %q", service.GetFinalizers())
	case service.GetGeneration() != goal.Generation:
		return fmt.Sprintf("its spec is at generation %d, and its tenant left it at %d", service.GetGeneration(), goal.Generation)
	}
	children = slices.DeleteFunc(children, func(key Key) bool {
		return key.Kind == fixture.ControllerRevision || (goal.Failure != "" && isTemporary(c[key]))
	})
	if have, want := sets.New(children...), sets.New(goal.Children...); !have.Equal(want) {
		return fmt.Sprintf("it lacks %v, and should not have %v; %s",
			want.Difference(have).UnsortedList(), have.Difference(want).UnsortedList(), cmp.Or(statusLack(service, goal), "its status hides that"))
	}
	if goal.Failure != "" {
		return c.failureLack(service, goal)
	}
	return cmp.Or(statusLack(service, goal), c.workloadsLack(service, goal), c.poolLack(goal))
}

func statusLack(service client.Object, goal Goal) string {
	ready := Condition(service, "Ready")
	if (goal.Stopped && ready.Reason != "Stopped") || (!goal.Stopped && ready.Status != metav1.ConditionTrue) {
		return fmt.Sprintf("Ready is %s (%s: %s), and the service is stopped: %t", ready.Status, ready.Reason, ready.Message, goal.Stopped)
	}
	if ready.ObservedGeneration != service.GetGeneration() {
		return fmt.Sprintf("Ready is about generation %d, and the spec is at %d", ready.ObservedGeneration, service.GetGeneration())
	}
	if c := Condition(service, "RolledOut"); !goal.Stopped && (c.Status != metav1.ConditionTrue || c.ObservedGeneration != goal.Generation) {
		return fmt.Sprintf("RolledOut is %q of generation %d (%s: %s)", c.Status, c.ObservedGeneration, c.Reason, c.Message)
	}
	for _, notice := range []string{"WorkloadDegraded", "GroupDegraded", "PoolMigrationBlocked", "InputMissing", "RouterInputMissing", "ConfigMapInvalid"} {
		if c := Condition(service, notice); c.Type != "" && (c.Reason != "MirrorInUse" || !goal.MirrorInUse) {
			return fmt.Sprintf("it has %s (%s: %s)", notice, c.Reason, c.Message)
		}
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
			behind = behind || w.behind(want.Repository, goal.Images)
		}
	}
	if held := Condition(service, "UpdatePending"); behind != (held.Type != "") {
		return fmt.Sprintf("it runs an older image of the platform's: %t, and UpdatePending says %q", behind, held.Message)
	}
	return ""
}

// behind reports whether a workload has an older image than the platform's, or a default that it was
// given while the platform's input was missing.
func (w Workload) behind(repository string, tags map[string]string) bool {
	substitute := repository != ""
	for _, container := range w.Containers() {
		image := imageref.Parse(container.Image)
		if current, known := tags[image.Repository]; known && image.Tag != current {
			return true
		}
		substitute = substitute && image.Repository != repository
	}
	return substitute
}

func (c Cluster) poolLack(goal Goal) string {
	route, ok := c[Key{fixture.HTTPRoute, goal.Namespace, goal.Name + "-kserve-route"}].(*gatewayv1.HTTPRoute)
	if ok && goal.OnV1 && !OwnPools(route).Equal(sets.New(fixture.InferencePool)) {
		return "its route has not moved to the v1 pool"
	}
	return ""
}
