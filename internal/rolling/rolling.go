// Package rolling decides how a service's pods get from one template to the next, for both kinds of
// service. It pulls an image before an old pod must go, makes room for a pod that has none, keeps a
// workload until its successor is ready, rolls back, and reports all that as the condition RolledOut.
//
// Decide is pure. A controller calls it once its workloads are rendered and pinned, and before it renders
// what follows from their templates. All its memory is in the cluster: the latest revision says what
// is being rolled out and whether that failed, and each workload's progress is an annotation that is
// written together with its template. A controller may therefore be killed between any two writes.
package rolling

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// Settings are the operator's.
type Settings struct {
	config.Rollouts
	// Invalid says that they could not be read. No room is made then, and budgets stay as they are.
	Invalid bool
}

// SettingsOf returns the ConfigMap's settings.
func SettingsOf(cfg *config.Config) Settings {
	return Settings{Rollouts: cfg.Rollouts, Invalid: cfg.Err(config.KeyRollouts) != nil}
}

// SettingsNotice returns the notice of that type about settings that cannot be read, or nil.
func SettingsNotice(conditionType string, cfg *config.Config) *api.Condition {
	p := problem.From(cfg.Err(config.KeyRollouts))
	if p == nil {
		return nil
	}
	return new(status.Notice(conditionType, p.Reason, p.Message+". No room is made for new pods until this is fixed"))
}

// Input is all that Decide goes by.
type Input struct {
	Service *unstructured.Unstructured
	Part    history.Part
	// Previous is the stored condition that Plan.Condition replaces, or nil.
	Previous *api.Condition
	// Workloads are the ones that the spec asks for. The first takes the requests.
	Workloads []*Workload
	// Dropped are live workloads that the spec no longer has, and that the old pods of the others still use.
	Dropped []client.Object
	// DroppedInUse says that something else still uses them, so that the rollout cannot end yet. The end of
	// that must enqueue the service.
	DroppedInUse bool
	// Offer is what the spec asks the first workload's pods to serve, and Reported is what the status says that they do.
	Offer, Reported history.Offer
	// OfferHeld says that the first workload's pin holds back a change, which may be to Offer.
	OfferHeld bool
	// Labels go on every object that Decide adds, and on the pods that pull images. The controller's
	// caches of children and of pods must match them, and no Service may.
	Labels map[string]string

	// Children and Pods are all that this part of the service has.
	Children []client.Object
	Pods     []corev1.Pod
	// Rejections are the events in which StatefulSets say that they cannot create a pod.
	Rejections []corev1.Event
	// Budgets are the namespace's. See WatchBudgets.
	Budgets []policyv1.PodDisruptionBudget

	Settings Settings
	Now      time.Time
	// Preview writes every template at once, for a dry run that must show what a rollout leads to.
	Preview bool
}

// Workload is a Deployment or a LeaderWorkerSet that the spec asks for.
type Workload struct {
	// Want is rendered and pinned. Decide changes its templates, strategy, replicas and annotations.
	Want client.Object
	// Outcome is pin's. Decide makes it agree with what it leaves in Want.
	Outcome *pin.Outcome
	// WasProven is the pin.Inputs.Proven that led to Outcome.
	WasProven string

	// OwnStrategy says that the user chose how pods are replaced, so that it is not Decide's to choose.
	OwnStrategy bool
	// Consent is empty if there is no such field.
	Consent Consent
	// Elects says that its pods choose a leader, and that the others never become ready.
	Elects bool
	// Deadline is the service's own progress deadline, if it is positive.
	Deadline time.Duration
	// FixedReplicas says that Want's replicas come from the spec. Otherwise a successor starts with as many as it replaces.
	FixedReplicas bool
	// MinReplicas is an autoscaler's minimum, which counts for the budget before the autoscaler has acted.
	MinReplicas int32
	// Replaces are the live workloads of other names whose work this one takes over.
	Replaces []client.Object
	// Auxiliary says that the other workloads' old pods can do without this one. A rollback takes its
	// pods away if it came with the edit that failed.
	Auxiliary bool
	// Unused says that it has been added to a service that serves, and gets no request until the rollout has ended.
	Unused bool
	// Waits is what the new pods still need, such as a download. The old templates stay meanwhile.
	Waits *problem.Problem

	// Result is set by Decide.
	Result Result
}

