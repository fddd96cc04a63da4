package driver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// maxAdoptions bounds the rounds of one reconcile. Each round finds one more child that the cache lacks.
const maxAdoptions = 32

// A reconcile makes many copies of a service's pod templates. Services of more than largeService bytes, which is
// about a fifth of the size limit, therefore take turns: all workers at once would exceed the chart's memory limit.
const (
	largeService = 400 << 10
	largeRetry   = time.Second
)

// Reconciler returns the reconciler that runs a controller's steps.
func Reconciler[O, D, S any](d *Driver[S], steps Steps[O, D, S]) reconcile.Reconciler {
	return &reconciler[O, D, S]{Driver: d, steps: steps}
}

type reconciler[O, D, S any] struct {
	*Driver[S]
	steps Steps[O, D, S]
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler[O, D, S]) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.delays.Cancel(req)
	stored, err := r.get(ctx, req.NamespacedName)
	if stored == nil {
		r.kept.Delete(req.NamespacedName)
		return reconcile.Result{}, err
	}
	live, err := r.Children.Observe(ctx, stored)
	if err != nil {
		return reconcile.Result{}, err
	}
	return r.reconcile(ctx, stored, live)
}

func (r *reconciler[O, D, S]) reconcile(ctx context.Context, stored *unstructured.Unstructured, live children.Set) (reconcile.Result, error) {
	if sizelimit.Bytes(stored) > largeService {
		// Waiting for the lock would keep a worker from the other services.
		if !r.large.TryLock() {
			return reconcile.Result{RequeueAfter: largeRetry}, nil
		}
		defer r.large.Unlock()
	}
	entry, _ := r.kept.LoadOrStore(client.ObjectKeyFromObject(stored), &kept[D]{})
	last := entry.(*kept[D])

	began := time.Now()
	report, writeErr, runErr := r.run(ctx, last, stored, live)
	report.Update = r.awaitGateway(&last.gateway, live, report.Update)
	blockedAfter, blocked := r.blockedDeletions(live, began)
	var result reconcile.Result
	var err error
	if runErr != nil {
		result, err = children.Result(runErr)
		err = r.warn(ctx, stored, internalError, err)
	} else {
		statusErr := r.warn(ctx, stored, updateFailed, r.writeStatus(ctx, stored, report))
		if left := last.gateway.left; left > 0 {
			// Unlike a requeue, this shows in the metrics as work that is still to come.
			r.delays.Add(r.queue, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(stored)}, left)
		}
		finalizerErr := r.warn(ctx, stored, internalError, r.setFinalizers(ctx, stored, report.Release, false))
		recheck := children.Soonest(report.RecheckAfter, blockedAfter, last.poll.next(pollState(report.Poll, stored, live), time.Now()))
		result, err = children.ResultWithin(recheck, writeErr, statusErr, finalizerErr)
	}

	switch _, stillFailing := errors.AsType[lastingError](writeErr); {
	case problem.From(runErr) != nil:
		err = r.warn(ctx, stored, updateFailed, r.reportObstacle(ctx, stored, last.failures.obstacle.steady(runErr, stored.GetGeneration()), false))
	case err != nil && last.failures.lasting():
		// The reconcile is retried anyway, and this write with it.
		_ = r.reportObstacle(ctx, stored, last.failures.obstacle.steady(err, stored.GetGeneration()), runErr == nil)
	case err != nil:
		last.failures.since = cmp.Or(last.failures.since, began)
	case runErr == nil:
		if !stillFailing {
			last.failures.since = time.Time{}
		}
		err = r.reportObstacle(ctx, stored, blocked, true)
	}
	return result, err
}

// run takes a service from Observe to Report. WriteErr is a problem that the report tells of.
func (r *reconciler[O, D, S]) run(ctx context.Context, last *kept[D], stored *unstructured.Unstructured, live children.Set) (report Report[S], writeErr, err error) {
	defer recovered(ctx, &err)
	// A stop or a deletion must not wait for an adoption.
	if runs(stored) {
		if live, err = r.takeBack(ctx, stored, live); err != nil {
			return report, nil, err
		}
	}
	for round := 1; ; round++ {
		reader := &recorder{Reader: r.reader}
		service := &Service{Stored: stored, Children: live, Reader: reader, Spec: &last.spec}
		if stored.GetDeletionTimestamp() != nil {
			if r.steps.Finalize != nil {
				report, err = r.steps.Finalize(ctx, service)
			}
			return report, nil, err
		}
		if waits, err := r.isLeavingGroup(ctx, &last.leaving, service); waits {
			return Report[S]{RecheckAfter: mergeWindow}, nil, err
		}
		seen, err := r.steps.Observe(ctx, service)
		if err != nil {
			return report, nil, err
		}
		plan, written := r.converge(ctx, last, seen, service, r.inputsOf(seen, service, reader))
		if written.WriteErr == nil && !runs(stored) {
			// What outlasts a stop needs an owner too.
			written.Children, written.WriteErr = r.takeBack(ctx, stored, written.Children)
		}
		if errors.Is(written.WriteErr, children.ErrAdopted) && round < maxAdoptions {
			// The plan did not take that child into account.
			live = written.Children
			continue
		}
		if errors.Is(written.WriteErr, errLateEndpoints) {
			// Asking the cache again is cheaper than a reconcile for each slice that changes.
			log.FromContext(ctx).V(1).Info("Waiting", "cause", written.WriteErr)
			return Report[S]{RecheckAfter: mergeWindow}, nil, nil
		}
		if _, failed := children.Result(written.WriteErr); failed != nil && last.failures.lasting() {
			written.WriteErr = lastingError{written.WriteErr}
		}
		if err := cmp.Or(problem.Retryable(written.WriteErr), problem.Retryable(written.RenderErr)); err != nil {
			return report, nil, err
		}
		written.WriteErr = last.failures.write.steady(written.WriteErr, stored.GetGeneration())
		report = r.steps.Report(seen, plan.Detail, written)
		report.RecheckAfter = children.Soonest(report.RecheckAfter, plan.RecheckAfter)
		return r.withContested(report, stored, r.Children.Contested(written.Children)), written.WriteErr, nil
	}
}

