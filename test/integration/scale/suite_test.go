// Package scale_test runs several replicas of each component, and checks what an operator sees of them.
package scale_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestScale(t *testing.T) { testenv.RunSpecs(t, "replicas and metrics") }

// shortLease is for a process whose Leases a spec will wait out. Any shorter, and a loaded machine
// could make it lose them unasked.
const shortLease = "--leader-elect-lease-duration=7s"

var env *testenv.Env

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool, testenv.InferencePoolV1Alpha2))
	env.CreateDefaultGateway()
})

// holders returns the holder of each Lease in the system namespace whose name contains part.
func holders(part string) map[string]string {
	GinkgoHelper()
	found := map[string]string{}
	for _, item := range env.List(fixture.Lease, testenv.SystemNamespace) {
		if strings.Contains(item.GetName(), part) {
			found[item.GetName()] = ptr.Deref(testenv.As[coordinationv1.Lease](&item).Spec.HolderIdentity, "")
		}
	}
	return found
}

func classicService(namespace, name string) *unstructured.Unstructured {
	return fixture.New(fixture.InferenceService, namespace, name).
		Spec(`predictor: {model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris"}}`).Obj()
}

func routeOf(service *unstructured.Unstructured) *unstructured.Unstructured {
	return fixture.HTTPRoute.Named(service.GetNamespace(), service.GetName()+"-kserve-route")
}

func deploymentOf(service *unstructured.Unstructured) *unstructured.Unstructured {
	if service.GetKind() == fixture.InferenceService.Name {
		return fixture.Deployment.Named(service.GetNamespace(), service.GetName()+"-predictor")
	}
	return fixture.Deployment.Named(service.GetNamespace(), service.GetName()+"-kserve")
}

// startAll starts processes side by side.
func startAll(processes ...*testenv.Process) {
	GinkgoHelper()
	for _, p := range processes {
		p.Launch()
	}
	for _, p := range processes {
		p.Start()
	}
}

func isLease(r testenv.Request) bool { return r.Resource == "leases" }
