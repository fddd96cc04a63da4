package rolling

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

// A shortage is why a new pod has no place, where an old pod's leaving could give it one.
type shortage struct {
	since time.Time
	quota bool
	// cause is what the scheduler or the quota says.
	cause string
}

// crowded matches the scheduler's causes that come from other pods.
var crowded = regexp.MustCompile(`Insufficient |Too many pods|anti-affinity|free ports|cannot allocate all claims`)

func (e *engine) shortageOf(u *unit) *shortage {
	var found *shortage
	for _, pod := range u.newPods() {
		c := health.PodCondition(&pod, corev1.PodScheduled)
		since := placedAt(pod)
		if !terminating(pod) && c.Status == corev1.ConditionFalse && crowded.MatchString(c.Message) && (found == nil || since.Before(found.since)) {
			found = &shortage{since: since, cause: quotation(health.Pod(&pod))}
		}
	}
	if p := u.state(e.Rejections).Problem; found == nil && !u.changes && quotaIsFull(p) {
		found = &shortage{quota: true, cause: quotation(p)}
		if d, ok := u.live.(deployment); ok {
			found.since = health.DeploymentCondition(d.Deployment, appsv1.DeploymentReplicaFailure).LastTransitionTime.Time
		} else if u.progress != nil {
			found.since = u.progress.Since
		}
	}
	return found
}

// quotaIsFull is false for a pod that breaks a quota's rules, as by having no limits. No old pod's leaving helps that one.
func quotaIsFull(p *problem.Problem) bool {
	return p != nil && p.Reason == reasons.QuotaExceeded && strings.Contains(p.Message, "exceeded quota: ")
}

// quotation returns what follows the first colon in a message of package health.
func quotation(p *problem.Problem) string {
	_, quoted, _ := strings.Cut(cmp.Or(p, &problem.Problem{}).Message, ": ")
	return quoted
}

// StandingStrategy is for a Deployment whose intended strategy is unknown. It returns the live one, unless a rollout
// has let old pods go first. That must not outlast its cause, so the strategy is then one that surges.
func StandingStrategy(live *appsv1.Deployment) appsv1.DeploymentStrategy {
	d := deployment{live.DeepCopy()}
	if p := progressOf(d); p != nil && (p.AtOnce || p.Floor != nil) {
		d.allowUnavailable(0)
	}
	return d.Spec.Strategy
}

// pace chooses the strategy of a workload that is updated in place: a surge while there is room for one,
// and otherwise one replica after another.
func (e *engine) pace(u *unit) {
	if u.progress != nil && u.live != nil {
		// Old groups may have become ready since the edit. By default, a LeaderWorkerSet would stop the last of them first.
		u.progress.Ready = max(u.progress.Ready, u.groups().old)
		if slices.ContainsFunc(health.Leaders(u.pods), func(pod corev1.Pod) bool { return u.isOld(pod) && health.PodReady(&pod) }) {
			// So may a Deployment's pods, which from then on have something to lose.
			u.progress.Ready = max(u.progress.Ready, 1)
		}
	}
	p := cmp.Or(u.progress, u.past)
	if p != nil && p.Ready > 0 && !u.OwnStrategy && u.want.maxUnavailable(u.replicas()) > 0 {
		u.want.allowUnavailable(0)
	}
	if u.progress == nil || u.live == nil {
		e.evaluate(u)
		return
	}
	u.shortage = e.shortageOf(u)
	state := u.state(e.Rejections)
	inPlace := u.changes || u.progress.Ready > 0 || len(u.progress.Old) > 0 || (state.Current && state.OldPods)
	if e.evaluate(u); u.finished || !inPlace {
		return
	}
	replicas, ready := u.replicas(), u.ready()
	short := u.shortage != nil && state.OldPods
	if !u.OwnStrategy {
		if short && u.progress.Floor == nil {
			u.progress.Floor = e.makeRoom(u)
		}
		if floor := u.progress.Floor; floor != nil {
			// However the replicas change, the last ready one stays.
			n := max(replicas-max(min(*floor, replicas-1), min(ready, 1)), 0)
			u.want.allowUnavailable(n)
			if d, ok := u.want.(deployment); ok && !u.FixedReplicas && n > 0 && n >= u.MinReplicas {
				d.allowShare(n, replicas)
			}
		}
	}

	unavailable := u.want.maxUnavailable(replicas)
	if u.Elects && unavailable < replicas {
		// Only standbys go first, and one new pod with room is enough.
		unavailable = 0
		short = short && !slices.ContainsFunc(u.pods, terminating) && len(slices.DeleteFunc(u.newPods(), unscheduled)) == 0
	}
	if unavailable == 0 {
		if short && (u.OwnStrategy || u.progress.Floor != nil) {
			u.blocked = e.needsConsent(u, "the strategy lets no old pod go first")
		}
		return
	}
	if short && e.lacksAllowance(u, unavailable) {
		// When it can go on, the image is pulled and the deadline begins, as if the strategy had just been set.
		u.progress.Yielding = false
		u.blocked = e.stalls(u, "%s stops no old pod, because the replicas that have no room count as unavailable. Add capacity, lower the replicas, or set %s: %s",
			describe(u.want), u.consent(), u.shortage.cause)
		u.Result.MakingRoom = u.blocked.Reason == reasons.RollingOut
		return
	}
	if !u.progress.Yielding && ready > max(replicas-unavailable, 0) {
		u.waits = e.pull(u, e.servingTemplates(u), u.live)
	}
	if u.waits == nil {
		u.Result.MakingRoom = u.shortage != nil
		e.yield(u)
	}
}

