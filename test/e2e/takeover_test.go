//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/shared/takeover"
	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/stack"
)

// playKServe holds KServe's Lease, and serves a webhook that gives each pod of a namespace its
// model, as KServe's does. It returns a function that stops both.
func playKServe(namespace, model string) (stop func()) {
	GinkgoHelper()
	refusals := func() int {
		return strings.Count(harness.Kubectl("logs", "--namespace", stack.Namespace, "deployment/quartet-isvc-controller"), "Writes are blocked")
	}
	before := refusals()

	patch, err := json.Marshal(fixture.Map(`
patch:
- {op: add, path: /spec/volumes/-, value: {name: model, emptyDir: {}}}
- {op: add, path: /spec/containers/0/volumeMounts/-, value: {name: model, mountPath: /mnt/models}}
- op: add
  path: /spec/initContainers
  value: [{name: storage-initializer, image: %q, command: [wget, -P, /mnt/models, %q], volumeMounts: [{name: model, mountPath: /mnt/models}]}]
`, images.BusyboxName, model)["patch"])
	Expect(err).NotTo(HaveOccurred())
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var review admissionv1.AdmissionReview
		Expect(json.NewDecoder(r.Body).Decode(&review)).To(Succeed())
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	}))
	DeferCleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	webhook := fixture.New(fixture.Kind{APIVersion: "admissionregistration.k8s.io/v1", Name: "MutatingWebhookConfiguration"}, "", "inferenceservice.serving.kserve.io").Merge(`
webhooks:
- name: inferenceservice.kserve-webhook-server.pod-mutator
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %q}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
`, server.URL, base64.StdEncoding.EncodeToString(authority), namespace).Obj()
	lease := fixture.New(fixture.Lease, stack.Namespace, "kserve-controller-manager-leader-lock").
		Spec(`{holderIdentity: kserve, leaseDurationSeconds: 3600, renewTime: %q}`, time.Now().UTC().Format(metav1.RFC3339Micro)).Obj()
	stop = func() {
		for _, obj := range []client.Object{webhook, lease} {
			Expect(client.IgnoreNotFound(harness.Client.Delete(context.Background(), obj))).To(Succeed())
		}
	}
	DeferCleanup(stop)
	harness.Create(webhook, lease)
	Eventually(refusals).Should(BeNumerically(">", before))
	return stop
}

// kserveChildren are what KServe makes for a service named iris. Its template has no model.
func kserveChildren(service *unstructured.Unstructured, host, model string) []client.Object {
	const labels = "{app: isvc.iris-predictor, component: predictor, serving.kserve.io/inferenceservice: iris}"
	ns := service.GetNamespace()
	objects := []client.Object{
		fixture.New(fixture.Deployment, ns, "iris-predictor").Merge("metadata: {labels: %s}", labels).Spec(`
replicas: 2
selector: {matchLabels: {app: isvc.iris-predictor}}
template: {metadata: {labels: %s}, spec: {containers: [%s]}}
`, labels, classicServer(model)).Obj(),
		fixture.New(fixture.Service, ns, "iris-predictor").Merge("metadata: {labels: %s}", labels).
			Spec("{selector: {app: isvc.iris-predictor}, ports: [{port: 80, targetPort: 8000}]}").Obj(),
		fixture.New(fixture.Ingress, ns, "iris").Spec(`
ingressClassName: traefik
rules:
- host: %s
  http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: iris-predictor, port: {number: 80}}}}]}
`, host).Obj(),
	}
	for _, obj := range objects {
		obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(service, service.GroupVersionKind())})
	}
	return objects
}

var _ = Describe("An InferenceService that KServe made", Label(needs.Whole), Serial, func() {
	It("rolls once at takeover, as plan said, and fails no request", func(ctx SpecContext) {
		ns := harness.BaselineNamespace()
		host, model := "iris-"+ns+".example.com", serveModel()
		stopKServe := playKServe(ns, model)
		service := classicFileService(ns, "iris", model).Spec("predictor: {minReplicas: 2}").Obj()
		harness.Create(service)
		harness.Create(kserveChildren(service, host, model)...)
		harness.Kubectl("rollout", "status", "--namespace", ns, "--timeout=4m", "deployment/iris-predictor")
		requests, old := startStream(ctx, "http://"+host), runningPods(ns)

		plan := nextRelease("moving-from-kserve.md").Plan(ctx, "isvc-controller", "--watch-namespaces "+ns, dryrun.ExitBlocked)
		Expect(plan.Blockers).To(ConsistOf(HaveField("Reason", takeover.KServeRunning), HaveField("Reason", takeover.KServeWebhook)))
		Expect(plan.Services).To(ConsistOf(HaveField("Changes",
			ContainElement(dryrun.Change{Action: dryrun.Restart, APIVersion: "apps/v1", Kind: "Deployment", Name: "iris-predictor"}))))

		By("stopping KServe")
		stopKServe()
		Eventually(harness.Pods).WithArguments(ns).Should(And(
			HaveLen(2), HaveEach(HaveField("Name", Not(BeKeyOf(old)))),
			HaveEach(HaveField("Spec.InitContainers", ConsistOf(HaveField("Image", images.StorageInitializerName))))))
		harness.AwaitReady(service)

		By("leaving nothing of the handover behind")
		named := metav1.ObjectMeta{Namespace: ns, Name: "iris-predictor"}
		Eventually(harness.Object(&corev1.Service{ObjectMeta: named})).Should(HaveField("Spec.Selector", HaveLen(1)))
		Eventually(harness.Object(&appsv1.Deployment{ObjectMeta: named})).Should(And(
			HaveField("Annotations", HaveKeyWithValue("deployment.kubernetes.io/revision", "2")),
			HaveField("Spec.MinReadySeconds", BeZero()), HaveField("Spec.Strategy.RollingUpdate.MaxSurge.StrVal", "25%")))
		requests.ExpectNoFailure("taking an InferenceService over from KServe")
	})
})
