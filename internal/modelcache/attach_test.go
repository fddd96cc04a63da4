package modelcache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/storage"
)

func TestEachDownloadIsAReadOnlyFolderOfTheClaim(t *testing.T) {
	workload, ignored := scenario{
		sources: []string{"hf://owner/model", "s3://adapters/a/ /mnt/lora/a", "pvc://other/b /mnt/lora/b"},
		pod:     "containers: [{name: main, image: vllm/vllm-openai}]",
	}.attach(t)
	pod, downloads := workload.Spec.Template.Spec, downloadsOfWorkload(workload)
	short := strings.NewReplacer("model-cache/team/models/", "", downloads[0].folder, "BASE", downloads[1].folder, "ADAPTER")
	var got []string
	for _, m := range pod.Containers[0].VolumeMounts {
		subPath, _, _ := strings.Cut(short.Replace(m.SubPath), "ed/")
		got = append(got, fmt.Sprintf("%s %s:%s readOnly=%t", m.MountPath, m.Name, subPath, m.ReadOnly))
	}
	want := []string{
		"/mnt/models model-cache-claim:BASE/files readOnly=true", "/mnt/lora/a model-cache-claim:ADAPTER/files readOnly=true",
		"/mnt/lora/b kserve-pvc-source:b readOnly=true", "/var/cache/compiled model-cache-claim:BASE/compil readOnly=false",
	}
	if diff := cmp.Diff(want, got); diff != "" || len(ignored) > 0 {
		t.Errorf("ignored %q, and the mounts differ (-want +got):\n%s", ignored, diff)
	}
	if len(pod.Volumes) != 2 || len(pod.InitContainers) != 1 || pod.InitContainers[0].Name != checkContainer {
		t.Errorf("want two claims and only the check, got %v and %v", pod.Volumes, pod.InitContainers)
	}
}

func TestWhatDecidesTheFolder(t *testing.T) {
	commit := []string{"hf://owner/model:" + strings.Repeat("a", 40)}
	refetched := Observed{running: scenario{rollout: "1"}.downloads(t)}
	for name, tc := range map[string]struct {
		a, b scenario
		same bool
	}{
		"not the kind of service":          {b: scenario{edit: func(r *storage.Request) { r.Dialect = storage.Classic }}, same: true},
		"not the token":                    {b: scenario{pod: withEnv("HF_TOKEN", "secret")}, same: true},
		"not the path":                     {b: scenario{sources: []string{"hf://owner/model /models"}}, same: true},
		"not an automatic update":          {a: scenario{rollout: "1"}, b: scenario{rollout: "automatic-7", seen: refetched}, same: true},
		"not removing the annotation":      {a: scenario{rollout: "1"}, b: scenario{seen: refetched}, same: true},
		"a rollout of a URI that can move": {b: scenario{rollout: "1"}},
		"the URI":                          {b: scenario{sources: commit}},
		"the endpoint":                     {b: scenario{pod: withEnv("HF_ENDPOINT", "http://mirror")}},
		"the patterns":                     {b: scenario{edit: func(r *storage.Request) { r.AllowPatterns = []string{"*.json"} }}},
	} {
		t.Run(name, func(t *testing.T) {
			if a, b := tc.a.downloads(t)[0].folder, tc.b.downloads(t)[0].folder; (a == b) != tc.same {
				t.Errorf("the folders are %s and %s", a, b)
			}
		})
	}
}

func TestARolloutChangesNothingInAPodWhoseFilesCannotChange(t *testing.T) {
	commit := []string{"hf://owner/model:" + strings.Repeat("a", 40)}
	before, _ := scenario{sources: commit}.attach(t)
	after, _ := scenario{sources: commit, rollout: "1"}.attach(t)
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}

func TestPodsDownloadByThemselvesWhatCannotBeCached(t *testing.T) {
	classic := func(r *storage.Request) { r.Dialect, r.Listed = storage.Classic, true }
	for why, s := range map[string]scenario{
		"confidential":            {edit: func(r *storage.Request) { r.Confidential = &storage.Confidential{} }},
		"change the model's":      {edit: func(r *storage.Request) { r.Annotations = map[string]string{storage.ReadOnlyAnnotation: "false"} }},
		"set up with another":     {pod: "initContainers: [{name: storage-initializer, image: example.com/fetch}]"},
		"container helper mounts": {pod: "containers: [{name: main}, {name: helper, volumeMounts: [{name: kserve-provision-location, mountPath: /m}]}]"},
		"a link":                  {sources: []string{"file:///models"}},
		"in the directory of":     {sources: []string{"s3://a/b /mnt/models", "s3://a/c /mnt/models"}, edit: classic},
	} {
		t.Run(why, func(t *testing.T) {
			workload, ignored := s.attach(t)
			if len(ignored) != 1 || !strings.Contains(ignored[0], why) {
				t.Errorf("the notes are %q", ignored)
			}
			if inits := workload.Spec.Template.Spec.InitContainers; len(inits) != 1 || inits[0].Name != storage.InitializerName {
				t.Errorf("the init containers are %v", inits)
			}
		})
	}
}

func TestOnlyVLLMGetsACompileCacheAndEachImageItsOwn(t *testing.T) {
	directory := func(server string) string {
		v := podspec.Env(scenario{pod: "containers: [{name: main, " + server + "}]"}.downloads(t)[0].check.Env, compileVariable)
		if v == nil {
			return ""
		}
		return v.Value
	}
	if a, b := directory("image: vllm:1"), directory("image: vllm:2"); a == "" || a == b {
		t.Errorf("two images have the directories %q and %q", a, b)
	}
	for _, server := range []string{"image: sklearn", "image: vllm, env: [{name: VLLM_CACHE_ROOT, value: /tmp}]"} {
		if got := directory(server); got != "" {
			t.Errorf("%s has the directory %s", server, got)
		}
	}
}

func TestAJobHasThePodsNodesAndCredentialsAndNoneOfItsServer(t *testing.T) {
	d := scenario{
		sources: []string{"gs://bucket/$(SECRET)"},
		pod: `{serviceAccountName: reader, nodeSelector: {pool: gpu}, tolerations: [{key: reserved, operator: Exists}],
containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8, memory: 512Gi}}}]}`,
		edit: func(r *storage.Request) {
			r.Credentials = storage.Credentials{Volumes: []corev1.Volume{{Name: "key"}}, Mounts: []corev1.VolumeMount{{Name: "key", MountPath: "/key", ReadOnly: true}}}
		},
	}.downloads(t)[0]
	pod := newJob(d, claimWith(corev1.ReadWriteOnce), false).Spec.Template.Spec
	c := pod.Containers[0]
	got := []any{pod.ServiceAccountName, pod.NodeSelector, len(pod.Tolerations), len(pod.Volumes), pod.Affinity.PodAffinity != nil, c.Resources, c.Args[2], c.VolumeMounts}
	want := []any{"reader", map[string]string{"pool": "gpu"}, 2, 2, true, defaults.StorageInitializer.Resources, "gs://bucket/$$(SECRET)",
		[]corev1.VolumeMount{{Name: "key", MountPath: "/key", ReadOnly: true}, {Name: "model-cache-claim", MountPath: claimPath}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if pod = newJob(d, claimWith(corev1.ReadWriteMany), true).Spec.Template.Spec; pod.SecurityContext.FSGroup != nil || pod.Affinity.PodAffinity != nil {
		t.Errorf("with a shared claim and IDs from the platform, it has %v and %v", pod.SecurityContext, pod.Affinity)
	}
}
