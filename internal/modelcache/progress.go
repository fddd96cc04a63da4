package modelcache

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// podWait is how long a Job may have no pod. Only an event says why the API server rejects one.
	podWait = time.Minute
	// startWait is how long a service waits for another's Job that cannot start, and failures is how often it lets one fail.
	startWait = 5 * time.Minute
	failures  = 2
)

// job is a live Job without its spec, and its pods.
type job struct {
	*batchv1.Job
	pods []corev1.Pod
}

func (j job) ownedBy(service metav1.Object) bool {
	return slices.ContainsFunc(j.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == service.GetUID() })
}

func (j job) has(conditionType batchv1.JobConditionType) bool {
	return slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == conditionType && c.Status == corev1.ConditionTrue
	})
}

func (j job) complete() bool { return j.Status.Succeeded > 0 || j.has(batchv1.JobComplete) }

// failure returns why an unfinished Job makes no progress, or nil. It stays the same while a download is retried.
func (d *decision) failure(j job, claim string) *problem.Problem {
	var pods []corev1.Pod
	for _, pod := range j.pods {
		pod.Status.ContainerStatuses = slices.Clone(pod.Status.ContainerStatuses)
		for i, c := range pod.Status.ContainerStatuses {
			end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{ExitCode: -1})
			switch {
			case pod.DeletionTimestamp != nil:
			case end.ExitCode == 0:
				return nil
			case health.DiskFull.MatchString(end.Message):
				return problem.Of(reasons.CacheClaimFull, "the model cache's claim %s is full; make it larger. To free the space of services "+
					"that you have deleted since the download began, delete Job %s", claim, j.Name)
			case strings.Contains(end.Message, "Read-only file system"), strings.Contains(end.Message, claimPath) && strings.Contains(end.Message, "Permission denied"):
				return problem.Of(reasons.CacheClaimUnsuitable, "Job %s cannot write to the model cache's claim %s; "+
					"let the pod's user or fsGroup write to the volume", j.Name, claim)
			}
			// A container without probes is ready whenever it runs, which would hide its last failure.
			pod.Status.ContainerStatuses[i].Ready = false
		}
		pods = append(pods, pod)
	}
	switch p := health.Pods(pods); {
	case j.has(batchv1.JobFailed):
		return problem.Of(reasons.ModelDownloadFailed, "Job %s, which fills claim %s, has failed; see its events, and delete it to try again", j.Name, claim)
	case p != nil:
		return problem.Of(p.Reason, "Job %s cannot fill the model cache's claim %s, because %s", j.Name, claim, p.Message)
	case len(pods) == 0 && j.Status.Failed == 0 && !ptr.Deref(j.Spec.Suspend, false) && d.older(j, podWait):
		return problem.Of(reasons.PodsRefused, "Job %s, which fills claim %s, has no pod; its events name the quota or policy that rejects one", j.Name, claim)
	}
	return nil
}

// stuck reports whether a Job that has other settings than the service's own is not worth waiting for.
func (d *decision) stuck(j job, claim string) bool {
	if d.failure(j, claim) == nil {
		return false
	}
	if j.has(batchv1.JobFailed) || (len(j.OwnerReferences) == 1 && j.ownedBy(d.service)) {
		return true
	}
	for _, pod := range j.pods {
		for _, c := range pod.Status.ContainerStatuses {
			if pod.Status.Phase == corev1.PodRunning {
				return c.State.Running == nil && c.RestartCount >= failures
			}
		}
	}
	return d.older(j, startWait)
}

// older reports whether a Job has reached an age, and otherwise asks to be called again then.
func (d *decision) older(j job, age time.Duration) bool {
	left := j.CreationTimestamp.Add(age).Sub(d.now)
	d.recheck(left)
	return left <= 0
}

// shared reports whether pods on several nodes can write to a claim.
func shared(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany)
}

// unusable returns why a claim, which is nil if it does not exist, cannot hold the cache.
func unusable(name string, claim *corev1.PersistentVolumeClaim) *problem.Problem {
	unsuitable := func(why string) *problem.Problem {
		return problem.Of(reasons.CacheClaimUnsuitable, "the model cache's claim %s %s; name another in annotation %s", name, why, Annotation)
	}
	switch {
	case claim == nil:
		return problem.Of(reasons.CacheClaimNotFound, "the model cache's claim %s does not exist; create that PersistentVolumeClaim, or correct annotation %s", name, Annotation)
	case claim.DeletionTimestamp != nil:
		return unsuitable("is being deleted, so no new pod can mount it")
	case claim.Status.Phase == corev1.ClaimLost:
		return unsuitable("has lost its volume")
	case ptr.Deref(claim.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		return unsuitable("has volumeMode Block, and the cache needs a file system")
	case !shared(claim) && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOnce):
		return unsuitable("needs the access mode ReadWriteMany or ReadWriteOnce, since a Job writes to it while pods read")
	}
	return nil
}
