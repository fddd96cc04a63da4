// Package logs chooses the container whose log explains how a service stands, and reads it.
package logs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Choice is one container of one pod.
type Choice struct {
	Pod    *corev1.Pod
	Status corev1.ContainerStatus
	// Problem is what is wrong with the container or its pod, or nil.
	Problem *problem.Problem
}

// Choose returns the container that fails, else the one that a new pod waits for, else the model server.
// A name limits the choice to containers of that name. The pods are the newest first, and there is at least one.
func Choose(pods []corev1.Pod, name string) (Choice, error) {
	cause := health.Pods(pods)
	var choices []Choice
	var known []string
	for i := range pods {
		for _, choice := range containersOf(&pods[i]) {
			known = append(known, choice.Status.Name)
			if name == "" || choice.Status.Name == name {
				choices = append(choices, choice)
			}
		}
	}
	if len(choices) == 0 {
		return Choice{}, fmt.Errorf("no pod has a container %s; choose from %s", name, strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "))
	}
	slices.SortStableFunc(choices, func(a, b Choice) int { return slices.Compare(b.interest(cause), a.interest(cause)) })
	return choices[0], nil
}

func containersOf(pod *corev1.Pod) (choices []Choice) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		others := func(s corev1.ContainerStatus) bool { return s.Name != container.Name }
		// The controllers' own diagnosis, of a pod that has only this container.
		alone := *pod
		alone.Status.InitContainerStatuses = slices.DeleteFunc(slices.Clone(pod.Status.InitContainerStatuses), others)
		alone.Status.ContainerStatuses = slices.DeleteFunc(slices.Clone(pod.Status.ContainerStatuses), others)
		statuses := append(slices.Concat(alone.Status.InitContainerStatuses, alone.Status.ContainerStatuses), corev1.ContainerStatus{Name: container.Name})
		choices = append(choices, Choice{Pod: pod, Status: statuses[0], Problem: health.Pod(&alone)})
	}
	return choices
}

// interest is compared item by item, so an earlier one outweighs all that follow.
func (c Choice) interest(cause *problem.Problem) (score []int) {
	for _, holds := range []bool{
		c.Pod.DeletionTimestamp == nil,
		cause != nil && c.Problem != nil && *c.Problem == *cause,
		!health.PodEnded(c.Pod),
		cluster.RunsModel(c.Pod),
		c.Status.State.Running != nil && (!c.Status.Ready || c.isInitializing()) && !cluster.IsReady(c.Pod),
		c.Status.Name == llm.MainContainer || c.Status.Name == "kserve-container",
		cmp.Or(c.Pod.Labels[lwsv1.WorkerIndexLabelKey], "0") == "0",
		c.Status.RestartCount > 0,
		podspec.Container(c.Pod.Spec.Containers, c.Status.Name) != nil,
	} {
		if score = append(score, 0); holds {
			score[len(score)-1] = 1
		}
	}
	return score
}

// isInitializing reports whether it is an init container that must end before the pod goes on.
func (c Choice) isInitializing() bool {
	return slices.ContainsFunc(c.Pod.Spec.InitContainers, func(container corev1.Container) bool {
		return container.Name == c.Status.Name && container.RestartPolicy == nil
	})
}

// Run is one life of a container.
type Run struct {
	Previous bool
	// Ended is nil while it runs.
	Ended *corev1.ContainerStateTerminated
}

// Runs lists those that have a log, the earlier first. A container that never started has none.
func (c Choice) Runs() (runs []Run) {
	if ended := c.Status.LastTerminationState.Terminated; ended != nil {
		runs = append(runs, Run{Previous: true, Ended: ended})
	}
	if state := c.Status.State; state.Running != nil || state.Terminated != nil {
		runs = append(runs, Run{Ended: state.Terminated})
	}
	return runs
}

// String says how the run stands.
func (r Run) String() string {
	which := "current run"
	if r.Previous {
		which = "previous run"
	}
	if r.Ended == nil {
		return which
	}
	return fmt.Sprintf("%s, which exited with code %d (%s)", which, r.Ended.ExitCode, cmp.Or(r.Ended.Reason, "no reason given"))
}

// Read calls each with every line of a run's log, without its line break. A negative tail means all lines.
func (c Choice) Read(ctx context.Context, from *cluster.Cluster, run Run, tail int64, follow bool, each func(line string)) error {
	options := &corev1.PodLogOptions{Container: c.Status.Name, Previous: run.Previous, Follow: follow && run.Ended == nil}
	if tail >= 0 {
		options.TailLines = &tail
	}
	stream, err := from.Typed.CoreV1().Pods(c.Pod.Namespace).GetLogs(c.Pod.Name, options).Stream(ctx)
	if err != nil {
		return fmt.Errorf("read the log of container %s in pod %s: %w", c.Status.Name, c.Pod.Name, err)
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		// The kubelet sends this in place of a log that it has discarded, with no line break and a status of success.
		if errors.Is(err, io.EOF) && strings.HasPrefix(line, "unable to retrieve container logs for ") {
			return errors.New("the node no longer has the log of this run")
		}
		if line != "" {
			each(strings.TrimRight(line, "\r\n"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
