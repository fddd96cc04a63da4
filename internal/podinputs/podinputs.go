// Package podinputs tells who changed what a workload's pods are made from: the tenant, whose edit
// restarts them, or someone whose change is held. It also remembers the objects that have gone missing.
//
// Package pin stores the Record with the workload, so it outlives a restart and a restore.
package podinputs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// UpdatesAnnotation is on a config whose edits are held from running pods, with the value UpdatesHeld.
	UpdatesAnnotation = names.Prefix + "updates"
	// UpdatesHeld is read in any letter case.
	UpdatesHeld = "Held"
)

// Held reports whether edits to a config are held from a service's pods.
func Held(service, config metav1.Object) bool {
	return names.OptedOut(service) || strings.EqualFold(config.GetAnnotations()[UpdatesAnnotation], UpdatesHeld)
}

// ConfigVersion changes with all that a service reads of a config: its spec, and what Held goes by.
func ConfigVersion(config metav1.Object) string {
	return fmt.Sprint(config.GetUID(), "/", config.GetGeneration(), "/", config.GetAnnotations()[UpdatesAnnotation])
}

// Parts divides a workload's inputs by where they come from. Every hash is one of pin.HashInputs.
type Parts struct {
	// Own hashes what the service itself says of these pods, with the names of the objects that it refers to.
	Own string
	// Sources are the other objects that the pods are made from, by the role that each fills, such as
	// one entry of baseRefs. The role stays the same when another object takes a missing one's place.
	Sources map[string]Source
	// Gone reports whether a Source's Name was looked for and not found. It may be nil.
	Gone func(name string) bool
	// Alias returns the first release's value of pin.Inputs.Hash for the same inputs. It is called only for
	// a workload that has no Record yet, and may be nil.
	Alias func() string
}

// Source is an object other than the service.
type Source struct {
	// Name is its kind and name, as a message shows them. It is stored.
	Name string
	// Hash covers what it gives these pods, and is empty if that is nothing.
	Hash string
	// Held says that a change to it does not restart the pods.
	Held bool
}

// Record is a stored format.
type Record struct {
	Own     string           `json:"own"`
	Sources map[string]entry `json:"sources,omitempty"`
}

type entry struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
	// Unused is set on a source that appeared as a held update, so the pods would not miss it.
	Unused bool `json:"unused,omitempty"`
}

// Record returns the record of pods that are made from exactly these parts. It is nil if p is.
func (p *Parts) Record() *Record {
	if p == nil {
		return nil
	}
	r := &Record{Own: p.Own, Sources: map[string]entry{}}
	for role, source := range p.Sources {
		if source.Hash != "" {
			r.Sources[role] = entry{Name: source.Name, Hash: source.Hash}
		}
	}
	return r
}

// Change is how some parts differ from a record.
type Change struct {
	// Edited says that the service was edited, or a source that is not held.
	Edited bool
	// Missing names the sources of the running pods that no longer exist, in order.
	Missing []string
	// Record is the one to store if the pods stay as they are. It has the new hash of a held source, so
	// that the change does not become an edit when the source ceases to be held.
	Record *Record
}

// Since compares the parts with the record of the running pods.
func (p *Parts) Since(old *Record) Change {
	change := Change{Edited: p.Own != old.Own, Record: p.Record()}
	gone := func(e entry) bool { return e.Name != "" && p.Gone != nil && p.Gone(e.Name) }
	for role, source := range p.Sources {
		was := old.Sources[role]
		if gone(was) {
			continue
		}
		change.Edited = change.Edited || (!source.Held && source.Hash != was.Hash)
		if now, ok := change.Record.Sources[role]; ok {
			now.Unused = source.Held && (was.Unused || was.Name != source.Name)
			change.Record.Sources[role] = now
		}
	}
	for _, role := range slices.Sorted(maps.Keys(old.Sources)) {
		if was := old.Sources[role]; gone(was) && !was.Unused {
			change.Record.Sources[role], change.Missing = was, append(change.Missing, was.Name)
		}
	}
	return change
}

// Describe returns the reason and the message of the notice about missing sources, or nil if there are none.
func Describe(missing ...string) *problem.Problem {
	missing = slices.Compact(slices.Sorted(slices.Values(missing)))
	if len(missing) == 0 {
		return nil
	}
	subject := missing[0] + " is"
	if len(missing) > 1 {
		subject = strings.Join(missing, ", ") + " are"
	}
	return problem.Of(reasons.InputMissing, "%s missing, and the pods stay as they are. Create what is missing again, "+
		"or set the annotation %s to a new value to restart the pods without it", subject, names.RolloutAnnotation)
}
