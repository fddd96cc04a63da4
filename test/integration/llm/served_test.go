package llm_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func routes(model string) OmegaMatcher {
	return WithTransform(yaml.Marshal, ContainSubstring("/models/"+model+"\n"))
}

var _ = Describe("A new model name", func() {
	It("gets no route while the config that brings it is held, nor until its pods are ready", func() {
		config := heldConfig().Spec("model: {name: old, lora: {adapters: [{name: sql, uri: hf://a/b}]}}").Obj()
		service := fixture.LLMService(ns, "chat").Route().BaseRefs("base").Obj()
		env.Create(config, service)
		bringUp(service)
		settle()
		generation := func() int64 { return testenv.Await[gatewayv1.HTTPRoute](env, ns, route().GetName()).Generation }
		before := generation()

		env.Patch(config, "spec: {model: {name: new, lora: null}}")
		env.AwaitCondition(service, "UpdatePending", "True", "")
		env.Patch(service, "spec: {replicas: 2}")
		settle()
		env.AwaitCondition(service, "Ready", "True", "")
		env.Annotate(service, names.RolloutAnnotation, "1")
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		testenv.AwaitIdle(workload, router)
		Expect(generation()).To(Equal(before))

		settle()
		Expect(env.Object(route())()).To(And(routes("new"), Not(routes("old")), Not(routes("sql"))))
	})

	It("of an adapter is in the first route after a stop, even if router-controller sees the resume first", func() {
		service := fixture.LLMService(ns, "chat").Route().Obj()
		env.Create(service)
		bringUp(service)
		env.StopService(service)
		env.AwaitCondition(service, "WorkloadsReady", "False", "Stopped")
		env.AwaitGone(route())
		workload.Stop()
		DeferCleanup(workload.Start)

		env.Patch(service, "spec: {model: {lora: {adapters: [{name: sql, uri: hf://a/b}]}}}")
		env.ResumeService(service)
		Expect(testenv.Await[gatewayv1.HTTPRoute](env, ns, route().GetName())).To(routes("sql"))
	})

	It("keeps Ready at the old generation until the gateway has accepted it", func() {
		service := fixture.LLMService(ns, "chat").Route().Obj()
		env.Create(service)
		bringUp(service)
		env.Patch(service, "spec: {model: {name: new}}")
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		settle()
		Expect(env.Object(route())()).To(routes("new"))
		env.Get(service)
		Expect(testenv.Condition(service, "Ready")).To(And(HaveField("Status", BeEquivalentTo("True")), HaveField("ObservedGeneration", int64(1))))

		env.Accept(route())
		env.AwaitCondition(service, "Ready", "True", "")
	})
})

var _ = Describe("Turning TLS on", func() {
	scheme := func() string {
		return testenv.Await[corev1.Service](env, ns, "chat-kserve-workload-svc").Spec.Ports[0].Name
	}
	probeOf := func(name string) corev1.URIScheme {
		return testenv.Await[appsv1.Deployment](env, ns, name).Spec.Template.Spec.Containers[0].ReadinessProbe.HTTPGet.Scheme
	}

	It("takes both sides along with an edit of one, and the Service follows their pods, also back", func() {
		service := fixture.LLMService(ns, "chat").Spec("{prefill: {rolloutStrategy: {maxUnavailable: 1}}}").Obj()
		env.Create(service)
		prefill := fixture.Deployment.Named(ns, prefillName)
		env.MarkAvailable(deployment(), prefill)
		env.AwaitCondition(service, "RolledOut", "True", "")
		env.SetConfig("ingress", `{"enableLLMInferenceServiceTLS": true}`)
		env.AwaitCondition(service, "UpdatePending", "True", "UpdateHeld")

		env.Patch(service, newArgument)
		env.AwaitCondition(service, "RolledOut", "False", "RollingOut")
		Expect([]corev1.URIScheme{probeOf("chat-kserve"), probeOf(prefillName)}).To(HaveEach(corev1.URISchemeHTTPS))
		Expect(scheme()).To(Equal("http"))
		env.MarkAvailable(deployment())
		Eventually(scheme).Should(Equal("https"))

		By("rolling back when the prefill pods fail")
		env.MarkFailing(prefill, "", "")
		env.CreatePod(prefill, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
		}}})
		env.AwaitCondition(service, "RolledOut", "False", "RolledBack")
		Expect(probeOf("chat-kserve")).To(Equal(corev1.URISchemeHTTP))
		Expect(scheme()).To(Equal("http"))
	})
})
