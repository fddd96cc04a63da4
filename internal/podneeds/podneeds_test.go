package podneeds

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/manifest"
	"github.com/quartet-serving/quartet/shared/problem"
)

func podOf(t *testing.T, text string) *corev1.PodSpec {
	t.Helper()
	pod := &corev1.PodSpec{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

type countingReader struct {
	client.Reader
	reads int
}

func (r *countingReader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	r.reads++
	return r.Reader.Get(ctx, key, obj, opts...)
}

func TestMissingNamesWhatAPodRequires(t *testing.T) {
	files, err := manifest.Read([]string{"-"}, strings.NewReader(`---
{apiVersion: v1, kind: Secret, metadata: {name: present}, data: {k: dg==}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: present}, data: {k: v}, binaryData: {b: dg==}}`), "team")
	if err != nil {
		t.Fatal(err)
	}
	volume := func(source string) string { return `volumes: [{name: v, ` + source + `}]` }
	env := func(source string) string {
		return `containers: [{name: c, env: [{name: V, valueFrom: {` + source + `}}]}]`
	}
	for pod, want := range map[string]struct {
		message string
		reads   int
	}{
		volume(`secret: {secretName: absent}`):                                                   {`volume v needs Secret "absent"`, 1},
		volume(`configMap: {name: absent}`):                                                      {`volume v needs ConfigMap "absent"`, 1},
		volume(`configMap: {name: present, items: [{key: b, path: b}, {key: x, path: x}]}`):      {`key "x" of ConfigMap "present"`, 1},
		volume(`projected: {sources: [{secret: {name: present}}, {configMap: {name: absent}}]}`): {`ConfigMap "absent"`, 2},
		volume(`csi: {driver: d, nodePublishSecretRef: {name: absent}}`):                         {`Secret "absent"`, 1},
		env(`secretKeyRef: {name: absent, key: k}`):                                              {`variable V of container c needs Secret "absent"`, 1},
		env(`secretKeyRef: {name: present, key: x}`):                                             {`key "x" of Secret "present"`, 1},
		env(`configMapKeyRef: {name: present, key: x}`):                                          {`key "x" of ConfigMap "present"`, 1},
		`initContainers: [{name: c, envFrom: [{secretRef: {name: absent}}]}]`:                    {`envFrom of container c needs Secret "absent"`, 1},
		`containers: [{name: c, envFrom: [{configMapRef: {name: absent}}]}]`:                     {`ConfigMap "absent"`, 1},

		env(`secretKeyRef: {name: present, key: k}`) + "\n" + volume(`secret: {secretName: present}`): {"", 1},
		env(`secretKeyRef: {name: absent, key: k, optional: true}`):                                   {},
		env(`fieldRef: {fieldPath: status.podIP}`):                                                    {},
		volume(`secret: {secretName: own}`):                                                           {},
		volume(`configMap: {name: global-ca-bundle}`):                                                 {},
	} {
		reader := &countingReader{Reader: files}
		got, err := Missing(t.Context(), reader, "team", podOf(t, pod), "own")
		if err != nil || (got == nil) != (want.message == "") || (got != nil && !strings.Contains(got.Message, want.message)) || reader.reads != want.reads {
			t.Errorf("%s: got %v and %v after %d reads, want %+v", pod, got, err, reader.reads, want)
		}
	}
}

func TestASkippedSecretBlocksOnlyThePodsThatUseIt(t *testing.T) {
	user := podOf(t, `volumes: [{name: v, secret: {secretName: keys}}]`)
	other := podOf(t, `volumes: [{name: v, configMap: {name: keys}}]`)
	skipped := &SkippedError{Secrets: []string{"keys"}, Err: errors.New("missing")}
	if !Blocks(skipped, other, user) || Blocks(skipped, other) || Blocks(skipped) || Blocks(nil, user) || !Blocks(skipped.Err) {
		t.Error("the wrong pods are blocked")
	}
}

func TestOnlyTheDefaultServiceAccountMayBeMissing(t *testing.T) {
	files, err := manifest.Read([]string{"-"}, strings.NewReader("---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: present}}"), "team")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "default", "present"} {
		if got, err := ServiceAccount(t.Context(), files, "team", "spec.template", name); err != nil || (got != nil) != (name == "present") {
			t.Errorf("%q: got %v and %v", name, got, err)
		}
	}
	for name, quoted := range map[string]string{"absent": "absent", strings.Repeat("a", 400): strings.Repeat("a", 300)} {
		_, err := ServiceAccount(t.Context(), files, "team", "spec.template", name)
		want := `spec.template.serviceAccountName: no ServiceAccount "` + quoted + `" exists`
		if p := problem.From(err); p == nil || p.Reason != reasons.ServiceAccountNotFound || !strings.HasPrefix(p.Message, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
