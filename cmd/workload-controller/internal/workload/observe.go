package workload

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/storage"
	"github.com/quartet-serving/quartet/shared/watch"
)

// OlderPoolKind is watched only to learn whether it is served.
var OlderPoolKind = schema.GroupVersionKind{Group: llm.PoolGroupV1alpha2, Version: "v1alpha2", Kind: "InferencePool"}

// Live is what exists of a service in a cluster. It is zero for a service read from a file.
type Live struct {
	Children children.Set
	Pods     []corev1.Pod
	// Rejections are the namespace's events of StatefulSets that could not make a pod.
	Rejections    []corev1.Event
	ServerVersion string
	// Budgets are other people's in the namespace.
	Budgets []policyv1.PodDisruptionBudget
	Now     time.Time
	// Preview is set in a dry run.
	Preview bool
	Cache   modelcache.Observed
	// Spec is the merged spec of the last reconcile.
	Spec *driver.KeptSpec
}

// Observed is all that Render and Report go by.
type Observed struct {
	Live
	Stored   *unstructured.Unstructured
	Previous *llmstatus.Status
	Stopped  bool
	Config   *config.Config
	// Service is nil if Unresolved says why there is no merged spec.
	Service    *llm.Service
	Unresolved error
	// Unmet is a problem that keeps the whole service from being rendered.
	Unmet error
	// SchedulerErr is a problem with the scheduler's config, which running model pods do not depend on.
	SchedulerErr error

	// PresetNames are the status annotations that keep the service on its presets.
	PresetNames map[string]string
	// KEDA is whether it is installed, and is looked up only for a service that needs it.
	KEDA bool
	// PoolGroup is the API group in which a routing sidecar should look for its pool.
	PoolGroup string
	// PoolSelector is nil if the service has no pool.
	PoolSelector map[string]string
	// Picker is the name of the endpoint picker's Service, if there is one.
	Picker                string
	DefaultServiceAccount *corev1.ServiceAccount
	CABundle              *corev1.ConfigMap
	// caBundleErr matters only to pods that would mount the bundle.
	caBundleErr       error
	StorageContainers []storage.Container
	// Credentials are keyed by variant, as are BadInputs, the problems with what a side's pods are rendered from.
	Credentials map[variant]storage.Credentials
	BadInputs   map[variant]error
	// Absent holds the Secret, ConfigMap or key that a live workload's pods refer to, and that is missing.
	Absent map[variant]*problem.Problem
}

// Observe reads what a service depends on. Problems are part of the answer; an error is a failure to look.
func Observe(ctx context.Context, reader watch.Reader, loader *config.Loader, stored *unstructured.Unstructured, live Live) (*Observed, error) {
	seen := &Observed{
		Live: live, Stored: stored, Previous: statusof.Stored[llmstatus.Status](stored), Stopped: names.Stopped(stored),
		Credentials: map[variant]storage.Credentials{}, BadInputs: map[variant]error{}, Absent: map[variant]*problem.Problem{},
	}
	seen.PresetNames = llm.PinnedNames(seen.Previous.Annotations)
	seen.Unresolved = seen.resolve(ctx, reader, loader)
	if seen.Stopped {
		// A stop depends on nothing, not even on the reads above.
		return seen, nil
	}
	if seen.Unresolved != nil {
		return seen, problem.Retryable(seen.Unresolved)
	}
	seen.Unmet = seen.readReferences(ctx, reader)
	return seen, problem.Retryable(seen.Unmet)
}

// RenderReads returns what Render reads of the service's status and of its pods.
func (o *Observed) RenderReads() any {
	addresses := map[types.UID][]any{}
	for _, pod := range o.Pods {
		addresses[pod.UID] = []any{pod.Status.PodIP, pod.Status.PodIPs}
	}
	return []any{o.Previous.Annotations, o.Cache.RenderReads(), addresses}
}

// MayHaveRouter is false when the service is known to ask nothing of router-controller.
func (o *Observed) MayHaveRouter() bool {
	if o.Service != nil {
		return o.Service.WantsRouter()
	}
	_, own, _ := unstructured.NestedFieldNoCopy(o.Stored.Object, "spec", "router")
	return own || status.IsTrue(o.Previous.Conditions, llmstatus.RouterRequested)
}

func (o *Observed) resolve(ctx context.Context, reader watch.Reader, loader *config.Loader) (err error) {
	if o.Config, err = loader.Load(ctx, reader); err != nil {
		return err
	}
	// A running service goes on past a broken key that only its pod templates depend on.
	running := slices.ContainsFunc(variants, func(s variant) bool { return o.liveWorkload(s) != nil })
	keys := []string{config.KeyScheduler}
	if !running {
		keys = slices.Concat(keys, templateKeys, []string{config.KeyStorageInitializer, config.KeyCredentials})
	}
	if err := o.Config.Err(keys...); err != nil {
		return err
	}
	o.Service, err = o.Spec.Resolve(ctx, reader, o.Config, o.Stored)
	if rest := llm.WithoutScheduler(err); rest != nil && running {
		o.Service, o.SchedulerErr = rest, err
		return nil
	}
	return err
}

// templateKeys are the ConfigMap's keys that every pod template depends on. Package storage checks its own.
var templateKeys = []string{config.KeyIngress, config.KeySecurity, config.KeyImages}

