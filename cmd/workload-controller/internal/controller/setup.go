// Package controller connects the steps of package workload to a cluster, or to files.
//
// It owns a service's model Deployments and LeaderWorkerSets, their ServiceAccounts, scalers and budgets, its
// revisions, the workload Service and the TLS Secret.
// It only reads pods, events, configs, pools, storage containers and users' credentials.
package controller

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/configs"
	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/workload"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/rollout"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Setup starts the controller of services and the controller of configs.
func Setup(a *app.App, updates *rollout.Policy) error {
	version, err := a.ServerVersion()
	if err != nil {
		return err
	}
	d := driver.New(a, driver.LLM, driver.Options{
		Children: workload.Kinds, Selector: llm.WorkloadChildren, AwaitEndpoints: true,
		Indexes: map[string]client.IndexerFunc{configs.UsersIndex: configs.Used(a.SystemNamespace)},
	})
	configCache := llm.WatchConfigs(a.Watches)
	a.Watches.Named(watch.Kind{Object: &corev1.Secret{}})
	a.Watches.Named(watch.Kind{Object: &corev1.ServiceAccount{}})
	a.Watches.Named(watch.Kind{Object: &inferencev1.InferencePool{}, Optional: true})
	a.Watches.Named(watch.Kind{Object: watch.Unstructured(workload.OlderPoolKind), Optional: true})

	o := observer{watches: a.Watches, rejections: watchRejections(a.Watches), config: &config.Loader{Namespace: a.SystemNamespace}, serverVersion: version, preview: a.DryRun}
	sources := append(d.Sources(statusMatters(d.Children)), o.rejections.source(d.Services), llm.WatchPods(a.Watches, workload.Pods))
	sources = append(sources, podneeds.WatchStorageContainers(a.Watches, d.Services), rolling.WatchBudgets(a.Watches, d.Services))
	o.cache = modelcache.Watch(a, d.Services)
	sources = append(sources, o.cache.Sources()...)
	return errors.Join(
		a.Control("workload", driver.Reconciler(d, o.steps()), sources...),
		autoscale.Setup(a, d.Children),
		d.ReportFleet(),
		updates.Start(a, d.Services, d.Children),
		configs.Setup(a, configCache, d.Services),
	)
}

// statusMatters passes changes to the picker only for a service with prefill pods, whose removal waits for it.
func statusMatters(writer *children.Writer) predicate.Predicate {
	hasPrefill := predicate.NewPredicateFuncs(func(service client.Object) bool {
		live, err := writer.Observe(context.Background(), service)
		return err != nil || workload.HasPrefill(service.(*unstructured.Unstructured), live)
	})
	return predicate.Or(llmstatus.Workload.Wakes(nil), predicate.And(hasPrefill, llmstatus.Workload.Wakes(workload.ReadsOfStatus)))
}
