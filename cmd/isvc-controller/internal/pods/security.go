package pods

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/imageref"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/merge"
)

// The last part of the names of the images that Quartet adds. Each names a numeric user other than root.
const (
	agentImageName = "agent"
	artImageName   = "art-explainer"
)

// imageName is what the tags, mirrors and CPU builds of one image have in common.
func imageName(image string) string {
	return strings.TrimSuffix(imageref.Parse(image).Base(), "-cpu")
}

// restrict fills in what the restricted Pod Security Standard asks of a container that Quartet adds.
// Only the stock image is known not to run as root. Another may, and must still start.
func restrict(pod *corev1.PodSpec, c *corev1.Container, stockImageName string) error {
	merged, err := merge.Values(podspec.Restricted(pod, c.SecurityContext, imageName(c.Image) == stockImageName), c.SecurityContext)
	c.SecurityContext = merged
	return err
}

// fitStockSecurity adapts a stock runtime's containers to the platform and to the tenant's pod, before
// the two are merged. The runtimes of tenants and operators are used as they are written.
func (in Input) fitStockSecurity(stock []corev1.Container, pod *corev1.PodSpec) {
	if in.Runtime == nil || !in.Runtime.Stock {
		return
	}
	for i := range stock {
		c := &stock[i]
		if c.SecurityContext == nil {
			continue
		}
		own := cmp.Or(podspec.Container(pod.Containers, c.Name), &corev1.Container{})
		if own.Image != "" && imageName(own.Image) != imageName(c.Image) {
			c.Env = slices.DeleteFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == "HOME" })
			// An image that was built for vLLM's runtime may need root. The others never allowed it.
			if in.Runtime.ServerType == vllmServer {
				c.SecurityContext.RunAsUser, c.SecurityContext.RunAsNonRoot = nil, nil
			}
		}
		if in.Config.Security.PlatformAssignsUserIDs {
			c.SecurityContext.RunAsUser, c.SecurityContext.RunAsGroup = nil, nil
		}
		podspec.DropOverridden(c.SecurityContext, own.SecurityContext, pod.SecurityContext)
	}
}
