package expand

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var pod = corev1.Pod{
	ObjectMeta: metav1.ObjectMeta{Name: "llama", Labels: map[string]string{"b": "2", "a": "{{ .Name }}"}},
	Spec: corev1.PodSpec{
		Priority: new(int32(3)), Containers: []corev1.Container{{Name: "x"}, {Name: "y"}},
		Overhead: corev1.ResourceList{"memory": resource.MustParse("1Gi")},
	},
}

var rendered = map[string]struct{ text, want string }{
	"plain text":                  {"a }} b", "a }} b"},
	"embedded and promoted":       {"{{ .ObjectMeta.Name }} {{ .Name }}", "llama llama"},
	"a pointer":                   {"{{ .Spec.Priority }} {{ eq .Spec.Priority 3 }}", "3 true"},
	"an unset pointer":            {"{{ or .Spec.ActiveDeadlineSeconds 5 }} {{ eq .Spec.Affinity nil }}", "5 true"},
	"a guard on an unset pointer": {"{{ if and .Spec.Affinity .Spec.Affinity.PodAffinity }}a{{ else }}b{{ end }}", "b"},
	"a quantity":                  {"{{ .Spec.Overhead.memory }}", "1Gi"},
	"data is not rendered again":  {"{{ index .Labels `a` }}", "{{ .Name }}"},
	"piped comparisons":           {"{{ .Name | eq `a` `llama` }} {{ `b` | index .Labels }} {{ lt (len .Name) 9 }}", "false 2 true"},
	"a range over a list":         {"{{ range $i, $c := .Spec.Containers }}{{ $i }}{{ $c.Name }}{{ end }}", "0x1y"},
	"a range over a number":       {"{{ range .Spec.Priority }}{{ . }}{{ end }}", "012"},
	"a range over nothing":        {"{{ range .Spec.Affinity }}a{{ else }}b{{ end }}", "b"},
	"string functions":            {"{{ printf `%03d-%s` 7 .Name }} {{ print 1 2 }} {{ urlquery `a b` }}", "007-llama 1 2 a+b"},
	"literal braces":              {"{{`{{`}} x }}", "{{ x }}"},
	"only a comment":              {"{{/* c */}}", ""},
}

