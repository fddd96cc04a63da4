package llm

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/merge"
)

// presetContainers are those that the presets confine. An operator's own container in a preset may depend on its user.
var presetContainers = []string{MainContainer, SidecarContainer, "training-server", "prediction-server"}

// yieldToTenant removes or changes the inherited values that would hide the tenant's, or that the API server would
// reject beside them. A merge cannot do that, since they are other fields.
func (s *Service) yieldToTenant() {
	prefill, scheduler := deref(s.Spec.Prefill), deref(s.Scheduler())
	for path, pod := range map[string]*corev1.PodSpec{
		"template": s.Spec.Template, "worker": s.Spec.Worker, "prefill.template": prefill.Template, "prefill.worker": prefill.Worker,
		"router.scheduler.template": scheduler.Template, "router.scheduler.tokenizer.template": deref(scheduler.Tokenizer).Template,
	} {
		var layers []map[string]any
		for _, layer := range s.TenantInputs(path) {
			content, _ := layer[path].(map[string]any)
			layers = append(layers, content)
		}
		if pod != nil && len(layers) > 0 {
			yieldPod(pod, layers)
		}
	}
}

func yieldPod(pod *corev1.PodSpec, layers []map[string]any) {
	tenant := decodePod(merge.Layers[corev1.PodSpec](layers...))
	var each []corev1.PodSpec
	for _, layer := range layers {
		each = append(each, decodePod(layer))
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			c := &containers[i]
			merge.FitResources(c.Resources, lastResources(each, c.Name))
			for _, layer := range slices.Backward(each) {
				// A port that a later layer has replaced replaces nothing.
				podspec.DropRenumberedPorts(c, slices.DeleteFunc(containerIn(layer, c.Name).Ports, func(p corev1.ContainerPort) bool {
					return !podspec.DeclaresPort(*c, p.ContainerPort)
				}))
			}
			shortenSleep(pod, c)
			if c.SecurityContext != nil && slices.Contains(presetContainers, c.Name) {
				yieldSecurity(c.SecurityContext, containerIn(tenant, c.Name).SecurityContext, deref(tenant.SecurityContext))
			}
		}
	}
}

func decodePod(content map[string]any) (pod corev1.PodSpec) {
	// Each layer has been checked against its type.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &pod)
	return pod
}

func containerIn(pod corev1.PodSpec, name string) corev1.Container {
	return deref(cmp.Or(podspec.Container(pod.Containers, name), podspec.Container(pod.InitContainers, name)))
}

// lastResources returns, for each resource, what the last layer that names it gives a container.
func lastResources(layers []corev1.PodSpec, container string) corev1.ResourceRequirements {
	last := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, layer := range layers {
		own := containerIn(layer, container).Resources
		for name, amount := range own.Requests {
			last.Requests[name] = amount
			delete(last.Limits, name)
		}
		for name, amount := range own.Limits {
			last.Limits[name] = amount
			if _, both := own.Requests[name]; !both {
				delete(last.Requests, name)
			}
		}
	}
	return last
}

func shortenSleep(pod *corev1.PodSpec, c *corev1.Container) {
	if sleep := deref(deref(c.Lifecycle).PreStop).Sleep; sleep != nil && sleep.Seconds > 0 {
		c.Lifecycle.PreStop = nil
		podspec.Drain(pod, c, sleep.Seconds)
	}
}

func yieldSecurity(merged, own *corev1.SecurityContext, pod corev1.PodSecurityContext) {
	// Where the two agree, a removal would only change the template of pods that run well.
	if ptr.Equal(pod.RunAsNonRoot, merged.RunAsNonRoot) {
		pod.RunAsNonRoot = nil
	}
	if ptr.Equal(pod.RunAsUser, merged.RunAsUser) {
		pod.RunAsUser = nil
	}
	if equality.Semantic.DeepEqual(pod.SeccompProfile, merged.SeccompProfile) {
		pod.SeccompProfile = nil
	}
	podspec.DropOverridden(merged, own, &pod)
}
