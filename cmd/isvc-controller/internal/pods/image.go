package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/imageref"
	"github.com/quartet-serving/quartet/internal/podspec"
)

// image picks the build of the server's image that suits its hardware.
func (in Input) image(server *corev1.Container) string {
	ref := imageref.Parse(server.Image)
	if ref.Repository == "" || ref.Digest != "" {
		return server.Image
	}
	repository, tag := ref.Repository, ref.Tag
	gpu, stockImage := false, in.Runtime.Stock && in.Component.Model.Image == ""
	for _, name := range devices(server) {
		// KServe adds no ending for a shared GPU, so another image may have no such tag.
		gpu = gpu || name == string(nvidiaGPU) || strings.HasPrefix(name, "nvidia.com/mig") || (stockImage && strings.HasPrefix(name, string(nvidiaGPU)))
	}
	// A claim does not say whose device it is for. The stock image has builds only for NVIDIA's GPUs and for CPUs.
	accelerated := gpu || len(server.Resources.Claims) > 0 || (!stockImage && len(devices(server)) > 0)
	switch version, serverType := ptr.Deref(in.Component.Model.RuntimeVersion, ""), in.Runtime.ServerType; {
	case version != "":
		tag = version
	case tag == "":
		return repository
	case in.replacesStockImage(server.Image):
	case gpu && slices.Contains([]string{"tensorflow-serving", torchServe, huggingFace}, serverType):
		tag = strings.TrimSuffix(tag, "-gpu") + "-gpu"
	case !accelerated && serverType == vllmServer && in.Component.Worker == nil:
		repository = strings.TrimSuffix(repository, "-cpu") + "-cpu"
	}
	return repository + ":" + tag
}

// devices names the extended resources that a container gets.
func devices(c *corev1.Container) (names []string) {
	for name, quantity := range c.Resources.Limits {
		if strings.Contains(string(name), "/") && !quantity.IsZero() {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return names
}

func (in Input) ignoredDevices(server *corev1.Container) []string {
	if names := devices(server); len(names) > 0 && in.runsStockVLLM() && strings.HasSuffix(imageref.Parse(server.Image).Repository, "-cpu") {
		return []string{in.Component.ModelPath.String() + " requests " + names[0] + ", but runs vLLM's CPU build; set its image to a build for that device"}
	}
	return nil
}

// replacesStockImage reports whether an image is the operator's, and no mere tag or mirror of the stock
// one. Nothing is known of its other builds.
func (in Input) replacesStockImage(image string) bool {
	return in.Runtime.Stock && image == in.Config.Images.Runtimes[in.Runtime.Name] &&
		imageName(image) != imageName(podspec.Container(in.Runtime.Spec.Containers, isvc.ServerContainer).Image)
}

func (in Input) ignoredVersion(server *corev1.Container) []string {
	if c := in.Component; c.Model != nil && ptr.Deref(c.Model.RuntimeVersion, "") != "" && imageref.Parse(server.Image).Digest != "" {
		return []string{c.ModelPath.Child("runtimeVersion").String() + " is ignored for " + server.Name + ", because its image has a digest"}
	}
	return nil
}
