package controller

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/report"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/enqueue"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

const (
	// serviceIndex finds a service's pods.
	serviceIndex = "service"
	// runtimeIndex finds the services that a runtime matters to. Its keys are Kind/name for those that
	// use one, namedKey and a name for those whose spec names one, and waitingKey.
	runtimeIndex = "runtime"
	namedKey     = "named/"
	waitingKey   = "waiting"
)

func serviceKeys(pod client.Object) []string { return []string{pod.GetLabels()[isvc.NameLabel]} }

// initContainersChanged passes news of a download. All else about a pod reaches its service through
// the Deployment's status, or by polling during a rollout.
var initContainersChanged = predicate.Funcs{
	CreateFunc:  func(event.CreateEvent) bool { return false },
	DeleteFunc:  func(event.DeleteEvent) bool { return false },
	GenericFunc: func(event.GenericEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		old, wasPod := e.ObjectOld.(*corev1.Pod)
		pod, isPod := e.ObjectNew.(*corev1.Pod)
		return wasPod && isPod && pod.Labels[isvc.NameLabel] != "" &&
			!equality.Semantic.DeepEqual(old.Status.InitContainerStatuses, pod.Status.InitContainerStatuses)
	},
}

// failureChanged passes a pod that has begun or ceased to fail, or to lack room.
var failureChanged = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	DeleteFunc: func(event.DeleteEvent) bool { return true },
	UpdateFunc: func(e event.UpdateEvent) bool {
		cause := func(obj client.Object) (p problem.Problem, restarts int32) {
			if pod, ok := obj.(*corev1.Pod); ok {
				for _, c := range pod.Status.ContainerStatuses {
					restarts += c.RestartCount
				}
				p = ptr.Deref(health.Pod(pod), p)
			}
			return p, restarts
		}
		was, before := cause(e.ObjectOld)
		is, after := cause(e.ObjectNew)
		return was.Reason != is.Reason || before != after
	},
}

// toRollingService enqueues a pod's service only while its pods are being replaced, when a failure may
// call for room to be made, or for a rollback.
func toRollingService(services *watch.Cache) handler.MapFunc {
	return func(ctx context.Context, pod client.Object) []reconcile.Request {
		return slices.DeleteFunc(toService(ctx, pod), func(request reconcile.Request) bool {
			service := watch.Unstructured(v1beta1.InferenceServiceKind)
			if services.Get(ctx, request.NamespacedName, service) != nil {
				return true
			}
			conditions := statusof.Stored[report.Status](service).Conditions
			starting := service.GetGeneration() <= 1 && !status.IsTrue(conditions, status.Ready)
			return starting || status.IsTrue(conditions, history.Condition)
		})
	}
}

func toService(_ context.Context, obj client.Object) []reconcile.Request {
	pod, _ := obj.(*corev1.Pod)
	if pod == nil || pod.Labels[isvc.NameLabel] == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.Namespace, Name: pod.Labels[isvc.NameLabel]}}}
}

// edited passes what changes the meaning of a runtime. The first list is no
// news, since every service is reconciled at a start.
var edited = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return watch.SpecChanged(e.ObjectOld, e.ObjectNew) ||
			e.ObjectOld.GetAnnotations()[runtimes.ServerTypeAnnotation] != e.ObjectNew.GetAnnotations()[runtimes.ServerTypeAnnotation]
	},
}

// runtimeErrors are the reasons that a new or changed runtime may fix.
var runtimeErrors = []string{runtimes.NotRecognized, runtimes.Disabled, runtimes.NoneSupports, runtimes.Unusable, runtimes.NoWorker}

func runtimeKeys(obj client.Object) (keys []string) {
	service := obj.(*unstructured.Unstructured)
	s := statusof.Stored[report.Status](service)
	if s.ServingRuntimeName != "" {
		keys = append(keys, v1alpha1.ServingRuntimeKind.Kind+"/"+s.ServingRuntimeName)
	}
	if s.ClusterServingRuntimeName != "" {
		keys = append(keys, v1alpha1.ClusterServingRuntimeKind.Kind+"/"+s.ClusterServingRuntimeName)
	}
	keys = append(keys, strings.FieldsFunc(s.Annotations[report.OtherRuntimesKey], func(r rune) bool { return r == ',' })...)
	if name, _, _ := unstructured.NestedString(service.Object, "spec", "predictor", "model", "runtime"); name != "" {
		keys = append(keys, namedKey+name)
	}
	reason := ptr.Deref(status.Find(s.Conditions, status.Ready), api.Condition{}).Reason
	// A spec that never rendered has no runtime in its status, though the runtime's part may be the cause.
	unrendered := s.ModelStatus.TransitionStatus == v1beta1.InvalidSpec && s.ServingRuntimeName+s.ClusterServingRuntimeName == ""
	if slices.Contains(runtimeErrors, reason) || unrendered || status.IsTrue(s.Conditions, report.RuntimeWarning) || status.IsTrue(s.Conditions, report.InputMissing) {
		keys = append(keys, waitingKey)
	}
	return keys
}

// runtimeHandler enqueues a runtime's users and those that wait for one, and nobody else.
func runtimeHandler(services *watch.Cache) handler.EventHandler {
	add := func(ctx context.Context, queue watch.Queue, runtime client.Object, held bool, keys ...string) {
		follows := func(service *unstructured.Unstructured) bool {
			return held || !names.OptedOut(service) || !status.IsTrue(statusof.Stored[report.Status](service).Conditions, status.Ready)
		}
		for _, key := range append(keys, waitingKey, runtime.GetObjectKind().GroupVersionKind().Kind+"/"+runtime.GetName()) {
			for _, req := range enqueue.Services(ctx, services, follows, client.InNamespace(runtime.GetNamespace()), client.MatchingFields{runtimeIndex: key}) {
				queue.Add(req)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue watch.Queue) {
			if edited.Create(e) {
				// A namespace's runtime hides the cluster's of the same name.
				add(ctx, queue, e.Object, true, namedKey+e.Object.GetName())
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue watch.Queue) {
			if edited.Update(e) {
				add(ctx, queue, e.ObjectNew, false)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue watch.Queue) { add(ctx, queue, e.Object, true) },
	}
}
