package command

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/rollouts"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/internal/history"
)

func newRollout(s *session) *cobra.Command {
	cmd := group(&cobra.Command{Use: "rollout", Short: "Follow, undo or release a change to a model's pods"})
	cmd.AddCommand(newRolloutStatus(s), newRolloutHistory(s), newRolloutUndo(s), newRolloutRelease(s))
	return cmd
}

func newRolloutStatus(s *session) *cobra.Command {
	var waiter rollouts.Waiter
	var watch bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Wait until every pod runs the present spec",
		Long: `Wait until every pod runs the present spec and the service is Ready. It exits with 4 at once on a
rollback, a passed deadline or an invalid spec, and after --patience on any other failure. It keeps
waiting while a pod cannot be scheduled.`,
		Example: "  kubectl apply -f chat.yaml && kubectl quartet rollout status chat --timeout 30m",
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", true, "Wait; with false, only say how it stands")
	cmd.Flags().DurationVar(&waiter.Patience, "patience", rollouts.DefaultPatience, "How long pods may fail before the rollout counts as failed")
	addTimeoutFlag(cmd, &timeout, 0)
	return s.forOne(cmd, func(ctx context.Context, c *cluster.Cluster, service *cluster.Service) error {
		ctx, cancel := cluster.WithTimeout(ctx, timeout)
		defer cancel()
		waiter.Once = !watch
		progress, err := s.awaitRollout(ctx, c, service, waiter)
		return errors.Join(err, s.show(progress, func(out *terminal.Printer) {
			if progress.Done {
				out.Linef("%s %s has rolled out: %d/%d replicas ready", terminal.Good, service, progress.ReadyReplicas, progress.Replicas)
			} else if err == nil {
				s.reportProgress(service, progress)
			}
		}))
	})
}

// awaitRollout reports each step, and a failure. Success is the caller's to report.
func (s *session) awaitRollout(ctx context.Context, c *cluster.Cluster, service *cluster.Service, waiter rollouts.Waiter) (rollouts.Progress, error) {
	said := map[string]bool{}
	waiter.Report = func(p rollouts.Progress) {
		// A cause can be long, and would bury the steps if each of them repeated it.
		if said[p.Message] {
			p.Message = ""
		}
		said[p.Message] = true
		s.reportProgress(service, p)
	}
	progress, err := waiter.Wait(ctx, c, service)
	if err != nil {
		return progress, fmt.Errorf("%s has not rolled out: %w", service, err)
	}
	if !progress.Failed {
		return progress, nil
	}
	s.progress().Paragraph("", terminal.Red.Of(terminal.Bad.Value+" "), fmt.Sprintf("%s: %s: %s", service, progress.Reason, progress.Message))
	s.progress().Linef("For the fix: kubectl quartet status %s", service.Args())
	return progress, errFound
}

func (s *session) reportProgress(service *cluster.Service, p rollouts.Progress) {
	text := strings.TrimSpace(fmt.Sprintf("%s: %s, %d/%d replicas ready. %s", service, p.Reason, p.ReadyReplicas, p.Replicas, p.Message))
	s.progress().Paragraph("", terminal.Cyan.Of(terminal.Waiting.Value+" "), text)
}

func newRolloutHistory(s *session) *cobra.Command {
	return s.forOne(&cobra.Command{
		Use:   "history NAME",
		Short: "List the last ten rollouts, with what changed and how each ended",
		Long:  "List the last ten rollouts, with what changed and how each ended. With -o json, each has its pod-shaping fields.",
	}, func(ctx context.Context, c *cluster.Cluster, service *cluster.Service) error {
		revisions, err := rollouts.HistoryOf(ctx, c, service)
		if err != nil {
			return err
		}
		return s.show(revisions, func(out *terminal.Printer) {
			printHistory(out, "REVISION", revisions.Model)
			if revisions.Scheduler != nil {
				out.Linef("")
				printHistory(out, "SCHEDULER REVISION", revisions.Scheduler)
			}
		})
	})
}

func printHistory(out *terminal.Printer, heading string, revisions []rollouts.Revision) {
	const shown = 2
	styles := map[history.Outcome]terminal.Style{history.RolledOut: terminal.Green, history.RolledBack: terminal.Red, history.RollingOut: terminal.Cyan}
	var rows [][]terminal.Text
	for i, r := range revisions {
		outcome, changed := string(r.Outcome), terminal.Plain.Of(strings.Join(r.Changed[:min(len(r.Changed), shown)], ", "))
		if r.Reason != "" {
			outcome += " (" + r.Reason + ")"
		}
		switch {
		case len(r.Changed) > shown:
			changed.Value += fmt.Sprintf(" and %d more", len(r.Changed)-shown)
		case i == 0 || r.Fields == nil || revisions[i-1].Fields == nil:
			changed = terminal.Neutral
		case len(r.Changed) == 0:
			changed = terminal.Faint.Of("nothing in the spec")
		}
		rows = append(rows, []terminal.Text{
			terminal.Plain.Of(strconv.FormatInt(r.Number, 10)), styles[r.Outcome].Of(outcome), terminal.Plain.Of(duration.HumanDuration(time.Since(r.Created))), changed,
		})
	}
	out.Table([]string{heading, "OUTCOME", "AGE", "CHANGED"}, rows)
}

func newRolloutUndo(s *session) *cobra.Command {
	var to rollouts.Target
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "undo NAME",
		Short: "Give the pods the spec of an earlier rollout",
		Long: `Write the pod-shaping fields of an earlier revision back into the service. Its replicas, scaling, routes
and metadata stay as they are, and so do its configs and runtimes. Change your manifest too, or
applying it will redo the edit.`,
		Example: `  kubectl quartet rollout undo chat
  kubectl quartet rollout undo chat --to-revision 3 --dry-run`,
	}
	cmd.Flags().Int64Var(&to.Model, "to-revision", 0, "The model's revision; the default is to take the latest edit back")
	cmd.Flags().Int64Var(&to.Scheduler, "to-scheduler-revision", 0, "The revision of an LLMInferenceService's scheduler")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Show the change, and do not make it")
	return s.forOne(cmd, func(ctx context.Context, c *cluster.Cluster, service *cluster.Service) error {
		var opts []client.PatchOption
		if dryRun {
			opts = append(opts, client.DryRunAll)
		}
		undone, err := rollouts.Undo(ctx, c, service, to, opts...)
		if err != nil {
			return err
		}
		s.warnOfGitOps(service, "Revert the change in its source too.")
		if undone.Outcome != history.RolledOut {
			s.warn(fmt.Sprintf("%s never finished rolling out (%s), so its pods may not start.", undone.Target, undone.Outcome))
		}
		return s.show(undone, func(out *terminal.Printer) {
			out.Diff("", undone.Diff)
			if dryRun {
				out.Linef("%s %s would go back to %s. Nothing was changed.", terminal.Neutral, service, undone.Target)
				return
			}
			out.Linef("%s %s asks for the pods of %s again. To follow it: kubectl quartet rollout status %s", terminal.Good, service, undone.Target, service.Args())
		})
	})
}
