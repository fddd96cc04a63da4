package driver

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Steps are what a controller supplies. O is what it observes, D is what Render tells Report, and S is
// the service's status. Only the first three are required.
type Steps[O, D, S any] struct {
	// Observe reads what the service depends on. A mistake in someone's input is part of the answer,
	// so an error means that the read failed and should be retried.
	Observe func(context.Context, *Service) (O, error)
	// Render is a pure function. It is not called for a stopped service, which keeps only its revisions.
	Render func(O) Plan[D]
	// Report is a pure function. For a stopped service, D is zero.
	Report func(O, D, Written) Report[S]

	// RenderReads returns what Render reads of statuses and pods, for Plan.Reusable. The values are
	// compared with reflect.DeepEqual.
	RenderReads func(O) any
	// Unmanaged reports that another system runs the service, so a stop must not prune anything.
	Unmanaged func(O) bool
	// BeforeWrite does what must precede the writes and cannot be pure, such as issuing a certificate.
	// It may change the plan. An error cancels the writes.
	BeforeWrite func(context.Context, O, *Plan[D]) error
	// LeaveGroup moves a stopped member's requests to the rest of its routing group, and reports whether they have
	// moved. It replaces all other steps until then. See maxLeavingWait.
	LeaveGroup func(ctx context.Context, service *Service, waited time.Duration) (done bool, err error)
	// Finalize replaces all other steps for a service that is being deleted. The garbage collector
	// removes the children, or orphans them if the user asked for that.
	Finalize func(context.Context, *Service) (Report[S], error)
}

// Service is where Observe starts.
type Service struct {
	Stored *unstructured.Unstructured
	// Children are the live ones. Observe may add those that it finds outside the cache.
	Children children.Set
	// Reader must serve every read on which Render depends, since it records their versions.
	Reader watch.Reader
	// Spec resolves an LLMInferenceService.
	Spec *KeptSpec
}

// Plan is what a service should have. Live children that no group applies or keeps are pruned.
type Plan[D any] struct {
	// Groups are written in order. The first write that fails ends them, and nothing is pruned.
	Groups []Group
	// Shared is a ConfigMap that the namespace's services use together, and so none owns. It may be nil.
	Shared *corev1.ConfigMap
	// Finalizers are added to the service before anything is written.
	Finalizers []string
	// Events are each recorded if their child is updated.
	Events []Event
	// RecheckAfter is how soon the service must be rendered again, if it is positive.
	RecheckAfter time.Duration
	// Reusable says that the plan depends on no status or pod, apart from Steps.RenderReads. A change
	// to a child's status then runs neither Render nor the writes.
	Reusable bool
	Detail   D
}

// Event is a Normal event that explains why a child was updated.
type Event struct {
	Child           client.Object
	Reason, Message string
}

// Written is the result of a plan.
type Written struct {
	// Children are as the writes left them.
	Children children.Set
	// RenderErr is the first group's error, and WriteErr is why the writes ended early. Each is a
	// problem or nil: other errors are retried without a report.
	RenderErr, WriteErr error
}

// Report is what follows the writes.
type Report[S any] struct {
	// Update changes the stored status, and is called again after a conflict. If it is nil, no status is written.
	Update func(*S)
	// EventReasons replaces the reason of a notice's Warning event, by condition type.
	EventReasons map[string]string
	// Release lists the finalizers to remove from the service.
	Release []string
	// RecheckAfter is how soon the service must be reconciled again, if it is positive.
	RecheckAfter time.Duration
	// Poll is set while the service waits for something that enqueues nothing. It is then reconciled at
	// growing intervals, which start again whenever its spec or one of its Deployments changes.
	Poll bool
}

// LLMReport replaces an owner's part of a service's status.
func LLMReport(owner llmstatus.Owner, service client.Object, part *llmstatus.Status) Report[llmstatus.Status] {
	return Report[llmstatus.Status]{Update: func(stored *llmstatus.Status) { owner.Merge(stored, part, service.GetGeneration()) }}
}
