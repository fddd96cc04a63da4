package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/quartet-serving/quartet/internal/podspec"
)

// drainSeconds is the presets' wait, which their shutdown timeout allows for.
const drainSeconds = 15

// drain has every container outlive the pod's removal from its Service. The presets' hook runs a
// program, so that a tenant's own command can merge over it. Where it is left, Kubernetes' sleep takes
// its place, since an image may lack that program.
func (r renderer) drain(pod *corev1.PodSpec) {
	if v, err := version.ParseGeneric(r.ServerVersion); err == nil && v.LessThan(version.MajorMinor(1, 30)) {
		// It has no sleep hook.
		return
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if c.Lifecycle != nil && c.Lifecycle.PreStop != nil {
			hook := c.Lifecycle.PreStop
			if hook.Exec != nil && slices.Equal(hook.Exec.Command, []string{"/bin/sleep", "15"}) {
				hook.Exec = nil
			}
			if *hook == (corev1.LifecycleHandler{}) {
				c.Lifecycle.PreStop = nil
			}
		}
		podspec.Drain(pod, c, drainSeconds)
	}
}
