package autoscale

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// State is what is known of one activator. It needs no valid spec. It is zero if there is no activator.
type State struct {
	activation.Lease
	exists bool

	deployment *appsv1.Deployment
	activator  health.Workload
	// replicaNames are the pods that are not terminating, running holds their reports, and newest is when the last was created.
	replicaNames, terminating []string
	running                   activation.Reports
	newest                    time.Time
}

// Of returns the state of the activator of that name.
func (l Live) Of(name string) State {
	lease := children.Get[coordinationv1.Lease](l.Children, name)
	s := State{deployment: children.Get[appsv1.Deployment](l.Children, name)}
	if lease == nil {
		return s
	}
	s.Lease, s.exists, s.running = activation.Read(lease.Annotations), true, activation.Reports{}
	pods := slices.DeleteFunc(slices.Clone(l.Pods), func(pod corev1.Pod) bool {
		return pod.Labels[activation.Label] != name || health.PodEnded(&pod)
	})
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			s.terminating = append(s.terminating, pod.Name)
			continue
		}
		s.replicaNames = append(s.replicaNames, pod.Name)
		if report, ok := s.Reports[pod.Name]; ok {
			s.running[pod.Name] = report
		}
		if created := pod.CreationTimestamp.Time; created.After(s.newest) {
			s.newest = created
		}
	}
	if s.deployment != nil {
		s.activator = health.Deployment(s.deployment, health.Independent, pods...)
	}
	return s
}

// For returns the state of the activator that stands in front of a workload.
func (l Live) For(workload string) State {
	for _, lease := range children.All[*coordinationv1.Lease](l.Children) {
		if activation.Read(lease.Annotations).Orders.Workload == workload {
			return l.Of(lease.Name)
		}
	}
	return State{}
}

// InUse reports whether there is an activator, other than one that has been removed and is draining.
func (s State) InUse() bool { return s.exists && !s.Orders.Leaving }

func (s State) working() bool { return s.activator.HasReadyPod && len(s.running) > 0 }

func (s State) unreachable() bool {
	return s.running.Any(func(r activation.Report) bool { return r.Server == activation.Unreachable })
}

// StandsIn reports whether the activator takes the workload's requests, and so would hold them while it has no ready pod.
func (s State) StandsIn() bool { return s.InUse() && s.Orders.InPath && s.activator.HasReadyPod }

// Owes returns for how long requests may still wait for a workload that is waking. It is zero if none do, or if they wait in vain.
func (s State) Owes(w health.Workload) time.Duration {
	// The activator has the last word, since it learns of a ready pod later than the workload does.
	w.HasReadyPod = false
	if s.holds(w) && s.running.Any(func(r activation.Report) bool { return !r.Idle && r.Server == "" }) {
		return s.Orders.HoldTimeout
	}
	return 0
}

// holds reports whether the requests for a workload are held, and are likely to be answered. A new service
// has not shown that it can start. A wake often has to wait for a node, since the idle one has been removed.
func (s State) holds(w health.Workload) bool {
	starts := (w.Problem == nil && !s.Orders.Overdue) || (w.Problem != nil && reasons.AwaitsNode(w.Problem.Reason))
	return s.StandsIn() && s.Orders.Served != "" && !w.HasReadyPod && starts
}

// Health lets a workload that is waking, or whose only replica is being replaced, count as serving.
func (s State) Health(w health.Workload) health.Workload {
	standsIn := s.holds(w) && w.Problem == nil
	w.Serving = w.Serving || standsIn
	// Ready then stays at the last generation that rolled out.
	if s.Orders.Joining || (standsIn && s.Orders.Served != s.Orders.Revision) {
		w.Current, w.Complete, w.OldPods = false, false, true
	}
	return w
}

// Problem returns why the workload is not being scaled, or nil.
func (s State) Problem() *problem.Problem {
	stays := fmt.Sprintf("%s stays awake and keeps its replicas, because ", s.Orders.Workload)
	switch cause := s.activator.Problem; {
	case !s.exists || s.deployment == nil:
	case !s.activator.HasReadyPod && cause != nil && cause.Reason == reasons.ImagePullFailed:
		return problem.Of(reasons.ActivatorUnavailable, "%sits activator's image cannot be pulled. If the registry is private, this namespace needs "+
			"a pull secret for it, listed in the imagePullSecrets of the model's pods. %s", stays, cause.Message)
	case !s.activator.HasReadyPod && cause != nil && cause.Reason != reasons.ProgressDeadlineExceeded:
		return problem.Of(reasons.ActivatorUnavailable, "%sits activator has no ready pod. %s", stays, cause.Message)
	case !s.activator.HasReadyPod && (cause != nil || s.Orders.Proven != ""):
		return problem.Of(reasons.ActivatorUnavailable, "%sDeployment %s has no ready pod; see its logs, and let it reach the API server", stays, s.deployment.Name)
	case s.unreachable():
		return problem.Of(reasons.ModelUnreachable, "%sits activator cannot connect to its pods or read their metrics; see the logs of Deployment %s, "+
			"and let the pods with the label %s through any NetworkPolicy", stays, s.deployment.Name, activation.Label)
	case s.Orders.Blind != "":
		return problem.Of(reasons.LoadUnknown, "%s%s", stays, s.Orders.Blind)
	}
	return nil
}

// Notices takes the health of a service's workloads, with their pods, and the stored conditions.
func (l Live) Notices(previous []api.Condition, workloads ...health.Workload) (notices []api.Condition) {
	var sleep, degraded *api.Condition
	for _, w := range workloads {
		s := l.For(w.Name)
		switch {
		case s.holds(w) && !w.ScaledToZero:
			sleep = new(status.Notice(reasons.AsleepCondition, reasons.Waking, fmt.Sprintf("%s %s is starting, and its requests are held until it is ready", w.Kind, w.Name)))
		case s.Orders.Asleep && w.ScaledToZero && !w.HasReadyPod && sleep == nil:
			sleep = new(status.Notice(reasons.AsleepCondition, reasons.Asleep, fmt.Sprintf("%s %s was scaled to zero while idle, and the next request wakes it", w.Kind, w.Name)))
		}
		if p := s.Problem(); p != nil && degraded == nil {
			notice := status.Notice(reasons.ScalingDegradedCondition, p.Reason, p.Message)
			degraded = new(health.Steady(status.Find(previous, notice.Type), notice))
		}
	}
	for _, notice := range []*api.Condition{sleep, degraded} {
		if notice != nil {
			notices = append(notices, *notice)
		}
	}
	return notices
}
