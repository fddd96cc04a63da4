package isvc_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func ports(service string) (words []string) {
	GinkgoHelper()
	for _, p := range kubeService(service).Spec.Ports {
		words = append(words, strings.TrimSpace(fmt.Sprintf("%s %d>%s/%s %s", p.Name, p.Port, p.TargetPort.String(), p.Protocol, ptr.Deref(p.AppProtocol, ""))))
	}
	return words
}

func multiNode() *fixture.Builder {
	return fixture.New(fixture.InferenceService, ns, "llama").Annotation(classAnnotation, "none").Spec(`
		predictor:
		  model: {modelFormat: {name: huggingface}, storageUri: "pvc://weights/llama"}
		  workerSpec: {pipelineParallelSize: 3}`)
}

var _ = Describe("A component's Service", func() {
	DescribeTable("takes its ports from the pod", func(fields, spec string, want ...string) {
		create(custom("iris", fields).Spec(`predictor: {%s}`, spec))
		Expect(ports("iris-predictor")).To(Equal(want))
		Expect(kubeService("iris-predictor").Spec.Selector).To(Equal(map[string]string{"app": "isvc.iris-predictor"}))
	},
		Entry("8080 when none is declared", ``, ``, "iris-predictor 80>8080/TCP"),
		Entry("80 for the first and their own numbers for the rest",
			`ports: [{name: web, containerPort: 7000}, {name: grpc-api, containerPort: 9000}, {name: stats, containerPort: 8125, protocol: UDP}]`, ``,
			"web 80>7000/TCP", "grpc-api 9000>9000/TCP kubernetes.io/h2c", "stats 8125>8125/UDP"),
		Entry("names for ports that have none", `ports: [{containerPort: 7000}, {containerPort: 7001}]`, ``, "tcp-7000 80>7000/TCP", "tcp-7001 7001>7001/TCP"),
		Entry("the agent's with a logger", `ports: [{name: web, containerPort: 7000}, {name: h2c, containerPort: 9000}]`, `logger: {}`,
			"web 80>9081/TCP", "h2c 9000>9000/TCP kubernetes.io/h2c"),
		Entry("the agent's with a batcher", ``, `batcher: {}`, "iris-predictor 80>9081/TCP"),
		Entry("those of a collocated transformer", ``,
			`containers: [{name: kserve-container, image: s, ports: [{containerPort: 8085}]}, {name: transformer-container, image: t, ports: [{name: web, containerPort: 8090}]}]`,
			"web 80>8090/TCP"),
	)

	It("has its Deployment's labels and annotations", func() {
		create(sklearn("iris").Label("team", "a").Annotation("owner", "a").Spec(`predictor: {annotations: {tier: gold}}`))
		d, s := deployment("iris-predictor"), kubeService("iris-predictor")
		// Each child has records of its own under this prefix.
		for _, annotations := range []map[string]string{d.Annotations, s.Annotations} {
			maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, names.Prefix) })
		}
		Expect(s.Annotations).To(And(Equal(d.Annotations), HaveKeyWithValue("owner", "a"), HaveKeyWithValue("tier", "gold")))
		Expect(s.Labels).To(And(Equal(d.Labels), HaveKeyWithValue("team", "a")))
	})

	DescribeTable("is remade headless by the ConfigMap, and the address then names the port", func(fields, spec, port string) {
		service := serve(custom("plain", fields).Spec(`predictor: {%s}`, spec))
		Expect(kubeService("plain-predictor").Spec.ClusterIP).NotTo(Equal(corev1.ClusterIPNone))

		env.SetConfig("service", `{"serviceClusterIPNone": true}`)
		Eventually(func() string { return statusOf(service).Address.URL }).Should(Equal("http://plain-predictor." + ns + ".svc.cluster.local:" + port))
		Expect(kubeService("plain-predictor").Spec.ClusterIP).To(Equal(corev1.ClusterIPNone))
	},
		Entry("the first that is not gRPC", `ports: [{name: h2c, containerPort: 9000}, {name: web, containerPort: 7000}]`, ``, "7000"),
		Entry("the agent's with a logger", `ports: [{name: web, containerPort: 7000}]`, `logger: {}`, "9081"),
		Entry("8080 if all are gRPC", `ports: [{name: grpc, containerPort: 9000}]`, ``, "8080"),
	)

	DescribeTable("gains or loses its cluster IP only when all of its callers may restart", func(headless bool) {
		expect := func(headless bool) {
			GinkgoHelper()
			controller.AwaitIdle()
			got := kubeService("m-predictor").Spec.ClusterIP == corev1.ClusterIPNone
			Expect(got).To(Equal(headless))
			for _, caller := range []string{"m-transformer", "m-explainer"} {
				Expect(server(caller).Args).To(ContainElement("m-predictor." + ns + map[bool]string{true: ":7000"}[headless]))
			}
		}
		env.SetConfig("service", fmt.Sprintf(`{"serviceClusterIPNone": %t}`, headless))
		controller.AwaitIdle()
		service := serve(custom("m", `ports: [{containerPort: 7000}]`).Spec(withTransformer).Spec(withExplainer))
		before := template("m-explainer")

		env.SetConfig("service", fmt.Sprintf(`{"serviceClusterIPNone": %t}`, !headless))
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "Service m-predictor", "clusterIP")
		expect(headless)

		By("deleting the Service, and editing one caller of the two")
		env.Delete(kubeService("m-predictor"))
		expect(headless)
		env.Patch(service, `spec: {transformer: {containers: [{image: "transformer:2"}]}}`)
		Eventually(server).WithArguments("m-transformer").Should(HaveField("Image", "transformer:2"))
		expect(headless)
		Expect(template("m-explainer")).To(Equal(before))

		env.Annotate(service, rolloutAnnotation, "1")
		Eventually(env.Object(service)).ShouldNot(testenv.HaveCondition("UpdatePending", "", ""))
		expect(!headless)
	}, Entry("from a cluster IP", false), Entry("from none", true))

	It("turns headless at once if its caller has never been ready", func() {
		create(sklearn("m").Spec(withTransformer))
		Expect(server("m-transformer").Args).To(ContainElement("m-predictor." + ns))
		env.SetConfig("service", `{"serviceClusterIPNone": true}`)
		Eventually(server).WithArguments("m-transformer").Should(HaveField("Args", ContainElement("m-predictor."+ns+":8080")))
		Expect(kubeService("m-predictor").Spec.ClusterIP).To(Equal(corev1.ClusterIPNone))
	})

	It("is mended after drift, and keeps what others added", func() {
		serve(sklearn("iris").Label("team", "a"))
		env.Patch(kubeService("iris-predictor"), `{metadata: {labels: {team: b}, annotations: {theirs: kept}}, spec: {selector: {app: other}}}`)
		Eventually(kubeService).WithArguments("iris-predictor").Should(And(
			HaveField("Labels", HaveKeyWithValue("team", "a")), HaveField("Annotations", HaveKey("theirs")),
			HaveField("Spec.Selector", HaveKeyWithValue("app", "isvc.iris-predictor"))))
	})

	It("is left alone if it is someone else's, also by a stop", func() {
		theirs := create(fixture.New(fixture.Service, ns, "iris-predictor").Label(nameLabel, "iris").Spec(`ports: [{port: 5432}]`))
		version := theirs.GetResourceVersion()
		service := create(sklearn("iris"))
		env.AwaitCondition(service, "Ready", "False", "NameConflict", "Service iris-predictor")

		env.StopService(service)
		env.AwaitCondition(service, "Ready", "False", "Stopped")
		Expect(childrenLeft()).To(ConsistOf("Service iris-predictor"))
		Expect(kubeService("iris-predictor").ResourceVersion).To(Equal(version))
	})

	It("is skipped by a stop if it is already being deleted", func() {
		service := serve(sklearn("iris"))
		leaving := kubeService("iris-predictor")
		env.Patch(leaving, `metadata: {finalizers: [example.com/hold]}`)
		env.Delete(leaving)

		_, requests := cost(func() {
			env.StopService(service)
			env.AwaitCondition(service, "Ready", "False", "Stopped")
		})
		Expect(requests.Writes().For("deployments")).To(ConsistOf(HaveField("Verb", "delete")))
		Expect(requests.Writes().For("services")).To(BeEmpty())
		Expect(childrenLeft()).To(ConsistOf("Service iris-predictor"))
	})
})

