//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/stack/light"
	"github.com/quartet-serving/quartet/test/testenv"
)

const activatorMetricsPort = "18082"

// expectToLeaveDuringAStream takes a sleeping service whose server needs 100 ms for a token.
func expectToLeaveDuringAStream(ctx context.Context, s sleeper, tokens int) {
	GinkgoHelper()
	stream := s.askLater(ctx, tokens)
	Eventually(s.lease).Should(HaveField("Orders.InPath", BeFalse()))
	s.awaitActivator()
	Expect(stream).NotTo(Receive(), "the activator should leave before the stream ends")
	Eventually(stream).Should(Receive(Succeed()))
	harness.ReportRequests("a stream during which the activator left the endpoints", 1, 0)
}

func (s sleeper) held() (held float64) {
	for _, pod := range s.activatorPods() {
		held += harness.PodMetrics(pod, activatorMetricsPort).Sum("quartet_activator_requests_held")
	}
	return held
}

// flood sends bodies to a pod all at once, and counts the statuses of the answers that come before ctx ends.
func flood(ctx context.Context, pod corev1.Pod, requests, size int) (statuses func() map[int]int) {
	var mu sync.Mutex
	counts, body := map[int]int{}, bytes.Repeat([]byte(" "), size)
	for range requests {
		go func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+net.JoinHostPort(pod.Status.PodIP, "8000")+"/v1/completions", bytes.NewReader(body))
			status := 0
			if response, err := patient.Do(request); err == nil {
				status = response.StatusCode
				response.Body.Close()
			}
			mu.Lock()
			defer mu.Unlock()
			counts[status]++
		}()
	}
	return func() map[int]int {
		mu.Lock()
		defer mu.Unlock()
		return map[int]int{http.StatusTooManyRequests: counts[http.StatusTooManyRequests], 0: counts[0]}
	}
}

