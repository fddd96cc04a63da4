// E2e runs the specs in test/e2e inside a local cluster. It is `make e2e`, and docs/local-cluster.md
// describes the environment variables that it takes.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// defaultProcesses exceeds the cores of a small machine, because specs mostly wait for pods.
const defaultProcesses = "6"

func main() { stack.Main(run) }

func run(ctx context.Context, progress *stack.Progress) error {
	selections, err := choose()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "quartet-e2e-")
	if err != nil {
		return fmt.Errorf("creating a folder for the specs: %w", err)
	}
	defer os.RemoveAll(dir)
	for _, selection := range selections {
		if err := test(ctx, progress, selection, filepath.Join(dir, "e2e.test")); err != nil {
			return err
		}
	}
	if narrowed() {
		return nil
	}
	// These tests start and kill clusters of their own, so they run on the host.
	progress.Stage("Testing the local cluster itself")
	return goTest(ctx, "-count=1", "-v", "-run=TestAClusterLeavesNothingBehind", "./test/cluster")
}

func narrowed() bool { return os.Getenv("COMPONENT")+os.Getenv("FOCUS")+os.Getenv("CLUSTER") != "" }

// choose returns what to test. Each selection gets a cluster of its own.
func choose() ([]needs.Selection, error) {
	component := os.Getenv("COMPONENT")
	if component == needs.Package {
		if os.Getenv("FOCUS")+os.Getenv("CLUSTER") != "" {
			return nil, errors.New("the package's specs run in order on a new cluster; unset FOCUS and CLUSTER")
		}
		return []needs.Selection{needs.SelectPackage()}, nil
	}
	existing, err := images.Components()
	if err != nil {
		return nil, err
	}
	selection, err := needs.Select(component, existing)
	// Whoever keeps a cluster wants one, and the package's specs leave theirs with no gateway.
	if narrowed() || stack.Keeps() {
		return []needs.Selection{selection}, err
	}
	return []needs.Selection{selection, needs.SelectPackage()}, err
}

// test runs a selection's specs. The suite is compiled to the given path, unless it is there.
func test(ctx context.Context, progress *stack.Progress, selection needs.Selection, suite string) error {
	s, err := stack.Prepare(ctx, progress, selection.Installed, selection.Needs...)
	if err != nil {
		return err
	}
	ginkgo, err := images.GoBuildDependency(ctx, "ginkgo", "github.com/onsi/ginkgo/v2/ginkgo")
	if err != nil {
		return err
	}
	if _, err := os.Stat(suite); err != nil {
		if err := goTest(ctx, "-c", "-o", suite, "./test/e2e"); err != nil {
			return err
		}
		progress.Step("the specs")
	}

	return s.Up(ctx, func(c *cluster.Cluster) error {
		progress.Stage("Running the specs of %s", strings.Join(selection.Tested, ", "))
		if !c.PodsHaveCgroups() {
			progress.Step("Pods get no cgroups on this host, so specs about resource limits are skipped.")
		}
		processes := cmp.Or(os.Getenv("PROCS"), defaultProcesses)
		if slices.Contains(selection.Tested, needs.Package) {
			// They run in order, and a lone process shows its progress as it goes.
			processes = "1"
		} else {
			s.Suggest("Run specs on it again",
				fmt.Sprintf("make e2e CLUSTER=%s COMPONENT=%s FOCUS=regexp", shellescape.Quote(c.Dir), os.Getenv("COMPONENT")))
		}
		return runSpecs(ctx, c, s, ginkgo, "run",
			"--procs="+processes,
			"--label-filter="+strings.Join(selection.Tested, " || "),
			"--focus="+cmp.Or(os.Getenv("FOCUS"), "."),
			"--randomize-all", "--fail-on-empty", "--timeout=20m", "--no-color", "-v", "--silence-skips", suite)
	})
}

func goTest(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"test", "-vet=off", "-tags=e2e", "-ldflags=-s -w"}, args...)...)
	cmd.Dir, cmd.Env = toolchain.RepoRoot(), append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("running go test %s: %w", strings.Join(args, " "), err)
	}
	return nil
}

func runSpecs(ctx context.Context, c *cluster.Cluster, s *stack.Stack, command ...string) error {
	met, err := json.Marshal(needs.Run{Model: s.Model, Paths: s.Paths, PodsHaveCgroups: c.PodsHaveCgroups()})
	if err != nil {
		return fmt.Errorf("describing the run: %w", err)
	}
	cmd := c.Command(ctx, command...)
	cmd.Env = append(os.Environ(), needs.RunVariable+"="+string(met))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the specs failed: %w", err)
	}
	return nil
}
