package ownkeys

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMetadataLeavesOutOtherPeoplesKeys(t *testing.T) {
	type entries = map[string]string
	recorded := Encode(entries{"ours": "", "removed": ""}, entries{"note": ""})
	for name, tc := range map[string]struct {
		record              string
		also                Record
		labels, annotations entries
	}{
		"a record":               {record: recorded, labels: entries{"ours": "1"}, annotations: entries{"note": "3"}},
		"a record and more keys": {recorded, Record{Annotations: []string{"ours", "absent"}}, entries{"ours": "1"}, entries{"note": "3", "ours": "4"}},
		"no record":              {also: Record{Labels: []string{"ours"}}, labels: entries{"ours": "1"}, annotations: entries{}},
		"a damaged record":       {record: "{", labels: entries{}, annotations: entries{}},
	} {
		live := &metav1.ObjectMeta{
			Name: "child", Namespace: "team", UID: "uid", ResourceVersion: "7", Finalizers: []string{"theirs"},
			Labels: entries{"ours": "1", "theirs": "2"}, Annotations: entries{"note": "3", "ours": "4", Annotation: tc.record},
		}
		want := metav1.ObjectMeta{Name: "child", Namespace: "team", Labels: tc.labels, Annotations: tc.annotations}
		if diff := cmp.Diff(want, Metadata(live, tc.also)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
