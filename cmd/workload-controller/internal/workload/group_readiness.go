package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// maxSetName is what remains of a label's 63 characters. A StatefulSet labels its pods with its name
// and a hash of ten characters, and a group's StatefulSet is named after the set and the group's index.
const maxSetName = 63 - len("-0") - len("-0123456789")

func (r reporter) groupHealth(s variant, set *lwsv1.LeaderWorkerSet) health.Workload {
	pods := r.podsOf(s)
	w := health.LeaderWorkerSet(set, pods, r.Rejections)
	// A long name is not rejected outright, because a shorter hash lets some such sets run.
	if !w.Serving && len(set.Name) > maxSetName && len(pods) < int(ptr.Deref(set.Spec.LeaderWorkerTemplate.Size, 1)) {
		w.Problem = problem.Of(reasons.PodsRefused,
			"the name of LeaderWorkerSet %s is too long for its pods' labels; keep metadata.name to %d characters", set.Name, maxSetName-len(s.suffix))
	}
	if !w.Complete {
		w.Problem = r.rememberCrash(s, pods, w.Problem)
	}
	return w
}

// HasStatefulSet reports whether a StatefulSet of that name would run pods of that service.
func HasStatefulSet(service, statefulSet string) bool {
	return slices.ContainsFunc(variants, func(s variant) bool {
		return s.multiNode && health.OwnsStatefulSet(names.Child(service, s.suffix), statefulSet)
	})
}

// rememberCrash keeps the cause of a crash loop in status. A LeaderWorkerSet replaces the whole group
// when one container restarts, so the pods show the cause only for a moment. It is reported until the
// set is available, or has a pod of a revision that did not exist when the cause was seen.
func (r reporter) rememberCrash(s variant, pods []corev1.Pod, seen *problem.Problem) *problem.Problem {
	key := names.Prefix + "failing" + s.suffix
	revisions := sets.New[string]()
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			revisions.Insert(pod.Labels[lwsv1.RevisionKey])
		}
	}
	if seen != nil {
		if health.IsExit(seen.Reason) {
			r.out.Annotations[key] = strings.Join(sets.List(revisions), ",")
		}
		return seen
	}
	previous := r.previous(s.condition)
	if status.IsTrue(r.Previous.Conditions, s.condition) {
		// Other groups were serving.
		previous = r.previous(llmstatus.WorkloadDegraded)
	}
	failing, recorded := r.Previous.Annotations[key]
	if !recorded || previous == nil || !health.IsExit(previous.Reason) || !sets.New(strings.Split(failing, ",")...).IsSuperset(revisions) {
		return nil
	}
	r.out.Annotations[key] = failing
	return &problem.Problem{Reason: previous.Reason, Message: previous.Message}
}
