package scheduler

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/storage"
)

func TestAPickerIsReplacedBesideTheOneThatServes(t *testing.T) {
	for name, c := range map[string]struct{ scheduler, unavailable string }{
		"one picker":                     {"", "0"},
		"a leader for each ReplicaSet":   {"replicas: 3", "99%"},
		"one leader for all, as in 0.10": {"replicas: 3, " + image010, "100%"},
	} {
		t.Run(name, func(t *testing.T) {
			d := object[*appsv1.Deployment](t, world{scheduler: c.scheduler}.render(t), pickerName)
			rolling := d.Spec.Strategy.RollingUpdate
			equal(t, "surge and unavailable", []string{"100%", c.unavailable}, []string{rolling.MaxSurge.String(), rolling.MaxUnavailable.String()})
			main := d.Spec.Template.Spec.Containers[0]
			if main.Lifecycle != nil || main.ReadinessProbe.InitialDelaySeconds != 0 {
				t.Errorf("the picker has the hooks %v and the probe %v", main.Lifecycle, main.ReadinessProbe)
			}
		})
	}
}

func TestAnImageOf010GetsTheConfigOf010(t *testing.T) {
	for scheduler, want := range map[string]bool{"": false, image010: true} {
		text, _ := commandLine(podOf(t, world{scheduler: scheduler, spec: "prefill: {}"}.render(t), pickerName)).Value("config-text")
		equal(t, "whether the config has the headers handler", want, strings.Contains(text, "disagg-headers-handler"))
	}
}

func TestImagesPublishedAsRootGetAUserAndAHome(t *testing.T) {
	const scheduler = "tokenizer: {}, config: {inline: {plugins: [{type: predicted-latency-producer}]}}"
	const platform = `{apiVersion: v1, kind: ConfigMap, metadata: {name: inferenceservice-config, namespace: kserve},
  data: {security: '{"platformAssignsUserIDs": true}'}}`
	for user, others := range map[int64][]string{1000: nil, 0: {platform}} {
		r := world{scheduler: scheduler, others: others}.render(t)
		picker, tokenizer := podOf(t, r, pickerName), podOf(t, r, tokenizerName)
		equal(t, "the tokenizer's enableServiceLinks", new(false), tokenizer.EnableServiceLinks)
		for _, c := range []*corev1.Container{podspec.Container(tokenizer.Containers, "main"), podspec.Container(picker.Containers, "training-server"), podspec.Container(picker.Containers, "prediction-server")} {
			equal(t, c.Image+" runAsNonRoot", new(true), c.SecurityContext.RunAsNonRoot)
			equal(t, c.Image+" runAsUser", user, ptr.Deref(c.SecurityContext.RunAsUser, 0))
			writableHome := func(m corev1.VolumeMount) bool {
				return !m.ReadOnly && slices.Contains(c.Env, corev1.EnvVar{Name: "HOME", Value: m.MountPath})
			}
			equal(t, c.Image+" has a writable home", true, slices.ContainsFunc(c.VolumeMounts, writableHome))
		}
	}
}

func TestATokenizerDownloadsAsTheModelDoes(t *testing.T) {
	const model = `template: {imagePullSecrets: [{name: registry}], volumes: [{name: ca, configMap: {name: ca}}, {name: data, persistentVolumeClaim: {claimName: data}}],
		initContainers: [{name: storage-initializer, securityContext: {runAsUser: 1337},
		env: [{name: HF_TOKEN, value: token}, {name: TMPDIR, value: /data/tmp}, {name: STORAGE_ALLOW_PATTERNS, value: weights}],
		volumeMounts: [{name: ca, mountPath: /ca}, {name: data, mountPath: /data}]}]}`
	pod := podOf(t, world{scheduler: "tokenizer: {}", spec: model}.render(t), tokenizerName)
	initializer := podspec.Container(pod.InitContainers, storage.InitializerName)
	equal(t, "the token", &corev1.EnvVar{Name: "HF_TOKEN", Value: "token"}, podspec.Env(initializer.Env, "HF_TOKEN"))
	equal(t, "a variable that names the claim", nil, podspec.Env(initializer.Env, "TMPDIR"))
	equal(t, "the user", new(int64(1337)), initializer.SecurityContext.RunAsUser)
	equal(t, "whether it has its own patterns", true, strings.Contains(podspec.Env(initializer.Env, "STORAGE_ALLOW_PATTERNS").Value, "*.json"))
	equal(t, "whether it mounts the ConfigMap", true, slices.ContainsFunc(initializer.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/ca" }))
	equal(t, "whether it has the ConfigMap and the claim", []bool{true, false}, []bool{podspec.HasVolume(pod, "ca"), podspec.HasVolume(pod, "data")})
	equal(t, "pull secrets", nil, pod.ImagePullSecrets)

	pod = podOf(t, world{scheduler: "tokenizer: {}", spec: model, model: "uri: 'oci://r.example/model:1'"}.render(t), tokenizerName)
	equal(t, "pull secrets for an image", []corev1.LocalObjectReference{{Name: "registry"}}, pod.ImagePullSecrets)

	const newer = "kserve/storage-initializer:v0.21.0"
	spec := "template: {initContainers: [{name: storage-initializer, image: '" + newer + "'}]}"
	pod = podOf(t, world{scheduler: "tokenizer: {}", spec: spec, model: "uri: 'modelscope://a/b'"}.render(t), tokenizerName)
	equal(t, "the initializer's image", newer, pod.InitContainers[0].Image)
}

func TestATokenizerWithoutFilesIsNoted(t *testing.T) {
	const mounted = "template: {initContainers: [{name: storage-initializer}], volumes: [{name: own, emptyDir: {}}], containers: [{name: main, volumeMounts: [{name: own, mountPath: /mnt/models}]}]}"
	for tokenizer, want := range map[string]bool{"": true, mounted: false} {
		r := world{scheduler: "tokenizer: {" + tokenizer + "}", spec: "storageInitializer: {enabled: false}"}.render(t)
		equal(t, "whether there is a note", want, strings.Contains(strings.Join(r.Warnings, ""), "where nothing is mounted"))
		equal(t, "init containers", 0, len(podOf(t, r, tokenizerName).InitContainers))
	}
}

func TestATokenizersProbes(t *testing.T) {
	const probes = "tokenizer: {template: {containers: [{name: main, startupProbe: {failureThreshold: 60}, readinessProbe: {tcpSocket: {port: 8000}}}]}}"
	r := world{scheduler: probes, others: []string{tlsOn}}.render(t)
	main := podOf(t, r, tokenizerName).Containers[0]
	equal(t, "the handler of a probe with only timings", main.ReadinessProbe.ProbeHandler, main.StartupProbe.ProbeHandler)
	equal(t, "whether its TLS is noted", true, strings.Contains(strings.Join(r.Warnings, ""), "the scheduler calls it without"))
}
