package takeover

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

// ErrChanged means that the takeover has disturbed a service. Plan.Changed says how.
var ErrChanged = errors.New("some services are not as they were")

// fleet is the state of every service that is taken over, by UID. It is a stored format.
type fleet map[types.UID]serviceState

type serviceState struct {
	Generation int64 `json:"generation"`
	Ready      bool  `json:"ready"`
	// Templates holds a hash of each workload's pod templates, by its kind, namespace and name.
	Templates map[string]string `json:"templates"`
	// Pods holds the names of an LLM service's running pods, by UID.
	Pods map[types.UID]string `json:"pods,omitempty"`

	service *cluster.Service
}

func (t *Takeover) readFleet(ctx context.Context) (fleet, error) {
	services, err := t.Cluster.Services(ctx)
	if err != nil {
		return nil, err
	}
	workloads, err := t.Cluster.Workloads(ctx, "")
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := t.Cluster.List(ctx, &pods, client.MatchingLabels{llm.LabelPartOf: llm.PartOf}); err != nil {
		return nil, fmt.Errorf("list the pods of LLM services: %w", err)
	}
	running := map[client.ObjectKey]map[types.UID]string{}
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
			key := client.ObjectKey{Namespace: pod.Namespace, Name: pod.Labels[llm.LabelName]}
			if running[key] == nil {
				running[key] = map[types.UID]string{}
			}
			running[key][pod.UID] = pod.Name
		}
	}
	all := fleet{}
	for _, s := range services {
		if !t.kserve.takes(s.Kind) || !t.Installation.Serves(s.GetNamespace()) || s.GetDeletionTimestamp() != nil {
			continue
		}
		state := serviceState{Generation: s.GetGeneration(), Ready: s.Is(status.Ready), Templates: hashTemplates(workloads[s.GetUID()]), service: s}
		if s.Kind == cluster.LLM {
			state.Pods = running[client.ObjectKeyFromObject(s)]
		}
		all[s.GetUID()] = state
	}
	return all, nil
}

func hashTemplates(workloads []cluster.Workload) map[string]string {
	hashes := map[string]string{}
	for _, w := range workloads {
		if !cluster.IsHelper(w) {
			// What was decoded from JSON always encodes.
			text, _ := json.Marshal(cluster.Templates(w.Object))
			hashes[w.Health.Kind+" "+client.ObjectKeyFromObject(w).String()] = fmt.Sprintf("%.12x", sha256.Sum256(text))
		}
	}
	return hashes
}

// saveBaseline notes the services as KServe leaves them. A run that resumes while KServe still works does so again.
func (t *Takeover) saveBaseline(ctx context.Context) error {
	earlier, saved := t.journal.Archives[baseline]
	if running, err := t.kserve.isRunning(ctx, t.Cluster); err != nil || (saved && !running) {
		return err
	}
	services, err := t.readFleet(ctx)
	if err != nil {
		return err
	}
	if err := t.journal.save(ctx, t.Cluster, baseline, services); err != nil || t.journal.Archives[baseline] == earlier {
		return err
	}
	return t.journal.write(ctx, t.Cluster)
}

// reported tells whether Quartet has written the status. KServe's conditions carry no generation.
func reported(s *cluster.Service) bool {
	return slices.ContainsFunc(s.Status.Conditions, func(c api.Condition) bool { return c.ObservedGeneration > 0 }) &&
		(!s.Is(llmstatus.RouterRequested) || s.Condition(llmstatus.RouterReady).ObservedGeneration > 0)
}

// compare leaves out a service that its owner has edited or deleted meanwhile.
func (before fleet) compare(now fleet) (changes, waiting []string) {
	for uid, was := range before {
		is, exists := now[uid]
		if !exists || is.Generation != was.Generation {
			continue
		}
		s := is.service
		name := s.String() + " in " + s.GetNamespace()
		if !reported(s) {
			waiting = append(waiting, name)
		}
		if ready := s.Condition(status.Ready); was.Ready && !is.Ready && ready.Reason != reasons.UnsupportedDeploymentMode {
			changes = append(changes, fmt.Sprintf("%s is no longer Ready: %s. %s", name, ready.Reason, ready.Message))
		}
		for workload, hash := range was.Templates {
			if s.Kind == cluster.LLM && is.Templates[workload] != hash {
				changes = append(changes, fmt.Sprintf("%s: the pod template of %s has changed", name, workload))
			}
		}
		for uid, pod := range was.Pods {
			if is.Pods[uid] == "" {
				changes = append(changes, fmt.Sprintf("%s: pod %s no longer runs", name, pod))
			}
		}
	}
	slices.Sort(changes)
	slices.Sort(waiting)
	return changes, waiting
}

func (t *Takeover) verify(ctx context.Context, plan *Plan) error {
	var before fleet
	if err := t.journal.load(ctx, t.Cluster, baseline, &before); err != nil {
		return err
	}
	var waiting []string
	look := func(ctx context.Context) error {
		now, err := t.readFleet(ctx)
		if err == nil {
			plan.Changed, waiting = before.compare(now)
		}
		return err
	}
	var watched []cluster.Watched
	for _, kind := range t.kserve.kinds() {
		watched = append(watched, cluster.Watched{Kind: kind.GroupVersionKind})
	}
	err := t.Cluster.Until(ctx, watched, func(ctx context.Context) (bool, error) {
		err := look(ctx)
		return len(waiting) == 0, err
	})
	if err != nil && len(waiting) > 0 {
		return fmt.Errorf("no controller has reported on %s, such as %s; kubectl quartet check may say why: %w", terminal.Count(len(waiting), "service"), waiting[0], err)
	} else if err != nil {
		return err
	}
	// Pods and gateways answer Quartet's first writes a little later.
	if len(plan.Changed) == 0 {
		observing, cancel := context.WithTimeout(ctx, t.Observe)
		defer cancel()
		<-observing.Done()
		err = look(ctx)
	}
	if len(plan.Changed) > 0 {
		return ErrChanged
	}
	return err
}

// restartedByKServe lists the workloads whose templates are not those that KServe left.
func (t *Takeover) restartedByKServe(ctx context.Context) ([]string, error) {
	restarts := []string{}
	if _, saved := t.journal.Archives[baseline]; !saved {
		return restarts, nil
	}
	var before fleet
	if err := t.journal.load(ctx, t.Cluster, baseline, &before); err != nil {
		return nil, err
	}
	now, err := t.readFleet(ctx)
	for uid, is := range now {
		for _, workload := range slices.Sorted(maps.Keys(is.Templates)) {
			if before[uid].Templates[workload] != is.Templates[workload] {
				restarts = append(restarts, workload)
			}
		}
	}
	slices.Sort(restarts)
	return restarts, err
}
