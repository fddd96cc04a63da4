package router

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// may asks the API server about an account in the service's namespace.
func (s *scheduled) may(account string, what authorizationv1.ResourceAttributes) bool {
	GinkgoHelper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: "system:serviceaccount:" + s.ns + ":" + account, ResourceAttributes: &what,
	}}
	Expect(env.Client.Create(context.Background(), review)).To(Succeed())
	return review.Status.Allowed
}

var _ = Describe("A scheduler's account", Label("scheduler"), func() {
	type action = authorizationv1.ResourceAttributes
	reviewTokens := action{Verb: "create", Group: "authentication.k8s.io", Resource: "tokenreviews"}
	var s *scheduled
	BeforeEach(func() { s = newScheduled(env.Namespace()) })

	// delegation begins a binding of system:auth-delegator to an account.
	delegation := func(name, namespace, account string) *fixture.Builder {
		return fixture.New(fixture.ClusterRoleBinding, "", name).Merge(`
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, namespace: %s, name: %s}]`, namespace, account)
	}

	It("may read its pool, review tokens and renew its own Lease, and touch no other Lease", func() {
		s.serve("{replicas: 2}")
		lease := func(verb, name string) action {
			return action{Verb: verb, Group: "coordination.k8s.io", Resource: "leases", Namespace: s.ns, Name: name}
		}
		for _, allowed := range []action{
			reviewTokens, lease("update", s.lease().GetName()), {Verb: "watch", Resource: "pods", Namespace: s.ns},
			{Verb: "watch", Group: "inference.networking.k8s.io", Resource: "inferencepools", Namespace: s.ns},
		} {
			Eventually(s.may).WithArguments("chat-epp-sa", allowed).Should(BeTrue(), "%v", allowed)
		}
		for _, refused := range []action{lease("update", "another"), lease("create", ""), lease("delete", s.lease().GetName())} {
			Expect(s.may("chat-epp-sa", refused)).To(BeFalse(), "%v", refused)
		}
	})

	It("follows the Secrets and annotations of the model's", func() {
		models := fixture.New(fixture.ServiceAccount, s.ns, "model").Annotation("eks.amazonaws.com/role-arn", "reader").Obj()
		env.Create(models)
		s.create("{}", "template: {serviceAccountName: model}")
		generated := testenv.Await[corev1.ServiceAccount](env, s.ns, "chat-epp-sa")
		Expect(generated.Annotations).To(HaveKeyWithValue("eks.amazonaws.com/role-arn", "reader"))

		env.Patch(models, "imagePullSecrets: [{name: registry}]")
		Eventually(env.Object(generated)).Should(HaveField("ImagePullSecrets", ConsistOf(HaveField("Name", "registry"))))
	})

	It("can be the user's own, which must exist, gets the Role, and gets nothing cluster-wide", func() {
		s.create("{template: {serviceAccountName: own}}")
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "ServiceAccountNotFound", `"own"`)
		own := fixture.ServiceAccount.Named(s.ns, "own")
		env.Create(own)
		env.AwaitCondition(s.service, "RouterFieldsIgnored", "True", "", "system:auth-delegator")

		Expect(s.template(s.picker).Spec.ServiceAccountName).To(Equal("own"))
		Eventually(s.may).WithArguments("own", action{Verb: "watch", Resource: "pods", Namespace: s.ns}).Should(BeTrue())
		Expect(s.may("own", reviewTokens)).To(BeFalse())
		Expect(env.Exists(fixture.ServiceAccount.Named(s.ns, "chat-epp-sa"))).To(BeFalse())
		Expect(s.service.GetFinalizers()).To(BeEmpty())

		By("stopping although the account has gone")
		env.Delete(own)
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "ServiceAccountNotFound")
		env.StopService(s.service)
		env.AwaitGone(s.everything()...)
	})

	It("gets nothing if someone else's has its name", func() {
		env.Create(fixture.ServiceAccount.Named(s.ns, "chat-epp-sa"))
		s.create("{}")
		env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "NameConflict", "ServiceAccount chat-epp-sa")
		Expect(env.Exists(s.binding())).To(BeFalse())
		Expect(env.List(fixture.RoleBinding, s.ns)).To(BeEmpty())
	})

	Describe("has a ClusterRoleBinding that", func() {
		It("goes before its service does", func() {
			s.create("{}")
			env.Await(s.binding())
			env.Delete(s.service)
			env.AwaitGone(s.service)
			Expect(env.Exists(s.binding())).To(BeFalse())
		})

		It("goes with a service that is deleted while its baseRef is missing", func() {
			s.create("{}")
			env.Await(s.binding())
			env.Patch(s.service, "spec: {baseRefs: [{name: missing}]}")
			env.AwaitCondition(s.service, "PresetsCombined", "False", "ConfigNotFound")
			router.AwaitIdle()
			Expect(env.Exists(s.binding())).To(BeTrue())
			Expect(env.Object(s.service)()).To(HaveField("GetFinalizers()", ConsistOf(routerFinalizer)))

			env.Delete(s.service)
			env.AwaitGone(s.service)
			Expect(env.Exists(s.binding())).To(BeFalse())
		})

		It("stays while a held route still leads to its picker", func() {
			s.create("{}")
			env.Await(s.binding(), routeOf(s.service))
			s.edit("{router: {scheduler: {pool: {ref: {name: mine}}}}}")
			Expect(env.Exists(s.picker) && env.Exists(s.binding())).To(BeTrue())
			Expect(env.Object(s.service)()).To(HaveField("GetFinalizers()", ConsistOf(routerFinalizer)))

			env.Create(ownPool(s.ns, "mine"))
			env.AwaitGone(s.picker, s.binding())
			Eventually(env.Object(s.service)).Should(HaveField("GetFinalizers()", BeEmpty()))
		})

		It("goes even if its service was forced out while the router was down", func() {
			s.create("{}")
			env.Await(s.binding())
			router.Stop()
			DeferCleanup(router.Start)
			env.Patch(s.service, "metadata: {finalizers: null}")
			env.Delete(s.service)
			router.Start()
			env.AwaitGone(s.binding())
		})

		DescribeTable("is mended", func(patch string) {
			s.serve("{}")
			binding := testenv.Await[rbacv1.ClusterRoleBinding](env, "", s.binding().GetName())
			subjects, labels := binding.DeepCopy().Subjects, binding.DeepCopy().Labels
			env.Patch(s.binding(), patch)
			Eventually(env.Object(binding)).Should(And(HaveField("Subjects", subjects), HaveField("Labels", labels)))
		},
			Entry("when its subject changes", "subjects: [{kind: ServiceAccount, namespace: a, name: b}]"),
			Entry("when it loses its labels", "metadata: {labels: null}"),
		)

		It("does not displace someone else's of that name", func() {
			theirs := delegation(s.binding().GetName(), "elsewhere", "theirs").Obj()
			env.Create(theirs)
			version := theirs.GetResourceVersion()
			s.create("{}")
			env.AwaitCondition(s.service, "SchedulerWorkloadReady", "False", "NameConflict", "ClusterRoleBinding")
			env.Delete(s.service)
			env.AwaitGone(s.service)
			env.Get(theirs)
			Expect(theirs.GetResourceVersion()).To(Equal(version))
		})

		It("replaces KServe's only for the service that it was made for, of two whose names collide", func() {
			long, short := env.Namespace("twin-a"), env.Namespace("twin")
			kserves := delegation("twin-a-b-epp-auth-rb", long, "b-epp-sa").Merge(`metadata: {labels: {app.kubernetes.io/name: b,
				app.kubernetes.io/part-of: llminferenceservice, app.kubernetes.io/component: llminferenceservice-router-scheduler}}`).Obj()
			ours := func(service *unstructured.Unstructured) *unstructured.Unstructured {
				return fixture.ClusterRoleBinding.Named("", "quartet:epp-auth:"+service.GetNamespace()+":"+service.GetName())
			}
			// A spec that does not merge leaves a service as it is, binding and all.
			owner := fixture.LLMService(long, "b").Scheduler().BaseRefs("missing").Obj()
			other := fixture.LLMService(short, "a-b").Scheduler().Obj()
			env.Create(owner)
			env.AwaitCondition(owner, "PresetsCombined", "False", "")
			router.AwaitIdle()
			env.Create(kserves, other)
			env.Await(ours(other))
			router.AwaitIdle()
			Expect(env.Exists(kserves)).To(BeTrue())

			env.Patch(owner, "spec: {baseRefs: null}")
			env.AwaitGone(kserves)
			Expect(env.Exists(ours(owner)) && env.Exists(ours(other))).To(BeTrue())
		})
	})
})
