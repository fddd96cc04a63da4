// Package cluster finds Quartet, its services of both kinds, and their workloads and pods.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldManager names the plugin in the managedFields of what it writes.
const FieldManager = "kubectl-quartet"

// Cluster is a connection, with no cache.
type Cluster struct {
	client.WithWatch
	Config *rest.Config
	// Typed serves what Client does not: discovery, logs and port forwarding.
	Typed kubernetes.Interface
}

// Connect sends no request yet.
func Connect(config *rest.Config) (*Cluster, error) {
	c, err := client.NewWithWatch(config, client.Options{Scheme: Scheme, FieldOwner: FieldManager})
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfig(config)
	return &Cluster{WithWatch: c, Config: config, Typed: typed}, err
}

// Discovery asks what the cluster serves.
func (c *Cluster) Discovery() discovery.DiscoveryInterface { return c.Typed.Discovery() }

// Watched names objects whose changes matter to Until.
type Watched struct {
	Kind    schema.GroupVersionKind
	Options []client.ListOption
}

const (
	// settle lets a burst of changes cause one look.
	settle = 200 * time.Millisecond
	// recheck is the longest pause between two looks, and that before a watch is opened again. It serves
	// a user who may not watch, and what changes with time alone, such as a Lease that expires.
	recheck = 5 * time.Second
	// retries lets a wait outlast a restart of the API server.
	retries = 12
)

// Until calls done at once and whenever something watched changes, until it reports true or fails.
// If ctx ends first, it returns the cause.
func (c *Cluster) Until(ctx context.Context, watched []Watched, done func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := make(chan struct{}, 1)
	for _, w := range watched {
		go c.notify(ctx, w, changed)
	}
	for failures := 0; ; {
		switch finished, err := done(ctx); {
		case ctx.Err() != nil:
		case transient(err) && failures < retries:
			failures++
		case finished || err != nil:
			return err
		default:
			failures = 0
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
			time.Sleep(settle)
		case <-time.After(recheck):
		}
	}
}

func transient(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	rejection, answered := errors.AsType[*apierrors.StatusError](err)
	return unreachable || (answered && (rejection.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)))
}

func (c *Cluster) notify(ctx context.Context, w Watched, changed chan<- struct{}) {
	list := &metav1.PartialObjectMetadataList{}
	for {
		list.SetGroupVersionKind(w.Kind.GroupVersion().WithKind(w.Kind.Kind + "List"))
		// A watch starts with every object that exists, so nothing is missed between two of them.
		if events, err := c.Watch(ctx, list, w.Options...); err == nil {
			for range events.ResultChan() {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheck):
		}
	}
}

// WithTimeout limits a wait, unless the limit is zero. The cause of its end names the flag.
func WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s; --timeout sets this limit", limit))
}
