// Package controller moves LLMInferenceServices from the v1alpha2 InferencePool to v1.
//
// It owns the v1alpha2 pools, called mirrors, and three conditions of each service. Routes and v1
// pools it only reads: router-controller moves a route when it sees the verdict. Package pool holds
// the rules that the two share, and says why they are safe.
package controller

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/watch"
)

var mirrors = children.Define(&pool.Mirror{}, children.Rules[*pool.Mirror]{Optional: true})

// Setup declares the migrator's watches and starts its controller.
func Setup(a *app.App) error {
	r := &reconciler{
		watches: a.Watches,
		live:    a.GetAPIReader(),
		services: a.Watches.PrivateCache(watch.Kind{
			Object:  watch.Unstructured(v1alpha2.ServiceKind),
			Indexes: map[string]client.IndexerFunc{mirrorIndex: ownMirror},
		}),
		config:   config.Loader{Namespace: a.SystemNamespace},
		children: children.NewWriter(a, v1alpha2.ServiceKind.GroupKind(), llm.RouterChildren, mirrors),
		census:   newCensus(),
	}
	r.status = llmstatus.NewWriter(a, llmstatus.Migrator, r.services)
	if err := metrics.Registry.Register(r.census); err != nil {
		return fmt.Errorf("register the metrics: %w", err)
	}
	llm.WatchConfigs(a.Watches)
	a.Watches.Cache(watch.Kind{Object: &inferencev1.InferencePool{}, Optional: true, Selector: llm.RouterChildren, Matters: watch.SpecChanged})
	sources := append(r.children.Sources(),
		watchRoutes(a.Watches, r.services),
		r.services.Source(&handler.EnqueueRequestForObject{}, llmstatus.Migrator.Wakes(pool.Reads)))
	return a.Control("pool-migration", r, sources...)
}
