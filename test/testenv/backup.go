package testenv

import (
	"slices"

	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/test/fixture"
)

var (
	serviceKinds = []fixture.Kind{fixture.LLMInferenceService, fixture.InferenceService}
	childKinds   = []fixture.Kind{
		fixture.Secret, fixture.ServiceAccount, fixture.Role, fixture.RoleBinding, fixture.Service, fixture.Deployment, fixture.LeaderWorkerSet,
		fixture.HorizontalPodAutoscaler, fixture.ScaledObject, fixture.OpenTelemetryCollector, fixture.ControllerRevision, fixture.PodDisruptionBudget,
		fixture.InferencePool, fixture.InferencePoolV1Alpha2, fixture.HTTPRoute, fixture.Ingress,
	}
)

// Backup holds a namespace's services and their children, as they were stored.
type Backup struct{ Services, Children []*unstructured.Unstructured }

// Backup saves a namespace's services, and all that they own.
func (e *Env) Backup(namespace string) Backup {
	ginkgo.GinkgoHelper()
	children := slices.DeleteFunc(e.listInstalled(namespace, childKinds), func(obj *unstructured.Unstructured) bool {
		owner := metav1.GetControllerOf(obj)
		return owner == nil || (&metav1.TypeMeta{APIVersion: owner.APIVersion}).GroupVersionKind().Group != api.Group
	})
	return Backup{Services: e.listInstalled(namespace, serviceKinds), Children: children}
}

func (e *Env) listInstalled(namespace string, kinds []fixture.Kind) (objects []*unstructured.Unstructured) {
	ginkgo.GinkgoHelper()
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(kind.APIVersion)
		list.SetKind(kind.Name + "List")
		must(ignoreAbsent(e.Client.List(e.ctx, list, client.InNamespace(namespace))))
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects
}

// Lose deletes saved objects and waits until they are gone. Their finalizers are dropped, so the
// controllers need not be running.
func (e *Env) Lose(objects ...*unstructured.Unstructured) {
	ginkgo.GinkgoHelper()
	for _, obj := range objects {
		live := e.reference(obj)
		must(ignoreAbsent(e.Client.Delete(e.ctx, live)))
		must(ignoreAbsent(e.Client.Patch(e.ctx, live, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"finalizers":null}}`)))))
		e.AwaitGone(live)
	}
}

// Restore creates saved objects as Velero does, in order, and skips those that exist.
func (e *Env) Restore(objects ...*unstructured.Unstructured) {
	ginkgo.GinkgoHelper()
	for _, obj := range objects {
		must(client.IgnoreAlreadyExists(e.Client.Create(e.ctx, Restorable(obj))))
	}
}

// Restorable returns a saved object without its identity, owners, status and allocated addresses.
func Restorable(saved *unstructured.Unstructured) *unstructured.Unstructured {
	obj := saved.DeepCopy()
	delete(obj.Object, "metadata")
	delete(obj.Object, "status")
	obj.SetNamespace(saved.GetNamespace())
	obj.SetName(saved.GetName())
	obj.SetLabels(saved.GetLabels())
	obj.SetAnnotations(saved.GetAnnotations())
	if spec, ok := obj.Object["spec"].(map[string]any); ok && obj.GetKind() == "Service" && spec["clusterIP"] != "None" {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	return obj
}
