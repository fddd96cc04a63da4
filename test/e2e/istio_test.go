//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/stack/istio"
)

// keepAlive reuses its connections, as applications do.
var keepAlive = &http.Client{Timeout: 2 * time.Minute}

// askOneToken returns the cheapest request that only a language model answers rightly.
func askOneToken(service *unstructured.Unstructured) func(context.Context) error {
	url, request := harness.URL(service), stack.Completion{Model: service.GetName(), Prompt: "Monday, Tuesday, Wednesday,", MaxTokens: 1}
	return func(ctx context.Context) error {
		text, err := request.Send(ctx, keepAlive, url)
		if err == nil && text != " Thursday" {
			err = fmt.Errorf("%s answered %q", url, text)
		}
		return err
	}
}

// accessLog follows the gateway's log of one service's inference requests.
type accessLog struct {
	prefix string
	read   int
}

func followAccessLog(ctx context.Context, service *unstructured.Unstructured) *accessLog {
	GinkgoHelper()
	log := &accessLog{prefix: "/" + service.GetNamespace() + "/" + service.GetName() + "/v1/"}
	log.next(ctx)
	return log
}

// flushAccessLog waits until every finished request is in the log, by following them with one of its own.
func flushAccessLog(ctx context.Context) {
	GinkgoHelper()
	marker := fmt.Sprintf("/marker-%d-%d", GinkgoParallelProcess(), time.Now().UnixNano())
	response, err := harness.HTTP.Get("http://" + istio.Host + marker)
	Expect(err).NotTo(HaveOccurred())
	Expect(response.Body.Close()).To(Succeed())
	Eventually(istio.Requests).WithArguments(ctx, stack.Runner(harness.Run), marker).ShouldNot(BeEmpty())
}

// next returns the requests since the last call.
func (l *accessLog) next(ctx context.Context) []istio.Request {
	GinkgoHelper()
	flushAccessLog(ctx)
	all, err := istio.Requests(ctx, harness.Run, l.prefix)
	Expect(err).NotTo(HaveOccurred())
	fresh := all[l.read:]
	l.read = len(all)
	return fresh
}

// expectPicked checks that each request went to the one of pods that a picker named, and counts
// them by address. A 200 does not show that: Envoy ignores an address outside the pool, and takes turns instead.
func expectPicked(requests []istio.Request, pods []corev1.Pod) map[string]int {
	GinkgoHelper()
	addresses, counts := sets.New[string](), map[string]int{}
	for _, pod := range pods {
		addresses.Insert(servingAddress(pod))
	}
	Expect(requests).NotTo(BeEmpty())
	for _, request := range requests {
		Expect(request).To(And(HaveField("Picked", BeKeyOf(addresses)), HaveField("Reached", request.Picked)))
		counts[request.Picked]++
	}
	return counts
}

func servingAddress(pod corev1.Pod) string { return net.JoinHostPort(pod.Status.PodIP, "8000") }

// pickerCalls returns how many requests the gateway has passed to a service's picker, by Envoy's own counter.
func pickerCalls(service *unstructured.Unstructured) int {
	GinkgoHelper()
	response, err := harness.HTTP.Get("http://" + istio.Host + ":15000/stats?format=json&filter=upstream_rq_total$")
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	var body struct {
		Stats []struct {
			Name  string
			Value int
		}
	}
	Expect(json.NewDecoder(response.Body).Decode(&body)).To(Succeed())
	cluster := "outbound|9002||" + service.GetName() + "-epp-service." + service.GetNamespace() + "."
	for _, stat := range body.Stats {
		if strings.Contains(stat.Name, cluster) {
			return stat.Value
		}
	}
	Fail("Envoy has no cluster " + cluster)
	return 0
}

// Serial specs run last. Each crash makes requests fail in whichever spec is running.
var _ = It("istiod has not crashed on any of the routes", Label(stack.LLMD), Serial, func() {
	Expect(harness.Pods("istio-system")).To(ConsistOf(HaveField("Status.ContainerStatuses", HaveEach(HaveField("RestartCount", BeZero())))))
})
