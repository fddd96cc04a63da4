package history

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func service(t *testing.T, text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte(text), u)).To(Succeed())
	return u
}

func TestUndoWritesBackOnlyWhatShapesPods(t *testing.T) {
	for name, c := range map[string]struct{ kind, then, now, want string }{
		"a model": {
			"LLMInferenceService", "{model: {uri: a}, replicas: 1}", "{model: {uri: b}, tracing: {}, replicas: 3, router: {route: {}}}",
			"{model: {uri: a}, replicas: 3, router: {route: {}}}",
		},
		"a prefill that was added": {"LLMInferenceService", "{}", "{prefill: {replicas: 2}}", "{}"},
		"a prefill that stays": {
			"LLMInferenceService", "{prefill: {labels: {a: b}, replicas: 1}}", "{prefill: {replicas: 2}}", "{prefill: {labels: {a: b}, replicas: 2}}",
		},
		"a predictor": {
			"InferenceService", "{predictor: {model: {storageUri: a}, minReplicas: 1}}", "{predictor: {model: {storageUri: b}, minReplicas: 2}, transformer: {timeout: 5}}",
			"{predictor: {model: {storageUri: a}, minReplicas: 2}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(spec string) *unstructured.Unstructured { return service(t, "{kind: "+c.kind+", spec: "+spec+"}") }
			g, now := NewWithT(t), with(c.now)
			stored := Revision{Number: 1, Content: Content{Spec: Spec{Fields: Model.FieldsOf(with(c.then))}}}.Object(now, nil)
			g.Expect(Undo(now, Decode([]*appsv1.ControllerRevision{stored})[0])).To(Succeed())
			g.Expect(now).To(Equal(with(c.want)))
			g.Expect(Undo(now, Revision{})).To(MatchError(ErrNoFields))
		})
	}
}

func TestStateIsAboutThePresentSpecAndAnnotation(t *testing.T) {
	for name, c := range map[string]struct {
		metadata, condition string
		done                bool
		reason              string
	}{
		"rolled out":             {"generation: 2", `status: "True"`, true, ""},
		"rolled back":            {"generation: 2", `status: "False", reason: RolledBack`, false, "RolledBack"},
		"edited since":           {"generation: 3", `status: "True"`, false, "WaitingForController"},
		"annotated to try again": {"generation: 2, annotations: {serving.kserve.io/rollout: x}", `status: "False", reason: RolledBack`, false, "WaitingForController"},
	} {
		got := StateOf(service(t, "{kind: K, metadata: {"+c.metadata+"}, status: {conditions: [{type: RolledOut, observedGeneration: 2, "+c.condition+"}]}}"))
		if got.Done != c.done || got.Reason != c.reason {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