// lacksAllowance reports whether a Deployment has used up the user's maxUnavailable, although its rollout has cost no capacity.
func (e *engine) lacksAllowance(u *unit, unavailable int32) bool {
	_, isDeployment := u.want.(deployment)
	atRest := !slices.ContainsFunc(u.newPods(), starting) && !slices.ContainsFunc(u.pods, terminating)
	ready := u.ready()
	return isDeployment && u.OwnStrategy && !u.Elects && !e.plan.Replacing && atRest &&
		ready >= max(u.progress.Ready, 1) && ready <= u.replicas()-unavailable
}

// yield records that old pods may go first from now on.
func (e *engine) yield(u *unit) {
	p := u.progress
	if !p.Yielding {
		p.Yielding, p.Since = true, e.now()
	}
	// A ReplicaSet tries ever more rarely to create a pod that a quota rejects. A new annotation on the
	// Deployment is copied to it, and makes it try at once.
	if u.shortage != nil && u.shortage.quota && u.ready() < p.Ready && !slices.ContainsFunc(e.Pods, terminating) {
		p.Freed, p.Left = true, len(u.pods)-len(u.newPods())
	}
}

// makeRoom returns how many replicas must stay ready while old pods are given up, or nil if none may be yet.
func (e *engine) makeRoom(u *unit) *int32 {
	ready := u.ready()
	idle := slices.ContainsFunc(u.pods, func(pod corev1.Pod) bool {
		return u.isOld(pod) && starting(pod) && !terminating(pod)
	})
	floor := max(ready-1, min(ready, 1))
	switch {
	case ready == 0 && u.progress.Ready == 0:
		// Nothing serves, so there is nothing to wait for.
		return &floor
	case ready == 1 && (!idle || u.replicas() == 1), ready == 0 && e.mayRecover(u):
		u.blocked = e.needsConsent(u, lastReplica)
	case ready > 0 && !fits(u.want, e.servingTemplates(u), u.live.size(), u.shortage):
		u.blocked = e.needsConsent(u, noFit)
	default:
		u.Result.MakingRoom = true
		// The image is pulled during the wait.
		if u.waits = e.pull(u, e.servingTemplates(u), u.live); e.waited(u.shortage) && u.waits == nil {
			return &floor
		}
	}
	return nil
}

// mayRecover reports whether an old pod has been unready for so short a time that it may only be busy.
func (e *engine) mayRecover(u *unit) bool {
	return slices.ContainsFunc(u.pods, func(pod corev1.Pod) bool {
		since := health.PodCondition(&pod, corev1.PodReady).LastTransitionTime
		return u.isOld(pod) && placed(pod) && !terminating(pod) && !e.passed(since.Add(e.Settings.SurgeWait))
	})
}

// placed reports whether a pod takes up room on a node. One that was evicted stays until it is collected, and takes none.
func placed(pod corev1.Pod) bool {
	return health.PodCondition(&pod, corev1.PodScheduled).Status == corev1.ConditionTrue && !health.PodEnded(&pod)
}

func starting(pod corev1.Pod) bool { return placed(pod) && !health.PodReady(&pod) }

