// Package pin keeps a running model's pod template from changing unless its tenant asks.
//
// A workload carries two annotations: a record with a hash of the tenant's raw inputs, and the
// template that those inputs produced. While the hash stays the same, the pinned template is the
// wanted one, whatever a newer Quartet, preset or ConfigMap would render.
package pin

import (
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/metakeys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/templatereads"
	"github.com/quartet-serving/quartet/shared/names"
)

// hashVersion names the way in which Inputs.Hash is computed. Change it whenever what is hashed changes: hashes of
// different versions are taken as equal, so that an upgrade updates the records and restarts no pod.
const hashVersion = "v1:"

const restartedAt = pinrecord.RestartedAt

// Templates are a workload's pod templates by role. A Deployment's only role is the empty string.
type Templates map[string]*corev1.PodTemplateSpec

// Inputs is what decides whether a workload may roll.
type Inputs struct {
	// Hash is HashInputs of all that the tenant controls and that reaches these pods.
	Hash string
	// Metadata records the service's labels and annotations that the pods' templates read. It is kept
	// apart from Hash, because which of them are read can change without an edit by the tenant.
	Metadata string
	// Rollout is the value of the service's rollout annotation.
	Rollout string
	// Proven is the Outcome.Proven of the previous reconcile, which the service's status keeps.
	Proven string
	// Release rolls the workload even if its tenant did not ask.
	Release bool
	// Parts says where the inputs come from. With it, a new Hash rolls the workload only if the service
	// was edited, or a source that is neither held nor missing. It may be nil.
	Parts *podinputs.Parts
	// Blocked says that the templates could not be rendered, so the pinned ones stay. It needs a live
	// workload, and of Parts only Own.
	Blocked bool
}

// Workload is a live Deployment or LeaderWorkerSet.
type Workload struct {
	Annotations map[string]string
	Templates   Templates
	// Settled is false while the status is that of an older generation.
	Settled bool
	// Served is whether the status shows that a pod of the current template is or was ready.
	Served bool
	// Idle is whether it is scaled to zero.
	Idle bool
}

// Outcome is what Resolve decided.
type Outcome struct {
	// Templates are the ones to write.
	Templates Templates
	// Pending lists the fields that a release would change. It is empty if nothing is held.
	Pending []string
	// Proven identifies the template if it has ever had a ready pod. Otherwise it is empty, unless the
	// workload is idle.
	Proven string
	// Missing names the sources of the pinned templates that no longer exist.
	Missing []string
	// Waiting says that the tenant has asked for new pods, which Inputs.Blocked keeps back.
	Waiting bool
}

// HashInputs hashes raw JSON-like values. Pass stored content, not Go structs, whose encoding may
// change from one release to the next.
func HashInputs(values ...any) string { return hashVersion + hash(values) }

// Resolve chooses between the rendered templates and the pinned ones, and sets the pin's
// annotations on want. Live is nil for a workload that does not exist.
func Resolve(want metav1.Object, rendered Templates, live *Workload, in Inputs) Outcome {
	fresh := record{Inputs: in.Hash, Parts: in.Parts.Record(), Metadata: in.Metadata, Rollout: in.Rollout, Rendered: hash(rendered)}
	if live == nil {
		fresh.pin(rendered).store(want)
		return Outcome{Templates: rendered}
	}

	held, pinned, drifted := recall(live, in)
	out := Outcome{Templates: pinned}
	// Ready pods from a manually edited template do not show that the pinned one works. A change that is
	// no longer reverted is different: no pod will ever run without it.
	drifted = drifted && !pinrecord.TemplateContested(live.Annotations)
	if in.Proven == held.Stored || pinrecord.Record(held).Served(live.Annotations) || (live.Served && live.Settled && !drifted) {
		out.Proven = held.Stored
	}
	if in.Blocked {
		out.Waiting = held.awaits(in)
	} else {
		held, out = held.advance(fresh, rendered, out, in, out.Proven != "" || live.Served)
	}
	if out.Proven == "" && live.Idle {
		out.Proven = pinrecord.ScaledToZero
	}
	// A blocked workload stays inherited, since that may yet be a reason to roll it.
	if _, recorded := load(live.Annotations); recorded || !in.Blocked {
		held.store(want)
	}
	out.Templates = keepRestarts(out.Templates, live.Templates)
	return out
}

// advance returns the next record, and the outcome. Stay is the outcome if the pinned templates remain.
func (r record) advance(fresh record, rendered Templates, stay Outcome, in Inputs, serves bool) (record, Outcome) {
	change := r.compare(in)
	// The input may be back in a moment, so only a person can release what follows from its absence.
	if in.Rollout == "" || (len(change.Missing) > 0 && automatic(in.Rollout)) {
		fresh.Rollout = r.Rollout
	}
	edited, released := change.Edited || templatereads.Edited(r.Metadata, in.Metadata), fresh.Rollout != r.Rollout
	asked := edited || released || in.Release
	r.Superseded = r.Superseded && !released
	fresh.Superseded = (r.Superseded || edited) && automatic(fresh.Rollout)
	r.Inputs, r.Parts, r.Metadata, r.Rollout = fresh.Inputs, fresh.Parts, fresh.Metadata, fresh.Rollout
	// A rollback lasts while the inputs that failed still differ from what runs.
	rolledBack := r.RolledBack
	r.RolledBack = false
	if r.Rendered == fresh.Rendered {
		return r, stay
	}

	aligned := withToolMetadataOf(rendered, stay.Templates)
	switch alignedHash := hash(aligned); {
	case r.Rendered == alignedHash:
	case !asked && (serves || len(change.Missing) > 0):
		if stay.Pending = Changes(stay.Templates, withoutRestarts(aligned)); len(stay.Pending) > 0 {
			r.Parts, r.RolledBack, stay.Missing = change.Record, rolledBack, change.Missing
		}
	case r.Stored == alignedHash:
		fresh.Rendered = alignedHash
		return fresh.pin(aligned), Outcome{Templates: aligned}
	default:
		return fresh.pin(rendered), Outcome{Templates: rendered}
	}
	return r, stay
}

