package pods

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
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

func TestAnAnnotationThatTheLoggerListsManyTimesIsNotRepeatedWithoutEnd(t *testing.T) {
	c := &isvc.Component{}
	c.Logger = &v1beta1.LoggerSpec{MetadataAnnotations: slices.Repeat([]string{"a"}, 1000)}
	template := &corev1.PodTemplateSpec{}
	template.Annotations = map[string]string{"a": strings.Repeat("x", 10_000)}
	args := Input{Service: &isvc.Service{}, Component: c, Config: config.Parse(nil, "kserve")}.loggerArgs(template)
	err := checkWords(c, &corev1.PodSpec{Containers: []corev1.Container{{Args: args}}})
	if length := len(strings.Join(args, " ")); err == nil || length > 2*maxWord {
		t.Errorf("got %d bytes of arguments, and the error %.200v", length, err)
	}
}
