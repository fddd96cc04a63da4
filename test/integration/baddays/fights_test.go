package baddays_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func appendToleration(obj *unstructured.Unstructured) testenv.Admission {
	const toleration = `{"key": "spot", "operator": "Exists"}`
	if len(testenv.As[appsv1.Deployment](obj).Spec.Template.Spec.Tolerations) == 0 {
		return testenv.Admission{Patch: `[{"op": "add", "path": "/spec/template/spec/tolerations", "value": [` + toleration + `]}]`}
	}
	return testenv.Admission{Patch: `[{"op": "add", "path": "/spec/template/spec/tolerations/-", "value": ` + toleration + `}]`}
}

func haveSurge(pods int) OmegaMatcher {
	return HaveField("Spec.Strategy.RollingUpdate.MaxSurge.IntVal", BeEquivalentTo(pods))
}

var _ = Describe("Nobody is fought", badDay, func() {
	for _, k := range kinds {
		Context("over "+k.name, func() {
			It("when a webhook appends a toleration to each write, and only an edit of the pods restarts them", func() {
				env.AddWebhook(ns, []string{"deployments"}, appendToleration)
				service := create(k.service("m").Spec(k.replicas, 1))
				contested := func() {
					GinkgoHelper()
					env.AwaitCondition(service, "FieldsContested", "True", "ChangedByOthers", "spec.template.spec.tolerations of Deployment m"+k.suffix)
				}
				contested()
				k.makeReady(service)
				Expect(writesDuring((*k.process).Restart)).To(BeEmpty())
				d := k.deployment("m")
				before := d.Spec.Template.DeepCopy()
				Expect(before.Spec.Tolerations).To(HaveLen(1))
				expectSamePods := func(change OmegaMatcher) {
					GinkgoHelper()
					Eventually(env.Object(d)).Should(change)
					k.makeReady(service)
					Expect(&k.deployment("m").Spec.Template).To(Equal(before))
				}

				env.Patch(service, "spec: {"+k.replicas+"}", 3)
				expectSamePods(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))
				env.Patch(service, "spec: {"+k.surge+"}", 2)
				expectSamePods(haveSurge(2))
				env.Annotate(service, names.RolloutAnnotation, "nothing-is-held")
				expectSamePods(HaveField("Annotations", HaveKeyWithValue(pin.RecordAnnotation, ContainSubstring("nothing-is-held"))))

				By("losing its owner, in a write to which the webhook appends too")
				(*k.process).Stop()
				env.Patch(d, "metadata: {ownerReferences: null}")
				before = k.deployment("m").Spec.Template.DeepCopy()
				Expect(before.Spec.Tolerations).To(HaveLen(2))
				(*k.process).Start()
				expectSamePods(HaveField("OwnerReferences", HaveLen(1)))
				env.Patch(service, "spec: {"+k.surge+"}", 3)
				expectSamePods(haveSurge(3))

				env.Patch(service, "spec: {%s: {priorityClassName: high}}", k.podField)
				Eventually(env.Object(d)).Should(HaveField("Spec.Template.Spec", And(HaveField("PriorityClassName", "high"), HaveField("Tolerations", HaveLen(1)))))
				k.makeReady(service)

				By("reverting an edit, which returns to the very template that ran")
				before = k.deployment("m").Spec.Template.DeepCopy()
				env.Patch(d, "spec: {template: {spec: {hostname: edited}}}")
				expectSamePods(HaveField("Spec.Template.Spec.Hostname", ""))
				contested()
				Expect(writesDuring((*k.process).Restart)).To(BeEmpty())
			})

			It("when a webhook stamps each write with a new value, so that other changes wait for an edit of the pods", func() {
				calls := 0
				env.AddWebhook(ns, []string{"deployments"}, func(*unstructured.Unstructured) testenv.Admission {
					calls++
					return testenv.Admission{Patch: fmt.Sprintf(`[{"op": "add", "path": "/spec/template/metadata/labels/stamp", "value": "%d"}]`, calls)}
				})
				service := create(k.service("m").Spec(k.replicas, 1))
				env.AwaitCondition(service, "FieldsContested", "True", "", "labels[stamp]")
				k.makeReady(service)
				Expect(writesDuring((*k.process).Restart)).To(BeEmpty())
				d := k.deployment("m")
				before := d.Spec.Template.DeepCopy()

				env.Patch(service, "spec: {"+k.surge+"}", 2)
				env.Patch(service, "spec: {"+k.replicas+"}", 3)
				Eventually(env.Object(d)).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))))
				k.makeReady(service)
				Expect(&k.deployment("m").Spec.Template).To(Equal(before))
				env.AwaitCondition(service, "FieldsContested", "True", "", "would restart", "maxSurge")
				Expect(writesDuring(func() { Consistently(env.Object(d)).ShouldNot(haveSurge(2)) })).To(BeEmpty())

				env.Patch(service, "spec: {%s: {priorityClassName: high}}", k.podField)
				Eventually(env.Object(d)).Should(And(HaveField("Spec.Template.Spec.PriorityClassName", "high"), haveSurge(2)))
				k.makeReady(service)
				Expect(env.AwaitCondition(service, "FieldsContested", "True", "").Message).NotTo(ContainSubstring("would restart"))
				Expect(events("EditReverted")()).To(BeEmpty())

				By("taking in the rollout annotation at once, or it would release some later update")
				env.Annotate(service, names.RolloutAnnotation, "nothing-is-held")
				Eventually(env.Object(d)).Should(HaveField("Annotations", HaveKeyWithValue(pin.RecordAnnotation, ContainSubstring("nothing-is-held"))))
				k.makeReady(service)

				By("changing the strategy during a rollout, which may need that to go on")
				env.UpdateStatus(d, func() { d.Status.Replicas++ })
				settle()
				env.Patch(service, "spec: {"+k.surge+"}", 3)
				Eventually(env.Object(d)).Should(haveSurge(3))
			})

			It("when someone runs kubectl rollout undo, who is told why it had no effect", func() {
				service := k.serve(k.service("m"))
				earlier := k.deployment("m")
				env.Patch(service, "spec: {%s: {priorityClassName: high}}", k.podField)
				d := k.deployment("m")
				Eventually(env.Object(d)).Should(HaveField("Spec.Template.Spec.PriorityClassName", "high"))
				k.makeReady(service)
				(*k.process).AwaitIdle()
				Expect(events("EditReverted")()).To(BeEmpty())

				// The command takes both from the earlier ReplicaSet.
				env.Update(d, func() { d.Spec.Template, d.Annotations = earlier.Spec.Template, earlier.Annotations })
				Eventually(events("EditReverted")).Should(ContainElement(ContainSubstring("priorityClassName")))
				Expect(k.deployment("m").Spec.Template.Spec.PriorityClassName).To(Equal("high"))
			})

			It("when another operator puts its template label back, and edits still apply", func() {
				service := k.serve(k.service("m"))
				d := k.deployment("m")
				label := func() { env.Patch(d, "spec: {template: {metadata: {labels: {mesh: joined}}}}") }
				for range 3 {
					label()
					Eventually(env.Object(d)).ShouldNot(HaveField("Spec.Template.Labels", HaveKey("mesh")))
				}
				Eventually(events("EditReverted")).Should(ContainElement(And(ContainSubstring("labels[mesh]"), ContainSubstring("InferenceService m instead"))))
				label()
				env.AwaitCondition(service, "FieldsContested", "True", "", "spec.template.metadata.labels[mesh] of Deployment "+d.Name)
				Expect(writesDuring((*k.process).Restart)).To(BeEmpty())

				env.Patch(d, "spec: {template: {spec: {hostname: edited}}}")
				Eventually(env.Object(d)).Should(HaveField("Spec.Template.Spec.Hostname", ""))
				env.Patch(service, "spec: {%s: {priorityClassName: high}}", k.podField)
				Eventually(env.Object(d)).Should(HaveField("Spec.Template.Spec.PriorityClassName", "high"))
				Expect(d.Spec.Template.Labels).To(HaveKey("mesh"))
				k.makeReady(service)

				env.Patch(d, "spec: {template: {metadata: {labels: {mesh: null}}}}")
				expectNo(service, "FieldsContested")
			})
		})
	}

	It("over a LeaderWorkerSet that a webhook stamps, which is scaled without a new stamp", func() {
		calls := 0
		env.AddWebhook(ns, []string{"leaderworkersets"}, func(*unstructured.Unstructured) testenv.Admission {
			calls++
			return testenv.Admission{Patch: fmt.Sprintf(`[{"op": "add", "path": "/spec/leaderWorkerTemplate/workerTemplate/metadata/labels/stamp", "value": "%d"}]`, calls)}
		})
		service := create(llm.service("m").Spec("{replicas: 1, parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}}"))
		env.AwaitCondition(service, "FieldsContested", "True", "", "labels[stamp]")
		settle()
		set := testenv.Await[lwsv1.LeaderWorkerSet](env, ns, "m-kserve-mn")
		before := set.Spec.LeaderWorkerTemplate.DeepCopy()

		env.Patch(service, "spec: {replicas: 2}")
		Eventually(env.Object(set)).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))))
		settle()
		env.Get(set)
		Expect(&set.Spec.LeaderWorkerTemplate).To(Equal(before))
	})

	It("over a LeaderWorkerSet that a webhook appends to, whose strategy changes without a restart", func() {
		env.AddWebhook(ns, []string{"leaderworkersets"}, func(*unstructured.Unstructured) testenv.Admission {
			return testenv.Admission{Patch: `[{"op": "add", "path": "/spec/leaderWorkerTemplate/workerTemplate/spec/tolerations/0", "value": {"key": "spot", "operator": "Exists"}}]`}
		})
		service := create(llm.service("m").Spec("{parallelism: {data: 2, dataLocal: 1}, worker: {tolerations: [{key: own, operator: Exists}], containers: [{name: main}]}}"))
		env.AwaitCondition(service, "FieldsContested", "True", "", "tolerations")
		settle()
		set := testenv.Await[lwsv1.LeaderWorkerSet](env, ns, "m-kserve-mn")
		before := set.Spec.LeaderWorkerTemplate.DeepCopy()

		env.Patch(service, "spec: {"+llm.surge+"}", 1)
		Eventually(env.Object(set)).Should(HaveField("Spec.RolloutStrategy.RollingUpdateConfiguration.MaxSurge.IntVal", BeEquivalentTo(1)))
		settle()
		env.Get(set)
		Expect(&set.Spec.LeaderWorkerTemplate).To(Equal(before))
	})

	It("over a route, which the router names", func() {
		chat := llm.serve(llm.service("chat").Route())
		route := fixture.HTTPRoute.Named(ns, "chat-kserve-route")
		for range 4 {
			settle()
			env.Patch(route, "spec: {hostnames: [theirs.example.com]}")
		}
		env.AwaitCondition(chat, "RouterFieldsContested", "True", "", "spec.hostnames of HTTPRoute chat-kserve-route")
	})

	It("over an immutable field that a webhook sets", func() {
		env.AddWebhook(ns, []string{"services"}, func(obj *unstructured.Unstructured) testenv.Admission {
			if obj.GetResourceVersion() != "" {
				return testenv.Admission{}
			}
			return testenv.Admission{Patch: `[{"op": "add", "path": "/spec/clusterIP", "value": "None"}]`}
		})
		chat := create(llm.service("chat"))
		env.AwaitCondition(chat, "FieldsContested", "True", "", "spec.clusterIP of Service")
		Expect(writesDuring(workload.Restart)).To(BeEmpty())
		Expect(testenv.Await[corev1.Service](env, ns, "chat-kserve-workload-svc").Spec.ClusterIP).To(Equal("None"))
	})

	It("over a child that is deleted each time", func() {
		iris := classic.serve(classic.service("iris"))
		for range 10 {
			env.Delete(testenv.Await[corev1.Service](env, ns, "iris-predictor"))
		}
		env.AwaitCondition(iris, "Ready", "False", "ChildRejected", "something else deletes Service iris-predictor")
	})
})
