package pods

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/test/limits"
)

func TestLimits(t *testing.T) {
	for name, container := range map[string]func(n int) corev1.Container{
		"an argument": func(n int) corev1.Container { return corev1.Container{Args: []string{strings.Repeat("x", n)}} },
		"a variable": func(n int) corev1.Container {
			return corev1.Container{Env: []corev1.EnvVar{{Name: "A", Value: strings.Repeat("x", n-len("A="))}}}
		},
	} {
		limits.Check(t, name, 131_071, "limit of 128 KiB", func(_ *testing.T, n int) error {
			return checkWords(&isvc.Component{}, &corev1.PodSpec{Containers: []corev1.Container{container(n)}})
		})
	}
}
