// Package pods renders the Deployments of a component. No webhook completes their pods, so a
// template is the whole pod: server, model storage, credentials and agent.
//
// ReadStorage only reads the cluster, and Render is a pure function.
package pods

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
)

const (
	// DefaultPort is where a server listens that declares no port.
	DefaultPort = 8080
	// AgentPort is where the agent takes the requests that it passes on.
	AgentPort = 9081

	// MetricsPortAnnotation says where the server exports metrics.
	MetricsPortAnnotation = "prometheus.kserve.io/port"
	metricsPathAnnotation = "prometheus.kserve.io/path"
	scrapingAnnotation    = "serving.kserve.io/enable-prometheus-scraping"
	aggregationAnnotation = "serving.kserve.io/enable-metric-aggregation"
	acceleratorAnnotation = "serving.kserve.io/gke-accelerator"
)

// Input is all that a component's pods are made from.
type Input struct {
	Service   *isvc.Service
	Component *isvc.Component
	Config    *config.Config
	// Runtime is nil unless the component has a model.
	Runtime *runtimes.Runtime
	Storage Storage
	Cache   modelcache.Observed
	// PredictorHost is how a transformer or an explainer reaches the predictor.
	PredictorHost string
}

// Workloads are a component's Deployments. Only the worker's has replicas set.
type Workloads struct {
	Main *appsv1.Deployment
	// Worker is nil unless the predictor spans nodes.
	Worker *appsv1.Deployment
	// Completed says that the pods have parts that KServe would add by webhook, and so lacks in its templates.
	Completed bool
	// UsesCABundle says that the pods mount their namespace's copy of the operator's CA bundle.
	UsesCABundle bool
	// StorageContainer names the one that their download is made from, if any.
	StorageContainer string
	// Ignored describes the settings that have no effect on these pods.
	Ignored []string
}

// Annotations are the component's annotations over those of its service and its runtime, unfiltered.
func (in Input) Annotations() map[string]string {
	var base map[string]string
	if in.Runtime != nil {
		base = in.Runtime.Spec.Annotations
	}
	return labels.Merge(labels.Merge(base, in.Service.Annotations), in.Component.Annotations)
}

// Render makes the component's Deployments. Every error is a problem.
func Render(in Input) (*Workloads, error) {
	if err := in.Config.Err(config.KeyDeploy, config.KeyInferenceService, config.KeySecurity, config.KeyMetricsAggregator); err != nil {
		return nil, err
	}
	pod, err := in.pod()
	if err != nil {
		return nil, err
	}
	w := &Workloads{Main: in.withPod(Unrendered(in), pod)}
	w.Ignored = slices.Concat(in.ignoredStorage(), in.ignoredVersion(&pod.Containers[0]), in.ignoredDevices(&pod.Containers[0]), in.ignoredPorts(pod))
	if in.Component.Worker != nil {
		if err := in.addWorker(w); err != nil {
			return nil, err
		}
	}
	if in.Component.HasAgent() {
		if err := in.addAgent(&w.Main.Spec.Template); err != nil {
			return nil, err
		}
		in.addRelay(&w.Main.Spec.Template.Spec)
	}
	w.Completed = in.Component.HasAgent() || len(in.Storage.Request.Sources) > 0
	for _, d := range w.All() {
		template := &d.Spec.Template
		in.drain(&template.Spec)
		attached, notes, err := in.Cache.Attach(in.Service, template, in.Storage.Request)
		if err != nil {
			return nil, err
		}
		if d == w.Main {
			w.Ignored = append(w.Ignored, notes...)
		}
		if err := checkWords(in.Component, &template.Spec); err != nil {
			return nil, err
		}
		w.UsesCABundle, w.StorageContainer = w.UsesCABundle || attached.UsesCABundleCopy, cmp.Or(w.StorageContainer, attached.Container)
		pinned, scraped := in.selectAccelerator(&template.Spec), in.annotateMetrics(template)
		w.Completed = w.Completed || pinned || scraped
	}
	return w, nil
}

// All lists the Deployments, the main one first.
func (w *Workloads) All() []*appsv1.Deployment {
	if w.Worker == nil {
		return []*appsv1.Deployment{w.Main}
	}
	return []*appsv1.Deployment{w.Main, w.Worker}
}

func (in Input) pod() (*corev1.PodSpec, error) {
	if in.Component.Type == v1beta1.PredictorComponent {
		return in.predictorPod()
	}
	return in.helperPod()
}

