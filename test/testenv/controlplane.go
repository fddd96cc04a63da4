package testenv

import (
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quartet-serving/quartet/test/toolchain"
)

// WithRestarts lets RestartAPIServer work.
func WithRestarts() Option {
	return func(o *options) { o.restart = true }
}

// makeRestartable gives the server an address and keys that outlast it.
func makeRestartable(server *envtest.APIServer) {
	ginkgo.GinkgoHelper()
	host, port, err := net.SplitHostPort(FreeAddress())
	must(err)
	server.Address, server.Port = host, port
	server.CertDir = ginkgo.GinkgoT().TempDir()
	// It would otherwise wait a minute for its watches to end.
	server.Configure().Set("shutdown-watch-termination-grace-period", "1s").Set("shutdown-send-retry-after", "true")
}

// RestartAPIServer stops the API server, starts it on the same etcd, and waits until it is ready.
// Watches cannot resume across that, so what Record returned before is of no more use.
func (e *Env) RestartAPIServer() {
	ginkgo.GinkgoHelper()
	server := e.server.ControlPlane.APIServer
	must(server.Stop())
	must(server.Start())
	served, err := discovery.NewDiscoveryClientForConfig(e.Config)
	must(err)
	await(startTimeout, func() error { return served.RESTClient().Get().AbsPath("/readyz").Do(e.ctx).Error() })
}

// EtcdURL is where the API server keeps its objects.
func (e *Env) EtcdURL() string {
	return e.server.ControlPlane.Etcd.URL.String()
}

// RunControllerManager runs the named controllers of kube-controller-manager, as an administrator,
// until stop is called.
func (e *Env) RunControllerManager(log io.Writer, controllers ...string) (stop func()) {
	ginkgo.GinkgoHelper()
	prefix, err := toolchain.Kubernetes(e.ctx)
	must(err)
	cmd := exec.CommandContext(e.ctx, filepath.Join(prefix, "bin", "kube-controller-manager"),
		"--kubeconfig="+e.Kubeconfig, "--controllers="+strings.Join(controllers, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400",
		// This etcd cannot stream lists, and each attempt would log an error.
		"--feature-gates=WatchListClient=false")
	cmd.Stdout, cmd.Stderr = log, log
	must(cmd.Start())
	stop = func() {
		// Both fail, harmlessly, on a second call.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	ginkgo.DeferCleanup(stop)
	return stop
}
