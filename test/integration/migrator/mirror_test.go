package migrator_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func servePort(port int) OmegaMatcher {
	return WithTransform(testenv.As[pool.Mirror], HaveField("Spec.TargetPortNumber", BeEquivalentTo(port)))
}

var _ = Describe("A mirror", func() {
	var ns string
	BeforeEach(func() { ns = env.Namespace() })

	It("follows the v1 pool, is mended, and says what it cannot hold", func() {
		s := createOnMirror(scheduled(ns, "chat"))
		env.Patch(s.service, "spec: {router: {scheduler: {pool: {spec: {targetPorts: [{number: 9000}, {number: 9001}]}}}}}")
		Eventually(env.Object(s.mirror)).Should(servePort(9000))
		env.AwaitCondition(s.service, "PoolMirrored", "True", "Mirrored", "target ports after the first")

		env.Patch(s.mirror, "spec: {targetPortNumber: 1}")
		Eventually(env.Object(s.mirror)).Should(servePort(9000))
		env.Delete(s.mirror)
		env.Await(s.mirror)
		settle()
		s.awaitGroup(v1alpha2)
	})

	It("outlasts a broken spec, and a removed scheduler until the route lets go", func() {
		s := createOnMirror(scheduled(ns, "chat"))
		env.Patch(s.service, "spec: {baseRefs: [{name: absent}]}")
		env.AwaitCondition(s.service, "Ready", "False", "ConfigNotFound")
		settle()
		Expect(env.Exists(s.mirror)).To(BeTrue())

		stop(router)
		env.Patch(s.service, "spec: {baseRefs: null, router: {scheduler: null}}")
		env.AwaitCondition(s.service, "PoolMirrored", "True", "")
		Expect(env.Exists(s.mirror)).To(BeTrue())
		router.Start()
		env.AwaitGone(s.mirror)
		settle()
		s.expectNo("PoolMirrored")
	})

	It("draws no route while a fault keeps its picker from being made", func() {
		s := create(fixture.LLMService(ns, "chat").Route())
		env.Await(s.route)
		env.Patch(s.service, "spec: {router: {scheduler: {config: {inline: {plugins: broken}}}}}")
		env.AwaitCondition(s.service, "PoolMirrored", "True", "")
		settle()
		Expect(env.Object(s.route)()).To(HaveField("GetGeneration()", BeEquivalentTo(1)))
		env.AwaitCondition(s.service, "HTTPRoutesReady", "False", "InvalidSchedulerConfig")

		env.Patch(s.service, "spec: {router: {scheduler: {config: null}}}")
		s.awaitGroup(v1alpha2)
	})

	It("is never written over someone else's pool", func() {
		theirs := fixture.New(fixture.InferencePoolV1Alpha2, ns, "chat-inference-pool").
			Spec("{selector: {app: theirs}, targetPortNumber: 1, extensionRef: {name: theirs}}").Obj()
		env.Create(theirs)
		s := create(scheduled(ns, "chat"))
		env.AwaitCondition(s.service, "PoolMigrationBlocked", "True", "NameConflict")
		s.expectNo("PoolMirrored")
		env.Get(s.mirror)
		Expect(s.mirror.GetResourceVersion()).To(Equal(theirs.GetResourceVersion()))
	})

	Describe("that is to be retired", func() {
		It("stays until its service has migrated and no route names it", func() {
			s := createOnMirror(scheduled(ns, "chat").Annotation(mirrorAnnotation, "retire"))
			own := fixture.New(fixture.HTTPRoute, ns, "handmade").
				Spec("rules: [{backendRefs: [{group: %s, kind: InferencePool, name: chat-inference-pool}]}]", v1alpha2).Obj()
			env.Create(own)
			env.Refuse(s.route, invalidKind)
			s.awaitGroup(v1)
			env.AwaitCondition(s.service, "PoolMigrationBlocked", "True", "MirrorInUse", ns+"/handmade")

			env.Delete(own)
			env.AwaitCondition(s.service, "PoolMirrored", "Unknown", "Retiring")
			Expect(env.Exists(s.mirror)).To(BeTrue())
			env.AwaitGone(s.mirror)
			s.makeReady(s.pool)
			settle()
			s.expectNo("PoolMirrored")
			s.expectNo("PoolMigrationBlocked")

			By("coming back when the request is taken back")
			env.Patch(s.service, "metadata: {annotations: {%s: null}}", mirrorAnnotation)
			env.Await(s.mirror)
			settle()
			s.awaitGroup(v1)
		})

		It("stays while the route of a group's other member names it", func() {
			member := func(name string) subject {
				s := createOnMirror(scheduled(ns, name).Spec("{model: {name: shared}, router: {route: {group: canary, weight: 1}}}"))
				s.makeReady(s.mirror)
				return s
			}
			moved, peer := member("moved"), member("peer")
			Eventually(env.Object(peer.route)).Should(WithTransform(moved.groups, HaveEach(v1alpha2)))

			env.SetConfig("poolMigration", `{"retireMirrors": true}`)
			env.Annotate(moved.service, migratedAnnotation, "v1")
			moved.awaitGroup(v1)
			moved.makeReady(moved.pool)
			peer.makeReady(peer.mirror)
			env.AwaitCondition(moved.service, "PoolMigrationBlocked", "True", "MirrorInUse", "peer-kserve-route")
			Eventually(env.Object(peer.route)).Should(And(peer.beOn(v1alpha2), WithTransform(moved.groups, HaveEach(v1alpha2))))

			env.Annotate(peer.service, migratedAnnotation, "v1")
			env.AwaitGone(moved.mirror, peer.mirror)
			for _, route := range []*unstructured.Unstructured{moved.route, peer.route} {
				env.Get(route)
				Expect(append(moved.groups(route), peer.groups(route)...)).To(HaveEach(v1))
			}
		})
	})
})
