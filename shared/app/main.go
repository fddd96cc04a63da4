package app

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/quartet-serving/quartet/shared/watch"
)

// Component describes one of Quartet's binaries.
type Component struct {
	Name string
	// Summary is the first line of --help.
	Summary string
	// Types adds the typed kinds that the component needs beyond those of Kubernetes itself.
	Types runtime.SchemeBuilder
	// Flags registers the component's own flags. It may be nil.
	Flags func(*flag.FlagSet)
	// Setup declares the watches and the controllers.
	Setup func(*App) error
	// OwnElection starts the controllers on every replica, and leaves App.Election to Setup.
	OwnElection bool
	// Render serves `render -f`.
	Render Renderer
	// Refusals are reasons for not acting on a service, which `plan` lists as blockers beside Quartet's own.
	Refusals []string
}

type options struct {
	scope           watch.Scope
	kserveNamespace string
	election        Election
	metricsAddress  string
	metricsSecure   bool
	probeAddress    string
	pprofAddress    string
	workers         int
	version         bool
	log             zap.Options
}

// exitCode sets the code that the process ends with, and adds nothing to what it prints.
type exitCode int

func (exitCode) Error() string { return "" }

// errUsage marks a mistake in the command line.
const errUsage = exitCode(2)

func usagef(format string, args ...any) error {
	return errors.Join(fmt.Errorf(format, args...), errUsage)
}

// Main runs the component, and exits.
func Main(c Component) {
	err := dispatch(c, os.Args[1:])
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			fmt.Fprintf(os.Stderr, "%s: %s\n", c.Name, line)
		}
	}
	code, _ := errors.AsType[exitCode](err)
	os.Exit(int(cmp.Or(code, 1)))
}

// newScheme leaves client-go's global scheme alone, so that components can share a process.
func (c Component) newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), c.Types.AddToScheme(scheme))
}

func dispatch(c Component, args []string) error {
	if len(args) > 0 && args[0] == "render" {
		return render(c, args[1:])
	}
	if len(args) > 0 && args[0] == "plan" {
		return plan(signals.SetupSignalHandler(), c, args[1:])
	}
	opts, err := parseFlags(c, args)
	if err != nil {
		return err
	}
	if opts.version {
		_, err := fmt.Println(c.Name, Version)
		return err
	}
	logger := zap.New(zap.UseFlagOptions(&opts.log))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	tuneCollector()
	relaxTimers()
	return run(signals.SetupSignalHandler(), c, opts)
}

func systemNamespace() string { return cmp.Or(os.Getenv("POD_NAMESPACE"), "kserve") }

func parseFlags(c Component, args []string) (*options, error) {
	o := &options{scope: watch.Scope{SystemNamespace: systemNamespace()}}
	flags := newFlagSet(c.Name, fmt.Sprintf(`%s

Usage:
  %[2]s [flags]            run the controller
  %[2]s render -f FILE...  print the objects that it would make, with no cluster
  %[2]s plan [flags]       say what it would change in a live cluster

The system namespace is $POD_NAMESPACE, or kserve.`, c.Summary, c.Name))
	o.election.bindFlags(flags)
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "0", "The `address` of the metrics endpoint; 0 turns it off.")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false, "Serve metrics over HTTPS, to those whom RBAC allows to get /metrics.")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "The `address` of /healthz and /readyz; 0 turns them off.")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "0", "The `address` of the profiler; 0 turns it off.")
	flags.IntVar(&o.workers, "workers", 8, "How many services can be reconciled at once. Half of the workers are kept for stops, and for when the others are slow.")
	flags.BoolVar(&o.version, "version", false, "Print the version and exit.")
	o.bindScope(flags)
	clientconfig.RegisterFlags(flags)
	o.log.BindFlags(flags)
	if c.Flags != nil {
		c.Flags(flags)
	}
	if err := parse(flags, args); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		return nil, usagef("unknown command %q; see --help", flags.Arg(0))
	case o.workers < 1:
		return nil, usagef("--workers is %d; it must be at least 1", o.workers)
	}
	return o, o.election.validate()
}

func (o *options) bindScope(flags *flag.FlagSet) {
	flags.Func("watch-namespaces", "Serve only these `namespaces`, separated by commas. The default is all.", o.addNamespaces)
	flags.StringVar(&o.kserveNamespace, "kserve-namespace", "kserve", "A `namespace`, beside the system one, in which to look for a running KServe.")
}

func (o *options) addNamespaces(list string) error {
	for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not the name of a namespace", name)
		}
		if !slices.Contains(o.scope.Namespaces, name) {
			o.scope.Namespaces = append(o.scope.Namespaces, name)
		}
	}
	return nil
}

func newFlagSet(name, usage string) *flag.FlagSet {
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.Usage = func() {
		_, _ = fmt.Fprintf(flags.Output(), "%s\n\nFlags:\n", usage)
		flags.PrintDefaults()
	}
	return flags
}

// parse prints help only on request, and then to standard output, where a pager can have it.
func parse(flags *flag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(os.Stdout)
		flags.Usage()
	case err != nil:
		return usagef("%w; see --help", err)
	}
	return err
}
