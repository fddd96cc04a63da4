package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
)

func (r renderer) addTracing(s side, pod *corev1.PodSpec) {
	tracing := r.Service.Spec.Tracing
	if tracing == nil {
		return
	}
	server := podspec.Container(pod.Containers, llm.MainContainer)
	for _, flag := range [][]string{{"--otlp-traces-endpoint", ptr.Deref(tracing.ExporterEndpoint, "")}, {"--collect-detailed-traces", "all"}} {
		if hasFlag(server, flag[0]) || flag[1] == "" {
			continue
		}
		if !addArgs(server, false, flag...) {
			r.ignore("spec.tracing sets only environment variables, because spec.%s runs a script that takes no args; pass --otlp-traces-endpoint there", s.field("template"))
		}
	}
	name := "inference-server-decode"
	if s.prefill {
		name = "inference-server-prefill"
	}
	server.Env = r.Service.WithTracingEnv(server.Env, name)
}
