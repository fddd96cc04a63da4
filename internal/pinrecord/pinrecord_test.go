package pinrecord

import (
	"encoding/json"
	"strings"
	"testing"
)

func recordOf(raw string) Record {
	return Record{Stored: Digest([]byte(raw)), Packed: Pack([]byte(raw))}
}

func withLimits(limits string) string {
	return `{"":{"metadata":{},"spec":{"volumes":[{"name":"a","emptyDir":{}}],"containers":[{"name":"main","resources":{"limits":{` + limits + `}}}]}}}`
}

func TestTemplatesUnpackAsTheyWerePacked(t *testing.T) {
	want := withLimits(`"cpu":"1500m","memory":"16Gi"`)
	templates, err := recordOf(want).Templates()
	if got, _ := json.Marshal(templates); err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestAForgedQuantityIsNeverParsed(t *testing.T) {
	const endless = `"cpu":"1e-999999999"`
	if _, err := recordOf(withLimits(endless)).Templates(); err == nil || !strings.Contains(err.Error(), "limits[cpu]") {
		t.Errorf("got %v, want an error that names the quantity", err)
	}
	templates, err := recordOf(withLimits(endless + `,"cpu":"1"`)).Templates()
	if err != nil || templates[""].Spec.Containers[0].Resources.Limits.Cpu().String() != "1" {
		t.Errorf("a key that is given twice gave %v, %v", templates, err)
	}
}
