package takeover

import (
	"cmp"
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/watch"
)

// planFinish is allowed after a failed check too, which is how a user accepts what it found.
func (t *Takeover) planFinish(ctx context.Context, plan *Plan) error {
	if !t.journal.has(Move, stepCRDs) {
		plan.block(OtherInProgress, "the takeover is not complete; resume it with kubectl quartet takeover, or go back with --undo")
		return nil
	}
	leftovers, err := t.kserve.permissions(ctx, t.Cluster)
	if leftovers = append(leftovers, t.kserve.Deployments...); len(leftovers) > 0 {
		var described []string
		for _, obj := range leftovers {
			described = append(described, obj.GetKind()+" "+obj.GetName())
		}
		plan.Steps = []*Step{{Name: "delete-kserve", Description: "Delete " + and(described), write: deleteAll(leftovers)}}
	}
	plan.Steps = append(plan.Steps, t.discardStep())
	return err
}

// permissions lists the RBAC objects that serve nothing but KServe's stopped controllers. Each comes before
// the one that it is found through, so a run that resumes finds the rest.
func (k *kserve) permissions(ctx context.Context, c client.Reader) (found []object, err error) {
	serviceAccounts, err := k.serviceAccounts(ctx, c)
	if err != nil {
		return nil, err
	}
	var bindings []object
	for _, kind := range []string{"ClusterRoleBinding", "RoleBinding"} {
		more, err := list(ctx, c, rbacv1.SchemeGroupVersion.WithKind(kind))
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, more...)
	}
	var own []object
	var roles []roleKey
	boundElsewhere := map[roleKey]bool{}
	for _, obj := range bindings {
		binding := decode[rbacv1.RoleBinding](obj)
		if onlyFor(binding, serviceAccounts) {
			own, roles = append(own, obj), append(roles, roleOf(binding))
		} else {
			boundElsewhere[roleOf(binding)] = true
		}
	}
	for i, key := range roles {
		role, err := get(ctx, c, key.kind, key.Namespace, key.Name)
		if err != nil {
			return nil, err
		}
		if len(role) > 0 && slices.Index(roles, key) == i && !boundElsewhere[key] && isKServesRole(role[0]) {
			found = append(found, role[0])
		}
	}
	return slices.Concat(found, own, serviceAccounts), nil
}

// serviceAccounts leaves out one that a Deployment which stays also uses.
func (k *kserve) serviceAccounts(ctx context.Context, c client.Reader) (serviceAccounts []object, err error) {
	var neighbours appsv1.DeploymentList
	if err := c.List(ctx, &neighbours, client.InNamespace(k.Namespace)); err != nil {
		return nil, err
	}
	for _, d := range k.Deployments {
		name := decode[appsv1.Deployment](d).Spec.Template.Spec.ServiceAccountName
		shared := slices.ContainsFunc(neighbours.Items, func(other appsv1.Deployment) bool {
			return other.Spec.Template.Spec.ServiceAccountName == name && !slices.Contains(namesOf(k.Deployments), other.Name)
		})
		if name != "" && name != "default" && !shared && !slices.Contains(namesOf(serviceAccounts), name) {
			serviceAccount := watch.Unstructured(corev1.SchemeGroupVersion.WithKind("ServiceAccount"))
			serviceAccount.SetNamespace(d.GetNamespace())
			serviceAccount.SetName(name)
			serviceAccounts = append(serviceAccounts, serviceAccount)
		}
	}
	return serviceAccounts, nil
}

func onlyFor(binding *rbacv1.RoleBinding, serviceAccounts []object) bool {
	return len(binding.Subjects) > 0 && !slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
		return subject.Kind != rbacv1.ServiceAccountKind || !slices.ContainsFunc(serviceAccounts, func(serviceAccount object) bool {
			return serviceAccount.GetName() == subject.Name && serviceAccount.GetNamespace() == cmp.Or(subject.Namespace, binding.Namespace)
		})
	})
}

type roleKey struct {
	kind schema.GroupVersionKind
	client.ObjectKey
}

func roleOf(binding *rbacv1.RoleBinding) roleKey {
	key := roleKey{rbacv1.SchemeGroupVersion.WithKind(binding.RoleRef.Kind), client.ObjectKey{Name: binding.RoleRef.Name}}
	if binding.RoleRef.Kind == "Role" {
		key.Namespace = binding.Namespace
	}
	return key
}

// isKServesRole keeps a role of Kubernetes' or of the user's, even if only KServe was bound to it.
func isKServesRole(role object) bool {
	return strings.HasPrefix(role.GetName(), "kserve-") || strings.HasPrefix(role.GetName(), "llmisvc-")
}
