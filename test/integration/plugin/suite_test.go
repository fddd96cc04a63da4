// Package plugin_test runs the kubectl plugin against a real API server and the real controllers.
// The specs of takeover are in the suite of that name.
package plugin_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/plugin"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestPlugin(t *testing.T) { testenv.RunSpecs(t, "kubectl plugin") }

var (
	env         *testenv.Env
	node        *kubelet
	models      *modelServer
	gateway     *unstructured.Unstructured
	controllers []*testenv.Process

	// everywhere has no -n, and quartet works in ns.
	everywhere, quartet plugin.Plugin
	ns                  string
)

var _ = BeforeSuite(func(ctx SpecContext) {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool, testenv.LeaderWorkerSet))
	everywhere, models = plugin.Build(ctx, env.Kubeconfig), startModelServer()
	node = startKubelet(models.address)
	// The default Gateway leads to the model server too.
	env.CreateGateway(testenv.SystemNamespace, testenv.GatewayName)
	gateway = fixture.Gateway.Named(testenv.SystemNamespace, testenv.GatewayName)
	pointGateway(gateway, models.address)
	for _, component := range []testenv.Component{testenv.WorkloadController, testenv.RouterController, testenv.ISVCController} {
		controllers = append(controllers, env.Run(component, "--leader-elect=false"))
	}
})

var _ = BeforeEach(func() {
	ns = env.Namespace()
	quartet = everywhere.In(ns)
})

// A subject is one kind of service. Each asks for two GPUs.
type subject struct {
	short, suffix, container string
	// with returns the service, whose server has one argument.
	with func(name, argument string) *fixture.Builder
}

const twoGPUs = "resources: {limits: {nvidia.com/gpu: 2}}"

var (
	llm = subject{"llmisvc", "-kserve", "main", func(name, argument string) *fixture.Builder {
		return fixture.LLMService(ns, name).Spec("template: {containers: [{name: main, args: [%q], %s}]}", argument, twoGPUs)
	}}
	// It has no address outside the cluster, so nothing here can try to reach one.
	classic = subject{"isvc", "-predictor", "kserve-container", func(name, argument string) *fixture.Builder {
		return fixture.New(fixture.InferenceService, ns, name).Label("networking.kserve.io/visibility", "cluster-local").
			Spec(`predictor: {model: {modelFormat: {name: sklearn}, storageUri: "gs://models/iris", args: [%q], %s}}`, argument, twoGPUs)
	}}
	bothKinds = []TableEntry{Entry("LLMInferenceService", llm), Entry("InferenceService", classic)}
)

func (s subject) service(name string) *fixture.Builder { return s.with(name, "--first") }

func (s subject) deployment(name string) *unstructured.Unstructured {
	return fixture.Deployment.Named(ns, name+s.suffix)
}

func (s subject) serve(service *fixture.Builder) *unstructured.Unstructured {
	GinkgoHelper()
	obj := service.Obj()
	env.Create(obj)
	env.MarkAvailable(s.deployment(obj.GetName()))
	env.AwaitCondition(obj, "Ready", "True", "")
	return obj
}

// pod starts one on the node. It is ready unless its server has a state.
func (s subject) pod(name string, server ...corev1.ContainerStatus) *corev1.Pod {
	GinkgoHelper()
	status := corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: server}
	if len(server) == 0 {
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		status.ContainerStatuses = []corev1.ContainerStatus{{Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	}
	status.ContainerStatuses[0].Name = s.container
	pod := env.CreatePod(s.deployment(name), status)
	node.bind(pod)
	return pod
}

func remove(pod *corev1.Pod) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(env.Client.Delete(context.Background(), pod, client.GracePeriodSeconds(0)))).To(Succeed())
}

func crashed(message string) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		RestartCount: 3, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 2, Reason: "Error", Message: message, FinishedAt: metav1.Now()}},
	}
}

// hold makes a change that is not the tenant's, and waits until it is held from the services.
func hold(services ...*unstructured.Unstructured) {
	GinkgoHelper()
	env.Create(fixture.New(fixture.Secret, ns, "keys").Merge(`stringData: {AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: sesame}`).Obj())
	env.Patch(fixture.ServiceAccount.Named(ns, "default"), `secrets: [{name: keys}]`)
	for _, service := range services {
		env.AwaitCondition(service, "UpdatePending", "True", "")
	}
}

func manifestOf(builders ...*fixture.Builder) (text string) {
	GinkgoHelper()
	for _, builder := range builders {
		document, err := yaml.Marshal(builder.Obj())
		Expect(err).NotTo(HaveOccurred())
		text += "---\n" + string(document)
	}
	return text
}
