// Package pinrecord is the stored form of a workload's pin. Package pin decides what a record says,
// and a rollback puts an earlier one's templates back.
package pinrecord

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/quartet-serving/quartet/internal/memo"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/templatereads"
	"github.com/quartet-serving/quartet/shared/decode"
	"github.com/quartet-serving/quartet/shared/names"
)

const (
	// Annotation holds the Record.
	Annotation = names.Prefix + "pin"
	// TemplateAnnotation holds the pinned templates, packed.
	TemplateAnnotation = names.Prefix + "pinned-template"
	// RestoredAnnotation holds the record that a workload had when it was adopted after a restore.
	RestoredAnnotation = names.Prefix + "restored"
	// AdoptingAnnotation is on a Deployment that Quartet has paused, so that it takes over another's
	// ReplicaSets and makes none of its own. Any other pause is a person's.
	AdoptingAnnotation = names.Prefix + "adopting"
	// ContestedAnnotation is a JSON object. Its keys are the paths of the fields that someone else keeps changing.
	ContestedAnnotation = names.Prefix + "contested"
	// RestartedAt is how `kubectl rollout restart` asks for new pods. It is neither drift nor pinned.
	RestartedAt = "kubectl.kubernetes.io/restartedAt"
)

// ScaledToZero is pin.Outcome.Proven of a workload that has no pod to become ready. It matches no template,
// but tells an automatic update that there is nothing to wait for.
const ScaledToZero = "idle"

// Record is a stored format: later releases must read it.
type Record struct {
	// Inputs, Metadata and Rollout are what the tenant last asked for.
	Inputs   string `json:"inputs"`
	Metadata string `json:"metadata,omitempty"`
	Rollout  string `json:"rollout,omitempty"`
	// Rendered hashes the templates as they were sent. It is empty for inherited ones.
	Rendered string `json:"rendered,omitempty"`
	// Stored hashes the pinned templates, so that they need not be unpacked while nothing drifts.
	Stored string `json:"stored"`
	// Superseded says that the tenant's edit replaced the templates after an automatic Rollout.
	Superseded bool `json:"superseded,omitempty"`
	// RolledBack says that the templates are earlier ones, because those of the inputs failed.
	RolledBack bool `json:"rolledBack,omitempty"`
	// Parts divides Inputs by source. The first release neither writes nor keeps it.
	Parts *podinputs.Record `json:"parts,omitempty"`

	// Packed is the value of TemplateAnnotation.
	Packed string `json:"-"`
}

// Load reads a workload's record, and reports whether it has a usable one. Callers share its Parts, and must
// not change them.
func Load(annotations map[string]string) (Record, bool) {
	d := memo.OfText(decodings, annotations[Annotation], func() (d decoding) {
		d.err = json.Unmarshal([]byte(annotations[Annotation]), &d.Record)
		return d
	})
	d.Packed = annotations[TemplateAnnotation]
	return d.Record, d.err == nil && d.Stored != ""
}

type decoding struct {
	Record
	err error
}

// One reconcile loads a record several times.
var decodings = memo.New[string, decoding](32)

// Store writes the record on a workload.
func (r Record) Store(obj metav1.Object) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	raw, _ := json.Marshal(r) // Strings always encode.
	annotations[Annotation], annotations[TemplateAnnotation] = string(raw), r.Packed
	obj.SetAnnotations(annotations)
}

// Served reports whether the workload's own annotations show that the pinned templates have had a ready
// pod. Inherited ones count: their history is unknown, and they may be loading a model. A backup holds
// no status, which is where that is otherwise kept.
func (r Record) Served(annotations map[string]string) bool {
	then, restored := Load(map[string]string{Annotation: annotations[RestoredAnnotation]})
	return r.Rendered == "" || r.RolledBack || (restored && then.Stored == r.Stored)
}

// AnswersRequest reports whether the record in want takes in an edit of the service, or a rollout annotation, that
// the one in live has not. Until it is written, any change to the rendered templates counts as asked for.
func AnswersRequest(live, want metav1.Object) bool {
	was, recorded := Load(live.GetAnnotations())
	is, _ := Load(want.GetAnnotations())
	edited := was.Parts != nil && is.Parts != nil && was.Parts.Own != is.Parts.Own
	return recorded && (edited || was.Rollout != is.Rollout || templatereads.Edited(was.Metadata, is.Metadata))
}

// InTemplate reports whether the path of a field leads into a workload's pod templates.
func InTemplate(path string) bool {
	return strings.HasPrefix(path+".", "spec.template.") || strings.HasPrefix(path+".", "spec.leaderWorkerTemplate.")
}

// TemplateContested reports whether a workload's templates keep someone else's change, and so may never equal the pinned ones.
func TemplateContested(annotations map[string]string) bool {
	var fields map[string]json.RawMessage
	err := json.Unmarshal([]byte(annotations[ContestedAnnotation]), &fields)
	return err == nil && slices.ContainsFunc(slices.Collect(maps.Keys(fields)), InTemplate)
}

// Templates unpacks the pinned templates, by role.
func (r Record) Templates() (templates map[string]*corev1.PodTemplateSpec, err error) {
	raw, err := Unpack(r.Packed)
	if err != nil {
		return nil, err
	}
	if Digest(raw) != r.Stored {
		return nil, errors.New("the pinned templates are not those of the record")
	}
	// A tenant can forge a record, with a quantity that would take hours to parse.
	var content map[string]any
	if err := utiljson.Unmarshal(raw, &content); err != nil {
		return nil, err
	}
	if err := decode.Check(content, field.NewPath("templates"), reflect.TypeOf(templates)); err != nil {
		return nil, fmt.Errorf("the pinned templates are damaged: %s", err.Error())
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &templates)
	return templates, err
}

// Digest is the hash that records use.
func Digest(raw []byte) string {
	sum := sha256.Sum256(raw)
	return hex.EncodeToString(sum[:12])
}
