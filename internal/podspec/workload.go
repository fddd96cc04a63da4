package podspec

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"
)

// Serving returns the template of the pods that take requests, which in a LeaderWorkerSet are the leaders.
// It is nil for an object that is not a workload.
func Serving(workload client.Object) *corev1.PodTemplateSpec {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return &w.Spec.Template
	case *lwsv1.LeaderWorkerSet:
		return cmp.Or(w.Spec.LeaderWorkerTemplate.LeaderTemplate, &w.Spec.LeaderWorkerTemplate.WorkerTemplate)
	}
	return nil
}

// Replicas returns the address of a workload's field, or nil for any other object.
func Replicas(workload client.Object) **int32 {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return &w.Spec.Replicas
	case *lwsv1.LeaderWorkerSet:
		return &w.Spec.Replicas
	}
	return nil
}
