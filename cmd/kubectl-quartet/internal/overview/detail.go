package overview

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// Detail is all about one service. Its JSON form is an interface.
type Detail struct {
	Row
	Workloads []Workload `json:"workloads"`
	// Healthy names the conditions that need no attention.
	Healthy []string `json:"healthy"`
	// Findings has the likeliest root cause first.
	Findings []Finding `json:"findings"`
}

// Workload is a Deployment or a LeaderWorkerSet.
type Workload struct {
	Kind          string `json:"kind"`
	Name          string `json:"name"`
	ReadyReplicas int32  `json:"readyReplicas"`
	Replicas      int32  `json:"replicas"`
	GPUs          int64  `json:"gpus"`
	Pods          []Pod  `json:"pods"`

	state health.State
}

// Pod is one of a workload's.
type Pod struct {
	Name string `json:"name"`
	// Status is Ready, Starting, Initializing, Terminating, or the reason of a failure.
	Status   string `json:"status"`
	Failing  bool   `json:"failing"`
	Restarts int32  `json:"restarts"`
	Node     string `json:"node,omitempty"`
}

// Finding is one thing that the status says, which several conditions may repeat.
type Finding struct {
	Conditions []string `json:"conditions"`
	Reason     string   `json:"reason"`
	Message    string   `json:"message"`
	Fix        string   `json:"fix,omitempty"`
	// Commands are what to run next.
	Commands []string `json:"commands,omitempty"`

	value metav1.ConditionStatus
}

// DetailOf describes a service.
func DetailOf(s *cluster.Service, workloads []cluster.Workload, pods []corev1.Pod) Detail {
	d := Detail{Row: RowOf(s, workloads), Workloads: []Workload{}, Healthy: []string{}, Findings: []Finding{}}
	for _, w := range workloads {
		shown := Workload{Kind: w.Health.Kind, Name: w.GetName(), ReadyReplicas: w.Ready, Replicas: w.Wanted, GPUs: w.GPUs, Pods: []Pod{}, state: w.Health.State()}
		for i := range pods {
			if w.Has(&pods[i]) {
				shown.Pods = append(shown.Pods, podOf(&pods[i]))
			}
		}
		d.Workloads = append(d.Workloads, shown)
	}
	conditions := slices.Clone(s.Status.Conditions)
	if s.Condition(status.Ready).Type == "" {
		conditions = append(conditions, status.Unknown(status.Ready, reasons.WaitingForController, "No controller has reported on this service"))
	}
	slices.SortStableFunc(conditions, func(a, b api.Condition) int { return cmp.Compare(urgency(b), urgency(a)) })
	for _, c := range conditions {
		d.add(s, c)
	}
	return d
}

// urgency puts Ready's cause first, then other failures, then notices.
func urgency(c api.Condition) int {
	if rank := reasons.Rank(c); rank == 0 || c.Type != status.Ready {
		return 2 * rank
	}
	return 2*reasons.Rank(c) + 1
}

// summaries only repeat other conditions, or are records of the controllers'.
var summaries = []string{
	status.Ready, llmstatus.WorkloadsReady, llmstatus.RouterReady, llmstatus.RouterRequested, llmstatus.WorkloadUpdatePending, llmstatus.SchedulerUpdatePending, "Stopped",
}

// isNotice reports whether a condition is True because there is something to say. Any other is True when all is well.
func isNotice(c api.Condition) bool {
	progress := []string{history.Condition, llmstatus.PoolMirrored, llmstatus.PoolMigrated}
	return c.Message != "" && !strings.HasSuffix(c.Type, "Ready") && !slices.Contains(progress, c.Type)
}

func (d *Detail) add(s *cluster.Service, c api.Condition) {
	switch {
	case slices.Contains(summaries, c.Type) && (c.Type != status.Ready || c.Status == metav1.ConditionTrue):
		return
	case c.Status == metav1.ConditionTrue && !isNotice(c):
		d.Healthy = append(d.Healthy, c.Type)
		return
	}
	i := slices.IndexFunc(d.Findings, func(f Finding) bool {
		return f.Reason == c.Reason && (f.Message == c.Message || c.Reason == status.ReasonStopped)
	})
	if i < 0 {
		i, d.Findings = len(d.Findings), append(d.Findings, Finding{Reason: c.Reason, Message: c.Message, Fix: fixOf(c.Reason), Commands: commandsFor(s, c), value: c.Status})
	}
	d.Findings[i].Conditions = append(d.Findings[i].Conditions, c.Type)
}

var markdownLink = regexp.MustCompile(`\[([^\]]*)\]\(([^)]*)\)`)

// fixOf turns a row of the troubleshooting page into plain text.
func fixOf(reason string) string {
	for _, section := range reasons.Table {
		for _, entry := range section.Entries {
			if entry.Reason != reason || strings.HasPrefix(entry.Fix, "None") {
				continue
			}
			fix := strings.ReplaceAll(markdownLink.ReplaceAllString(entry.Fix, "$1"), "`", "") + "."
			if link := markdownLink.FindStringSubmatch(entry.Fix); link != nil && !strings.HasPrefix(link[2], "#") {
				fix += " See docs/" + link[2]
			}
			return fix
		}
	}
	return ""
}

func commandsFor(s *cluster.Service, c api.Condition) (commands []string) {
	add := func(verb string) { commands = append(commands, "kubectl quartet "+verb+" "+s.Args()) }
	switch c.Reason {
	case reasons.CrashLoop, reasons.ModelDownloadFailed, reasons.OutOfMemory, reasons.KilledWhileLoading, reasons.MinimumReplicasUnavailable, reasons.ProgressDeadlineExceeded:
		add("logs")
	case llmstatus.ReasonUpdateHeld:
		add("diff")
		add("rollout release")
	case reasons.Stopped:
		add("resume")
	case reasons.WaitingForController, reasons.Unschedulable, problem.CRDNotInstalled, reasons.GatewaysNotReady:
		commands = append(commands, "kubectl quartet check")
	}
	failsBesideOldPods := c.Type == history.Condition && reasons.ClassOf(c.Reason) == reasons.Failed && s.Is(status.Ready)
	invalidEdit := reasons.InSpec(c.Reason) && s.GetGeneration() > 1 && !s.Is(history.Condition)
	if failsBesideOldPods || invalidEdit || c.Reason == reasons.RolledBack {
		add("rollout undo")
	}
	return commands
}

func podOf(pod *corev1.Pod) Pod {
	shown := Pod{Name: pod.Name, Node: pod.Spec.NodeName, Status: "Starting"}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		shown.Restarts += container.RestartCount
	}
	switch problem := health.Pod(pod); {
	case pod.DeletionTimestamp != nil:
		shown.Status = "Terminating"
	case cluster.IsReady(pod):
		shown.Status = status.Ready
	case problem != nil:
		shown.Status, shown.Failing = problem.Reason, reasons.PodsFail(problem.Reason)
	case health.PodCondition(pod, corev1.PodInitialized).Status == corev1.ConditionFalse:
		shown.Status = "Initializing"
	}
	return shown
}
