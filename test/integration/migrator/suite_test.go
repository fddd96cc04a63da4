// Package migrator_test runs pool-migrator beside the two controllers that it cooperates with.
package migrator_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const (
	v1       = llm.PoolGroupV1
	v1alpha2 = llm.PoolGroupV1alpha2

	migratedAnnotation = "serving.kserve.io/inference-pool-migrated"
	mirrorAnnotation   = "serving.kserve.io/inference-pool-mirror"
)

var (
	env                        *testenv.Env
	workload, router, migrator *testenv.Process

	invalidKind = testenv.Refusal{Reason: "InvalidKind", Message: "unknown backend kind"}
)

func TestMigrator(t *testing.T) { testenv.RunSpecs(t, "pool-migrator") }

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool, testenv.InferencePoolV1Alpha2))
	env.CreateDefaultGateway()
	workload = env.Run(testenv.WorkloadController)
	// Specs kill these two, and would otherwise wait for their Leases to expire.
	router = env.Run(testenv.RouterController, "--leader-elect=false")
	migrator = env.Run(testenv.PoolMigrator, "--leader-elect=false")
})

// subject is a service with a route and a scheduler, and the children that a migration touches.
type subject struct {
	service, route, pool, mirror *unstructured.Unstructured
}

func scheduled(namespace, name string) *fixture.Builder {
	return fixture.LLMService(namespace, name).Route().Scheduler()
}

func subjectOf(service *fixture.Builder) subject {
	obj := service.Obj()
	ns, name := obj.GetNamespace(), obj.GetName()
	return subject{
		service: obj,
		route:   fixture.HTTPRoute.Named(ns, name+"-kserve-route"),
		pool:    fixture.InferencePool.Named(ns, name+"-inference-pool"),
		mirror:  fixture.InferencePoolV1Alpha2.Named(ns, name+"-inference-pool"),
	}
}

func create(service *fixture.Builder) subject {
	GinkgoHelper()
	s := subjectOf(service)
	env.Create(s.service)
	return s
}

// createOnMirror returns once the route names the mirror.
func createOnMirror(service *fixture.Builder) subject {
	GinkgoHelper()
	s := create(service)
	s.awaitGroup(v1alpha2)
	return s
}

// groups returns the API group of each backend of a route that is this service's pool.
func (s subject) groups(route *unstructured.Unstructured) []string {
	var groups []string
	for group, name := range pool.Backends(testenv.As[gatewayv1.HTTPRoute](route)) {
		if name.Name == s.pool.GetName() {
			groups = append(groups, group)
		}
	}
	return groups
}

// beOn matches a route whose every rule for the pool is in the group, and that is annotated if that is v1.
func (s subject) beOn(group string) OmegaMatcher {
	annotated := HaveField("GetAnnotations()", HaveKeyWithValue(migratedAnnotation, "v1"))
	if group != v1 {
		annotated = Not(annotated)
	}
	return And(WithTransform(s.groups, HaveEach(group)), annotated)
}

func (s subject) awaitGroup(group string) {
	GinkgoHelper()
	Eventually(env.Object(s.route)).WithTimeout(3 * pool.MirrorWait).Should(s.beOn(group))
}

func (s subject) deployments() []*unstructured.Unstructured {
	ns, name := s.service.GetNamespace(), s.service.GetName()
	return []*unstructured.Unstructured{
		fixture.Deployment.Named(ns, name+"-kserve"), fixture.Deployment.Named(ns, name+"-kserve-router-scheduler"),
	}
}

// makeReady plays the kubelet, and a gateway that serves the given pool.
func (s subject) makeReady(served *unstructured.Unstructured) {
	GinkgoHelper()
	for _, deployment := range s.deployments() {
		env.MarkAvailable(deployment)
	}
	env.Accept(served)
	// In a group the route changes as members come up.
	Eventually(func() *unstructured.Unstructured {
		env.Accept(s.route)
		env.Get(s.service)
		return s.service
	}).Should(testenv.HaveCondition("Ready", "True", ""))
}

func (s subject) expectNo(conditionType string) {
	GinkgoHelper()
	env.Get(s.service)
	Expect(testenv.Condition(s.service, conditionType)).To(BeZero())
}

func settle() {
	GinkgoHelper()
	testenv.AwaitIdle(workload, router, migrator)
}

func stop(process *testenv.Process) {
	GinkgoHelper()
	process.Stop()
	DeferCleanup(process.Start)
}