// Unrendered returns the main Deployment without a template. It does not check the configuration.
func Unrendered(in Input) *appsv1.Deployment {
	if in.Runtime == nil {
		return in.deployment(in.Component.Name, nil, nil)
	}
	return in.deployment(in.Component.Name, in.Runtime.Spec.Labels, in.Runtime.Spec.Annotations)
}

func (in Input) deployment(name string, runtimeLabels, annotations map[string]string) *appsv1.Deployment {
	meta := in.Service.Metadata(in.Component, name, runtimeLabels, annotations, in.Config)
	meta.Labels = labels.Merge(meta.Labels, in.serverLabels())
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: isvc.Selector(name)}, Strategy: in.strategy(),
	}}
}

// withPod gives a Deployment its template.
func (in Input) withPod(d *appsv1.Deployment, pod *corev1.PodSpec) *appsv1.Deployment {
	if !in.Config.Security.AutoMountServiceAccountToken {
		pod.AutomountServiceAccountToken = cmp.Or(pod.AutomountServiceAccountToken, new(false))
	}
	for i := range pod.Containers {
		defaultContainer(&pod.Containers[i])
	}
	if in.runsVLLM() {
		in.defaultVLLMPod(pod)
	}
	d.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: in.Service.PodMetadata(in.Component, d.ObjectMeta), Spec: *pod}
	return d
}

// maxWord is the longest argument, or variable with its name, that Linux passes to a program.
const maxWord = 128<<10 - 1

// checkWords rejects what the API server accepts, and would then fail with "argument list too long".
func checkWords(c *isvc.Component, pod *corev1.PodSpec) error {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		words := slices.Concat(container.Command, container.Args)
		for _, env := range container.Env {
			words = append(words, env.Name+"="+env.Value)
		}
		if i := slices.IndexFunc(words, func(word string) bool { return len(word) > maxWord }); i >= 0 {
			return isvc.Invalid(c.Path, "gives container %s an argument or a variable that starts with %.40q and is longer than Linux's limit of 128 KiB; "+
				"mount it as a file from a ConfigMap", container.Name, words[i])
		}
	}
	return nil
}

func (in Input) strategy() appsv1.DeploymentStrategy {
	if own := in.Component.DeploymentStrategy; own != nil {
		return *own.DeepCopy()
	}
	quarter := new(intstr.FromString("25%"))
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(*cmp.Or(in.Config.Deploy.MaxSurge, quarter)), MaxUnavailable: new(*cmp.Or(in.Config.Deploy.MaxUnavailable, quarter)),
	}}
}

func defaultContainer(c *corev1.Container) {
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, corev1.PullIfNotPresent)
	// Model servers write no termination file, so the end of the log is all that status can quote.
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	serves := c.Name == isvc.ServerContainer || c.Name == isvc.TransformerContainer
	if c.ReadinessProbe == nil && serves {
		c.ReadinessProbe = tcpProbe(c)
	}
	if serves || len(c.Ports) > 0 {
		podspec.CompleteProbes(c, tcpProbe(c).ProbeHandler)
	}
}

func tcpProbe(c *corev1.Container) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:   corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(firstPort(c))}},
		TimeoutSeconds: 1, PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3,
	}
}

// Front returns the container that a pod's requests are meant for.
func Front(pod *corev1.PodSpec) *corev1.Container {
	return cmp.Or(podspec.Container(pod.Containers, isvc.TransformerContainer), podspec.Container(pod.Containers, isvc.ServerContainer), &pod.Containers[0])
}

func (in Input) selectAccelerator(pod *corev1.PodSpec) (added bool) {
	accelerator := in.Annotations()[acceleratorAnnotation]
	for _, c := range pod.Containers {
		if _, gpu := c.Resources.Limits[nvidiaGPU]; gpu && accelerator != "" {
			pod.NodeSelector = labels.Merge(pod.NodeSelector, map[string]string{"cloud.google.com/gke-accelerator": accelerator})
			return true
		}
	}
	return false
}

func (in Input) annotateMetrics(template *corev1.PodTemplateSpec) (scraped bool) {
	annotations := labels.Merge(map[string]string{
		aggregationAnnotation: strconv.FormatBool(in.Config.MetricsAggregator.EnableMetricAggregation),
		scrapingAnnotation:    strconv.FormatBool(in.Config.MetricsAggregator.EnablePrometheusScraping),
	}, template.Annotations)
	if scraped = annotations[scrapingAnnotation] == "true"; scraped {
		annotations["prometheus.io/port"] = cmp.Or(annotations[MetricsPortAnnotation], strconv.Itoa(DefaultPort))
		annotations["prometheus.io/path"] = cmp.Or(annotations[metricsPathAnnotation], "/metrics")
	}
	template.Annotations = annotations
	return scraped
}
