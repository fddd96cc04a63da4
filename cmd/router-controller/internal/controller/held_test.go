package controller

import (
	"testing"

	. "github.com/onsi/gomega"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
)

func TestARouteThatCannotBeRenderedKeepsTheVersionOfItsOwnPool(t *testing.T) {
	claim := group.Claim{Group: "g", Weight: 1, Models: []string{"m"}}
	self := group.Member{Name: "own", Claim: claim, Pool: "own-inference-pool", Managed: true, Serving: true, Routable: true}
	leaving := group.Member{Name: "peer", Claim: claim, Pool: "peer-inference-pool", Managed: true, Deleting: true}
	for own, peer := range map[string]string{llm.PoolGroupV1: llm.PoolGroupV1alpha2, llm.PoolGroupV1alpha2: llm.PoolGroupV1} {
		r := &gatewayv1.HTTPRoute{}
		check(t, yaml.Unmarshal([]byte(`spec: {rules: [
  {backendRefs: [{group: `+own+`, kind: InferencePool, name: own-inference-pool}]},
  {backendRefs: [{group: `+peer+`, kind: InferencePool, name: peer-inference-pool}]}]}`), r))
		r.Labels, r.Annotations = map[string]string{route.GroupLabel: "g"}, map[string]string{route.SharedAnnotation: "1"}

		held{self: self, members: []group.Member{self, leaving}, served: pool.Served{V1: true, V1alpha2: true}}.followGroup(r)
		NewWithT(t).Expect(r.Spec.Rules[1].BackendRefs).To(ConsistOf(And(
			HaveField("Name", BeEquivalentTo(self.Pool)), HaveField("Group", HaveValue(BeEquivalentTo(own))))))
	}
}
