//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
)

func (m *lightModel) firstLeader() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: m.name + "-kserve-mn-0"}}
}

// startWithBrokenGroup starts a model in groups, and then keeps the one with the lowest index from starting again.
func (m *lightModel) startWithBrokenGroup(ctx SpecContext) {
	GinkgoHelper()
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: "settings"}}
	harness.Create(settings)
	m.start(withPod(m.inGroups("v1"), "{containers: [{name: main, envFrom: [{configMapRef: {name: settings}}]}]}"))
	harness.AwaitRolledOut(m.service, 2*m.replicas)
	Expect(harness.Client.Delete(ctx, settings)).To(Succeed())
	Expect(harness.Client.Delete(ctx, m.firstLeader())).To(Succeed())
	harness.AwaitCondition(m.service, "WorkloadDegraded", "True", "ContainerConfigError")
}

var _ = Describe("Changing a running LeaderWorkerSet", Label(needs.Whole), func() {
	BeforeEach(awaitLWS)

	DescribeTable("loses no request to a second edit", func(ctx SpecContext, groups int, strategy string) {
		m := newLightModel(groups, 0)
		harness.AwaitRolledOut(m.start(m.inGroups("v1").Spec(strategy)).service, 2*groups)
		traffic := m.traffic(ctx)
		harness.SetSpec(m.service, m.inGroups("v2").Spec(strategy))
		Eventually(harness.Object(m.firstLeader())).Should(HaveField("DeletionTimestamp", Not(BeNil())))

		harness.SetSpec(m.service, m.inGroups("v3").Spec(strategy))
		harness.AwaitCondition(m.service, "RolledOut", "False", "RollingOut", "The change waits")
		traffic.AwaitVersion("v3")
		traffic.ExpectLossless(fmt.Sprintf("a second edit while group 0 of %d is replaced", groups))
	},
		Entry("while only the extra group serves", 1, "{}"),
		Entry("while the other group is terminating", 2, oneUnavailable),
	)

	It("replaces a group that its old spec keeps from starting", func(ctx SpecContext) {
		m := newLightModel(2, 0)
		m.startWithBrokenGroup(ctx)
		m.change(ctx, "an edit while the group with the lowest index cannot start", m.inGroups("v2"), "v2", 4)
	})

	It("takes a fix for groups that the API server rejects", func(ctx SpecContext) {
		m := newLightModel(2, 0)
		m.start(withPod(m.inGroups("v1"), "{priorityClassName: absent}"))
		harness.AwaitCondition(m.service, "Ready", "False", "PodsRefused", "absent")
		harness.SetSpec(m.service, m.inGroups("v2"))
		harness.AwaitRolledOut(m.service, 4)
		m.traffic(ctx).AwaitVersion("v2")
	})

	It("takes a fix that needs the room of a group which never served", func(ctx SpecContext) {
		m := newLightModel(2, 4)
		const withGPUs = "{containers: [{name: main, resources: {limits: {%q: %d}}, env: [{name: START_DELAY, value: %s}]}]}"
		m.start(withPod(m.inGroups("hang"), withGPUs, m.gpu, 3, "1h"))
		Eventually(harness.Pods).WithArguments(m.namespace).Should(ContainElement(And(
			HaveField("Labels", HaveKeyWithValue(lwsv1.WorkerIndexLabelKey, "0")), HaveField("Status.Phase", corev1.PodRunning))))
		harness.SetSpec(m.service, withPod(m.inGroups("v2"), withGPUs, m.gpu, 2, "0s"))
		harness.AwaitReady(m.service)
		Expect(harness.Pods(m.namespace)).To(ContainElement(And(
			HaveField("Labels", HaveKeyWithValue(lwsv1.WorkerIndexLabelKey, "0")), Satisfy(harness.IsReady))))
		harness.AwaitRolledOut(m.service, 4)
		m.traffic(ctx).AwaitVersion("v2")
	})

	It("says how to get past an old group that the API server now rejects", func(ctx SpecContext) {
		m := newLightModel(2, 0)
		harness.Kubectl("create", "priorityclass", m.namespace, "--value=0")
		harness.AwaitRolledOut(m.start(withPod(m.inGroups("v1"), "{priorityClassName: %s}", m.namespace)).service, 4)
		harness.Kubectl("delete", "priorityclass", m.namespace)
		Expect(harness.Client.Delete(ctx, m.firstLeader())).To(Succeed())
		harness.AwaitCondition(m.service, "WorkloadDegraded", "True", "PodsRefused")

		traffic := m.traffic(ctx)
		harness.SetSpec(m.service, m.inGroups("v2"))
		harness.AwaitCondition(m.service, "RolledOut", "False", "RolloutBlocked", "earlier template", "maxUnavailable to 2", "PriorityClass")
		traffic.ExpectLossless("an edit that a rejected group blocks")
		harness.Patch(m.service, "spec: {rolloutStrategy: {maxUnavailable: 2}}")
		harness.AwaitRolledOut(m.service, 4)
		m.traffic(ctx).AwaitVersion("v2")
	})

	It("takes a fix for a group that hangs in the room of a Deployment's pod", func(ctx SpecContext) {
		m := newLightModel(2, 2)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 2)
		harness.SetSpec(m.service, withPod(m.inGroups("hang").Replicas(1), "{containers: [{name: main, env: [{name: START_DELAY, value: 1h}]}]}"))
		Eventually(harness.Object(m.firstLeader())).Should(HaveField("Status.Phase", corev1.PodRunning))
		// The fix reaches group 1 first, which has no room.
		m.change(ctx, "a fix while a group hangs on a full cluster", m.inGroups("v2"), "v2", 4)
	})

	It("keeps a ready group while it makes room for a Deployment", func(ctx SpecContext) {
		m := newLightModel(3, 3)
		m.startWithBrokenGroup(ctx)
		// A server that starts at once would be ready before the old pods have drained.
		slow := withPod(m.spec("v2"), "{containers: [{name: main, env: [{name: START_DELAY, value: 20s}]}]}")
		m.change(ctx, "a change of shape on a full cluster, while the group with the lowest index cannot start", slow, "v2", 3)
	})
})