// Consent is what the user sets to let an old pod go first. Value is empty if Field is a maxUnavailable,
// for which Decide finds the number.
type Consent struct{ Field, Value string }

// Result is what a controller must know of one workload's rollout.
type Result struct {
	// Object is the one to write: Want, or a live workload that must stay as it is for now.
	Object client.Object
	// Held says that Want has earlier templates than the spec gives.
	Held bool
	// Parked says that Want is kept small, after a rollback or to leave room, so that no autoscaler may act on it.
	Parked bool
	// Front is the workload whose pods should get the requests in Want's place, and FrontReady is how
	// many of its replicas are ready. It is nil once Want's own pods should.
	Front      client.Object
	FrontReady int32
	// Labels are those that all pods which should get the requests have in common. A Service must select by no other.
	Labels map[string]string
	// MakingRoom says that a pod which cannot be scheduled or created is part of the plan, and no failure.
	MakingRoom bool
	// Restarting says that Want is scaled to zero for a moment, and that no other workload serves in its place.
	Restarting bool
}

// Health leaves out of a workload's health what is part of the plan: a lack of room, or zero replicas.
func (r Result) Health(w health.Workload) health.Workload {
	if r.Restarting {
		return health.Workload{Kind: w.Kind, Name: w.Name, Current: w.Current}
	}
	if r.MakingRoom && w.Problem != nil && reasons.LacksRoom(w.Problem.Reason) {
		w.Problem = nil
	}
	return w
}

// Plan is what Decide adds to a service's children and status.
type Plan struct {
	// Budgeting is for the service's Deployments that take no part in the rollout.
	Budgeting Budgeting
	// First are written before all other children, and Last after them.
	First, Last []client.Object
	// Orphans are the Deployments to delete without their ReplicaSets, right after First.
	Orphans []client.Object
	// Replacing says that workloads which the spec no longer has are still there. Keep what their pods use.
	Replacing bool

	// Condition is RolledOut.
	Condition api.Condition
	// ReadyGeneration is the observedGeneration of every readiness condition that is True, if it is not zero.
	ReadyGeneration int64
	// Offer is what the pods with the requests serve.
	Offer history.Offer

	// Settled says that the plan depends on no status, pod or time.
	Settled bool
	// RecheckAfter is when a wait ends, if it is positive.
	RecheckAfter time.Duration
}

// engine is one call of Decide.
type engine struct {
	Input
	plan  Plan
	units []*unit
	// dropped are the predecessors that nothing replaces.
	dropped []*predecessor
	// revisions are in order. There are none until the service is first edited.
	revisions []history.Revision
}

// Decide adapts the wanted workloads to the step that their rollout has reached.
func Decide(in Input) *Plan {
	e := &engine{Input: in}
	e.observe()
	e.Offer = e.pinnedOffer()
	e.revise()
	for _, u := range e.units {
		e.begin(u)
	}
	e.rollBack()
	for _, u := range e.units {
		e.pace(u)
		e.passStranded(u)
	}
	e.hold()
	e.replace()
	for _, u := range e.units {
		e.replaceAtOnce(u)
	}
	e.finish()
	e.report()
	e.addRevisions()
	e.addBudgets()
	// A pointer into the engine would keep all its inputs in memory, for as long as the driver keeps the plan.
	return new(e.plan)
}

// poll is how soon to look again at something whose change enqueues nothing.
const poll = 3 * time.Second

// passed reports whether a time has come, and otherwise asks to be called again then.
func (e *engine) passed(t time.Time) bool {
	wait := t.Sub(e.Now)
	if wait > 0 && (e.plan.RecheckAfter == 0 || wait < e.plan.RecheckAfter) {
		e.plan.RecheckAfter = wait
	}
	return wait <= 0
}
