package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/watch"
)

const (
	authDelegator = "system:auth-delegator"
	// bindingPrefix is followed by namespace:name. Neither can hold a colon, so no two services share a binding.
	bindingPrefix = "quartet:epp-auth:"
	// ownerAnnotation holds the service's UID, since a cluster-scoped object cannot have a namespaced owner.
	ownerAnnotation = names.Prefix + "owner-uid"
)

var authDelegatorRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: authDelegator}

// Bindings keeps the ClusterRoleBindings that let pickers check who reads their metrics. The garbage
// collector cannot remove these, so a service needs a finalizer for as long as it has one.
type Bindings struct {
	client client.Writer
	live   client.Reader
	cache  *watch.Cache
	// reachable is false when only some namespaces are watched, and no ClusterRole is held.
	reachable bool
}

// NewBindings caches the bindings of schedulers, KServe's included.
func NewBindings(a *app.App) *Bindings {
	return &Bindings{
		client: a.GetClient(), live: a.GetAPIReader(), reachable: len(a.Namespaces) == 0,
		cache: a.Watches.PrivateCache(watch.Kind{
			Object: &rbacv1.ClusterRoleBinding{}, ClusterScoped: true,
			Selector: labels.SelectorFromSet(labels.Set{llm.LabelPartOf: llm.PartOf, llm.LabelComponent: llm.ComponentScheduler}),
		}),
	}
}

// Source wakes a binding's service, also at start-up and also if the service is gone.
func (b *Bindings) Source() source.Source {
	return b.cache.Source(handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		if service, ok := serviceOf(obj.(*rbacv1.ClusterRoleBinding)); ok {
			return []reconcile.Request{{NamespacedName: service}}
		}
		return nil
	}))
}

// Services lists the services that have a binding, whether or not they still exist.
func (b *Bindings) Services(ctx context.Context) ([]client.ObjectKey, error) {
	var list rbacv1.ClusterRoleBindingList
	if err := b.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list ClusterRoleBindings: %w", err)
	}
	var services []client.ObjectKey
	for i := range list.Items {
		if service, ok := serviceOf(&list.Items[i]); ok {
			services = append(services, service)
		}
	}
	return services, nil
}

// Needed reports whether Sync would keep a binding. Put the finalizer on the service first.
func (b *Bindings) Needed(r Rendered) bool { return b.reachable && r.reviewer != "" }

// Warnings says so if the binding is needed but out of reach.
func (b *Bindings) Warnings(r Rendered) []string {
	if b.reachable || r.reviewer == "" {
		return nil
	}
	return []string{fmt.Sprintf("ServiceAccount %s is not bound to %s, since Quartet watches only some namespaces; %s", r.reviewer, authDelegator, metricsCure)}
}

// Sync makes or removes the service's binding, after a Render that succeeded. Now is the children
// after the write: an account that is not among them may be someone else's, and gets nothing.
func (b *Bindings) Sync(ctx context.Context, service client.Object, r Rendered, now children.Set) error {
	key := client.ObjectKeyFromObject(service)
	if !b.Needed(r) || children.Get[corev1.ServiceAccount](now, r.reviewer) == nil {
		return b.Remove(ctx, key)
	}
	found, err := b.find(ctx, key)
	if err != nil {
		return err
	}
	want := binding(service, r.reviewer)
	i := slices.IndexFunc(found, func(live *rbacv1.ClusterRoleBinding) bool { return live.Name == want.Name })
	if i < 0 || found[i].Annotations[ownerAnnotation] != string(service.GetUID()) || !slices.Equal(found[i].Subjects, want.Subjects) {
		if err := b.replace(ctx, want); err != nil {
			return err
		}
	}
	// KServe's goes last, so that the picker is never without one.
	return b.delete(ctx, slices.DeleteFunc(found, func(live *rbacv1.ClusterRoleBinding) bool { return live.Name == want.Name })...)
}

// Remove deletes the bindings of a service that is stopped, being deleted, or gone. It needs no
// spec. A binding that records another UID was an earlier namesake's, and goes too.
func (b *Bindings) Remove(ctx context.Context, service client.ObjectKey) error {
	found, err := b.find(ctx, service)
	return errors.Join(err, b.delete(ctx, found...))
}

