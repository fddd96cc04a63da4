package harness

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/diagnose"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/stack/vllm"
	"github.com/quartet-serving/quartet/test/testenv"
)

// vllmStart is how long several servers may take to start side by side, on two busy cores.
const vllmStart = 12 * time.Minute

// VLLMService begins a routed service that runs vLLM under the stock presets, and serves its model by the service's name.
func VLLMService(namespace, name string, moreConfigs ...string) *fixture.Builder {
	return fixture.LLMService(namespace, name).Model("hf://"+vllm.Model).Spec("model: {name: %q}", name).
		BaseRefs(append([]string{vllm.Config}, moreConfigs...)...).Route()
}

// VLLMTemplate returns the pod template of the config vllm.Config as YAML, for a service's other pods.
func VLLMTemplate() string {
	ginkgo.GinkgoHelper()
	return Kubectl("get", "llminferenceserviceconfig", vllm.Config, "--namespace", stack.Namespace, "--output=jsonpath={.spec.template}")
}

// AwaitServing waits until a service that runs vLLM is Ready. A container that restarts, or a pod
// that is not admitted, fails the spec at once.
func AwaitServing(service *unstructured.Unstructured) {
	ginkgo.GinkgoHelper()
	gomega.Eventually(func() (client.Object, error) {
		for _, pod := range Pods(service.GetNamespace()) {
			for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				if last := c.LastTerminationState.Terminated; last != nil {
					return nil, gomega.StopTrying("container " + c.Name + " of " + pod.Name + " ended with " + last.Reason + ":\n" + last.Message)
				}
			}
		}
		if ready := testenv.Condition(service, "Ready"); ready.Reason == diagnose.PodsRefused {
			return nil, gomega.StopTrying(ready.Message)
		}
		return Object(service)()
	}).WithTimeout(vllmStart).WithPolling(100 * time.Millisecond).Should(testenv.HaveCondition("Ready", "True", ""))
}

// ExpectChat has OpenAI's client stream answers to so many questions, with no retry, and checks each.
func ExpectChat(ctx context.Context, what, baseURL, modelName string, questions int) {
	ginkgo.GinkgoHelper()
	capitals := [][2]string{{"France", "Paris"}, {"Japan", "Tokyo"}, {"Italy", "Rome"}, {"Germany", "Berlin"}}
	var asked []string
	for i := range questions {
		// The picker would send equal prompts to one pod, for its cache.
		asked = append(asked, fmt.Sprintf("%d. What is the capital of %s?", i+1, capitals[i%len(capitals)][0]))
	}
	answers, err := vllm.Chat(ctx, Run, Path(vllm.Python), baseURL, modelName, asked...)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	gomega.Expect(answers).To(gomega.HaveLen(questions))
	for i, pieces := range answers {
		gomega.Expect(len(pieces)).To(gomega.BeNumerically(">", 1), "an answer should come in pieces")
		gomega.Expect(strings.Join(pieces, "")).To(gomega.ContainSubstring(capitals[i%len(capitals)][1]))
	}
	ReportRequests(what, questions, 0)
}

// PodMetrics scrapes a pod's port in plain HTTP.
func PodMetrics(pod corev1.Pod, port string) testenv.Metrics {
	ginkgo.GinkgoHelper()
	response, err := HTTP.Get("http://" + net.JoinHostPort(pod.Status.PodIP, port) + "/metrics")
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	defer response.Body.Close()
	gomega.Expect(response.StatusCode).To(gomega.Equal(http.StatusOK))
	parser := expfmt.NewTextParser(model.UTF8Validation)
	metrics, err := parser.TextToMetricFamilies(response.Body)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return metrics
}
