package status

import (
	"encoding/json"
	"errors"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/randfill"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
)

func TestThePatchIsTheMergePatchBetweenTwoStatuses(t *testing.T) {
	for seed := range int64(200) {
		fill := randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 2)
		before, after := &v1alpha2.LLMInferenceServiceStatus{}, &v1alpha2.LLMInferenceServiceStatus{}
		fill.Fill(before)
		fill.Fill(after)
		if seed%2 == 0 {
			after.Router, after.Conditions = before.Router, before.Conditions
		}
		a, errA := json.Marshal(before)
		b, errB := json.Marshal(after)
		want, errWant := jsonpatch.CreateMergePatch(a, b)
		got, errGot := difference(before, after)
		if err := errors.Join(errA, errB, errWant, errGot); err != nil || !jsonpatch.Equal(got, want) {
			t.Fatalf("seed %d: got %s, %v; want %s", seed, got, err, want)
		}
	}
}
