package plan

import (
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
)

const (
	// handoverAnnotation is on a Deployment while a handover lasts.
	handoverAnnotation = names.Prefix + "handover"
	hashLabel          = appsv1.DefaultDeploymentUniqueLabelKey

	// drain is how long gateways get to learn that the old pods are out of the Service.
	drain = pods.DrainSeconds * time.Second
	// roomWait lets a cluster autoscaler add nodes for the second set of pods.
	roomWait = 5 * time.Minute
	// holdSeconds, as minReadySeconds, keeps new pods from counting as available, and so keeps the
	// Deployment controller from ending the old ones.
	holdSeconds = 24 * 60 * 60
)

// A handover replaces pods that cannot share a Service with their successors, without losing a request.
// They have other ports, or they have no preStop hook and so stop listening while gateways still
// send to them, as do KServe's and those of the first release. So a full set of new pods starts beside them, the
// Service then selects those alone, and only after that may the old ones end.
type handover struct {
	// From holds the template hashes of the old pods, and Template a hash of their pinned template.
	From     []string `json:"from"`
	Template string   `json:"template,omitempty"`
	// Skipped holds the hashes of new pods that a further edit has made obsolete, and Edited is when.
	Skipped []string  `json:"skipped,omitempty"`
	Edited  time.Time `json:"edited,omitzero"`
	// Ports are the Service's for the old pods, if the new ones need others.
	Ports []corev1.ServicePort `json:"ports,omitempty"`
	Began time.Time            `json:"began"`
	// Switched is when the Service was seen to select the new pods alone.
	Switched time.Time `json:"switched,omitzero"`
}

// serving is what runs of one component. Its Deployment and Service may be nil.
type serving struct {
	deployment *appsv1.Deployment
	service    *corev1.Service
	pods       []corev1.Pod
}

func (l Live) serving(name string) serving {
	return serving{l.Deployment(name), children.Get[corev1.Service](l.Children, name), l.PodsOf(name)}
}

// handingOver reports whether handOver may change the Service.
func (s serving) handingOver() bool {
	return s.deployment != nil && (pin.Inherited(s.deployment) || s.deployment.Annotations[handoverAnnotation] != "")
}

// needsHandover reports whether writing a Deployment and its Service would begin a rollout that loses requests.
func (s serving) needsHandover(want *appsv1.Deployment, service *corev1.Service) bool {
	live := s.deployment
	if live == nil || live.Annotations[handoverAnnotation] != "" || !Restarts(live, want) {
		return false
	}
	return (!pods.Drains(&live.Spec.Template.Spec) && pods.Drains(&want.Spec.Template.Spec)) || (!pin.Inherited(live) && s.movesPorts(service))
}

func (s serving) movesPorts(want *corev1.Service) bool {
	return s.service != nil && !keepsPorts(s.service.Spec.Ports, want.Spec.Ports)
}

func templateHash(d *appsv1.Deployment) string {
	record, _ := pinrecord.Load(d.Annotations)
	return record.Stored
}

