package testenv

import (
	"maps"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"
)

// MarkAvailable waits for a Deployment or LeaderWorkerSet, and reports every replica of its current
// generation ready.
func (e *Env) MarkAvailable(workloads ...client.Object) {
	ginkgo.GinkgoHelper()
	for _, workload := range workloads {
		e.markWorkload(workload, true, "", "")
	}
}

// KeepAvailable is MarkAvailable for workloads that the process may change in response, as it does at the end of
// a rollback. Like Kubernetes, it reports on each new generation. It returns once the process is idle.
func (p *Process) KeepAvailable(workloads ...client.Object) {
	ginkgo.GinkgoHelper()
	gomega.Eventually(func(g gomega.Gomega) {
		p.env.MarkAvailable(workloads...)
		p.AwaitIdle()
		for _, workload := range workloads {
			live := p.env.reference(workload)
			p.env.Get(live)
			g.Expect(live.Object["status"]).To(gomega.HaveKeyWithValue("observedGeneration", live.GetGeneration()))
		}
	}, 2*timeout).Should(gomega.Succeed())
}

// MarkFailing waits for a Deployment or LeaderWorkerSet, and reports no replica of its current
// generation ready. On a Deployment, the reason ProgressDeadlineExceeded goes on Progressing,
// FailedCreate on ReplicaFailure, and any other on Available. With no reason, it is merely starting.
func (e *Env) MarkFailing(workload client.Object, reason, message string) {
	ginkgo.GinkgoHelper()
	e.markWorkload(workload, false, reason, message)
}

func (e *Env) markWorkload(workload client.Object, ready bool, reason, message string) {
	ginkgo.GinkgoHelper()
	e.setStatus(workload, func(live *unstructured.Unstructured) any {
		if live.GetKind() == "LeaderWorkerSet" {
			return leaderWorkerSetStatus(As[lwsv1.LeaderWorkerSet](live), ready, reason, message)
		}
		return deploymentStatus(As[appsv1.Deployment](live), ready, reason, message)
	})
}

// setStatus waits for obj and replaces its status with the struct that build points to.
func (e *Env) setStatus(obj client.Object, build func(live *unstructured.Unstructured) any) {
	ginkgo.GinkgoHelper()
	live := e.reference(obj)
	e.Await(live)
	e.UpdateStatus(live, func() {
		status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(build(live))
		must(err)
		live.Object["status"] = status
	})
	must(ignoreAbsent(e.get(obj)))
}

func deploymentStatus(deployment *appsv1.Deployment, ready bool, reason, message string) *appsv1.DeploymentStatus {
	replicas := ptr.Deref(deployment.Spec.Replicas, 1)
	status := &appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: replicas, UpdatedReplicas: replicas}
	add := func(conditionType appsv1.DeploymentConditionType, value corev1.ConditionStatus, reason, message string) {
		status.Conditions = append(status.Conditions, appsv1.DeploymentCondition{
			Type: conditionType, Status: value, Reason: reason, Message: message,
			LastUpdateTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		})
	}
	if ready {
		status.ReadyReplicas, status.AvailableReplicas = replicas, replicas
		add(appsv1.DeploymentAvailable, "True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
		add(appsv1.DeploymentProgressing, "True", "NewReplicaSetAvailable", "")
		return status
	}

	status.UnavailableReplicas = replicas
	whyUnavailable, detail := "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
	switch reason {
	case "ProgressDeadlineExceeded":
		add(appsv1.DeploymentProgressing, "False", reason, message)
	case "FailedCreate":
		status.Replicas, status.UpdatedReplicas = 0, 0
		add(appsv1.DeploymentProgressing, "True", "NewReplicaSetCreated", "")
		add(appsv1.DeploymentReplicaFailure, "True", reason, message)
	default:
		add(appsv1.DeploymentProgressing, "True", "ReplicaSetUpdated", "")
		if reason != "" {
			whyUnavailable, detail = reason, message
		}
	}
	add(appsv1.DeploymentAvailable, "False", whyUnavailable, detail)
	return status
}

func leaderWorkerSetStatus(set *lwsv1.LeaderWorkerSet, ready bool, reason, message string) *lwsv1.LeaderWorkerSetStatus {
	replicas := ptr.Deref(set.Spec.Replicas, 1)
	status := &lwsv1.LeaderWorkerSetStatus{ObservedGeneration: set.Generation, Replicas: replicas, UpdatedReplicas: replicas}
	available := newCondition("Available", "AllGroupsReady", "All replicas are ready", set.Generation)
	progressing := newCondition("Progressing", "GroupsProgressing", "Replicas are progressing", set.Generation)
	switch {
	case ready:
		status.ReadyReplicas = replicas
		progressing.Status = metav1.ConditionFalse
		status.Conditions = []metav1.Condition{progressing, available}
	case reason == "":
		// A set that was never available has no condition of that name.
		status.Conditions = []metav1.Condition{progressing}
	default:
		available.Status, available.Reason, available.Message = metav1.ConditionFalse, reason, message
		status.Conditions = []metav1.Condition{progressing, available}
	}
	return status
}

// newCondition returns a condition that is True.
func newCondition(conditionType, reason, message string, generation int64) metav1.Condition {
	return metav1.Condition{
		Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message,
		ObservedGeneration: generation, LastTransitionTime: metav1.Now(),
	}
}

// CreatePod waits for a Deployment or LeaderWorkerSet, and makes a pod with the given status from
// its current template: the leader's, if it has one. The pod has no owner and no node.
func (e *Env) CreatePod(workload client.Object, status corev1.PodStatus) *corev1.Pod {
	ginkgo.GinkgoHelper()
	live := e.reference(workload)
	e.Await(live)
	template := podTemplate(live)

	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.GenerateName = live.GetNamespace(), "", live.GetName()+"-"
	e.Create(pod)
	e.UpdateStatus(pod, func() {
		status.QOSClass = pod.Status.QOSClass
		if status.Phase == "" {
			status.Phase = corev1.PodPending
		}
		pod.Status = status
	})
	return pod
}

func podTemplate(workload *unstructured.Unstructured) corev1.PodTemplateSpec {
	ginkgo.GinkgoHelper()
	if workload.GetKind() != "LeaderWorkerSet" {
		return As[appsv1.Deployment](workload).Spec.Template
	}
	group := As[lwsv1.LeaderWorkerSet](workload).Spec.LeaderWorkerTemplate
	template := ptr.Deref(group.LeaderTemplate, group.WorkerTemplate)
	labels := map[string]string{
		lwsv1.SetNameLabelKey: workload.GetName(), lwsv1.GroupIndexLabelKey: "0", lwsv1.WorkerIndexLabelKey: "0",
	}
	maps.Copy(labels, template.Labels)
	template.Labels = labels
	return template
}
