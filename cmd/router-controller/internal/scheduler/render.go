package scheduler

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Rendered is a service's scheduler as it should be.
type Rendered struct {
	// Objects are the children, in the order in which to write them.
	Objects []client.Object
	// Warnings name what the spec asks for in vain.
	Warnings []string
	// Rollout's First are among Objects, and its Last come after all else. It is zero if nothing was rendered.
	Rollout rolling.Plan

	pickerDeployment *appsv1.Deployment
	// oldPickers says that pods of another template than pickerDeployment's may be running.
	oldPickers bool
	// pins is what became of each Deployment's template, by the Deployment's name.
	pins map[string]pinned
	// tokenizerWaits is set while a new tokenizer waits for the held update of the picker that would use it.
	tokenizerWaits bool
}

// rendering is one call of Render.
type rendering struct {
	Observed
	Rendered
	live children.Set
	// storageContainer names the one that each component's download is made from. It is empty for the stock initializer.
	storageContainer map[string]string
}

// Render returns the wanted children. Every error is a problem, after which the live children must
// be left as they are.
func Render(o Observed, live children.Set) (Rendered, error) {
	if !o.Service.ManagesScheduler() {
		return Rendered{}, nil
	}
	r := &rendering{Observed: o, live: live, storageContainer: map[string]string{}, Rendered: Rendered{pins: map[string]pinned{}}}
	if err := r.checkServiceName(); err != nil {
		return Rendered{}, err
	}
	tokenizer, err := r.tokenizer()
	if err != nil {
		return Rendered{}, inTokenizer(err)
	}
	picker, err := r.picker(tokenizer)
	if err != nil {
		return Rendered{}, err
	}
	tokenizer = r.unlessItWaits(tokenizer, picker)
	r.roll(picker, tokenizer)
	if tokenizer == nil {
		tokenizer = r.retainedTokenizer(picker)
	}

	// From here on all follows the pinned templates, which may be older than the spec.
	r.pickerDeployment = picker
	r.addAccess(picker, tokenizer)
	r.Objects = append(r.Objects, r.pickerService(picker), picker)
	if tokenizer != nil {
		r.Objects = append(r.Objects, service(tokenizer.Name, tokenizer, tokenizerPort), tokenizer)
	}
	return r.Rendered, nil
}

// serviceName is that of the Service in front of the picker: the one that its pool names.
func (r *rendering) serviceName() string {
	if ref := pool.V1(r.Service).Spec.EndpointPickerRef; ref.Kind == serviceKind {
		return string(ref.Name)
	}
	return r.Service.Child(llm.SuffixPickerService)
}

// pickerService also points out a pool that sends gateways elsewhere, which few of them report.
func (r *rendering) pickerService(picker *appsv1.Deployment) *corev1.Service {
	const field = "spec.router.scheduler.pool.spec.endpointPickerRef"
	s := service(r.serviceName(), picker, "grpc", "grpc-health", "metrics", "zmq")
	ref := pool.V1(r.Service).Spec.EndpointPickerRef
	port := int32(ptr.Deref(ref.Port, inferencev1.Port{}).Number)
	switch {
	case ref.Kind != serviceKind:
		r.warn("%s names a %.63s, so the pool does not use the scheduler unless that leads to Service %s; remove its kind", field, ref.Kind, s.Name)
	case !slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }):
		r.warn("%s.port is %d, which Service %s lacks, so no gateway reaches the scheduler; give it the number of the container port grpc", field, port, s.Name)
	}
	return s
}

func (r *rendering) checkServiceName() error {
	name := r.serviceName()
	if name == r.Service.Child(llm.SuffixWorkloadService) || name == r.Service.Child(llm.SuffixTokenizer) {
		return problem.New(problem.InvalidSpec, "spec.router.scheduler.pool.spec.endpointPickerRef.name is %s, "+
			"which is the name of another of this service's Services; choose a different one", name)
	}
	return nil
}

