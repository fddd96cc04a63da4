package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/status"
)

const (
	// maxPods is how many of a workload's pods get a line of their own.
	maxPods = 5
	// maxNames is how many conditions with one cause are named.
	maxNames = 3
)

type node struct {
	mark       terminal.Text
	name, note string
	children   []node
}

// Print prints a tree in which what is healthy takes one line, and then each cause with its fix.
func (d Detail) Print(out *terminal.Printer) {
	mark, state := terminal.Good, []string{d.Status}
	if !d.Ready {
		mark = markOf(metav1.ConditionFalse, d.Status)
	} else if d.Rollout != "" && d.Rollout != reasons.RolloutComplete {
		mark, state = terminal.Warning, append(state, d.Rollout)
	}
	if d.Sleep != "" {
		state = append(state, d.Sleep)
	}
	out.Linef("%s %s in %s: %s", mark, terminal.Bold.Of(d.ref), d.Namespace, mark.Style.Of(strings.Join(state, ", ")))
	for _, fact := range [][2]string{{"Model", d.Model}, {"URL  ", d.URL}} {
		if fact[1] != "" {
			out.Linef("│  %s  %s", terminal.Faint.Of(fact[0]), fact[1])
		}
	}
	printNodes(out, "", d.nodes())
	for _, f := range d.Findings {
		out.Linef("")
		out.Linef("%s %s", markOf(f.value, f.Reason), terminal.Bold.Of(cmp.Or(f.Reason, f.Conditions[0])))
		for _, part := range slices.Concat([][2]string{{"Cause  ", f.Message}, {"Fix    ", f.Fix}}, labelled("Run    ", f.Commands)) {
			if part[1] != "" {
				out.Paragraph("  ", terminal.Faint.Of(part[0]), part[1])
			}
		}
	}
}

func labelled(label string, texts []string) (parts [][2]string) {
	for _, text := range texts {
		parts = append(parts, [2]string{label, text})
	}
	return parts
}

func (d Detail) nodes() (nodes []node) {
	for _, w := range d.Workloads {
		nodes = append(nodes, w.node())
	}
	for _, f := range d.Findings {
		conditions := slices.DeleteFunc(slices.Clone(f.Conditions), func(name string) bool { return name == status.Ready && len(f.Conditions) > 1 })
		if len(conditions) > maxNames {
			conditions = []string{terminal.Count(len(conditions), "condition")}
		}
		nodes = append(nodes, node{mark: markOf(f.value, f.Reason), name: strings.Join(conditions, ", "), note: f.Reason})
	}
	if len(d.Healthy) > 0 {
		nodes = append(nodes, node{mark: terminal.Good, name: terminal.Count(len(d.Healthy), "healthy condition")})
	}
	return nodes
}

func (w Workload) node() node {
	n := node{mark: terminal.Good, name: w.Kind + " " + w.Name, note: fmt.Sprintf("%d/%d ready", w.ReadyReplicas, w.Replicas)}
	if w.GPUs > 0 {
		n.note += ", " + terminal.Count(w.GPUs, "GPU")
	}
	// Failing pods go first, so that they are not among those left out.
	others := slices.DeleteFunc(slices.Clone(w.Pods), func(pod Pod) bool { return pod.Status == status.Ready })
	failing := slices.DeleteFunc(slices.Clone(others), func(pod Pod) bool { return !pod.Failing })
	others = slices.Concat(failing, slices.DeleteFunc(others, func(pod Pod) bool { return pod.Failing }))
	switch {
	case len(failing) > 0 || w.state == health.Stalled || w.state == health.Failed:
		n.mark = terminal.Bad
	case len(others) > 0 || w.ReadyReplicas < w.Replicas:
		n.mark = terminal.Waiting
	case w.Replicas == 0:
		n.mark = terminal.Neutral
	}
	for _, pod := range others[:min(len(others), maxPods)] {
		child := node{mark: terminal.Waiting, name: "Pod " + pod.Name, note: pod.Status}
		if pod.Failing {
			child.mark = terminal.Bad
		}
		if pod.Restarts > 0 {
			child.note += ", " + terminal.Count(pod.Restarts, "restart")
		}
		n.children = append(n.children, child)
	}
	if more := len(others) - maxPods; more > 0 {
		n.children = append(n.children, node{mark: terminal.Waiting, name: fmt.Sprintf("%d more, not ready", more)})
	}
	if ready := len(w.Pods) - len(others); ready > 0 && len(others) > 0 {
		n.children = append(n.children, node{mark: terminal.Good, name: terminal.Count(ready, "ready pod")})
	}
	return n
}

func printNodes(out *terminal.Printer, margin string, nodes []node) {
	for i, n := range nodes {
		branch, below := "├─ ", "│  "
		if i == len(nodes)-1 {
			branch, below = "└─ ", "   "
		}
		if n.note != "" {
			n.name += ": " + n.note
		}
		out.Linef("%s%s %s", margin+branch, n.mark, n.name)
		printNodes(out, margin+below, n.children)
	}
}
