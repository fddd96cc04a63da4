//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
)

var _ = Describe("A service with a route", Label("router-controller"), func() {
	It("answers through the gateway, goes away when stopped, and answers again when resumed", func(ctx SpecContext) {
		ns := harness.Namespace()
		service := harness.LLMService(ns, "chat").Route().Obj()
		route := fixture.HTTPRoute.Named(ns, "chat-kserve-route")

		By("serving at status.url")
		harness.Create(service)
		harness.AwaitReady(service)
		url := harness.URL(service)
		Expect(url).To(Equal("http://" + cluster.NodeIP + "/" + ns + "/chat"))
		harness.ExpectRealCompletion(url, "chat")
		harness.Await(route)

		By("stopping")
		harness.Stop(service)
		harness.AwaitCondition(service, "Ready", "False", "Stopped")
		harness.AwaitGone(route)
		harness.AwaitNoPods(ns)
		_, err := stack.Completion{Model: "chat", Prompt: "Hello", MaxTokens: 1}.Send(ctx, harness.HTTP, url)
		Expect(err).To(MatchError(ContainSubstring("404")))

		By("resuming at the same URL")
		harness.Resume(service)
		harness.AwaitReady(service)
		Expect(harness.URL(service)).To(Equal(url))
		harness.ExpectRealCompletion(url, "chat")
	})
})
