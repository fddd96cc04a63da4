package rolling

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

// PullLabel is on a Deployment that only pulls an image, and on its pod. Neither runs the model.
const PullLabel = names.Prefix + "pull"

// maxPullers bounds the Deployments that one workload can ask for. A rollback covers a bad image among the rest.
const maxPullers = 16

// pull has every image of want that the old templates lack pulled near the old pods. It returns what to
// report until that is done, and then nil.
func (e *engine) pull(u *unit, old pin.Templates, near workload) (waits *problem.Problem) {
	if u.served() || e.Preview {
		return nil
	}
	known := sets.New[string]()
	for _, template := range old {
		for _, c := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
			known.Insert(c.Image)
		}
	}
	var pullers []client.Object
	templates := u.want.templates()
	for _, role := range slices.Sorted(maps.Keys(templates)) {
		pod := &templates[role].Spec
		for _, c := range slices.Concat(pod.Containers, pod.InitContainers) {
			if known.Has(c.Image) || len(pullers) == maxPullers {
				continue
			}
			known.Insert(c.Image)
			puller := e.puller(u, pod, c, near)
			pullers = append(pullers, puller)
			if p := e.pulling(u, deployment{puller}, c.Image); p != nil && (waits == nil || waits.Reason == reasons.RollingOut) {
				waits = p
			}
		}
	}
	// One that has finished stays while it is asked for, or it would be started again.
	e.addLast(pullers...)
	return waits
}

// addLast adds the objects that the plan does not have yet.
func (e *engine) addLast(objects ...client.Object) {
	for _, obj := range objects {
		if !slices.ContainsFunc(e.plan.Last, func(have client.Object) bool { return have.GetName() == obj.GetName() }) {
			e.plan.Last = append(e.plan.Last, obj)
		}
	}
}

// pulling returns nil once an image is on a node. A pull counts even if the container cannot start.
func (e *engine) pulling(u *unit, puller deployment, image string) *problem.Problem {
	underway := problem.Of(reasons.RollingOut, "Image %s is being pulled for %s, before any old pod is stopped", image, describe(u.want))
	live, scheduled := e.liveOf(puller), false
	if live == nil {
		return underway
	}
	for _, pod := range slices.DeleteFunc(podsOf(puller, e.Pods), terminating) {
		if p := health.Pod(&pod); p != nil && p.Reason == reasons.ImagePullFailed {
			return problem.Of(p.Reason, "%s keeps its old pods, because a node %s", describe(u.want), p.Message)
		}
		// A webhook may have added init containers with other images.
		own := puller.Spec.Template.Spec.InitContainers[0].Name
		if slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == own && pulled(c) }) {
			return nil
		}
		scheduled = scheduled || placed(pod)
	}
	began := live.GetCreationTimestamp().Time
	switch {
	case !scheduled && e.passed(began.Add(e.Settings.SurgeWait)):
		// A quota or a policy keeps even this pod out. A rollback covers a bad image then.
		return nil
	case e.passed(began.Add(e.deadline(u))):
		return problem.Of(reasons.ProgressDeadlineExceeded, "%s keeps its old pods, because image %s has not been pulled yet; see the pod of Deployment %s",
			describe(u.want), image, puller.Name)
	}
	return underway
}

func pulled(c corev1.ContainerStatus) bool {
	if c.ImageID != "" || c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil {
		return true
	}
	return c.State.Waiting != nil && slices.Contains([]string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}, c.State.Waiting.Reason)
}

// puller returns a Deployment, so that the controller needs no permission to create pods. Its pod has no
// accelerator, volume or token, and runs nothing of the image but `true`.
func (e *engine) puller(u *unit, model *corev1.PodSpec, of corev1.Container, near workload) *appsv1.Deployment {
	// A pod that has failed would outlast a rolling update, so whatever may fix the pull gives another Deployment.
	id := pinrecord.Digest([]byte(pin.HashInputs(u.want.GetName(), of.Image, of.ImagePullPolicy, u.record.Rollout,
		model.ServiceAccountName, model.ImagePullSecrets, model.NodeSelector, model.Affinity, TolerationsOf(model.DeepCopy()))))[:8]
	own := labels.Merge(e.Labels, labels.Set{PullLabel: id})
	small := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
	pull := corev1.Container{
		Name: of.Name, Image: of.Image, ImagePullPolicy: of.ImagePullPolicy, Command: []string{"true"},
		Resources:       corev1.ResourceRequirements{Requests: small, Limits: small},
		SecurityContext: podspec.Restricted(&corev1.PodSpec{}, nil, true),
	}
	done := *pull.DeepCopy()
	done.Name = "pulled-" + id
	model = model.DeepCopy()
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own}, Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{pull}, Containers: []corev1.Container{done},
		ServiceAccountName: model.ServiceAccountName, ImagePullSecrets: model.ImagePullSecrets, AutomountServiceAccountToken: new(false),
		NodeSelector: model.NodeSelector, Affinity: affinityNear(model, near), Tolerations: TolerationsOf(model),
		TerminationGracePeriodSeconds: new(int64(1)),
	}}
	pin.DefaultTemplate(&template)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: names.Child(u.want.GetName(), "-pull-"+id), Namespace: u.want.GetNamespace(), Labels: maps.Clone(own)},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: maps.Clone(own)}, Template: template},
	}
}

// affinityNear prefers the nodes of the old pods, since a new pod will take the place of one.
func affinityNear(model *corev1.PodSpec, near workload) *corev1.Affinity {
	affinity := &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: maps.Clone(near.selector())},
		}}},
	}}
	if model.Affinity != nil {
		affinity.NodeAffinity = model.Affinity.NodeAffinity
	}
	return affinity
}

// TolerationsOf adds those that the admission plugin ExtendedResourceToleration gives a pod with accelerators.
func TolerationsOf(model *corev1.PodSpec) []corev1.Toleration {
	tolerations := model.Tolerations
	for _, name := range slices.Sorted(maps.Keys(sum(pin.Templates{"": {Spec: *model}}, 1, requestsOf))) {
		if strings.Contains(string(name), "/") {
			tolerations = append(tolerations, corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	return tolerations
}
