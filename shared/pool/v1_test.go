package pool_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	api "github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

func TestBothVersionsOfAPool(t *testing.T) {
	const labels = "app.kubernetes.io/name: chat, app.kubernetes.io/part-of: llminferenceservice, kserve.io/component: workload"
	for name, tc := range map[string]struct{ scheduler, v1, mirror string }{
		"the default": {
			scheduler: "{}",
			v1: `{selector: {matchLabels: {` + labels + `}}, targetPorts: [{number: 8000}], appProtocol: http,
				endpointPickerRef: {group: "", kind: Service, name: chat-epp-service, port: {number: 9002}, failureMode: FailOpen}}`,
			mirror: `{selector: {` + labels + `}, targetPortNumber: 8000,
				extensionRef: {group: "", kind: Service, name: chat-epp-service, portNumber: 9002, failureMode: FailOpen}}`,
		},
		"the older shape": {
			scheduler: "{pool: {spec: {selector: {tier: gold}, targetPortNumber: 9000, extensionRef: {name: mine, failureMode: FailClose}}}}",
			v1: `{selector: {matchLabels: {tier: gold, ` + labels + `}}, targetPorts: [{number: 9000}], appProtocol: http,
				endpointPickerRef: {group: "", kind: Service, name: mine, port: {number: 9002}, failureMode: FailClose}}`,
			mirror: `{selector: {tier: gold, ` + labels + `}, targetPortNumber: 9000,
				extensionRef: {group: "", kind: Service, name: mine, portNumber: 9002, failureMode: FailClose}}`,
		},
		"two ports, and a picker that is no Service": {
			scheduler: "{pool: {spec: {targetPorts: [{number: 1}, {number: 2}], endpointPickerRef: {group: example.com, kind: Picker}}}}",
			v1: `{selector: {matchLabels: {` + labels + `}}, targetPorts: [{number: 1}, {number: 2}], appProtocol: http,
				endpointPickerRef: {group: example.com, kind: Picker, name: chat-epp-service, failureMode: FailOpen}}`,
			mirror: `{selector: {` + labels + `}, targetPortNumber: 1,
				extensionRef: {group: example.com, kind: Picker, name: chat-epp-service, failureMode: FailOpen}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			stored := fixture.LLMService("team", "chat").Spec("router: {scheduler: %s}", tc.scheduler).Obj()
			spec := pool.V1(&llm.Service{LLMInferenceService: *testenv.As[api.LLMInferenceService](stored)}).Spec
			expectYAML(t, spec, tc.v1)
			expectYAML(t, pool.ToMirror(spec), tc.mirror)
		})
	}
}

func expectYAML[T any](t *testing.T, got T, text string) {
	t.Helper()
	var want T
	if err := yaml.UnmarshalStrict([]byte(text), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%T (-want +got):\n%s", got, diff)
	}
}
