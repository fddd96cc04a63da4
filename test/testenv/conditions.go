package testenv

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Conditions returns the conditions in an object's status. It reads nothing from the server.
func Conditions(obj client.Object) []metav1.Condition {
	ginkgo.GinkgoHelper()
	encoded, err := json.Marshal(obj)
	must(err)
	var decoded struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	must(json.Unmarshal(encoded, &decoded))
	return decoded.Status.Conditions
}

// Condition returns one condition in an object's status, or the zero value if it is absent.
func Condition(obj client.Object, conditionType string) metav1.Condition {
	ginkgo.GinkgoHelper()
	for _, condition := range Conditions(obj) {
		if condition.Type == conditionType {
			return condition
		}
	}
	return metav1.Condition{}
}

// AwaitCondition waits until obj matches HaveCondition, and returns the condition.
func (e *Env) AwaitCondition(obj client.Object, conditionType string, status metav1.ConditionStatus, reason string, messageParts ...string) metav1.Condition {
	ginkgo.GinkgoHelper()
	gomega.Eventually(e.Object(obj), timeout, pollInterval).Should(HaveCondition(conditionType, status, reason, messageParts...))
	return Condition(obj, conditionType)
}

// HaveCondition matches an object that has the condition, with a message that contains each of
// messageParts. An empty status or reason matches any. So that a check after an edit cannot pass on
// what was said before it, a condition that observed an older generation never matches; read such
// a one with Condition.
func HaveCondition(conditionType string, status metav1.ConditionStatus, reason string, messageParts ...string) types.GomegaMatcher {
	return &conditionMatcher{conditionType, status, reason, messageParts}
}

type conditionMatcher struct {
	conditionType string
	status        metav1.ConditionStatus
	reason        string
	messageParts  []string
}

func (m *conditionMatcher) Match(actual any) (bool, error) {
	obj, ok := actual.(client.Object)
	if !ok {
		return false, fmt.Errorf("HaveCondition needs a pointer to an object, not %T", actual)
	}
	c := Condition(obj, m.conditionType)
	return c.Type != "" &&
		(c.ObservedGeneration == 0 || c.ObservedGeneration == obj.GetGeneration()) &&
		(m.status == "" || c.Status == m.status) &&
		(m.reason == "" || c.Reason == m.reason) &&
		!slices.ContainsFunc(m.messageParts, func(part string) bool { return !strings.Contains(c.Message, part) }), nil
}

func (m *conditionMatcher) FailureMessage(actual any) string {
	return m.message(actual, "to have")
}

func (m *conditionMatcher) NegatedFailureMessage(actual any) string {
	return m.message(actual, "not to have")
}

func (m *conditionMatcher) message(actual any, expectation string) string {
	obj := actual.(client.Object)
	var text strings.Builder
	fmt.Fprintf(&text, "Expected %s, at generation %d, %s\n    %s=%s %s %q\nIts conditions are:",
		client.ObjectKeyFromObject(obj), obj.GetGeneration(), expectation, m.conditionType, m.status, m.reason, m.messageParts)
	for _, c := range Conditions(obj) {
		fmt.Fprintf(&text, "\n    %s=%s %s %q (generation %d)", c.Type, c.Status, c.Reason, c.Message, c.ObservedGeneration)
	}
	return text.String()
}
