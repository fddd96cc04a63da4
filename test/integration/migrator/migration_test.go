package migrator_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A service in a cluster with both pools", func() {
	var s subject
	BeforeEach(func() { s = createOnMirror(scheduled(env.Namespace(), "chat")) })

	It("owns one of each, and stays on v1alpha2 while the gateway serves it", func() {
		env.Await(s.pool, s.mirror)
		Expect(metav1.IsControlledBy(s.pool, s.service)).To(BeTrue())
		Expect(metav1.IsControlledBy(s.mirror, s.service)).To(BeTrue())

		s.makeReady(s.mirror)
		settle()
		s.awaitGroup(v1alpha2)
		s.expectNo("PoolMigrated")
		Expect(testenv.Conditions(s.service)).NotTo(ContainElement(HaveField("Status", metav1.ConditionFalse)))
	})

	It("moves when someone annotates its route", func() {
		env.Annotate(s.route, migratedAnnotation, "v1")
		s.awaitGroup(v1)
		env.AwaitCondition(s.service, "PoolMigrated", "True", "RouteOnV1")
	})

	It("moves when the refusal is one of several reasons", func() {
		env.Refuse(s.route, testenv.Refusal{Reason: "BackendNotFound,InvalidKind"})
		s.awaitGroup(v1)
		env.AwaitCondition(s.service, "PoolMigrated", "True", "GatewayRefused")
	})

	It("moves in one write when the gateway refuses with no observedGeneration, and never back", func() {
		history := env.Record(s.route)
		env.Refuse(s.route, testenv.Refusal{Reason: "InvalidKind", OmitGeneration: true})
		s.awaitGroup(v1)
		env.AwaitCondition(s.service, "PoolMigrated", "True", "GatewayRefused", testenv.GatewayName)
		Expect(history.Versions()).To(HaveEach(Or(s.beOn(v1alpha2), s.beOn(v1))))

		history = env.Record(s.route)
		s.makeReady(s.pool)
		env.Patch(s.service, "spec: {model: {name: renamed}}")
		router.Restart()
		migrator.Restart()
		settle()
		Expect(history.Versions()).To(HaveEach(s.beOn(v1)))
		s.expectNo("PoolMigrationBlocked")
		Expect(env.Exists(s.mirror)).To(BeTrue())
	})

	It("is not moved by a refusal of an older route, or by a missing backend", func() {
		stop(migrator)
		env.Refuse(s.route, invalidKind)
		env.Patch(s.service, "spec: {model: {name: renamed}}")
		Eventually(env.Object(s.route)).Should(HaveField("GetGeneration()", BeNumerically(">", 1)))
		migrator.Start()
		settle()
		s.expectNo("PoolMigrated")

		env.Refuse(s.route, testenv.Refusal{Reason: "BackendNotFound", Message: "no such pool"})
		route := testenv.As[gatewayv1.HTTPRoute](s.route)
		env.UpdateStatus(route, func() {
			for i := range route.Status.Parents[0].Conditions {
				route.Status.Parents[0].Conditions[i].LastTransitionTime = metav1.Unix(1, 0)
			}
		})
		env.AwaitCondition(s.service, "PoolMigrationBlocked", "True", "BackendNotFound", "no such pool", "pin v1")
		s.expectNo("PoolMigrated")
	})

	It("says so when the gateway refuses both, until it learns v1", func() {
		env.Refuse(s.route, invalidKind)
		s.awaitGroup(v1)
		env.Refuse(s.route, invalidKind)
		env.AwaitCondition(s.service, "PoolMigrationBlocked", "True", "GatewayServesNoPools", invalidKind.Message)
		s.makeReady(s.pool)
		settle()
		s.expectNo("PoolMigrationBlocked")
		Expect(s.route.GetGeneration()).To(BeEquivalentTo(2))
	})

	It("can be pinned past a gateway that accepts what it cannot serve, and stays when unpinned", func() {
		s.makeReady(s.mirror)
		env.Annotate(s.service, migratedAnnotation, "v1")
		s.awaitGroup(v1)
		env.AwaitCondition(s.service, "PoolMigrated", "True", "Pinned")
		settle()
		for _, deployment := range s.deployments() {
			env.Get(deployment)
			Expect(deployment.GetGeneration()).To(BeEquivalentTo(1), "a pin must restart no pod")
		}

		env.Patch(s.service, "metadata: {annotations: {%s: null}}", migratedAnnotation)
		s.expectRebirthOnV1(func() { env.Delete(s.route) })
	})

	It("is pinned with all others through the ConfigMap", func() {
		env.SetConfig("poolMigration", `{"pinV1": true}`)
		s.awaitGroup(v1)
		later := subjectOf(scheduled(s.service.GetNamespace(), "later"))
		later.expectRebirthOnV1(func() { env.Create(later.service) })
	})

	It("names a pin that cannot be read, and stays", func() {
		env.Annotate(s.service, migratedAnnotation, "true")
		env.AwaitCondition(s.service, "PoolMigrationBlocked", "True", "InvalidAnnotation", migratedAnnotation, `write "v1"`)
		env.Patch(s.service, "metadata: {annotations: {%s: null}}", migratedAnnotation)
		env.SetConfig("poolMigration", `{"pinV1": "yes"}`)
		env.AwaitCondition(s.service, "PoolMigrationBlocked", "True", "InvalidConfigMap", "pinV1")
		settle()
		s.awaitGroup(v1alpha2)
	})

	It("is born on v1 when it resumes after a migration", func() {
		env.Refuse(s.route, invalidKind)
		s.awaitGroup(v1)
		env.StopService(s.service)
		env.AwaitGone(s.route, s.pool, s.mirror)
		s.expectRebirthOnV1(func() { env.ResumeService(s.service) })
	})

	Describe("whose move the migrator never saw", func() {
		BeforeEach(func() { stop(migrator) })

		It("is born on v1 after its route is deleted", func() {
			env.Annotate(s.route, migratedAnnotation, "v1")
			s.awaitGroup(v1)
			router.Kill()
			env.Delete(s.route)
			migrator.Start()
			s.expectRebirthOnV1(router.Start)
			env.AwaitCondition(s.service, "PoolMigrated", "True", "RouteOnV1")
		})

		It("is born on v1 after a stop that the router met together with the annotation", func() {
			stop(router)
			env.Annotate(s.route, migratedAnnotation, "v1")
			env.StopService(s.service)
			router.Start()
			env.AwaitGone(s.route)
			s.expectRebirthOnV1(func() { env.ResumeService(s.service) })
		})

		It("does not move until the router has recorded it", func() {
			allow := router.FailRequests(500, func(r testenv.Request) bool { return r.Subresource == "status" })
			DeferCleanup(allow)
			router.ResetRequests()
			env.Annotate(s.service, migratedAnnotation, "v1")
			Eventually(func() int {
				return len(router.Requests().Where(func(r testenv.Request) bool { return r.Injected }))
			}).Should(BeNumerically(">", 2))
			s.awaitGroup(v1alpha2)
			allow()
			s.awaitGroup(v1)
		})
	})
})

var _ = Describe("A service whose Gateway has no status", func() {
	It("starts on v1alpha2, and moves when its route is refused with no observedGeneration", func() {
		ns := env.Namespace()
		stock := testenv.Await[gatewayv1.Gateway](env, testenv.SystemNamespace, testenv.GatewayName)
		env.Create(&gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "silent"}, Spec: stock.Spec})
		s := createOnMirror(scheduled(ns, "chat").Spec("router: {gateway: {refs: [{name: silent}]}}"))
		env.AwaitCondition(s.service, "GatewaysReady", "False", "GatewaysNotReady")

		env.Refuse(s.route, testenv.Refusal{Reason: "InvalidKind", OmitGeneration: true})
		s.awaitGroup(v1)
		env.AwaitCondition(s.service, "PoolMigrated", "True", "GatewayRefused", "silent")
	})
})

// expectRebirthOnV1 checks that from before cause until the route is back, it never names the mirror.
func (s subject) expectRebirthOnV1(cause func()) {
	GinkgoHelper()
	history := env.Record(s.route)
	cause()
	s.awaitGroup(v1)
	Expect(history.Versions()).To(HaveEach(s.beOn(v1)))
}
