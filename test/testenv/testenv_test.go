package testenv_test

import (
	"context"
	"net/http"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// Other suites assert that nothing was requested or stored, which a blind harness would let pass.
func TestHarness(t *testing.T) { testenv.RunSpecs(t, "testenv") }

var env *testenv.Env

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.OptionalCRDs...))
})

var _ = Describe("A component's proxy", func() {
	var (
		ns      string
		process *testenv.Process
		api     *kubernetes.Clientset
	)
	createSecret := func(ctx context.Context) error {
		_, err := api.CoreV1().Secrets(ns).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, metav1.CreateOptions{})
		return err
	}

	BeforeEach(func() {
		ns = env.Namespace()
		process = env.NewProcess(testenv.WorkloadController)
		config, err := clientcmd.BuildConfigFromFlags("", process.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		api = kubernetes.NewForConfigOrDie(config)
	})

	It("records requests, and tells writes and background apart", func(ctx context.Context) {
		Expect(createSecret(ctx)).To(Succeed())
		_, err := api.CoreV1().Secrets(ns).Get(ctx, "absent", metav1.GetOptions{})
		Expect(err).To(HaveOccurred())
		Expect(api.CoordinationV1().Leases(testenv.SystemNamespace).List(ctx, metav1.ListOptions{})).Error().NotTo(HaveOccurred())
		Expect(api.ServerVersion()).Error().NotTo(HaveOccurred())

		create := testenv.Request{Verb: "create", Resource: "secrets", Namespace: ns, Name: "s", Code: http.StatusCreated}
		get := testenv.Request{Verb: "get", Resource: "secrets", Namespace: ns, Name: "absent", Code: http.StatusNotFound}
		Expect(process.Requests()).To(HaveLen(4))
		Expect(process.Requests().Foreground()).To(HaveExactElements(create, get))
		Expect(process.Requests().Writes()).To(HaveExactElements(create))
		process.ResetRequests()
		Expect(process.Requests()).To(BeEmpty())
	})

	It("leaves the process only its account's rights", func(ctx context.Context) {
		env.AllowForbidden(func(r testenv.Request) bool { return r.Resource == "nodes" })
		_, err := api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		Expect(err).To(MatchError(apierrors.IsForbidden, "Forbidden"))
		Expect(process.Requests()).To(ConsistOf(HaveField("Message", ContainSubstring("kserve:quartet-workload-controller"))))
	})

	It("injects errors until told to stop", func(ctx context.Context) {
		stop := process.FailRequests(http.StatusConflict, testenv.Request.IsWrite)
		Expect(createSecret(ctx)).To(MatchError(apierrors.IsConflict, "Conflict"))
		stop()
		Expect(createSecret(ctx)).To(Succeed())
	})

	It("ends watches and drops requests while cut off", func(ctx context.Context) {
		watcher, err := api.CoreV1().Secrets(ns).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		Expect(err).NotTo(HaveOccurred())
		env.Create(fixture.Secret.Named(ns, "seen"))
		Eventually(watcher.ResultChan()).Should(Receive())

		process.CutOff()
		Eventually(watcher.ResultChan()).Should(BeClosed())
		Expect(createSecret(ctx)).NotTo(Succeed())
		process.Reconnect()
		Expect(createSecret(ctx)).To(Succeed())
	})
})