// handOver adapts a Deployment and its Service while a handover lasts. It begins one if it is told to.
func (s serving) handOver(want *appsv1.Deployment, service *corev1.Service, replacing bool, now time.Time) {
	live := s.deployment
	// An activator that is in the path drains the pods itself.
	if live == nil || !surges(want.Spec.Strategy) || (s.service != nil && s.service.Spec.Selector[activation.Label] != "") {
		return
	}
	all := slices.DeleteFunc(slices.Clone(s.pods), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	var h handover
	if replacing {
		h = handover{From: hashesOf(all), Template: templateHash(live), Began: now}
	} else if json.Unmarshal([]byte(live.Annotations[handoverAnnotation]), &h) != nil {
		return
	}
	old, fresh := withHash(all, h.From)
	// Such pods end at once, unless the API server stored the same template for that edit.
	if now.Sub(h.Edited) < drain {
		_, fresh = withHash(fresh, h.Skipped)
	}
	if !replacing && Restarts(live, want) && live.Spec.MinReadySeconds == holdSeconds {
		// Kubernetes ends the new pods first, since they are not available, so the requests return to the old ones.
		h.Skipped, h.Edited, fresh = hashesOf(fresh), now, nil
	}
	ready := health.ReadyPods(fresh)
	// After another edit, a Service that selected one template's pods would be left with none.
	edited := ready > 0 && (len(hashesOf(fresh)) > 1 || Restarts(live, want))
	undone := h.Template != "" && h.Template == templateHash(want)
	// An ordinary rolling update needs less room, but only if it can begin.
	replicas := ptr.Deref(live.Spec.Replicas, 1)
	cramped := lacksRoom(live, fresh) && (health.MaxUnavailable(want.Spec.Strategy, replicas) > 0 || (ready > 0 && now.Sub(h.Began) > roomWait))
	if h.Ports == nil && s.movesPorts(service) {
		h.Ports = s.service.Spec.Ports
	}
	// Old pods that are still starting may be ready first, and would refuse requests to the new ports. They may also have
	// what the new pods wait for, so they go as the strategy allows if any pod has a problem, or if it allows all to go.
	mayGo := health.MaxUnavailable(want.Spec.Strategy, replicas)
	yields := mayGo >= replicas || (mayGo > 0 && health.Pods(all) != nil)
	racing := h.Ports != nil && len(old) > 0 && ready+live.Status.ReadyReplicas == 0 && !yields
	if (health.ReadyPods(old) == 0 && !racing) || edited || undone || cramped {
		return
	}

	if ready == 0 || ready < replicas {
		h.Switched = time.Time{}
		if h.Ports != nil {
			service.Spec.Ports = slices.Clone(h.Ports)
		}
		if h.Ports != nil && len(h.From) == 1 {
			service.Spec.Selector[hashLabel] = h.From[0]
		}
	} else {
		service.Spec.Selector[hashLabel] = fresh[0].Labels[hashLabel]
		if h.Switched.IsZero() && s.service != nil && s.service.Spec.Selector[hashLabel] == service.Spec.Selector[hashLabel] {
			h.Switched = now
		}
	}
	h.apply(want, now)
}

func (h handover) apply(want *appsv1.Deployment, now time.Time) {
	record, _ := json.Marshal(h) // Strings and times of our own always encode.
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, handoverAnnotation, string(record))
	want.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("100%")), MaxUnavailable: new(intstr.FromInt32(0))}
	if h.Switched.IsZero() || now.Sub(h.Switched) < drain {
		keepOldPods(want)
	}
}

func keepOldPods(want *appsv1.Deployment) {
	// The API server wants a deadline that is longer.
	want.Spec.MinReadySeconds, want.Spec.ProgressDeadlineSeconds = holdSeconds, new(int32(holdSeconds+1))
}

// keepOldWorkers leaves a head of another generation its workers for as long as it serves. The new
// workers are ready long before their own head is.
func (s serving) keepOldWorkers(worker *appsv1.Deployment) {
	old := slices.DeleteFunc(slices.Clone(s.pods), func(head corev1.Pod) bool {
		return head.DeletionTimestamp != nil || head.Labels[isvc.GenerationLabel] == worker.Spec.Template.Labels[isvc.GenerationLabel]
	})
	if health.ReadyPods(old) > 0 && surges(worker.Spec.Strategy) {
		keepOldPods(worker)
	}
}

// surges is false where the tenant has ruled extra pods out.
func surges(strategy appsv1.DeploymentStrategy) bool {
	if rolling := strategy.RollingUpdate; rolling != nil && rolling.MaxSurge != nil {
		return health.Scaled(rolling.MaxSurge, 1, true) > 0
	}
	return strategy.Type != appsv1.RecreateDeploymentStrategyType
}

func lacksRoom(d *appsv1.Deployment, pods []corev1.Pod) bool {
	failure := health.DeploymentProblem(d, pods)
	return failure != nil && reasons.LacksRoom(failure.Reason)
}

// withHash divides pods into those that have one of some template hashes, and the others.
func withHash(pods []corev1.Pod, hashes []string) (with, others []corev1.Pod) {
	for _, pod := range pods {
		if slices.Contains(hashes, pod.Labels[hashLabel]) {
			with = append(with, pod)
		} else {
			others = append(others, pod)
		}
	}
	return with, others
}

func hashesOf(pods []corev1.Pod) []string {
	hashes := sets.New[string]()
	for _, pod := range pods {
		hashes.Insert(pod.Labels[hashLabel])
	}
	return sets.List(hashes)
}
