package decode

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/quartet-serving/quartet/shared/problem"
)

func strictPod(t *testing.T, text string) (pod corev1.PodSpec, err error) {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	err = Strict(content, field.NewPath("spec"), &pod)
	return pod, err
}

func TestFaultsNameTheFieldAndTheCure(t *testing.T) {
	const unknown = " is an unknown field; check its spelling and indentation, or remove it"
	for name, c := range map[string]struct{ pod, want string }{
		"a typo":                  {`containers: [{}, {imagee: x}]`, `spec.containers[1].imagee is an unknown field; did you mean "image"?`},
		"the wrong case":          {`NODESELECTOR: {}`, `spec.NODESELECTOR is an unknown field; did you mean "nodeSelector"?`},
		"a typo in an inline one": {`volumes: [{emptydri: {}}]`, `spec.volumes[0].emptydri is an unknown field; did you mean "emptyDir"?`},
		"the wrong depth":         {`imagePullPolicy: Always`, "spec.imagePullPolicy" + unknown},
		"a patch directive":       {`containers: [{$patch: delete}]`, "spec.containers[0].$patch" + unknown},
		"a very long key":         {strings.Repeat("k", 900) + ": 1", "spec." + strings.Repeat("k", 80) + unknown},
		"a number for a string":   {`containers: [{env: [{value: 1}]}]`, "spec.containers[0].env[0].value is 1; write a string, in quotes"},
		"a flag for a label":      {`nodeSelector: {a.io/b: true}`, "spec.nodeSelector[a.io/b] is true; write a string, in quotes"},
		"a string for a flag":     {`hostIPC: "true"`, `spec.hostIPC is "true"; write true or false`},
		"a string for a list":     {`containers: [{args: --x}]`, `spec.containers[0].args is "--x"; write a list`},
		"an object for a list":    {`containers: {name: main}`, "spec.containers is an object; write a list"},
		"a list for an object":    {`affinity: []`, "spec.affinity is a list; write an object"},
		"an empty item":           {`containers: [null]`, "spec.containers[0] is empty; fill it in or remove it"},
		"a fraction":              {`priority: 1.5`, "spec.priority is 1.5; write a whole number"},
		"an overflow":             {`priority: 3000000000`, "spec.priority is 3000000000; write a number that fits 32 bits"},
		"a fraction for a port": {
			`containers: [{livenessProbe: {httpGet: {port: 1.5}}}]`,
			"spec.containers[0].livenessProbe.httpGet.port is 1.5; write a whole number or a string",
		},
		"several faults": {`{priority: x, hostIPC: 1, volumes: 1}`, "spec.hostIPC is 1; write true or false"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := strictPod(t, c.pod)
			if diff := cmp.Diff(&problem.Problem{Reason: problem.InvalidSpec, Message: c.want}, problem.From(err)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestQuantities(t *testing.T) {
	// An empty result stands for a refusal.
	for text, want := range map[string]string{
		`2`: "2", `0.5`: "500m", `500m`: "500m", `" 16Gi "`: "16Gi", `"1e3"`: "1e3", `1Ei`: "1Ei",
		`"1e1.5"`: "", `16GB`: "", `""`: "", `"1\n"`: "", `true`: "", `[1]`: "", strings.Repeat("9", 100) + "m": "",
		`"1e2000000000"`: "", `"1e-2000000000"`: "", `"1E+0002000000000"`: "", `1e+300`: "",
	} {
		pod, err := strictPod(t, "overhead:\n  cpu: "+text)
		switch {
		case want != "" && (err != nil || pod.Overhead.Cpu().String() != want):
			t.Errorf("%s: got %v, %v; want %s", text, pod.Overhead, err, want)
		case want == "" && (err == nil || !strings.HasPrefix(err.Error(), "spec.overhead[cpu] is ") ||
			!strings.HasSuffix(err.Error(), "; write a quantity such as 2, 500m or 16Gi")):
			t.Errorf("%s: got %v, want its path and a cure", text, err)
		}
	}
}

func TestValidContentIsDecoded(t *testing.T) {
	got, err := strictPod(t, `{affinity: null, priority: 2.0, volumes: [{name: v, emptyDir: {}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	want := corev1.PodSpec{Priority: new(int32(2)), Volumes: []corev1.Volume{
		{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
