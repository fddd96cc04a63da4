package runtimes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/quartet-serving/quartet/internal/memo"
	"github.com/quartet-serving/quartet/internal/metakeys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
)

const (
	// ChoiceAnnotation holds a Deployment's Choice.
	ChoiceAnnotation = names.Prefix + "runtime"
	// maxChoice leaves most of an object's 256 KiB of annotations to others. Of a larger runtime only
	// the name is kept.
	maxChoice = 64 << 10
)

// Choice is the runtime that a Deployment runs, and what it was chosen for. It is a stored format.
//
// Remembering the name keeps a model on its server when a better runtime appears. Remembering the
// spec lets a service that has opted out of runtime updates still be edited.
type Choice struct {
	Ask     Ask      `json:"ask"`
	Runtime *Runtime `json:"runtime"`
	// Rollout is the service's rollout annotation at the time. A new value from a person makes the choice anew.
	Rollout string `json:"rollout,omitempty"`

	// Errors are those of other runtimes that had a say in the choice.
	Errors []string `json:"-"`
	// Held says what has become of the runtime, if that is being kept from the pods.
	Held string `json:"-"`
	// Missing says that Runtime no longer exists, and is used as the pods got it. Next is the one that a
	// release would move them to, if any.
	Missing bool     `json:"-"`
	Next    *Runtime `json:"-"`

	// adopted is the runtime as the pods got it, if the chart has since made it one of its own.
	adopted *Runtime
}

// recalled is small, because most services that use one runtime store the same text.
var recalled = memo.New[string, Choice](16)

// Recall reads a Deployment's annotations. It returns nil if they hold no choice.
func Recall(annotations map[string]string) *Choice {
	text := annotations[ChoiceAnnotation]
	c := memo.OfText(recalled, text, func() (c Choice) {
		// This decoder keeps whole numbers whole, as in a stored object.
		if kjson.Unmarshal([]byte(text), &c) != nil {
			return Choice{}
		}
		return c
	})
	if c.Runtime == nil {
		return nil
	}
	// Recover changes the runtime.
	c.Runtime = new(*c.Runtime)
	return &c
}

// Encode returns the value of ChoiceAnnotation.
func (c Choice) Encode() string {
	c.Runtime = new(*c.Runtime)
	c.Runtime.Content = c.Runtime.podContent()
	raw, _ := json.Marshal(c) // It holds only strings and what was decoded from JSON.
	if len(raw) > maxChoice {
		c.Runtime.Content = nil
		raw, _ = json.Marshal(c)
	}
	return string(raw)
}

// Choose picks a runtime. Previous may be nil. The previous runtime is used as it was with hold,
// and also if it has gone and another would take its place.
func (c Catalog) Choose(ask Ask, previous *Choice, rollout string, hold bool) (*Choice, error) {
	choice := &Choice{Ask: ask, Rollout: rollout}
	var incumbent *Runtime
	// An automatic release takes what UpdatePending listed, and a better runtime is not among that.
	if previous != nil && previous.Ask == ask && (rollout == previous.Rollout || !pinrecord.Manual(rollout)) {
		incumbent, choice.Rollout = previous.Runtime, previous.Rollout
	}

	var err error
	if ask.Runtime != "" {
		choice.Runtime, err = c.named(ask)
	} else {
		choice.Runtime, choice.Errors, err = c.automatic(ask, incumbent)
	}
	gone := incumbent != nil && !c.Has(incumbent.String())
	edited := hold && incumbent != nil && (err != nil || choice.Runtime.hash() != incumbent.hash())
	if (edited || (gone && err == nil)) && incumbent.Recover() {
		if choice.Missing = gone; gone && err == nil {
			choice.Next = choice.Runtime
		}
		choice.Held = fmt.Sprintf("its runtime (%s was edited or removed)", incumbent)
		choice.Runtime, err = incumbent, nil
	}
	if err != nil {
		return nil, err
	}
	if choice.Runtime.Stock && choice.Runtime.is(incumbent) && !incumbent.Stock && incumbent.Content != nil {
		choice.adopted = incumbent
	}
	return choice, nil
}

// Has takes a runtime's kind and name, as its String gives them.
func (c Catalog) Has(runtime string) bool {
	return slices.ContainsFunc(c, func(u unstructured.Unstructured) bool {
		return runtime == (&Runtime{Name: u.GetName(), Cluster: u.GetNamespace() == ""}).String()
	})
}

// Recover decodes the runtime of a recalled Choice, and reports whether pods can be made from it.
func (r *Runtime) Recover() bool {
	if r.Content == nil {
		return false
	}
	r.decode()
	return r.Err == nil
}

// Source is the runtime as an input of its pods.
func (r *Runtime) Source() podinputs.Source {
	if r.Stock {
		// Every change to it is held, so none is worth a write to each Deployment.
		return podinputs.Source{Name: r.String(), Hash: pin.HashInputs(r.Name), Held: true}
	}
	content := r.podContent()
	for _, key := range []string{"labels", "annotations"} {
		metadata, _ := content[key].(map[string]any)
		if delete(content, key); len(metakeys.WithoutTools(metadata)) > 0 {
			content[key] = metakeys.WithoutTools(metadata)
		}
	}
	return podinputs.Source{Name: r.String(), Hash: pin.HashInputs(r.ServerType, content)}
}

func (r *Runtime) hash() string {
	return pin.HashInputs(r.Kind(), r.Name, r.ServerType, r.podContent())
}

// podContent is the spec without the fields that only decide who may use it.
func (r *Runtime) podContent() map[string]any {
	content := maps.Clone(r.Content)
	for _, key := range []string{"supportedModelFormats", "protocolVersions", "disabled"} {
		delete(content, key)
	}
	return content
}

// TenantInputs is the part of the runtime that rolls its pods when it changes. For a stock runtime
// that is nothing, since an upgrade of the chart must restart no model. Nor must the upgrade that
// replaces KServe's runtime by the stock one, so until the pods take that, the old one stands in.
func (c *Choice) TenantInputs() []any {
	r := cmp.Or(c.adopted, c.Runtime)
	if r.Stock {
		return nil
	}
	return []any{r.ServerType, r.podContent()}
}
