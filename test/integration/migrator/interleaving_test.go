package migrator_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// Run again with -ginkgo.seed to repeat the steps of a failure.
var _ = It("No interleaving brings a service back from v1, or leaves a route naming a retired mirror", func() {
	const services, groupSize, steps = 10, 2, 100
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	ns := env.Namespace()
	env.SetConfig("ingress", `{"trustResolvedRoute": true}`)
	env.SetConfig("poolMigration", `{"retireMirrors": true}`)
	DeferCleanup(router.Start)
	DeferCleanup(migrator.Start)
	history := recordTimeline(ns, fixture.LLMInferenceService, fixture.HTTPRoute, fixture.InferencePoolV1Alpha2)

	var subjects []subject
	for i := range services {
		service := scheduled(ns, fmt.Sprint("model-", i))
		if i < 2*groupSize {
			service.Spec("{model: {name: group-%[1]d}, router: {route: {group: group-%[1]d, weight: 1}}}", i/groupSize)
		}
		s := createOnMirror(service)
		s.makeReady(s.mirror)
		subjects = append(subjects, s)
	}

	var deck []step
	for _, s := range possibleSteps() {
		for range s.weight {
			deck = append(deck, s)
		}
	}
	for range steps {
		next, s := deck[random.IntN(len(deck))], subjects[random.IntN(services)]
		By(next.name + ": " + s.service.GetName())
		next.do(s)
	}

	By("finishing the migration")
	env.SetConfig("poolMigration", `{"retireMirrors": true, "pinV1": true}`)
	router.Start()
	migrator.Start()
	for _, s := range subjects {
		env.ResumeService(s.service)
	}
	for _, s := range subjects {
		s.awaitGroup(v1)
		env.AwaitGone(s.mirror)
	}
	settle()
	changes := history.of(subjects)
	var broken []error
	for _, s := range subjects {
		broken = append(broken, s.audit(changes))
		for _, other := range subjects {
			Expect(s.groups(other.route)).NotTo(ContainElement(v1alpha2))
		}
	}
	Expect(errors.Join(broken...)).To(Succeed())
})

// A step waits for no controller, unless that is its purpose, and so races with those before it.
type step struct {
	name   string
	weight int
	do     func(subject)
}

func possibleSteps() []step {
	running := map[*testenv.Process]bool{router: true, migrator: true}
	end := func(p *testenv.Process, how func()) func(subject) {
		return func(subject) {
			if running[p] {
				how()
			}
			running[p] = false
		}
	}
	start := func(p *testenv.Process) func(subject) {
		return func(subject) {
			p.Start()
			running[p] = true
		}
	}
	return []step{
		{"the gateway refuses", 1, func(s subject) { s.answer("InvalidKind") }},
		{"the gateway misses a backend", 1, func(s subject) { s.answer("BackendNotFound") }},
		{"the pods come up and the gateway resolves", 8, func(s subject) {
			for _, deployment := range s.deployments() {
				ifPresent(deployment, func() error {
					deployment.Object["status"] = fixture.Map(`{observedGeneration: %d, replicas: 1, updatedReplicas: 1, readyReplicas: 1,
						availableReplicas: 1, conditions: [{type: Available, status: "True"}]}`, deployment.GetGeneration())
					return env.Client.Status().Update(context.Background(), deployment)
				})
			}
			s.answer("ResolvedRefs")
		}},
		{"someone annotates the route", 1, subject.annotateRoute},
		{"someone deletes the route", 2, subject.deleteRoute},
		// A service moves only once, so the narrow windows get steps of their own.
		{"the route is annotated, and deleted as soon as the router has acted", 4, func(s subject) {
			s.annotateRoute()
			if running[router] {
				router.AwaitIdle()
			}
			s.deleteRoute()
		}},
		{"the gateway refuses while the router is down, and any notice of retirement runs out", 2, func(s subject) {
			end(router, router.Kill)(s)
			start(migrator)(s)
			s.answer("InvalidKind")
			migrator.AwaitIdle()
			Eventually(env.Object(s.service)).ShouldNot(testenv.HaveCondition("PoolMirrored", "", "Retiring"))
			start(router)(s)
		}},
		{"pin", 1, func(s subject) { env.Annotate(s.service, migratedAnnotation, "v1") }},
		{"unpin", 4, func(s subject) { env.Patch(s.service, "metadata: {annotations: {%s: null}}", migratedAnnotation) }},
		{"stop", 2, func(s subject) { env.StopService(s.service) }},
		{"resume", 6, func(s subject) { env.ResumeService(s.service) }},
		{"the router is killed", 1, end(router, router.Kill)},
		{"the router starts", 3, start(router)},
		{"the migrator is killed", 4, end(migrator, migrator.Kill)},
		{"the migrator starts", 1, start(migrator)},
		{"those that run catch up", 2, func(subject) {
			idle := []*testenv.Process{workload}
			for p, up := range running {
				if up {
					idle = append(idle, p)
				}
			}
			testenv.AwaitIdle(idle...)
		}},
	}
}

func (s subject) annotateRoute() {
	GinkgoHelper()
	ifPresent(s.route, func() error {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "v1"}}}`, migratedAnnotation)
		return env.Client.Patch(context.Background(), s.route, client.RawPatch(types.MergePatchType, patch))
	})
}

func (s subject) deleteRoute() {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(env.Client.Delete(context.Background(), s.route))).To(Succeed())
}

// answer plays a gateway that writes ResolvedRefs with the given reason, if there is a route.
func (s subject) answer(reason string) {
	GinkgoHelper()
	ifPresent(s.route, func() error {
		accepted := metav1.Condition{
			Type: "Accepted", Status: metav1.ConditionTrue, Reason: "Accepted", ObservedGeneration: s.route.GetGeneration(), LastTransitionTime: metav1.Now(),
		}
		resolved := accepted
		if resolved.Type, resolved.Reason = "ResolvedRefs", reason; reason != resolved.Type {
			resolved.Status = metav1.ConditionFalse
		}
		status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&gatewayv1.RouteStatus{Parents: []gatewayv1.RouteParentStatus{{
			ParentRef:      testenv.As[gatewayv1.HTTPRoute](s.route).Spec.ParentRefs[0],
			ControllerName: "example.com/gateway",
			Conditions:     []metav1.Condition{accepted, resolved},
		}}})
		Expect(err).NotTo(HaveOccurred())
		s.route.Object["status"] = status
		return env.Client.Status().Update(context.Background(), s.route)
	})
}

// ifPresent reads obj and calls write, which may lose a race with a controller.
func ifPresent(obj *unstructured.Unstructured, write func() error) {
	GinkgoHelper()
	err := env.Client.Get(context.Background(), client.ObjectKeyFromObject(obj), obj)
	if err == nil {
		err = write()
	}
	if !apierrors.IsConflict(err) {
		Expect(client.IgnoreNotFound(err)).To(Succeed())
	}
}
