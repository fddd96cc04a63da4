package llm

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/diagnose"
	"github.com/quartet-serving/quartet/shared/watch"
)

// WatchConfigs declares what Resolve and config.Loader read, and returns the cache of configs.
func WatchConfigs(watches *watch.Set) *watch.Cache {
	watches.Named(watch.Kind{Object: &corev1.ConfigMap{}, System: true})
	edited := func(old, updated client.Object) bool {
		return podinputs.ConfigVersion(old) != podinputs.ConfigVersion(updated)
	}
	return watches.Cache(watch.Kind{Object: watch.Unstructured(v1alpha2.ConfigKind), System: true, Matters: edited})
}

// GetService returns the stored service, or nil if it is gone. Services are cached undecoded, since
// one that does not decode would stop a typed cache for every tenant.
//
// Deprecated: Call Get on the cache.
func GetService(ctx context.Context, services *watch.Cache, key client.ObjectKey) (*unstructured.Unstructured, error) {
	stored := watch.Unstructured(v1alpha2.ServiceKind)
	if err := services.Get(ctx, key, stored); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read LLMInferenceService %s: %w", key, err)
	}
	return stored, nil
}

const serviceIndex = "service"

func serviceOf(pod client.Object) string {
	return cmp.Or(pod.GetLabels()[LabelService], pod.GetLabels()[LabelName])
}

// WatchPods caches the pods that a selector matches, and returns a source that enqueues a pod's service
// when its address or its failure changes. Readiness reaches the service through the workload's status, except for a group's leader.
func WatchPods(watches *watch.Set, selector labels.Selector) source.Source {
	pods := watches.Cache(watch.Kind{
		Object: &corev1.Pod{}, Selector: selector, Transform: diagnose.SlimPod,
		Indexes: map[string]client.IndexerFunc{serviceIndex: func(pod client.Object) []string { return []string{serviceOf(pod)} }},
	})
	toService := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []reconcile.Request {
		if name := serviceOf(pod); name != "" {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
		}
		return nil
	})
	return pods.Source(toService, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, pod := e.ObjectOld.(*corev1.Pod), e.ObjectNew.(*corev1.Pod)
		// A LeaderWorkerSet's status need not change when one of its pods becomes ready. See health.ReadyGroups.
		groupChanged := pod.Labels[lwsv1.WorkerIndexLabelKey] != "" && health.PodReady(old) != health.PodReady(pod)
		return groupChanged || old.Status.PodIP != pod.Status.PodIP || len(old.Status.PodIPs) != len(pod.Status.PodIPs) || old.Status.Phase != pod.Status.Phase ||
			(old.DeletionTimestamp == nil) != (pod.DeletionTimestamp == nil) || deref(diagnose.Pod(old)) != deref(diagnose.Pod(pod))
	}})
}

// ListPods returns a service's pods from the cache that WatchPods declared. They are read-only.
func ListPods(ctx context.Context, watches *watch.Set, service client.Object) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := watches.List(ctx, &pods, client.InNamespace(service.GetNamespace()),
		client.MatchingFields{serviceIndex: service.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", client.ObjectKeyFromObject(service), err)
	}
	return pods.Items, nil
}
