package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// RenderFiles serves `render -f`. It assumes that the Gateways, routes and pools which a service names
// exist, and that the members of its group which the files hold are ready.
func RenderFiles(ctx context.Context, files watch.Reader, systemNamespace string, stored *unstructured.Unstructured) (app.Rendered, error) {
	if names.Stopped(stored) {
		return app.Rendered{}, nil
	}
	o, err := observe(ctx, &driver.Service{Stored: stored, Reader: files}, &config.Loader{Namespace: systemNamespace})
	if err != nil {
		return app.Rendered{}, err
	}
	p := renderScheduler(o)
	if p.schedulerErr != nil || !o.service.ManagesRoute() {
		p = p.withPolicies(o, "")
		return app.Rendered{Objects: append(p.objects, p.scheduler.Rollout.Last...), Warnings: p.ignored}, p.schedulerErr
	}
	if o.members, err = membersInFiles(ctx, files, o); err != nil {
		return app.Rendered{}, err
	}
	routed, err := renderRoutes(o, time.Now())
	if err != nil {
		return app.Rendered{}, err
	}
	p = p.withPolicies(o, routed.decision.Group)
	rendered := app.Rendered{Objects: slices.Concat(p.objects, routed.routes, p.scheduler.Rollout.Last), Warnings: append(p.ignored, routed.ignored...)}
	if degraded := status.Find(routed.split.Conditions, llmstatus.GroupDegraded); degraded != nil {
		rendered.Warnings = append(rendered.Warnings, degraded.Message)
	}
	return rendered, nil
}

func membersInFiles(ctx context.Context, files watch.Reader, o *observed) ([]group.Member, error) {
	name := o.claim().Group
	if name == "" {
		return nil, nil
	}
	list := watch.UnstructuredList(v1alpha2.ServiceKind)
	if err := files.List(ctx, list, client.InNamespace(o.service.Namespace)); err != nil {
		return nil, fmt.Errorf("list the members of group %s: %w", name, err)
	}
	configs := watch.UnstructuredList(v1alpha2.ConfigKind)
	if err := files.List(ctx, configs); err != nil {
		return nil, fmt.Errorf("list the configs that may name group %s: %w", name, err)
	}
	inheritable := slices.ContainsFunc(configs.Items, func(c unstructured.Unstructured) bool { return mayNameGroup(&c, name) })
	var members []group.Member
	for i := range list.Items {
		// Merging every service once for each grouped one would take quadratic time.
		if !inheritable && !mayNameGroup(&list.Items[i], name) {
			continue
		}
		// A service that does not resolve is reported in its own turn.
		s, err := llm.Resolve(ctx, files, o.config, &list.Items[i])
		if err != nil || !s.ManagesRoute() || group.ClaimOf(s).Group != name {
			continue
		}
		m := group.Member{Name: s.Name, Claim: group.ClaimOf(s), Stopped: names.Stopped(s), Routable: true, Managed: s.ManagesScheduler()}
		m.Private = visibility.Decide(s, s.Status.Annotations, false).Private
		if s.Scheduler() != nil {
			m.Pool, m.Progress = s.PoolName(), pool.ProgressOf(&s.Status)
		}
		members = append(members, m)
	}
	return members, nil
}

// mayNameGroup reports whether a service or a config names the group, or has a template in its place.
func mayNameGroup(obj *unstructured.Unstructured, name string) bool {
	written, _, _ := unstructured.NestedString(obj.Object, "spec", "router", "route", "group")
	return written == name || strings.Contains(written, "{{")
}
