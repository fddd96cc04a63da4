package migrator_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A service still routes", func() {
	var ns string
	BeforeEach(func() { ns = env.Namespace() })

	remove := func(crds ...testenv.CRDs) {
		GinkgoHelper()
		env.RemoveCRDs(crds...)
		DeferCleanup(func() {
			env.InstallCRDs(crds...)
			// A restart spares the next spec the wait for discovery.
			router.Restart()
			migrator.Restart()
		})
	}

	It("with the migrator absent, and does not turn to a mirror that comes later", func() {
		stop(migrator)
		s := create(scheduled(ns, "chat"))
		s.awaitGroup(v1)
		s.makeReady(s.pool)

		env.StopService(s.service)
		env.AwaitGone(s.route)
		migrator.Start()
		s.expectRebirthOnV1(func() { env.ResumeService(s.service) })
		env.AwaitCondition(s.service, "PoolMirrored", "True", "")
	})

	It("when the v1alpha2 CRD goes from under it", func() {
		s := createOnMirror(scheduled(ns, "chat"))
		remove(testenv.InferencePoolV1Alpha2)
		s.awaitGroup(v1)
		s.makeReady(s.pool)
		env.AwaitCondition(s.service, "PoolMigrated", "True", "")
		settle()
		s.expectNo("PoolMirrored")
	})

	It("without the v1 CRD, and moves once that comes", func() {
		remove(testenv.InferencePool)
		router.Restart()
		migrator.Restart()
		s := createOnMirror(scheduled(ns, "chat"))
		s.makeReady(s.mirror)

		env.Refuse(s.route, invalidKind)
		env.AwaitCondition(s.service, "PoolMigrationBlocked", "True", "CRDNotInstalled", v1)
		s.expectNo("PoolMigrated")
		env.InstallCRDs(testenv.InferencePool)
		s.awaitGroup(v1)
	})

	It("through the workload Service with neither CRD", func() {
		remove(testenv.InferencePool, testenv.InferencePoolV1Alpha2)
		router.Restart()
		s := create(scheduled(ns, "chat"))
		env.AwaitCondition(s.service, "InferencePoolReady", "", "CRDNotInstalled", "workload Service")
		route := testenv.Await[gatewayv1.HTTPRoute](env, ns, s.route.GetName())
		Expect(route.Spec.Rules).To(HaveEach(HaveField("BackendRefs", HaveEach(HaveField("Name", BeEquivalentTo("chat-kserve-workload-svc"))))))
	})
})