// runs is false for a service that is stopped or being deleted.
func runs(service *unstructured.Unstructured) bool {
	return service.GetDeletionTimestamp() == nil && !names.Stopped(service)
}

// takeBack adopts the children that have lost their owner. It fails if one is too large to have been read.
func (d *Driver[S]) takeBack(ctx context.Context, stored *unstructured.Unstructured, live children.Set) (children.Set, error) {
	for _, child := range children.All[client.Object](live) {
		if err := sizelimit.Err(child); err != nil {
			return live, err
		}
	}
	now, err := d.Children.Adopt(ctx, stored, live)
	d.announceAdoptions(ctx, stored, changesBetween(live, Written{Children: now}))
	return now, err
}

// converge renders and writes, unless the kept render shows that there is nothing to write.
func (r *reconciler[O, D, S]) converge(ctx context.Context, last *kept[D], seen O, service *Service, in inputs) (Plan[D], Written) {
	now, debug := time.Now(), log.FromContext(ctx).V(1)
	var changed []string
	if last.reusable || debug.Enabled() {
		changed = in.changedSince(last.inputs)
	}
	// The shared ConfigMap is no child, so only Share can tell whether it has changed.
	if plan, ok := last.reuse(changed, now); ok && r.Children.Share(ctx, plan.Shared) == nil {
		// The earlier versions of the children can then be freed.
		last.inputs = in
		_, err := r.awaitEndpoints(&last.endpoints, service, nil)
		return plan, Written{Children: service.Children, WriteErr: err}
	}
	debug.Info("Rendering", "changedInputs", changed)

	plan := r.render(seen, service)
	written := Written{RenderErr: firstError(plan.Groups)}
	written.Children, written.WriteErr = r.write(ctx, last, seen, service, &plan)
	changes := changesBetween(service.Children, written)
	last.gateway.note(changes, time.Now())
	logNewHashes(ctx, changes, changed)
	r.announceChanges(ctx, service.Stored, changes, plan.Events)
	// A render is kept only once the children are seen to match it, since a write can change the next render.
	last.keep(in, plan, len(changes) == 0 && written.WriteErr == nil && written.RenderErr == nil, now)
	if !last.reusable && !debug.Enabled() {
		// They take kilobytes for each service, and only the log would use them.
		last.inputs = inputs{}
	}
	return plan, written
}

func (r *reconciler[O, D, S]) render(seen O, service *Service) Plan[D] {
	unmanaged := r.steps.Unmanaged != nil && r.steps.Unmanaged(seen)
	if names.Stopped(service.Stored) && !unmanaged {
		// The history outlasts a stop.
		return Plan[D]{Groups: []Group{Keep(isRevision, nil)}}
	}
	return r.steps.Render(seen)
}

func (r *reconciler[O, D, S]) write(ctx context.Context, last *kept[D], seen O, service *Service, plan *Plan[D]) (children.Set, error) {
	if err := r.setFinalizers(ctx, service.Stored, plan.Finalizers, true); children.Refused(err) {
		return service.Children, problem.New(problem.ChildRejected, "the API server rejected the request to %v", err)
	} else if err != nil {
		return service.Children, err
	}
	if r.steps.BeforeWrite != nil {
		if err := r.steps.BeforeWrite(ctx, seen, plan); err != nil {
			return service.Children, err
		}
	}
	groups, lateErr := r.awaitEndpoints(&last.endpoints, service, plan.Groups)
	shareErr := r.Children.Share(ctx, plan.Shared)
	if shareErr != nil {
		// The pods need the ConfigMap, but a removal does not.
		groups = append(slices.DeleteFunc(slices.Clone(groups), func(g Group) bool { return g.remove == nil || g.superseded }), Keep(All, nil))
	}
	now, err := writeGroups(ctx, r.Children, service.Stored, service.Children, groups)
	return now, cmp.Or(err, shareErr, lateErr)
}

func (r *reconciler[O, D, S]) inputsOf(seen O, service *Service, reader *recorder) inputs {
	in := inputs{service: versionOf(service.Stored), reads: reader.versions, children: children.All[client.Object](service.Children)}
	if r.steps.RenderReads != nil {
		in.other = r.steps.RenderReads(seen)
	}
	return in
}

func (d *Driver[S]) writeStatus(ctx context.Context, service *unstructured.Unstructured, report Report[S]) error {
	if report.Update == nil {
		return nil
	}
	change, err := d.status.Write(ctx, service, report.Update)
	if change.After != nil {
		d.announceStatus(service, d.kind.common(change.Before).Conditions, d.kind.common(change.After).Conditions, report.EventReasons)
	}
	return err
}
