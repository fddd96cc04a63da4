package controller

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
)

const (
	// finalizer is on a service only while it is in a routing group.
	finalizer = names.Prefix + "router"

	// gatewayPatience is how long a gateway gets to apply changed routes, before the next step relies on them.
	gatewayPatience = 5 * time.Second
	gatewayRecheck  = 250 * time.Millisecond
)

func storedGroup(stored *unstructured.Unstructured) string { return group.StoredClaim(stored).Group }

// finalize lets a deleted service go once nothing outside it depends on it. The garbage collector
// does the rest, and until then the pods go on serving.
func (r router) finalize(ctx context.Context, service *driver.Service) (statusReport, error) {
	stored := service.Stored
	if held := stored.GetFinalizers(); !slices.Contains(held, finalizer) && !slices.Contains(held, keys.KServeFinalizer) {
		return statusReport{}, nil
	}
	senders, done, err := r.leaveGroup(ctx, service, time.Since(stored.GetDeletionTimestamp().Time))
	switch {
	case err != nil:
		return statusReport{}, err
	case done:
		return statusReport{Release: []string{finalizer, keys.KServeFinalizer}}, nil
	case len(senders) == 0:
		return statusReport{RecheckAfter: gatewayRecheck}, nil
	}
	part := llmstatus.Router.Part(status.Of[llmstatus.Status](stored))
	part.Conditions = append(without(part.Conditions, llmstatus.GroupReady), group.Leaving(senders))
	waiting := driver.LLMReport(llmstatus.Router, stored, part)
	// A peer's status usually enqueues a leaving member sooner.
	waiting.Poll = true
	return waiting, nil
}
