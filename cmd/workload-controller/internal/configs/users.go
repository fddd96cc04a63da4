package configs

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// UsersIndex finds the services that use a config, by its namespace/name.
const UsersIndex = "config"

// Used returns the function behind UsersIndex.
func Used(systemNamespace string) client.IndexerFunc {
	return func(service client.Object) []string {
		var keys []string
		for _, key := range usedBy(service, systemNamespace) {
			keys = append(keys, key.String())
		}
		return keys
	}
}

// usedBy lists the configs that a service was last merged with. A name in baseRefs that has not been
// merged yet counts in both places where it may be found. The service need not decode.
func usedBy(service client.Object, systemNamespace string) []client.ObjectKey {
	content := service.(*unstructured.Unstructured).Object
	keys := references(content, "status", "appliedConfigs")
	for _, ref := range references(content, "spec", "baseRefs") {
		if !slices.ContainsFunc(keys, func(applied client.ObjectKey) bool { return applied.Name == ref.Name }) {
			keys = append(keys, client.ObjectKey{Namespace: service.GetNamespace(), Name: ref.Name}, client.ObjectKey{Namespace: systemNamespace, Name: ref.Name})
		}
	}
	return keys
}

func references(content map[string]any, path ...string) []client.ObjectKey {
	const most = 256
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	list, _ := value.([]any)
	var keys []client.ObjectKey
	for _, item := range list[:min(len(list), most)] {
		ref, _ := item.(map[string]any)
		namespace, _ := ref["namespace"].(string)
		if name, _ := ref["name"].(string); name != "" {
			keys = append(keys, client.ObjectKey{Namespace: namespace, Name: name})
		}
	}
	return keys
}
