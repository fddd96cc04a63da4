package modelcache

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// raceRetry follows a write that another service's got ahead of. No event reaches a service that does not own the Job.
	raceRetry = time.Second
	// slowRetry follows a rejection, whose end no event announces.
	slowRetry = 20 * time.Second
)

// Apply writes the Jobs, and takes out of the driver's plan what must wait for them. Call it in BeforeWrite.
// The cache's plan is zero if the service could not be rendered, or is stopped.
func Apply[D any](ctx context.Context, s *Store, seen Observed, cache Plan, plan *driver.Plan[D]) error {
	if names.Stopped(seen.service) {
		cache = seen.stop()
	}
	if len(cache.withheld) > 0 {
		for i, group := range plan.Groups {
			plan.Groups[i].Objects = slices.DeleteFunc(slices.Clone(group.Objects), func(obj client.Object) bool { return seen.withholds(cache, obj) })
		}
	}
	w := writer{Store: s, Plan: cache, owner: ownerOf(seen.service)}
	err := w.write(ctx)
	if rejection := problem.From(err); rejection != nil {
		// Status names it, and the service's other objects are still written.
		for workload := range cache.waits {
			cache.waits[workload] = rejection
		}
		err = nil
		w.recheck(slowRetry)
	}
	plan.Reusable = plan.Reusable && len(cache.waits)+len(cache.join)+len(cache.release) == 0
	plan.RecheckAfter = children.Soonest(plan.RecheckAfter, w.recheckAfter)
	return err
}

// withholds reports whether a child is not created yet. A pod that waited for its files would hold its GPUs,
// and could take a volume to another node than the Job's. KEDA rejects a scaler whose workload does not exist.
func (o Observed) withholds(p Plan, child client.Object) bool {
	_, isHPA := child.(*autoscalingv2.HorizontalPodAutoscaler)
	isScaler := isHPA || child.GetObjectKind().GroupVersionKind() == children.ScaledObjectKind
	return driver.Find(o.children, child) == nil && (isScaler || len(downloadsOfWorkload(child)) > 0) &&
		slices.ContainsFunc(p.withheld, func(w client.Object) bool { return isScaler || w.GetName() == child.GetName() })
}

type writer struct {
	*Store
	Plan
	owner metav1.OwnerReference
}

func (w *writer) write(ctx context.Context) error {
	for _, job := range w.release {
		others := slices.DeleteFunc(slices.Clone(job.OwnerReferences), func(ref metav1.OwnerReference) bool { return ref.UID == w.owner.UID })
		if err := w.setOwners(ctx, job, others); err != nil {
			log.FromContext(ctx).Error(err, "Cannot give up a Job of the model cache")
			w.recheck(slowRetry)
		}
	}
	for _, job := range w.join {
		if err := w.setOwners(ctx, job, append(slices.Clone(job.OwnerReferences), w.owner)); err != nil {
			return err
		}
	}
	if len(w.create) == 0 {
		return nil
	}
	listed := time.Now()
	keep, err := w.foldersInUse(ctx, w.create[0].Namespace)
	if err != nil {
		return fmt.Errorf("find the folders of the model cache that are in use: %w", err)
	}
	for _, job := range w.create {
		job = job.DeepCopy()
		job.OwnerReferences = []metav1.OwnerReference{w.owner}
		finishJob(job, keep, listed)
		if err := w.createJob(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// setOwners deletes a Job that would have none.
func (w *writer) setOwners(ctx context.Context, job *batchv1.Job, owners []metav1.OwnerReference) (err error) {
	before, after := metadataOf(job), metadataOf(job)
	if after.OwnerReferences = owners; len(owners) == 0 {
		err = w.app.GetClient().Delete(ctx, after, client.Preconditions{UID: &job.UID, ResourceVersion: &job.ResourceVersion},
			client.PropagationPolicy(metav1.DeletePropagationBackground))
	} else {
		err = w.app.GetClient().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		w.recheck(raceRetry)
	} else if err != nil {
		return failed("update", job, err)
	}
	w.jobs.AwaitChange(ctx, before)
	return nil
}

func (w *writer) createJob(ctx context.Context, job *batchv1.Job) error {
	err := w.app.GetClient().Create(ctx, job)
	if apierrors.IsAlreadyExists(err) {
		w.recheck(raceRetry)
		other := &batchv1.Job{}
		if err = w.app.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(job), other); err == nil && (other.Labels[FolderLabel] == "" || other.DeletionTimestamp != nil) {
			return problem.New(problem.NameConflict, "Job %s is in the way of the model cache's Job of that name; delete it, or wait until it has gone", job.Name)
		}
		if apierrors.IsNotFound(err) {
			return nil
		}
	}
	if err != nil {
		return failed("create", job, err)
	}
	w.jobs.AwaitWrite(ctx, job)
	return nil
}

func failed(verb string, job *batchv1.Job, err error) error {
	if children.Refused(err) {
		return problem.New(problem.ChildRejected, "the API server rejected the request to %s the model cache's Job %s: %s", verb, job.Name, health.SteadyError(err))
	}
	return fmt.Errorf("%s Job %s/%s: %w", verb, job.Namespace, job.Name, err)
}

// foldersInUse lists what a Job, a pod or a kept revision of either kind of service names. It asks the API
// server, since the new Job removes all other folders.
func (w *writer) foldersInUse(ctx context.Context, namespace string) ([]string, error) {
	var jobs batchv1.JobList
	var pods corev1.PodList
	var revisions appsv1.ControllerRevisionList
	lists := map[string]client.ObjectList{FolderLabel: &jobs, claimLabel: &pods, history.Label: &revisions}
	for label, list := range lists {
		if err := w.app.GetAPIReader().List(ctx, list, client.InNamespace(namespace), client.HasLabels{label}); err != nil {
			return nil, err
		}
	}
	folders := sets.New(w.folders...)
	add := func(pod *corev1.PodSpec) {
		for _, d := range downloadsOf(pod) {
			folders.Insert(d.folder)
		}
	}
	for _, job := range jobs.Items {
		folders.Insert(job.Labels[FolderLabel])
	}
	for _, pod := range pods.Items {
		add(&pod.Spec)
	}
	for i := range revisions.Items {
		for templates := range templatesOf(&revisions.Items[i]) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			for _, template := range templates {
				add(&cmp.Or(template, &corev1.PodTemplateSpec{}).Spec)
			}
		}
	}
	return sets.List(folders), nil
}

// templatesOf unpacks one workload's templates at a time, since a tenant can write a revision with any number
// of large ones. Those that are damaged, which no rollback restores, are empty.
func templatesOf(stored *appsv1.ControllerRevision) iter.Seq[map[string]*corev1.PodTemplateSpec] {
	revision := history.Decode([]*appsv1.ControllerRevision{stored})[0]
	return func(yield func(map[string]*corev1.PodTemplateSpec) bool) {
		for _, packed := range slices.AppendSeq(slices.Collect(maps.Values(revision.Workloads)), maps.Values(revision.Fallback)) {
			if templates, _ := (pinrecord.Record{Stored: packed.Stored, Packed: packed.Packed}).Templates(); !yield(templates) {
				return
			}
		}
	}
}
