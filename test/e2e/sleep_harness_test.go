//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack/light"
)

// These clients keep their connections alive, and wait as long as OpenAI's does.
var (
	patient        = &http.Client{Timeout: 10 * time.Minute}
	patientIngress = &http.Client{Timeout: 10 * time.Minute, Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, cluster.GatewayAddress)
		},
	}}
)

// sleeper is a service that scales on requests, with one way to reach it.
type sleeper struct {
	service *unstructured.Unstructured
	// workload is the name of its Deployment.
	workload string
	url      string
	client   *http.Client
}

func sleepingLLM(server light.Server, ns, name string) *fixture.Builder {
	return server.LLMService(ns, name).Spec("scaling: {minReplicas: 0, maxReplicas: 1, requests: {idleAfter: 2s}}")
}

// sleepingClassic is written for Knative, with its shortest window.
func sleepingClassic(server light.Server, ns, name string) *fixture.Builder {
	return server.ClassicService(ns, name).Annotation("serving.kserve.io/deploymentMode", "Serverless").
		Annotation("autoscaling.knative.dev/window", "6s").Spec("predictor: {minReplicas: 0, maxReplicas: 1}")
}

// startSleepers creates services side by side, and waits until each is Ready. They are reached at status.url.
func startSleepers(builders ...*fixture.Builder) (sleepers []sleeper) {
	GinkgoHelper()
	for _, b := range builders {
		s := sleeper{service: b.Obj(), client: patient}
		if s.workload = s.service.GetName() + "-kserve"; s.service.GetKind() == "InferenceService" {
			s.workload, s.client = s.service.GetName()+"-predictor", patientIngress
		}
		harness.Create(s.service)
		sleepers = append(sleepers, s)
	}
	for i := range sleepers {
		s := &sleepers[i]
		harness.AwaitReady(s.service)
		s.url = harness.URL(s.service)
		s.awaitReachable()
	}
	return sleepers
}

// awaitReachable is needed because gateways and kube-proxy learn of a new service a moment after Kubernetes does.
func (s sleeper) awaitReachable() {
	GinkgoHelper()
	Eventually(s.get).WithArguments("/health").Should(Equal(http.StatusOK))
}

func (s sleeper) byDNSName() sleeper {
	GinkgoHelper()
	s.client, s.url = patient, "http://"+s.workload+"-workload-svc."+s.service.GetNamespace()+".svc.cluster.local:8000"
	if s.service.GetKind() == "InferenceService" {
		s.url = "http://" + s.workload + "." + s.service.GetNamespace() + ".svc.cluster.local"
	}
	s.awaitReachable()
	return s
}

func (s sleeper) stream(ctx context.Context, tokens int) (light.Answer, error) {
	return light.Request{Model: s.service.GetName(), Tokens: tokens, Stream: true}.Send(ctx, s.client, s.url)
}

func (s sleeper) ask(ctx context.Context) error {
	_, err := s.stream(ctx, 3)
	return err
}

// askLater sends a request in the background.
func (s sleeper) askLater(ctx context.Context, tokens int) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := s.stream(ctx, tokens)
		result <- err
	}()
	return result
}

func (s sleeper) get(path string) (int, error) {
	response, err := s.client.Get(s.url + path)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (s sleeper) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.service.GetNamespace(), Name: name}
}

func (s sleeper) activator() string { return s.workload + "-activator" }