func binding(service client.Object, account string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{
			Name:        bindingName(client.ObjectKeyFromObject(service)),
			Labels:      llm.Labels(service.GetName(), llm.ComponentScheduler),
			Annotations: map[string]string{ownerAnnotation: string(service.GetUID())},
		},
		RoleRef:  authDelegatorRef,
		Subjects: subjects(service.GetNamespace(), account),
	}
}

func bindingName(service client.ObjectKey) string {
	return bindingPrefix + service.Namespace + ":" + service.Name
}

func kserveBindingName(service client.ObjectKey) string {
	return names.Child(service.Namespace, "-"+service.Name+"-epp-auth-rb")
}

// serviceOf says whose a binding provably is. KServe's names are ambiguous (a-b/c and a/b-c share
// one), so there the label and the subject must bear the name out.
func serviceOf(b *rbacv1.ClusterRoleBinding) (service client.ObjectKey, ok bool) {
	if b.RoleRef != authDelegatorRef {
		return service, false
	}
	if rest, ours := strings.CutPrefix(b.Name, bindingPrefix); ours {
		service.Namespace, service.Name, ok = strings.Cut(rest, ":")
		return service, ok && b.Annotations[ownerAnnotation] != ""
	}
	if len(b.Subjects) != 1 || b.Subjects[0].Kind != rbacv1.ServiceAccountKind {
		return service, false
	}
	service = client.ObjectKey{Namespace: b.Subjects[0].Namespace, Name: b.Labels[llm.LabelName]}
	return service, b.Name == kserveBindingName(service)
}

func (b *Bindings) find(ctx context.Context, service client.ObjectKey) ([]*rbacv1.ClusterRoleBinding, error) {
	var found []*rbacv1.ClusterRoleBinding
	for _, name := range []string{bindingName(service), kserveBindingName(service)} {
		live := &rbacv1.ClusterRoleBinding{}
		if err := b.cache.Get(ctx, client.ObjectKey{Name: name}, live); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read ClusterRoleBinding %s: %w", name, err)
		}
		if owner, ok := serviceOf(live); ok && owner == service {
			found = append(found, live)
		}
	}
	return found, nil
}

// replace creates a binding, in place of one of ours that differs. The controller may not update
// ClusterRoleBindings, which would let it rewrite anyone's.
func (b *Bindings) replace(ctx context.Context, want *rbacv1.ClusterRoleBinding) error {
	err := b.client.Create(ctx, want)
	if apierrors.IsAlreadyExists(err) {
		live := &rbacv1.ClusterRoleBinding{}
		if err := b.live.Get(ctx, client.ObjectKeyFromObject(want), live); err != nil {
			return fmt.Errorf("read ClusterRoleBinding %s: %w", want.Name, err)
		}
		if _, ours := serviceOf(live); !ours {
			return problem.New(problem.NameConflict, "ClusterRoleBinding %s exists and does not belong to this service, so it is left alone; delete it", want.Name)
		}
		if err := b.delete(ctx, live); err != nil {
			return err
		}
		err = b.client.Create(ctx, want)
	}
	switch {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		return problem.New(problem.ChildRejected, "the API server refused to write ClusterRoleBinding %s: %.1500s", want.Name, err)
	case err != nil:
		return fmt.Errorf("create ClusterRoleBinding %s: %w", want.Name, err)
	}
	log.FromContext(ctx).Info("Created a ClusterRoleBinding", "binding", want.Name)
	b.cache.AwaitWrite(ctx, want)
	return nil
}

func (b *Bindings) delete(ctx context.Context, bindings ...*rbacv1.ClusterRoleBinding) error {
	for _, live := range bindings {
		err := b.client.Delete(ctx, live.DeepCopy(), client.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete ClusterRoleBinding %s: %w", live.Name, err)
		}
		log.FromContext(ctx).Info("Deleted a ClusterRoleBinding", "binding", live.Name)
		b.cache.AwaitChange(ctx, live)
	}
	return nil
}
