package rolling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
)

// This file simulates what Kubernetes does with pods: ReplicaSets, a scheduler or a quota with some GPUs, and a kubelet.

const (
	gpu  corev1.ResourceName = "example.com/gpu"
	tick                     = 10 * time.Second

	// What a pod does follows from its image and its first argument.
	badImage = "absent"
	crashArg = "crash"
	hangArg  = "hang"
	// The API server rejects pods with these arguments.
	forbiddenArg = "forbidden"
	limitlessArg = "limitless"
)

type replicaSet struct {
	owner    types.UID
	hash     string
	template corev1.PodTemplateSpec
	replicas int32
	// index is the number of a LeaderWorkerSet's group.
	index int32
	// sizedFor is its owner's replicas when it was last scaled, and limit is those with the surge.
	sizedFor, limit int32
	pods            []*simPod
	// rejection is why it cannot create a pod, since rejectedAt.
	rejection  string
	rejectedAt metav1.Time
}

type simPod struct {
	corev1.Pod
	// placedFor counts the ticks since it was scheduled.
	placedFor int
	// busySince is when it began to fail its readiness probe, if it does.
	busySince time.Time
}

func (p *simPod) ready() bool { return health.ReadyPods([]corev1.Pod{p.Pod}) == 1 }

func (p *simPod) gpus() int64 {
	amount := p.Spec.Containers[0].Resources.Limits[gpu]
	return amount.Value()
}

func (r *replicaSet) count(match func(*simPod) bool) (n int32) {
	for _, pod := range r.pods {
		if pod.DeletionTimestamp == nil && match(pod) {
			n++
		}
	}
	return n
}

func (r *replicaSet) ready() int32 { return min(r.count((*simPod).ready), r.replicas) }

func anyPod(*simPod) bool { return true }

type cluster struct {
	now      time.Time
	gpus     int64
	children []client.Object
	sets     []*replicaSet
	leaders  map[types.UID]*leaders
	serial   int
	// quota says that a ResourceQuota limits the GPUs, and not the nodes.
	quota bool
	// banned is one more argument for which pods are rejected.
	banned string
	// events holds each StatefulSet's last failure to create a pod.
	events []corev1.Event
}

func (c *cluster) uid() types.UID {
	c.serial++
	return types.UID(fmt.Sprint(c.serial))
}

func (c *cluster) pods() (pods []corev1.Pod) {
	for _, set := range c.sets {
		for _, pod := range set.pods {
			pods = append(pods, *pod.DeepCopy())
		}
	}
	return pods
}

func (c *cluster) step() {
	c.now = c.now.Add(tick)
	c.collectGarbage()
	for _, child := range c.children {
		switch w := wrap(child).(type) {
		case deployment:
			c.roll(w)
		case groupSet:
			c.rollGroups(w)
		}
	}
	for _, set := range c.sets {
		c.scale(set)
		for _, pod := range set.pods {
			c.run(pod)
		}
	}
	for i, child := range c.children {
		if w := wrap(child.DeepCopyObject().(client.Object)); w != nil {
			c.setStatus(w)
			c.reportRejection(w)
			c.children[i] = w.object()
		}
	}
}

// collectGarbage takes a child that is being deleted for one that orphans its dependents.
func (c *cluster) collectGarbage() {
	for _, set := range c.sets {
		set.pods = slices.DeleteFunc(set.pods, func(p *simPod) bool { return p.DeletionTimestamp != nil && !p.DeletionTimestamp.After(c.now) })
		i := slices.IndexFunc(c.children, func(child client.Object) bool { return child.GetUID() == set.owner })
		if i >= 0 && c.children[i].GetDeletionTimestamp() != nil {
			set.owner = ""
		} else if i < 0 && set.owner != "" {
			set.replicas = 0
		}
	}
	c.children = slices.DeleteFunc(c.children, func(child client.Object) bool { return child.GetDeletionTimestamp() != nil })
}

func (c *cluster) scale(set *replicaSet) {
	rejection := ""
	for set.count(anyPod) < set.replicas {
		pod := &simPod{Pod: corev1.Pod{ObjectMeta: *set.template.ObjectMeta.DeepCopy(), Spec: set.template.Spec}}
		if rejection = c.admit(pod); rejection != "" {
			break
		}
		pod.UID, pod.CreationTimestamp = c.uid(), metav1.NewTime(c.now)
		set.pods = append(set.pods, pod)
	}
	if rejection != set.rejection {
		set.rejection, set.rejectedAt = rejection, metav1.NewTime(c.now)
	}
	for _, first := range []func(*simPod) bool{func(p *simPod) bool { return p.placedFor == 0 }, func(p *simPod) bool { return !p.ready() }, anyPod} {
		for _, pod := range set.pods {
			if set.count(anyPod) > set.replicas && pod.DeletionTimestamp == nil && first(pod) {
				pod.DeletionTimestamp = new(metav1.NewTime(c.now.Add(2 * tick)))
			}
		}
	}
}

