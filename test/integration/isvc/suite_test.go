// Package isvc_test runs the real isvc-controller against a real API server.
package isvc_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestISVC(t *testing.T) { testenv.RunSpecs(t, "isvc-controller") }

var (
	env        *testenv.Env
	controller *testenv.Process
	// ns is each spec's own namespace.
	ns string
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.KEDA, testenv.OpenTelemetry))
	controller = env.Run(testenv.ISVCController)
})

var _ = BeforeEach(func() { ns = env.Namespace() })

const (
	classAnnotation   = "serving.kserve.io/autoscalerClass"
	optOutAnnotation  = "serving.kserve.io/disable-auto-update"
	rolloutAnnotation = "serving.kserve.io/rollout"
	visibilityLabel   = "networking.kserve.io/visibility"
	nameLabel         = "serving.kserve.io/inferenceservice"

	withTransformer = `transformer: {containers: [{image: transformer:1}]}`
	withExplainer   = `explainer: {containers: [{image: explainer:1}]}`
)

func sklearn(name string) *fixture.Builder {
	return fixture.New(fixture.InferenceService, ns, name).Spec(`predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris"}}`)
}

// custom starts a service whose server has the given fields, as YAML.
func custom(name, fields string) *fixture.Builder {
	return fixture.New(fixture.InferenceService, ns, name).Spec(`predictor: {containers: [{name: kserve-container, image: "server:1", %s}]}`, fields)
}

func onRuntime(name, runtime string) *fixture.Builder {
	return sklearn(name).Spec(`predictor: {model: {runtime: %s}}`, runtime)
}

// runtimeFor returns a runtime that offers one format. With no namespace it is the cluster's.
func runtimeFor(namespace, name, format string) *fixture.Builder {
	kind := fixture.ServingRuntime
	if namespace == "" {
		kind = fixture.ClusterServingRuntime
	}
	return fixture.New(kind, namespace, name).Spec(`
		supportedModelFormats: [{name: %s, autoSelect: true, priority: 1}]
		protocolVersions: [v1]
		containers: [{name: kserve-container, image: "server:1"}]`, format)
}

// upgrade moves a runtime from the image server:1 to server:2.
func upgrade(runtime client.Object) {
	GinkgoHelper()
	env.Patch(runtime, `spec: {containers: [{name: kserve-container, image: "server:2"}]}`)
}

func create(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	obj := b.Obj()
	env.Create(obj)
	if obj.GetNamespace() == "" {
		DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(env.Client.Delete(ctx, obj))).To(Succeed()) })
	}
	return obj
}

func markAvailable(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		env.MarkAvailable(fixture.Deployment.Named(ns, name))
	}
}

// serve creates a service whose routes need no gateway, and waits until it is Ready.
func serve(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := create(b)
	for component := range service.Object["spec"].(map[string]any) {
		if component != "canary" {
			markAvailable(service.GetName() + "-" + component)
		}
	}
	env.AwaitCondition(service, "Ready", "True", "")
	return service
}

func statusOf(service *unstructured.Unstructured) v1beta1.InferenceServiceStatus {
	GinkgoHelper()
	env.Get(service)
	return *status.Of[v1beta1.InferenceServiceStatus](service)
}

func deployment(name string) *appsv1.Deployment {
	GinkgoHelper()
	return testenv.Await[appsv1.Deployment](env, ns, name)
}

func template(name string) corev1.PodTemplateSpec {
	GinkgoHelper()
	return deployment(name).Spec.Template
}

func server(name string) corev1.Container {
	GinkgoHelper()
	return template(name).Spec.Containers[0]
}

func kubeService(name string) *corev1.Service {
	GinkgoHelper()
	return testenv.Await[corev1.Service](env, ns, name)
}

func ingress(name string) *networkingv1.Ingress {
	GinkgoHelper()
	return testenv.Await[networkingv1.Ingress](env, ns, name)
}

func host(name string) string { return name + "-" + ns + ".example.com" }

func childrenLeft() (left []string) {
	GinkgoHelper()
	for _, kind := range []fixture.Kind{fixture.Deployment, fixture.Service, fixture.HorizontalPodAutoscaler, fixture.Ingress, fixture.HTTPRoute, fixture.ScaledObject} {
		for _, obj := range env.List(kind, ns) {
			left = append(left, kind.Name+" "+obj.GetName())
		}
	}
	return left
}

func eventsOf(reason string) func() []string {
	return func() (notes []string) {
		for _, event := range env.List(fixture.Event, ns) {
			if event.Object["reason"] == reason {
				notes = append(notes, event.Object["note"].(string))
			}
		}
		return notes
	}
}

func ownedBy(b *fixture.Builder, owner *unstructured.Unstructured) *unstructured.Unstructured {
	obj := b.Obj()
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	return obj
}

// cost returns how many reconciles an action causes, and which requests in the spec's namespace.
func cost(action func()) (int, testenv.Requests) {
	GinkgoHelper()
	controller.AwaitIdle()
	reconciles := func() int {
		return int(controller.Metrics().Sum("controller_runtime_reconcile_total", "controller", "inferenceservice"))
	}
	before := reconciles()
	controller.ResetRequests()
	action()
	controller.AwaitIdle()
	return reconciles() - before, controller.Requests().Foreground().In(ns)
}

func expectNoCost(action func()) {
	GinkgoHelper()
	reconciles, requests := cost(action)
	Expect(reconciles).To(BeZero())
	Expect(requests).To(BeEmpty())
}
