package rollout

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/status"
)

const (
	// updatingAnnotation is on a service from its release until it is back.
	updatingAnnotation = names.Prefix + "updating"
	// stampLayout is the time in an automatic value of the rollout annotation.
	stampLayout = "20060102T150405.000Z"
)

// update is a stored format. The first release wrote only Since.
type update struct {
	Since time.Time `json:"since"`
	// UID tells the service that was released from one that was made from a copy of its manifest.
	UID        types.UID `json:"uid,omitempty"`
	Generation int64     `json:"generation,omitempty"`
	// Pending is a hash of what was held. Anything else that is held later is the next update.
	Pending string `json:"pending,omitempty"`
	// Workloads names those that had had a ready pod, by their keys in the status. A released template
	// loses its key in the write that ends UpdatePending, and regains it with its first ready pod.
	Workloads []string `json:"workloads,omitempty"`
	// Failed is set once the update has paused the others.
	Failed bool `json:"failed,omitempty"`
}

func (u update) String() string {
	// A time of our own always encodes.
	raw, _ := json.Marshal(u)
	return string(raw)
}

// service is what the decision goes by.
type service struct {
	*unstructured.Unstructured
	status *api.Status
	update *update
	// gone is stopped or being deleted, or has the record of another service.
	pending, ready, failing, gone bool

	// The rest is set only for a service being updated.
	// waiting: the release has not been acted on. starting: a released template has had no ready pod.
	// rolling: a released workload has old pods, or too few new ones.
	waiting, starting, rolling bool
	// edited: the spec has changed since the release. superseded: so have the pods that it asks for.
	edited, superseded bool
}

func observe(obj *unstructured.Unstructured) service {
	stored := status.Of[api.Status](obj)
	s := service{
		Unstructured: obj, status: stored,
		pending: status.IsTrue(stored.Conditions, "UpdatePending") && !names.OptedOut(obj) && !reasons.LacksInput(stored.Conditions),
		ready:   reasons.Up(stored.Conditions),
		failing: reasons.AnyPodsFail(stored.Conditions),
		gone:    names.Stopped(obj) || obj.GetDeletionTimestamp() != nil,
	}
	return s
}

func (s service) rollout() string { return s.GetAnnotations()[names.RolloutAnnotation] }

func (s service) heldHash() string {
	held := status.Find(s.status.Conditions, "UpdatePending")
	if held == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(held.Message)))
}

// begin returns the record of an update that starts now.
func (s service) begin(now time.Time) update {
	served := slices.DeleteFunc(slices.Sorted(maps.Keys(s.status.Annotations)), func(key string) bool {
		return health.CountServed(map[string]string{key: ""}) == 0
	})
	return update{Since: now.UTC().Truncate(time.Second), UID: s.GetUID(), Generation: s.GetGeneration(), Pending: s.heldHash(), Workloads: served}
}

// resume reads the record of an update, and finds how far it has come from the workloads of this controller.
func (s *service) resume(record string, owned []workload) {
	u := &update{}
	// A damaged record is an update that began long ago.
	_ = json.Unmarshal([]byte(record), u)
	s.update, s.gone = u, s.gone || (u.UID != "" && u.UID != s.GetUID())
	s.waiting = s.pending && (u.Pending == "" || u.Pending == s.heldHash())
	s.edited = u.Generation != 0 && u.Generation != s.GetGeneration()
	// The templates may be held while an image is pulled.
	if c := status.Find(s.status.Conditions, history.Condition); c != nil && !s.edited {
		s.rolling = c.Status != metav1.ConditionTrue
	}
	for _, w := range owned {
		i := slices.IndexFunc(u.Workloads, w.hasKey)
		if i < 0 && len(u.Workloads) > 0 {
			// The tenant has added it since.
			continue
		}
		_, superseded := pin.Released(w)
		s.rolling, s.superseded = s.rolling || !w.complete, s.superseded || superseded
		s.starting = s.starting || (i >= 0 && s.status.Annotations[u.Workloads[i]] == "")
	}
	// These belong to router-controller. One that the tenant has removed has no condition.
	for workload, condition := range map[string]string{"scheduler": "SchedulerWorkloadReady", "tokenizer": "TokenizerReady"} {
		key := health.RouterServed.Key(workload)
		if slices.Contains(u.Workloads, key) && s.status.Annotations[key] == "" && status.Find(s.status.Conditions, condition) != nil {
			s.starting, s.superseded = true, s.superseded || s.edited
		}
	}
}

// workload is a Deployment or a LeaderWorkerSet.
type workload struct {
	client.Object
	complete bool
}

func workloadsOf(owned children.Set) (workloads []workload) {
	for _, d := range children.All[*appsv1.Deployment](owned) {
		workloads = append(workloads, workload{d, health.Deployment(d, health.Independent).Complete})
	}
	for _, set := range children.All[*lwsv1.LeaderWorkerSet](owned) {
		workloads = append(workloads, workload{set, health.LeaderWorkerSet(set, nil, nil).Complete})
	}
	return workloads
}

func (w workload) hasKey(key string) bool {
	suffix, ok := strings.CutPrefix(key, string(health.ModelServed))
	return key == health.ComponentServed.Key(w.GetName()) || (ok && strings.HasSuffix(w.GetName(), suffix))
}

// unrecorded returns the annotations of an update that only the workloads still tell of, or nil. That is
// what a replaced manifest leaves if no controller saw it happen.
func (s service) unrecorded(owned []workload, now time.Time, deadline time.Duration) map[string]string {
	for _, w := range owned {
		value, superseded := pin.Released(w)
		since, err := time.Parse(stampLayout, strings.TrimPrefix(value, names.AutomaticRollout))
		if err == nil && value != s.rollout() && !superseded && !w.complete && now.Sub(since) < deadline {
			return map[string]string{names.RolloutAnnotation: value, updatingAnnotation: update{Since: since, UID: s.GetUID()}.String()}
		}
	}
	return nil
}