var _ = Describe("A multi-node predictor", func() {
	It("settles, and changes generation only when its pods roll", func() {
		service := create(multiNode())
		markAvailable("llama-predictor")
		env.AwaitCondition(service, "PredictorReady", "False", "", "worker-container: ")
		markAvailable("llama-predictor-worker")
		env.AwaitCondition(service, "Ready", "True", "")
		Expect(*deployment("llama-predictor-worker").Spec.Replicas).To(BeEquivalentTo(2))
		for name, want := range map[string][2]string{"llama-head-1": {"head", "isvc.llama-predictor"}, "llama-workers-1": {"worker", "isvc.llama-predictor-worker"}} {
			peer := kubeService(name)
			Expect(peer.Labels).To(HaveKeyWithValue("multinode/role", want[0]))
			Expect(peer.Spec.Selector).To(Equal(map[string]string{"app": want[1], "isvc.generation": "1"}))
			Expect(peer.Spec).To(And(HaveField("ClusterIP", "None"), HaveField("PublishNotReadyAddresses", true), HaveField("Ports", BeEmpty())))
		}
		expectNoCost(func() {})

		By("an edit that does not reach its pods")
		_, requests := cost(func() {
			env.Patch(service, `spec: {predictor: {minReplicas: 1}}`)
			env.AwaitCondition(service, "Ready", "True", "")
		})
		Expect(requests.Writes()).To(HaveEach(HaveField("Subresource", "status")))
		Expect(statusOf(service).Conditions).NotTo(ContainElement(HaveField("Type", "UpdatePending")))

		By("an edit that does")
		env.Patch(service, `spec: {predictor: {model: {args: [--dtype=half]}}}`)
		Eventually(childrenLeft).Should(ConsistOf("Deployment llama-predictor", "Deployment llama-predictor-worker",
			"Service llama-predictor", "Service llama-head-3", "Service llama-workers-3", "Ingress llama"))
		Expect(server("llama-predictor-worker").Env).To(ContainElement(corev1.EnvVar{Name: "HEAD_SVC", Value: "llama-head-3"}))
		Expect(template("llama-predictor").Labels).To(HaveKeyWithValue("isvc.generation", "3"))
	})

	DescribeTable("keeps its nodes through a change to its stock runtime, and releases them together", func(stages int, edit string) {
		runtime := create(runtimeFor("", "nodes-"+ns, ns).Label(stockLabel, "true").Spec(`workerSpec: {containers: [{name: worker-container, image: "worker:1"}]}`))
		service := create(multiNode().Spec(`predictor: {model: {modelFormat: {name: %s}}, workerSpec: {pipelineParallelSize: %d}}`, ns, stages))
		markAvailable("llama-predictor", "llama-predictor-worker")
		env.AwaitCondition(service, "Ready", "True", "")

		_, requests := cost(func() {
			env.Patch(runtime, edit)
			env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld", "worker:1 to worker:2")
		})
		Expect(requests.Writes()).To(HaveEach(HaveField("Resource", BeElementOf("inferenceservices", "events"))))

		env.Annotate(service, rolloutAnnotation, "1")
		Eventually(childrenLeft).Should(ConsistOf("Deployment llama-predictor", "Deployment llama-predictor-worker",
			"Service llama-predictor", "Service llama-head-2", "Service llama-workers-2", "Ingress llama"))
		Expect(template("llama-predictor").Labels).To(HaveKeyWithValue("isvc.generation", "2"))
		Expect(server("llama-predictor-worker")).To(And(
			HaveField("Image", "worker:2"), HaveField("Env", ContainElement(corev1.EnvVar{Name: "HEAD_SVC", Value: "llama-head-2"}))))
	},
		Entry("to the workers alone", 3, `spec: {workerSpec: {containers: [{name: worker-container, image: "worker:2"}]}}`),
		Entry("to their number", 3, `spec: {workerSpec: {tensorParallelSize: 2, containers: [{name: worker-container, image: "worker:2"}]}}`),
		Entry("when there is no worker pod", 1, `spec: {workerSpec: {containers: [{name: worker-container, image: "worker:2"}]}}`),
	)

	It("keeps new nodes from the old head when they roll with no edit of the spec, however often a write fails", func() {
		service := create(multiNode())
		markAvailable("llama-predictor", "llama-predictor-worker")
		env.AwaitCondition(service, "Ready", "True", "")
		isWorkerUpdate := func(r testenv.Request) bool { return r.Verb == "update" && r.Name == "llama-predictor-worker" }
		mend := controller.FailRequests(http.StatusInternalServerError, isWorkerUpdate)
		controller.ResetRequests()
		env.Patch(service, `metadata: {labels: {team: a}}`)
		Eventually(func() int { return len(controller.Requests().Where(isWorkerUpdate)) }).Should(BeNumerically(">", 2))
		mend()

		Eventually(childrenLeft).Should(ConsistOf("Deployment llama-predictor", "Deployment llama-predictor-worker",
			"Service llama-predictor", "Service llama-head-2", "Service llama-workers-2", "Ingress llama"))
		Expect(server("llama-predictor-worker").Env).To(ContainElement(corev1.EnvVar{Name: "HEAD_SVC", Value: "llama-head-2"}))
	})
})
