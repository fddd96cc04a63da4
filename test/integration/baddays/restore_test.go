package baddays_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("A restored service", badDay, func() {
	var (
		chat, iris *unstructured.Unstructured
		backup     testenv.Backup
	)
	BeforeEach(func() {
		chat, iris = llm.serve(llm.service("chat").Route().Scheduler()), classic.serve(classic.service("iris"))
		settle()
		backup = env.Backup(ns)
	})

	expectOwned := func(children []*unstructured.Unstructured) {
		GinkgoHelper()
		env.Get(chat)
		env.Get(iris)
		for _, saved := range children {
			live := saved.DeepCopy()
			Eventually(env.Object(live)).Should(HaveField("GetOwnerReferences()", ConsistOf(HaveField("UID", BeElementOf(chat.GetUID(), iris.GetUID())))))
		}
	}
	expectTakenBack := func(children []*unstructured.Unstructured) {
		GinkgoHelper()
		expectOwned(children)
		settle()
		for _, saved := range children {
			live := saved.DeepCopy()
			env.Get(live)
			got, want := testenv.Restorable(live).Object, testenv.Restorable(saved).Object
			Expect([]any{got["spec"], got["data"]}).To(Equal([]any{want["spec"], want["data"]}), "%s %s", saved.GetKind(), saved.GetName())
		}
		llm.makeReady(chat)
		classic.makeReady(iris)
	}
	loseAll := func() {
		GinkgoHelper()
		env.Lose(backup.Services...)
		settle()
		env.Lose(backup.Children...)
	}

	It("takes back its children unchanged, though a new render would differ", func() {
		env.SetConfig("storageInitializer", `{"image": "example.com/initializer:next"}`)
		env.AwaitCondition(iris, "UpdatePending", "True", "")
		loseAll()
		env.Restore(backup.Children...)
		Expect(writesDuring(func() { env.Restore(backup.Services...) }).Where(func(r testenv.Request) bool {
			return r.Verb == "delete" || (r.Verb == "create" && r.Resource != "events")
		})).To(BeEmpty())
		expectTakenBack(backup.Children)
		env.AwaitCondition(chat, "UpdatePending", "True", "", "initializer:next")
		env.AwaitCondition(iris, "UpdatePending", "True", "", "initializer:next")
		Eventually(events("Adopted")).Should(ContainElement(ContainSubstring("Deployment iris-predictor")))
		Expect(writesDuring(restart)).To(BeEmpty())
	})

	It("takes back children that name its earlier self, or lose their owner later", func() {
		env.Lose(backup.Services...)
		env.Restore(backup.Services...)
		expectTakenBack(backup.Children)

		before := specs()
		for _, child := range backup.Children {
			env.Patch(child.DeepCopy(), "metadata: {ownerReferences: null}")
		}
		Eventually(specs).Should(Equal(before))
	})

	It("prunes its orphans if it is stopped, also those that return after it, but no copy of them", func() {
		loseAll()
		for _, service := range backup.Services {
			service.SetAnnotations(map[string]string{fixture.StopAnnotation: "true"})
		}
		env.Restore(backup.Services...)
		env.AwaitCondition(chat, "Ready", "False", "Stopped")
		env.AwaitCondition(iris, "Ready", "False", "Stopped")
		var copies []*unstructured.Unstructured
		for _, child := range backup.Children {
			copies = append(copies, child.DeepCopy())
			copies[len(copies)-1].SetName(child.GetName() + "-copy")
		}
		env.Restore(append(copies, backup.Children...)...)
		for _, child := range backup.Children {
			env.AwaitGone(child)
		}
		settle()
		for _, obj := range copies {
			Expect(env.Object(obj)()).To(HaveField("GetOwnerReferences()", BeEmpty()))
		}
	})

	It("takes back its revisions although it is stopped", func() {
		env.Patch(chat, "spec: {%s: {nodeSelector: {a: b}}}", llm.podField)
		env.Patch(iris, "spec: {%s: {nodeSelector: {a: b}}}", classic.podField)
		settle()
		env.StopService(chat)
		env.StopService(iris)
		settle()
		backup = env.Backup(ns)
		Expect(backup.Children).To(HaveLen(4))
		loseAll()
		env.Restore(backup.Children...)
		env.Restore(backup.Services...)
		expectOwned(backup.Children)
		env.AwaitCondition(chat, "Ready", "False", "Stopped")
		env.AwaitCondition(iris, "Ready", "False", "Stopped")
	})

	It("does not take back what an orphaning deletion releases, even if its cache shows no deletion", func(ctx SpecContext) {
		// The controller's watch of services breaks, while that of Deployments goes on.
		mend := isvc.FailRequests(http.StatusInternalServerError, func(r testenv.Request) bool {
			return r.Resource == "inferenceservices" && (r.Verb == "watch" || (r.Verb == "list" && r.Namespace == ""))
		})
		isvc.CutOff()
		isvc.Reconnect()
		Expect(env.Client.Delete(ctx, iris, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		isvc.ResetRequests()
		d := classic.deployment("iris")
		env.Patch(d, "metadata: {ownerReferences: null}")
		Eventually(func() testenv.Requests { return isvc.Requests().In(ns).For("inferenceservices") }).Should(ContainElement(HaveField("Verb", "list")))
		Consistently(env.Object(d)).Should(HaveField("OwnerReferences", BeEmpty()))
		mend()
		isvc.Restart()
	})
})

var _ = Describe("An orphan of another service whose names collide", func() {
	It("is left alone, and goes back to its own", func() {
		first := create(classic.service("a").Spec("predictor: {name: b}"))
		d := classic.deployment("a-b")
		settle()
		env.Lose(first)
		env.Patch(d, "metadata: {ownerReferences: null}")

		second := create(classic.service("a-b"))
		env.AwaitCondition(second, "Ready", "False", "NameConflict", "a-b-predictor")
		env.StopService(second)
		env.AwaitCondition(second, "Ready", "False", "Stopped")
		Expect(env.Object(d)()).To(HaveField("OwnerReferences", BeEmpty()))

		env.Restore(first)
		Eventually(env.Object(d)).Should(HaveField("OwnerReferences", ConsistOf(HaveField("Name", "a"))))
	})
})
