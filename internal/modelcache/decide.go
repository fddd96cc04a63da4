package modelcache

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// maxDownloads is how many Jobs one service has running. It may have hundreds of adapters.
const maxDownloads = 4

// Observed is the state of a service's cache. It is zero for a service that is read from a file.
type Observed struct {
	service  *unstructured.Unstructured
	children []client.Object
	// running are the downloads of the live workloads.
	running []download
	// claims has those that the service or its workloads name. A missing one is nil.
	claims map[string]*corev1.PersistentVolumeClaim
	// jobs are the namespace's, oldest first.
	jobs []job
	now  time.Time
	// preview says that a dry run must show the workloads that will follow the download.
	preview bool
}

// RenderReads returns what a plan that waits for nothing depends on, besides the claims and the children.
func (o Observed) RenderReads() (versions []string) {
	for _, j := range o.jobs {
		if j.ownedBy(o.service) {
			versions = append(versions, j.ResourceVersion)
		}
	}
	return versions
}

// Plan is what a service's cache needs. It is zero for a service without one.
type Plan struct {
	// Ignored is for the notice FieldsIgnored.
	Ignored []string

	// waits says what each workload's pods lack, by its name.
	waits map[string]*problem.Problem
	// withheld are the workloads that are not created until their files are there.
	withheld []client.Object
	limited  string

	create        []*batchv1.Job
	join, release []*batchv1.Job
	// folders are all that the service's templates name.
	folders      []string
	recheckAfter time.Duration
}

// decision is one call of Decide.
type decision struct {
	Observed
	Plan
	platformAssignsIDs bool
	// progress remembers the result of need, by claim and folder.
	progress map[[2]string]*problem.Problem
	// chosen names the Jobs that the service should own, and unfinished counts those that are not complete.
	chosen     []string
	unfinished int
}

// Decide plans the Jobs for a service's pinned workloads, and sets Waits on those whose files are not there yet.
func (o Observed) Decide(cfg *config.Config, workloads []*rolling.Workload) Plan {
	if len(o.claims)+len(o.jobs) == 0 {
		return Plan{}
	}
	d := &decision{Observed: o, platformAssignsIDs: cfg.Security.PlatformAssignsUserIDs, progress: map[[2]string]*problem.Problem{}}
	d.waits = map[string]*problem.Problem{}
	pods := map[string]int32{}
	for _, w := range workloads {
		downloads, live := downloadsOfWorkload(w.Want), driver.Find(o.children, w.Want)
		if len(downloads) == 0 {
			continue
		}
		claim := downloads[0].claim
		if pods[claim] += max(podsOf(w.Want, live), w.MinReplicas); pods[claim] > 1 && o.claims[claim] != nil && !shared(o.claims[claim]) {
			d.limited = fmt.Sprintf("The model cache's claim %s can be mounted on only one node, and the service has several pods. "+
				"A pod on another node will not start; use a claim with the access mode ReadWriteMany", claim)
		}
		if waits := d.needAll(downloads); waits != nil {
			w.Waits, d.waits[w.Want.GetName()] = waits, waits
			if live == nil && !o.preview {
				d.withheld = append(d.withheld, w.Want)
			}
		}
	}
	if len(pods) == 0 && o.service.GetAnnotations()[Annotation] != "" {
		d.Ignored = []string{"annotation " + Annotation + " has no effect, since the pods download nothing that can be cached"}
	}
	d.releaseOthers()
	return d.Plan
}

// needAll returns the first failure among some downloads, or else the first that is under way.
func (d *decision) needAll(downloads []download) (waits *problem.Problem) {
	for _, wanted := range downloads {
		key := [2]string{wanted.claim, wanted.folder}
		p, known := d.progress[key]
		if !known {
			p = d.need(wanted)
			d.progress[key], d.folders = p, append(d.folders, wanted.folder)
		}
		if waits == nil || (p != nil && waits.Reason == reasons.Downloading && p.Reason != reasons.Downloading) {
			waits = p
		}
	}
	return waits
}

