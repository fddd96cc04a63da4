//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/stack/light"
)

// lightModel is a routed service that runs the light server under the model name chat.
type lightModel struct {
	namespace, name string
	replicas        int
	// gpu is the resource of which each pod takes one. It may be empty.
	gpu     string
	service *unstructured.Unstructured
}

func pacedServer(version string) light.Server {
	return light.Server{Version: version, TokenDelay: 15 * time.Millisecond}
}

// withPod merges YAML into a service's template, by the names of containers and variables.
func withPod(b *fixture.Builder, text string, args ...any) *fixture.Builder {
	GinkgoHelper()
	template, _, _ := unstructured.NestedMap(b.Obj().Object, "spec", "template")
	merged, err := strategicpatch.StrategicMergeMapPatch(template, fixture.Map(text, args...), corev1.PodSpec{})
	Expect(err).NotTo(HaveOccurred())
	raw, err := json.Marshal(merged)
	Expect(err).NotTo(HaveOccurred())
	return b.Spec("template: %s", raw)
}

// newLightModel gives it a namespace with so many GPUs, or with none no need for them.
func newLightModel(replicas, gpus int) *lightModel {
	m := &lightModel{namespace: harness.Namespace(), name: "chat", replicas: replicas}
	if gpus > 0 {
		m.gpu = harness.GPUs(m.namespace, gpus)
	}
	return m
}

func (m *lightModel) spec(version string) *fixture.Builder {
	b := pacedServer(version).LLMService(m.namespace, m.name).Replicas(m.replicas).Spec("model: {name: chat}")
	if m.gpu != "" {
		withPod(b, "containers: [{name: main, resources: {limits: {%q: 1}}}]", m.gpu)
	}
	return b
}

// disaggregated moves the server behind the routing sidecar, and adds one prefill pod.
func (m *lightModel) disaggregated(version string) *fixture.Builder {
	return withPod(m.spec(version).Spec("prefill: "+pacedServer("prefill").LLMSpec()), `{containers: [{name: main, env: [{name: ADDRESS, value: ":8001"}]}], `+
		`initContainers: [{name: llm-d-routing-sidecar, readinessProbe: {initialDelaySeconds: 1, periodSeconds: 1}}]}`)
}

// withPrefill has a second light server stand in for llm-d's sidecar, which only the Istio stack has.
func (m *lightModel) withPrefill(version string) *fixture.Builder {
	return withPod(m.disaggregated(version), `{initContainers: [{name: llm-d-routing-sidecar, image: %q, command: [/lightserver], `+
		`env: [{name: VERSION, value: %q}, {name: TOKEN_DELAY, value: 15ms}]}]}`, images.LightName, version)
}

func (m *lightModel) prefillTakesGPU(b *fixture.Builder) *fixture.Builder {
	GinkgoHelper()
	template, _, _ := unstructured.NestedMap(m.spec("prefill").Obj().Object, "spec", "template")
	raw, err := json.Marshal(template)
	Expect(err).NotTo(HaveOccurred())
	return b.Spec("prefill: {template: %s}", raw)
}

// withWorkers makes each replica a group of two pods.
const withWorkers = `{parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main, image: "` + images.LightName + `", command: [/lightserver], ` +
	`resources: {requests: {cpu: 5m, memory: 16Mi}}}]}}`

func (m *lightModel) inGroups(version string) *fixture.Builder {
	return m.spec(version).Spec(withWorkers)
}

// broken gives the server a setting that it rejects.
func broken(b *fixture.Builder) *fixture.Builder {
	return withPod(b, `{containers: [{name: main, env: [{name: MAX_RUNNING, value: plenty}]}]}`)
}

func (m *lightModel) crashing() *fixture.Builder { return broken(m.spec("crash")).Spec(oneUnavailable) }

const oneUnavailable = "rolloutStrategy: {maxUnavailable: 1}"

