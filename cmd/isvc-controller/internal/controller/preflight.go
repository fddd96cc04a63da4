package controller

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pin"
)

// rejectedFirst keeps an edit from rolling one Deployment when the API server will reject a later one.
// It tries those in a dry run, and moves one that is rejected to the front, where its write ends the
// reconcile. A new revision counts as a rollout, so that an edit which never runs is not in the history.
func (o observer) rejectedFirst(ctx context.Context, seen *plan.Observed, p *driver.Plan[rendered]) {
	for g := range p.Groups {
		wanted, rolls := p.Groups[g].Objects, false
		for i, child := range wanted {
			if _, ok := child.(*appsv1.ControllerRevision); ok {
				rolls = rolls || children.Get[appsv1.ControllerRevision](seen.Children, child.GetName()) == nil
			}
			want, ok := child.(*appsv1.Deployment)
			if !ok {
				continue
			}
			live := seen.Deployment(want.Name)
			if live != nil && (pin.Inherited(live) || !plan.Restarts(live, want)) {
				continue
			}
			if rolls && o.rejects(ctx, want, live) {
				p.Groups[g].Objects = slices.Concat(wanted[i:i+1], wanted[:i], wanted[i+1:])
				break
			}
			rolls = rolls || live != nil
		}
	}
}

// rejects leaves every other error to the real write.
func (o observer) rejects(ctx context.Context, want, live *appsv1.Deployment) bool {
	var err error
	if live == nil {
		err = o.GetClient().Create(ctx, want.DeepCopy(), client.DryRunAll)
	} else {
		err = o.GetClient().Update(ctx, want.DeepCopy(), client.DryRunAll)
	}
	return children.Refused(err)
}
