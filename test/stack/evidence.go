package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// saveEvidence writes what explains a failure into a new folder under dist/failures.
func (s *Stack) saveEvidence(ctx context.Context, c *cluster.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir := filepath.Join(toolchain.RepoRoot(), "dist", "failures", time.Now().Format("20060102-150405-")+filepath.Base(c.Dir))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("saving logs: %w", err)
	}
	s.progress.Stage("Saving logs, events and objects in %s", dir)

	// Secrets are left out, since the folder may be passed around.
	kinds := "nodes,pods,deployments,statefulsets,services,endpointslices,configmaps,ingresses,horizontalpodautoscalers"
	crds, _ := c.Run(ctx, nil, "kubectl", "get", "crds", "--output=jsonpath={.items[*].metadata.name}")
	kinds = strings.Join(append([]string{kinds}, strings.Fields(crds)...), ",")

	errs := []error{c.SaveLogs(dir)}
	for file, args := range map[string][]string{
		"overview.txt": {kinds, "--output=wide"},
		"objects.yaml": {kinds, "--output=yaml"},
		"events.txt":   {"events", "--sort-by=.metadata.creationTimestamp"},
	} {
		out, err := c.Run(ctx, nil, append([]string{"kubectl", "get", "--all-namespaces"}, args...)...)
		if err != nil {
			out = err.Error()
		}
		errs = append(errs, os.WriteFile(filepath.Join(dir, file), []byte(out), 0o644))
	}
	return errors.Join(errs...)
}
