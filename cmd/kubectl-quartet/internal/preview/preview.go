// Package preview says what the controllers of this version would do to a cluster, as it is or after an
// edit. It runs their own reconcilers as a dry run, and writes nothing.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Previewer looks at a cluster as one installation would.
type Previewer struct {
	Cluster      *cluster.Cluster
	Installation cluster.Installation
	// Kinds are the kinds of service to look at.
	Kinds []*cluster.Kind
	// Diff fills in the changes line by line, and also finds those that are held.
	Diff bool
}

// Run previews the cluster. With an edit, it leaves out the services that the edit does not concern.
func (p Previewer) Run(ctx context.Context, edit *Edit) (Report, error) {
	if edit == nil {
		return p.withHeld(ctx, nil)
	}
	if edit.Installation != nil {
		p.Installation = *edit.Installation
	}
	report, err := p.withHeld(ctx, edit.Objects)
	report.Blockers = append(report.Blockers, edit.Blockers...)
	// A chart comes with this version of the controllers, which concerns every service.
	if err != nil || edit.Installation != nil {
		return report, err
	}
	named, shared := map[key]bool{}, false
	for _, obj := range edit.Objects {
		if kind := cluster.KindOf(obj.GroupVersionKind().GroupKind()); kind != nil {
			named[key{kind.Kind, obj.GetNamespace(), obj.GetName()}] = true
		} else {
			shared = true
		}
	}
	before := report
	if shared {
		before, err = p.withHeld(ctx, nil)
	}
	unchanged := before.byKey()
	report.Services = slices.DeleteFunc(slices.Clone(report.Services), func(s Service) bool {
		return !named[s.key()] && s.sameAs(unchanged[s.key()])
	})
	return report, err
}

// withHeld finds the held changes as those that the rollout annotation would add.
func (p Previewer) withHeld(ctx context.Context, applied []*unstructured.Unstructured) (Report, error) {
	report, err := p.plan(ctx, applied, func(*cluster.Service) {})
	held := report.byKey()
	maps.DeleteFunc(held, func(_ key, s Service) bool { return s.Held == "" })
	if err != nil || !p.Diff || len(held) == 0 {
		return report, err
	}
	release := labels.Set{names.RolloutAnnotation: string(uuid.NewUUID())}
	released, err := p.plan(ctx, applied, func(s *cluster.Service) {
		if _, ok := held[key{s.Kind.Kind, s.GetNamespace(), s.GetName()}]; ok {
			s.SetAnnotations(labels.Merge(s.GetAnnotations(), release))
		}
	})
	if err != nil {
		return report, err
	}
	after := released.byKey()
	for i := range report.Services {
		s := &report.Services[i]
		for _, change := range after[s.key()].Changes {
			anyway := slices.ContainsFunc(s.Changes, func(c dryrun.Change) bool { return c.EndsPods() && c.Kind == change.Kind && c.Name == change.Name })
			if s.Held != "" && change.EndsPods() && !anyway {
				s.HeldChanges = append(s.HeldChanges, change)
			}
		}
	}
	return report, nil
}

// plan runs each controller that is installed, or all if none is.
func (p Previewer) plan(ctx context.Context, applied []*unstructured.Unstructured, editService func(*cluster.Service)) (Report, error) {
	if err := p.adoptEnvironment(); err != nil {
		return Report{}, err
	}
	seen := &optOuts{}
	config := p.overlaid(applied, func(s *cluster.Service) {
		forgetVerdicts(s)
		editService(s)
		seen.note(s)
	})
	options := app.PlanOptions{Scope: p.Installation.Scope(), KServeNamespace: p.Installation.KServeNamespace(), Diff: p.Diff}
	var plans []*plan
	group, ctx := errgroup.WithContext(ctx)
	for _, kind := range p.Kinds {
		for _, controller := range kind.Controllers {
			if len(p.Installation.Controllers) > 0 && p.Installation.Controllers[controller.Name] == nil {
				continue
			}
			one := &plan{kind: kind}
			plans = append(plans, one)
			group.Go(func() (err error) {
				if one.Report, err = controller.Plan(ctx, config, options); err != nil {
					return fmt.Errorf("preview %s: %w", controller.Name, err)
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}
	report := combine(plans)
	for i := range report.Services {
		s := &report.Services[i]
		s.Automatic = s.Held != "" && p.Installation.Flag("update-policy") == "Automatic" && !seen.has(s.key())
	}
	return report, nil
}

// adoptEnvironment gives this process the settings that the controllers take from theirs. It must come
// before the first plan, because the cluster's domain is read only once.
func (p Previewer) adoptEnvironment() error {
	env := p.Installation.Env()
	for _, name := range keys.Variables {
		if err := os.Setenv(name, cmp.Or(env[name], os.Getenv(name))); err != nil {
			return err
		}
	}
	return nil
}

func (p Previewer) overlaid(applied []*unstructured.Unstructured, editService func(*cluster.Service)) *rest.Config {
	resourceOf := func(kind schema.GroupVersionKind) schema.GroupResource {
		if kind.Kind == "Gateway" {
			// The guess would be "gatewaies".
			return schema.GroupResource{Group: kind.Group, Resource: "gateways"}
		}
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		return plural.GroupResource()
	}
	objects := map[schema.GroupResource][]*unstructured.Unstructured{}
	for _, kind := range cluster.Kinds {
		objects[resourceOf(kind.GroupVersionKind)] = nil
	}
	for _, obj := range applied {
		resource := resourceOf(obj.GroupVersionKind())
		objects[resource] = append(objects[resource], obj)
	}
	config := rest.CopyConfig(p.Cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return overlay{next, objects, editService} })
	return config
}

// forgetVerdicts drops the conditions that a plan reads its blockers and held updates from. Each of an LLM
// service's controllers renews only its own, and would repeat what another said before the edit.
func forgetVerdicts(s *cluster.Service) {
	conditions, _, _ := unstructured.NestedSlice(s.Object, "status", "conditions")
	if s.Kind != cluster.LLM || len(conditions) == 0 || len(conditions) != len(s.Status.Conditions) {
		return
	}
	var kept []any
	for i, c := range s.Status.Conditions {
		condition, _ := conditions[i].(map[string]any)
		switch {
		case reasons.EditNotApplied(c.Reason):
			// The member of a group keeps its share by such a reason. This one does that too, and is no blocker.
			condition["reason"] = problem.ChildRejected
		case reasons.Blocks(c.Reason), c.Reason == reasons.UpdateHeld:
			continue
		}
		kept = append(kept, condition)
	}
	// The status is a map, since it has conditions.
	_ = unstructured.SetNestedSlice(s.Object, kept, "status", "conditions")
}

// sameAs leaves out the text of a new object, which may hold a key that was made for this run.
func (s Service) sameAs(other Service) bool {
	steady := func(s Service) Service {
		s.Changes = slices.Clone(s.Changes)
		for i, change := range s.Changes {
			if change.Action == dryrun.Create || change.Kind == "Secret" {
				s.Changes[i].Diff = ""
			}
		}
		return s
	}
	return reflect.DeepEqual(steady(s), steady(other))
}
