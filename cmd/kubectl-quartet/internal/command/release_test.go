package command

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/test/fixture"
)

func TestAServiceWhoseRolloutCouldNotBeSeenToEndIsNotReleased(t *testing.T) {
	stored := fixture.LLMService("team", "chat").Merge(
		`status: {conditions: [{type: UpdatePending, status: "True"}, {type: Ready, status: "False", reason: AutoscalerInactive}]}`).Obj()
	NewWithT(t).Expect(whyNotRelease(cluster.NewService(cluster.LLM, stored), false)).To(HavePrefix("it is not Ready"))
}