var _ = Describe("The environment", func() {
	var ns string
	BeforeEach(func() { ns = env.Namespace() })

	It("records every stored version, through a deletion", func() {
		service := fixture.LLMService(ns, "chat").Replicas(1).Obj()
		history := env.Record(service)
		env.Create(service.DeepCopy(), fixture.LLMService(ns, "other").Obj())
		env.Patch(service, "spec: {replicas: 2}")
		env.StopService(service)
		env.Delete(service)
		env.Create(fixture.LLMService(ns, "chat").Obj())

		var generations []int64
		for _, version := range history.Versions() {
			generations = append(generations, version.GetGeneration())
		}
		Expect(generations).To(Equal([]int64{1, 2, 2, 1}))
	})

	It("does not take a condition of an older generation for a current one", func() {
		service := fixture.LLMService(ns, "chat").Obj()
		env.Create(service)
		env.UpdateStatus(service, func() {
			service.Object["status"] = fixture.Map("conditions: [{type: Ready, status: 'False', reason: Slow, message: wait here, observedGeneration: 1}]")
		})
		env.AwaitCondition(service, "Ready", "False", "Slow", "wait")
		Expect(service).NotTo(Or(
			testenv.HaveCondition("Ready", "True", ""), testenv.HaveCondition("Ready", "", "Fast"),
			testenv.HaveCondition("Ready", "", "", "there"), testenv.HaveCondition("Other", "", "")))

		env.Patch(service, "spec: {replicas: 2}")
		Expect(service).NotTo(testenv.HaveCondition("Ready", "False", "Slow"))
	})

	It("plays the controllers of both kinds of workload", func() {
		workloads := env.Apply(ns, `
			apiVersion: apps/v1
			kind: Deployment
			metadata: {name: single}
			spec:
			  replicas: 2
			  selector: {matchLabels: {app: a}}
			  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: i}]}}
			---
			apiVersion: leaderworkerset.x-k8s.io/v1
			kind: LeaderWorkerSet
			metadata: {name: multi}
			spec:
			  leaderWorkerTemplate:
			    workerTemplate: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: i}]}}
		`)
		for _, workload := range workloads {
			env.MarkFailing(workload, "Broken", "it broke")
			Expect(workload).To(testenv.HaveCondition("Available", "False", "Broken", "it broke"))
			env.MarkAvailable(workload)
			Expect(workload).To(testenv.HaveCondition("Available", "True", ""))

			pod := env.CreatePod(workload, corev1.PodStatus{Phase: corev1.PodFailed})
			Expect(pod.Labels).To(HaveKeyWithValue("app", "a"))
			Expect(pod.Status.Phase).To(Equal(corev1.PodFailed))
		}
		Expect(testenv.Await[appsv1.Deployment](env, ns, "single").Status.ReadyReplicas).To(BeEquivalentTo(2))
	})

	It("plays a gateway to routes and both versions of pool", func() {
		Expect(env.CreateDefaultGateway().Status.Addresses).To(ConsistOf(HaveField("Value", testenv.GatewayAddress)))
		route := fixture.New(fixture.HTTPRoute, ns, "r").Spec("parentRefs: [{name: a}, {name: b}]").Obj()
		v1 := fixture.New(fixture.InferencePool, ns, "p").
			Spec("{selector: {matchLabels: {a: b}}, targetPorts: [{number: 80}], endpointPickerRef: {name: e, port: {number: 9002}}}").Obj()
		v1alpha2 := fixture.New(fixture.InferencePoolV1Alpha2, ns, "p").Spec("{selector: {a: b}, targetPortNumber: 80, extensionRef: {name: e}}").Obj()
		env.Create(route, v1, v1alpha2)

		env.Accept(route, v1, v1alpha2)
		for list, pool := range map[string]*unstructured.Unstructured{"parents": v1, "parent": v1alpha2} {
			Expect(pool.Object["status"]).To(HaveKeyWithValue(list, ConsistOf(
				HaveKeyWithValue("parentRef", HaveKeyWithValue("name", testenv.GatewayName)))))
		}
		env.Refuse(route, testenv.Refusal{Reason: "InvalidKind", OmitGeneration: true})
		Expect(testenv.As[gatewayv1.HTTPRoute](route).Status.Parents).To(And(HaveLen(2), HaveEach(
			HaveField("Conditions", ContainElement(And(HaveField("Reason", "InvalidKind"), HaveField("ObservedGeneration", BeZero())))))))
	})

	It("removes and installs CRDs while it runs", func(ctx context.Context) {
		collector := fixture.New(fixture.OpenTelemetryCollector, ns, "c").Spec("mode: sidecar")
		env.Create(collector.Obj())
		env.RemoveCRDs(testenv.OpenTelemetry)
		Eventually(func() error { return env.Client.Create(ctx, collector.Obj()) }).Should(MatchError(apierrors.IsNotFound, "NotFound"))
		env.InstallCRDs(testenv.OpenTelemetry)
		env.Create(collector.Obj())
	})

	It("upgrades the chart, and removes what the new values leave out", func() {
		DeferCleanup(func() { env.InstallChart() })
		binding := fixture.ClusterRoleBinding.Named("", "quartet-workload-controller")
		Expect(env.Exists(binding)).To(BeTrue())

		env.InstallChart("watchNamespaces: [tenant]")
		Expect(env.Exists(binding)).To(BeFalse())
		Expect(env.Exists(fixture.RoleBinding.Named("tenant", "quartet-workload-controller"))).To(BeTrue())
	})
})
