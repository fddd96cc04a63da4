package testenv

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// SystemNamespace is where the chart is installed.
const SystemNamespace = "kserve"

// Waits end as soon as their condition holds, so the limits are generous, for a loaded machine.
const startTimeout = 2 * time.Minute

var timeout, pollInterval = 30 * time.Second, 50 * time.Millisecond

func setWaits(limit, interval time.Duration) {
	timeout, pollInterval = limit, interval
	gomega.SetDefaultEventuallyTimeout(timeout)
	gomega.SetDefaultEventuallyPollingInterval(pollInterval)
}

// WaitForLargeObjects makes the waits of one spec longer, and their polls rarer. The API server spends seconds
// of CPU on each write of an object of a megabyte, and frequent reads of it would compete with that write.
func WaitForLargeObjects() {
	ginkgo.DeferCleanup(setWaits, timeout, pollInterval)
	setWaits(2*time.Minute, 500*time.Millisecond)
}

// RunSpecs runs the package's specs, with Eventually and Consistently tuned for an API server.
func RunSpecs(t *testing.T, description string) {
	t.Helper()
	gomega.RegisterFailHandler(ginkgo.Fail)
	setWaits(timeout, pollInterval)
	gomega.SetDefaultConsistentlyDuration(time.Second)
	gomega.SetDefaultConsistentlyPollingInterval(pollInterval)
	ginkgo.RunSpecs(t, description)
}

// Env is an API server with the chart installed.
type Env struct {
	// Client is an administrator's, and has no cache. Its scheme holds Quartet's and Kubernetes' kinds,
	// CRDs, Gateway API, InferencePool v1 and LeaderWorkerSet.
	Client client.WithWatch
	// Config is an administrator's.
	Config *rest.Config
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string

	ctx     context.Context
	server  *envtest.Environment
	binDir  string
	release []*unstructured.Unstructured
	routers []*Process
	reasons *reasonCheck

	mu      sync.Mutex
	excuses []func(Request) bool
}

// Option configures Start.
type Option func(*options)

type options struct {
	crds    []CRDs
	values  []string
	noChart bool
	flags   [][2]string
	restart bool
}

// WithCRDs installs other projects' CRDs beside Quartet's.
func WithCRDs(crds ...CRDs) Option {
	return func(o *options) { o.crds = append(o.crds, crds...) }
}

// WithValues sets chart values, given as YAML.
func WithValues(yaml string) Option {
	return func(o *options) { o.values = append(o.values, yaml) }
}

// WithoutChart leaves out the chart and its CRDs. Add them later with InstallCRDs and InstallChart.
func WithoutChart() Option {
	return func(o *options) { o.noChart = true }
}

// WithServerFlag gives the API server one more flag, named without its dashes.
func WithServerFlag(name, value string) Option {
	return func(o *options) { o.flags = append(o.flags, [2]string{name, value}) }
}

// Start starts etcd and an API server, and installs the chart. It starts no component.
func Start(opts ...Option) *Env {
	ginkgo.GinkgoHelper()
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	log.SetLogger(ginkgo.GinkgoLogr.V(1))

	ctx, cancel := context.WithCancel(context.Background())
	ginkgo.DeferCleanup(cancel)
	e := &Env{ctx: ctx, reasons: newReasonCheck()}
	e.startServer(o)
	e.ensureNamespace(SystemNamespace)
	if o.noChart {
		e.InstallCRDs(o.crds...)
		return e
	}
	e.InstallCRDs(append(o.crds, Quartet)...)
	e.InstallChart(o.values...)
	return e
}

func (e *Env) startServer(o options) {
	ginkgo.GinkgoHelper()
	var err error
	e.binDir, err = toolchain.APIServerDir(e.ctx)
	must(err)

	apiServer := &envtest.APIServer{}
	apiServer.Configure().
		// OpenShift and others turn this on, and it asks more of RBAC.
		Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		// Nothing collects the Services of finished specs, and the default range holds only 254.
		Set("service-cluster-ip-range", "10.0.0.0/16")
	for _, flag := range o.flags {
		apiServer.Configure().Set(flag[0], flag[1])
	}
	if o.restart {
		makeRestartable(apiServer)
	}
	e.server = &envtest.Environment{
		// Tests must never reach a developer's own cluster, whatever USE_EXISTING_CLUSTER says.
		UseExistingCluster:       new(false),
		BinaryAssetsDirectory:    e.binDir,
		ControlPlane:             envtest.ControlPlane{APIServer: apiServer},
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  startTimeout,
	}
	e.Config, err = e.server.Start()
	must(err)
	ginkgo.DeferCleanup(e.server.Stop)
	e.Config.WarningHandler = rest.NoWarnings{}

	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		gatewayv1.Install, inferencev1.Install, lwsv1.AddToScheme,
		v1alpha1.AddToScheme, v1alpha2.AddToScheme, v1beta1.AddToScheme)
	must(builder.AddToScheme(scheme))
	e.Client, err = client.NewWithWatch(e.Config, client.Options{Scheme: scheme})
	must(err)
	e.Kubeconfig = tempFile("kubeconfig", e.server.KubeConfig)
}

// Kubectl returns the path of a kubectl that suits the server. Give it Env.Kubeconfig.
func (e *Env) Kubectl() string {
	return filepath.Join(e.binDir, "kubectl")
}

// ClientFor returns a client that acts as the given user, who has no rights until some are bound.
func (e *Env) ClientFor(user string) client.Client {
	ginkgo.GinkgoHelper()
	config := rest.CopyConfig(e.Config)
	config.Impersonate.UserName = user
	c, err := client.New(config, client.Options{Scheme: e.Client.Scheme()})
	must(err)
	return c
}

// Namespace makes a namespace with a default ServiceAccount, and returns its name, which is random
// unless one is given. Its services are deleted afterwards, so that they cost later specs nothing.
func (e *Env) Namespace(name ...string) string {
	ginkgo.GinkgoHelper()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	if len(name) > 0 {
		ns.Name = name[0]
	} else {
		e.Create(ns)
	}
	e.ensureNamespace(ns.Name)

	ginkgo.DeferCleanup(func() {
		for _, kind := range []fixture.Kind{fixture.LLMInferenceService, fixture.InferenceService} {
			must(ignoreAbsent(e.Client.DeleteAllOf(e.ctx, kind.Named("", ""), client.InNamespace(ns.Name))))
		}
	})
	return ns.Name
}

func (e *Env) ensureNamespace(name string) {
	ginkgo.GinkgoHelper()
	for _, obj := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}},
		fixture.ServiceAccount.Named(name, "default"),
	} {
		must(client.IgnoreAlreadyExists(e.Client.Create(e.ctx, obj)))
	}
}

// AllowForbidden excuses the 403s that match, for a spec that provokes them, as with a quota.
func (e *Env) AllowForbidden(match func(Request) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.excuses = append(e.excuses, match)
}

func (e *Env) excused(request Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.excuses, func(match func(Request) bool) bool { return match(request) })
}
