//go:build e2e

package e2e

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack/light"
)

// These are Serial, because a gateway that is short of CPU can take any time to learn of a change.
var _ = Describe("The first request after kubectl wait", Serial, func() {
	server := light.Server{Version: "v1"}
	// The race is lost only now and then, so each spec runs it twice.
	expectAnswers := func(ctx SpecContext, via *http.Client, build func(namespace, name string) *fixture.Builder) {
		GinkgoHelper()
		ns := harness.Namespace()
		for _, name := range []string{"first", "second"} {
			service := build(ns, name).Obj()
			harness.Create(service)
			harness.Kubectl("wait", "--for=condition=Ready", "--timeout=4m", "--namespace", ns, service.GetKind()+"/"+name)
			harness.Await(service)
			Expect(light.Request{Model: name, Tokens: 1}.Send(ctx, via, harness.URL(service))).To(HaveField("Version", "v1"))
		}
	}

	DescribeTable("is answered by an InferenceService", Label("isvc-controller"), func(ctx SpecContext, ingress string) {
		configureIngress(ingress)
		expectAnswers(ctx, harness.ViaGateway, server.ClassicService)
	},
		Entry("behind an Ingress", `{"ingressClassName": "traefik"}`),
		Entry("behind HTTPRoutes", `{"enableGatewayApi": true}`),
	)

	It("is answered by an LLMInferenceService", Label("router-controller"), func(ctx SpecContext) {
		expectAnswers(ctx, harness.HTTP, server.LLMService)
	})
})
