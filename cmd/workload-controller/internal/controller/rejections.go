package controller

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/workload"
	"github.com/quartet-serving/quartet/internal/enqueue"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/watch"
)

// rejections holds the events in which a StatefulSet says that it cannot make a pod. Neither it nor its
// LeaderWorkerSet puts that in a status, so nothing else tells of a quota.
type rejections struct{ *watch.Cache }

func watchRejections(watches *watch.Set) rejections {
	return rejections{watches.PrivateCache(watch.Kind{
		Object: &corev1.Event{},
		Fields: fields.SelectorFromSet(fields.Set{"involvedObject.kind": "StatefulSet", "reason": "FailedCreate"}),
	})}
}

func (r rejections) source(services *watch.Cache) source.Source {
	return r.Source(handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
		statefulSet := obj.(*corev1.Event).InvolvedObject.Name
		if !strings.Contains(statefulSet, "-kserve-mn") {
			return nil
		}
		// A shortened name cannot be turned back, so the namespace's services are tried.
		owns := func(service *unstructured.Unstructured) bool {
			return workload.HasStatefulSet(service.GetName(), statefulSet)
		}
		return enqueue.Services(ctx, services, owns, client.InNamespace(obj.GetNamespace()))
	}))
}

// of returns the events in the namespace of a service's LeaderWorkerSets. Most services have none.
func (r rejections) of(ctx context.Context, live children.Set) ([]corev1.Event, error) {
	sets := children.All[*lwsv1.LeaderWorkerSet](live)
	if len(sets) == 0 {
		return nil, nil
	}
	var events corev1.EventList
	if err := r.List(ctx, &events, client.InNamespace(sets[0].Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the events of namespace %s: %w", sets[0].Namespace, err)
	}
	return events.Items, nil
}
