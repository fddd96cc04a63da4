package status

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/shared/api"
)

func TestReplaceTouchesOnlyOwnedConditions(t *testing.T) {
	stored := []api.Condition{{Type: "Dropped"}, {Type: "Foreign"}, {Type: "New", Reason: "Old"}}
	got := Replace(stored, []string{"Dropped", "New", "Kept"}, []api.Condition{{Type: "New"}, {Type: "Kept", ObservedGeneration: 1}}, 2)
	want := []api.Condition{{Type: "Foreign"}, {Type: "New", ObservedGeneration: 2}, {Type: "Kept", ObservedGeneration: 1}}
	if diff := cmp.Diff(want, got); diff != "" || stored[0].Type != "Dropped" {
		t.Error(diff, stored)
	}
}

func TestReportingAnotherOwnersConditionPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	Replace(nil, []string{"Own"}, []api.Condition{True("Foreign")}, 1)
}

func TestTransitionTimesMoveOnlyWithTheStatus(t *testing.T) {
	then, now := metav1.Unix(1, 0), metav1.Unix(2, 0)
	at := func(c api.Condition, when metav1.Time) api.Condition {
		c.LastTransitionTime = when
		return c
	}
	got := []api.Condition{True("C"), False("B", "New", ""), True("A")}
	settle([]api.Condition{at(Stopped("A"), then), at(Stopped("B"), then)}, got, now)
	if diff := cmp.Diff([]api.Condition{at(True("A"), now), at(False("B", "New", ""), then), at(True("C"), now)}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLongMessagesAreCutBetweenCharacters(t *testing.T) {
	got := []api.Condition{False("A", "B", strings.Repeat("é", maxMessage))}
	settle(nil, got, metav1.Time{})
	if m := got[0].Message; len(m) > maxMessage || !utf8.ValidString(m) || !strings.HasSuffix(m, "é...") {
		t.Errorf("got %d bytes: %q", len(m), m)
	}
}
