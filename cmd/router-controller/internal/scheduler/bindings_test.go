package scheduler

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/shared/llm"
)

func TestABindingBelongsToAServiceOnlyWithProof(t *testing.T) {
	ours := func(namespace, name string) *rbacv1.ClusterRoleBinding {
		return binding(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: "1"}}, "sa")
	}
	kserves := func(namespace, name string) *rbacv1.ClusterRoleBinding {
		b := ours(namespace, name)
		b.Name, b.Annotations = "a-b-c-epp-auth-rb", nil
		return b
	}
	for name, c := range map[string]struct {
		binding *rbacv1.ClusterRoleBinding
		edit    func(*rbacv1.ClusterRoleBinding)
		want    string
	}{
		"ours":                          {binding: ours("a-b", "c"), want: "a-b/c"},
		"ours, split elsewhere":         {binding: ours("a", "b-c"), want: "a/b-c"},
		"our name without a UID":        {binding: ours("a", "b"), edit: func(b *rbacv1.ClusterRoleBinding) { b.Annotations = nil }},
		"our name with another role":    {binding: ours("a", "b"), edit: func(b *rbacv1.ClusterRoleBinding) { b.RoleRef.Name = "view" }},
		"KServe's":                      {binding: kserves("a-b", "c"), want: "a-b/c"},
		"KServe's, split elsewhere":     {binding: kserves("a", "b-c"), want: "a/b-c"},
		"KServe's with the wrong label": {binding: kserves("a", "b-c"), edit: func(b *rbacv1.ClusterRoleBinding) { b.Labels[llm.LabelName] = "c" }},
		"KServe's with a second subject": {
			binding: kserves("a", "b-c"), edit: func(b *rbacv1.ClusterRoleBinding) { b.Subjects = append(b.Subjects, subjects("x", "y")...) },
		},
	} {
		if c.edit != nil {
			c.edit(c.binding)
		}
		var got string
		if service, ok := serviceOf(c.binding); ok {
			got = service.String()
		}
		equal(t, name, c.want, got)
	}
}
