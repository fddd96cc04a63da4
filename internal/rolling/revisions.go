package rolling

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/metakeys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/children"
)

const (
	// maxPackedSpec leaves most of the 256 KB that annotations may take to the pinned templates.
	maxPackedSpec = 32 << 10
)

var revisionKind = children.Define(&appsv1.ControllerRevision{}, children.Rules[*appsv1.ControllerRevision]{})

// latest returns the revision that the service asks for, or nil.
func (e *engine) latest() *history.Revision {
	if len(e.revisions) == 0 {
		return nil
	}
	return &e.revisions[len(e.revisions)-1]
}

func (e *engine) outcomeIs(outcome history.Outcome) bool {
	return e.latest() != nil && e.latest().Outcome == outcome
}

func (e *engine) rolledBack() bool { return e.outcomeIs(history.RolledBack) }

func (e *engine) spec() history.Spec {
	return history.Spec{Generation: e.Service.GetGeneration(), Fields: e.Part.FieldsOf(e.Service), Offer: e.Offer}
}

// reportedDone reports whether the status says that the last rollout has ended.
func (e *engine) reportedDone() bool {
	return e.Previous != nil && e.Previous.Status == metav1.ConditionTrue
}

// pinnedOffer is what the pods of the first workload's pinned templates serve.
func (e *engine) pinnedOffer() history.Offer {
	switch latest := e.latest(); {
	case !e.OfferHeld:
		return e.Offer
	case latest != nil && !e.reportedDone() && (latest.Outcome != history.RolledOut || e.Previous == nil || e.Previous.ObservedGeneration <= latest.Generation):
		// The status may still be about the pods that this revision replaces.
		return latest.Or(e.Reported).Or(e.Offer)
	}
	return e.Reported.Or(e.Offer)
}

// revise adds a revision if the spec asks for other pods than the latest one did.
func (e *engine) revise() {
	if u := e.units[0]; !u.changes && u.live.GetAnnotations()[keys.PinnedSpec] != "" {
		// Once there are revisions it is not read, but is not worth a write of its own.
		annotate(u.want, keys.PinnedSpec, u.live.GetAnnotations()[keys.PinnedSpec])
	}
	if e.outcomeIs(history.RollingOut) {
		for _, u := range e.units {
			u.undoExactly(e.latest().Fallback[u.want.GetName()])
		}
	}
	switch latest := e.latest(); {
	case latest == nil:
		if !e.edited() {
			e.keepSpec()
			return
		}
		e.revisions = append(e.revisions, e.firstRevision())
		e.addRevision()
	case latest.Outcome == history.RolledBack:
		if !e.retried(latest) {
			return
		}
		e.addRevision()
	case !history.SameWorkloads(e.asked(), latest.Workloads):
		e.addRevision()
	}
	// Workloads that were rolled back together are tried again together.
	for _, u := range e.units {
		if again, known := e.latest().Workloads[u.want.GetName()]; known && u.record.RolledBack && u.use(again, false) {
			u.changes = true
		}
	}
}

// undoExactly takes the templates of the pods that still serve, if an edit leads back to them but for the labels and
// annotations of tools. Those would otherwise make a third revision of the pods, and restart these.
func (u *unit) undoExactly(fallback history.Templates) {
	if !u.changes || u.live == nil || fallback.Stored == "" || fallback.Stored == u.record.Stored {
		return
	}
	earlier, err := pinrecord.Record{Stored: fallback.Stored, Packed: fallback.Packed}.Templates()
	alike := func(a, b *corev1.PodTemplateSpec) bool {
		annotations := func(t *corev1.PodTemplateSpec) map[string]string {
			rest := metakeys.WithoutTools(t.Annotations)
			delete(rest, pinrecord.RestartedAt)
			return rest
		}
		return a != nil && b != nil && maps.Equal(metakeys.WithoutTools(a.Labels), metakeys.WithoutTools(b.Labels)) &&
			maps.Equal(annotations(a), annotations(b)) && equality.Semantic.DeepEqual(a.Spec, b.Spec)
	}
	if err == nil && maps.EqualFunc(earlier, u.want.templates(), alike) {
		u.use(fallback, false)
	}
}

// asked returns the templates that the spec gives. For a workload that was rolled back, they are the ones that failed.
func (e *engine) asked() map[string]history.Templates {
	asked := map[string]history.Templates{}
	for _, u := range e.units {
		name := u.want.GetName()
		asked[name] = history.TemplatesOf(u.record)
		if failed, known := e.latest().Workloads[name]; known && u.record.RolledBack {
			asked[name] = failed
		}
	}
	return asked
}

