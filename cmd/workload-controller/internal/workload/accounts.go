package workload

import (
	"cmp"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
)

func generatesServiceAccount(s side) bool {
	return s.ownServiceAccount() == "" && (s.multiNode || (!s.prefill && runningSidecar(s.Template) != nil))
}

func (r renderer) serviceAccountName(s side) string {
	if generatesServiceAccount(s) {
		return r.Service.Child(s.suffix)
	}
	return s.ownServiceAccount()
}

// serviceAccounts returns the ServiceAccount and the permissions that a workload's pinned template needs.
func (r renderer) serviceAccounts(w planned) []client.Object {
	meta := func(suffix string) metav1.ObjectMeta {
		m := llm.ChildMeta(r.Service, w.suffix+suffix, llm.ComponentWorkload)
		if w.multiNode {
			m.Labels = llm.BaseLabels(r.Service.Name)
		}
		return m
	}
	pod := &w.serving().Spec
	var objects []client.Object
	if serviceAccount := meta(""); pod.ServiceAccountName == serviceAccount.Name && w.ownServiceAccount() != serviceAccount.Name {
		objects = append(objects, children.Account(serviceAccount, r.DefaultServiceAccount))
	}
	if w.prefill || runningSidecar(pod) == nil {
		return objects
	}
	// The sidecar forwards only to members of the pool, so it must know them.
	read := []string{"get", "list", "watch"}
	role := &rbacv1.Role{ObjectMeta: meta("-role"), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: read},
		{APIGroups: []string{llm.PoolGroupV1alpha2, llm.PoolGroupV1}, Resources: []string{"inferencepools"}, Verbs: read},
	}}
	return append(objects, role, &rbacv1.RoleBinding{
		ObjectMeta: meta("-rb"),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: r.Service.Namespace, Name: cmp.Or(pod.ServiceAccountName, "default")}},
	})
}
