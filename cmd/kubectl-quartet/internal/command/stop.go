package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/rollouts"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
)

// switched is what became of a service that was stopped or resumed. Its JSON form is an interface.
type switched struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Done is false if the command did not wait, or the wait failed.
	Done bool `json:"done"`
	// Pods and GPUs are those that a stop frees, or that a resumed service has.
	Pods int   `json:"pods"`
	GPUs int64 `json:"gpus"`
}

func (r *switched) count(pods []corev1.Pod) {
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return health.PodEnded(&pod) })
	r.Pods, r.GPUs = len(pods), cluster.GPUsHeld(pods)
}

// A toggle is one direction: the value of the stop annotation, and the wait for its effect.
type toggle struct {
	value *string
	verb  string
	await func(context.Context, *cluster.Cluster, *cluster.Service, *switched) error
}

func newStop(s *session) *cobra.Command {
	return s.newToggle(toggle{new("true"), "stopping", s.awaitStopped}, &cobra.Command{
		Use:   "stop NAME...",
		Short: "Remove a service's pods and routes, and keep its spec",
		Long:  "Stop services, wait until their pods are gone, and say how many GPUs that has freed.",
	})
}

func newResume(s *session) *cobra.Command {
	return s.newToggle(toggle{nil, "resuming", s.awaitResumed}, &cobra.Command{
		Use:   "resume NAME...",
		Short: "Start a stopped service again",
		Long:  "Resume services, wait until they are Ready, and say how many GPUs they have. A resumed service takes any held update.",
	})
}

func (s *session) newToggle(t toggle, cmd *cobra.Command) *cobra.Command {
	var wait bool
	var timeout time.Duration
	cmd.Flags().BoolVar(&wait, "wait", true, "Wait for the result")
	addTimeoutFlag(cmd, &timeout, 0)
	cmd.Args, cmd.ValidArgsFunction = takes(1, -1), s.completeServices(-1)
	cmd.RunE = func(cmd *cobra.Command, refs []string) error {
		c, services, err := s.find(cmd.Context(), refs...)
		if err != nil {
			return err
		}
		results := make([]switched, len(services))
		for i, service := range services {
			if results[i], err = s.flip(cmd.Context(), c, service, t); err != nil {
				return err
			}
		}
		ctx, cancel := cluster.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		var errs []error
		for i := 0; wait && i < len(services); i++ {
			errs = append(errs, t.await(ctx, c, services[i], &results[i]))
			results[i].Done = errs[i] == nil
		}
		return errors.Join(append(errs, s.show(map[string][]switched{"services": results}, func(*terminal.Printer) {}))...)
	}
	return cmd
}

func (s *session) flip(ctx context.Context, c *cluster.Cluster, service *cluster.Service, t toggle) (switched, error) {
	result := switched{Kind: service.Kind.Kind, Namespace: service.GetNamespace(), Name: service.GetName()}
	if unmanaged := service.Condition("Unmanaged"); service.Is("Unmanaged") {
		return result, fmt.Errorf("%s: %s", service, unmanaged.Message)
	}
	pods, err := c.Pods(ctx, service)
	if result.count(pods); err != nil || names.Stopped(service) == (t.value != nil) {
		return result, err
	}
	s.warnOfGitOps(service, "Change the annotation "+names.StopAnnotation+" in its source.")
	if err := c.Annotate(ctx, service, names.StopAnnotation, t.value); err != nil {
		return result, err
	}
	s.progress().Linef("%s %s is %s", terminal.Waiting, service, t.verb)
	return result, nil
}

func (s *session) awaitStopped(ctx context.Context, c *cluster.Cluster, service *cluster.Service, result *switched) error {
	left := *result
	if err := c.Until(ctx, service.Watched(), func(ctx context.Context) (bool, error) {
		now, err := c.Reread(ctx, service)
		if err != nil {
			return false, err
		}
		if !names.Stopped(now) {
			return false, errors.New("someone has resumed it")
		}
		pods, err := c.Pods(ctx, now)
		if err != nil {
			return false, err
		}
		left.count(pods)
		return left.Pods == 0 && now.Condition(status.Ready).Reason == status.ReasonStopped, nil
	}); err != nil {
		return fmt.Errorf("%s has not stopped, and still has %s: %w", service, terminal.Count(left.Pods, "pod"), err)
	}
	s.progress().Linef("%s %s is stopped: %s removed, %s freed", terminal.Good, service, terminal.Count(result.Pods, "pod"), terminal.Count(result.GPUs, "GPU"))
	return nil
}

func (s *session) awaitResumed(ctx context.Context, c *cluster.Cluster, service *cluster.Service, result *switched) error {
	if _, err := s.awaitRollout(ctx, c, service, rollouts.Waiter{Patience: rollouts.DefaultPatience}); err != nil {
		return err
	}
	pods, err := c.Pods(ctx, service)
	if err != nil {
		return err
	}
	result.count(pods)
	s.progress().Linef("%s %s is Ready: %s, with %s", terminal.Good, service, terminal.Count(result.Pods, "pod"), terminal.Count(result.GPUs, "GPU"))
	return nil
}
