package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/slots"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/watch"
)

const (
	authDelegator = "system:auth-delegator"

	// The shared bindings are named by this prefix and a number below sharedCount. The chart lets the
	// controller update exactly those. The names are the same in every installation, and so are the subjects.
	sharedPrefix = "quartet:scheduler-auth:"
	sharedCount  = 8
	// subjectsPerBinding keeps a write under 200 KB. The last binding takes whatever the others cannot.
	subjectsPerBinding = 1000
	// Each round goes through every scheduler, so the pause after it grows with their number.
	minPause          = time.Second
	pausePerScheduler = 2 * time.Millisecond
)

var (
	authDelegatorRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: authDelegator}
	// sharedKey is the one request for all shared bindings, so the replica that holds its slot is their only writer.
	sharedKey = client.ObjectKey{Name: "scheduler-bindings"}
)

// Caches hold the services, and the ServiceAccounts and Deployments among their children.
type Caches struct {
	Services, ServiceAccounts, Deployments *watch.Cache
}

// bindings gives schedulers the role system:auth-delegator, with which they check who reads their metrics.
//
// They share a few ClusterRoleBindings, because the API server goes through all of those whenever it
// authorizes a request. The subjects are worked out from the caches each time, so nothing has to be done
// before a service goes, and it needs no finalizer.
type bindings struct {
	Caches
	client client.Writer
	// cache holds the shared bindings, and those that KServe or the first release made for one scheduler.
	cache     *watch.Cache
	nextRound time.Time
}

// ControlBindings starts the controllers of schedulers' ClusterRoleBindings. An installation that
// watches only some namespaces may not touch those, and gets none.
func ControlBindings(a *app.App, held *slots.Slots, caches Caches) error {
	if len(a.Namespaces) > 0 {
		return nil
	}
	b := &bindings{Caches: caches, client: a.GetClient(), cache: a.Watches.PrivateCache(watch.Kind{
		Object: &rbacv1.ClusterRoleBinding{}, ClusterScoped: true, Selector: labels.SelectorFromSet(bindingLabels()),
	})}
	enqueue := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: sharedKey}}
	})
	list := func(context.Context) ([]client.ObjectKey, error) { return []client.ObjectKey{sharedKey}, nil }
	return errors.Join(
		held.Control("scheduler-bindings", b, list,
			b.cache.Source(enqueue, predicate.NewPredicateFuncs(isShared)),
			b.Services.Source(enqueue, whenChanged(func(service client.Object) bool { return names.Stopped(service) })),
			b.ServiceAccounts.Source(enqueue, whenChanged(func(serviceAccount client.Object) bool { return serviceAccount.GetDeletionTimestamp() != nil })),
			b.Deployments.Source(enqueue, whenChanged(func(d client.Object) string { return reviewerOf(d.(*appsv1.Deployment)) })),
		),
		oldBindings{b}.control(held),
	)
}

// whenChanged drops an update unless it changes the object's identity, its controller, or what read returns.
func whenChanged[T comparable](read func(client.Object) T) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, is := e.ObjectOld, e.ObjectNew
		return read(was) != read(is) || was.GetUID() != is.GetUID() || controllerOf(was).UID != controllerOf(is).UID
	}}
}

func controllerOf(obj client.Object) metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return *owner
	}
	return metav1.OwnerReference{}
}

func bindingLabels() labels.Set {
	return labels.Set{llm.LabelPartOf: llm.PartOf, llm.LabelComponent: llm.ComponentScheduler}
}

func isShared(binding client.Object) bool { return strings.HasPrefix(binding.GetName(), sharedPrefix) }

// Reconcile writes the shared bindings whose subjects have changed.
func (b *bindings) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	// Waiting here lets the queue merge all that arrives meanwhile. After a requeue, each event would start a reconcile.
	select {
	case <-time.After(time.Until(b.nextRound)):
	case <-ctx.Done():
		return reconcile.Result{}, ctx.Err()
	}
	var serviceAccounts corev1.ServiceAccountList
	if err := b.ServiceAccounts.List(ctx, &serviceAccounts, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("list schedulers' ServiceAccounts: %w", err)
	}
	changed, err := b.changes(ctx, serviceAccounts.Items)
	b.nextRound = time.Now().Add(max(minPause, time.Duration(len(serviceAccounts.Items))*pausePerScheduler))
	for _, binding := range changed {
		err = errors.Join(err, b.write(ctx, binding))
	}
	return reconcile.Result{}, err
}

