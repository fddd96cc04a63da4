// Package expand renders Go templates that tenants wrote, within a budget.
//
// text/template trusts its templates: one can loop for ever, recurse, double a string until memory
// ends, or call any method of its data. Here the data is plain maps with no methods, calls between
// templates are rejected, and loops and string functions pay before they run.
package expand

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The limits apply to all the strings that one Expander renders, which is to say to one service.
const (
	// MaxSource is the most template text, in bytes. Strings without "{{" do not count.
	MaxSource = 256 << 10
	// MaxOutput is the most text that templates may produce, in bytes, intermediate values included.
	MaxOutput = 1 << 20
	// MaxSteps bounds loops: each turn costs one step for each word of its body.
	MaxSteps = 100_000
	// maxActions bounds one string, and so how deeply its blocks nest.
	maxActions = 1000
	// maxVariables bounds one string, since text/template looks variables up in linear time.
	maxVariables = 100
)

var errOutput = fmt.Errorf("templates produce more than the limit of %d KiB; shorten their output", MaxOutput>>10)

// Options configure an Expander.
type Options struct {
	// MissingIsEmpty makes a missing key of a string map empty, where it would be an error.
	MissingIsEmpty bool
	// Sample says that the data only stands in for the real thing, so that only what
	// no data could fix is an error: bad syntax, a Go field that does not exist, or a spent budget.
	Sample bool
}

// Expander renders strings over one value. It is not safe for concurrent use.
type Expander struct {
	root   *template.Template
	data   any
	sample bool
	// funcNames lists what AddFuncs has added.
	funcNames string

	source, output int
	steps          int64
}

// New returns an Expander with a full budget. Templates see data's exported fields by their Go names.
func New(data any, opts Options) *Expander {
	e := &Expander{data: Plain(data), sample: opts.Sample}
	missing := "missingkey=error"
	if opts.MissingIsEmpty {
		missing = "missingkey=zero"
	}
	e.root = template.New("").Option(missing).Funcs(e.boundedFuncs())
	return e
}

// AddFuncs adds functions. Each must Pay or Spend for work that grows with its arguments.
func (e *Expander) AddFuncs(funcs template.FuncMap) {
	e.root.Funcs(funcs)
	e.funcNames += fmt.Sprint(slices.Sorted(maps.Keys(funcs)))
}

// SetData changes what templates see, and keeps what is left of the budget.
func (e *Expander) SetData(data any) { e.data = Plain(data) }

// String renders one template.
func (e *Expander) String(text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if e.source += len(text); e.source > MaxSource {
		return "", fmt.Errorf("strings with templates exceed the limit of %d KiB; move long text to a ConfigMap", MaxSource>>10)
	}
	t, err := e.parse(text)
	if err != nil {
		return "", err
	}
	out := &boundedWriter{pay: e.Spend}
	if err := t.Execute(out, e.data); err != nil && (!e.sample || e.output > MaxOutput || e.steps > MaxSteps || misspelt.MatchString(err.Error())) {
		return "", tidy(err)
	}
	return out.text.String(), nil
}

// Tree renders every string value in decoded JSON, one by one, so that no output can break out of
// its string. It returns a copy. An error starts with the string's path.
func (e *Expander) Tree(value any, path *field.Path) (any, error) {
	var err error
	switch value := value.(type) {
	case string:
		text, err := e.String(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return text, nil
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			if list[i], err = e.Tree(item, path.Index(i)); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		object := make(map[string]any, len(value))
		var nested []string
		for key, item := range value {
			if text, ok := item.(string); ok && !strings.Contains(text, "{{") {
				object[key] = item
			} else {
				nested = append(nested, key)
			}
		}
		// The order decides which error is reported.
		slices.Sort(nested)
		for _, key := range nested {
			if object[key], err = e.Tree(value[key], path.Child(key)); err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return value, nil
}

// Pay charges a function's result to the budget.
func (e *Expander) Pay(text string) (string, error) { return text, e.Spend(len(text)) }

// Spend charges some bytes to the budget.
func (e *Expander) Spend(bytes int) error {
	if e.output += bytes; e.output > MaxOutput {
		return errOutput
	}
	return nil
}

type boundedWriter struct {
	text strings.Builder
	pay  func(int) error
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	if err := w.pay(len(p)); err != nil {
		return 0, err
	}
	return w.text.Write(p)
}

// misspelt matches a missing key that is spelt like a Go field, and unlike a label.
var misspelt = regexp.MustCompile(`map has no entry for key "[A-Z][a-z]\w*"`)

var noise = regexp.MustCompile(`^template: t:[\d:]+ (executing "t" at )?`)

// reads matches what meterReads added to an action that an error quotes.
var reads = regexp.MustCompile(`\(` + readFunc + ` ([^()]*)\)`)

// tidy rewords text/template's errors for someone who sees fields, not maps.
func tidy(err error) error {
	for _, limit := range []error{errOutput, errSteps} {
		if errors.Is(err, limit) {
			return limit
		}
	}
	text := strings.NewReplacer(
		"map has no entry for key", "there is no field or key",
		"nil pointer evaluating interface {}.", "an unset value has no field ",
	).Replace(reads.ReplaceAllString(noise.ReplaceAllString(err.Error(), ""), "$1"))
	return fmt.Errorf("the template does not render: %.300s; fix it, or write a literal {{ as {{`{{`}}", text)
}
