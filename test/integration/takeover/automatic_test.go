package takeover_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("Automatic updates", func() {
	DescribeTable("keep their bound through a restart, pause on a broken service, and go on when it is mended", func(s subject) {
		names := []string{"a", "b", "c", "d", "e"}
		controller := s.run()
		for _, name := range names {
			s.serve(name)
		}
		// The controller takes these values up at its next start.
		DeferCleanup(func() { env.InstallChart() })
		env.InstallChart(`{updatePolicy: Automatic, automaticUpdates: {maxAtOnce: 2}}`)
		changePlatform()
		for _, name := range names {
			env.AwaitCondition(s.service(name).Obj(), "UpdatePending", "True", "")
		}
		expectUpdated := func(want ...string) {
			GinkgoHelper()
			updated := func() []string {
				return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.updated(name) })
			}
			Eventually(updated).Should(Equal(want))
			controller.AwaitIdle()
			Expect(updated()).To(Equal(want))
		}
		gauge := func(name string) func() float64 { return func() float64 { return controller.Metrics().Sum(name) } }

		controller.Restart()
		expectUpdated("a", "b")
		controller.Restart()
		expectUpdated("a", "b")
		env.MarkAvailable(s.deployment("a"))
		expectUpdated("a", "b", "c")

		env.MarkFailing(s.deployment("b"), "FailedCreate", "exceeded quota: gpus")
		Eventually(gauge("quartet_updates_paused")).Should(Equal(1.0))
		env.MarkAvailable(s.deployment("c"))
		Eventually(gauge("quartet_updates_in_flight")).Should(Equal(1.0))
		expectUpdated("a", "b", "c")
		Eventually(func() []string {
			var reasons []string
			for _, event := range env.List(fixture.Event, ns) {
				reasons = append(reasons, event.Object["reason"].(string))
			}
			return reasons
		}).Should(ContainElement("AutomaticUpdatesPaused"))

		env.MarkAvailable(s.deployment("b"))
		expectUpdated(names...)
		env.MarkAvailable(s.deployment("d"), s.deployment("e"))
		Eventually(gauge("quartet_updates_in_flight")).Should(BeZero())
	}, bothKinds)

	DescribeTable("do not wait for a service with no pods, and pass over one that has opted out", func(s subject) {
		controller := s.run("--update-policy=Automatic")
		s.serve("a")
		optedOut := s.serve("b")
		s.serve("c")
		env.Annotate(optedOut, "serving.kserve.io/disable-auto-update", "true")
		env.Patch(s.deployment("a"), `spec: {replicas: 0}`)
		env.MarkAvailable(s.deployment("a"))
		controller.AwaitIdle()

		changePlatform()
		// Whichever is released first, it comes back.
		Eventually(func() bool {
			env.MarkAvailable(s.deployment("a"), s.deployment("c"))
			return s.updated("a") && s.updated("c") && controller.Metrics().Sum("quartet_updates_in_flight") == 0
		}).Should(BeTrue())
		Expect(testenv.Await[appsv1.Deployment](env, ns, "a"+s.suffix).Spec.Replicas).To(HaveValue(BeZero()))
		env.AwaitCondition(optedOut, "UpdatePending", "True", "")
		Expect(s.updated("b")).To(BeFalse())
	}, bothKinds)

	It("count a held scheduler as back only when its new pod is", func() {
		controller := llm.run("--update-policy=Automatic")
		router := env.Run(testenv.RouterController, "--leader-elect=false")
		env.SetConfig("ingress", `{"trustResolvedRoute": true}`)
		scheduler := func(name string) *unstructured.Unstructured {
			return fixture.Deployment.Named(ns, name+"-kserve-router-scheduler")
		}
		for _, name := range []string{"a", "b"} {
			service := llm.service(name).Route().Scheduler().Obj()
			env.Create(service)
			env.MarkAvailable(llm.deployment(name), scheduler(name))
			env.Accept(fixture.HTTPRoute.Named(ns, name+"-kserve-route"), fixture.InferencePool.Named(ns, name+"-inference-pool"))
			env.AwaitCondition(service, "Ready", "True", "")
		}
		rolled := func() int {
			n := 0
			for _, name := range []string{"a", "b"} {
				if testenv.Await[appsv1.Deployment](env, ns, scheduler(name).GetName()).Spec.Template.Spec.Containers[0].Image == "example.com/picker:2" {
					n++
				}
			}
			return n
		}
		preset := fixture.LLMConfig(testenv.SystemNamespace, "kserve-config-llm-scheduler").
			Spec(`router: {scheduler: {template: {containers: [{name: main, image: "example.com/picker:2", ports: [{name: grpc, containerPort: 9002}]}]}}}`).Obj()
		env.Create(preset)
		DeferCleanup(func() { env.Delete(preset) })

		Eventually(rolled).Should(Equal(1))
		testenv.AwaitIdle(controller, router)
		env.MarkAvailable(llm.deployment("a"), llm.deployment("b"))
		testenv.AwaitIdle(controller, router)
		Expect(rolled()).To(Equal(1))
		env.MarkAvailable(scheduler("a"), scheduler("b"))
		Eventually(rolled).Should(Equal(2))
	})
})
