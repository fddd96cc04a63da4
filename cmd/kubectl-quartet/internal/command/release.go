package command

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/rollouts"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
)

type releaseOptions struct {
	selection
	all, untilDone, dryRun bool
	most                   int
	timeout                time.Duration
}

// release is what became of one service. Its JSON form is an interface.
type release struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Released  bool   `json:"released"`
	// Skipped says why the service is left as it is.
	Skipped string `json:"skipped,omitempty"`

	service *cluster.Service
	named   bool
}

func (r *release) printSkipped(out *terminal.Printer) {
	out.Linef("%s %s in %s is skipped: %s", terminal.Neutral, r.service, r.Namespace, r.Skipped)
}

func newRolloutRelease(s *session) *cobra.Command {
	var o releaseOptions
	cmd := &cobra.Command{
		Use:   "release (NAME... | -l SELECTOR | --all | -A) [--max N]",
		Short: "Restart pods with their held update",
		Long: `Release held updates, in order of namespace and name. kubectl quartet diff shows what they change. For a
service that you name, it also tries a change again that was rolled back.

With --max, it releases that many and leaves the rest held. Add --until-done to release the next whenever
one has rolled out, until all have or one fails.`,
		Example: `  kubectl quartet rollout release chat
  kubectl quartet rollout release -l tier=staging --max 5
  kubectl quartet rollout release -A --max 2 --until-done`,
		ValidArgsFunction: s.completeServices(-1),
		RunE: func(cmd *cobra.Command, refs []string) error {
			switch {
			case (len(refs) > 0) == (o.all || o.selection != selection{}):
				return usagef("give either a NAME, or one of -l, --all and -A")
			case o.most < 1 && cmd.Flags().Changed("max"):
				return usagef("--max is %d; it must be at least 1", o.most)
			}
			ctx, cancel := cluster.WithTimeout(cmd.Context(), o.timeout)
			defer cancel()
			c, releases, err := s.chooseReleases(ctx, o, refs)
			if err != nil {
				return err
			}
			err = s.release(ctx, c, releases, o)
			return errors.Join(err, s.show(map[string][]*release{"services": releases}, func(*terminal.Printer) {}))
		},
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "Take every service of the namespace")
	cmd.Flags().IntVar(&o.most, "max", 0, "Release no more than this many at once")
	cmd.Flags().BoolVar(&o.untilDone, "until-done", false, "Wait for each to roll out, and go on with the rest; --max then defaults to 1")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Say which would be released, and change nothing")
	addTimeoutFlag(cmd, &o.timeout, 0)
	return cmd
}

func (s *session) chooseReleases(ctx context.Context, o releaseOptions, refs []string) (*cluster.Cluster, []*release, error) {
	c, services, err := s.find(ctx, refs...)
	if err == nil && len(refs) == 0 {
		services, err = s.selected(ctx, c, o.selection)
		services = slices.DeleteFunc(services, func(service *cluster.Service) bool { return !service.Is(llmstatus.UpdatePending) })
	}
	releases := []*release{}
	for _, service := range services {
		releases = append(releases, &release{
			Kind: service.Kind.Kind, Namespace: service.GetNamespace(), Name: service.GetName(), Skipped: whyNotRelease(service, len(refs) > 0),
			service: service, named: len(refs) > 0,
		})
	}
	return c, releases, err
}

func (s *session) selected(ctx context.Context, c *cluster.Cluster, chosen selection) ([]*cluster.Service, error) {
	namespace, _, err := s.kubectl.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	_, options, err := chosen.scope(namespace, nil)
	if err != nil {
		return nil, err
	}
	return c.Services(ctx, options...)
}

// whyNotRelease follows the rules of automatic updates for a service that the user has not named.
func whyNotRelease(s *cluster.Service, named bool) string {
	const override = "; name it to release it anyway"
	switch {
	case !s.Is(llmstatus.UpdatePending) && s.Condition(history.Condition).Reason != reasons.RolledBack:
		return "nothing is held"
	case named:
		return ""
	case names.OptedOut(s):
		return "it has the annotation " + names.OptOutAnnotation + override
	case reasons.LacksInput(s.Status.Conditions):
		return "something that its pods were made from is missing, or the ConfigMap is invalid" + override
	case !s.Is(status.Ready):
		return "it is not Ready" + override
	case reasons.AnyPodsFail(s.Status.Conditions):
		return "some of its pods fail" + override
	}
	return ""
}

func (s *session) release(ctx context.Context, c *cluster.Cluster, releases []*release, o releaseOptions) error {
	out := s.progress()
	var due []*release
	for _, r := range releases {
		if r.Skipped == "" {
			due = append(due, r)
		} else {
			r.printSkipped(out)
		}
	}
	now, atOnce := due, 1
	if o.untilDone && !o.dryRun {
		atOnce = max(o.most, 1)
	} else if o.most > 0 && !o.untilDone {
		now = due[:min(len(due), o.most)]
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, r := range now {
		group.Go(func() error { return s.releaseOne(ctx, c, r, o) })
	}
	err := group.Wait()
	due = slices.DeleteFunc(due, func(r *release) bool { return r.Skipped != "" })
	if left := slices.DeleteFunc(slices.Clone(due), func(r *release) bool { return r.Released }); len(releases) == 0 {
		out.Linef("No update is held.")
	} else if len(left) > 0 && !o.dryRun {
		out.Linef("%s Released %d of %d; the rest are still held.", terminal.Neutral, len(due)-len(left), len(due))
	}
	return err
}

func (s *session) releaseOne(ctx context.Context, c *cluster.Cluster, r *release, o releaseOptions) error {
	// After one failure, no more are released.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	out := s.progress()
	if o.dryRun {
		out.Linef("%s %s in %s would be released", terminal.Neutral, r.service, r.Namespace)
		return nil
	}
	// Its turn may come hours after the list was made.
	switch current, err := c.Reread(ctx, r.service); {
	case cluster.Absent(err):
		r.Skipped = "it has been deleted"
	case err != nil:
		return err
	default:
		r.service, r.Skipped = current, whyNotRelease(current, r.named)
	}
	if r.Skipped != "" {
		r.printSkipped(out)
		return nil
	}
	if err := c.Annotate(ctx, r.service, names.RolloutAnnotation, new(time.Now().UTC().Format(time.RFC3339Nano))); err != nil {
		return err
	}
	r.Released = true
	out.Linef("%s %s in %s is released", terminal.Good, r.service, r.Namespace)
	if !o.untilDone {
		return nil
	}
	_, err := s.awaitRollout(ctx, c, r.service, rollouts.Waiter{Patience: rollouts.DefaultPatience})
	if err == nil {
		out.Linef("%s %s in %s has rolled out", terminal.Good, r.service, r.Namespace)
	}
	return err
}