// need finds or plans the Job for a download. It returns nil if the folder is complete.
func (d *decision) need(wanted download) *problem.Problem {
	claim, read := d.claims[wanted.claim]
	if !read {
		// A pin has put back a template that someone had edited. The next reconcile reads its claim.
		return nil
	}
	if p := unusable(wanted.claim, claim); p != nil {
		return p
	}
	own := newJob(wanted, claim, d.platformAssignsIDs)
	downloading := problem.Of(reasons.Downloading, "the model is being downloaded to claim %s; to follow that, run kubectl logs -l %s", wanted.claim, FolderLabel)
	j, found := d.choose(own, wanted.claim)
	if !found {
		if d.unfinished++; d.unfinished <= maxDownloads {
			if slices.ContainsFunc(d.jobs, func(other job) bool { return other.Name == own.Name }) {
				own.Name += "-" + own.Labels[settingsLabel]
			}
			d.create = append(d.create, own)
		}
		return downloading
	}
	d.chosen = append(d.chosen, j.Name)
	if !j.ownedBy(d.service) {
		d.join = append(d.join, j.Job)
	}
	if j.complete() {
		return nil
	}
	d.unfinished++
	return cmp.Or(d.failure(j, wanted.claim), downloading)
}

// choose returns the Job to rely on for own's folder. All services try to create a folder's first Job under
// one name, so it is downloaded once. One that is stuck does not hold up a service with other credentials or nodes.
func (d *decision) choose(own *batchv1.Job, claim string) (job, bool) {
	same := func(j job, label string) bool { return j.Labels[label] == own.Labels[label] }
	candidates := slices.DeleteFunc(slices.Clone(d.jobs), func(j job) bool {
		return j.DeletionTimestamp != nil || !same(j, FolderLabel) || !same(j, volumeLabel)
	})
	for _, fits := range []func(job) bool{
		job.complete,
		func(j job) bool { return same(j, settingsLabel) },
		func(j job) bool { return !d.stuck(j, claim) },
	} {
		if i := slices.IndexFunc(candidates, fits); i >= 0 {
			return candidates[i], true
		}
	}
	return job{}, false
}

// releaseOthers gives up the Jobs that the service does not need. Those of its old pods stay while it has them,
// unless their claim is going: a finished pod would keep that from being deleted.
func (d *decision) releaseOthers() {
	for _, j := range d.jobs {
		inUse := j.complete() && slices.ContainsFunc(d.running, func(old download) bool {
			claim := d.claims[old.claim]
			return old.folder == j.Labels[FolderLabel] && unusable(old.claim, claim) == nil && string(claim.UID) == j.Labels[volumeLabel]
		})
		if j.ownedBy(d.service) && !inUse && !slices.Contains(d.chosen, j.Name) {
			d.release = append(d.release, j.Job)
		}
	}
}

// stop gives up the downloads that are under way. Finished ones stay, so that the service resumes quickly.
func (o Observed) stop() (p Plan) {
	for _, j := range o.jobs {
		going := false
		for _, claim := range o.claims {
			going = going || (claim != nil && claim.DeletionTimestamp != nil && string(claim.UID) == j.Labels[volumeLabel])
		}
		if j.ownedBy(o.service) && (going || !j.complete()) {
			p.release = append(p.release, j.Job)
		}
	}
	return p
}

func (p *Plan) recheck(after time.Duration) { p.recheckAfter = children.Soonest(p.recheckAfter, after) }

// podsOf counts the pods of a workload. One that leaves its replicas to a scaler has the live number.
func podsOf(want, live client.Object) int32 {
	switch w := want.(type) {
	case *appsv1.Deployment:
		if w.Spec.Replicas != nil || live == nil {
			return ptr.Deref(w.Spec.Replicas, 1)
		}
	case *lwsv1.LeaderWorkerSet:
		if w.Spec.Replicas != nil || live == nil {
			return ptr.Deref(w.Spec.Replicas, 1) * ptr.Deref(w.Spec.LeaderWorkerTemplate.Size, 1)
		}
	}
	return podsOf(live, nil)
}

// Health adds to a workload's health what its pods wait for. A download beside pods that serve is no problem.
func (p Plan) Health(w health.Workload) health.Workload {
	waits := p.waits[w.Name]
	if waits != nil && waits.Reason == reasons.Downloading && w.Serving {
		return w
	}
	return w.WithObstacle(waits)
}

// Waits returns what a workload's pods wait for, or nil.
func (p Plan) Waits(workload string) *problem.Problem { return p.waits[workload] }

// Notice returns the condition ModelCacheLimited, or nil.
func (p Plan) Notice() *api.Condition {
	if p.limited == "" {
		return nil
	}
	return new(status.Notice(reasons.ModelCacheLimitedCondition, reasons.CacheClaimNotShared, p.limited))
}

func ownerOf(service *unstructured.Unstructured) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: service.GetAPIVersion(), Kind: service.GetKind(), Name: service.GetName(), UID: service.GetUID()}
}
