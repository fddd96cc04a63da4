package driver

import (
	"context"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/names"
)

// The routes of a routing group's other members lead to a stopped member until router-controller has changed them.
// It then removes status.router.group, and until it does, no controller prunes the member's children. The
// wait is limited to maxLeavingWait, so that a stop frees the GPUs even if router-controller is down.
const maxLeavingWait = 10 * time.Second

// isLeavingGroup reports whether a stopped service must keep its children for now.
func (r *reconciler[O, D, S]) isLeavingGroup(ctx context.Context, wait *timedState, service *Service) (bool, error) {
	group, _, _ := unstructured.NestedFieldNoCopy(service.Stored.Object, "status", "router", "group")
	leaving := group != nil && names.Stopped(service.Stored) && !r.app.DryRun
	switch waited := wait.age(strconv.FormatBool(leaving), time.Now()); {
	case !leaving, waited > maxLeavingWait:
		return false, nil
	case r.steps.LeaveGroup == nil:
		return true, nil
	default:
		done, err := r.steps.LeaveGroup(ctx, service, waited)
		return !done, err
	}
}
