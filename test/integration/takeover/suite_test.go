// Package takeover_test checks the guard against KServe, the plan command and automatic updates.
package takeover_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestTakeover(t *testing.T) { testenv.RunSpecs(t, "takeover and upgrade") }

var (
	env *testenv.Env
	ns  string
)

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool))
	env.CreateDefaultGateway()
})

var _ = BeforeEach(func() { ns = env.Namespace() })

// A subject is one kind of service, with the controller that runs its pods.
type subject struct {
	component testenv.Component
	lease     string
	crd       string
	service   func(name string) *fixture.Builder
	suffix    string
}

var (
	llm = subject{
		component: testenv.WorkloadController, lease: "llminferenceservice-kserve-controller-manager", crd: "llminferenceservices", suffix: "-kserve",
		service: func(name string) *fixture.Builder { return fixture.LLMService(ns, name) },
	}
	classic = subject{
		component: testenv.ISVCController, lease: "kserve-controller-manager-leader-lock", crd: "inferenceservices", suffix: "-predictor",
		service: func(name string) *fixture.Builder {
			return fixture.New(fixture.InferenceService, ns, name).Spec(`predictor: {sklearn: {storageUri: "gs://models/iris"}}`)
		},
	}
	bothKinds = []TableEntry{Entry("LLMInferenceService", llm), Entry("InferenceService", classic)}
)

func (s subject) run(args ...string) *testenv.Process {
	GinkgoHelper()
	return env.Run(s.component, append(args, "--leader-elect=false")...)
}

func (s subject) deployment(name string) *unstructured.Unstructured {
	return fixture.Deployment.Named(ns, name+s.suffix)
}

func (s subject) serve(name string) *unstructured.Unstructured {
	GinkgoHelper()
	service := s.service(name).Obj()
	env.Create(service)
	env.MarkAvailable(s.deployment(name))
	env.AwaitCondition(service, "Ready", "True", "")
	return service
}

// changePlatform makes a change that would alter the pods of every service, of both kinds.
func changePlatform() {
	GinkgoHelper()
	env.SetConfig("credentials", `{"s3": {"s3Region": "elsewhere"}}`)
	env.Create(fixture.New(fixture.Secret, ns, "keys").Merge(`stringData: {AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: sesame}`).Obj())
	env.Patch(fixture.ServiceAccount.Named(ns, "default"), `secrets: [{name: keys}]`)
}

func (s subject) updated(name string) bool {
	GinkgoHelper()
	d := s.deployment(name)
	env.Get(d)
	spec, err := d.MarshalJSON()
	Expect(err).NotTo(HaveOccurred())
	return strings.Contains(string(spec), "elsewhere")
}