// activatorPods leaves out those that are terminating.
func (s sleeper) activatorPods() (pods []corev1.Pod) {
	for _, pod := range harness.Pods(s.service.GetNamespace(), client.MatchingLabels{activation.Label: s.activator()}) {
		if pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (s sleeper) awaitActivator() {
	GinkgoHelper()
	harness.Kubectl("rollout", "status", "--namespace", s.service.GetNamespace(), "--timeout=3m", "deployment/"+s.activator())
}

func (s sleeper) replicas() (int32, error) {
	d := &appsv1.Deployment{ObjectMeta: s.meta(s.workload)}
	if _, err := harness.Object(d)(); err != nil {
		return 0, err
	}
	return *d.Spec.Replicas, nil
}

func (s sleeper) lease() (activation.Lease, error) {
	lease, err := harness.Object(&coordinationv1.Lease{ObjectMeta: s.meta(s.activator())})()
	return activation.Read(lease.GetAnnotations()), err
}

// versions identifies the state of all that scaling may write.
func (s sleeper) versions() (versions []string, err error) {
	for _, obj := range []client.Object{s.service.DeepCopy(), &coordinationv1.Lease{ObjectMeta: s.meta(s.activator())}, &appsv1.Deployment{ObjectMeta: s.meta(s.workload)}} {
		_, getErr := harness.Object(obj)()
		versions, err = append(versions, obj.GetResourceVersion()), errors.Join(err, getErr)
	}
	return versions, err
}

// expectQuiet waits for the writes to end, and checks that there are then none for longer than any of the activator's intervals.
func (s sleeper) expectQuiet() {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		before, err := s.versions()
		g.Expect(err).NotTo(HaveOccurred())
		g.Consistently(s.versions).WithTimeout(8 * time.Second).WithPolling(time.Second).Should(Equal(before))
	}).WithTimeout(90 * time.Second).Should(Succeed())
}

func (s sleeper) awaitAsleep() {
	GinkgoHelper()
	harness.AwaitCondition(s.service, "Asleep", "True", "Asleep")
}

// awaitLease watches, so that a request can be aimed at a moment.
func (s sleeper) awaitLease(ctx context.Context, reached func(activation.Lease) bool) error {
	cluster, err := config.GetConfig()
	if err != nil {
		return err
	}
	watcher, err := client.NewWithWatch(cluster, client.Options{Mapper: harness.Client.RESTMapper()})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	events, err := watcher.Watch(ctx, &coordinationv1.LeaseList{}, client.InNamespace(s.service.GetNamespace()), client.MatchingFields{"metadata.name": s.activator()})
	if err != nil {
		return err
	}
	defer events.Stop()
	var last map[string]string
	for event := range events.ResultChan() {
		if lease, ok := event.Object.(*coordinationv1.Lease); ok {
			if last = lease.Annotations; reached(activation.Read(last)) {
				return nil
			}
		}
	}
	return fmt.Errorf("the Lease %s stayed at %v", s.activator(), last)
}

// awaitMoment returns at a random moment of falling asleep, or of sleep.
func (s sleeper) awaitMoment(ctx context.Context, random *rand.Rand) (moment string, err error) {
	asleep := func(l activation.Lease) bool { return l.Orders.Asleep }
	idle := func(l activation.Lease) bool { return !l.Reports.Busy() }
	lastStep := func(l activation.Lease) bool {
		return idle(l) && l.Reports.Any(func(r activation.Report) bool { return r.Joined })
	}
	moments := []struct {
		name    string
		reached func(activation.Lease) bool
		within  time.Duration
	}{
		{"while idle", idle, 5 * time.Second},
		{"as the controller decides", lastStep, 400 * time.Millisecond},
		{"as the last pod goes", asleep, 30 * time.Millisecond},
		{"as the last pod goes", asleep, 200 * time.Millisecond},
		{"while asleep", asleep, 2 * time.Second},
	}
	chosen := moments[random.IntN(len(moments))]
	err = s.awaitLease(ctx, chosen.reached)
	// The delay is the spec's input, and waits for nothing.
	<-time.After(time.Duration(random.Int64N(int64(chosen.within))))
	return chosen.name, err
}

// startDelayFrom makes a light server's start follow a ConfigMap's key, so that it can change without an edit of the service.
func startDelayFrom(spec, configMap string) string {
	return strings.Replace(spec, `{name: START_DELAY, value: "0s"}`, "{name: START_DELAY, valueFrom: {configMapKeyRef: {name: "+configMap+", key: delay}}}", 1)
}

// startWithDelay returns a sleeping service whose next start takes so long. Anything but a duration makes it crash.
func startWithDelay(delay string) sleeper {
	GinkgoHelper()
	ns := harness.Namespace()
	start := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "start"}, Data: map[string]string{"delay": "0s"}}
	harness.Create(start)
	s := startSleepers(sleepingLLM(light.Server{}, ns, "chat").Spec(startDelayFrom(light.Server{}.LLMSpec(), start.Name)))[0]
	s.awaitAsleep()
	harness.Patch(start, "data: {delay: %q}", delay)
	return s
}