func (r *rendering) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *rendering) deployment(suffix, component string, pod *corev1.PodSpec) *appsv1.Deployment {
	for i := range pod.Containers {
		pod.Containers[i].Command = withoutBlanks(pod.Containers[i].Command)
	}
	return &appsv1.Deployment{
		ObjectMeta: llm.ChildMeta(r.Service, suffix, component),
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: llm.Labels(r.Service.Name, component)},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: llm.Labels(r.Service.Name, component)}, Spec: *pod},
		},
	}
}

// modelPaths are the parts of the spec from which a download of the tokenizer's files is made.
var modelPaths = []string{"model.uri", "model.confidential", "storageInitializer", "template.serviceAccountName"}

// templatePaths are the parts of the spec from which a Deployment's pods are made.
func templatePaths(d *appsv1.Deployment) []string {
	if d.Labels[llm.LabelComponent] == llm.ComponentTokenizer {
		return slices.Concat(modelPaths, []string{"router.scheduler.tokenizer.template", "router.scheduler.template.serviceAccountName"})
	}
	return pickerPaths(d)
}

// pickerPaths takes nil for a picker without a sidecar.
func pickerPaths(d *appsv1.Deployment) []string {
	const scheduler = "router.scheduler."
	paths := []string{scheduler + "template", scheduler + "labels", scheduler + "annotations", scheduler + "config", "tracing"}
	if hasSidecar(d) {
		return slices.Concat(modelPaths, paths)
	}
	return paths
}

func hasSidecar(picker *appsv1.Deployment) bool {
	return picker != nil && podspec.Container(picker.Spec.Template.Spec.Containers, sidecarContainer) != nil
}

// modelInputs are the tenant's inputs to attachModel.
func (r *rendering) modelInputs() []any {
	return []any{r.Service.TenantInputs(modelPaths...), r.Service.SecretInputs()}
}

// service exposes those of the named ports, given in order, that the Deployment's pods have.
func service(name string, d *appsv1.Deployment, ports ...string) *corev1.Service {
	labels := func() map[string]string { return llm.Labels(d.Labels[llm.LabelName], d.Labels[llm.LabelComponent]) }
	s := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: d.Namespace, Labels: labels()},
		Spec:       corev1.ServiceSpec{Selector: labels()},
	}
	for _, name := range ports {
		if port, ok := namedPort(&d.Spec.Template.Spec, name); ok {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{
				Name: name, Port: port.ContainerPort, Protocol: port.Protocol, TargetPort: intstr.FromString(name),
			})
		}
	}
	return s
}

func namedPort(pod *corev1.PodSpec, name string) (corev1.ContainerPort, bool) {
	for _, c := range pod.Containers {
		if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == name }); i >= 0 {
			return c.Ports[i], true
		}
	}
	return corev1.ContainerPort{}, false
}

// completePod rejects a pod that cannot run, and completes its probes.
func (r *rendering) completePod(field string, pod *corev1.PodSpec) error {
	if podspec.Container(pod.Containers, llm.MainContainer) == nil {
		return problem.New(problem.InvalidSpec, "%s.containers has none named %s, and the preset gives none; add it", field, llm.MainContainer)
	}
	for _, c := range pod.Containers {
		// Most often the container was given another name, and so missed the preset.
		if c.Image == "" {
			return problem.New(problem.InvalidSpec, "%s has a container %.70q with no image; set one, or name the container %s", field, c.Name, llm.MainContainer)
		}
	}
	r.Warnings = append(r.Warnings, podspec.CompletePodProbes(pod, field, "")...)
	return nil
}

// withoutBlanks drops the words that a preset's conditions left empty. One that follows a bare flag
// may be that flag's value, and stays.
func withoutBlanks(words []string) []string {
	var kept []string
	for i, word := range words {
		if word != "" || (i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=")) {
			kept = append(kept, word)
		}
	}
	return kept
}
