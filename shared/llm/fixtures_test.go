package llm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/manifest"
)

// Specs are written as the inside of a YAML flow mapping.
const (
	withModel    = "model: {uri: hf://org/model}, "
	dataGroup    = "worker: {}, parallelism: {data: 8, dataLocal: 2}"
	pipelineOf3  = "worker: {}, parallelism: {pipeline: 3}"
	stockServer  = "kserve-config-llm-template"
	objectFormat = "---\n{apiVersion: serving.kserve.io/v1alpha2, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}\n"
)

func serviceYAML(spec string) string {
	return fmt.Sprintf(objectFormat, "LLMInferenceService", "team", "llama", spec)
}

func configYAML(namespace, name, spec string) string {
	return fmt.Sprintf(objectFormat, "LLMInferenceServiceConfig", namespace, name, spec)
}

// resolver reads documents, and returns a function that resolves the first service among them.
func resolver(t testing.TB, tls bool, documents ...string) func() (*Service, error) {
	t.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(strings.Join(documents, "")), "team")
	if err != nil {
		t.Fatal(err)
	}
	cfg := config.Parse(map[string]string{config.KeyIngress: fmt.Sprintf(`{"enableLLMInferenceServiceTLS": %t}`, tls)}, "system")
	stored := set.Objects(v1alpha2.ServiceKind.GroupKind())[0].Unstructured
	return func() (*Service, error) { return Resolve(t.Context(), set, cfg, stored) }
}

func mustResolve(t testing.TB, tls bool, documents ...string) *Service {
	t.Helper()
	s, err := resolver(t, tls, documents...)()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
