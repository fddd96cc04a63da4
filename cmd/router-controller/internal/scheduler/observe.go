package scheduler

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Observed is everything that Render goes by.
type Observed struct {
	Service *llm.Service
	Config  *config.Config
	// Pods come from llm.ListPods. Observe leaves them to its caller, since files have none.
	Pods []corev1.Pod
	// Budgets come from rolling.ReadBudgets, and are the caller's to set for the same reason.
	Budgets []policyv1.PodDisruptionBudget
	// Now and Preview are rolling.Input's.
	Now     time.Time
	Preview bool
	// RolesOnly is also the caller's to set, in an installation that watches only some namespaces.
	RolesOnly bool

	stored *unstructured.Unstructured
	// modelServiceAccount lends the generated ServiceAccount its Secrets. It is nil if "default" does not exist.
	modelServiceAccount *corev1.ServiceAccount
	// serviceAccountUnknown is set if the one that the model names could not be read.
	serviceAccountUnknown bool
	storageContainers     []storage.Container
	// needs is keyed by component.
	needs map[string]needs
}

// needs is what one Deployment's pods depend on.
type needs struct {
	// credentials are those with which the pod downloads a tokenizer's files, if it does.
	credentials storage.Credentials
	// err is a problem with what the pod's template is made from.
	err error
	// absent is a Secret, ConfigMap or key that the live pods refer to, and that is missing.
	absent *problem.Problem
}

// Given is what Observe is told.
type Given struct {
	Service *llm.Service
	Stored  *unstructured.Unstructured
	// Config's TLS switch must be that of the model pods that run, whose template may be older than the ConfigMap.
	Config *config.Config
	Live   children.Set
	// PluginsErr is why the plugin config could not be read. It may be nil.
	PluginsErr error
}

// Observe reads what a service's scheduler depends on. For a service without a managed scheduler it reads
// nothing. A problem with an input is part of the answer, so an error is a failure to look.
func Observe(ctx context.Context, reader watch.Reader, given Given) (Observed, error) {
	s := given.Service
	o := Observed{Service: s, Config: given.Config, stored: given.Stored, needs: map[string]needs{}}
	if !s.ManagesScheduler() {
		return o, nil
	}
	type workload struct {
		component, suffix, field, consumer string
		pod                                *corev1.PodSpec
		err                                error
	}
	workloads := []workload{{llm.ComponentScheduler, suffixDeployment, templateField, sidecarContainer, o.pickerPod(), given.PluginsErr}}
	if s.Tokenizer {
		workloads = append(workloads, workload{llm.ComponentTokenizer, llm.SuffixTokenizer, tokenizerField, llm.MainContainer, o.tokenizerPod(), nil})
	}
	for _, w := range workloads {
		credentials, err := o.readInputs(ctx, reader, w.field, w.pod, w.consumer)
		if problem.Retryable(err) != nil {
			return o, err
		}
		n := needs{credentials: credentials, err: cmp.Or(w.err, o.Config.Err(config.KeySecurity, config.KeyImages), err)}
		if live := children.Get[appsv1.Deployment](given.Live, s.Child(w.suffix)); live != nil {
			if n.absent, err = podneeds.Missing(ctx, reader, s.Namespace, &live.Spec.Template.Spec, s.Child(llm.SuffixCertificates)); err != nil {
				return o, err
			}
		}
		o.needs[w.component] = n
	}
	return o, nil
}

// pickerPod returns a copy of the picker's pod spec, with its ServiceAccount named.
func (o *Observed) pickerPod() *corev1.PodSpec {
	return withServiceAccount(o.Service.Scheduler().Template, o.Service.Child(suffixServiceAccount))
}

// tokenizerPod returns a copy of the tokenizer's pod spec. It shares the picker's ServiceAccount, for its
// pull secrets and its cloud identity, unless it names one.
func (o *Observed) tokenizerPod() *corev1.PodSpec {
	var template *corev1.PodSpec
	if tokenizer := o.Service.Scheduler().Tokenizer; tokenizer != nil {
		template = tokenizer.Template
	}
	return withServiceAccount(template, o.pickerPod().ServiceAccountName)
}

func withServiceAccount(template *corev1.PodSpec, serviceAccount string) *corev1.PodSpec {
	pod := cmp.Or(template, &corev1.PodSpec{}).DeepCopy()
	pod.ServiceAccountName = cmp.Or(serviceAccountOf(pod), serviceAccount)
	return pod
}

func serviceAccountOf(pod *corev1.PodSpec) string {
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount)
}

func (o *Observed) modelServiceAccountName() string {
	return serviceAccountOf(o.modelPod())
}

// readServiceAccount returns a pod's ServiceAccount, as it is or as it will be generated.
func (o *Observed) readServiceAccount(ctx context.Context, reader watch.Reader, field string, pod *corev1.PodSpec) (*corev1.ServiceAccount, error) {
	namespace := o.Service.Namespace
	if pod.ServiceAccountName != o.Service.Child(suffixServiceAccount) {
		found, err := podneeds.ServiceAccount(ctx, reader, namespace, field, pod.ServiceAccountName)
		// While "default" is missing, an annotation may still name a Secret in its namespace.
		return cmp.Or(found, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.ServiceAccountName}}), err
	}
	var err error
	o.modelServiceAccount, err = podneeds.ServiceAccount(ctx, reader, namespace, "spec.template", o.modelServiceAccountName())
	o.serviceAccountUnknown = err != nil
	return o.serviceAccount(), err
}

// readInputs returns the credentials for a pod in which a container, if it has one of that name, reads the tokenizer's files.
func (o *Observed) readInputs(ctx context.Context, reader watch.Reader, field string, pod *corev1.PodSpec, consumer string) (storage.Credentials, error) {
	serviceAccount, err := o.readServiceAccount(ctx, reader, field, pod)
	if err != nil || podspec.Container(pod.Containers, consumer) == nil || !o.downloads(pod, consumer) {
		return storage.Credentials{}, err
	}
	if o.storageContainers, err = storage.ReadContainers(ctx, reader); err != nil {
		return storage.Credentials{}, err
	}
	return storage.ReadAccountCredentials(ctx, reader, o.Config, serviceAccount, o.Service.Annotations)
}
