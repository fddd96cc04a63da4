//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/stack/iris"
	"github.com/quartet-serving/quartet/test/stack/light"
)

const (
	smallContainer = `resources: {requests: {cpu: 5m, memory: 16Mi}, limits: {cpu: "1", memory: 128Mi}}, ` +
		`readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}, ` +
		`securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`
	// starring is a transformer that adds a star to the version in each answer.
	starring = `transformer: {containers: [{image: "` + images.LightTransformerName + `", ` + smallContainer + `}]}`
	// withLogger shortens the grace period, which a pod with the agent always uses up.
	withLogger = `logger: {url: "http://logs"}, terminationGracePeriodSeconds: 15`
	// lightRuntime is how a predictor asks for the runtime that serveClassic creates, in some version.
	lightRuntime = `model: {modelFormat: {name: light}, env: [{name: VERSION, value: %s}]}`
)

// serveClassic runs the light server as version v1 of the service m, with some specs merged over that.
func serveClassic(ns string, specs ...string) *unstructured.Unstructured {
	GinkgoHelper()
	harness.Create(fixture.New(fixture.ServingRuntime, ns, "light").Spec(`
supportedModelFormats: [{name: light, autoSelect: true}]
containers: [{name: kserve-container, image: %q, env: [{name: ADDRESS, value: ":8080"}, {name: TOKEN_DELAY, value: 15ms}], %s}]
`, images.LightName, smallContainer).Obj())
	b := fixture.New(fixture.InferenceService, ns, "m").Annotation("serving.kserve.io/autoscalerClass", "none").
		Spec("predictor: {minReplicas: 1, "+lightRuntime+"}", "v1")
	for _, spec := range specs {
		b = b.Spec(spec)
	}
	service := b.Obj()
	harness.Create(service)
	harness.AwaitReady(service)
	return service
}

func classicTraffic(ctx context.Context, service *unstructured.Unstructured) *harness.Traffic {
	GinkgoHelper()
	return harness.StartTraffic(ctx, harness.ViaGateway, harness.URL(service), "m")
}

func podsOfComponent(ns, component string) []corev1.Pod {
	return harness.Pods(ns, client.MatchingLabels{"component": component})
}

