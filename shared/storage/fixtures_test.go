package storage_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/manifest"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

func cluster(t *testing.T, objects ...string) client.Reader {
	t.Helper()
	set, err := manifest.Read([]string{"-"}, strings.NewReader(strings.Join(objects, "\n---\n")), "team")
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func settings(storageInitializer string) *config.Config {
	return config.Parse(map[string]string{config.KeyStorageInitializer: storageInitializer}, "system")
}

// podOf gives a pod one container, main, unless text lists its own.
func podOf(t *testing.T, text string) *corev1.PodSpec {
	t.Helper()
	pod := &corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

// request takes sources as "URI", "URI PATH" or "URI PATH VOLUME".
func request(dialect storage.Dialect, sources ...string) storage.Request {
	req := storage.Request{Dialect: dialect, Config: settings(""), Namespace: "team", Consumers: []string{"main", "second"}}
	for i, text := range sources {
		words := append(strings.SplitN(text, " ", 3), "", "")
		req.Sources = append(req.Sources, storage.Source{URI: words[0], Path: words[1], Volume: words[2], Field: fmt.Sprintf("uris[%d]", i)})
	}
	return req
}

func attach(t *testing.T, pod *corev1.PodSpec, req storage.Request) storage.Result {
	t.Helper()
	result, err := storage.Attach(pod, req)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func initializer(t *testing.T, pod *corev1.PodSpec) corev1.Container {
	t.Helper()
	if n := len(pod.InitContainers); n == 0 || pod.InitContainers[n-1].Name != storage.InitializerName {
		t.Fatalf("the last init container is not the initializer: %v", pod.InitContainers)
	}
	return pod.InitContainers[len(pod.InitContainers)-1]
}

// layout lists a pod's volumes, mounts and downloads, one per line.
func layout(pod *corev1.PodSpec) []string {
	var lines []string
	for _, v := range pod.Volumes {
		from := "emptyDir"
		switch {
		case v.PersistentVolumeClaim != nil:
			from = "claim " + v.PersistentVolumeClaim.ClaimName
		case v.Image != nil:
			from = "image " + v.Image.Reference
		case v.Secret != nil:
			from = "secret " + v.Secret.SecretName
		case v.ConfigMap != nil:
			from = "configMap " + v.ConfigMap.Name
		}
		lines = append(lines, v.Name+" = "+from)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if c.Name == storage.InitializerName {
			lines = append(lines, "download "+strings.Join(c.Args, " "))
		}
		for _, m := range c.VolumeMounts {
			mode := map[bool]string{true: "ro", false: "rw"}[m.ReadOnly]
			lines = append(lines, fmt.Sprintf("%s: %s %s %s", c.Name, m.MountPath, mode, strings.TrimSuffix(m.Name+"/"+m.SubPath, "/")))
		}
	}
	return lines
}

// envLines writes a literal as NAME=value, and a reference as NAME<secret/key.
func envLines(env []corev1.EnvVar) []string {
	var lines []string
	for _, v := range env {
		if v.ValueFrom != nil {
			lines = append(lines, fmt.Sprintf("%s%s<%s/%s", v.Name, v.Value, v.ValueFrom.SecretKeyRef.Name, v.ValueFrom.SecretKeyRef.Key))
		} else {
			lines = append(lines, v.Name+"="+v.Value)
		}
	}
	return lines
}

func wantProblem(t *testing.T, err error, reason, text string) {
	t.Helper()
	if p := problem.From(err); p == nil || p.Reason != reason || !strings.Contains(p.Message, text) {
		t.Errorf("got %#v, want %s with %q", err, reason, text)
	}
}
