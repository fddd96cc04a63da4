package rolling

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/pin"
)

// The roles of a group's templates in its pin.
const (
	LeaderRole = "leader"
	WorkerRole = "worker"
)

// GroupTemplates returns a LeaderWorkerSet's own templates, not copies.
func GroupTemplates(set *lwsv1.LeaderWorkerSet) pin.Templates {
	group := &set.Spec.LeaderWorkerTemplate
	templates := pin.Templates{WorkerRole: &group.WorkerTemplate}
	if group.LeaderTemplate != nil {
		templates[LeaderRole] = group.LeaderTemplate
	}
	return templates
}

// Replicas returns how many replicas a Deployment or LeaderWorkerSet asks for.
func Replicas(obj client.Object) int32 { return replicasOf(wrap(obj)) }

// ReadyReplicas returns how many pods of a Deployment, or groups of a LeaderWorkerSet, are ready.
// They get requests even while minReadySeconds keeps them from being available. Pods may include other workloads'.
func ReadyReplicas(obj client.Object, pods []corev1.Pod) int32 {
	w := wrap(obj)
	_, ready := w.counts(podsOf(w, pods))
	return ready
}

// A workload is a Deployment or a LeaderWorkerSet. A replica is a pod of the first, or a group of the second.
type workload interface {
	metav1.Object
	object() client.Object
	kind() string
	selector() map[string]string
	templates() pin.Templates
	setTemplates(pin.Templates)
	// size is the number of pods in a replica.
	size() int32
	replicaField() **int32
	// counts returns how many replicas the status shows, and how many of them are ready.
	counts(pods []corev1.Pod) (total, ready int32)
	health(pods []corev1.Pod, rejections []corev1.Event) health.Workload
	// maxUnavailable is how many of so many replicas the strategy lets go before their successors are ready.
	maxUnavailable(replicas int32) int32
	// allowUnavailable sets a strategy that surges if n is zero, and otherwise replaces n replicas in place.
	allowUnavailable(n int32)
	copyStrategy(from workload)
}

// wrap returns nil for any other object.
func wrap(obj client.Object) workload {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return deployment{obj}
	case *lwsv1.LeaderWorkerSet:
		return groupSet{obj}
	}
	return nil
}

func replicasOf(w workload) int32 { return ptr.Deref(*w.replicaField(), 1) }

func describe(w workload) string { return w.kind() + " " + w.GetName() }

func podsOf(w workload, all []corev1.Pod) (pods []corev1.Pod) {
	selector := labels.SelectorFromValidatedSet(w.selector())
	for _, pod := range all {
		if selector.Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

type deployment struct{ *appsv1.Deployment }

func (d deployment) object() client.Object       { return d.Deployment }
func (d deployment) kind() string                { return "Deployment" }
func (d deployment) selector() map[string]string { return d.Spec.Selector.MatchLabels }
func (d deployment) templates() pin.Templates    { return pin.DeploymentTemplates(d.Deployment) }
func (d deployment) size() int32                 { return 1 }
func (d deployment) replicaField() **int32       { return &d.Spec.Replicas }

func (d deployment) setTemplates(templates pin.Templates) {
	d.Spec.Template = *ptr.To(ptr.Deref(templates[""], corev1.PodTemplateSpec{})).DeepCopy()
}

func (d deployment) counts([]corev1.Pod) (total, ready int32) {
	return d.Status.Replicas, max(d.Status.ReadyReplicas, d.Status.AvailableReplicas)
}

func (d deployment) health(pods []corev1.Pod, _ []corev1.Event) health.Workload {
	return health.Deployment(d.Deployment, health.Independent, pods...)
}

func (d deployment) maxUnavailable(replicas int32) int32 {
	return health.MaxUnavailable(d.Spec.Strategy, replicas)
}

func (d deployment) allowUnavailable(n int32) {
	surge := health.DefaultRollingShare
	if n > 0 {
		surge = intstr.FromInt32(0)
	}
	d.Spec.Strategy = appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &surge, MaxUnavailable: new(intstr.FromInt32(n))},
	}
}

// allowShare is allowUnavailable for a Deployment that an autoscaler may shrink to n replicas or fewer, which would then
// all go at once. A percentage shrinks with them. Without the surge, Kubernetes would round it up to one pod.
func (d deployment) allowShare(n, replicas int32) {
	share := intstr.FromString(fmt.Sprintf("%d%%", (100*int64(n)+int64(replicas)-1)/int64(replicas)))
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: &share}
}

func (d deployment) copyStrategy(from workload) {
	d.Spec.Strategy = *from.(deployment).Spec.Strategy.DeepCopy()
}

type groupSet struct{ *lwsv1.LeaderWorkerSet }

func (s groupSet) object() client.Object    { return s.LeaderWorkerSet }
func (s groupSet) kind() string             { return "LeaderWorkerSet" }
func (s groupSet) templates() pin.Templates { return GroupTemplates(s.LeaderWorkerSet) }
func (s groupSet) size() int32              { return ptr.Deref(s.Spec.LeaderWorkerTemplate.Size, 1) }
func (s groupSet) replicaField() **int32    { return &s.Spec.Replicas }

func (s groupSet) counts(pods []corev1.Pod) (total, ready int32) {
	return s.Status.Replicas, health.ReadyGroups(s.LeaderWorkerSet, pods)
}

func (s groupSet) selector() map[string]string {
	return map[string]string{lwsv1.SetNameLabelKey: s.Name}
}

func (s groupSet) setTemplates(templates pin.Templates) {
	group := &s.Spec.LeaderWorkerTemplate
	group.LeaderTemplate = templates[LeaderRole].DeepCopy()
	group.WorkerTemplate = *ptr.To(ptr.Deref(templates[WorkerRole], corev1.PodTemplateSpec{})).DeepCopy()
}

func (s groupSet) health(pods []corev1.Pod, rejections []corev1.Event) health.Workload {
	return health.LeaderWorkerSet(s.LeaderWorkerSet, pods, rejections)
}

func (s groupSet) rolling() *lwsv1.RollingUpdateConfiguration {
	return cmp.Or(s.Spec.RolloutStrategy.RollingUpdateConfiguration, &lwsv1.RollingUpdateConfiguration{MaxUnavailable: intstr.FromInt32(1)})
}

func (s groupSet) maxUnavailable(replicas int32) int32 {
	return health.Scaled(&s.rolling().MaxUnavailable, replicas, false)
}

func (s groupSet) allowUnavailable(n int32) {
	rolling := s.rolling()
	rolling.MaxUnavailable, rolling.MaxSurge = intstr.FromInt32(n), intstr.FromInt32(max(1-n, 0))
	s.Spec.RolloutStrategy.RollingUpdateConfiguration = rolling
}

func (s groupSet) copyStrategy(from workload) {
	s.Spec.RolloutStrategy.RollingUpdateConfiguration = from.(groupSet).rolling().DeepCopy()
}
