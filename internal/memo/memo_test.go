package memo

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAResultIsKeptForOneVersionOfAStoredObject(t *testing.T) {
	first := metav1.ObjectMeta{UID: "a", ResourceVersion: "1"}
	updated, other := metav1.ObjectMeta{UID: "a", ResourceVersion: "2"}, metav1.ObjectMeta{UID: "b", ResourceVersion: "1"}
	for name, tc := range map[string]struct {
		objects []metav1.ObjectMeta
		want    []int
	}{
		"the same version":      {[]metav1.ObjectMeta{first, other, first}, []int{1, 2, 1}},
		"an update":             {[]metav1.ObjectMeta{first, updated}, []int{1, 2}},
		"objects from files":    {[]metav1.ObjectMeta{{UID: "a"}, {UID: "a"}, {ResourceVersion: "1"}, {ResourceVersion: "1"}}, []int{1, 2, 3, 4}},
		"more than it can hold": {[]metav1.ObjectMeta{first, updated, other, first}, []int{1, 2, 3, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			recent, calls := New[Version, int](2), 0
			var got []int
			for _, obj := range tc.objects {
				got = append(got, OfObject(recent, &obj, func() int { calls++; return calls }))
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("got the results of calls %v, want %v", got, tc.want)
			}
		})
	}
}
