package children

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
)

// contestedAnnotation lists the fields of a child that someone else keeps changing, and that are therefore
// left as they are. It is on the child so that a restarted controller does not start the fight again.
const contestedAnnotation = pinrecord.ContestedAnnotation

const (
	// A field is given up once it has been put back maxReverts times, and any field once the child has been
	// maxChildReverts times. A count ends after a revertWindow with no revert. That is long, because each
	// revert of a pod template restarts the model, however slowly the other side answers.
	maxReverts      = 3
	maxChildReverts = 20
	revertWindow    = time.Hour
	// Other writes pause for a repeatWindow after maxRepeats of them with no such pause.
	maxRepeats   = 10
	repeatWindow = time.Minute
)

// contested is a stored format. Its keys are the paths of fields.
type contested map[string]contest

// Who changes a contested field, unless it is another client.
const (
	// byWebhook changes it on every write.
	byWebhook = "webhook"
	// atCreation is a webhook that changes an immutable field, so replacing the child would be futile.
	atCreation = "creation"
)

type contest struct {
	// Wanted are hashes of the values that were given up. Any other value is written.
	Wanted []string `json:"wanted"`
	By     string   `json:"by,omitempty"`
}

func (c contested) covers(d difference) bool { return slices.Contains(c[d.path].Wanted, d.ours) }

func (c contested) only(by ...string) contested {
	kept := contested{}
	for path, entry := range c {
		if slices.Contains(by, entry.By) {
			kept[path] = entry
		}
	}
	return kept
}

func contestedOf(obj client.Object) (c contested) {
	if text := obj.GetAnnotations()[contestedAnnotation]; text != "" {
		// Without a readable record, nothing has been given up.
		_ = json.Unmarshal([]byte(text), &c)
	}
	return c
}

func (c contested) store(obj client.Object) {
	annotations := overlay(obj.GetAnnotations(), []string{contestedAnnotation}, nil)
	if len(c) > 0 {
		// A map of strings always encodes.
		raw, _ := json.Marshal(c)
		annotations[contestedAnnotation] = string(raw)
	}
	obj.SetAnnotations(annotations)
}

// changedAtCreation reports whether a live child differs in an immutable field only because a webhook made it so.
func changedAtCreation(live client.Object, want child) bool {
	recorded := contestedOf(live).only(atCreation)
	if len(recorded) == 0 {
		return false
	}
	obj := want.obj.DeepCopyObject().(client.Object)
	want.kind.rules.Default(obj)
	fields, err := compareFields(obj, live, ownkeys.Of(obj))
	if err != nil {
		return false
	}
	for _, d := range fields.differences {
		if recorded.covers(d) {
			d.yield()
		}
	}
	return fields.into(obj) == nil && !want.kind.rules.Replace(live, obj)
}

// Contested names the fields of live children that someone else keeps changing, each with its child and
// with any changes that are held because of it.
func (w *Writer) Contested(live Set) (fields []string) {
	for _, c := range live.items {
		recorded := contestedOf(c.obj)
		if len(recorded) == 0 {
			recorded = w.history.of(c.obj).unrecorded
		}
		for _, path := range slices.Sorted(maps.Keys(recorded)) {
			fields = append(fields, path+" of "+c.String())
		}
		if held := w.history.of(c.obj).held; len(recorded) > 0 && len(held) > 0 {
			fields[len(fields)-1] += fmt.Sprintf(" (any write would restart its pods, so changes to %.600s wait for its next rollout)", strings.Join(held, ", "))
		}
	}
	slices.Sort(fields)
	return fields
}

// Reverted returns the fields in which the write that produced a child undid someone's edit.
func (w *Writer) Reverted(child client.Object) []string { return w.history.of(child).reverted }

// history is what a Writer remembers of its writes. Losing it costs a few more reverts.
type history struct {
	// wanted maps a child's UID to its lastWanted.
	wanted sync.Map
	counts *cache.Expiring
}

// lastWanted tells a revert from a change of our own: after an edit by someone else, the same is wanted again.
type lastWanted struct {
	digest string
	// generation is that of the live child that matched. It is -1 after a write, until the child is seen to match.
	generation int64
	// pin is that child's record of its pod template, if it has one.
	pin      string
	reverted []string
	// held are the fields that were not written, because a webhook would have restarted the pods.
	held []string
	// unrecorded stands in for contestedAnnotation on a child from which someone keeps removing that too.
	unrecorded contested
}

func newHistory() *history { return &history{counts: cache.NewExpiring()} }

func (h *history) of(child client.Object) lastWanted {
	stored, _ := h.wanted.Load(child.GetUID())
	last, _ := stored.(lastWanted)
	return last
}

// matched notes what is wanted of a child that needs no write. Most calls find that noted already.
func (h *history) matched(live, want client.Object, ours ownkeys.Record) (err error) {
	if last := h.of(live); last.digest == "" || last.generation != live.GetGeneration() || last.unrecorded != nil {
		last = lastWanted{generation: live.GetGeneration(), pin: live.GetAnnotations()[pinrecord.Annotation]}
		last.digest, err = digest(want, ours)
		h.wanted.Store(live.GetUID(), last)
	}
	return err
}

// wrote notes the fields that were written to make a child as wanted, and counts those that undid someone's edit.
func (h *history) wrote(live client.Object, wanted string, written, held []string) {
	before, last := h.of(live), lastWanted{digest: wanted, generation: -1, held: held}
	// A field that was held differs without anyone's edit.
	written = slices.DeleteFunc(slices.Clone(written), func(path string) bool { return slices.Contains(before.held, path) })
	reverts := wanted == before.digest && len(written) > 0
	if reverts || h.rewound(live) {
		last.reverted = written
	}
	if reverts {
		h.add(revertKey(live, ""), revertWindow)
		for _, path := range written {
			h.add(revertKey(live, path), revertWindow)
		}
	}
	h.wanted.Store(live.GetUID(), last)
}

// rewound reports whether someone has given a workload another pin. `kubectl rollout undo` does, since it
// restores the annotations with the template. What is wanted next then differs as it would after an edit of the service.
func (h *history) rewound(live client.Object) bool {
	last := h.of(live).pin
	return last != "" && last != live.GetAnnotations()[pinrecord.Annotation]
}

func (h *history) count(key string) int {
	stored, _ := h.counts.Get(key)
	count, _ := stored.(int)
	return count
}

func (h *history) add(key string, window time.Duration) { h.counts.Set(key, h.count(key)+1, window) }
