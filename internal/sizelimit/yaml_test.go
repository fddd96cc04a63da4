package sizelimit

import (
	"strings"
	"testing"
)

func TestAliasesMayAddOnlySoMuch(t *testing.T) {
	const limit, over = 4 << 10, "limit of 4 KiB"
	long := strings.Repeat("x", 1000)
	for name, tc := range map[string]struct{ text, want string }{
		"long text that is not aliased":  {"a: &a b\nc: *a\nd: " + strings.Repeat(long, 10), ""},
		"a few aliases":                  {"a: &a " + long + "\nb: [*a, *a, *a, *a]", ""},
		"one more":                       {"a: &a " + long + "\nb: [*a, *a, *a, *a, *a]", over},
		"aliases as keys":                {"a: &a " + long + "\nb: [{*a : 1}, {*a : 1}, {*a : 1}, {*a : 1}, {*a : 1}]", over},
		"aliases of aliases":             {"a: &a " + long + "\nb: &b [*a, *a]\nc: [*b, *b]", over},
		"merged mappings":                {"a: &a {" + long + ": 1}\nb: [" + strings.Repeat("{<<: *a},", 5) + "]", over},
		"many empty values":              {"a: &a [" + strings.Repeat(`"",`, 300) + "]\nb: *a", over},
		"an anchor that contains itself": {"a: &a [*a]", over},
		"a tag directive":                {"%TAG ! " + long + "\r---\r[!a x]", "%TAG directive"},
		"a placeholder":                  {"image: a:%TAG%", ""},
		"the signs in a script":          {"a: cp * /tmp && true", ""},
		"text that is not YAML":          {"a: &a [*a", "line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			err := CheckYAML(tc.text, limit)
			if (err == nil) != (tc.want == "") || (err != nil && !strings.Contains(err.Error(), tc.want)) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}
