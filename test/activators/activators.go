// Package activators runs real activators as processes, against a test's API server. It plays their
// pods and the EndpointSlices, and leads them to model servers on loopback.
package activators

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// Activator is one replica, with the arguments and the permissions that its Deployment gives it.
type Activator struct {
	// URL is where it takes requests.
	URL string
	// Deployment is as it was at the start.
	Deployment *appsv1.Deployment
	Pod        *corev1.Pod
	PID        int

	env    *testenv.Env
	health string
	pods   *discoveryv1.EndpointSlice
}

// Start waits for an activator's Deployment, and runs a replica of it until the spec ends.
func Start(ctx context.Context, env *testenv.Env, namespace, name string) *Activator {
	ginkgo.GinkgoHelper()
	address := testenv.FreeAddress()
	a := &Activator{
		URL: "http://" + address, Deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}},
		env: env, health: testenv.FreeAddress(),
	}
	pod := env.CreatePod(a.Deployment, corev1.PodStatus{Phase: corev1.PodRunning})
	env.Get(a.Deployment)
	a.Pod = pod
	container := pod.Spec.Containers[0]
	flag := func(name string) string {
		return strings.TrimPrefix(container.Args[slices.IndexFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, name) })], name)
	}
	// It is listed throughout, which counts only while the controller wants it in the path.
	own := a.slice(cmp.Or(flag("--public-service="), flag("--pods-service=")), "-own")
	own.Endpoints, a.pods = []discoveryv1.Endpoint{endpoint(pod.Name, "127.0.0.1")}, a.slice(flag("--pods-service="), "-model")
	env.Create(own, a.pods)

	binary, err := toolchain.Binary(ctx, toolchain.Proxy)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	args := slices.DeleteFunc(slices.Clone(container.Args), func(arg string) bool { return strings.HasPrefix(arg, "--listen=") })
	cmd := exec.Command(binary, append(args, "--pod="+pod.Name, "--listen="+address, "--health-probe-bind-address="+a.health, "--metrics-bind-address=0")...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig(env, namespace, pod.Spec.ServiceAccountName)}
	for _, variable := range container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	session, err := gexec.Start(cmd, ginkgo.GinkgoWriter, gexec.NewPrefixedWriter("["+name+"] ", ginkgo.GinkgoWriter))
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(func() { session.Kill().Wait(time.Minute) })
	a.PID = cmd.Process.Pid
	a.awaitReady()
	return a
}

// awaitReady waits for the readiness probe to pass, and reports the Deployment available.
func (a *Activator) awaitReady() {
	ginkgo.GinkgoHelper()
	gomega.Eventually(func() (int, error) {
		response, err := http.Get("http://" + a.health + "/readyz")
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}).WithTimeout(time.Minute).Should(gomega.Equal(http.StatusOK))
	a.env.MarkAvailable(a.Deployment)
}

func kubeconfig(env *testenv.Env, namespace, account string) string {
	ginkgo.GinkgoHelper()
	config, err := clientcmd.LoadFromFile(env.Kubeconfig)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	for _, user := range config.AuthInfos {
		user.ClientCertificateData, user.ClientKeyData, user.Token = nil, nil, env.Token(namespace, account)
	}
	path := filepath.Join(ginkgo.GinkgoT().TempDir(), "kubeconfig")
	gomega.Expect(clientcmd.WriteToFile(*config, path)).To(gomega.Succeed())
	return path
}

// slice has addresses of the type FQDN, because only those may be on loopback.
func (a *Activator) slice(service, suffix string) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: a.Deployment.Namespace, Name: service + suffix, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		AddressType: discoveryv1.AddressTypeFQDN,
	}
}

func endpoint(pod, host string) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: []string{host}, TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: pod}}
}

// SetModel lists one ready pod of the model, whose server is at an address on loopback. With no address it lists none.
func (a *Activator) SetModel(pod, address string) {
	ginkgo.GinkgoHelper()
	a.pods.Endpoints, a.pods.Ports = nil, nil
	if address != "" {
		host, text, err := net.SplitHostPort(address)
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		port, err := strconv.ParseInt(text, 10, 32)
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		a.pods.Endpoints = []discoveryv1.Endpoint{endpoint(pod, host)}
		a.pods.Ports = []discoveryv1.EndpointPort{{Name: new(activation.PortName(0)), Port: new(int32(port))}}
	}
	gomega.Expect(a.env.Client.Update(context.Background(), a.pods)).To(gomega.Succeed())
}

// Lease returns what the Lease holds.
func (a *Activator) Lease() activation.Lease {
	ginkgo.GinkgoHelper()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: a.Deployment.Namespace, Name: a.Deployment.Name}}
	a.env.Get(lease)
	return activation.Read(lease.Annotations)
}