var _ = Describe("Scaling on requests", Label(needs.Whole), func() {
	// Traefik now and then breaks off a stream that begins at once.
	slow := light.Server{TokenDelay: 100 * time.Millisecond}

	It("sleeps in spite of health checks and scrapes, writes nothing then, and stays awake for a long stream", func(ctx SpecContext) {
		s := startSleepers(sleepingLLM(slow, harness.Namespace(), "chat"))[0]
		checks := harness.StartLoad(ctx, 1, func(context.Context) error {
			<-time.After(200 * time.Millisecond)
			for _, path := range []string{"/health", "/metrics", "/v1/models"} {
				if status, err := s.get(path); status != http.StatusOK {
					return fmt.Errorf("GET %s: %d: %w", path, status, err)
				}
			}
			return nil
		})
		s.awaitAsleep()
		Expect(s.service).To(testenv.HaveCondition("Ready", "True", ""))
		s.expectQuiet()
		Expect(s.replicas()).To(BeZero())

		// A pod that was told to stop would be killed before this ends.
		expectToLeaveDuringAStream(ctx, s, 250)
		checks.ExpectNoFailure("health checks and scrapes across sleep and wake")
	})

	It("wakes a real model whose server has none of vLLM's metrics", func(ctx SpecContext) {
		s := startSleepers(harness.LLMService(harness.Namespace(), "chat").Route().Spec("scaling: {minReplicas: 0, maxReplicas: 1, requests: {idleAfter: 2s}}"))[0]
		s.awaitAsleep()
		Expect(s.lease()).To(HaveField("Orders.Server", activation.Other))
		Expect(stack.Completion{Model: "chat", Prompt: "Monday, Tuesday, Wednesday,", MaxTokens: 1}.Send(ctx, patient, s.url)).To(Equal(" Thursday"))
	})

	It("gives 503 and the cause when a wake fails", func(ctx SpecContext) {
		s := startWithDelay("crash")
		Expect(s.ask(ctx)).To(MatchError(And(ContainSubstring("503"), ContainSubstring(`"code":"CrashLoop"`))))
		harness.AwaitCondition(s.service, "Ready", "False", "CrashLoop")
	})

	It("gives 429 past its limits, and stays within its memory at ten times those", func(ctx SpecContext) {
		s := startWithDelay("1h")
		s.awaitActivator()
		pods := s.activatorPods()
		flooding, stop := context.WithCancel(ctx)
		defer stop()
		many, large := flood(flooding, pods[0], 2560, 32<<10), flood(flooding, pods[1], 80, 4<<20)
		Eventually(many).Should(Equal(map[int]int{http.StatusTooManyRequests: 2560 - 256, 0: 0}))
		Eventually(large).Should(And(HaveKeyWithValue(http.StatusTooManyRequests, BeNumerically(">=", 80-8)), HaveKeyWithValue(0, 0)))
		for _, pod := range s.activatorPods() {
			memory := harness.PodMetrics(pod, activatorMetricsPort).Sum("process_resident_memory_bytes")
			AddReportEntry("MiB in an activator after a flood", int(memory)>>20)
			Expect(memory).To(BeNumerically("<", pod.Spec.Containers[0].Resources.Limits.Memory().Value()))
			Expect(pod.Status.ContainerStatuses[0].RestartCount).To(BeZero())
		}
	})

	It("follows the load up to maxReplicas and back, and writes nothing while it is steady", func(ctx SpecContext) {
		ns := harness.Namespace()
		sleepers := startSleepers(
			slow.LLMService(ns, "read").Spec("scaling: {maxReplicas: 3, requests: {targetConcurrency: 2, idleAfter: 5s}}"),
			sleepingClassic(slow, ns, "counted").Spec("predictor: {minReplicas: 1, maxReplicas: 3, containerConcurrency: 2}"),
		)
		var loads []*harness.Load
		for _, s := range sleepers {
			Expect(s.replicas()).To(BeEquivalentTo(1))
			loads = append(loads, harness.StartLoad(ctx, 8, s.ask))
		}
		for _, s := range sleepers {
			Eventually(s.replicas).Should(BeEquivalentTo(3))
		}
		for i, s := range sleepers {
			s.expectQuiet()
			loads[i].ExpectNoFailure("rising from one replica to three, " + s.service.GetName())
		}
		for _, s := range sleepers {
			Eventually(s.replicas).Should(BeEquivalentTo(1))
		}
	})

	It("loses no request while the activator is replaced, asleep or awake, or removed", func(ctx SpecContext) {
		ns := harness.Namespace()
		sleepers := startSleepers(
			sleepingLLM(light.Server{StartDelay: 8 * time.Second, TokenDelay: slow.TokenDelay}, ns, "asleep"),
			sleepingClassic(slow, ns, "awake").Spec("predictor: {scaleMetric: rps}"),
		)
		asleep, awake := sleepers[0], sleepers[1]
		load := harness.StartLoad(ctx, 4, awake.ask)
		asleep.awaitAsleep()
		requests := []<-chan error{asleep.askLater(ctx, 3)}
		Eventually(asleep.held).Should(BeEquivalentTo(1))
		for _, s := range sleepers {
			s.awaitActivator()
			Expect(harness.Client.Delete(ctx, &s.activatorPods()[0])).To(Succeed())
			harness.Kubectl("rollout", "restart", "--namespace", ns, "deployment/"+s.activator())
			requests = append(requests, asleep.askLater(ctx, 3))
		}
		for _, s := range sleepers {
			s.awaitActivator()
		}
		for _, request := range requests {
			Eventually(request).Should(Receive(Succeed()))
		}
		load.ExpectNoFailure("replacing an activator that is in the path")

		load = harness.StartLoad(ctx, 4, awake.ask)
		load.AwaitMore(4)
		harness.Patch(awake.service, "{metadata: {annotations: {serving.kserve.io/autoscalerClass: none}}, spec: {predictor: {minReplicas: 1, scaleMetric: null}}}")
		harness.AwaitGone(fixture.Lease.Named(ns, awake.activator()))
		load.ExpectNoFailure("removing an activator that is in the path")
	})

	It("lets a drain evict one of the activator's pods at a time", func(ctx SpecContext) {
		ns := harness.Namespace()
		for _, s := range startSleepers(sleepingLLM(light.Server{}, ns, "llm"), sleepingClassic(light.Server{}, ns, "classic")) {
			s.awaitAsleep()
			harness.Await(fixture.PodDisruptionBudget.Named(ns, s.activator()))
			pods := s.activatorPods()
			Eventually(harness.Evict).WithArguments(pods[0]).Should(Succeed())
			Expect(harness.Evict(pods[1])).To(MatchError(apierrors.IsTooManyRequests, "IsTooManyRequests"))
			Eventually(harness.Evict).WithArguments(pods[1]).Should(Succeed())
			Expect(s.ask(ctx)).To(Succeed())
		}
	})

	It("holds requests while the only replica is replaced", func(ctx SpecContext) {
		s := startSleepers(slow.LLMService(harness.Namespace(), "chat").
			Spec("{scaling: {maxReplicas: 1, requests: {}}, rolloutStrategy: {maxUnavailable: 1, maxSurge: 0}}"))[0]
		s.awaitActivator()
		Eventually(s.lease).Should(HaveField("Orders.InPath", BeFalse()))
		load := harness.StartLoad(ctx, 2, s.ask)
		harness.Patch(s.service, "spec: "+light.Server{Version: "v2", StartDelay: 5 * time.Second, TokenDelay: slow.TokenDelay}.LLMSpec())
		Eventually(s.stream).WithArguments(ctx, 1).Should(HaveField("Version", "v2"))
		Eventually(s.lease).Should(HaveField("Orders.InPath", BeFalse()))
		load.ExpectNoFailure("replacing the only replica, with no surge")
	})

	It("loses no request when a predictor is renamed while it wakes, and again while it sleeps", func(ctx SpecContext) {
		s := startSleepers(sleepingClassic(light.Server{StartDelay: 10 * time.Second}, harness.Namespace(), "m"))[0]
		s.awaitAsleep()
		held := s.askLater(ctx, 3)
		harness.AwaitCondition(s.service, "Asleep", "True", "Waking")
		harness.Patch(s.service, "spec: {predictor: {name: a}}")
		Eventually(held).Should(Receive(Succeed()))
		harness.AwaitGone(fixture.Deployment.Named(s.service.GetNamespace(), "m-predictor"))

		s.awaitAsleep()
		// These wake nothing, and show that an activator always takes the requests.
		health := harness.StartLoad(ctx, 1, func(context.Context) error {
			if code, err := s.get("/health"); code != http.StatusOK {
				return errors.Join(err, fmt.Errorf("status %d", code))
			}
			return nil
		})
		harness.Patch(s.service, "spec: {predictor: {name: null}}")
		harness.AwaitGone(fixture.Deployment.Named(s.service.GetNamespace(), "m-a-predictor"))
		Expect(s.ask(ctx)).To(Succeed())
		health.ExpectNoFailure("health checks while a sleeping predictor is renamed")
	})

	It("keeps the activator on the old pod's port while a pod with another port cannot start", func(ctx SpecContext) {
		s := startSleepers(sleepingClassic(slow, harness.Namespace(), "m").Spec("predictor: {minReplicas: 1, containerConcurrency: 8}"))[0]
		s.awaitActivator()
		Eventually(s.lease).Should(HaveField("Orders.InPath", BeTrue()))
		load := harness.StartLoad(ctx, 2, s.ask)
		harness.Patch(s.service, `spec: {predictor: {containers: [{name: kserve-container, image: "localhost/absent:1", ports: [{containerPort: 9000}], %s}]}}`, smallContainer)
		harness.AwaitCondition(s.service, "RolledOut", "False", "ImagePullFailed")
		load.AwaitMore(20)
		load.ExpectNoFailure("a new port whose pod cannot start, behind the activator")
	})

	It("stays awake, and says why, if the activator cannot reach the model", func() {
		// The server listens on its own loopback, where only the probe finds it.
		spec := strings.NewReplacer(`":8080"`, `"127.0.0.1:8080"`, "httpGet: {path: /health, port: 8080}", "exec: {command: [/bin/sleep, '0']}").Replace(light.Server{}.ClassicSpec())
		s := sleeper{service: sleepingClassic(light.Server{}, harness.Namespace(), "chat").Spec(spec).Obj(), workload: "chat-predictor"}
		harness.Create(s.service)
		harness.AwaitCondition(s.service, "ScalingDegraded", "True", "ModelUnreachable", "NetworkPolicy")
		Consistently(s.replicas).WithTimeout(12 * time.Second).WithPolling(time.Second).Should(BeEquivalentTo(1))
		Expect(s.lease()).To(HaveField("Orders.InPath", BeFalse()))
	})

	It("loses no request and no wake while the controller is down", Serial, func(ctx SpecContext) {
		ns := harness.Namespace()
		sleepers := startSleepers(sleepingLLM(slow, ns, "held"), sleepingLLM(slow, ns, "abandoned"), sleepingLLM(slow, ns, "awake"))
		held, abandoned, awake := sleepers[0], sleepers[1], sleepers[2]
		load := harness.StartLoad(ctx, 2, awake.ask)
		held.awaitAsleep()
		abandoned.awaitAsleep()

		const controller = "app.kubernetes.io/component=workload-controller"
		replicas := harness.Kubectl("get", "deployments", "--namespace", stack.Namespace, "--selector", controller, "--output=jsonpath={.items[0].spec.replicas}")
		scale := func(to string) {
			harness.Kubectl("scale", "deployments", "--namespace", stack.Namespace, "--selector", controller, "--replicas", to)
		}
		DeferCleanup(scale, replicas)
		scale("0")
		Eventually(harness.Kubectl).WithArguments("get", "pods", "--namespace", stack.Namespace, "--selector", controller, "--output=name").Should(BeEmpty())

		request := held.askLater(ctx, 3)
		impatient, leave := context.WithCancel(ctx)
		abandoned.askLater(impatient, 3)
		Expect(abandoned.awaitLease(ctx, func(l activation.Lease) bool { return l.Reports.Busy() })).To(Succeed())
		leave()
		harness.Kubectl("delete", "pods", "--namespace", ns, "--selector", activation.Label+"="+abandoned.activator(), "--grace-period=1")
		Expect(abandoned.replicas()).To(BeZero())

		scale(replicas)
		Eventually(abandoned.replicas).WithPolling(100 * time.Millisecond).Should(BeEquivalentTo(1))
		Eventually(request).Should(Receive(Succeed()))
		load.ExpectNoFailure("a service that is awake while its controller restarts")
	})
})
