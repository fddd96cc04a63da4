//go:build e2e

package e2e

import (
	"context"
	"net"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/testenv"
)

// pickerConfig runs the Inference Extension's picker in place of llm-d's, on a small node. It reads
// the config format that llm-d's read until 0.9.0, and llama.cpp has no metrics for it to score by.
const pickerConfig = `
router:
  scheduler:
    annotations: {app.kubernetes.io/version: 0.8.0}
    config:
      inline:
        apiVersion: inference.networking.x-k8s.io/v1alpha1
        kind: EndpointPickerConfig
        plugins: [{type: single-profile-handler}, {type: random-picker}]
        schedulingProfiles: [{name: default, plugins: [{pluginRef: random-picker}]}]
    template:
      containers:
      - name: main
        image: %q
        command:
        - /epp
        - --pool-name={{ ChildName .Name "-inference-pool" }}
        - --pool-namespace={{ .Namespace }}
        - --zap-encoder=json
        - --grpc-port=9002
        - --grpc-health-port=9003
        - --tracing=false
        - --refresh-metrics-interval=5s
        resources: {requests: {cpu: 10m, memory: 64Mi}}
        livenessProbe: {timeoutSeconds: 10}
        readinessProbe: {initialDelaySeconds: 1, periodSeconds: 1, timeoutSeconds: 5}
`

var (
	pickerPods = client.MatchingLabels{"app.kubernetes.io/component": "llminferenceservice-router-scheduler"}
	poolPods   = client.MatchingLabels{"kserve.io/component": "workload"}
)

var _ = Describe("A real endpoint picker", Label("router-controller"), func() {
	It("picks a model pod for each request that Envoy asks it about, alone and as the elected one of two", func(ctx SpecContext) {
		ns := harness.Namespace()
		service := harness.LLMService(ns, "chat").BaseRefs(stack.LLMConfig, "picker").Replicas(2).Obj()
		harness.Create(fixture.LLMConfig(ns, "picker").Spec(pickerConfig, images.PickerName).Obj(), service)

		By("running under the generated account")
		harness.AwaitReady(service)
		Expect(harness.Pods(ns, pickerPods)).To(ConsistOf(HaveField("Spec.ServiceAccountName", "chat-epp-sa")))
		harness.Kubectl("rollout", "status", "--namespace", ns, "--timeout=4m", "deployment/chat-kserve")
		models := sets.New[string]()
		for _, pod := range harness.Pods(ns, poolPods) {
			models.Insert(net.JoinHostPort(pod.Status.PodIP, "8000"))
		}
		Expect(models).To(HaveLen(2))

		By("finding both model pods through the pool")
		pool := &inferencev1.InferencePool{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "chat-inference-pool"}}
		harness.Await(pool)
		picker := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: string(pool.Spec.EndpointPickerRef.Name)}}
		harness.Await(picker)
		envoy := startEnvoy(picker.Spec.ClusterIP, int32(pool.Spec.EndpointPickerRef.Port.Number))
		picked := sets.New[string]()
		Eventually(func(g Gomega) sets.Set[string] {
			return picked.Insert(completeThrough(ctx, g, envoy))
		}).Should(Equal(models))

		By("checking who reads its metrics, which takes system:auth-delegator")
		Eventually(metricsStatus).WithArguments(ctx, ns, picker.Spec.ClusterIP).Should(Equal(http.StatusForbidden))

		By("failing requests while it is stopped")
		harness.Patch(fixture.Deployment.Named(ns, "chat-kserve-router-scheduler"), "spec: {replicas: 0}")
		Eventually(func() []corev1.Pod { return harness.Pods(ns, pickerPods) }).Should(BeEmpty())
		_, err := weekdays.Send(ctx, envoy.client(), "http://envoy")
		Expect(err).To(MatchError(ContainSubstring("500")))
		Expect(envoy.last.Get("x-details")).To(ContainSubstring("ext_proc"))
		Expect(envoy.last.Get("x-reached")).To(BeEmpty())

		By("electing one of two, with a Role that lets it create no Lease")
		harness.Patch(service, "spec: {router: {scheduler: {replicas: 2}}}")
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
			Namespace: ns, Name: "epp-" + ns + "-chat-inference-pool.gateway-api-inference-extension.sigs.k8s.io",
		}}
		Eventually(harness.Object(lease)).Should(HaveField("Spec.HolderIdentity", HaveValue(HavePrefix("chat-kserve-router-scheduler-"))))
		Eventually(func(g Gomega) string { return completeThrough(ctx, g, envoy) }).Should(BeKeyOf(models))
		harness.AwaitReady(service)
		Expect(harness.Pods(ns, pickerPods)).To(HaveLen(2))

		By("restoring the old pickers when the new ones crash, after the old leader had to stop")
		harness.AwaitCondition(service, "RolledOut", "True", "")
		harness.Patch(service, "spec: {router: {scheduler: {template: {containers: [{name: main, args: [--no-such-flag]}]}}}}")
		harness.AwaitCondition(service, "RolledOut", "False", "RolledBack")
		Eventually(func(g Gomega) string { return completeThrough(ctx, g, envoy) }).Should(BeKeyOf(models))

		By("leaving nothing behind when the service is stopped")
		bound := func() ([]string, error) { return testenv.BoundSchedulers(ctx, harness.Client) }
		Expect(bound()).To(ContainElement(ns + "/chat-epp-sa"))
		harness.Stop(service)
		Eventually(bound).ShouldNot(ContainElement(ns + "/chat-epp-sa"))
		harness.AwaitGone(lease)
		Eventually(func() []corev1.Pod { return harness.Pods(ns, pickerPods) }).Should(BeEmpty())
	})
})

var weekdays = stack.Completion{Model: "chat", Prompt: "Monday, Tuesday, Wednesday,", MaxTokens: 3}

// completeThrough gets a real completion, and returns the address that the picker named for it.
// An answer from anywhere else fails the spec at once.
func completeThrough(ctx context.Context, g Gomega, envoy *envoyProxy) string {
	text, err := weekdays.Send(ctx, envoy.client(), "http://envoy")
	g.Expect(err).NotTo(HaveOccurred())
	picked := envoy.last.Get("x-picked")
	Expect(text).To(HavePrefix(" Thursday"))
	Expect(picked).To(And(Not(BeEmpty()), Equal(envoy.last.Get("x-reached"))))
	return picked
}

// metricsStatus asks as an account with no rights. A picker that may not review tokens cannot tell
// who is asking, and answers 401 or 500.
func metricsStatus(ctx context.Context, namespace, pickerIP string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(pickerIP, "9090")+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(harness.Kubectl("create", "token", "default", "--namespace", namespace)))
	response, err := harness.HTTP.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
