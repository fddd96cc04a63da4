// Package reasons is the table of every reason that Quartet reports: what it means, whether it is a
// failure, and how to fix it. Ready's ranking, events, metrics, the Argo CD rule and the
// troubleshooting page all follow from it.
package reasons

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Class says what a reason asks of the user.
type Class string

// The classes.
const (
	// Waiting means that nothing is known to be wrong.
	Waiting Class = "Waiting"
	// Failed means that someone has to fix something.
	Failed Class = "Failed"
	// NotRunning means that the user chose not to have Quartet run the service.
	NotRunning Class = "NotRunning"
	// Notice is the class of reasons that never decide whether a service is Ready.
	Notice Class = "Notice"
)

// Entry is a row of the table. Its texts are Markdown, with links relative to docs/.
type Entry struct {
	Reason string
	// Where names the kinds of service that have the reason, or the condition of a notice.
	Where        string
	Meaning, Fix string
}

// Section is a part of the table, and of the troubleshooting page.
type Section struct {
	Name    string
	Class   Class
	Entries []Entry
}

// These map a reason to its section's class and name.
var (
	classes  = map[string]Class{}
	sections = map[string]string{}
)

func init() {
	for _, section := range Table {
		for _, entry := range section.Entries {
			classes[entry.Reason], sections[entry.Reason] = section.Class, section.Name
		}
	}
}

// Components are the words that <Component> stands for in a reason.
var Components = []string{"Predictor", "Transformer", "Explainer", "InferenceService"}

// KServe builds these reasons from the name of a component, or from those of a head and its workers.
var (
	componentName  = regexp.MustCompile("^(" + strings.Join(Components, "|") + ") ")
	headAndWorkers = regexp.MustCompile(`^predictor-container: (.*), worker-container: (.*)$`)
)

// Lookup returns a reason's class. A reason that is not in the table was copied from a gateway or a
// scaler that reports a failure, so its class is Failed.
func Lookup(reason string) (class Class, known bool) {
	if class, known = classes[reason]; known {
		return class, true
	}
	if both := headAndWorkers.FindStringSubmatch(reason); both != nil {
		head, headKnown := Lookup(both[1])
		workers, workersKnown := Lookup(both[2])
		if head != Failed && workers != Failed {
			return Waiting, true
		}
		return Failed, headKnown && workersKnown
	}
	class, known = classes[componentName.ReplaceAllLiteralString(reason, "<Component> ")]
	return cmp.Or(class, Failed), known
}

// Listed reports whether the table has a row for exactly this reason.
func Listed(reason string) bool { return classes[reason] != "" }

// ClassOf returns a reason's class, as Lookup does.
func ClassOf(reason string) Class {
	class, _ := Lookup(reason)
	return class
}

// LacksInput reports whether a service's conditions say that something its pods were made from is missing
// or invalid. An update that is held then follows from an input that may be back in a moment.
func LacksInput(conditions []api.Condition) bool {
	return slices.ContainsFunc(conditions, func(c api.Condition) bool { return c.Reason == InputMissing || c.Reason == problem.InvalidConfigMap })
}

// Rank orders the conditions that decide Ready, which copies the first one of the highest rank. A
// failure outranks waiting, so that a route that is still starting does not hide a failed download.
func Rank(c api.Condition) int {
	switch {
	case c.Status == metav1.ConditionTrue:
		return 0
	case c.Status != metav1.ConditionFalse:
		return 1
	case ClassOf(c.Reason) == Waiting:
		return 2
	}
	return 3
}

// Warns reports whether a change of Ready deserves a Warning event: the service stopped serving
// although nobody asked for that, or it has a new failure. Before is zero if there was no condition.
func Warns(before, after api.Condition) bool {
	class := ClassOf(after.Reason)
	if after.Status != metav1.ConditionFalse || class == NotRunning {
		return false
	}
	return before.Status == metav1.ConditionTrue || (class == Failed && after.Reason != before.Reason)
}

// Up reports whether a service is Ready, or was scaled to zero under its autoscaler and so has no pod to lose.
func Up(conditions []api.Condition) bool {
	return slices.ContainsFunc(conditions, func(c api.Condition) bool {
		return (c.Type == "Ready" && c.Status == metav1.ConditionTrue) || c.Reason == AutoscalerInactive
	})
}

// AnyPodsFail reports whether a condition says that pods fail.
func AnyPodsFail(conditions []api.Condition) bool {
	return slices.ContainsFunc(conditions, func(c api.Condition) bool { return PodsFail(c.Reason) })
}
