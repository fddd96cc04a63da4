package llm

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/internal/podspec"
)

func TestInheritedValuesYieldToTheTenants(t *testing.T) {
	main := func(fields string) string { return "template: {containers: [{name: main, " + fields + "}]}" }
	scheduler := func(fields string) string { return "router: {scheduler: {" + fields + "}}" }
	tokenizer := func(fields string) string { return scheduler("tokenizer: {" + fields + "}") }
	server := func(s *Service) *corev1.PodSpec { return s.Spec.Template }
	prefill := func(s *Service) *corev1.PodSpec { return s.Spec.Prefill.Template }
	picker := func(s *Service) *corev1.PodSpec { return s.Scheduler().Template }
	tokenizerPod := func(s *Service) *corev1.PodSpec { return s.Scheduler().Tokenizer.Template }
	resources := func(c *corev1.Container) any { return c.Resources }
	hooks := func(c *corev1.Container) any { return c.Lifecycle }
	user := func(c *corev1.Container) any {
		return corev1.SecurityContext{RunAsUser: c.SecurityContext.RunAsUser, RunAsNonRoot: c.SecurityContext.RunAsNonRoot}
	}
	const oneGPU = "resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}"

	for name, c := range map[string]struct {
		config, spec string
		pod          func(*Service) *corev1.PodSpec
		part         func(*corev1.Container) any
		want         string
	}{
		"a limit below the preset's request": {
			spec: scheduler(main("resources: {limits: {cpu: 500m}}")), pod: picker, part: resources,
			want: `{requests: {cpu: 500m, memory: 2Gi}, limits: {cpu: 500m, memory: 16Gi}}`,
		},
		"a request above the preset's limit": {
			spec: tokenizer(main("resources: {requests: {memory: 20Gi}}")), pod: tokenizerPod, part: resources,
			want: `{requests: {cpu: "1", memory: 20Gi}, limits: {cpu: "4", memory: 20Gi}}`,
		},
		"more GPUs than a config's": {
			config: main(oneGPU), spec: main("resources: {limits: {nvidia.com/gpu: 4}}"), pod: server, part: resources,
			want: `{requests: {nvidia.com/gpu: "4"}, limits: {nvidia.com/gpu: "4"}}`,
		},
		"also as a request, and for prefill": {
			config: "prefill: {" + main(oneGPU) + "}", spec: "prefill: {" + main("resources: {requests: {nvidia.com/gpu: 2}}") + "}", pod: prefill, part: resources,
			want: `{requests: {nvidia.com/gpu: "2"}, limits: {nvidia.com/gpu: "2"}}`,
		},
		"a limit that a later layer raises lowers nothing": {
			config: scheduler(main("resources: {limits: {cpu: 500m}}")), spec: scheduler(main("resources: {limits: {cpu: 2}}")), pod: picker, part: resources,
			want: `{requests: {cpu: "1", memory: 2Gi}, limits: {cpu: "2", memory: 16Gi}}`,
		},
		"one layer's contradiction is left for the API server to report": {
			spec: main("resources: {requests: {cpu: 2}, limits: {cpu: 1}}"), pod: server, part: resources,
			want: `{requests: {cpu: "2"}, limits: {cpu: "1"}}`,
		},
		"a port's new number": {
			spec: tokenizer(main("ports: [{name: render-http, containerPort: 8080}]")), pod: tokenizerPod,
			part: func(c *corev1.Container) any { return c.Ports }, want: `[{name: render-http, containerPort: 8080}]`,
		},
		"also over a config's": {
			config: main("ports: [{name: metrics, containerPort: 9090}]"), spec: main("ports: [{name: metrics, containerPort: 9091}]"), pod: server,
			part: func(c *corev1.Container) any { return c.Ports }, want: `[{name: metrics, containerPort: 9091}, {containerPort: 8000, protocol: TCP}]`,
		},
		"a config's hook": {
			config: main("lifecycle: {preStop: {sleep: {seconds: 60}}}"), spec: "template: {terminationGracePeriodSeconds: 20}", pod: server, part: hooks,
			want: `{preStop: {sleep: {seconds: 20}}}`,
		},
		"a short grace period": {
			spec: tokenizer("template: {terminationGracePeriodSeconds: 5}"), pod: tokenizerPod, part: hooks, want: `{preStop: {sleep: {seconds: 5}}}`,
		},
		"no grace period":       {spec: tokenizer("template: {terminationGracePeriodSeconds: 0}"), pod: tokenizerPod, part: hooks, want: `{}`},
		"a picker that is root": {spec: scheduler("template: {securityContext: {runAsUser: 0}}"), pod: picker, part: user, want: `{}`},
		"a tokenizer's user": {
			spec: tokenizer("template: {securityContext: {runAsUser: 7}}"), pod: tokenizerPod, part: user, want: `{runAsNonRoot: true}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustResolve(t, false, configYAML("team", "base", c.config), serviceYAML(withModel+"baseRefs: [{name: base}], "+c.spec))
			got, err := yaml.Marshal(c.part(podspec.Container(c.pod(s).Containers, MainContainer)))
			same(t, nil, err)
			gotJSON, _ := yaml.YAMLToJSON(got)
			wantJSON, err := yaml.YAMLToJSON([]byte(c.want))
			same(t, nil, err)
			same(t, string(wantJSON), string(gotJSON))
		})
	}
}
