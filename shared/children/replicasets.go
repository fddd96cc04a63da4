package children

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// deleteAndHandOver deletes a child without its dependents. A Deployment's ReplicaSets go to the other Deployment
// with its selector. Kubernetes would adopt them too, but only after a while. If the service were stopped or deleted
// meanwhile, ReplicaSets with no owner would run their pods for good.
func (w *Writer) deleteAndHandOver(ctx context.Context, live Set, obj client.Object) error {
	heir, sets, err := w.inheritance(ctx, live, obj)
	if err != nil {
		return err
	}
	// References merge by UID, also when the adoption makes this one the controller's.
	for _, set := range sets {
		if err := w.patchOwner(ctx, set, fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment", "name": %q, "uid": %q}`, heir.Name, heir.UID)); err != nil {
			return err
		}
	}
	if len(sets) > 0 {
		if err := w.confirm(ctx, heir); err != nil {
			return err
		}
	}
	err = w.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	// Left to itself, the garbage collector removes this reference later. If the heir had been deleted by
	// then, it would have removed the heir's reference too, in place of deleting the ReplicaSet.
	for _, set := range sets {
		if err := w.patchOwner(ctx, set, fmt.Sprintf(`{"$patch": "delete", "uid": %q}`, obj.GetUID())); err != nil {
			return err
		}
	}
	return nil
}

// confirm fails if the heir has been deleted since the cache showed it.
func (w *Writer) confirm(ctx context.Context, heir *appsv1.Deployment) error {
	var now appsv1.Deployment
	if err := w.live.Get(ctx, client.ObjectKeyFromObject(heir), &now); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read Deployment %s: %w", heir.Name, err)
	}
	if now.UID != heir.UID || now.DeletionTimestamp != nil {
		return errStale
	}
	return nil
}

// inheritance returns the Deployment that has another's selector, and the ReplicaSets that it is to get.
func (w *Writer) inheritance(ctx context.Context, live Set, obj client.Object) (*appsv1.Deployment, []appsv1.ReplicaSet, error) {
	leaving, ok := obj.(*appsv1.Deployment)
	if !ok {
		return nil, nil, nil
	}
	selector, deployments := leaving.Spec.Selector.MatchLabels, All[*appsv1.Deployment](live)
	i := slices.IndexFunc(deployments, func(d *appsv1.Deployment) bool {
		return d.UID != leaving.UID && d.DeletionTimestamp == nil && maps.Equal(d.Spec.Selector.MatchLabels, selector)
	})
	if i < 0 {
		return nil, nil, nil
	}
	var sets appsv1.ReplicaSetList
	if err := w.live.List(ctx, &sets, client.InNamespace(leaving.Namespace), client.MatchingLabels(selector)); err != nil {
		return nil, nil, fmt.Errorf("list its ReplicaSets: %w", err)
	}
	return deployments[i], slices.DeleteFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return !metav1.IsControlledBy(&set, leaving) }), nil
}

func (w *Writer) patchOwner(ctx context.Context, set appsv1.ReplicaSet, reference string) error {
	patch := client.RawPatch(types.StrategicMergePatchType, []byte(`{"metadata": {"ownerReferences": [`+reference+`]}}`))
	if err := w.client.Patch(ctx, &set, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("change the owners of ReplicaSet %s: %w", set.Name, err)
	}
	return nil
}
