package workload

import (
	"testing"

	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

func TestAnOldClusterIsWarnedOfImageVolumes(t *testing.T) {
	const native = `{apiVersion: v1, kind: ConfigMap, metadata: {name: inferenceservice-config, namespace: kserve},
		data: {storageInitializer: '{"ociModelMode": "native"}'}}`
	cases := map[string]struct {
		input
		warned bool
	}{
		"by the operator's mode": {input{spec: `model: {uri: "oci://image"}`, others: native}, true},
		"by the URI":             {input{spec: `model: {uri: "oci+native://image"}`}, true},
		"not for a modelcar":     {input{spec: `model: {uri: "oci://image"}`}, false},
		"not for a download":     {input{others: native}, false},
		"not without storage":    {input{spec: `model: {uri: "oci://image"}, storageInitializer: {enabled: false}`, others: native}, false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			seen := c.observe(t)
			seen.ServerVersion = "v1.32.0"
			plan, err := Render(seen)
			if err != nil {
				t.Fatal(err)
			}
			if got := status.Find(Report(seen, plan, nil).Conditions, llmstatus.OciImageVolumeCompatible); (got != nil) != c.warned {
				t.Errorf("got %v, want a warning: %t", got, c.warned)
			}
		})
	}
}
