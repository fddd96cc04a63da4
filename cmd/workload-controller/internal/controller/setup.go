// Package controller connects the steps of package workload to a cluster, or to files.
//
// It owns a service's model Deployments and LeaderWorkerSets, their accounts and scalers, the
// workload Service and the TLS Secret. It only reads pods, events, configs, pools and users' credentials.
package controller

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/configs"
	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/workload"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/metrics"
	"github.com/quartet-serving/quartet/shared/rollout"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Setup starts the controller of services and the controller of configs.
func Setup(a *app.App, updates *rollout.Policy) error {
	version, err := a.ServerVersion()
	if err != nil {
		return err
	}
	services := a.Watches.PrivateCache(watch.Kind{
		Object:  watch.Unstructured(v1alpha2.ServiceKind),
		Indexes: map[string]client.IndexerFunc{configs.UsersIndex: configs.Used(a.SystemNamespace)},
	})
	configCache := llm.WatchConfigs(a.Watches)
	a.Watches.Named(watch.Kind{Object: &corev1.Secret{}})
	a.Watches.Named(watch.Kind{Object: &corev1.ServiceAccount{}})
	a.Watches.Named(watch.Kind{Object: &inferencev1.InferencePool{}, Optional: true})
	a.Watches.Named(watch.Kind{Object: watch.Unstructured(workload.OlderPoolKind), Optional: true})

	r := &reconciler{
		App:           a,
		services:      services,
		refusals:      watchRefusals(a.Watches),
		config:        &config.Loader{Namespace: a.SystemNamespace},
		children:      children.NewWriter(a, v1alpha2.ServiceKind.GroupKind(), llm.WorkloadChildren, workload.Kinds...),
		status:        llmstatus.NewWriter(a, llmstatus.Workload, services),
		serverVersion: version,
	}
	if err := metrics.ReportFleet(a, a.Watches, services); err != nil {
		return err
	}
	sources := append(r.children.Sources(),
		services.Source(&handler.EnqueueRequestForObject{}, llmstatus.Workload.Wakes(nil)),
		services.Stops(),
		r.refusals.source(services),
		llm.WatchPods(a.Watches, workload.Pods))
	if err := a.Control("workload", r, sources...); err != nil {
		return err
	}
	if err := updates.Start(a, services, r.children); err != nil {
		return err
	}
	return configs.Setup(a, configCache, services)
}
