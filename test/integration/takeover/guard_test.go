package takeover_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func (s subject) heldLease(namespace string) *unstructured.Unstructured {
	GinkgoHelper()
	lease := fixture.New(fixture.Lease, namespace, s.lease).
		Spec(`{holderIdentity: kserve, leaseDurationSeconds: 3600, renewTime: %q}`, time.Now().UTC().Format(metav1.RFC3339Micro)).Obj()
	env.Create(lease)
	DeferCleanup(func() { env.Delete(lease) })
	return lease
}

var _ = Describe("A controller", func() {
	// expectRefusal starts a controller that must write nothing until mend is called.
	expectRefusal := func(s subject, reason, words string, mend func()) {
		GinkgoHelper()
		env.Create(s.service("chat").Obj())
		controller := env.NewProcess(s.component, "--leader-elect=false")
		controller.Launch()
		Eventually(controller.Logs).Should(And(ContainSubstring("Writes are blocked"), ContainSubstring(words)))
		Eventually(controller.Reconciles).Should(BeNumerically(">", 0))
		Expect(controller.Ready()).To(MatchError(ContainSubstring("takeover")))
		Expect(controller.Metrics().Sum("quartet_writes_blocked", "reason", reason)).To(Equal(1.0))
		Expect(controller.Requests().Writes()).To(BeEmpty())

		mend()
		env.Await(s.deployment("chat"))
		Expect(controller.Ready()).To(Succeed())
		Expect(controller.Metrics().Sum("quartet_writes_blocked")).To(BeZero())
	}

	DescribeTable("writes nothing until KServe stops renewing its Lease", func(s subject) {
		lease := s.heldLease(testenv.SystemNamespace)
		expectRefusal(s, "KServeRunning", s.lease, func() { env.Patch(lease, `spec: {renewTime: "2020-01-01T00:00:00.000000Z"}`) })
	}, bothKinds)

	It("writes nothing until the CRD is ours", func() {
		crd := fixture.Kind{APIVersion: "apiextensions.k8s.io/v1", Name: "CustomResourceDefinition"}.Named("", llm.crd+".serving.kserve.io")
		env.Patch(crd, `spec: {names: {categories: null}}`)
		Eventually(env.Object(crd)).Should(HaveField("Object", HaveKeyWithValue("status", HaveKeyWithValue("acceptedNames", Not(HaveKey("categories"))))))
		expectRefusal(llm, "ForeignCRD", "kubectl apply", func() { env.InstallCRDs(testenv.Quartet) })
	})

	It("is not stopped by a tenant's Lease, or by that of the other kind", func() {
		llm.heldLease(ns)
		classic.heldLease(testenv.SystemNamespace)
		llm.run()
		llm.serve("chat")
	})
})