func (m *lightModel) start(b *fixture.Builder) *lightModel {
	GinkgoHelper()
	m.service = b.Obj()
	harness.Create(m.service)
	return m
}

func (m *lightModel) traffic(ctx context.Context) *harness.Traffic {
	GinkgoHelper()
	return harness.StartTraffic(ctx, harness.HTTP, harness.URL(m.service), "chat")
}

// change expects that no request fails between an edit and the end of the old pods.
func (m *lightModel) change(ctx context.Context, what string, to *fixture.Builder, version string, pods int) {
	GinkgoHelper()
	By(what)
	traffic := m.traffic(ctx)
	harness.SetSpec(m.service, to)
	harness.AwaitRolledOut(m.service, pods)
	traffic.AwaitVersion(version)
	traffic.ExpectLossless(what)
}

// awaitFewestReady waits for a rollout, and returns the lowest number of ready pods that it saw.
func (m *lightModel) awaitFewestReady() int {
	GinkgoHelper()
	fewest := m.replicas
	Eventually(func() (bool, error) {
		pods := harness.Pods(m.namespace)
		total, ready := len(pods), len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !harness.IsReady(pod) }))
		fewest = min(fewest, ready)
		_, err := harness.Object(m.service)()
		return total == m.replicas && ready == total && history.StateOf(m.service).Done, err
	}).WithPolling(250 * time.Millisecond).Should(BeTrue())
	return fewest
}

func (m *lightModel) expectRolledBack(ctx context.Context, asked *fixture.Builder, version string) {
	GinkgoHelper()
	harness.AwaitCondition(m.service, "RolledOut", "False", "RolledBack", "CrashLoop", "plenty")
	Eventually(light.Request{Model: "chat", Tokens: 1}.Send).WithArguments(ctx, harness.HTTP, harness.URL(m.service)).Should(HaveField("Version", version))
	Eventually(harness.Kubectl).WithArguments("get", "llmisvc", "chat", "--namespace", m.namespace).Should(MatchRegexp(`True .* chat +1 +RolledBack`))
	Expect(m.service.Object["spec"]).To(Equal(asked.Obj().Object["spec"]))
	_, err := harness.Run(ctx, nil, "kubectl", "wait", "--for=condition=Ready", "--timeout=3s", "--namespace", m.namespace, "llmisvc/chat")
	Expect(err).To(MatchError(ContainSubstring("timed out")))
}

func groupURL(member *unstructured.Unstructured) string {
	GinkgoHelper()
	url, _, _ := unstructured.NestedString(member.Object, "status", "router", "group", "url")
	Expect(url).NotTo(BeEmpty())
	return url
}

// promote moves a group's traffic from one member to another, and deletes the first.
func promote(stable, canary *unstructured.Unstructured, awaitCanary func()) {
	GinkgoHelper()
	awaitCanary()
	harness.Patch(canary, "spec: {router: {route: {weight: 100}}}")
	harness.Patch(stable, "spec: {router: {route: {weight: 0}}}")
	harness.AwaitReady(canary)
	harness.AwaitReady(stable)
	harness.Kubectl("delete", "llmisvc", stable.GetName(), "--namespace", stable.GetNamespace(), "--timeout=2m")
}