// changes returns the shared bindings that differ from the cache, as they should be.
func (b *bindings) changes(ctx context.Context, serviceAccounts []corev1.ServiceAccount) ([]*rbacv1.ClusterRoleBinding, error) {
	var want []rbacv1.Subject
	for i := range serviceAccounts {
		serviceAccount := &serviceAccounts[i]
		if ok, err := b.entitled(ctx, serviceAccount); err != nil {
			return nil, err
		} else if ok {
			want = append(want, subjects(serviceAccount.Namespace, serviceAccount.Name)...)
		}
	}
	live, err := b.shared(ctx)
	if err != nil {
		return nil, err
	}
	return distribute(want, live), nil
}

// entitled reports whether a ServiceAccount is the one generated for a running service, whose picker
// uses it to check who reads its metrics. A tenant can put our labels and an owner on any ServiceAccount,
// so those alone show nothing. The live picker counts and not the spec, since an update may be held.
func (b *bindings) entitled(ctx context.Context, serviceAccount *corev1.ServiceAccount) (bool, error) {
	owner := controllerOf(serviceAccount)
	if serviceAccount.DeletionTimestamp != nil || serviceAccount.Name != names.Child(owner.Name, suffixServiceAccount) {
		return false, nil
	}
	service, picker := watch.Unstructured(v1alpha2.ServiceKind), &appsv1.Deployment{}
	err := b.Services.Get(ctx, client.ObjectKey{Namespace: serviceAccount.Namespace, Name: owner.Name}, service, client.UnsafeDisableDeepCopy)
	if err == nil {
		key := client.ObjectKey{Namespace: serviceAccount.Namespace, Name: names.Child(owner.Name, suffixDeployment)}
		err = b.Deployments.Get(ctx, key, picker, client.UnsafeDisableDeepCopy)
	}
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return service.GetUID() == owner.UID && !names.Stopped(service) && metav1.IsControlledBy(picker, service) && reviewerOf(picker) == serviceAccount.Name, nil
}

// shared returns every shared binding. One that does not exist has no subjects and no resource version.
func (b *bindings) shared(ctx context.Context) ([]*rbacv1.ClusterRoleBinding, error) {
	all := make([]*rbacv1.ClusterRoleBinding, sharedCount)
	for i := range all {
		all[i] = &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: sharedPrefix + strconv.Itoa(i)}}
		if err := b.cache.Get(ctx, client.ObjectKeyFromObject(all[i]), all[i], client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read ClusterRoleBinding %s: %w", all[i].Name, err)
		}
	}
	return all, nil
}

// distribute returns the bindings that must change so that they hold exactly the wanted subjects. A
// subject never moves, since two bindings cannot be written at once. New ones go to the first with room.
func distribute(want []rbacv1.Subject, live []*rbacv1.ClusterRoleBinding) (changed []*rbacv1.ClusterRoleBinding) {
	unplaced := sets.New(want...)
	held := make([][]rbacv1.Subject, len(live))
	for i, binding := range live {
		for _, subject := range binding.Subjects {
			if unplaced.Has(subject) {
				held[i] = append(held[i], subject)
				unplaced.Delete(subject)
			}
		}
	}
	added := slices.DeleteFunc(slices.Clone(want), func(subject rbacv1.Subject) bool { return !unplaced.Has(subject) })
	for i, binding := range live {
		for len(added) > 0 && (len(held[i]) < subjectsPerBinding || i == len(live)-1) {
			held[i], added = append(held[i], added[0]), added[1:]
		}
		if !slices.Equal(held[i], binding.Subjects) || (len(held[i]) > 0 && binding.Labels[keys.Shared] != "true") {
			binding = binding.DeepCopy()
			binding.Labels = labels.Merge(labels.Merge(binding.Labels, bindingLabels()), labels.Set{keys.Shared: "true"})
			binding.RoleRef, binding.Subjects = authDelegatorRef, held[i]
			changed = append(changed, binding)
		}
	}
	return changed
}

// write deletes a binding that has no subjects left. For any other it sends an update, which for this
// kind also creates it, and takes back one that lost our labels.
func (b *bindings) write(ctx context.Context, binding *rbacv1.ClusterRoleBinding) error {
	if len(binding.Subjects) == 0 {
		return b.delete(ctx, binding)
	}
	if err := b.client.Update(ctx, binding); err != nil {
		return fmt.Errorf("write ClusterRoleBinding %s: %w", binding.Name, err)
	}
	log.FromContext(ctx).Info("Updated a ClusterRoleBinding", "binding", binding.Name, "subjects", len(binding.Subjects))
	b.cache.AwaitWrite(ctx, binding)
	return nil
}

func (b *bindings) delete(ctx context.Context, binding *rbacv1.ClusterRoleBinding) error {
	err := b.client.Delete(ctx, binding, client.Preconditions{UID: &binding.UID, ResourceVersion: &binding.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete ClusterRoleBinding %s: %w", binding.Name, err)
	}
	log.FromContext(ctx).Info("Deleted a ClusterRoleBinding", "binding", binding.Name)
	b.cache.AwaitChange(ctx, binding)
	return nil
}
