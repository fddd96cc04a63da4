package health_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// setStatus replaces a workload's status by one that is about its current spec.
func setStatus(w *unstructured.Unstructured, yaml string) {
	GinkgoHelper()
	env.UpdateStatus(w, func() {
		status := fixture.Map("%s", yaml)
		status["observedGeneration"] = w.GetGeneration()
		w.Object["status"] = status
	})
}

func expectAlwaysReady(history *testenv.History) {
	GinkgoHelper()
	for _, version := range history.Versions() {
		Expect(testenv.Condition(version, "Ready")).To(HaveField("Status", BeEquivalentTo("True")))
	}
}

var _ = DescribeTable("A rollout that passes its deadline", func(build func() *fixture.Builder, name, degraded string) {
	service, deployment := serve(build()), fixture.Deployment.Named(ns, name)
	history := env.Record(service)

	By("leaving the service Ready while an old pod serves")
	setStatus(deployment, `{replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, unavailableReplicas: 1, conditions: [
		{type: Available, status: "True", reason: MinimumReplicasAvailable}, {type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`)
	env.AwaitCondition(service, degraded, "True", "ProgressDeadlineExceeded", name)
	expectAlwaysReady(history)
	Eventually(warnings).Should(ConsistOf(HavePrefix(degraded + " ProgressDeadlineExceeded")))

	By("failing the service once no pod does")
	env.MarkFailing(deployment, "ProgressDeadlineExceeded", "")
	env.AwaitCondition(service, "Ready", "False", "ProgressDeadlineExceeded", name)
	Expect(testenv.Condition(service, degraded)).To(BeZero())
},
	Entry("of a model", llm, "m-kserve", "WorkloadDegraded"),
	Entry("of a scheduler", llmWithScheduler, "m-kserve-router-scheduler", "SchedulerDegraded"),
	Entry("of a predictor", isvc, "m-predictor", "WorkloadDegraded"),
)

const (
	secondPodStarts = `{replicas: 2, updatedReplicas: 2, readyReplicas: 1, availableReplicas: 1, unavailableReplicas: 1, conditions: [
		{type: Available, status: "False", reason: MinimumReplicasUnavailable}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`
	secondGroupStarts = `{replicas: 2, updatedReplicas: 2, readyReplicas: 1, conditions: [
		{type: Available, status: "False", reason: AllGroupsReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`
)

var _ = DescribeTable("A second replica leaves a service Ready", func(build func() *fixture.Builder, kind fixture.Kind, name, status string) {
	service, w := serve(build()), kind.Named(ns, name)
	history := env.Record(service)
	env.Patch(w, `spec: {replicas: 2}`)
	setStatus(w, status)
	awaitIdle()
	expectAlwaysReady(history)
	Expect(warnings()).To(BeEmpty())
},
	Entry("in a model's Deployment", llm, fixture.Deployment, "m-kserve", secondPodStarts),
	Entry("in a LeaderWorkerSet", llmOnTwoNodes, fixture.LeaderWorkerSet, "m-kserve-mn", secondGroupStarts),
	Entry("in a predictor", isvc, fixture.Deployment, "m-predictor", secondPodStarts),
)

var _ = DescribeTable("A stop raises no Warning", func(build func() *fixture.Builder) {
	service := serve(build())
	env.StopService(service)
	env.AwaitCondition(service, "Ready", "False", "Stopped")

	// Events are sent in the background, so wait for a later one.
	env.Patch(service, `metadata: {annotations: {serving.kserve.io/stop: null}}`)
	Eventually(env.List).WithArguments(fixture.Deployment, ns).ShouldNot(BeEmpty())
	awaitIdle()
	for _, d := range env.List(fixture.Deployment, ns) {
		env.MarkFailing(&d, "ProgressDeadlineExceeded", "")
	}
	Eventually(warnings).ShouldNot(BeEmpty())
	Expect(warnings()).To(HaveEach(ContainSubstring("ProgressDeadlineExceeded")))
},
	Entry("for an LLMInferenceService", llmWithScheduler),
	Entry("for an InferenceService", isvc),
)
