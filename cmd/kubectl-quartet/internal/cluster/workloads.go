package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/llm"
)

// The built-in kinds that commands watch.
var (
	PodKind        = corev1.SchemeGroupVersion.WithKind("Pod")
	DeploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
)

// Workload is a Deployment or a LeaderWorkerSet. The replicas of the latter are groups of pods.
type Workload struct {
	client.Object
	Health        health.Workload
	Wanted, Ready int32
	// GPUs is how many the wanted replicas ask for.
	GPUs     int64
	selector labels.Selector
}

// String is KIND NAME.
func (w Workload) String() string { return w.Health.Kind + " " + w.GetName() }

// Has reports whether a pod is one of the workload's.
func (w Workload) Has(pod *corev1.Pod) bool { return w.selector.Matches(labels.Set(pod.Labels)) }

func deployment(d *appsv1.Deployment) Workload {
	replicas := health.Independent
	if d.Spec.Template.Labels[llm.LabelComponent] == llm.ComponentScheduler {
		// Its standbys never become ready, so they pass the progress deadline although nothing is wrong.
		replicas = health.Elected
	}
	w := Workload{Object: d, Health: health.Deployment(d, replicas), Wanted: ptr.Deref(d.Spec.Replicas, 1), Ready: d.Status.ReadyReplicas}
	// The API server has validated the selector.
	w.selector, _ = metav1.LabelSelectorAsSelector(d.Spec.Selector)
	w.GPUs = int64(w.Wanted) * GPUs(&d.Spec.Template.Spec)
	return w
}

func leaderWorkerSet(set *lwsv1.LeaderWorkerSet) Workload {
	w := Workload{Object: set, Health: health.LeaderWorkerSet(set, nil, nil), Wanted: ptr.Deref(set.Spec.Replicas, 1), Ready: set.Status.ReadyReplicas}
	group := set.Spec.LeaderWorkerTemplate
	leader, workers := podspec.Serving(set), int64(ptr.Deref(group.Size, 1)-1)
	w.GPUs = int64(w.Wanted) * (GPUs(&leader.Spec) + workers*GPUs(&group.WorkerTemplate.Spec))
	w.selector = labels.SelectorFromSet(labels.Set{lwsv1.SetNameLabelKey: set.Name})
	return w
}

// Templates returns the pod templates of a workload, and none for any other object.
func Templates(obj client.Object) []*corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return []*corev1.PodTemplateSpec{&obj.Spec.Template}
	case *lwsv1.LeaderWorkerSet:
		return slices.Compact([]*corev1.PodTemplateSpec{podspec.Serving(obj), &obj.Spec.LeaderWorkerTemplate.WorkerTemplate})
	}
	return nil
}

// selector matches the pods and workloads of one service, or of all the kind's if the name is empty.
func (k *Kind) selector(name string) client.ListOption {
	if name == "" && len(k.common) == 0 {
		return client.HasLabels{k.nameLabel}
	}
	set := client.MatchingLabels{}
	if name != "" {
		set[k.nameLabel] = name
	}
	maps.Copy(set, k.common)
	return set
}

// Deployments names those of the kind's services in a namespace, or in all if it is empty.
func (k *Kind) Deployments(namespace string) Watched {
	return Watched{DeploymentKind, []client.ListOption{client.InNamespace(namespace), k.selector("")}}
}

