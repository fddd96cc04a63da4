package workload_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// mutate runs a webhook on loopback that applies a JSON patch, by kind, to the namespace's Deployments and Services.
func mutate(ctx context.Context, patchFor func(kind string) string) {
	GinkgoHelper()
	var called atomic.Bool
	hook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var review admissionv1.AdmissionReview
		Expect(json.NewDecoder(r.Body).Decode(&review)).To(Succeed())
		called.Store(true)
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(patchFor(review.Request.Kind.Kind)),
		}
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	}))
	DeferCleanup(hook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})
	config := create(fixture.New(fixture.Kind{APIVersion: "admissionregistration.k8s.io/v1", Name: "MutatingWebhookConfiguration"}, "", ns).Merge(`
		webhooks:
		- name: mutate.example.com
		  admissionReviewVersions: [v1]
		  sideEffects: None
		  clientConfig: {url: %q, caBundle: %s}
		  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
		  rules: [{apiGroups: ["", apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, services]}]`,
		hook.URL, base64.StdEncoding.EncodeToString(authority), ns))
	DeferCleanup(func() { env.Delete(config) })
	Eventually(func() bool {
		probe := fixture.New(fixture.Service, ns, "probe").Spec(`ports: [{port: 80}]`).Obj()
		return env.Client.Create(ctx, probe, client.DryRunAll) == nil && called.Load()
	}).Should(BeTrue())
}

var _ = Describe("Under someone else's mutating webhook", func() {
	const mirrored = `[{"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "mirror.example.com/vllm"}]`

	It("children settle, stay quiet after a restart, and still lose edits", func(ctx SpecContext) {
		mutate(ctx, func(kind string) string {
			if kind == "Service" {
				return `[{"op": "add", "path": "/spec/ports/0/appProtocol", "value": "mesh"}]`
			}
			return mirrored
		})
		service := create(chat())
		Expect(server().Image).To(Equal("mirror.example.com/vllm"))
		controller.AwaitIdle()
		env.MarkAvailable(deployment())
		env.AwaitCondition(service, "Ready", "True", "")
		expectNoCondition(service, "UpdatePending")
		Expect(writesDuring(controller.Restart)).To(BeEmpty())

		env.Patch(deployment(), `spec: {template: {spec: {hostname: edited}}}`)
		Eventually(template).Should(HaveField("Spec.Hostname", ""))
		Expect(writesDuring(controller.Restart)).To(BeEmpty())
	})

	It("a webhook that answers differently each time causes no loop", func(ctx SpecContext) {
		var calls atomic.Int32
		mutate(ctx, func(kind string) string {
			if kind != "Service" {
				return mirrored
			}
			return `[{"op": "add", "path": "/spec/ports/0/appProtocol", "value": "mesh` + strings.Repeat("x", int(calls.Add(1)%50)) + `"}]`
		})
		create(chat())
		s := testenv.Await[corev1.Service](env, ns, "chat-kserve-workload-svc")
		env.Await(deployment())
		Expect(writesDuring(func() { env.Annotate(deployment(), "wake", "up") }).For("services")).To(BeEmpty())
		Expect(s.Spec.Ports[0].AppProtocol).To(HaveValue(HavePrefix("mesh")))
	})
})