// admit returns why the API server rejects a pod, or nothing.
func (c *cluster) admit(pod *simPod) string {
	switch args := pod.Spec.Containers[0].Args; {
	case slices.Contains(args, forbiddenArg), c.banned != "" && slices.Contains(args, c.banned):
		return `pods "p" is forbidden: violates PodSecurity`
	case slices.Contains(args, limitlessArg):
		return `pods "p" is forbidden: failed quota: team: must specify limits.cpu for: main`
	case c.quota && pod.gpus() > c.freeGPUs():
		return fmt.Sprintf(`pods "p" is forbidden: exceeded quota: team, requested: requests.%[1]s=%d, used: requests.%[1]s=%[3]d, limited: requests.%[1]s=%[3]d`,
			gpu, pod.gpus(), c.gpus)
	}
	return ""
}

func (c *cluster) freeGPUs() int64 {
	free := c.gpus
	for _, set := range c.sets {
		for _, pod := range set.pods {
			if pod.placedFor > 0 || c.quota {
				free -= pod.gpus()
			}
		}
	}
	return free
}

func (c *cluster) run(pod *simPod) {
	if pod.DeletionTimestamp != nil {
		return
	}
	if !c.quota && pod.placedFor == 0 && pod.gpus() > c.freeGPUs() {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: "0/1 nodes are available: 1 Insufficient " + string(gpu) + ".", LastTransitionTime: pod.CreationTimestamp,
		}}
		return
	}
	pod.placedFor++
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(c.now.Add(-time.Duration(pod.placedFor-1) * tick)),
	}}
	main := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)[0]
	state := corev1.ContainerStatus{Name: main.Name}
	switch {
	case pod.placedFor < 3 || slices.Contains(main.Args, hangArg):
	case !pod.busySince.IsZero():
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(pod.busySince)})
	case main.Image == badImage:
		state.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}
	case slices.Contains(main.Args, crashArg), len(pod.Spec.InitContainers) > 0:
		state.RestartCount, state.LastTerminationState.Terminated = int32(pod.placedFor-2), &corev1.ContainerStateTerminated{ExitCode: 2, Message: "bad flag"}
	default:
		state.Ready = true
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	}
	if pod.Status.ContainerStatuses = []corev1.ContainerStatus{state}; len(pod.Spec.InitContainers) > 0 {
		// A service mesh's init container comes first.
		mesh := corev1.ContainerStatus{Name: "mesh-init", ImageID: "mesh", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}
		pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = []corev1.ContainerStatus{mesh, state}, nil
	}
}

func (c *cluster) setStatus(w workload) {
	current, old := c.setsOf(w)
	var total, updated, ready int32
	for _, set := range current {
		updated, old = updated+set.count(anyPod), append(old, set)
	}
	for _, set := range old {
		total, ready = total+set.count(anyPod), ready+set.ready()
	}
	switch w := w.(type) {
	case deployment:
		w.Status = appsv1.DeploymentStatus{
			ObservedGeneration: w.Generation, Replicas: total, UpdatedReplicas: updated, ReadyReplicas: ready, AvailableReplicas: ready,
			UnavailableReplicas: total - ready,
			Conditions:          []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue}},
		}
		if total == updated && len(old) > 1 {
			// Kubernetes may leave this from the last rollout.
			w.Status.Conditions[0].Reason = "NewReplicaSetAvailable"
		}
	case groupSet:
		w.Status = lwsv1.LeaderWorkerSetStatus{ObservedGeneration: w.Generation, Replicas: total, UpdatedReplicas: updated, ReadyReplicas: ready}
		if c.available(w) {
			w.Status.Conditions = []metav1.Condition{{Type: string(lwsv1.LeaderWorkerSetAvailable), Status: metav1.ConditionTrue}}
		}
	}
}

// reportRejection uses a Deployment's status, and for a LeaderWorkerSet an event, which outlasts its cause.
func (c *cluster) reportRejection(w workload) {
	sets, old := c.setsOf(w)
	current := cmp.Or(slices.DeleteFunc(append(sets, old...), func(set *replicaSet) bool { return set.rejection == "" })...)
	if current == nil {
		return
	}
	if d, ok := w.(deployment); ok {
		d.Status.Conditions = append(d.Status.Conditions, appsv1.DeploymentCondition{
			Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: current.rejection, LastTransitionTime: current.rejectedAt,
		})
		return
	}
	c.events = []corev1.Event{{
		InvolvedObject: corev1.ObjectReference{Name: w.GetName()}, LastTimestamp: metav1.NewTime(c.now),
		Message: "create Pod " + current.template.Name + " in StatefulSet s failed error: " + current.rejection,
	}}
}
