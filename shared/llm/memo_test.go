package llm

import (
	"fmt"
	"strings"
	"testing"
)

func TestARememberedSpecEqualsAFreshOne(t *testing.T) {
	for name, spec := range map[string]string{
		"routed":        "router: {route: {}, gateway: {}, scheduler: {config: {inline: {plugins: [{type: token-producer}]}}}}",
		"disaggregated": dataGroup + ", prefill: {" + pipelineOf3 + "}, tracing: {}",
		"with empty lists and quantities": "template: {tolerations: [], nodeSelector: {}, " +
			"containers: [{name: main, resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}",
	} {
		t.Run(name, func(t *testing.T) {
			memo.Clear()
			fresh := mustResolve(t, true, serviceYAML(withModel+spec))
			remembered := mustResolve(t, true, serviceYAML(withModel+spec))
			same(t, 1, memo.Len())
			same(t, fresh.Spec, remembered.Spec)

			remembered.Spec.Template.Containers[0].Image = "changed"
			same(t, fresh.Spec, mustResolve(t, true, serviceYAML(withModel+spec)).Spec)
		})
	}
}

func TestAStatusWriteRendersAgainOnlyWhereATemplateCouldSeeIt(t *testing.T) {
	resolve := func(spec string, generation int) *Service {
		status := fmt.Sprintf("status: {observedGeneration: %d}, spec:", generation)
		return mustResolve(t, false, strings.Replace(serviceYAML(withModel+spec), "spec:", status, 1))
	}
	memo.Clear()
	resolve("", 1)
	resolve("", 2)
	same(t, 1, memo.Len())

	const reads = `annotations: {seen: "{{ .Status.ObservedGeneration }}"}`
	same(t, "1", resolve(reads, 1).Spec.Annotations["seen"])
	same(t, "2", resolve(reads, 2).Spec.Annotations["seen"])
}
