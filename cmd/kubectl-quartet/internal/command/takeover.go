package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/takeover"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
)

type takeoverOptions struct {
	takeover.Takeover
	dryRun, undo, finish, yes bool
	answers                   *bufio.Reader
}

func newTakeover(s *session) *cobra.Command {
	o := &takeoverOptions{answers: bufio.NewReader(s.streams.In)}
	cmd := &cobra.Command{
		Use:   "takeover [--dry-run] [--undo|--finish]",
		Short: "Take a cluster's services over from KServe",
		Long: `Once Quartet is installed beside KServe, stop KServe and give its services to Quartet. No LLM pod restarts.

It shows its plan and asks first. It keeps the way back and a journal in the cluster, so after an
interruption you run it again, and anyone can undo it. It exits with 4 if it is blocked, or if a service is
not as it was afterwards. With --dry-run, it exits with 3 if pods would restart.`,
		Example: `  kubectl quartet takeover --dry-run
  kubectl quartet takeover
  kubectl quartet takeover --undo`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case o.undo && o.finish:
				return usagef("give only one of --undo and --finish")
			case o.undo:
				return s.takeover(cmd.Context(), o, takeover.Undo)
			case o.finish:
				return s.takeover(cmd.Context(), o, takeover.Finish)
			}
			return s.takeover(cmd.Context(), o, takeover.Move)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.dryRun, "dry-run", false, "Show the plan, and change nothing")
	flags.BoolVar(&o.undo, "undo", false, "Give the services back to KServe")
	flags.BoolVar(&o.finish, "finish", false, "Delete KServe's stopped controllers and the way back")
	flags.BoolVarP(&o.yes, "yes", "y", false, "Do not ask")
	flags.BoolVar(&o.LeaveUnmanaged, "leave-unmanaged", false, "Go on although nothing would reconcile Knative services, graphs or trained models")
	flags.BoolVar(&o.IgnoreGitOps, "ignore-gitops", false, "Go on although KServe's objects carry the marks of a GitOps tool or an operator")
	flags.DurationVar(&o.Observe, "observe", 15*time.Second, "How long to wait before the last check of the services")
	flags.DurationVar(&o.Timeout, "timeout", 10*time.Minute, "How long each step may take; 0 means for ever")
	return cmd
}

func (s *session) takeover(ctx context.Context, o *takeoverOptions, action takeover.Action) (err error) {
	if o.Cluster, o.Installation, err = s.connectToInstallation(ctx); err != nil {
		return err
	}
	plan, err := o.Prepare(ctx, action)
	if err != nil {
		return err
	}
	if len(plan.Steps) > 0 {
		s.progress().Linef("Cluster %s, with Quartet in namespace %s\n", o.Cluster.Config.Host, o.Installation.Namespace)
	}
	plan.Print(s.progress())
	if err = exitWith(plan.ExitCode()); !o.dryRun && len(plan.Steps) > 0 && len(plan.Blockers) == 0 {
		err = s.carryOut(ctx, o, plan)
	}
	if showErr := s.show(plan, func(*terminal.Printer) {}); showErr != nil {
		return showErr
	}
	if errors.Is(err, takeover.ErrChanged) {
		return s.offerUndo(ctx, o, plan)
	}
	return err
}

var farewells = map[takeover.Action]string{
	takeover.Move: "Quartet has taken over. To see the updates that it holds: kubectl quartet diff\n" +
		"To go back: kubectl quartet takeover --undo\nOnce you will not go back: kubectl quartet takeover --finish\n",
	takeover.Undo:   "KServe has its services back. Quartet is still installed, and writes nothing; remove it with helm uninstall.\n",
	takeover.Finish: "KServe's controllers are gone.\n",
}

func (s *session) carryOut(ctx context.Context, o *takeoverOptions, plan *takeover.Plan) error {
	if !o.yes && !s.confirm(ctx, o, "Go on?") {
		return errors.New("nothing was changed; answer y, or give --yes")
	}
	out := s.progress()
	err := o.Run(ctx, plan, func(step *takeover.Step) {
		out.Paragraph("", terminal.Green.Of(terminal.Good.Value+" "), step.Description)
	})
	switch {
	case err == nil:
		out.Print("\n" + farewells[plan.Action])
	case errors.Is(err, takeover.ErrChanged):
	case plan.Action == takeover.Move:
		s.notes.Linef("Run the same command again to resume, or with --undo to go back.")
	default:
		s.notes.Linef("Run the same command again to resume.")
	}
	return err
}

// offerUndo never undoes by itself under --yes, since that restarts the services which have rolled.
func (s *session) offerUndo(ctx context.Context, o *takeoverOptions, plan *takeover.Plan) error {
	out := s.progress()
	plan.PrintChanged(out)
	out.Linef("To go back: kubectl quartet takeover --undo\nTo check again: kubectl quartet takeover\nTo accept this: kubectl quartet takeover --finish")
	if o.yes || s.json() || !s.confirm(ctx, o, "Show the plan of --undo now?") {
		return errFound
	}
	return errors.Join(s.takeover(ctx, o, takeover.Undo), errFound)
}

// confirm takes the end of the input, or an interrupt, for no.
func (s *session) confirm(ctx context.Context, o *takeoverOptions, question string) bool {
	s.notes.Print(fmt.Sprintf("%s [y/N] ", question))
	answered := make(chan string, 1)
	go func() {
		line, _ := o.answers.ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	defer s.notes.Print("\n")
	select {
	case <-ctx.Done():
		return false
	case answer := <-answered:
		return slices.Contains([]string{"y", "yes"}, answer)
	}
}
