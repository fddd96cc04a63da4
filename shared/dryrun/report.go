package dryrun

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/status"
)

// The exit codes of `plan`, beside 0, 1 for a failure to look and 2 for a bad command line.
const (
	ExitEndsPods = 3
	ExitBlocked  = 4
)

// Report is the output of `plan`. Its JSON form is an interface.
type Report struct {
	Component string    `json:"component"`
	Blockers  []Blocker `json:"blockers"`
	// Unchecked names the blockers that the caller may not look for.
	Unchecked []string  `json:"unchecked,omitempty"`
	Services  []Service `json:"services"`
}

// Blocker is something to fix first. Its message says how.
type Blocker struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Service is what would happen to one service.
type Service struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Changes   []Change  `json:"changes"`
	Blockers  []Blocker `json:"blockers"`
	// Held describes an update that would wait for the rollout annotation.
	Held string `json:"held,omitempty"`
}

// Rehearsal runs one controller's Reconcile.
type Rehearsal struct {
	// Client is the one that Reconciler writes to.
	Client     *Client
	Reconciler reconcile.Reconciler
	// Refusals adds reasons for not acting on a service to Quartet's own.
	Refusals []string
	Diff     bool
}

// Run reconciles one service.
func (r Rehearsal) Run(ctx context.Context, service *unstructured.Unstructured) (Service, error) {
	r.Client.writes, r.Client.conditions = nil, status.Of[api.Status](service).Conditions
	key := client.ObjectKeyFromObject(service)
	if _, err := r.Reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: key}); err != nil {
		return Service{}, fmt.Errorf("plan %s %s: %w", service.GetKind(), key, err)
	}
	changes, err := r.Client.changes(r.Diff)
	planned := Service{Namespace: key.Namespace, Name: key.Name, Changes: changes, Blockers: []Blocker{}}
	for _, c := range r.Client.conditions {
		blocker := Blocker{c.Reason, c.Message}
		if (reasons.Blocks(c.Reason) || slices.Contains(r.Refusals, c.Reason)) && !slices.Contains(planned.Blockers, blocker) {
			planned.Blockers = append(planned.Blockers, blocker)
		}
		if c.Type == "UpdatePending" && c.Status == metav1.ConditionTrue {
			planned.Held = c.Message
		}
	}
	return planned, err
}

func (r Report) count(match func(Service) bool) int {
	n := 0
	for _, s := range r.Services {
		if match(s) {
			n++
		}
	}
	return n
}

func blocked(s Service) bool  { return len(s.Blockers) > 0 }
func endsPods(s Service) bool { return slices.ContainsFunc(s.Changes, Change.EndsPods) }

// ExitCode is 0 if nothing blocks and every running pod would stay.
func (r Report) ExitCode() int {
	switch {
	case len(r.Blockers) > 0 || r.count(blocked) > 0:
		return ExitBlocked
	case r.count(endsPods) > 0:
		return ExitEndsPods
	}
	return 0
}

// WriteText prints the report for a person.
func (r Report) WriteText(w io.Writer) error {
	var out strings.Builder
	for _, s := range r.Services {
		if len(s.Changes)+len(s.Blockers) == 0 && s.Held == "" {
			fmt.Fprintf(&out, "%s/%s: no change\n", s.Namespace, s.Name)
			continue
		}
		fmt.Fprintf(&out, "%s/%s\n", s.Namespace, s.Name)
		for _, c := range s.Changes {
			fmt.Fprintf(&out, "  %-8s %s %s\n", c.Action, c.Kind, c.Name)
			for line := range strings.Lines(c.Diff) {
				out.WriteString("      " + line)
			}
		}
		if s.Held != "" {
			fmt.Fprintf(&out, "  %-8s %s\n", "held", s.Held)
		}
		for _, b := range s.Blockers {
			fmt.Fprintf(&out, "  %-8s %s: %s\n", "blocked", b.Reason, b.Message)
		}
	}
	for _, b := range r.Blockers {
		fmt.Fprintf(&out, "Blocker %s: %s\n", b.Reason, b.Message)
	}
	for _, subject := range r.Unchecked {
		fmt.Fprintf(&out, "Not checked, for want of cluster-wide read access: %s\n", subject)
	}
	fmt.Fprintf(&out, "Services: %d. With pods restarted or removed: %d. Blocked: %d. Blockers in the cluster: %d.\n",
		len(r.Services), r.count(endsPods), r.count(blocked), len(r.Blockers))
	_, err := io.WriteString(w, out.String())
	return err
}
