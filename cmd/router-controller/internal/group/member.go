// Package group decides how the services of a routing group share their traffic, and finds services
// that answer to the same model name outside one. It is pure.
//
// Each member writes only its own route, and learns of the others from their status, where they
// publish what their merged specs say. So nobody merges a peer's configs, and a peer whose spec has
// gone bad keeps its last good part.
package group

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/status"
)

// ClaimKey is where status.annotations holds a member's Claim, as JSON. It outlives a stop.
const ClaimKey = llmstatus.RouterKeys + "group"

// TrialKey is in a member's status.annotations while its route names its pool only on trial.
const TrialKey = llmstatus.RouterKeys + "pool-trial"

// Claim is what a service asks of the gateway's shared names.
type Claim struct {
	// Group is empty outside a group.
	Group  string `json:"group"`
	Weight int32  `json:"weight"`
	// Models are the names of the model and its adapters, sorted.
	Models []string `json:"models"`
}

// ClaimOf reads the merged spec of a service with a route.
func ClaimOf(s *llm.Service) Claim {
	r := s.Spec.Router.Route
	claim := Claim{Group: ptr.Deref(r.Group, ""), Weight: ptr.Deref(r.Weight, 0), Models: s.ModelNames()}
	slices.Sort(claim.Models)
	return claim
}

// Share is equal for the members whose routes agree on their shared rules. It is empty outside a group.
func (c Claim) Share() string {
	if c.Group == "" {
		return ""
	}
	return fmt.Sprintf("%s/%.8x", c.Group, sha256.Sum256([]byte(strings.Join(c.Models, "\x00"))))
}

func (c Claim) String() string {
	raw, _ := json.Marshal(c)
	return string(raw)
}

// StoredClaim reads what a service has published. For one that was never reported on, or last by
// KServe, it falls back on the addresses and the unmerged spec. It tolerates any content.
func StoredClaim(service *unstructured.Unstructured) Claim {
	var claim Claim
	if json.Unmarshal([]byte(field[string](service.Object, "status", "annotations", ClaimKey)), &claim) != nil {
		claim = Claim{Models: addressedModels(service)}
	}
	// A stopped service publishes nothing new, so there its spec has the last word.
	own := field[map[string]any](service.Object, "spec", "router", "route")
	if name := field[string](own, "group"); name != "" && (claim.Group == "" || names.Stopped(service)) {
		claim.Group, claim.Weight = name, int32(field[int64](own, "weight"))
	}
	if len(claim.Models) == 0 {
		claim.Models = specifiedModels(service)
	}
	slices.Sort(claim.Models)
	claim.Models = slices.Compact(claim.Models)
	return claim
}

func addressedModels(service *unstructured.Unstructured) []string {
	prefix := "publishers/" + service.GetNamespace() + "/models/"
	var models []string
	for _, address := range field[[]any](service.Object, "status", "addresses") {
		for _, model := range field[[]any](address, "models") {
			if name, ok := strings.CutPrefix(field[string](model, "name"), prefix); ok {
				models = append(models, name)
			}
		}
	}
	return models
}

func specifiedModels(service *unstructured.Unstructured) []string {
	models := []string{service.GetName()}
	if name := field[string](service.Object, "spec", "model", "name"); name != "" {
		models[0] = name
	}
	for _, adapter := range field[[]any](service.Object, "spec", "model", "lora", "adapters") {
		models = append(models, field[string](adapter, "name"))
	}
	return models
}

// field returns the zero value for anything absent or of another type. It copies nothing.
func field[T any](content any, path ...string) T {
	object, _ := content.(map[string]any)
	found, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	value, _ := found.(T)
	return value
}

// Member is a service as the rest of its group sees it.
type Member struct {
	Name string
	Claim
	Stopped, Deleting bool
	// Private means that the member may not be published, by its own route or by any other.
	Private bool
	// Routable means that requests sent to the member now would be answered.
	Routable bool
	// Serving means that its model pods would answer, and PickerDown that its scheduler would not.
	Serving, PickerDown bool
	// Holds means that its activator holds requests, even if its pods wait for a node.
	Holds bool
	// SkipsPool means that its share stays on its workload Service, because its own route has not moved to its pool.
	SkipsPool bool
	// Pool is empty without a scheduler. Managed is false for a pool of the user's own.
	Pool     string
	Managed  bool
	Progress pool.Progress
}

