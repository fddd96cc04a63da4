package v1alpha2

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	"sigs.k8s.io/yaml"
)

func TestPoolSpecToV1(t *testing.T) {
	tests := map[string]struct{ spec, want string }{
		"no spec": {`null`, `{targetPorts: [{number: 8000}]}`},
		"the newer shape": {
			`{selector: {matchLabels: {a: b}}, targetPorts: [{number: 1}, {number: 2}], appProtocol: http,
			  endpointPickerRef: {name: e, port: {number: 3}, failureMode: FailOpen}}`,
			`{selector: {matchLabels: {a: b}}, targetPorts: [{number: 1}, {number: 2}], appProtocol: http,
			  endpointPickerRef: {group: "", kind: Service, name: e, port: {number: 3}, failureMode: FailOpen}}`,
		},
		"the older shape, with defaults": {
			`{selector: {a: b}, targetPortNumber: 1, extensionRef: {name: e}}`,
			`{selector: {matchLabels: {a: b}}, targetPorts: [{number: 1}],
			  endpointPickerRef: {group: "", kind: Service, name: e, port: {number: 9002}, failureMode: FailClose}}`,
		},
		"the older shape merged over a preset": {
			`{selector: {a: user, matchLabels: {a: preset, b: preset}}, targetPorts: [{number: 8000}], targetPortNumber: 1,
			  endpointPickerRef: {name: preset, port: {number: 9002}, failureMode: FailOpen}, extensionRef: {name: user, portNumber: 2}}`,
			`{selector: {matchLabels: {a: user, b: preset}}, targetPorts: [{number: 1}],
			  endpointPickerRef: {group: "", kind: Service, name: user, port: {number: 2}, failureMode: FailOpen}}`,
		},
		"a picker that is not a Service gets no port": {
			`{extensionRef: {group: example.com, kind: Picker, name: e}}`,
			`{targetPorts: [{number: 8000}], endpointPickerRef: {group: example.com, kind: Picker, name: e, failureMode: FailClose}}`,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var spec *PoolSpec
			if err := yaml.UnmarshalStrict([]byte(test.spec), &spec); err != nil {
				t.Fatal(err)
			}
			var want inferencev1.InferencePoolSpec
			if err := yaml.UnmarshalStrict([]byte(test.want), &want); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, spec.ToV1()); diff != "" {
				t.Errorf("ToV1() (-want +got):\n%s", diff)
			}
		})
	}
}

func TestPoolSelectorKeepsBothShapes(t *testing.T) {
	const want = `{"a":"b","matchLabels":{"c":"d"}}`
	var selector PoolSelector
	if err := json.Unmarshal([]byte(want), &selector); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(selector); err != nil || string(got) != want {
		t.Errorf("Marshal() = %s, %v; want %s", got, err, want)
	}
}

func TestPoolSelectorNamesWhatItCannotRead(t *testing.T) {
	for input, want := range map[string]string{
		`{"matchExpressions":[]}`: `not "matchExpressions"`,
		`{"matchLabels":{"a":1}}`: "selector.matchLabels must map labels to strings",
		`[]`:                      "must be an object",
	} {
		if err := json.Unmarshal([]byte(input), &PoolSelector{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Unmarshal(%s) = %v, want an error with %q", input, err, want)
		}
	}
}
