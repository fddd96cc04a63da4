package pods

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/merge"
	"github.com/quartet-serving/quartet/shared/problem"
)

const nameEnv = "INFERENCE_SERVICE_NAME"

// templated are the containers whose strings may hold placeholders, in the order that they lead the pod.
var templated = []string{isvc.ServerContainer, isvc.TransformerContainer}

func (in Input) predictorPod() (*corev1.PodSpec, error) {
	c := in.Component
	own := c.Pod.DeepCopy()
	var base v1alpha1.ServingRuntimePodSpec
	if in.Runtime != nil {
		if err := in.Config.Err(config.KeyImages); err != nil && in.Runtime.Stock {
			return nil, err
		}
		base = *in.Runtime.Spec.ServingRuntimePodSpec.DeepCopy()
		if podspec.Container(base.Containers, isvc.ServerContainer) == nil {
			return nil, problem.New(runtimes.Unusable, "%s has no container named %s; give its server that name", in.Runtime, isvc.ServerContainer)
		}
		server := c.Model.Container.DeepCopy()
		server.Name = isvc.ServerContainer
		own.Containers = append(own.Containers, *server)
	}
	if err := in.expandPlaceholders(base.Containers, own.Containers); err != nil {
		return nil, err
	}
	pod, err := in.mergePod(base, own)
	if err != nil {
		return nil, err
	}

	server := &pod.Containers[0]
	if in.Runtime == nil {
		defaultResources(server, in.Config.InferenceService.Resources)
	} else {
		in.configureServer(server)
		server.Image = in.image(server)
	}
	for i := range pod.Containers {
		if pod.Containers[i].Image == "" {
			return nil, isvc.Invalid(c.Path, "leaves container %s without an image; set one there or in the runtime", pod.Containers[i].Name)
		}
		podspec.SetEnv(&pod.Containers[i].Env, nameEnv, in.Service.Name)
	}
	return pod, nil
}

// mergePod lays a tenant's pod over a runtime's. It takes both apart.
func (in Input) mergePod(base v1alpha1.ServingRuntimePodSpec, own *corev1.PodSpec) (*corev1.PodSpec, error) {
	if in.Runtime != nil && in.Runtime.Stock {
		for i := range base.Containers {
			base.Containers[i].Image = in.Config.Images.ForRuntime(in.Runtime.Name, base.Containers[i].Image)
		}
	}
	in.fitStockSecurity(base.Containers, own)
	var order []string
	seen := map[string]bool{}
	for _, c := range slices.Concat(base.Containers, own.Containers) {
		if !seen[c.Name] {
			order, seen[c.Name] = append(order, c.Name), true
		}
	}
	slices.SortStableFunc(order, func(a, b string) int {
		rank := func(name string) int { return slices.Index(append(slices.Clone(templated), name), name) }
		return cmp.Compare(rank(a), rank(b))
	})
	containers := make([]corev1.Container, len(order))
	for i, name := range order {
		merged, err := mergeContainer(podspec.Container(base.Containers, name), podspec.Container(own.Containers, name))
		if err != nil {
			return nil, err
		}
		containers[i] = *merged
	}

	own.Containers = nil
	pod, err := merge.Values(&corev1.PodSpec{
		NodeSelector: base.NodeSelector, Affinity: base.Affinity, Tolerations: base.Tolerations, Volumes: base.Volumes,
		ImagePullSecrets: base.ImagePullSecrets, SchedulerName: base.SchedulerName, ResourceClaims: base.ResourceClaims, HostIPC: base.HostIPC,
	}, own)
	if err != nil {
		return nil, problem.New(runtimes.Unusable, "the predictor's pod cannot be merged with the runtime's: %v", err)
	}
	pod.Containers = containers
	return pod, nil
}

// mergeContainer takes two containers of one name, of which one may be nil.
func mergeContainer(base, own *corev1.Container) (*corev1.Container, error) {
	if base == nil || own == nil {
		return cmp.Or(base, own), nil
	}
	// A variable that is set to nothing is still the tenant's choice, which a merge would not see.
	for _, env := range own.Env {
		if inherited := podspec.Env(base.Env, env.Name); inherited != nil {
			*inherited = corev1.EnvVar{Name: env.Name}
		}
	}
	merged, err := merge.Values(base, own)
	if err != nil {
		return nil, problem.New(runtimes.Unusable, "container %s cannot be merged with the runtime's: %v", own.Name, err)
	}
	merged.Args = slices.Concat(base.Args, own.Args)
	merge.FitResources(merged.Resources, own.Resources)
	podspec.DropRenumberedPorts(merged, own.Ports)
	return merged, nil
}

func defaultResources(c *corev1.Container, defaults corev1.ResourceRequirements) {
	chosen := c.Resources
	c.Resources = *defaults.DeepCopy()
	c.Resources.Claims = chosen.Claims
	maps.Copy(c.Resources.Requests, chosen.Requests)
	maps.Copy(c.Resources.Limits, chosen.Limits)
	merge.FitResources(c.Resources, chosen)
}
