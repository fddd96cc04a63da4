// Package testenv runs Quartet's real binaries against a real API server, as the chart would deploy
// them: with the rendered Deployment's args and env, under the rendered ServiceAccount and RBAC.
//
// A suite needs only this:
//
//	func TestWorkload(t *testing.T) { testenv.RunSpecs(t, "workload-controller") }
//
//	var (
//		env      *testenv.Env
//		workload *testenv.Process
//	)
//
//	var _ = BeforeSuite(func() {
//		env = testenv.Start(testenv.WithCRDs(testenv.LeaderWorkerSet))
//		workload = env.Run(testenv.WorkloadController)
//	})
//
// and a spec reads:
//
//	ns := env.Namespace()
//	svc := fixture.LLMService(ns, "chat").Obj()
//	env.Create(svc)
//	env.MarkAvailable(fixture.Deployment.Named(ns, "chat-kserve"))
//	env.AwaitCondition(svc, "Ready", "True", "")
//
//	workload.AwaitIdle()
//	workload.ResetRequests()
//	workload.Restart()
//	workload.AwaitIdle()
//	Expect(workload.Requests().Writes()).To(BeEmpty())
//
// # Conventions
//
//   - Helpers fail the spec rather than return errors. Env.Client is there for all the rest.
//   - A helper that takes an object, typed or unstructured, needs only its kind and name, and leaves
//     it filled with what the server last said.
//   - What a helper starts or installs ends with the node that called it: the suite for BeforeSuite,
//     the container for BeforeAll, else the spec. An It may Start an environment of its own.
//   - A spec that stops a process of the suite brings it back with DeferCleanup(process.Start).
//   - The components' logs go to GinkgoWriter, so a failed spec shows them, as does -ginkgo.v.
//   - A component that is refused with 403, or exits unasked, fails the node that started it.
//
// There is no garbage collector, kubelet or gateway, and none of Kubernetes' own controllers.
// MarkAvailable, MarkFailing, CreatePod, CreateGateway, Accept and Refuse play their parts, unless
// a suite calls RunControllerManager.
package testenv
