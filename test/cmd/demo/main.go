// Demo serves a real language model on a local cluster, stops it and resumes it, and then serves a
// scikit-learn model. It is `make demo`. With KEEP=1 it leaves the cluster running.
package main

import (
	"context"
	"strings"

	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/stack/iris"
)

func main() { stack.Main(run) }

// demo is what each act works with.
type demo struct {
	*stack.Progress

	stack   *stack.Stack
	cluster *cluster.Cluster
}

func run(ctx context.Context, progress *stack.Progress) error {
	components := []string{"workload-controller", "router-controller", "isvc-controller"}
	s, err := stack.Prepare(ctx, progress, components, stack.Needs{LLM: true}, iris.Needs)
	if err != nil {
		return err
	}
	return s.Up(ctx, func(c *cluster.Cluster) error {
		d := &demo{Progress: progress, stack: s, cluster: c}
		if err := d.languageModel(ctx); err != nil {
			return err
		}
		return d.predictiveModel(ctx)
	})
}

// kubectl shows a command, runs it, and shows what it printed.
func (d *demo) kubectl(ctx context.Context, args ...string) error {
	d.Step("$ kubectl %s", strings.Join(args, " "))
	out, err := d.cluster.Run(ctx, nil, append([]string{"kubectl"}, args...)...)
	for line := range strings.Lines(out) {
		if line = strings.TrimSpace(line); line != "" {
			d.Step("  %s", line)
		}
	}
	return err
}
