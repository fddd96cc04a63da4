// Package baddays_test checks all four controllers through restores, other people's webhooks and
// operators, missing inputs, broken CRDs and oversized objects.
package baddays_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestBadDays(t *testing.T) { testenv.RunSpecs(t, "bad days") }

var (
	env                              *testenv.Env
	workload, router, migrator, isvc *testenv.Process
	controllers                      []*testenv.Process
	ns                               string

	badDay = Label("bad-day")
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool, testenv.InferencePoolV1Alpha2, testenv.LeaderWorkerSet, testenv.KEDA))
	env.CreateDefaultGateway()
	workload, router = env.NewProcess(testenv.WorkloadController), env.NewProcess(testenv.RouterController)
	migrator, isvc = env.NewProcess(testenv.PoolMigrator), env.NewProcess(testenv.ISVCController)
	controllers = []*testenv.Process{workload, router, migrator, isvc}
})

var _ = BeforeEach(func() {
	start()
	ns = env.Namespace()
})

func start() {
	GinkgoHelper()
	for _, p := range controllers {
		p.Launch()
	}
	for _, p := range controllers {
		p.Start()
	}
}

func stop() {
	GinkgoHelper()
	for _, p := range controllers {
		p.Stop()
	}
}

func restart() {
	GinkgoHelper()
	stop()
	start()
}

func settle() {
	GinkgoHelper()
	testenv.AwaitIdle(controllers...)
}

// writesDuring returns the writes in the spec's namespace that follow from an action.
func writesDuring(action func()) (writes testenv.Requests) {
	GinkgoHelper()
	settle()
	for _, p := range controllers {
		p.ResetRequests()
	}
	action()
	settle()
	for _, p := range controllers {
		writes = append(writes, p.Requests().In(ns).Writes()...)
	}
	return writes
}

// A kind is one of the two kinds of service.
type kind struct {
	name    string
	service func(name string) *fixture.Builder
	// suffix names its Deployment, and podField is where its spec holds the fields of a pod.
	suffix, podField string
	// replicas and surge are the parts of a spec that fix their number and maxSurge, as formats.
	replicas, surge string
	process         **testenv.Process
}

var (
	llm = kind{"an LLMInferenceService", func(name string) *fixture.Builder { return fixture.LLMService(ns, name) }, "-kserve", "template",
		"replicas: %d", "rolloutStrategy: {maxSurge: %d}", &workload}
	classic = kind{"an InferenceService", func(name string) *fixture.Builder {
		return fixture.New(fixture.InferenceService, ns, name).Spec(`predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris"}}`)
	}, "-predictor", "predictor", "predictor: {minReplicas: %d, annotations: {serving.kserve.io/autoscalerClass: none}}",
		"predictor: {deploymentStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: %d}}}", &isvc}
	kinds = []kind{llm, classic}
)

func create(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	obj := b.Obj()
	env.Create(obj)
	return obj
}

func (k kind) deployment(service string) *appsv1.Deployment {
	GinkgoHelper()
	return testenv.Await[appsv1.Deployment](env, ns, service+k.suffix)
}

func (k kind) serve(b *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	service := create(b)
	k.makeReady(service)
	return service
}

// makeReady plays the cluster's part for all that is in the namespace.
func (k kind) makeReady(service *unstructured.Unstructured) {
	GinkgoHelper()
	k.deployment(service.GetName())
	Eventually(func() (client.Object, error) {
		for _, d := range env.List(fixture.Deployment, ns) {
			if observed, _, _ := unstructured.NestedInt64(d.Object, "status", "observedGeneration"); observed != d.GetGeneration() {
				env.MarkAvailable(&d)
			}
		}
		for _, routing := range []fixture.Kind{fixture.InferencePool, fixture.InferencePoolV1Alpha2, fixture.HTTPRoute} {
			for _, obj := range env.List(routing, ns) {
				env.Accept(&obj)
			}
		}
		return env.Object(service)()
	}).WithPolling(300 * time.Millisecond).Should(testenv.HaveCondition("Ready", "True", ""))
}

func expectNo(service *unstructured.Unstructured, conditionType string) {
	GinkgoHelper()
	Eventually(func() string {
		env.Get(service)
		return testenv.Condition(service, conditionType).Message
	}).Should(BeEmpty())
}

func events(reason string) func() []string {
	return func() (messages []string) {
		for _, item := range env.List(fixture.Event, ns) {
			if event := testenv.As[eventsv1.Event](&item); event.Reason == reason {
				messages = append(messages, event.Note)
			}
		}
		return messages
	}
}

// specs maps each child in the namespace to its UID and all that it asks for.
func specs() map[string][]any {
	GinkgoHelper()
	all := map[string][]any{}
	for _, child := range env.Backup(ns).Children {
		all[child.GetKind()+" "+child.GetName()] = []any{child.GetUID(), child.Object["spec"], child.Object["data"]}
	}
	return all
}