const (
	lastReplica = "Quartet stops the only ready replica only if the spec allows that"
	noFit       = "it might not fit in an old pod's place"
)

func (e *engine) needsConsent(u *unit, why string) *problem.Problem {
	if u.Consent.Field == "" {
		return problem.Of(reasons.RolloutBlocked, "A new pod of %s has no room, and the old one serves until it has. Add capacity: %s", describe(u.want), u.shortage.cause)
	}
	return problem.Of(reasons.RolloutBlocked, "A new pod of %s has no room, and %s. Add capacity, or set %s, which stops an old pod first: %s",
		describe(u.want), why, u.consent(), u.shortage.cause)
}

// consent names the field and the value that let one more old pod go first. Kubernetes counts every
// replica that is not ready against maxUnavailable, also one that has never had room.
func (u *unit) consent() string {
	missing := int32(0)
	if len(u.old) == 0 {
		missing = max(u.replicas()-max(u.ready(), 1), 0)
	}
	return u.Consent.Field + " to " + cmp.Or(u.Consent.Value, fmt.Sprint(missing+1))
}

// waited reports whether a node autoscaler has had its chance.
func (e *engine) waited(s *shortage) bool {
	return !e.Settings.Invalid && e.passed(s.since.Add(e.Settings.SurgeWait))
}

// servingTemplates returns the templates of a live workload's pods that serve.
func (e *engine) servingTemplates(u *unit) pin.Templates {
	if latest := e.latest(); latest != nil && latest.Outcome != history.RolledOut {
		fallback := latest.Fallback[u.want.GetName()]
		if templates, err := (pinrecord.Record{Stored: fallback.Stored, Packed: fallback.Packed}).Templates(); err == nil && u.selects(templates) {
			return templates
		}
	}
	return u.live.templates()
}

// fits reports whether a replica of want could run wherever one of the old templates does. It may ask
// for more of a resource that is not short.
func fits(want workload, old pin.Templates, oldSize int32, s *shortage) bool {
	// A quota names a limit as limits.memory.
	for prefix, amounts := range map[string]func(corev1.Container) corev1.ResourceList{"": requestsOf, "limits.": limitsOf} {
		freed := sum(old, oldSize, amounts)
		for name, needed := range sum(want.templates(), want.size(), amounts) {
			if needed.Cmp(freed[name]) > 0 && strings.Contains(s.cause, prefix+string(name)) {
				return false
			}
		}
	}
	for role, template := range want.templates() {
		pod, place := &template.Spec, &cmp.Or(old[role], old[""], old[LeaderRole], old[WorkerRole]).Spec
		tolerated := !slices.ContainsFunc(place.Tolerations, func(t corev1.Toleration) bool {
			return !slices.ContainsFunc(pod.Tolerations, func(own corev1.Toleration) bool { return own.MatchToleration(&t) })
		})
		sameAffinity := pod.Affinity == nil || equality.Semantic.DeepEqual(pod.Affinity, place.Affinity)
		sameNodes := labels.SelectorFromValidatedSet(pod.NodeSelector).Matches(labels.Set(place.NodeSelector))
		if !tolerated || !sameAffinity || !sameNodes || len(pod.ResourceClaims) > len(place.ResourceClaims) {
			return false
		}
	}
	return true
}

func limitsOf(c corev1.Container) corev1.ResourceList { return c.Resources.Limits }

// requestsOf takes a limit without a request for the request, as Kubernetes does.
func requestsOf(c corev1.Container) corev1.ResourceList {
	asked := corev1.ResourceList{}
	maps.Copy(asked, c.Resources.Limits)
	maps.Copy(asked, c.Resources.Requests)
	return asked
}

// sum adds up what the pods of one replica ask for while they run.
func sum(templates pin.Templates, size int32, amounts func(corev1.Container) corev1.ResourceList) corev1.ResourceList {
	total := corev1.ResourceList{}
	for role, template := range templates {
		pods := int64(1)
		if role == WorkerRole {
			pods = int64(size) - int64(len(templates)-1)
		}
		sidecars := slices.DeleteFunc(slices.Clone(template.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
		for _, c := range slices.Concat(sidecars, template.Spec.Containers) {
			for name, amount := range amounts(c).DeepCopy() {
				amount.Mul(pods)
				amount.Add(total[name])
				total[name] = amount
			}
		}
	}
	return total
}
