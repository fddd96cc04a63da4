package controller

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/certs"
	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/workload"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/watch"
)

type report = driver.Report[llmstatus.Status]

// observer holds what Observe reads beside the service and its children.
type observer struct {
	watches       *watch.Set
	rejections    rejections
	cache         *modelcache.Store
	config        *config.Loader
	serverVersion string
	preview       bool
}

func (o observer) steps() driver.Steps[*workload.Observed, *workload.Plan, llmstatus.Status] {
	return driver.Steps[*workload.Observed, *workload.Plan, llmstatus.Status]{
		Observe:     o.observe,
		Render:      render,
		RenderReads: (*workload.Observed).RenderReads,
		BeforeWrite: o.beforeWrite,
		Report:      reportOn,
		Finalize:    o.finalize,
	}
}

func (o observer) observe(ctx context.Context, service *driver.Service) (seen *workload.Observed, err error) {
	live := workload.Live{Children: service.Children, Spec: service.Spec, ServerVersion: o.serverVersion, Now: time.Now(), Preview: o.preview}
	if live.Budgets, err = rolling.ReadBudgets(ctx, service.Reader, service.Stored.GetNamespace()); err != nil {
		return nil, err
	}
	if live.Pods, err = llm.ListPods(ctx, o.watches, service.Stored); err != nil {
		return nil, err
	}
	if live.Rejections, err = o.rejections.of(ctx, service.Children); err != nil {
		return nil, err
	}
	if live.Cache, err = o.cache.Observe(ctx, service); err != nil {
		return nil, err
	}
	return workload.Observe(ctx, service.Reader, o.config, service.Stored, live)
}

func render(seen *workload.Observed) driver.Plan[*workload.Plan] {
	plan, err := workload.Render(seen)
	if err != nil {
		return driver.Plan[*workload.Plan]{Groups: []driver.Group{driver.Apply(workload.Repairs(seen, err)...), driver.Keep(driver.All, err)}}
	}
	return driver.Plan[*workload.Plan]{
		Groups: []driver.Group{
			driver.Apply(plan.Rollout.First...), driver.Orphan(plan.Rollout.Orphans...),
			// KEDA rejects a workload that another scaler still has.
			driver.Supersede(plan.Supersedes), driver.Apply(plan.Children...),
			driver.Apply(plan.Rollout.Last...), driver.Keep(plan.OldPodsNeed, nil),
		},
		Shared: plan.CABundle, Reusable: plan.Rollout.Settled && !seen.Service.ReadsStatus && !plan.Requests.Active, Detail: plan,
		RecheckAfter: children.Soonest(plan.Rollout.RecheckAfter, plan.Requests.RecheckAfter),
	}
}

func (o observer) beforeWrite(ctx context.Context, seen *workload.Observed, plan *driver.Plan[*workload.Plan]) error {
	if err := issueCertificate(seen, plan); err != nil {
		return err
	}
	return modelcache.Apply(ctx, o.cache, seen.Cache, cmp.Or(plan.Detail, &workload.Plan{}).Cache, plan)
}

func issueCertificate(seen *workload.Observed, plan *driver.Plan[*workload.Plan]) (err error) {
	if p := plan.Detail; p != nil {
		var renewal time.Duration
		renewal, err = certs.Fill(p.Secret, children.Get[corev1.Secret](seen.Children, p.Secret.Name), p.Certificate, time.Now())
		plan.RecheckAfter = children.Soonest(plan.RecheckAfter, renewal)
	}
	return err
}

func reportOn(seen *workload.Observed, plan *workload.Plan, written driver.Written) report {
	after := *seen
	after.Children = written.Children
	r := driver.LLMReport(llmstatus.Workload, seen.Stored, workload.Report(&after, plan, cmp.Or(written.RenderErr, written.WriteErr)))
	if plan != nil && plan.OverridesInitializer {
		r.EventReasons = map[string]string{llmstatus.FieldsIgnored: "StorageInitializerOverride"}
	}
	r.Release, r.Poll = releasable(seen), plan != nil && plan.Requests.Poll
	return r
}

func (o observer) finalize(ctx context.Context, service *driver.Service) (report, error) {
	seen, err := o.observe(ctx, service)
	if err != nil {
		return report{}, err
	}
	return report{Release: releasable(seen)}, nil
}

// releasable leaves the finalizer of a service with a router to router-controller. Others must not have to
// wait for a component that they don't use.
func releasable(seen *workload.Observed) []string {
	if seen.MayHaveRouter() {
		return nil
	}
	return []string{keys.KServeFinalizer}
}
