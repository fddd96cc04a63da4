package docs_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const troubleshooting = "docs/troubleshooting.md"

// placeholder is how the page writes the part of a reason that varies.
var placeholder = regexp.MustCompile(`<\w+>`)

// listed returns what the tables with that first column name in it, where a row starts with a name.
func listed(t *testing.T, text, firstColumn string) texts {
	t.Helper()
	names := texts{}
	for _, row := range rows(text, firstColumn) {
		if len(row) < 3 || slices.Contains(row, "") {
			t.Errorf("%s: the row for %s has an empty cell", troubleshooting, row[0])
		}
		if strings.HasPrefix(row[0], "`") {
			for _, span := range codeSpan.FindAllStringSubmatch(row[0], -1) {
				names[placeholder.ReplaceAllString(span[1], "*")] = troubleshooting
			}
		}
	}
	return names
}

// expectWithin reports each name that is missing from all. Format takes its place and the name.
func expectWithin(t *testing.T, names, all texts, format string) {
	t.Helper()
	if len(names) == 0 {
		t.Error("there is nothing to compare")
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if all[name] == "" {
			t.Errorf(format, names[name], name)
		}
	}
}

func TestTroubleshootingListsExactlyWhatTheCodeReports(t *testing.T) {
	code, page := load(t, repo), prose(t, troubleshooting)

	t.Run("reasons", func(t *testing.T) {
		reported, documented := code.trace(t, code.reasons...), listed(t, page, "Reason")
		expectWithin(t, reported, documented, "%s: reason %q needs a row in "+troubleshooting)
		expectWithin(t, documented, reported, "%s has a row for reason %q, which nothing reports")
	})

	t.Run("events", func(t *testing.T) {
		recorded, documented := code.trace(t, code.events...), listed(t, page, "Event")
		expectWithin(t, recorded, documented, "%s: event %q needs a row in "+troubleshooting)
		expectWithin(t, documented, recorded, "%s has a row for event %q, which nothing records")
	})

	// The page says which reasons Ready can have, and whether each is a wait or a fault.
	for variable, title := range map[string]string{"waitingReasons": "Waiting", "failedReasons": "Failed"} {
		t.Run("the metrics' "+variable, func(t *testing.T) {
			counted := code.trace(t, code.given[code.packages["shared/metrics"].Scope().Lookup(variable)]...)
			documented := listed(t, section(t, page, title), "Reason")
			// A label's values are a fixed list, so a reason that varies is counted as Other.
			maps.DeleteFunc(documented, func(reason, _ string) bool { return strings.Contains(reason, "*") })
			expectWithin(t, documented, counted, "%s has %q under "+title+", and "+variable+" in shared/metrics lacks it")
			expectWithin(t, counted, documented, "%s: %q is not under "+title+" in "+troubleshooting)
		})
	}
}

func TestAReasonIsFoundHoweverItGetsIntoACondition(t *testing.T) {
	code := load(t, fstest.MapFS{
		"shared/status/status.go": {Data: []byte(`package status
			const Shared, Unused = "Shared", "Unused"
			type Condition struct{ Reason, Message string }
			func False(why, message string) Condition { return Condition{Reason: why, Message: message} }`)},
		"cmd/one/main_test.go": {Data: []byte(`package main; var _ = struct{ Reason string }{Reason: "OfATest"}`)},
		"cmd/one/main.go": {Data: []byte(`package main
			import ("cmp"; "example.com/other"; "` + module + `shared/status")
			func warning() (string, string) { return "Returned", "message" }
			func main() {
				c := status.False(status.Shared, "message")
				c.Reason = cmp.Or(other.Get().Reason, "Fallback")
				why, message := warning()
				wrap := func(r string) { other.Use(status.False(r, message)) }
				wrap(why)
				wrap(other.Name() + " is down")
				for _, verb := range []string{"Made"} { other.Events.Eventf(nil, nil, "Normal", verb, "Sync", "note") }
			}`)},
	})
	if got, want := slices.Sorted(maps.Keys(code.trace(t, code.reasons...))), []string{"* is down", "Fallback", "Returned", "Shared"}; !slices.Equal(got, want) {
		t.Errorf("found the reasons %q, want %q", got, want)
	}
	if got := slices.Collect(maps.Keys(code.trace(t, code.events...))); !slices.Equal(got, []string{"Made"}) {
		t.Errorf("found the events %q, want Made", got)
	}
}
