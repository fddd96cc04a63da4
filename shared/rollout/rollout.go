// Package rollout releases held updates by itself, a few services at a time.
//
// It does what a careful operator would: it sets the rollout annotation on a service, waits until
// the service is back, and stops for good when one does not come back. Its state is an annotation on each
// service being updated, so a restart loses nothing. A tenant's edit neither stalls nor hurries the others.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/watch"
)

// recheck notices a finished rollout that changed no status, and a missed deadline. It reads caches alone.
const recheck = 2 * time.Second

var (
	inProgressGauge = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "quartet_updates_in_flight", Help: "Services that were released automatically and are not Ready again yet.",
	})
	pausedGauge = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "quartet_updates_paused", Help: "1 while automatic updates wait for a service that did not become Ready again, else 0.",
	})
)

// Policy says whether held updates are released automatically.
type Policy struct {
	automatic     bool
	maxInProgress int
	deadline      time.Duration
}

// BindFlags registers the policy's flags.
func (p *Policy) BindFlags(flags *flag.FlagSet) {
	flags.Func("update-policy", "The `policy`: Manual holds platform updates until a service's rollout annotation changes; Automatic releases them. (default Manual)",
		func(value string) error {
			if p.automatic = value == "Automatic"; !p.automatic && value != "Manual" {
				return errors.New("write Manual or Automatic")
			}
			return nil
		})
	p.maxInProgress = 1
	flags.Func("max-updates", "How many services an automatic update restarts at once, as a `number`. (default 1)", func(value string) (err error) {
		if p.maxInProgress, err = strconv.Atoi(value); err != nil || p.maxInProgress < 1 {
			return errors.New("write a whole number from 1 up")
		}
		return nil
	})
	flags.DurationVar(&p.deadline, "update-deadline", time.Hour, "How long a service may take to become Ready again before automatic updates pause.")
}

// Start runs the releases, if the policy asks for them. Writer holds the services' Deployments.
func (p *Policy) Start(a *app.App, services *watch.Cache, writer *children.Writer) error {
	if err := a.RegisterMetrics(inProgressGauge, pausedGauge); err != nil || !p.automatic {
		return err
	}
	// The fleet is one item of work, so no two reconciles count the free places at once.
	toFleet := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, service client.Object) []reconcile.Request {
		if _, updating := service.GetAnnotations()[updatingAnnotation]; !updating && !observe(service.(*unstructured.Unstructured)).pending {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: "fleet"}}}
	})
	return a.Control("rollout", &releaser{App: a, policy: *p, services: services, children: writer}, services.Source(toFleet))
}

type releaser struct {
	*app.App
	policy   Policy
	services *watch.Cache
	children *children.Writer
	// announced is the service that the pause was last blamed on.
	announced client.ObjectKey
	// last holds our two annotations as each service being updated last had them. It is nil after a start.
	last map[types.UID]map[string]string
}

func (r *releaser) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	now := time.Now()
	fleet, err := r.observe(ctx, now)
	if err != nil {
		return reconcile.Result{}, err
	}
	step := r.policy.decide(fleet, now)
	inProgressGauge.Set(float64(step.updating + len(step.release)))
	r.announce(ctx, step)

	for _, s := range fleet {
		if last := r.last[s.GetUID()]; last != nil && s.GetAnnotations()[updatingAnnotation] != last[updatingAnnotation] {
			err = errors.Join(err, r.annotate(ctx, s, last))
		}
	}
	for _, s := range step.stuck {
		if failed := *s.update; !failed.Failed {
			failed.Failed = true
			err = errors.Join(err, r.annotate(ctx, s, map[string]string{names.RolloutAnnotation: s.rollout(), updatingAnnotation: failed.String()}))
		}
	}
	for _, s := range step.finished {
		err = errors.Join(err, r.annotate(ctx, s, nil))
	}
	for _, s := range step.release {
		err = errors.Join(err, r.annotate(ctx, s, map[string]string{
			names.RolloutAnnotation: names.AutomaticRollout + now.UTC().Format(stampLayout), updatingAnnotation: s.begin(now).String(),
		}))
	}
	if err != nil || step.updating+len(step.release) == 0 {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// observe also renews r.last.
func (r *releaser) observe(ctx context.Context, now time.Time) ([]service, error) {
	list := watch.UnstructuredList(r.services.GroupVersionKind())
	if err := r.services.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list services: %w", err)
	}
	var fleet []service
	last := map[types.UID]map[string]string{}
	for i := range list.Items {
		s := observe(&list.Items[i])
		ours := r.annotationsOf(s)
		if ours != nil || r.last == nil {
			owned, err := r.children.Observe(ctx, s)
			if err != nil {
				return nil, err
			}
			if ours == nil {
				ours = s.unrecorded(workloadsOf(owned), now, r.policy.deadline)
			}
			if ours != nil {
				last[s.GetUID()] = ours
				s.resume(ours[updatingAnnotation], workloadsOf(owned))
			}
		}
		fleet = append(fleet, s)
	}
	r.last = last
	slices.SortFunc(fleet, func(a, b service) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return fleet, nil
}

// annotationsOf returns the two annotations of an update in progress, or nil. An operator ends an update
// by removing one of them. If both have gone, the tenant has replaced the manifest, and the update goes on.
func (r *releaser) annotationsOf(s service) map[string]string {
	if record, ok := s.GetAnnotations()[updatingAnnotation]; ok {
		return map[string]string{names.RolloutAnnotation: s.rollout(), updatingAnnotation: record}
	}
	if last := r.last[s.GetUID()]; last[names.RolloutAnnotation] != s.rollout() {
		return last
	}
	return nil
}

// annotate sets the annotations of an update, or ends it if they are nil. It waits for the cache, or the
// next reconcile could count this service's place as free.
func (r *releaser) annotate(ctx context.Context, s service, ours map[string]string) error {
	before := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.GetNamespace(), Name: s.GetName(), ResourceVersion: s.GetResourceVersion(), Annotations: s.GetAnnotations(),
	}}
	before.SetGroupVersionKind(s.GroupVersionKind())
	after := before.DeepCopy()
	after.Annotations = labels.Merge(after.Annotations, ours)
	if ours == nil {
		delete(after.Annotations, updatingAnnotation)
	}
	switch err := r.GetClient().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// The change that won brings the fleet back.
		return nil
	case err != nil:
		return fmt.Errorf("annotate %s: %w", client.ObjectKeyFromObject(s), err)
	}
	r.last[s.GetUID()] = ours
	r.services.AwaitWrite(ctx, after)
	return nil
}

func (r *releaser) announce(ctx context.Context, step step) {
	if len(step.stuck) == 0 {
		pausedGauge.Set(0)
		r.announced = client.ObjectKey{}
		return
	}
	pausedGauge.Set(1)
	if key := client.ObjectKeyFromObject(step.stuck[0]); key != r.announced {
		r.announced = key
		log.FromContext(ctx).Info("Automatic updates are paused", "service", key)
		r.Events.Eventf(step.stuck[0].Unstructured, nil, corev1.EventTypeWarning, "AutomaticUpdatesPaused", "Release",
			"This service did not become Ready after an automatic update, so further updates are paused. Fix it, or remove its annotation %s", updatingAnnotation)
	}
}