func TestRendering(t *testing.T) {
	e := New(pod, Options{})
	for name, c := range rendered {
		if got, err := e.String(c.text); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

// twoLong sets $a and $b to equal strings that share no memory.
var twoLong = "{{ $a := `" + strings.Repeat("x", 100<<10) + "` }}{{ $b := print $a }}"

var refused = map[string]struct{ text, want string }{
	"bad syntax":               {"{{ .Name", "unclosed action; fix it, or write a literal {{ as"},
	"an unknown field":         {"{{ .Spec.Absent }}", `<.Spec.Absent>: there is no field or key "Absent"`},
	"an unknown key":           {"{{ .Labels.c }}", `there is no field or key "c"`},
	"an unknown function":      {"{{ upper .Name }}", `function "upper" not defined`},
	"a field of unset":         {"{{ .Spec.Affinity.PodAffinity }}", "an unset value has no field PodAffinity"},
	"a method":                 {"{{ .DeepCopy }}", `there is no field or key "DeepCopy"`},
	"a bad comparison":         {"{{ eq .Name 1 }}", "<eq .Name 1>"},
	"a huge range":             {"{{ range 9223372036854775807 }}{{ end }}", "steps"},
	"a huge range by variable": {"{{ $n := 99999999999 }}{{ with 1 }}{{ range $i := $n }}{{ end }}{{ end }}", "steps"},
	"a huge range in an else":  {"{{ range 0 }}{{ else }}{{ range 99999999999 }}{{ end }}{{ end }}", "steps"},
	"nested ranges":            {strings.Repeat("{{ range 2 }}", 64) + strings.Repeat("{{ end }}", 64), "steps"},
	"a long loop body":         {"{{ range 1000 }}{{ if and" + strings.Repeat(" 1", 1000) + " }}{{ end }}{{ end }}", "steps"},
	"a refund by overflow":     {"{{ range 9 }}{{ range 9000 }}{{ end }}{{ $_ := _loop 4611686018427381154 4 }}{{ end }}", "steps"},
	"long comparisons":         {twoLong + "{{ range 5000 }}{{ if eq $a $b }}{{ end }}{{ end }}", "steps"},
	"long piped keys":          {twoLong + "{{ range 5000 }}{{ if $b | index $.Labels }}{{ end }}{{ end }}", "steps"},
	"recursion":                {`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, "not allowed"},
	"calling itself":           {`{{ template "t" }}`, "not allowed"},
	"redefining itself":        {`{{ define "t" }}{{ template "t" }}{{ end }}`, "not allowed"},
	"a block":                  {`{{ block "a" . }}x{{ end }}`, "not allowed"},
	"doubling by print":        {"{{ $a := `x` }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}", "KiB"},
	"doubling by printf":       {"{{ $a := `x` }}{{ range 99 }}{{ $a = printf `%[1]s%[1]s` $a }}{{ end }}", "KiB"},
	"doubling by escaping":     {"{{ `\\` " + strings.Repeat("| js ", 99) + "}}", "KiB"},
	"much output":              {"{{ range 9000 }}" + strings.Repeat("x", 1000) + "{{ end }}", "KiB"},
	"a wide verb":              {"{{ printf `%999999d` 1 }}", "under 100"},
	"a long precision":         {"{{ printf `%.999999f` 1.0 }}", "under 100"},
	"a width by argument":      {"{{ printf `%[1]*[2]d` 999999 1 }}", "under 100"},
	"an address":               {"{{ printf `%p` .Labels }}", "address"},
	"repeated verbs":           {twoLong + "{{ printf `" + strings.Repeat("%[1]s", 9000) + "` $a }}", "KiB"},
	"verbs that print nothing": {"{{ range 100 }}{{ printf `" + strings.Repeat("%[1]s", 9000) + "` `` }}{{ end }}", "KiB"},
	"deep parentheses":         {"{{ " + strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000) + " }}", "depth"},
	"deep blocks":              {strings.Repeat("{{ if 1 }}", 5000) + strings.Repeat("{{ end }}", 5000), "template actions"},
	"many variables":           {"{{ and" + strings.Repeat(" ($a := 1)", 9000) + " }}", "variables"},
	"a long source":            {"{{ 1 }}" + strings.Repeat("x", MaxSource), "ConfigMap"},
}

func TestRefusals(t *testing.T) {
	for name, c := range refused {
		if _, err := New(pod, Options{}).String(c.text); err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 500 {
			t.Errorf("%s: got %.600v, want a short error with %q", name, err, c.want)
		}
	}
}

func BenchmarkRefusals(b *testing.B) {
	for name, c := range refused {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = New(pod, Options{}).String(c.text)
			}
		})
	}
}

func TestOneBudgetCoversAllStrings(t *testing.T) {
	e, text := New(pod, Options{}), fmt.Sprintf("{{ range %d }}{{ end }}", MaxSteps/6)
	if _, err := e.String(text); err != nil {
		t.Fatal(err)
	}
	e.SetData(pod)
	if _, err := e.String(text); err == nil {
		t.Error("the second string had a budget of its own")
	}
}

func TestARepeatedStringSeesNewDataAndPaysAgain(t *testing.T) {
	const text = "{{ range 5000 }}{{ end }}{{ .name }}"
	e := New(nil, Options{})
	for turn := range 20 {
		name := strings.Repeat("x", turn)
		e.SetData(map[string]string{"name": name})
		switch got, err := e.String(text); {
		case turn > 1 && errors.Is(err, errSteps):
			return
		case err != nil || got != name:
			t.Fatalf("turn %d: got %q, %v", turn, got, err)
		}
	}
	t.Error("the budget never ran out")
}

func TestAnOwnFieldHidesAPromotedOne(t *testing.T) {
	type Inner struct{ Name, Other string }
	got := Plain(struct {
		Name *string
		Inner
	}{Inner: Inner{"a", "b"}})
	want := map[string]any{"Name": nil, "Other": "b", "Inner": map[string]any{"Name": "a", "Other": "b"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOptions(t *testing.T) {
	for name, c := range map[string]struct {
		opts  Options
		text  string
		fails bool
	}{
		"a missing label may be empty":      {Options{MissingIsEmpty: true}, "{{ .Labels.c }}", false},
		"a sample may lack a label":         {Options{Sample: true}, "{{ .Labels.c }}", false},
		"a sample may lack a struct":        {Options{Sample: true}, "{{ .Spec.Affinity.PodAffinity }}", false},
		"a sample excuses no typo":          {Options{Sample: true}, "{{ .Spec.Absent }}", true},
		"a sample excuses no endless range": {Options{Sample: true}, "{{ range 999999999 }}{{ end }}", true},
	} {
		if got, err := New(pod, c.opts).String(c.text); (err != nil) != c.fails || got != "" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestTreeRendersValuesOneByOne(t *testing.T) {
	tree := func(text string) any { return map[string]any{"{{ key }}": int64(1), "list": []any{true, text}} }
	e, in := New(pod, Options{}), tree("{{ `\", \"` }}")
	got, err := e.Tree(in, field.NewPath("spec"))
	if diff := cmp.Diff([]any{tree(`", "`), tree("{{ `\", \"` }}")}, []any{got, in}); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := e.Tree(tree("{{"), field.NewPath("spec")); err == nil || !strings.HasPrefix(err.Error(), "spec.list[1]: ") {
		t.Errorf("got %v, want the string's path", err)
	}
}

func FuzzString(f *testing.F) {
	for _, c := range rendered {
		f.Add(c.text)
	}
	for _, c := range refused {
		if len(c.text) < 2000 {
			f.Add(c.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := New(pod, Options{}).String(text)
		again, errAgain := New(pod, Options{}).String(text)
		switch {
		case !strings.Contains(text, "{{") && (err != nil || got != text):
			t.Errorf("plain text became %q, %v", got, err)
		case got != text && len(got) > MaxOutput:
			t.Errorf("%d bytes of output", len(got))
		case (err == nil) != (errAgain == nil) || got != again:
			t.Errorf("%q, %v, and then %q, %v", got, err, again, errAgain)
		}
	})
}

func TestASharedTemplateRunsWithEachExpandersOwnFunctionsAndData(t *testing.T) {
	const text = "{{ greet }} {{ .Name }}"
	for _, word := range []string{"hello", "goodbye"} {
		e := New(struct{ Name string }{word}, Options{})
		e.AddFuncs(map[string]any{"greet": func() string { return word }})
		if got, err := e.String(text); err != nil || got != word+" "+word {
			t.Errorf("got %q, %v; want %q twice", got, err, word)
		}
	}
	if _, err := New(pod, Options{Sample: true}).String(text); err == nil || !strings.Contains(err.Error(), `"greet" not defined`) {
		t.Errorf("without the function, got the error %v", err)
	}
}