func automatic(rollout string) bool { return strings.HasPrefix(rollout, names.AutomaticRollout) }

// compare goes by the hash of all inputs alone for a record that an earlier release wrote. An edit that
// was made while the controller was down for the upgrade is therefore not lost.
func (r record) compare(in Inputs) podinputs.Change {
	differs := strings.HasPrefix(r.Inputs, hashVersion) && r.Inputs != in.Hash
	switch {
	case in.Parts == nil:
		return podinputs.Change{Edited: differs}
	case r.Parts == nil:
		return podinputs.Change{Edited: differs && (in.Parts.Alias == nil || in.Parts.Alias() != r.Inputs), Record: in.Parts.Record()}
	}
	change := in.Parts.Since(r.Parts)
	change.Edited = change.Edited && differs
	return change
}

// awaits reports whether the service was edited, or released by a person, since the record was made.
func (r record) awaits(in Inputs) bool {
	if in.Rollout != r.Rollout && pinrecord.Manual(in.Rollout) {
		return true
	}
	if r.Parts != nil && in.Parts != nil {
		return strings.HasPrefix(r.Inputs, hashVersion) && r.Parts.Own != in.Parts.Own
	}
	return r.compare(in).Edited
}

// withToolMetadataOf gives templates the labels and annotations that others have for tools and routes,
// so that those make no difference between them.
func withToolMetadataOf(templates, others Templates) Templates {
	out := Templates{}
	for role, template := range templates {
		if out[role] = template; template != nil && others[role] != nil {
			shallow := *template
			shallow.Labels = metakeys.WithToolsOf(template.Labels, others[role].Labels)
			shallow.Annotations = metakeys.WithToolsOf(template.Annotations, others[role].Annotations)
			out[role] = &shallow
		}
	}
	return out
}

// recall returns the live workload's pin, and whether the live templates differ from it. One that
// is missing or damaged becomes the live template.
func recall(live *Workload, in Inputs) (held record, pinned Templates, drifted bool) {
	current := withoutRestarts(live.Templates)
	held, ok := load(live.Annotations)
	switch {
	case !ok:
		return record{Inputs: in.Hash, Rollout: in.Rollout}.pin(current), current, false
	case held.Stored == hash(current):
		if held.Packed == "" {
			held = held.pin(current)
		}
		return held, current, false
	}
	if pinned, err := held.unpack(); err == nil {
		return held, pinned, hash(pinned) != hash(current)
	}
	// What the tenant last asked for is still known, so an edit since then is not lost.
	held.Rendered = ""
	return held.pin(current), current, false
}

// Confirm pins the templates that the server stored, where admission changed those that were sent.
func Confirm(stored metav1.Object, templates Templates) {
	if held, ok := load(stored.GetAnnotations()); ok {
		held.pin(templates).store(stored)
	}
}

// Released returns the last value of the rollout annotation that a workload has acted on. If that was an
// automatic one, superseded says whether an edit by the tenant has replaced the pods since.
func Released(live metav1.Object) (rollout string, superseded bool) {
	held, _ := load(live.GetAnnotations())
	return held.Rollout, held.Superseded
}

// Inherited reports whether a workload has no pin, as when KServe made it.
func Inherited(live metav1.Object) bool {
	_, ok := load(live.GetAnnotations())
	return !ok
}

func withoutRestarts(templates Templates) Templates {
	out := Templates{}
	for role, template := range templates {
		if template == nil {
			continue
		}
		shallow := *template
		shallow.Annotations = maps.Clone(template.Annotations)
		delete(shallow.Annotations, restartedAt)
		out[role] = &shallow
	}
	return out
}

// keepRestarts carries the live restartedAt over, unless the tenant's spec has just brought its own.
func keepRestarts(templates, live Templates) Templates {
	out := Templates{}
	for role, template := range templates {
		if template == nil {
			continue
		}
		out[role] = template.DeepCopy()
		if live[role] != nil && live[role].Annotations[restartedAt] != "" && template.Annotations[restartedAt] == "" {
			metav1.SetMetaDataAnnotation(&out[role].ObjectMeta, restartedAt, live[role].Annotations[restartedAt])
		}
	}
	return out
}

func hash(value any) string { return pinrecord.Digest(mustJSON(value)) }

// mustJSON is given only API types and what was decoded from JSON, and these always encode.
func mustJSON(value any) []byte {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return raw
}
