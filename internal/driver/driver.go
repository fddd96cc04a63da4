// Package driver is the reconciler of services that all four controllers use.
//
// A controller supplies Steps. The driver gets the service, has it observed and rendered, writes and
// prunes its children, stores the status, records events and decides when to reconcile again. It also
// handles a service that is stopped or being deleted.
package driver

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/metrics"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Kind is a kind of service whose status has the type S.
type Kind[S any] struct {
	gvk    schema.GroupVersionKind
	common func(*S) *api.Status
	clone  func(*S) *S
	// summarize derives the conditions that no controller reports.
	summarize func(*S)
	// nameLabel and isChildName find the children that have lost their owner.
	nameLabel   string
	isChildName func(service, name string) bool
}

// The kinds of service.
var (
	LLM = Kind[llmstatus.Status]{
		gvk:         v1alpha2.ServiceKind,
		common:      func(s *llmstatus.Status) *api.Status { return &s.Status },
		clone:       (*llmstatus.Status).DeepCopy,
		summarize:   llmstatus.Summarize,
		nameLabel:   llm.LabelName,
		isChildName: isLLMChildName,
	}
	Classic = Kind[v1beta1.InferenceServiceStatus]{
		gvk:         v1beta1.InferenceServiceKind,
		common:      func(s *v1beta1.InferenceServiceStatus) *api.Status { return &s.Status },
		clone:       (*v1beta1.InferenceServiceStatus).DeepCopy,
		summarize:   summarizeClassic,
		nameLabel:   "serving.kserve.io/inferenceservice",
		isChildName: isClassicChildName,
	}
)

func summarizeClassic(s *v1beta1.InferenceServiceStatus) {
	if ready := status.Find(s.Conditions, status.Ready); ready != nil {
		s.ObservedGeneration = ready.ObservedGeneration
	}
}

// Options say what a Driver caches.
type Options struct {
	// Children are the kinds of child, in the order in which they are pruned.
	Children []children.Kind
	// Selector must match every child of this controller, and none of another controller's.
	Selector labels.Selector
	// Indexes are added to the cache of services.
	Indexes map[string]client.IndexerFunc
	// AwaitEndpoints is for a controller whose children include Services. See maxEndpointWait.
	AwaitEndpoints bool
}

// Driver holds one controller's services and their children.
type Driver[S any] struct {
	// Services are cached undecoded, since one that does not decode would stop a typed cache for every tenant.
	Services *watch.Cache
	Children *children.Writer

	app *app.App
	// reader serves the steps' reads.
	reader *configMemory
	kind   Kind[S]
	voice  voice
	status statusWriter[S]
	delays *Delays
	// queue is set before the first reconcile.
	queue watch.Queue
	// endpoints is nil if nothing waits for them.
	endpoints *watch.Cache
	// kept maps a service's key to its *kept. Only the worker that reconciles the service uses the entry.
	kept sync.Map
	// large is held while a large service is reconciled.
	large sync.Mutex
}

type statusWriter[S any] interface {
	Write(ctx context.Context, service *unstructured.Unstructured, update func(*S)) (status.Change[S], error)
}

// New declares the caches of services and of their children.
func New[S any](a *app.App, kind Kind[S], opts Options) *Driver[S] {
	services := a.Watches.PrivateCache(watch.Kind{Object: watch.Unstructured(kind.gvk), Indexes: opts.Indexes})
	reader := &configMemory{Reader: a.Watches, app: a}
	// Add fails only once the manager is stopping.
	_ = a.Add(reader)
	writer := children.NewWriter(a, kind.gvk.GroupKind(), opts.Selector, opts.Children...)
	writer.Recognize(kind.nameLabel, kind.isChildName)
	d := &Driver[S]{
		Services: services,
		Children: writer,
		voice:    voices[a.Name],
		app:      a,
		reader:   reader,
		kind:     kind,
		status:   status.Writer[S]{Client: a.GetClient(), Cache: services, Common: kind.common},
		delays:   &Delays{},
	}
	if opts.AwaitEndpoints && !a.DryRun {
		d.endpoints = watchEndpoints(a.Watches, opts.Selector)
	}
	return d
}

// ReportFleet exports the metrics that count services by state. One controller calls it for each kind.
func (d *Driver[S]) ReportFleet() error {
	if d.app.DryRun {
		return nil
	}
	return metrics.ReportFleet(d.app, d.app.Watches, d.Services)
}

// get returns a copy of the cached service, or nil if it is gone.
func (d *Driver[S]) get(ctx context.Context, key client.ObjectKey) (*unstructured.Unstructured, error) {
	service := watch.Unstructured(d.kind.gvk)
	if err := d.Services.Get(ctx, key, service); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return service, nil
}
