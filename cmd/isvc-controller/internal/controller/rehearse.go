package controller

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/shared/pin"
)

// refusedFirst keeps an edit from rolling one Deployment when the API server will refuse a later one.
// It tries those in a dry run, and moves one that is refused to the front, where its write ends the
// pass. An edit to a single Deployment costs no request here.
func (r *reconciler) refusedFirst(ctx context.Context, seen *plan.Observed, wanted []client.Object) []client.Object {
	rolls := false
	for i, child := range wanted {
		want, ok := child.(*appsv1.Deployment)
		if !ok || r.DryRun {
			continue
		}
		live := seen.Deployment(want.Name)
		if live != nil && (pin.Inherited(live) || live.Annotations[pin.TemplateAnnotation] == want.Annotations[pin.TemplateAnnotation]) {
			continue
		}
		if rolls && r.refuses(ctx, want, live) {
			return slices.Concat(wanted[i:i+1], wanted[:i], wanted[i+1:])
		}
		rolls = rolls || live != nil
	}
	return wanted
}

// refuses leaves every other error to the real write.
func (r *reconciler) refuses(ctx context.Context, want, live *appsv1.Deployment) bool {
	var err error
	if live == nil {
		err = r.GetClient().Create(ctx, want.DeepCopy(), client.DryRunAll)
	} else {
		err = r.GetClient().Update(ctx, want.DeepCopy(), client.DryRunAll)
	}
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
}
