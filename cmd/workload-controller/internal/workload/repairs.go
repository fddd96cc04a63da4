package workload

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Repairs returns what can be written although Render failed, because a bad input keeps one workload from
// being created. The live workloads still scale, and a lost Service is made again.
func Repairs(seen *Observed, failure error) (objects []client.Object) {
	// The tenant's own mistake holds back the whole edit that it came with.
	_, ofOneSide := errors.AsType[*sideError](failure)
	if p := problem.From(failure); !ofOneSide || p == nil || p.Reason == problem.InvalidSpec {
		return nil
	}
	r := renderer{Observed: seen, plan: &Plan{}}
	for _, s := range variants {
		live := r.liveWorkload(s)
		if live == nil || len(r.workloadsOfSide(s.prefill)) > 1 {
			continue
		}
		w := planned{side: r.notShrunk(r.liveSide(s)), object: live, blocked: failure}
		w.Templates = r.liveTemplates(s)
		w.rollout.Labels = w.serving().Labels
		r.plan.workloads = append(r.plan.workloads, w)
		if w.Replicas != nil {
			objects = append(objects, rolling.Scaled(live, *w.Replicas))
		}
	}
	if r.liveService() == nil && len(r.plan.workloads) > 0 && !r.plan.workloads[0].prefill {
		r.plan.scheme = r.reportedOffer().Scheme
		objects = append(objects, r.service())
	}
	return objects
}
