//go:build e2e

package e2e

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/stack/iris"
	"github.com/quartet-serving/quartet/test/testenv"
)

//go:embed testdata/sdk_session.py
var sdkSession string

var _ = Describe("An InferenceService", Label("isvc-controller"), func() {
	var (
		ns, uri string
		model   iris.Model
	)
	BeforeEach(func(ctx SpecContext) {
		ns = harness.Namespace()
		uri = "s3://models/" + ns + "/"
		var err error
		model, err = iris.Train(ctx, harness.Run, harness.Path(iris.Python), uri)
		Expect(err).NotTo(HaveOccurred())
		Expect(model.Classes).To(ContainElements(0, 1, 2))
	})

	// apply applies one of examples/isvc with this spec's own copy of the model, and returns its first object.
	apply := func(example string) *unstructured.Unstructured {
		GinkgoHelper()
		manifest, err := stack.Example("isvc/" + example)
		Expect(err).NotTo(HaveOccurred())
		return harness.Apply(ns, strings.ReplaceAll(manifest, iris.ExampleURI, uri))[0]
	}

	It("predicts as scikit-learn does by Ingress, goes away when stopped, and returns when resumed", func(ctx SpecContext) {
		apply("s3-credentials.yaml")
		service := apply("sklearn.yaml")
		ingress := fixture.Ingress.Named(ns, "iris")

		By("serving at status.url")
		harness.Kubectl("wait", "--for=condition=Ready", "--timeout=4m", "--namespace", ns, "inferenceservice/iris")
		status := statusOf(service)
		Expect(status.ClusterServingRuntimeName).To(Equal("kserve-sklearnserver"))
		url := harness.URL(service)
		Expect(url).To(Equal("http://iris-" + ns + ".example.com"))
		expectPredictions(ctx, url, "iris", model.Flowers, model.Classes)
		harness.Await(ingress)

		By("stopping")
		harness.Stop(service)
		harness.AwaitCondition(service, "Ready", "False", "Stopped")
		harness.AwaitGone(ingress)
		harness.AwaitNoPods(ns)
		awaitNoRoute(ctx, url)

		By("resuming at the same URL")
		harness.Resume(service)
		harness.AwaitReady(service)
		Expect(harness.URL(service)).To(Equal(url))
		expectPredictions(ctx, url, "iris", model.Flowers, model.Classes)
	})

	It("has its transformer change the predictions, but not those at the predictor's own host", func(ctx SpecContext) {
		ns = harness.BaselineNamespace()
		apply("s3-credentials.yaml")
		service := apply("transformer.yaml")
		harness.AwaitReady(service)

		components := statusOf(service).Components
		expectPredictions(ctx, harness.URL(service), "species", model.Flowers, model.Species)
		expectPredictions(ctx, components[v1beta1.TransformerComponent].URL, "species", model.Flowers, model.Species)
		expectPredictions(ctx, components[v1beta1.PredictorComponent].URL, "species", model.Flowers, model.Classes)
	})

	It("gives the initializer's words for a wrong password, and heals once the Secret is mended", func(ctx SpecContext) {
		const refusal = "Download failed: S3 error [403]: Forbidden"
		secret := apply("s3-credentials.yaml")
		password := testenv.As[corev1.Secret](secret).Data["AWS_SECRET_ACCESS_KEY"]
		harness.Patch(secret, "stringData: {AWS_SECRET_ACCESS_KEY: mistyped}")
		service := apply("sklearn.yaml")

		harness.AwaitCondition(service, "Ready", "False", "", refusal)
		Expect(statusOf(service).ModelStatus).To(And(
			HaveField("TransitionStatus", BeEquivalentTo("BlockedByFailedLoad")),
			HaveField("LastFailureInfo.Reason", BeEquivalentTo("ModelLoadFailed")),
			HaveField("LastFailureInfo.Message", ContainSubstring(refusal)),
		))

		harness.Patch(secret, "stringData: {AWS_SECRET_ACCESS_KEY: %q}", password)
		harness.AwaitReady(service)
		Expect(statusOf(service).ModelStatus).To(And(
			HaveField("TransitionStatus", BeEquivalentTo("UpToDate")), HaveField("LastFailureInfo", BeNil())))
		expectPredictions(ctx, harness.URL(service), "iris", model.Flowers, model.Classes)
	})

	It("is created, awaited, read, asked, patched and deleted by KServe's Python SDK", func(ctx SpecContext) {
		flowers, err := json.Marshal(model.Flowers)
		Expect(err).NotTo(HaveOccurred())
		out, err := harness.Run(ctx, bytes.NewReader(flowers), harness.Path(iris.Python), "-c", sdkSession, ns, uri, cluster.GatewayAddress)
		Expect(err).NotTo(HaveOccurred())

		var seen struct {
			URL              string `json:"url"`
			Classes          []int  `json:"classes"`
			ReadyAfterPatch  bool   `json:"readyAfterPatch"`
			MemoryAfterPatch string `json:"memoryAfterPatch"`
		}
		Expect(json.Unmarshal([]byte(out), &seen)).To(Succeed(), out)
		Expect(seen.URL).To(Equal("http://iris-" + ns + ".example.com"))
		Expect(seen.Classes).To(Equal(model.Classes))
		Expect(seen.ReadyAfterPatch).To(BeTrue())
		Expect(seen.MemoryAfterPatch).To(Equal("300Mi"), "the wait must not end on what was said before the patch")
		harness.AwaitGone(fixture.InferenceService.Named(ns, "iris"))
		harness.AwaitGone(fixture.Ingress.Named(ns, "iris"))
		harness.AwaitNoPods(ns)
	})

	It("moves from Ingress to HTTPRoute without a restart, and predicts as scikit-learn does", Serial, func(ctx SpecContext) {
		apply("s3-credentials.yaml")
		service := apply("sklearn.yaml")
		harness.AwaitReady(service)
		url, pod := harness.URL(service), harness.Pods(ns)[0].UID
		ingress, route := fixture.Ingress.Named(ns, "iris"), fixture.HTTPRoute.Named(ns, "iris")
		harness.Await(ingress)

		By("switching the installation to Gateway API")
		configureIngress(`{"enableGatewayApi": true}`)
		harness.Await(route)
		harness.AwaitGone(ingress)
		harness.AwaitReady(service)
		Expect(harness.URL(service)).To(Equal(url))
		expectPredictions(ctx, url, "iris", model.Flowers, model.Classes)
		Expect(harness.Pods(ns)).To(ConsistOf(HaveField("UID", pod)))

		By("stopping, after which nothing else answers for the host")
		harness.Stop(service)
		harness.AwaitGone(route)
		awaitNoRoute(ctx, url)
	})
})