var _ = Describe("A changing InferenceService", Label("isvc-controller"), func() {
	It("loses no request to an edit or to scaling up, with a transformer and a logger", func(ctx SpecContext) {
		service := serveClassic(harness.Namespace(), starring, `{predictor: {`+withLogger+`}, transformer: {minReplicas: 1}}`)
		traffic := classicTraffic(ctx, service)
		harness.Patch(service, "spec: {predictor: {"+lightRuntime+"}}", "v2")
		traffic.AwaitVersion("v2*")
		harness.AwaitRolledOut(service, 2)
		traffic.ExpectLossless("an edit of a predictor with a transformer and a logger")

		traffic = classicTraffic(ctx, service)
		harness.Patch(service, "spec: {predictor: {minReplicas: 2}, transformer: {minReplicas: 2}}")
		harness.AwaitRolledOut(service, 4)
		traffic.ExpectLossless("scaling up a predictor with a logger, and its transformer")
	})

	DescribeTable("loses no request, with a transformer and a logger, to", func(ctx SpecContext, what string, pods int, change func(*unstructured.Unstructured)) {
		service := serveClassic(harness.Namespace(), starring, `{predictor: {minReplicas: 2, `+withLogger+`}, transformer: {minReplicas: 2}}`)
		harness.AwaitRolledOut(service, 4)
		traffic := classicTraffic(ctx, service)
		traffic.AwaitMore(100)
		change(service)
		harness.AwaitRolledOut(service, pods)
		traffic.ExpectLossless(what + " a predictor with a logger, and its transformer")
	},
		Entry("scaling down", "scaling down", 2, func(service *unstructured.Unstructured) {
			harness.Patch(service, "spec: {predictor: {minReplicas: 1}, transformer: {minReplicas: 1}}")
		}),
		Entry("an eviction", "evicting a pod of", 4, func(service *unstructured.Unstructured) {
			for _, component := range []string{"transformer", "predictor"} {
				pods := podsOfComponent(service.GetNamespace(), component)
				harness.Await(fixture.PodDisruptionBudget.Named(service.GetNamespace(), "m-"+component))
				Eventually(harness.Evict).WithArguments(pods[0]).Should(Succeed())
				Expect(harness.Evict(pods[1])).To(MatchError(apierrors.IsTooManyRequests, "IsTooManyRequests"))
			}
		}),
	)

	It("loses no request when a transformer comes and goes, and a logger comes", func(ctx SpecContext) {
		service := serveClassic(harness.Namespace())
		traffic := classicTraffic(ctx, service)
		harness.Patch(service, "spec: {%s}", starring)
		traffic.AwaitVersion("v1*")
		harness.Patch(service, "spec: {transformer: null}")
		traffic.AwaitVersion("v1")
		harness.Patch(service, `spec: {predictor: {`+withLogger+`}}`)
		harness.AwaitRolledOut(service, 1)
		traffic.ExpectLossless("adding and removing a transformer, and adding a logger")
	})

	It("loses no request to an edit just after the Service has moved to a logger's port", func(ctx SpecContext) {
		service := serveClassic(harness.Namespace())
		traffic := classicTraffic(ctx, service)
		harness.Patch(service, `spec: {predictor: {`+withLogger+`}}`)
		front := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: service.GetNamespace(), Name: "m-predictor"}}
		Eventually(harness.Object(front)).Should(HaveField("Spec.Ports", ConsistOf(HaveField("TargetPort.IntVal", int32(9081)))))
		harness.Patch(service, "spec: {predictor: {"+lightRuntime+"}}", "v2")
		traffic.AwaitVersion("v2")
		harness.AwaitRolledOut(service, 1)
		traffic.ExpectLossless("an edit while a logger is added")
	})

	It("loses no request when a logger comes with no surge", func(ctx SpecContext) {
		service := serveClassic(harness.Namespace(), "predictor: {minReplicas: 2, deploymentStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}")
		harness.AwaitRolledOut(service, 2)
		traffic := classicTraffic(ctx, service)
		harness.Patch(service, `spec: {predictor: {`+withLogger+`}}`)
		harness.AwaitRolledOut(service, 2)
		traffic.ExpectLossless("adding a logger with no surge")
	})

	It("loses no request when scikit-learn goes from two replicas to one", func(ctx SpecContext) {
		ns := harness.Namespace()
		uri := "s3://models/" + ns + "/"
		model, err := iris.Train(ctx, harness.Run, harness.Path(iris.Python), uri)
		Expect(err).NotTo(HaveOccurred())
		var service *unstructured.Unstructured
		for _, example := range []string{"s3-credentials.yaml", "sklearn.yaml"} {
			manifest, err := stack.Example("isvc/" + example)
			Expect(err).NotTo(HaveOccurred())
			service = harness.Apply(ns, strings.ReplaceAll(manifest, iris.ExampleURI, uri))[0]
		}
		harness.Patch(service, "spec: {predictor: {minReplicas: 2}}")
		harness.AwaitRolledOut(service, 2)
		url := harness.URL(service)
		load := harness.StartLoad(ctx, 1, func(ctx context.Context) error {
			_, err := iris.Request{Instances: model.Flowers[:1]}.Send(ctx, harness.ViaGateway, url, "iris")
			return err
		})
		harness.Patch(service, "spec: {predictor: {minReplicas: 1}}")
		load.AwaitMore(1000)
		harness.AwaitRolledOut(service, 1)
		load.ExpectNoFailure("scikit-learn from two replicas to one")
	})

	It("is blocked on its only GPU, and once it may go on, survives a bad image and rolls a crash back", func(ctx SpecContext) {
		ns := harness.Namespace()
		service := serveClassic(ns, fmt.Sprintf(`predictor: {model: {resources: {limits: {%q: "1"}}}}`, harness.GPUs(ns, 1)))
		traffic, first := classicTraffic(ctx, service), harness.Pods(ns)[0].UID
		const consent = "spec.predictor.deploymentStrategy.rollingUpdate.maxUnavailable"

		harness.Patch(service, `spec: {predictor: {model: {image: "localhost/absent:1"}}}`)
		harness.AwaitCondition(service, "RolledOut", "False", "RolloutBlocked", consent)
		harness.Patch(service, "spec: {predictor: {deploymentStrategy: {rollingUpdate: {maxUnavailable: 1}}}}")
		harness.AwaitCondition(service, "RolledOut", "False", "ImagePullFailed", "localhost/absent:1")
		traffic.ExpectLossless("a blocked edit and a bad image, on one GPU")
		Expect(slices.DeleteFunc(harness.Pods(ns), func(pod corev1.Pod) bool { return !harness.IsReady(pod) })).To(ConsistOf(HaveField("UID", first)))

		harness.Patch(service, `spec: {predictor: {model: {image: null, env: [{name: START_DELAY, value: never}]}}}`)
		generation := service.GetGeneration()
		harness.AwaitCondition(service, "RolledOut", "False", "RolledBack", "CrashLoop", "START_DELAY")
		Eventually(func() (light.Answer, error) {
			return light.Request{Model: "m", Tokens: 1}.Send(ctx, harness.ViaGateway, harness.URL(service))
		}).Should(HaveField("Version", "v1"))
		Eventually(statusOf).WithArguments(service).Should(HaveField("Conditions", ContainElement(And(
			HaveField("Type", "Ready"), HaveField("Status", BeEquivalentTo("True")), HaveField("ObservedGeneration", int64(1))))))
		Expect(service.GetGeneration()).To(Equal(generation))
		_, err := harness.Run(ctx, nil, "kubectl", "wait", "--for=condition=Ready", "--timeout=2s", "--namespace", ns, "inferenceservice/m")
		Expect(err).To(MatchError(ContainSubstring("timed out")))
	})

	It("loses no request on its way to HTTPRoutes, through a canary's promotion, and back to an Ingress", Serial, func(ctx SpecContext) {
		ns := harness.Namespace()
		service := serveClassic(ns, "predictor: {minReplicas: 2}")
		traffic, address := classicTraffic(ctx, service), statusOf(service).Address.URL
		configureIngress(`{"enableGatewayApi": true}`)
		harness.AwaitGone(fixture.Ingress.Named(ns, "m"))
		traffic.ExpectLossless("from Ingress to HTTPRoute")

		traffic = classicTraffic(ctx, service)
		harness.Patch(service, "spec: {canary: [{trafficPercent: 50, predictor: {name: v2, "+lightRuntime+"}}]}", "v2")
		traffic.AwaitVersion("v2")
		canary := harness.Pods(ns, client.MatchingLabels{"app": "isvc.m-v2-predictor"})[0].UID
		harness.Patch(service, "spec: {canary: null, predictor: {name: v2, "+lightRuntime+"}}", "v2")
		harness.AwaitRolledOut(service, 2)
		traffic.ExpectLossless("a classic canary from creation to promotion")
		Expect(harness.Pods(ns)).To(ContainElement(HaveField("UID", canary)))
		Expect(statusOf(service).Address.URL).To(Equal(address))
		Expect(light.Request{Model: "m", Tokens: 1}.Send(ctx, harness.HTTP, address)).To(HaveField("Version", "v2"))

		traffic = classicTraffic(ctx, service)
		configureIngress(`{"ingressClassName": "traefik"}`)
		harness.AwaitGone(fixture.HTTPRoute.Named(ns, "m"))
		traffic.ExpectLossless("from HTTPRoute to Ingress")
	})
})