var _ = Describe("Changing a running LLM", Label(needs.Whole), func() {
	It("loses no request in an edit, in scaling and in an eviction", func(ctx SpecContext) {
		m := newLightModel(2, 0)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 2)
		m.change(ctx, "an edit of two replicas", m.spec("v2"), "v2", 2)
		m.change(ctx, "scaling up", m.spec("v2").Replicas(3), "v2", 3)
		m.change(ctx, "scaling down", m.spec("v2"), "v2", 2)

		traffic, pods := m.traffic(ctx), harness.Pods(m.namespace)
		Eventually(harness.Evict).WithArguments(pods[0]).Should(Succeed())
		Expect(harness.Evict(pods[1])).To(MatchError(apierrors.IsTooManyRequests, "IsTooManyRequests"), "the budget should keep the other pod")
		harness.AwaitGone(&pods[0])
		traffic.ExpectLossless("an eviction")
	})

	It("loses no request while prefill comes and goes", func(ctx SpecContext) {
		m := newLightModel(2, 0)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 2)
		m.change(ctx, "adding prefill", m.withPrefill("v2"), "v2", 3)
		m.change(ctx, "removing prefill", m.spec("v3"), "v3", 2)
	})

	DescribeTable("loses no request when two GPUs go to one decode and one prefill pod", func(ctx SpecContext, before int) {
		m := newLightModel(before, 2)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, before)
		m.replicas = 1
		m.change(ctx, fmt.Sprintf("adding prefill on two GPUs, of which %d are in use", before), m.prefillTakesGPU(m.withPrefill("v2")), "v2", 2)
	},
		Entry("from one replica", 1),
		Entry("from two replicas", 2),
	)

	It("loses no request when one edit adds prefill and scaling on requests", func(ctx SpecContext) {
		m := newLightModel(1, 0)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 1)
		scaled := m.withPrefill("v2").Spec("{replicas: null, scaling: {minReplicas: 1, maxReplicas: 2, requests: {}}}")
		// The activator has two pods.
		m.change(ctx, "adding prefill and an activator", scaled, "v2", 4)
	})

	It("loses no request from a Deployment to a LeaderWorkerSet and back", func(ctx SpecContext) {
		awaitLWS()
		m := newLightModel(1, 0)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 1)
		m.change(ctx, "a Deployment to a LeaderWorkerSet", m.inGroups("v2"), "v2", 2)
		m.change(ctx, "an edit of a single group", m.inGroups("v3"), "v3", 2)
		m.change(ctx, "a LeaderWorkerSet to a Deployment", m.spec("v4"), "v4", 1)
	})

	It("is not Ready on account of a group that a stop has left terminating", func() {
		awaitLWS()
		m := newLightModel(1, 0)
		harness.AwaitRolledOut(m.start(m.inGroups("v1")).service, 2)
		old := harness.Pods(m.namespace)
		harness.Stop(m.service)
		harness.AwaitGone(fixture.LeaderWorkerSet.Named(m.namespace, "chat-kserve-mn"))
		harness.Resume(m.service)
		harness.AwaitReady(m.service)
		Expect(harness.Pods(m.namespace)).NotTo(ContainElement(HaveField("UID", old[0].UID)))
	})

	It("gives a new shape the GPU of a pod that never served", func(ctx SpecContext) {
		awaitLWS()
		m := newLightModel(1, 2)
		crash := func(shape *fixture.Builder) {
			harness.SetSpec(m.service, broken(shape))
			Eventually(harness.Pods).WithArguments(m.namespace).Should(ContainElement(HaveField("Status.ContainerStatuses", ContainElement(HaveField("RestartCount", Not(BeZero()))))))
		}
		harness.AwaitRolledOut(m.start(m.inGroups("v1")).service, 2)
		crash(m.inGroups("crash"))
		m.change(ctx, "a LeaderWorkerSet with a crashing group to a Deployment", m.spec("v2"), "v2", 1)
		crash(m.spec("crash"))
		m.change(ctx, "adding prefill beside a crashing pod", m.withPrefill("v3"), "v3", 2)
	})

	DescribeTable("loses no request in a canary", func(ctx SpecContext, stableName, canaryName string) {
		stable := newLightModel(1, 0)
		canary := &lightModel{namespace: stable.namespace, name: canaryName, replicas: 1}
		stable.name = stableName
		harness.AwaitRolledOut(stable.start(stable.spec("stable").Spec("router: {route: {group: chat, weight: 90}}")).service, 1)
		traffic := harness.StartTraffic(ctx, harness.HTTP, groupURL(stable.service), "chat")

		canary.start(withPod(canary.spec("canary").Spec("router: {route: {group: chat, weight: 10}}"),
			"{containers: [{name: main, env: [{name: START_DELAY, value: 5s}]}]}"))
		promote(stable.service, canary.service, func() { traffic.AwaitVersion("canary") })
		harness.AwaitRolledOut(canary.service, 1)
		traffic.ExpectLossless("a canary " + canaryName + " beside " + stableName + ", from creation to promotion")
	},
		Entry("whose name comes later", "chat-v2", "chat-v3"),
		Entry("whose name comes earlier", "chat-v3", "chat-v2"),
	)

	It("loses no request when a member with weight is stopped and resumed", func(ctx SpecContext) {
		stable := newLightModel(1, 0)
		other := &lightModel{namespace: stable.namespace, name: "another", replicas: 1}
		for _, m := range []*lightModel{other, stable} {
			m.start(m.spec(m.name).Spec("router: {route: {group: chat, weight: 50}}"))
		}
		harness.AwaitRolledOut(stable.service, 2)
		traffic := harness.StartTraffic(ctx, harness.HTTP, groupURL(stable.service), "chat")
		traffic.AwaitVersion(other.name)
		harness.Stop(other.service)
		harness.AwaitCondition(other.service, "Ready", "False", "Stopped")
		harness.Resume(other.service)
		harness.AwaitRolledOut(other.service, 2)
		traffic.AwaitVersion(other.name)
		traffic.ExpectLossless("stopping and resuming a member of a group")
	})

	It("finishes with three replicas on three GPUs, of which two serve throughout", func(ctx SpecContext) {
		m := newLightModel(3, 3)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 3)
		traffic := m.traffic(ctx)
		harness.SetSpec(m.service, m.spec("v2"))
		harness.AwaitCondition(m.service, "RolledOut", "False", "RollingOut", "rolloutStrategy.maxUnavailable")
		Expect(m.awaitFewestReady()).To(Equal(2))
		traffic.ExpectLossless("an edit of three replicas on three GPUs")
	})

	It("names the maxUnavailable that three replicas on two GPUs need, and finishes with it", func(ctx SpecContext) {
		m := newLightModel(3, 2)
		m.start(m.spec("v1").Spec(oneUnavailable))
		Eventually(harness.Pods).WithArguments(m.namespace).Should(ContainElements(Satisfy(harness.IsReady), Satisfy(harness.IsReady)))
		harness.AwaitReady(m.service)
		traffic := m.traffic(ctx)
		harness.SetSpec(m.service, m.spec("v2").Spec(oneUnavailable))
		harness.AwaitCondition(m.service, "RolledOut", "False", "RollingOut", "spec.rolloutStrategy.maxUnavailable to 2")

		harness.SetSpec(m.service, m.spec("v2").Spec("rolloutStrategy: {maxUnavailable: 2}"))
		harness.AwaitCondition(m.service, "RolledOut", "True", "Complete")
		traffic.AwaitVersion("v2")
		traffic.ExpectLossless("an edit of three replicas on two GPUs")
	})

	It("keeps a pod when a scaler shrinks a service that is making room", func(ctx SpecContext) {
		m := newLightModel(2, 2)
		scaled := func(version, startDelay string) *fixture.Builder {
			return withPod(m.spec(version).Spec("replicas: null"), "{containers: [{name: main, env: [{name: START_DELAY, value: %s}]}]}", startDelay)
		}
		scale := func(replicas string) {
			harness.Kubectl("scale", "--namespace", m.namespace, "deployment/chat-kserve", "--replicas", replicas)
		}
		harness.AwaitRolledOut(m.start(scaled("v1", "0s")).service, 1)
		scale("2")
		harness.AwaitRolledOut(m.service, 2)
		traffic := m.traffic(ctx)
		harness.SetSpec(m.service, scaled("v2", "30s"))
		Eventually(harness.Pods).WithArguments(m.namespace).Should(ContainElement(HaveField("DeletionTimestamp", Not(BeNil()))))

		scale("1")
		traffic.AwaitVersion("v2")
		traffic.ExpectLossless("a scale-down while room is made")
	})

	It("keeps the only replica on the only GPU, and rolls a crash back", func(ctx SpecContext) {
		m := newLightModel(1, 1)
		harness.AwaitRolledOut(m.start(m.spec("v1")).service, 1)
		traffic, pod := m.traffic(ctx), harness.Pods(m.namespace)[0]
		harness.SetSpec(m.service, m.spec("v2"))
		harness.AwaitCondition(m.service, "RolledOut", "False", "RolloutBlocked", "spec.rolloutStrategy.maxUnavailable")

		By("undoing an added prefill, whose pods go to a keeper and back")
		harness.SetSpec(m.service, m.withPrefill("v1"))
		harness.AwaitCondition(m.service, "RolledOut", "False", "RolloutBlocked")
		harness.SetSpec(m.service, m.spec("v1"))
		harness.AwaitRolledOut(m.service, 1)

		By("naming an image that does not exist")
		harness.SetSpec(m.service, withPod(m.spec("v2").Spec(oneUnavailable), `{containers: [{name: main, image: "localhost/absent:1"}]}`))
		harness.AwaitCondition(m.service, "RolledOut", "False", "ImagePullFailed", "localhost/absent:1")
		traffic.ExpectLossless("one replica on one GPU: a blocked edit, a blocked prefill and a bad image")
		Expect(harness.Object(&pod)()).To(WithTransform(func(pod *corev1.Pod) bool { return harness.IsReady(*pod) }, BeTrue()))

		By("giving the server a bad setting")
		harness.SetSpec(m.service, m.crashing())
		m.expectRolledBack(ctx, m.crashing(), "v1")

		By("naming another image that exists")
		harness.SetSpec(m.service, withPod(m.spec("v2").Spec(oneUnavailable), `{containers: [%s]}`, shellServer("touch /tmp/health; exec httpd -f -p 8000 -h /tmp")))
		harness.AwaitRolledOut(m.service, 1)
	})

	It("ends the same way while the controllers are restarted again and again", Serial, func(ctx SpecContext) {
		awaitLWS()
		full, single, split, grouped := newLightModel(2, 2), newLightModel(1, 1), newLightModel(1, 0), newLightModel(1, 0)
		for _, m := range []*lightModel{full, single, split, grouped} {
			m.start(m.spec("v1"))
		}
		lossless := map[string]*harness.Traffic{}
		for what, m := range map[string]*lightModel{"two replicas on two GPUs": full, "adding prefill": split, "a Deployment to a LeaderWorkerSet": grouped} {
			harness.AwaitRolledOut(m.service, m.replicas)
			lossless[what] = m.traffic(ctx)
		}
		harness.AwaitRolledOut(single.service, 1)

		stop := harness.KeepRestarting(ctx, "workload-controller", "router-controller")
		harness.SetSpec(full.service, full.spec("v2"))
		harness.SetSpec(single.service, single.crashing())
		harness.SetSpec(split.service, split.withPrefill("v2"))
		harness.SetSpec(grouped.service, grouped.inGroups("v2"))
		Expect(full.awaitFewestReady()).To(Equal(1))
		harness.AwaitRolledOut(split.service, 2)
		harness.AwaitRolledOut(grouped.service, 2)
		single.expectRolledBack(ctx, single.crashing(), "v1")
		restarts := stop()
		AddReportEntry("Restarts", restarts)
		Expect(restarts).To(BeNumerically(">", 1))
		for what, traffic := range lossless {
			traffic.AwaitVersion("v2")
			traffic.ExpectLossless(what + ", while the controllers restart")
		}
	})
})
