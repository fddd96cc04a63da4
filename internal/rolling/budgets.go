package rolling

import (
	"context"
	"fmt"
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/enqueue"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/watch"
)

// budgetLabel is on the PodDisruptionBudgets that Quartet makes.
const budgetLabel = names.Prefix + "budget"

// Kinds are the kinds of child that Decide adds to a controller's own.
var Kinds = []children.Kind{
	children.Define(&policyv1.PodDisruptionBudget{}, children.Rules[*policyv1.PodDisruptionBudget]{StatusUnread: true}),
	revisionKind,
}

// addBudgets lets an eviction take one replica at a time from each workload that has several.
func (e *engine) addBudgets() {
	if e.Settings.Invalid {
		for _, child := range e.Children {
			if _, ok := child.(*policyv1.PodDisruptionBudget); ok {
				e.plan.Last = append(e.plan.Last, child)
			}
		}
		return
	}
	e.plan.Budgeting = Budgeting{enabled: e.Settings.DisruptionBudgets, labels: e.Labels, others: e.Budgets}
	for _, u := range e.units {
		// A budget counts standbys as disrupted, and so would never let their leader be evicted.
		if !u.Elects {
			e.addBudget(u.want, max(u.replicas(), u.MinReplicas))
		}
	}
	if e.keepsPredecessors() {
		for _, p := range e.allPredecessors() {
			e.addBudget(p, p.replicas)
		}
	}
}

func (e *engine) addBudget(w workload, replicas int32) {
	e.plan.Last = append(e.plan.Last, e.plan.Budgeting.For(w.object(), replicas, nil)...)
}

// Budgeting decides on the PodDisruptionBudgets of one service.
type Budgeting struct {
	enabled bool
	labels  map[string]string
	others  []policyv1.PodDisruptionBudget
}

// For returns the budget of a Deployment or a LeaderWorkerSet, if it should have one. It gets some more labels.
func (b Budgeting) For(obj client.Object, replicas int32, more labels.Set) []client.Object {
	w, own := wrap(obj), labels.Merge(b.labels, more)
	// With two budgets for one pod, every eviction fails.
	if !b.enabled || replicas < 2 || slices.ContainsFunc(b.others, func(other policyv1.PodDisruptionBudget) bool { return covers(other, w) }) {
		return nil
	}
	return []client.Object{&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: budgetName(w, b.others), Namespace: w.GetNamespace(), Labels: labels.Merge(own, labels.Set{budgetLabel: "true"})},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: maps.Clone(w.selector())},
			MaxUnavailable: new(intstr.FromInt32(1)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}}
}

// budgetName is the workload's, unless someone else's budget has that.
func budgetName(w workload, others []policyv1.PodDisruptionBudget) string {
	if slices.ContainsFunc(others, func(b policyv1.PodDisruptionBudget) bool { return b.Name == w.GetName() }) {
		return names.Child(w.GetName(), "-quartet")
	}
	return w.GetName()
}

func covers(budget policyv1.PodDisruptionBudget, w workload) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return false
	}
	added := []labels.Set{nil}
	if _, isGroup := w.(groupSet); isGroup {
		// A budget may tell leaders from workers by a label that no template has.
		added = []labels.Set{{lwsv1.WorkerIndexLabelKey: "0"}, {lwsv1.WorkerIndexLabelKey: "1"}}
	}
	for _, template := range w.templates() {
		pod := labels.Merge(template.Labels, w.selector())
		if slices.ContainsFunc(added, func(more labels.Set) bool { return selector.Matches(labels.Merge(pod, more)) }) {
			return true
		}
	}
	return false
}

// WatchBudgets caches the selectors of other people's PodDisruptionBudgets. The source enqueues the
// services of a namespace when one of those changes.
func WatchBudgets(watches *watch.Set, services *watch.Cache) source.Source {
	others, _ := labels.Parse("!" + budgetLabel) // A constant.
	budgets := watches.Cache(watch.Kind{Object: &policyv1.PodDisruptionBudget{}, Selector: others, Transform: slimBudget})
	return budgets.Source(handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, budget client.Object) []reconcile.Request {
		return enqueue.Services(ctx, services, enqueue.All, client.InNamespace(budget.GetNamespace()))
	}), predicate.GenerationChangedPredicate{})
}

func slimBudget(obj any) (any, error) {
	budget, ok := obj.(*policyv1.PodDisruptionBudget)
	if !ok {
		return obj, nil
	}
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Name: budget.Name, Namespace: budget.Namespace, UID: budget.UID, ResourceVersion: budget.ResourceVersion, Generation: budget.Generation,
		},
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: budget.Spec.Selector},
	}, nil
}

// ReadBudgets returns Input.Budgets from the cache that WatchBudgets declared. They are read-only.
func ReadBudgets(ctx context.Context, reader client.Reader, namespace string) ([]policyv1.PodDisruptionBudget, error) {
	var list policyv1.PodDisruptionBudgetList
	if err := reader.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the PodDisruptionBudgets of namespace %s: %w", namespace, err)
	}
	return list.Items, nil
}
