package network

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"
)

func TestVerdict(t *testing.T) {
	const accepted, resolved = `{type: Accepted, status: "True", observedGeneration: 2}, `, `{type: ResolvedRefs, status: "True"}, `
	for name, tc := range map[string]struct {
		gateway, conditions, reason string
		lags                        bool
	}{
		"accepted and resolved":      {"ours", accepted + resolved, "", false},
		"by another Gateway":         {"theirs", accepted + resolved, ParentStatusNotAvailable, false},
		"only accepted":              {"ours", accepted, ParentStatusNotAvailable, false},
		"undecided":                  {"ours", accepted + `{type: ResolvedRefs, status: Unknown}`, ParentStatusNotAvailable, false},
		"for an earlier generation":  {"ours", resolved + `{type: Accepted, status: "True", observedGeneration: 1}`, ParentStatusNotAvailable, true},
		"refused":                    {"ours", accepted + `{type: ResolvedRefs, status: "False", reason: BackendNotFound}`, "BackendNotFound", false},
		"refused in an earlier form": {"ours", resolved + `{type: Accepted, status: "False", reason: Old, observedGeneration: 1}`, ParentStatusNotAvailable, false},
		"not partially invalid":      {"ours", accepted + resolved + `{type: PartiallyInvalid, status: "False"}`, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			var route gatewayv1.HTTPRoute
			err := yaml.UnmarshalStrict([]byte(`{metadata: {namespace: team, generation: 2}, spec: {parentRefs: [{name: ours, namespace: team}]}, `+
				`status: {parents: [{parentRef: {name: `+tc.gateway+`}, conditions: [`+tc.conditions+`]}]}}`), &route)
			if err != nil {
				t.Fatal(err)
			}
			failure, lags := Verdict(&route, "Predictor")
			if (failure == nil) != (tc.reason == "") || (failure != nil && failure.Reason != tc.reason) || lags != tc.lags {
				t.Errorf("got %+v with lags %t, want %q with lags %t", failure, lags, tc.reason, tc.lags)
			}
		})
	}
}

func TestVerdictBoundsTheMessageOfTheGateway(t *testing.T) {
	var route gatewayv1.HTTPRoute
	route.Name, route.Namespace = "iris", "team"
	route.Spec.ParentRefs = []gatewayv1.ParentReference{{Name: "ours"}}
	route.Status.Parents = []gatewayv1.RouteParentStatus{{
		ParentRef:  route.Spec.ParentRefs[0],
		Conditions: []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionFalse, Reason: "Invalid", Message: strings.Repeat("é", 700)}},
	}}
	want := "Predictor " + strings.Repeat("é", 600) + " (HTTPRoute iris, Gateway team/ours)"
	if failure, _ := Verdict(&route, "Predictor"); failure == nil || failure.Message != want {
		t.Errorf("got %+v, want the message %q", failure, want)
	}
}
