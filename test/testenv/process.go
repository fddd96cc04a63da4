package testenv

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/test/toolchain"
)

// Component names a binary under cmd/.
type Component string

// The four components.
const (
	WorkloadController Component = "workload-controller"
	RouterController   Component = "router-controller"
	PoolMigrator       Component = "pool-migrator"
	ISVCController     Component = "isvc-controller"
)

// OpenAIEndpoint is the component that runs `quartet-proxy openai`. Give it a --bind-address.
const OpenAIEndpoint Component = "openai-endpoint"

// program is the component's folder under cmd/.
func (c Component) program() string {
	if c == OpenAIEndpoint {
		return toolchain.Proxy
	}
	return string(c)
}

// Process is one replica of a component, which can be stopped and started again. It reaches the API
// server through a proxy of its own: see Requests, ResetRequests, CutOff, Reconnect and FailRequests.
type Process struct {
	*proxy

	// Args come after the chart's, and so override them. A change takes effect at the next start.
	Args []string
	// Env holds further NAME=value pairs.
	Env []string
	// Output gets a copy of the log. It leads to GinkgoWriter unless it is changed.
	Output io.Writer
	// Kubeconfig is the path of the process's own kubeconfig.
	Kubeconfig string
	// MetricsAddress and HealthAddress are host:port, and change at each start. Metrics are served
	// without TLS or authentication unless Args has --metrics-secure.
	MetricsAddress, HealthAddress string

	env       *Env
	component Component
	logs      *gbytes.Buffer
	// cmd is nil while the process is known to be stopped. exited is closed when it ends.
	cmd    *exec.Cmd
	exited chan struct{}
}

// Run starts a new replica of a component, with flags beyond the chart's, and waits until it is ready.
func (e *Env) Run(component Component, args ...string) *Process {
	ginkgo.GinkgoHelper()
	p := e.NewProcess(component, args...)
	p.Start()
	return p
}

// NewProcess prepares a replica of a component without starting it.
func (e *Env) NewProcess(component Component, args ...string) *Process {
	ginkgo.GinkgoHelper()
	p := &Process{proxy: startProxy(e.Config, e.reasons, component.lags()), Args: args, env: e, component: component, logs: gbytes.NewBuffer()}
	p.Output = gexec.NewPrefixedWriter("["+string(component)+"] ", ginkgo.GinkgoWriter)
	p.Kubeconfig = p.kubeconfig(e.Token(SystemNamespace, e.podSpec(component).ServiceAccountName))
	if component == RouterController {
		e.routers = append(e.routers, p)
	}

	ginkgo.DeferCleanup(func() {
		refused := p.forbidden().Where(func(r Request) bool { return !e.excused(r) })
		gomega.Expect(refused).To(gomega.BeEmpty(), "%s was refused; see charts/quartet/rbac/%[1]s.yaml", component)
	})
	ginkgo.DeferCleanup(p.Stop)
	return p
}

// Token returns a bearer token of a ServiceAccount.
func (e *Env) Token(namespace, account string) string {
	ginkgo.GinkgoHelper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64((24 * time.Hour).Seconds())),
	}}
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}
	must(e.Client.SubResource("token").Create(e.ctx, owner, request))
	return request.Status.Token
}

// Start starts the process, unless it is running, and waits until it is ready.
func (p *Process) Start() {
	ginkgo.GinkgoHelper()
	p.Launch()
	await(startTimeout, func() error {
		if err := p.checkAlive(); err != nil {
			return gomega.StopTrying(err.Error())
		}
		return p.Ready()
	})
}

// Launch is Start without the wait, for a process that is not expected to become ready.
func (p *Process) Launch() {
	ginkgo.GinkgoHelper()
	if p.cmd != nil {
		return
	}
	binary, err := toolchain.Binary(p.env.ctx, p.component.program())
	must(err)
	container := p.env.podSpec(p.component).Containers[0]
	p.MetricsAddress, p.HealthAddress = FreeAddress(), FreeAddress()
	local := []string{
		"--metrics-bind-address=" + p.MetricsAddress, "--metrics-secure=false",
		"--health-probe-bind-address=" + p.HealthAddress,
	}

	cmd := exec.CommandContext(p.env.ctx, binary, slices.Concat(container.Args, local, p.Args)...)
	// As in a pod, nothing is inherited.
	cmd.Env = []string{"KUBECONFIG=" + p.Kubeconfig}
	for _, variable := range container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, p.Env...)
	cmd.Stdout = io.MultiWriter(p.logs, p.Output)
	cmd.Stderr = cmd.Stdout
	must(cmd.Start())

	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		// Whoever waits on exited reads the outcome from cmd.ProcessState.
		_ = cmd.Wait()
		close(exited)
	}()
}

// Stop ends the process as a kubelet would, with SIGTERM. It does nothing to a stopped one.
func (p *Process) Stop() {
	ginkgo.GinkgoHelper()
	p.end(syscall.SIGTERM)
}

// Kill ends the process with SIGKILL, which leaves its Leases to expire.
func (p *Process) Kill() {
	ginkgo.GinkgoHelper()
	p.end(syscall.SIGKILL)
}

// Restart is Stop, then Start.
func (p *Process) Restart() {
	ginkgo.GinkgoHelper()
	p.Stop()
	p.Start()
}

func (p *Process) end(signal os.Signal) {
	ginkgo.GinkgoHelper()
	if p.cmd == nil {
		return
	}
	if err := p.checkAlive(); err != nil {
		p.cmd = nil
		must(err)
	}
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		must(err)
	}
	p.AwaitExit()
}

// AwaitExit waits for the process to end, as a leader does on losing its Lease, and returns its
// exit code, which is -1 after a fatal signal.
func (p *Process) AwaitExit() int {
	ginkgo.GinkgoHelper()
	cmd := p.cmd
	if cmd == nil {
		ginkgo.Fail(fmt.Sprintf("%s is not running", p.component))
	}
	p.cmd = nil
	select {
	case <-p.exited:
	case <-time.After(startTimeout):
		_ = cmd.Process.Kill()
		ginkgo.Fail(fmt.Sprintf("%s did not exit within %s", p.component, startTimeout))
	}
	return cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended unasked, which AwaitExit then accepts.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return p.cmd != nil
	default:
		return false
	}
}

func (p *Process) checkAlive() error {
	if p.cmd == nil {
		return fmt.Errorf("%s is not running", p.component)
	}
	select {
	case <-p.exited:
		logs := p.Logs()
		return fmt.Errorf("%s ended unasked (%s); its log ends:\n%s", p.component, p.cmd.ProcessState, logs[max(0, len(logs)-2000):])
	default:
		return nil
	}
}

// PID returns the id of the running process.
func (p *Process) PID() int {
	ginkgo.GinkgoHelper()
	must(p.checkAlive())
	return p.cmd.Process.Pid
}

// Ready asks /readyz once, and returns its complaint.
func (p *Process) Ready() error {
	_, err := p.fetch("http://" + p.HealthAddress + "/readyz")
	return err
}

// Logs returns all that the process has printed, across restarts.
func (p *Process) Logs() string {
	return string(p.logs.Contents())
}

func (p *Process) fetch(url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(p.env.ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// A compressor would add a megabyte or two to the memory that a test may be measuring.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{Timeout: timeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s at %s: %s", p.component, response.Status, url, body)
	}
	return body, err
}
