// Package takeover moves a cluster from KServe to an installed Quartet, and back.
//
// Before it changes anything, it stores KServe's objects in Secrets and starts a journal in a ConfigMap.
// Every step can be repeated, and is entered in the journal once it is done. A run that ends at any
// point can therefore be resumed or undone, from any machine.
package takeover

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/shared/dryrun"
)

// Action is what the user asks for.
type Action string

// The actions.
const (
	Move   Action = "takeover"
	Undo   Action = "undo"
	Finish Action = "finish"
	// discard is the end of Undo and of Finish, after which the way back may be incomplete.
	discard Action = "discard"
)

// The reasons of the blockers that only this package reports.
const (
	NotInstalled    = "QuartetNotRunning"
	GitOps          = "ManagedByGitOps"
	Unmanaged       = "WouldBeUnmanaged"
	WouldRestart    = "WouldRestartLLM"
	StepWouldFail   = "StepWouldFail"
	WrongNamespace  = "WrongNamespace"
	KServeNotFound  = "KServeNotFound"
	KServeTooOld    = "KServeTooOld"
	OtherInProgress = "OtherActionInProgress"
)

// Takeover is one run of the command.
type Takeover struct {
	Cluster      *cluster.Cluster
	Installation cluster.Installation
	// Timeout limits each step.
	Timeout time.Duration
	// Observe is how long the services are watched once Quartet has them all.
	Observe time.Duration
	// LeaveUnmanaged and IgnoreGitOps each lift one blocker.
	LeaveUnmanaged, IgnoreGitOps bool

	// journal is nil until the way back is saved.
	journal *journal
	kserve  *kserve
}

// Plan is what a run would do. Its JSON form is an interface.
type Plan struct {
	Action Action `json:"action"`
	// Steps is empty if there is nothing to do, and Note then says why.
	Steps []*Step `json:"steps"`
	Note  string  `json:"note,omitempty"`
	// Restarts are the workloads whose pods would be replaced: by Quartet, or after an undo by KServe.
	Restarts []string `json:"restarts"`
	// Unmanaged is what nothing would reconcile once KServe stops.
	Unmanaged []string         `json:"unmanaged"`
	Blockers  []dryrun.Blocker `json:"blockers"`
	// Changed is what the last step found to be different after a takeover.
	Changed []string `json:"changed,omitempty"`
}

// Step is one entry of the journal.
type Step struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Done        bool   `json:"done"`

	// write makes the step's changes. For a takeover it is first given a client that only makes dry runs.
	write func(context.Context, client.Client) error
	// before and after do what cannot be a dry run, such as waiting. Any of the three may be nil.
	before, after func(context.Context) error
}

func (p *Plan) block(reason, format string, args ...any) {
	p.Blockers = append(p.Blockers, dryrun.Blocker{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// ExitCode is that of the controllers' plan command.
func (p *Plan) ExitCode() int {
	switch {
	case len(p.Blockers) > 0:
		return dryrun.ExitBlocked
	case len(p.Restarts) > 0:
		return dryrun.ExitEndsPods
	}
	return 0
}

// Prepare reads the journal and the cluster, and changes nothing.
func (t *Takeover) Prepare(ctx context.Context, action Action) (*Plan, error) {
	plan := &Plan{Action: action, Steps: []*Step{}, Restarts: []string{}, Unmanaged: []string{}, Blockers: []dryrun.Blocker{}}
	var err error
	if t.journal, err = readJournal(ctx, t.Cluster, t.Installation.Namespace); err != nil {
		return nil, err
	}
	switch {
	case t.journal == nil && action == Move:
		return plan, t.survey(ctx, plan)
	case t.journal == nil:
		return nil, fmt.Errorf("namespace %s has no ConfigMap %s, so there is no takeover to %s; if Quartet was in another, give --system-namespace",
			t.Installation.Namespace, journalName, action)
	case t.journal.Action == discard:
		plan.Action, plan.Steps = discard, []*Step{t.discardStep()}
		return plan, nil
	case t.journal.Action != Move && t.journal.Action != action:
		plan.block(OtherInProgress, "a run with --%[1]s was interrupted; complete it with kubectl quartet takeover --%[1]s", t.journal.Action)
		return plan, nil
	}
	t.kserve = &kserve{}
	if err := t.journal.load(ctx, t.Cluster, wayBack, t.kserve); err != nil {
		return nil, err
	}
	switch action {
	case Move:
		err = t.planResume(ctx, plan)
	case Undo:
		err = t.planUndo(ctx, plan)
	default:
		err = t.planFinish(ctx, plan)
	}
	for _, step := range plan.Steps {
		step.Done = t.journal.has(action, step.Name)
	}
	return plan, err
}

func (t *Takeover) planResume(ctx context.Context, plan *Plan) error {
	if t.journal.has(Move, stepVerify) {
		for _, kind := range cluster.Kinds {
			if len(t.Installation.Controllers) > 0 && t.Installation.Runs(kind) && !slices.Contains(t.kserve.Kinds, kind.Kind) {
				plan.block(OtherInProgress, "an earlier takeover left out the kind %s; end that one with --finish or --undo, and then take this kind over", kind.Kind)
				return nil
			}
		}
		plan.Note = "The takeover is complete. Run it with --finish once you will not go back, or with --undo to go back."
		return nil
	}
	plan.Steps = t.moveSteps(plan)
	// The cluster may have changed since the first run. Once KServe is stopped, the only way is onward.
	if running, err := t.kserve.isRunning(ctx, t.Cluster); err != nil || !running || t.journal.has(Move, stepStop) {
		return err
	}
	return t.check(ctx, plan)
}

// Run takes the steps that are not done, and calls done after each.
func (t *Takeover) Run(ctx context.Context, plan *Plan, done func(*Step)) error {
	if t.journal != nil && t.journal.Action != plan.Action {
		// From here on, nobody can resume the takeover.
		t.journal.Action = plan.Action
		if err := t.journal.write(ctx, t.Cluster); err != nil {
			return err
		}
	}
	for _, step := range plan.Steps {
		if step.Done {
			continue
		}
		if err := t.take(ctx, step); err != nil {
			return fmt.Errorf("step %s: %w", step.Name, err)
		}
		// The last step of an undo or a finish deletes the journal.
		if t.journal != nil {
			if err := t.journal.record(ctx, t.Cluster, step.Name); err != nil {
				return err
			}
		}
		step.Done = true
		done(step)
	}
	return nil
}

func (t *Takeover) take(ctx context.Context, step *Step) (err error) {
	limit := t.Timeout
	if limit > 0 && step.Name == stepVerify {
		limit += t.Observe
	}
	ctx, cancel := cluster.WithTimeout(ctx, limit)
	defer cancel()
	if step.before != nil {
		err = step.before(ctx)
	}
	if step.write != nil && err == nil {
		err = step.write(ctx, t.Cluster)
	}
	if step.after != nil && err == nil {
		err = step.after(ctx)
	}
	return err
}
