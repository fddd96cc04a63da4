// Package tenants_test checks docs/security.md against all four controllers, as a user who may only
// create services in one namespace.
package tenants_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestTenants(t *testing.T) { testenv.RunSpecs(t, "tenants") }

const multiNode = `{parallelism: {data: 2, dataLocal: 1}, worker: {containers: [{name: main}]}}`

var (
	components = []testenv.Component{testenv.WorkloadController, testenv.RouterController, testenv.PoolMigrator, testenv.ISVCController}

	env         *testenv.Env
	controllers []*testenv.Process
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool, testenv.InferencePoolV1Alpha2, testenv.LeaderWorkerSet))
	env.CreateDefaultGateway()
	controllers = runAll(env)
})

func runAll(e *testenv.Env) (processes []*testenv.Process) {
	GinkgoHelper()
	for _, component := range components {
		processes = append(processes, e.NewProcess(component))
		processes[len(processes)-1].Launch()
	}
	for _, process := range processes {
		process.Start()
	}
	return processes
}

// A tenant may create services in one namespace, and do nothing else.
type tenant struct {
	ns     string
	client client.Client
}

func newTenant(e *testenv.Env, namespace ...string) tenant {
	GinkgoHelper()
	t := tenant{ns: e.Namespace(namespace...)}
	t.client = e.ClientFor("user-of-" + t.ns)
	e.Create(
		fixture.New(fixture.Role, t.ns, "tenant").Merge(
			"rules: [{apiGroups: [serving.kserve.io], resources: [llminferenceservices, inferenceservices], verbs: [create]}]").Obj(),
		fixture.New(fixture.RoleBinding, t.ns, "tenant").Merge(
			"{roleRef: {kind: Role, name: tenant}, subjects: [{kind: User, name: user-of-%s}]}", t.ns).Obj())
	Eventually(func() error { return t.client.Create(context.Background(), t.llm("probe").Obj(), client.DryRunAll) }).Should(Succeed())
	return t
}

func (t tenant) llm(name string) *fixture.Builder { return fixture.LLMService(t.ns, name) }

func (t tenant) classic(name string) *fixture.Builder {
	return fixture.New(fixture.InferenceService, t.ns, name).Spec(`predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris"}}`)
}

func (t tenant) create(service *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	obj := service.Obj()
	Expect(t.client.Create(context.Background(), obj)).To(Succeed())
	return obj
}

// bringUp plays the cluster's part for the LLM service "chat", with its route and scheduler.
func bringUp(e *testenv.Env, chat *unstructured.Unstructured) {
	GinkgoHelper()
	ns := chat.GetNamespace()
	e.MarkAvailable(fixture.Deployment.Named(ns, "chat-kserve"), fixture.Deployment.Named(ns, "chat-kserve-router-scheduler"))
	e.Accept(fixture.InferencePool.Named(ns, "chat-inference-pool"), fixture.InferencePoolV1Alpha2.Named(ns, "chat-inference-pool"))
	Eventually(func() client.Object {
		e.Accept(fixture.HTTPRoute.Named(ns, "chat-kserve-route"))
		e.Get(chat)
		return chat
	}).Should(testenv.HaveCondition("Ready", "True", ""))
}