func (o *Observed) readReferences(ctx context.Context, reader watch.Reader) error {
	if o.Service.Annotations[draClass] != "" && !reader.Installed(ctx, &resourcev1.ResourceClaimTemplate{}) {
		return problem.New(problem.CRDNotInstalled,
			"the annotation %s needs resource.k8s.io/v1, which Kubernetes serves from 1.34; upgrade the cluster, or remove the annotation", draClass)
	}
	if err := o.readPool(ctx, reader); err != nil {
		return err
	}
	for _, s := range sidesOf(o.Service) {
		if err := o.readSide(ctx, reader, s); err != nil {
			return &sideError{s.variant, err}
		}
	}
	return nil
}

func (o *Observed) readPool(ctx context.Context, reader watch.Reader) error {
	s := o.Service
	o.PoolGroup = llm.PoolGroupV1
	if s.Spec.Prefill != nil && !reader.Installed(ctx, &inferencev1.InferencePool{}) && reader.Installed(ctx, watch.Unstructured(OlderPoolKind)) {
		o.PoolGroup = llm.PoolGroupV1alpha2
	}
	if s.PoolRef() != "" || s.ManagesScheduler() {
		o.PoolSelector = map[string]string{}
	}
	var pool inferencev1.InferencePoolSpec
	switch {
	case s.PoolRef() != "":
		own, err := watch.Find[inferencev1.InferencePool](ctx, reader, s.Namespace, s.PoolRef())
		if own == nil {
			// router-controller reports a missing pool.
			return err
		}
		pool = own.Spec
	case s.ManagesScheduler() && s.Scheduler().Pool != nil:
		pool = s.Scheduler().Pool.Spec.ToV1()
	}
	for key, value := range pool.Selector.MatchLabels {
		o.PoolSelector[string(key)] = string(value)
	}
	if pool.EndpointPickerRef != nil && pool.EndpointPickerRef.Name != "" {
		o.Picker = string(pool.EndpointPickerRef.Name)
	} else if s.ManagesScheduler() {
		o.Picker = s.Child(llm.SuffixPickerService)
	}
	return nil
}

func (o *Observed) readSide(ctx context.Context, reader watch.Reader, s side) (err error) {
	if s.multiNode && !reader.Installed(ctx, &lwsv1.LeaderWorkerSet{}) {
		return problem.New(problem.CRDNotInstalled,
			"spec.%s needs the LeaderWorkerSet CRD (%s); install LeaderWorkerSet, and the service will start by itself", s.field("worker"), lwsv1.GroupVersion)
	}
	if usesKEDA(s.Scaling) {
		o.KEDA = reader.Installed(ctx, watch.Unstructured(children.ScaledObjectKind))
	}
	if o.BadInputs[s.variant] = o.readInputs(ctx, reader, s); problem.Retryable(o.BadInputs[s.variant]) != nil {
		return o.BadInputs[s.variant]
	}
	for _, pod := range o.livePods(s.variant) {
		o.Absent[s.variant], err = podneeds.Missing(ctx, reader, o.Service.Namespace, pod, o.Service.Child(llm.SuffixCertificates))
		if o.Absent[s.variant] != nil || err != nil {
			break
		}
	}
	return err
}

// readInputs reads what a side's pods are rendered from.
func (o *Observed) readInputs(ctx context.Context, reader watch.Reader, s side) (err error) {
	if err := cmp.Or(o.readServiceAccount(ctx, reader, s), o.Config.Err(templateKeys...)); err != nil {
		return err
	}
	if !o.Service.AttachesStorage() || !storageRequest(o, s).NeedsDownload(s.pods()[0]) {
		return nil
	}
	if o.StorageContainers, err = storage.ReadContainers(ctx, reader); err != nil {
		return err
	}
	if o.CABundle, o.caBundleErr = storage.ReadCABundle(ctx, reader, o.Config, o.Service.Namespace); problem.Retryable(o.caBundleErr) != nil {
		return o.caBundleErr
	}
	o.Credentials[s.variant], err = storage.ReadCredentials(ctx, reader, o.Config, o.Service.Namespace, s.ownServiceAccount(), o.Service.Annotations)
	return err
}

func (o *Observed) readServiceAccount(ctx context.Context, reader watch.Reader, s side) (err error) {
	name := s.ownServiceAccount()
	if name == "" {
		// A held template may need its generated ServiceAccount although the spec no longer does.
		generated := children.Get[corev1.ServiceAccount](o.Children, o.Service.Child(s.suffix)) != nil
		if generated || generatesServiceAccount(s) {
			o.DefaultServiceAccount, err = watch.Find[corev1.ServiceAccount](ctx, reader, o.Service.Namespace, "default")
		}
		return err
	}
	_, err = podneeds.ServiceAccount(ctx, reader, o.Service.Namespace, "spec."+s.field("template"), name)
	return err
}

// liveTemplates returns the templates of a variant's workload, or nil. They are the cache's own.
func (o *Observed) liveTemplates(s variant) pin.Templates {
	switch live := o.liveWorkload(s).(type) {
	case *appsv1.Deployment:
		return pin.DeploymentTemplates(live)
	case *lwsv1.LeaderWorkerSet:
		return rolling.GroupTemplates(live)
	}
	return nil
}

// livePods lists the pod specs of liveTemplates, the leader's first.
func (o *Observed) livePods(s variant) (pods []*corev1.PodSpec) {
	templates := o.liveTemplates(s)
	for _, role := range slices.Sorted(maps.Keys(templates)) {
		pods = append(pods, &templates[role].Spec)
	}
	return pods
}

func (o *Observed) podsOf(s variant) []corev1.Pod {
	var pods []corev1.Pod
	for _, pod := range o.Pods {
		if component := strings.TrimSuffix(pod.Labels[llm.LabelComponent], guestSuffix); component == s.component || (s.multiNode && component == s.leaderComponent) {
			pods = append(pods, pod)
		}
	}
	return pods
}
