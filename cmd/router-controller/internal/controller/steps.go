package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

type statusReport = driver.Report[llmstatus.Status]

// router holds what the steps need beside the service and its children.
type router struct {
	*app.App
	config   *config.Loader
	services directory
	children *children.Writer
	status   *llmstatus.Writer
	claims   *claims.Registry
}

// view is a service as Observe left it.
type view struct {
	*driver.Service
	now time.Time
	// seen is nil if the service is stopped, or if specErr says why its spec cannot be read.
	seen    *observed
	specErr error

	visibility visibility.Decision
	// held is zero if the service is stopped.
	held    held
	dropped droppedScheduler
}

func (r router) steps() driver.Steps[view, plan, llmstatus.Status] {
	return driver.Steps[view, plan, llmstatus.Status]{
		Observe: r.observe, Render: renderView, BeforeWrite: r.beforeWrite, Report: reportView, LeaveGroup: r.leaveOnStop, Finalize: r.finalize,
	}
}

func (r router) observe(ctx context.Context, service *driver.Service) (v view, err error) {
	v = view{Service: service, now: time.Now(), visibility: visibilityOf(service)}
	if names.Stopped(service.Stored) {
		// A stop needs nothing but ownership, so it works whatever is wrong with the spec.
		return v, nil
	}
	if v.held, err = r.observeHeld(ctx, service); err != nil {
		return v, err
	}
	if v.seen, err = observe(ctx, service, r.config); err != nil {
		v.seen, v.specErr = nil, err
		return v, problem.Retryable(err)
	}
	if v.seen.claim().Group == v.held.self.Group {
		v.held.frozen = v.seen.missesReferences()
	} else {
		// The service is leaving its group, whose members will not wait for its routes when they are deleted.
		v.held.members = nil
	}
	if v.seen.neighbours, err = r.services.neighbours(ctx, v.seen.service); err != nil {
		return v, err
	}
	v.seen.scheduler.RolesOnly, v.seen.scheduler.Now, v.seen.scheduler.Preview = len(r.Namespaces) > 0, v.now, r.DryRun
	if v.seen.scheduler.Budgets, err = rolling.ReadBudgets(ctx, service.Reader, service.Stored.GetNamespace()); err != nil {
		return v, err
	}
	if v.seen.scheduler.Pods, err = llm.ListPods(ctx, r.Watches, service.Stored); err != nil {
		return v, err
	}
	v.dropped, err = r.observeDropped(ctx, v)
	return v, err
}

func renderView(v view) driver.Plan[plan] {
	p := plan{}.holdingRoutes()
	if v.seen != nil {
		p = render(v.seen, v.now)
	}
	// The groups follow from the claims, in beforeWrite.
	out := driver.Plan[plan]{RecheckAfter: children.Soonest(p.decision.RecheckAfter, p.scheduler.Rollout.RecheckAfter, p.trial.Left, v.dropped.unused.Left), Detail: p}
	if v.seen != nil && v.seen.claim().Group != "" {
		out.Finalizers = []string{finalizer}
	}
	return out
}

func (r router) beforeWrite(ctx context.Context, v view, p *driver.Plan[plan]) error {
	if err := r.claimAddresses(ctx, v, p); err != nil {
		return err
	}
	return r.recordV1(ctx, v, p)
}

// recordV1 comes before the route is moved or deleted, so that no crash loses the fact that it was on v1.
func (r router) recordV1(ctx context.Context, v view, p *driver.Plan[plan]) error {
	if !pool.MustRecord(v.Stored, mainRoute(v.Children, v.Stored.GetName()), p.Detail.decision) {
		return nil
	}
	return r.status.RecordPoolV1(ctx, v.Stored)
}

func reportView(v view, p plan, done driver.Written) (r statusReport) {
	withRecords := func(part *llmstatus.Status) statusReport {
		part.Annotations = v.visibility.Record(p.verdict.Record(part.Annotations))
		if v.dropped.unused.Since != "" {
			part.Annotations = labels.Merge(part.Annotations, labels.Set{unusedKey: v.dropped.unused.Since})
		}
		return driver.LLMReport(llmstatus.Router, v.Stored, part)
	}
	switch {
	case v.specErr != nil:
		// workload-controller reports the spec.
		stored := status.Of[llmstatus.Status](v.Stored)
		part := reportUnreadable(stored, v.visibility.Private)
		if r = withRecords(part); equality.Semantic.DeepEqual(part, llmstatus.Router.Part(stored)) {
			return statusReport{}
		}
		return r
	case v.seen == nil:
		r = withRecords(reportStopped(status.Of[llmstatus.Status](v.Stored), problem.From(done.WriteErr)))
	case done.WriteErr == nil && done.RenderErr == nil && quietFor(v.seen, p) > 0:
		r.RecheckAfter = quietFor(v.seen, p)
	default:
		r = withRecords(report(v.seen, p, done))
	}
	if v.visibility.Note != "" {
		// Unlike the router's other notes, one about authentication deserves a Warning.
		r.EventReasons = map[string]string{llmstatus.RouterFieldsIgnored: llmstatus.FieldsIgnored}
	}
	r.Release, r.Poll = []string{keys.KServeFinalizer}, v.dropped.named
	if v.seen == nil || v.seen.claim().Group == "" {
		r.Release = append(r.Release, finalizer)
	}
	return r
}

// mirrorGrace is the part of pool.MirrorWait in which pool-migrator usually makes its pool.
const mirrorGrace = 3 * time.Second

// quietFor is how long a new service's first report can wait for its route, which saves a status write.
func quietFor(o *observed, p plan) time.Duration {
	if !p.decision.Wait || status.Find(o.service.Status.Conditions, llmstatus.InferencePoolReady) != nil {
		return 0
	}
	return p.decision.RecheckAfter - (pool.MirrorWait - mirrorGrace)
}
