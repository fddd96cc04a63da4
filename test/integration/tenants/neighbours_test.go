package tenants_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// workers is how many services a controller reconciles at once.
const workers = 8

// aliases is a short YAML text that stands for 9^9 values.
func aliases() string {
	text := "a0: &a0 [x]\n"
	for i := range 9 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text
}

// longAliases is 60 KB of YAML with few values, which stand for 300 MB of text.
func longAliases() string {
	return "a: &a " + strings.Repeat("x", 30_000) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]"
}

var _ = Describe("A neighbour is served", func() {
	var t, neighbour tenant
	BeforeEach(func() { t, neighbour = newTenant(env), newTenant(env) })

	It("while a tenant has input that would hold every worker, which is refused", func() {
		const hugeCPU = `resources: {limits: {cpu: "1e999999999"}}`
		cases := map[string]struct {
			service           *fixture.Builder
			copies            int
			condition, reason string
		}{
			"endless": {t.llm("").Spec(`annotations: {a: "{{ range 1000000 }}{{ range 1000000 }}{{ end }}{{ end }}"}`), workers, "Ready", "CombineBaseError"},
			"doubling": {t.llm("").Spec(`annotations: {a: "{{ $s := .Name }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}"}`),
				workers, "Ready", "CombineBaseError"},
			"exponent":         {t.llm("").Spec("template: {containers: [{name: main, %s}]}", hugeCPU), workers, "Ready", "InvalidSpec"},
			"classic-exponent": {t.classic("").Spec("predictor: {initContainers: [{name: first, image: first, %s}]}", hugeCPU), workers, "Ready", "InvalidSpec"},
			"aliases": {t.llm("").Spec("router: {scheduler: {template: {containers: [{name: main, args: [--config-text, %q]}]}}}", aliases()),
				workers, "SchedulerWorkloadReady", ""},
			// One is enough of these, which could stop a cache or exhaust its memory.
			"long-aliases": {t.llm("").Spec("router: {scheduler: {template: {containers: [{name: main, args: [--config-text, %q]}]}}}", longAliases()),
				1, "SchedulerWorkloadReady", "InvalidSchedulerConfig"},
			"oversized":         {t.llm("").Spec("template: {containers: [{name: main, args: [%s]}]}", strings.Repeat("a,", llm.MaxValues)), 1, "Ready", "InvalidSpec"},
			"malformed":         {t.llm("").Spec("template: {containers: [{name: main, ports: 8000}]}"), 1, "Ready", "InvalidSpec"},
			"classic-malformed": {t.classic("").Spec("predictor: {initContainers: [{name: first, ports: 8000}]}"), 1, "Ready", "InvalidSpec"},
		}
		created := map[string][]*unstructured.Unstructured{}
		for name, c := range cases {
			for i := range c.copies {
				created[name] = append(created[name], t.create(c.service.Merge("metadata: {name: %s-%d}", name, i)))
			}
		}

		chat, iris := neighbour.create(neighbour.llm("chat").Route().Scheduler()), neighbour.create(neighbour.classic("iris"))
		bringUp(env, chat)
		env.MarkAvailable(fixture.Deployment.Named(neighbour.ns, "iris-predictor"))
		env.AwaitCondition(iris, "Ready", "True", "")

		for name, c := range cases {
			for _, service := range created[name] {
				env.AwaitCondition(service, c.condition, "False", c.reason)
			}
		}
		testenv.AwaitIdle(controllers...)
		for _, p := range controllers {
			peak, limit := p.PeakMemory()
			Expect(peak).To(BeNumerically("<", limit))
		}
	})

	It("before the backlog of a tenant with many services", func() {
		const many = 64
		for i := range many {
			t.create(t.llm(fmt.Sprint("many-", i)).BaseRefs("late"))
		}
		testenv.AwaitIdle(controllers...)
		deployments := func() []unstructured.Unstructured { return env.List(fixture.Deployment, t.ns) }

		// The config that they all wait for wakes them at once.
		env.Create(fixture.LLMConfig(t.ns, "late").Obj())
		Eventually(deployments).WithPolling(time.Millisecond).ShouldNot(BeEmpty())
		neighbour.create(neighbour.llm("chat"))
		theirs := fixture.Deployment.Named(neighbour.ns, "chat-kserve")
		env.Await(theirs)

		Eventually(deployments).WithPolling(time.Second / 2).Should(HaveLen(many))
		overtaken := 0
		for _, d := range deployments() {
			order, err := resourceversion.CompareResourceVersion(d.GetResourceVersion(), theirs.GetResourceVersion())
			Expect(err).NotTo(HaveOccurred())
			if order > 0 {
				overtaken++
			}
		}
		AddReportEntry("Deployments overtaken", overtaken, ReportEntryVisibilityFailureOrVerbose)
		// In order of arrival, it could overtake only those that the other workers had in hand.
		Expect(overtaken).To(BeNumerically(">", 2*workers))
	})
})
