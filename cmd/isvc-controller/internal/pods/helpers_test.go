package pods

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
)

func TestFlagValueIsTheOneThatTheServerUses(t *testing.T) {
	for args, want := range map[string]string{
		"--model_name a --http_port 8080": "a",
		"--model_name=a":                  "a",
		"--model_name a --model_name=b":   "b",
		"--model_name_prefix a":           "",
		"--model_name":                    "",
	} {
		pod := &corev1.PodSpec{Containers: []corev1.Container{{Name: isvc.ServerContainer, Args: strings.Fields(args)}}}
		if got := FlagValue(pod, ModelNameFlag); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
