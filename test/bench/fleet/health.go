package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/testenv"
)

type object = map[string]any

// ReportHealthy gives each child that has a status a healthy one, in one request. It goes kind by
// kind, so that in a large fleet each report reaches its service alone, as it would in a cluster.
func (f *Fleet) ReportHealthy(ctx context.Context, children []unstructured.Unstructured) {
	ginkgo.GinkgoHelper()
	children = slices.DeleteFunc(slices.Clone(children), func(child unstructured.Unstructured) bool { return healthy(&child) == nil })
	slices.SortStableFunc(children, func(a, b unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(b.GetKind(), a.GetKind()), cmp.Compare(a.GetAPIVersion(), b.GetAPIVersion()))
	})
	Each(len(children), Creators, func(i int) error {
		child := &children[i]
		patch, err := json.Marshal(object{"status": healthy(child)})
		if err != nil {
			return err
		}
		target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: child.GetNamespace(), Name: child.GetName()}}
		target.SetGroupVersionKind(child.GroupVersionKind())
		return f.env.Client.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch))
	})
}

// healthy returns nil for a kind whose status nobody reads.
func healthy(child *unstructured.Unstructured) object {
	condition := func(conditionType, reason string) object {
		return object{"type": conditionType, "status": "True", "reason": reason, "message": "", "lastTransitionTime": time.Now().UTC().Format(time.RFC3339)}
	}
	accepted := []object{condition("Accepted", "Accepted"), condition("ResolvedRefs", "ResolvedRefs")}
	for _, c := range accepted {
		c["observedGeneration"] = child.GetGeneration()
	}
	parents := []object{{
		"controllerName": "example.com/gateway", "conditions": accepted,
		"parentRef": object{"group": "gateway.networking.k8s.io", "kind": "Gateway", "namespace": testenv.SystemNamespace, "name": testenv.GatewayName},
	}}
	switch child.GetKind() {
	case "Deployment":
		return object{
			"observedGeneration": child.GetGeneration(), "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
			"conditions": []object{condition("Available", "MinimumReplicasAvailable"), condition("Progressing", "NewReplicaSetAvailable")},
		}
	case "HTTPRoute":
		refs, _, _ := unstructured.NestedSlice(child.Object, "spec", "parentRefs")
		parents[0]["parentRef"] = refs[0]
		return object{"parents": parents}
	case "InferencePool":
		if child.GroupVersionKind().Version == "v1alpha2" {
			return object{"parent": parents}
		}
		return object{"parents": parents}
	}
	return nil
}
