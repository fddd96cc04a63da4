//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A gateway that serves no pools", Label("pool-migrator"), func() {
	It("moves a route to v1 once by its refusal, and is named as the cause", func() {
		ns := harness.Namespace()
		// The gateway judges the route whether or not there are pods.
		service := fixture.LLMService(ns, "chat").Route().Scheduler().Replicas(0).Obj()
		route := fixture.HTTPRoute.Named(ns, "chat-kserve-route")
		expectOnV1 := func(generation int) {
			GinkgoHelper()
			harness.Await(route)
			Consistently(harness.Object(route)).Should(And(
				WithTransform(func(u *unstructured.Unstructured) string {
					return pool.RouteGroup(service, testenv.As[gatewayv1.HTTPRoute](u))
				}, Equal(llm.PoolGroupV1)),
				HaveField("GetAnnotations()", HaveKeyWithValue(pool.MigratedAnnotation, "v1")),
				HaveField("GetGeneration()", BeEquivalentTo(generation)),
			))
		}
		awaitRefusalOfV1 := func() {
			GinkgoHelper()
			harness.AwaitCondition(service, "PoolMigrationBlocked", "True", "GatewayServesNoPools",
				"serves no pools", "unsupported HTTPBackendRef "+llm.PoolGroupV1+"/")
		}

		By("being refused on v1alpha2, and again on v1")
		harness.Create(service)
		harness.AwaitCondition(service, "PoolMigrated", "True", "GatewayRefused")
		awaitRefusalOfV1()
		harness.AwaitCondition(service, "RouterReady", "False", "")
		expectOnV1(2)

		By("being born on v1 after a stop")
		harness.Stop(service)
		harness.AwaitGone(route)
		harness.AwaitGone(fixture.InferencePoolV1Alpha2.Named(ns, "chat-inference-pool"))
		harness.Resume(service)
		expectOnV1(1)
		awaitRefusalOfV1()
	})
})