// statusOf reads a service afresh.
func statusOf(service *unstructured.Unstructured) v1beta1.InferenceServiceStatus {
	GinkgoHelper()
	harness.Await(service)
	return testenv.As[v1beta1.InferenceService](service).Status
}

// expectPredictions asks through the gateway. It retries errors, because the gateway learns of a ready
// pod a moment after Kubernetes does, but the first answer must be the right one.
func expectPredictions[T int | string](ctx context.Context, url, model string, flowers [][]float64, want []T) {
	GinkgoHelper()
	var body string
	Eventually(func() (err error) {
		body, err = iris.Request{Instances: flowers}.Send(ctx, harness.ViaGateway, url, model)
		return err
	}).WithTimeout(time.Minute).Should(Succeed())
	var answer struct {
		Predictions []T `json:"predictions"`
	}
	Expect(json.Unmarshal([]byte(body), &answer)).To(Succeed(), body)
	Expect(answer.Predictions).To(Equal(want))
}

// awaitNoRoute waits until the gateway itself answers for a URL.
func awaitNoRoute(ctx context.Context, url string) {
	GinkgoHelper()
	Eventually(func() error {
		_, err := iris.Request{}.Send(ctx, harness.ViaGateway, url, "iris")
		return err
	}).WithTimeout(time.Minute).Should(MatchError(ContainSubstring("404 page not found")))
}

// configureIngress replaces the ConfigMap's key ingress until the spec ends.
func configureIngress(value string) {
	GinkgoHelper()
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: config.Name}}
	harness.Await(configMap)
	DeferCleanup(harness.Patch, configMap, "data: {%q: %q}", config.KeyIngress, configMap.Data[config.KeyIngress])
	harness.Patch(configMap, "data: {%q: %q}", config.KeyIngress, value)
}
