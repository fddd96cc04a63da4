// Node is the program behind a local cluster. Package cluster builds and runs it; it is not meant to
// be run by hand. It has three roles:
//
//	node supervise STATE cgroups|no-cgroups   stays on the host, and clears up after the cluster
//	node init STATE                           is process 1 of the cluster's namespaces
//	node hub ADDRESS DIR                      serves cached models to pods
package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/quartet-serving/quartet/test/cluster/hub"
	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
)

// Descriptors that package cluster hands to the supervisor. Init inherits the first.
const (
	daemonsFD  = 3 // a stream of layout.Daemon
	lifelineFD = 4 // closes when the process that started the cluster ends
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 3 && args[0] == "supervise":
		return supervise(args[1], args[2] == "cgroups")
	case len(args) == 2 && args[0] == "init":
		err := runInit(args[1])
		recordFailure(args[1], err)
		return err
	case len(args) == 3 && args[0] == "hub":
		server := &http.Server{Addr: args[1], Handler: hub.Handler(args[2]), ReadHeaderTimeout: time.Minute}
		return server.ListenAndServe()
	default:
		return fmt.Errorf("unknown role %q", args)
	}
}

// recordFailure keeps the first failure, since later ones are its consequences.
func recordFailure(state string, cause error) {
	draft := filepath.Join(state, fmt.Sprint(layout.FailureFile, os.Getpid()))
	if os.WriteFile(draft, []byte(cause.Error()), 0o644) == nil {
		_ = os.Link(draft, filepath.Join(state, layout.FailureFile))
	}
}
