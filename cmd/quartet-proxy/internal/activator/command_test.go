package activator

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/shared/api"
)

func TestOnlyThePodsThatARequestNeedsCanFailIt(t *testing.T) {
	for name, tc := range map[string]struct{ service, failing, want string }{
		"the model":                  {"m-kserve-workload-svc", "Ready=CrashLoop WorkloadsReady=CrashLoop", "CrashLoop"},
		"the picker":                 {"m-kserve-workload-svc", "Ready=CrashLoop RouterReady=CrashLoop", ""},
		"another component":          {"m-predictor", "ExplainerReady=CrashLoop PredictorReady=Progressing Ready=CrashLoop", "Progressing"},
		"its own component":          {"m-explainer", "ExplainerReady=CrashLoop PredictorReady=Progressing Ready=CrashLoop", "CrashLoop"},
		"the predictor that follows": {"m-transformer", "PredictorReady=OutOfMemory Ready=OutOfMemory TransformerReady=Progressing", "OutOfMemory"},
	} {
		var service conditioned
		for condition := range strings.FieldsSeq(tc.failing) {
			conditionType, reason, _ := strings.Cut(condition, "=")
			service.Status.Conditions = append(service.Status.Conditions, api.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason})
		}
		c := Command{owner: "services/m", options: options{publicService: tc.service}}
		if got := c.failureOf(&service); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
