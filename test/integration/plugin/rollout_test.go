package plugin_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/plugin"
	"github.com/quartet-serving/quartet/test/testenv"
)

// awaitTemplate waits until a Deployment's template holds some text.
func awaitTemplate(deployment *unstructured.Unstructured, text string) {
	GinkgoHelper()
	Eventually(func() string {
		return testenv.Await[appsv1.Deployment](env, ns, deployment.GetName()).Spec.Template.String()
	}).Should(ContainSubstring(text))
}

func edit(service *unstructured.Unstructured, to *fixture.Builder) {
	GinkgoHelper()
	env.Update(service, func() { service.Object["spec"] = to.Obj().Object["spec"] })
}

func released(services ...*unstructured.Unstructured) (found []string) {
	GinkgoHelper()
	for _, service := range services {
		if env.Get(service); service.GetAnnotations()[names.RolloutAnnotation] != "" {
			found = append(found, service.GetName())
		}
	}
	return found
}

var _ = Describe("rollout", func() {
	It("waits for an edit, lists it, and undoes only what shapes the pods", func() {
		service, d := llm.serve(llm.service("chat").Annotation("argocd.argoproj.io/tracking-id", "models:x")), llm.deployment("chat")
		Expect(quartet.Run(1, "rollout", "undo", "chat").Err).To(ContainSubstring("no earlier revision"))

		edit(service, llm.with("chat", "--second").Replicas(3))
		session := quartet.Start("rollout", "status", "chat")
		awaitTemplate(d, "--second")
		Eventually(session).Should(gbytes.Say("RollingOut, 1/3 replicas ready"))
		Expect(quartet.Run(1, "rollout", "status", "chat", "--timeout=1s").Err).To(ContainSubstring("has not rolled out: gave up after 1s"))
		env.MarkAvailable(d)
		Expect(plugin.Await(session, 0).Out).To(HaveSuffix("✔ llmisvc/chat has rolled out: 3/3 replicas ready\n"))
		Eventually(func() string { return quartet.Run(0, "rollout", "history", "chat").Out }).
			Should(MatchRegexp(`^REVISION +OUTCOME +AGE +CHANGED\n1 +RolledOut +\w+ +-\n2 +RolledOut +\w+ +template.containers\[main\].args\n$`))

		Expect(quartet.Run(1, "rollout", "undo", "chat", "--to-revision=7").Err).To(ContainSubstring("it keeps 1 to 2"))
		Expect(quartet.Run(1, "rollout", "undo", "chat", "--to-revision=2").Err).To(ContainSubstring("already that of revision 2"))
		Expect(quartet.Run(0, "rollout", "undo", "chat", "--dry-run").Out).To(MatchRegexp(`\n- +- --second\n\+ +- --first\n`))
		Expect(quartet.Run(0, "rollout", "undo", "chat").Err).To(HavePrefix("warning: Argo CD (Application models) manages llmisvc/chat"))
		env.Get(service)
		Expect(service.GetGeneration()).To(BeEquivalentTo(3))
		Expect(service.Object["spec"]).To(Equal(llm.service("chat").Replicas(3).Obj().Object["spec"]))
	})

	It("undoes the latest edit, whether that was of the model, of the scheduler or of both", func() {
		picker := fixture.Deployment.Named(ns, "chat-kserve-router-scheduler")
		spec := func(model, scheduler string) *fixture.Builder {
			return llm.with("chat", model).Spec("router: {scheduler: {labels: {edit: %s}}}", scheduler)
		}
		service := spec("--first", "picker-one").Obj()
		env.Create(service)
		rollOut := func(model, scheduler string) {
			GinkgoHelper()
			env.Get(service)
			Expect(service.Object["spec"]).To(Equal(spec(model, scheduler).Obj().Object["spec"]))
			awaitTemplate(llm.deployment("chat"), model)
			awaitTemplate(picker, scheduler)
			env.MarkAvailable(llm.deployment("chat"), picker)
			env.AwaitCondition(service, "RolledOut", "True", "")
		}
		rollOut("--first", "picker-one")
		edit(service, spec("--second", "picker-one"))
		rollOut("--second", "picker-one")
		Expect(quartet.Run(0, "rollout", "history", "chat").Out).NotTo(ContainSubstring("SCHEDULER"))

		edit(service, spec("--second", "picker-two"))
		rollOut("--second", "picker-two")
		Expect(quartet.Run(0, "rollout", "history", "chat").Out).To(MatchRegexp(`\nSCHEDULER REVISION .*\n1 .*\n2 +RolledOut .* router.scheduler.labels.edit\n$`))
		Expect(quartet.Run(0, "rollout", "undo", "chat").Out).To(ContainSubstring("the pods of scheduler revision 1 again"))
		rollOut("--second", "picker-one")

		edit(service, spec("--third", "picker-three"))
		rollOut("--third", "picker-three")
		Expect(quartet.Run(0, "rollout", "undo", "chat").Out).To(ContainSubstring("revision 2 and scheduler revision 3"))
		rollOut("--second", "picker-one")

		edit(service, spec("--fourth", "picker-one"))
		rollOut("--fourth", "picker-one")
		quartet.Run(0, "rollout", "undo", "chat")
		rollOut("--second", "picker-one")

		Expect(quartet.Run(1, "rollout", "undo", "chat", "--to-scheduler-revision=9").Err).To(ContainSubstring("has no scheduler revision 9; it keeps 1 to 5"))
		quartet.Run(0, "rollout", "undo", "chat", "--to-scheduler-revision=2")
		rollOut("--second", "picker-two")
	})

	It("warns before it goes back to a revision that never rolled out", func() {
		service := llm.serve(llm.service("chat"))
		for _, flag := range []string{"--first", "--second"} {
			edit(service, llm.service("chat").Spec("template: {containers: [{name: main, args: [%s]}]}", flag))
			env.AwaitCondition(service, "RolledOut", "False", "")
		}
		Expect(quartet.Run(0, "rollout", "undo", "chat", "--to-revision=2", "--dry-run").Err).To(ContainSubstring("revision 2 never finished rolling out"))
	})

	It("fails on an invalid edit, which undo takes back", func() {
		service := llm.serve(llm.service("chat"))
		edit(service, llm.service("chat").Spec("template: {hostNetwrk: true}"))
		Expect(quartet.Run(4, "rollout", "status", "chat").Out).To(ContainSubstring("✖ llmisvc/chat: InvalidSpec: spec.template.hostNetwrk"))
		Expect(quartet.Run(0, "status", "chat").Out).To(ContainSubstring("kubectl quartet rollout undo llmisvc/chat"))
		quartet.Run(0, "rollout", "undo", "chat")
		quartet.Run(0, "rollout", "status", "chat")
	})

	It("fails on a rollback, which release tries again", func() {
		service, d := llm.serve(llm.service("chat")), llm.deployment("chat")
		edit(service, llm.with("chat", "--bad").Spec("rolloutStrategy: {maxUnavailable: 1}"))
		session := quartet.Start("rollout", "status", "chat", "-o", "json")
		awaitTemplate(d, "--bad")
		env.MarkFailing(d, "", "")
		pod := llm.pod("chat", crashed("no such flag"))
		Expect(plugin.JSON[map[string]any](plugin.Await(session, 4))).To(And(
			HaveKeyWithValue("reason", "RolledBack"), HaveKeyWithValue("failed", true), HaveKeyWithValue("message", ContainSubstring("no such flag"))))
		Expect(quartet.Run(0, "rollout", "history", "chat").Out).To(MatchRegexp(`\n2 +RolledBack \(CrashLoop\) `))

		remove(pod)
		awaitTemplate(d, "--first")
		env.MarkAvailable(d)
		llm.pod("chat")
		Expect(quartet.Run(0, "logs", "chat").Err).To(MatchRegexp("^The pods that failed are gone. .*no such flag"))
		quartet.Run(0, "rollout", "release", "chat")
		awaitTemplate(d, "--bad")
	})

	It("releases what a selector matches, up to --max, and leaves alone those who opted out", func() {
		gold := func(s subject, name string) *fixture.Builder { return s.service(name).Label("tier", "gold") }
		all := []*unstructured.Unstructured{
			llm.serve(gold(llm, "a").Annotation(names.OptOutAnnotation, "true")), classic.serve(gold(classic, "b")), llm.serve(gold(llm, "c")), llm.serve(llm.service("d")),
		}
		Expect(quartet.Run(0, "rollout", "release", "d").Out).To(ContainSubstring("nothing is held"))
		hold(all...)
		Expect(quartet.Run(0, "rollout", "release", "--all", "--dry-run").Out).To(ContainSubstring("llmisvc/d in " + ns + " would be released"))
		Expect(released(all...)).To(BeEmpty())

		Expect(quartet.Run(0, "rollout", "release", "-l", "tier=gold", "--max=1").Out).To(And(ContainSubstring("llmisvc/a in "+ns+" is skipped"), ContainSubstring("Released 1 of 2")))
		Expect(released(all...)).To(ConsistOf("b"))
		awaitTemplate(classic.deployment("b"), "AWS_ACCESS_KEY_ID")
	})

	It("looks at each service again when its turn comes", func() {
		all := []*unstructured.Unstructured{llm.serve(llm.service("a")), llm.serve(llm.service("b")), llm.serve(llm.service("c"))}
		hold(all...)
		session := quartet.Start("rollout", "release", "--all", "--until-done")
		awaitTemplate(llm.deployment("a"), "AWS_ACCESS_KEY_ID")
		env.Annotate(all[1], names.OptOutAnnotation, "true")
		env.Delete(all[2])

		env.MarkAvailable(llm.deployment("a"))
		Expect(plugin.Await(session, 0).Out).To(And(ContainSubstring("llmisvc/b in "+ns+" is skipped"), ContainSubstring("is skipped: it has been deleted")))
		Expect(released(all[:2]...)).To(ConsistOf("a"))
	})

	It("releases the next once the last has rolled out, and none after a failure", func() {
		all := []*unstructured.Unstructured{llm.serve(llm.service("a")), llm.serve(llm.service("b")), llm.serve(llm.service("c"))}
		hold(all...)
		session := quartet.Start("rollout", "release", "--all", "--until-done")
		awaitTemplate(llm.deployment("a"), "AWS_ACCESS_KEY_ID")
		Eventually(session).Should(gbytes.Say("llmisvc/a: RollingOut"))
		Expect(released(all...)).To(ConsistOf("a"))

		env.MarkAvailable(llm.deployment("a"))
		awaitTemplate(llm.deployment("b"), "AWS_ACCESS_KEY_ID")
		env.MarkFailing(llm.deployment("b"), "ProgressDeadlineExceeded", "too slow")
		Expect(plugin.Await(session, 4).Out).To(And(ContainSubstring("llmisvc/a in "+ns+" has rolled out"), HaveSuffix("Released 2 of 3; the rest are still held.\n")))
		Expect(released(all...)).To(ConsistOf("a", "b"))
	})
})
