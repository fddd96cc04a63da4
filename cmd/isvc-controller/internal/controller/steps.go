package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/report"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/claims"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/watch"
)

// observer holds what the steps need beside the service and its children.
type observer struct {
	*app.App
	pods          *watch.Cache
	config        *config.Loader
	children      *children.Writer
	claims        *claims.Registry
	cache         *modelcache.Store
	serverVersion string
}

func (o observer) steps() driver.Steps[*plan.Observed, rendered, report.Status] {
	return driver.Steps[*plan.Observed, rendered, report.Status]{
		Observe:   o.observe,
		Unmanaged: unmanaged,
		Render:    render,
		RenderReads: func(seen *plan.Observed) any {
			return []any{report.Readiness(seen), seen.StatusReads(), o.claims.Version(seen.Stored), seen.Cache.RenderReads()}
		},
		BeforeWrite: func(ctx context.Context, seen *plan.Observed, p *driver.Plan[rendered]) error {
			if err := modelcache.Apply(ctx, o.cache, seen.Cache, cmp.Or(p.Detail.plan, &plan.Plan{}).Downloads, p); err != nil {
				return err
			}
			o.rejectedFirst(ctx, seen, p)
			return o.claim(ctx, seen, p)
		},
		Report: o.report,
		Finalize: func(context.Context, *driver.Service) (driver.Report[report.Status], error) {
			return driver.Report[report.Status]{Release: []string{kserveFinalizer}}, nil
		},
	}
}

func unmanaged(seen *plan.Observed) bool { return seen.Mode.Foreign() != nil }

func (o observer) observe(ctx context.Context, service *driver.Service) (*plan.Observed, error) {
	stored, reader := service.Stored, service.Reader
	if len(o.Namespaces) > 0 {
		reader = runtimes.WithRolesOnly(reader)
	}
	var pods corev1.PodList
	err := o.pods.List(ctx, &pods, client.InNamespace(stored.GetNamespace()), client.MatchingFields{serviceIndex: stored.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", client.ObjectKeyFromObject(stored), err)
	}
	live := plan.Live{Children: service.Children, Pods: pods.Items, Now: time.Now(), Preview: o.DryRun}
	if live.Budgets, err = rolling.ReadBudgets(ctx, reader, stored.GetNamespace()); err != nil {
		return nil, err
	}
	if live.Cache, err = o.cache.Observe(ctx, service); err != nil {
		return nil, err
	}
	seen, err := plan.Observe(ctx, reader, o.config, stored, live)
	if err != nil {
		return nil, err
	}
	err = o.findInheritedRoutes(ctx, seen)
	service.Children = seen.Children
	return seen, err
}

func render(seen *plan.Observed) driver.Plan[rendered] {
	var p driver.Plan[rendered]
	if unmanaged(seen) {
		p.Groups = append(p.Groups, driver.Keep(driver.All, seen.Invalid))
		return p
	}
	if seen.Exposure() == network.Private {
		// A service that is no longer public loses its routes even if the rest cannot be rendered or written.
		p.Groups = append(p.Groups, driver.Remove(driver.IsRoute))
	}
	// Whatever keeps a route as it is, a canary has a share in it only while it is ready.
	reweighted := seen.Reweighted()
	wanted, err := plan.Render(seen, report.Readiness(seen))
	if err != nil {
		p.Groups = append(p.Groups, driver.Apply(reweighted...), driver.Keep(driver.All, err))
		return p
	}
	kept := slices.DeleteFunc(slices.Clone(reweighted), func(route client.Object) bool { return !wanted.KeepsRoute(seen.Route(route)) })
	p.Groups = append(p.Groups, driver.Apply(wanted.Children...), driver.Apply(kept...), driver.Fallback(reweighted...))
	if wanted.RouteErr != nil {
		p.Groups = append(p.Groups, driver.Keep(driver.IsRoute, wanted.RouteErr))
	}
	p.Shared, p.Events, p.Reusable, p.Detail = wanted.CABundle, takeoverEvents(seen, wanted), wanted.Settled(), rendered{plan: wanted}
	p.RecheckAfter = wanted.RecheckAfter
	return p
}

func (o observer) report(seen *plan.Observed, detail rendered, written driver.Written) driver.Report[report.Status] {
	after := *seen
	after.Children = written.Children
	failure := written.RenderErr
	if detail.plan != nil {
		failure = detail.plan.Err
	}
	r := driver.Report[report.Status]{Update: report.Result{
		Observed: &after, Plan: detail.plan, Failure: cmp.Or(written.WriteErr, failure),
		Claims: detail.verdict, Published: seen.Visibility(), ServerVersion: o.serverVersion,
	}.Apply}
	if !unmanaged(seen) {
		r.Release = []string{kserveFinalizer}
	}
	// A crash of a main container enqueues nothing, so it takes a poll to notice one.
	r.Poll = report.Unsettled(&after) || (detail.plan != nil && detail.plan.Requests.Poll)
	return r
}
