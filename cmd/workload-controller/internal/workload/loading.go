package workload

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
)

const (
	// loadSeconds is how long a server may take to load its model.
	loadSeconds        = 3600
	startupProbePeriod = 2
)

// allowLoading times the server's startup probe. The two numbers cannot be in a preset: merged with
// a tenant's failureThreshold, the short period would cut the time that the tenant meant to give.
func allowLoading(pod *corev1.PodSpec) {
	probe := podspec.Container(pod.Containers, llm.MainContainer).StartupProbe
	if probe == nil || probe.FailureThreshold != 0 || probe.PeriodSeconds < 0 {
		return
	}
	probe.PeriodSeconds = cmp.Or(probe.PeriodSeconds, startupProbePeriod)
	probe.FailureThreshold = 1 + (loadSeconds-1)/probe.PeriodSeconds
}

func (r renderer) completeProbes(field string, pod *corev1.PodSpec) {
	headless := ""
	if strings.HasSuffix(field, "worker") {
		headless = llm.MainContainer
	}
	for _, note := range podspec.CompletePodProbes(pod, "spec."+field, headless) {
		r.ignore("%s", note)
	}
}

// groupWaitPort is the variable that the start script reads for the port on which a group's pods
// wait for each other. Zero turns the wait off.
const groupWaitPort = "GROUP_WAIT_PORT"

// skipLoneWait keeps a pod from waiting for peers that run another command, and so will never answer.
func skipLoneWait(s side, pod *corev1.PodSpec) {
	waits := func(pod *corev1.PodSpec) bool {
		return pod != nil && hasFlag(&corev1.Container{Command: podspec.Container(pod.Containers, llm.MainContainer).Command}, groupWaitPort)
	}
	if waits(pod) && waits(s.Template) != waits(s.Worker) {
		podspec.DefaultEnv(&podspec.Container(pod.Containers, llm.MainContainer).Env, corev1.EnvVar{Name: groupWaitPort, Value: "0"})
	}
}
