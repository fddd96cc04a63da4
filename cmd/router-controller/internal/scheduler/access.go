package scheduler

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
)

// addAccess adds the ServiceAccount and its permissions. Tokenizer may be nil.
func (r *rendering) addAccess(picker, tokenizer *appsv1.Deployment) {
	generated := r.Service.Child(suffixServiceAccount)
	serviceAccount := cmp.Or(serviceAccountOf(&picker.Spec.Template.Spec), defaultServiceAccount)
	if serviceAccount == generated || (tokenizer != nil && serviceAccountOf(&tokenizer.Spec.Template.Spec) == generated) {
		r.Objects = append(r.Objects, r.keptServiceAccount())
	}
	leases := r.leases(picker)
	role := r.role(leases)
	r.Objects = append(r.Objects, role, &rbacv1.RoleBinding{
		ObjectMeta: r.meta(suffixRoleBinding),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
		Subjects:   subjects(r.Service.Namespace, r.boundServiceAccounts(serviceAccount)...),
	})
	for _, name := range leases {
		lease := &coordinationv1.Lease{ObjectMeta: r.meta("")}
		lease.Name = name
		r.Objects = append(r.Objects, lease)
	}

	switch {
	case reviewerOf(picker) == "":
	case serviceAccount != generated:
		r.warn("the scheduler runs under ServiceAccount %s, which Quartet does not bind to %s; %s", serviceAccount, authDelegator, metricsFix)
	case r.RolesOnly:
		r.warn("ServiceAccount %s is not bound to %s, since Quartet watches only some namespaces; %s", serviceAccount, authDelegator, metricsFix)
	}
}

// boundServiceAccounts include the old pickers', whose leader exits if it cannot renew its Lease.
func (r *rendering) boundServiceAccounts(wanted string) []string {
	bound := sets.New(wanted)
	if live := children.Get[rbacv1.RoleBinding](r.live, r.Service.Child(suffixRoleBinding)); live != nil && r.oldPickersMayRun() {
		for _, subject := range live.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == r.Service.Namespace {
				bound.Insert(subject.Name)
			}
		}
	}
	return sets.List(bound)
}

// reviewerOf returns the ServiceAccount with which a picker checks who reads its metrics, or "" if it does not check.
func reviewerOf(picker *appsv1.Deployment) string {
	pod := &picker.Spec.Template.Spec
	if on, given := commandLine(pod).Switch(metricsAuthFlag); given && !on {
		return ""
	}
	return cmp.Or(serviceAccountOf(pod), defaultServiceAccount)
}

const metricsFix = "to read the scheduler's metrics, make that binding yourself, or pass --" + metricsAuthFlag + "=false"

func (o *Observed) meta(suffix string) metav1.ObjectMeta {
	return llm.ChildMeta(o.Service, suffix, llm.ComponentScheduler)
}

func subjects(namespace string, serviceAccounts ...string) (all []rbacv1.Subject) {
	for _, name := range serviceAccounts {
		all = append(all, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name})
	}
	return all
}

// bookkeeping starts the annotations that describe one ServiceAccount, and would be wrong on another.
var bookkeeping = []string{names.Prefix, "kubectl.kubernetes.io/", "meta.helm.sh/", "argocd.argoproj.io/", "openshift.io/"}

// serviceAccount is the generated ServiceAccount. Annotations carry a cloud identity, so they are copied only
// from a ServiceAccount that the service names.
func (o *Observed) serviceAccount() *corev1.ServiceAccount {
	meta := o.meta(suffixServiceAccount)
	if o.modelServiceAccount != nil && o.modelServiceAccountName() != "" {
		for key, value := range o.modelServiceAccount.Annotations {
			if !slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
				metav1.SetMetaDataAnnotation(&meta, key, value)
			}
		}
	}
	return children.Account(meta, o.modelServiceAccount)
}

// keptServiceAccount leaves the ServiceAccount as it is if only a pinned template names it, or the one that it copies is missing.
func (r *rendering) keptServiceAccount() *corev1.ServiceAccount {
	name := r.Service.Child(suffixServiceAccount)
	live := children.Get[corev1.ServiceAccount](r.live, name)
	if live != nil && (r.serviceAccountUnknown || (r.pickerPod().ServiceAccountName != name && r.tokenizerPod().ServiceAccountName != name)) {
		return live
	}
	return r.serviceAccount()
}

func (o *Observed) role(leases []string) *rbacv1.Role {
	// A rule without names would cover every Lease.
	leases = sets.List(sets.New(leases...).Insert(o.defaultLeases()...))
	read := func(groups []string, resources ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: groups, Resources: resources, Verbs: []string{"get", "list", "watch"}}
	}
	return &rbacv1.Role{ObjectMeta: o.meta(suffixRole), Rules: []rbacv1.PolicyRule{
		read([]string{corev1.GroupName}, "pods"),
		read([]string{llm.PoolGroupV1, llm.PoolGroupV1alpha2}, "inferencepools", "inferenceobjectives", "inferencemodels"),
		read([]string{llm.PoolGroupV1alpha2}, "inferencemodelrewrites", "inferencepoolimports"),
		read([]string{"llm-d.ai"}, "inferenceobjectives", "inferencemodelrewrites"),
		read([]string{"discovery.k8s.io"}, "endpointslices"),
		// RBAC cannot limit create to a name, so the Leases are made for the picker.
		{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, ResourceNames: leases, Verbs: []string{"get", "update"}},
	}}
}