// MemberOf reads a stored service.
func MemberOf(service *unstructured.Unstructured) Member {
	stored := status.Of[llmstatus.Status](service)
	workloads := ptr.Deref(stored.Workloads, v1alpha2.WorkloadStatus{})
	serves := func(w *v1alpha2.ObservedWorkload) bool { return w == nil || ptr.Deref(w.ReadyReplicas, 0) > 0 }
	m := Member{
		Name:     service.GetName(),
		Claim:    StoredClaim(service),
		Stopped:  names.Stopped(service),
		Deleting: service.GetDeletionTimestamp() != nil,
		Pool:     field[string](service.Object, "status", "router", "scheduler", "inferencePool", "name"),
		Managed:  workloads.Scheduler != nil,
		Progress: pool.ProgressOf(stored),
	}
	m.Private = visibility.Decide(service, stored.Annotations, len(Gateways(service)) > 0).Private
	// A member that sleeps or is waking keeps its share, since its activator holds the requests.
	m.Holds = status.IsTrue(stored.Conditions, reasons.AsleepCondition)
	asleep := m.Holds && (status.IsTrue(stored.Conditions, llmstatus.WorkloadsReady) || failsOnly(stored, llmstatus.WorkloadLeaves, reasons.EditNotApplied))
	if stored.Annotations[keys.AddingPrefill] != "" {
		// It serves without that until the rollout has ended.
		workloads.Prefill = nil
	}
	m.Serving = workloads.Primary != nil && (asleep || (serves(workloads.Primary) && serves(workloads.Prefill)))
	m.PickerDown = !serves(workloads.Scheduler)
	routed := status.IsTrue(stored.Conditions, llmstatus.RouterReady)
	m.SkipsPool = stored.Annotations[TrialKey] != ""
	if last := m.lastBackend(stored); !routed && last != nil && failsOnly(stored, llmstatus.RouterLeaves, reasons.RoutingStays) {
		// Its route and its picker stay as they were, so it keeps the share that it had.
		routed, m.SkipsPool = true, m.Pool != "" && (last.Kind != route.KindPool || last.Name != m.Pool)
		// Unless the picker has been deleted, and cannot be created again.
		picker := status.Find(stored.Conditions, llmstatus.SchedulerWorkloadReady)
		m.PickerDown = m.PickerDown || (last.Kind == route.KindPool && picker != nil && picker.Status != metav1.ConditionTrue && workloads.Scheduler == nil)
	}
	m.Routable = routed && m.Serving && !m.PickerDown
	return m
}

// failsOnly reports whether some of those conditions are not True, and all of them for a reason that passes a test.
func failsOnly(stored *llmstatus.Status, conditionTypes []string, harmless func(reason string) bool) bool {
	failing := slices.DeleteFunc(slices.Clone(stored.Conditions), func(c api.Condition) bool {
		return c.Status == metav1.ConditionTrue || !slices.Contains(conditionTypes, c.Type)
	})
	return len(failing) > 0 && !slices.ContainsFunc(failing, func(c api.Condition) bool { return !harmless(c.Reason) })
}

// lastBackend returns where the member's last good route sends its own share, or nil if it has none there.
func (m Member) lastBackend(stored *llmstatus.Status) *v1alpha2.BackendReference {
	published := ptr.Deref(stored.Router, v1alpha2.RouterStatus{}).Group
	if published == nil || published.Name != m.Group {
		return nil
	}
	for _, listed := range published.Members {
		if listed.Name == m.Name {
			return listed.BackendRef
		}
	}
	return nil
}

// Stays reports whether the member is neither stopped, private nor being deleted.
func (m Member) Stays() bool { return !m.Stopped && !m.Private && !m.Deleting }

// Gateways lists, as namespace/name, the Gateways that a stored service says its routes attach to.
func Gateways(service *unstructured.Unstructured) []string {
	var keys []string
	for _, gateway := range field[[]any](service.Object, "status", "router", "gateways") {
		keys = append(keys, field[string](gateway, "namespace")+"/"+field[string](gateway, "name"))
	}
	return keys
}

// Published returns a stored service's status.router.group, undecoded, for comparison.
func Published(service *unstructured.Unstructured) map[string]any {
	return field[map[string]any](service.Object, "status", "router", "group")
}
