package baddays_test

import (
	"net/http"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("Ready stays at the generation that rolled out", badDay, func() {
	const edit = "spec: {%s: {nodeSelector: {a: b}}}"
	// expectHeld has an old pod serve beside a new one that is not ready.
	expectHeld := func(k kind, service *unstructured.Unstructured) {
		GinkgoHelper()
		d := k.deployment(service.GetName())
		Expect(d.Spec.Template.Spec.NodeSelector).To(HaveKey("a"))
		env.UpdateStatus(d, func() {
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: 2, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1, UnavailableReplicas: 1}
		})
		Eventually(func() metav1.Condition {
			settle()
			env.Get(service)
			return testenv.Condition(service, "Ready")
		}).Should(HaveField("Status", metav1.ConditionTrue))
		Expect(testenv.Condition(service, "Ready").ObservedGeneration).To(BeEquivalentTo(1))
	}

	loseConfigMap := func() (restore func()) {
		configMap := fixture.ConfigMap.Named(testenv.SystemNamespace, "inferenceservice-config")
		env.Get(configMap)
		env.Lose(configMap)
		restore = sync.OnceFunc(func() { env.Restore(configMap) })
		DeferCleanup(restore)
		return restore
	}

	It("if old pods return while the ConfigMap is missing", func() {
		chat := llm.serve(llm.service("chat"))
		env.Patch(chat, edit, llm.podField)
		settle()
		env.MarkFailing(llm.deployment("chat"), "", "")
		env.AwaitCondition(chat, "Ready", "False", "")
		loseConfigMap()
		env.AwaitCondition(chat, "ConfigMapInvalid", "True", "")
		expectHeld(llm, chat)
	})

	It("if an edit was rejected, and then waited for the ConfigMap", func(ctx SpecContext) {
		iris, calls := classic.serve(classic.service("iris")), 0
		admit := env.AddWebhook(ns, []string{"deployments"}, func(*unstructured.Unstructured) testenv.Admission {
			// The first is a dry run, which must pass for the edit to get a revision.
			if calls++; calls == 1 {
				return testenv.Admission{}
			}
			return testenv.Admission{Deny: http.StatusForbidden, Message: "not today"}
		})
		env.Patch(iris, edit, classic.podField)
		env.AwaitCondition(iris, "Ready", "False", "ChildRejected")
		restore := loseConfigMap()
		env.AwaitCondition(iris, "Ready", "False", "InvalidConfigMap")
		admit()
		restore()
		env.AwaitCondition(iris, "RolledOut", "False", "RollingOut")
		expectHeld(classic, iris)
		rolledOut := HaveField("Outcome", history.RolledOut)
		Expect(history.Model.List(ctx, env.Client, iris)).To(HaveExactElements(rolledOut, Not(rolledOut), Not(rolledOut), Not(rolledOut)))
	})

	It("if a restored service reaches the generation of a restored revision", func() {
		chat := llm.serve(llm.service("chat"))
		env.Patch(chat, "spec: {template: {nodeSelector: {c: d}}}")
		settle()
		llm.makeReady(chat)
		backup := env.Backup(ns)
		env.Lose(backup.Services...)
		stop()
		env.Restore(backup.Services...)
		env.Patch(chat, edit, llm.podField)
		start()
		env.AwaitCondition(chat, "RolledOut", "False", "RollingOut")
		expectHeld(llm, chat)
	})
})