// Workloads lists those of every service in a namespace, or in all if it is empty, by the service's UID.
func (c *Cluster) Workloads(ctx context.Context, namespace string) (map[types.UID][]Workload, error) {
	all := map[types.UID][]Workload{}
	for _, kind := range Kinds {
		if err := c.addWorkloads(ctx, all, kind, client.InNamespace(namespace), kind.selector("")); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// WorkloadsOf lists one service's.
func (c *Cluster) WorkloadsOf(ctx context.Context, s *Service) ([]Workload, error) {
	all := map[types.UID][]Workload{}
	err := c.addWorkloads(ctx, all, s.Kind, s.Children()...)
	return all[s.GetUID()], err
}

func (c *Cluster) addWorkloads(ctx context.Context, all map[types.UID][]Workload, kind *Kind, opts ...client.ListOption) error {
	add := func(w Workload) {
		if owner := metav1.GetControllerOf(w); owner != nil {
			all[owner.UID] = append(all[owner.UID], w)
		}
	}
	var sets lwsv1.LeaderWorkerSetList
	if kind == LLM {
		// A tenant's role may well leave out a kind that none of their services uses.
		if err := c.List(ctx, &sets, opts...); err != nil && !Absent(err) && !apierrors.IsForbidden(err) {
			return fmt.Errorf("list LeaderWorkerSets: %w", err)
		}
	}
	for i := range sets.Items {
		add(leaderWorkerSet(&sets.Items[i]))
	}
	var deployments appsv1.DeploymentList
	if err := c.List(ctx, &deployments, opts...); err != nil {
		return fmt.Errorf("list Deployments: %w", err)
	}
	for i := range deployments.Items {
		add(deployment(&deployments.Items[i]))
	}
	return nil
}

// Children selects the service's pods and workloads.
func (s *Service) Children() []client.ListOption {
	return []client.ListOption{client.InNamespace(s.GetNamespace()), s.Kind.selector(s.GetName())}
}

// Watched names all that shows how a service stands.
func (s *Service) Watched() []Watched {
	itself := []client.ListOption{client.InNamespace(s.GetNamespace()), client.MatchingFields{"metadata.name": s.GetName()}}
	return []Watched{{s.Kind.GroupVersionKind, itself}, {DeploymentKind, s.Children()}, {PodKind, s.Children()}}
}

// Pods lists a service's pods, the newest first.
func (c *Cluster) Pods(ctx context.Context, s *Service) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, s.Children()...); err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", s, err)
	}
	slices.SortStableFunc(pods.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return pods.Items, nil
}

// IsHelper reports whether a pod or a workload only holds requests while the model sleeps, or pulls an image ahead of a rollout.
func IsHelper(obj metav1.Object) bool {
	set := labels.Set(obj.GetLabels())
	return set.Has(activation.Label) || set.Has(rolling.PullLabel)
}

// RunsModel reports whether a pod or a workload holds the model, rather than something in front of it.
func RunsModel(obj metav1.Object) bool {
	set := obj.GetLabels()
	if IsHelper(obj) {
		return false
	}
	if set[llm.LabelPartOf] == llm.PartOf {
		return llm.WorkloadChildren.Matches(labels.Set(set))
	}
	return set["component"] == "predictor"
}

// Replicas counts those of the model. One that spans several pods counts once.
func Replicas(workloads []Workload) (ready, wanted int32) {
	for _, w := range workloads {
		// The worker nodes of an InferenceService are a Deployment of their own.
		if RunsModel(w) && !strings.HasSuffix(w.GetName(), "-predictor-worker") {
			ready, wanted = ready+w.Ready, wanted+w.Wanted
		}
	}
	return ready, wanted
}

// IsReady reports whether a pod takes requests.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && health.PodReady(pod)
}

// IsGPU reports whether an extended resource counts accelerators, whole or in parts.
func IsGPU(resource corev1.ResourceName) bool {
	_, name, _ := strings.Cut(string(resource), "/")
	return slices.Contains([]string{"gpu", "gpu.shared", "i915", "xe", "gaudi", "tpu", "neuron", "neurondevice"}, name) || strings.HasPrefix(name, "mig-")
}

// GPUs counts those that one pod asks for. An extended resource always has a limit.
func GPUs(pod *corev1.PodSpec) (count int64) {
	for name, amount := range resourcehelper.PodLimits(&corev1.Pod{Spec: *pod}, resourcehelper.PodResourcesOptions{}) {
		if IsGPU(name) {
			count += amount.Value()
		}
	}
	return count
}

// GPUsHeld counts those that nodes have given to some pods.
func GPUsHeld(pods []corev1.Pod) (count int64) {
	for i := range pods {
		if pod := &pods[i]; pod.Spec.NodeName != "" && !health.PodEnded(pod) {
			count += GPUs(&pod.Spec)
		}
	}
	return count
}