// edited reports whether a service that has no revision is about to get other pods. One whose workloads
// are only partly created yet is not.
func (e *engine) edited() bool {
	if e.plan.Replacing || slices.ContainsFunc(e.units, func(u *unit) bool { return u.changes && (u.live != nil || u.displaced != nil) }) {
		return true
	}
	if !slices.ContainsFunc(e.units, func(u *unit) bool { return u.live == nil }) {
		return false
	}
	first, known := e.keptSpec()
	return known && !reflect.DeepEqual(first.Fields, e.Part.FieldsOf(e.Service))
}

func (e *engine) keptAnnotation() string {
	for _, child := range e.Children {
		if packed := child.GetAnnotations()[keys.PinnedSpec]; packed != "" && wrap(child) != nil {
			return packed
		}
	}
	return ""
}

func (e *engine) keptSpec() (spec history.Spec, known bool) {
	raw, err := pinrecord.Unpack(e.keptAnnotation())
	if err != nil || utiljson.Unmarshal(raw, &spec) != nil {
		return history.Spec{}, false
	}
	return spec, true
}

// keepSpec leaves the annotation as it is once it exists, so that an edit which changes no pod writes no workload.
func (e *engine) keepSpec() {
	packed := e.keptAnnotation()
	if packed == "" {
		raw, _ := json.Marshal(e.spec()) // It was decoded from JSON.
		packed = pinrecord.Pack(raw)
	}
	if len(packed) <= maxPackedSpec {
		annotate(e.units[0].want, keys.PinnedSpec, packed)
	}
}

// firstRevision describes what ran before the first edit.
func (e *engine) firstRevision() history.Revision {
	first := history.Revision{Part: e.Part, Number: 1, Result: history.Result{Outcome: history.RollingOut}}
	first.Spec, _ = e.keptSpec()
	first.Generation = cmp.Or(first.Generation, GenerationBefore(e.Service))
	first.Workloads = map[string]history.Templates{}
	for _, child := range e.Children {
		if record, pinned := pinrecord.Load(child.GetAnnotations()); pinned && wrap(child) != nil {
			first.Workloads[child.GetName()] = history.TemplatesOf(record)
		}
	}
	if u := e.units[0]; u.liveServed() || len(u.old) > 0 {
		first.Outcome = history.RolledOut
	}
	return first
}

func (e *engine) addRevision() {
	last := e.latest()
	next := history.Revision{Part: e.Part, Number: last.Number + 1, Result: history.Result{Outcome: history.RollingOut}}
	next.Spec, next.Workloads, next.Fallback, next.Before = e.spec(), e.asked(), map[string]history.Templates{}, last.Before
	if last.Outcome == history.RolledOut {
		next.Before = history.Spec{Generation: last.Generation, Offer: last.Offer}
	}
	if u := e.units[0]; len(u.old) == 0 && u.liveServed() && history.TemplatesOf(u.running).Same(last.Workloads[u.want.GetName()]) {
		// Its pods are the ones that a rollback restores, even if its rollout has not ended.
		next.Before.Offer = last.Offer
	}
	if e.reportedDone() {
		// Edits that changed no pod have rolled out too.
		next.Before.Generation, next.Before.Offer = e.Previous.ObservedGeneration, e.Reported.Or(next.Before.Offer)
	}
	next.Before.Generation = cmp.Or(next.Before.Generation, last.Generation)
	if !e.reportedDone() && (last.Outcome == history.RolledOut || last.Generation > next.Generation) {
		// Only the status shows that the present generation has rolled out: a restored revision may have its number by chance.
		next.Before.Generation = min(next.Before.Generation, GenerationBefore(e.Service))
	}
	for _, u := range e.units {
		name := u.want.GetName()
		if u.liveServed() {
			next.Fallback[name] = history.TemplatesOf(u.running)
		} else if earlier, known := last.Fallback[name]; known && u.live != nil {
			next.Fallback[name] = earlier
		}
	}
	e.revisions = append(e.revisions, next)
}

// addRevisions puts the revisions before all else, so that no workload changes without its record.
func (e *engine) addRevisions() {
	kept := e.revisions[max(len(e.revisions)-history.Limit, 0):]
	var objects []client.Object
	for _, r := range kept {
		objects = append(objects, r.Object(e.Service, e.Labels))
	}
	e.plan.First = append(objects, e.plan.First...)
}
