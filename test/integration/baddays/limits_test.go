package baddays_test

import (
	"fmt"
	"runtime"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const tenTimes = 10 * sizelimit.MaxValues

// withList sets a list without going through YAML, which would take longer than the test.
func withList(obj *unstructured.Unstructured, items []any, path ...string) *unstructured.Unstructured {
	GinkgoHelper()
	Expect(unstructured.SetNestedSlice(obj.Object, items, path...)).To(Succeed())
	return obj
}

func tenTimesTheLimit() []any { return slices.Repeat([]any{map[string]any{}}, tenTimes) }

func numbered(count int) (items []any) {
	for i := range count {
		items = append(items, map[string]any{"name": fmt.Sprintf("v%x", i)})
	}
	return items
}

func needPeakMemory() {
	if runtime.GOOS != "linux" {
		Skip("peak memory is read from /proc")
	}
}

func expectMemoryWithinLimit(when string) {
	GinkgoHelper()
	settle()
	for i, p := range controllers {
		peak, limit := p.PeakMemory()
		AddReportEntry(fmt.Sprintf("Peak MiB of controller %d %s", i, when), peak>>20, ReportEntryVisibilityFailureOrVerbose)
		Expect(peak).To(BeNumerically("<", limit))
	}
}

var _ = Describe("Within the chart's memory limit", badDay, func() {
	BeforeEach(needPeakMemory)
	BeforeEach(testenv.WaitForLargeObjects)

	It("services, configs and runtimes of ten times the limit are rejected, also at a start", func() {
		var oversized []*unstructured.Unstructured
		for i := range 3 {
			oversized = append(oversized, withList(classic.service(fmt.Sprint("huge-", i)).Obj(), tenTimesTheLimit(), "spec", "predictor", "volumes"))
		}
		oversized = append(oversized,
			withList(llm.service("huge").Obj(), tenTimesTheLimit(), "spec", "template", "volumes"),
			withList(fixture.LLMConfig(ns, "huge").Obj(), tenTimesTheLimit(), "spec", "template", "volumes"),
			llm.service("user").BaseRefs("huge").Obj())
		servingRuntime := withList(fixture.New(fixture.ServingRuntime, ns, "huge").
			Spec("{supportedModelFormats: [{name: sklearn}], containers: [{name: kserve-container, image: server}]}").Obj(), tenTimesTheLimit(), "spec", "volumes")
		env.Create(servingRuntime)
		DeferCleanup(func() { env.Lose(servingRuntime, oversized[4]) })
		for _, obj := range oversized {
			env.Create(obj)
		}
		user := create(classic.service("user").Spec("predictor: {model: {runtime: huge}}"))
		settle()
		for _, obj := range append(oversized, user) {
			env.AwaitCondition(obj, "Ready", "False", "", "limit of 20000")
		}
		expectMemoryWithinLimit("with oversized services")
		restart()
		expectMemoryWithinLimit("after a start with oversized services")
	})

	It("so are the objects that a service names, and look-alikes of children harm nobody", func() {
		serviceAccount := withList(fixture.ServiceAccount.Named(ns, "huge"), numbered(3*sizelimit.MaxValues), "imagePullSecrets")
		env.Create(serviceAccount)
		for _, k := range kinds {
			service := create(k.service("user").Spec("%s: {serviceAccountName: huge}", k.podField))
			env.AwaitCondition(service, "Ready", "False", "TooLarge", "ServiceAccount huge")
		}

		chat := llm.serve(llm.service("chat"))
		d := llm.deployment("chat")
		d.Spec.Template.Spec.Containers[0].Args = slices.Repeat([]string{"a"}, tenTimes)
		lookAlike := d.DeepCopy()
		lookAlike.Name, lookAlike.ResourceVersion, lookAlike.OwnerReferences = "look-alike", "", nil
		pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
		pod.Namespace, pod.Name = ns, "look-alike"
		env.Create(lookAlike, pod)
		DeferCleanup(func() { env.Delete(lookAlike, pod) })
		Expect(writesDuring(restart)).To(BeEmpty())
		expectMemoryWithinLimit("with look-alikes")

		By("growing a real child, which a stop still removes")
		spec := d.Spec
		env.Update(d, func() { d.Spec = spec })
		env.AwaitCondition(chat, "ReconcileFailing", "True", "TooLarge", "Deployment chat-kserve")
		env.StopService(chat)
		env.AwaitGone(d)
	})

	for _, k := range kinds {
		It(k.name+" at the limit runs, keeps running when it grows past it, and can be stopped and deleted", func() {
			// Each volume is a list item and a field.
			const fits = sizelimit.MaxValues/2 - 300
			service := withList(k.service("m").Obj(), numbered(fits), "spec", k.podField, "volumes")
			env.Create(service)
			k.deployment("m")
			expectMemoryWithinLimit("at the limit")
			d := k.deployment("m")
			Expect(len(d.Spec.Template.Spec.Volumes)).To(BeNumerically(">=", fits))

			env.Update(service, func() { withList(service, numbered(fits+400), "spec", k.podField, "volumes") })
			env.AwaitCondition(service, "Ready", "False", "InvalidSpec", "limit of 20000")
			Expect(k.deployment("m")).To(And(HaveField("UID", d.UID), HaveField("Generation", d.Generation)))
			env.StopService(service)
			env.AwaitGone(d)
			env.Delete(service)
			env.AwaitGone(service)
		})
	}
})
