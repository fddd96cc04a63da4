package modelcache

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/storage"
)

//go:embed fill.sh
var fillScript string

const (
	// downloader is the entry point of KServe's storage initializer.
	downloader = "/storage-initializer/scripts/initializer-entrypoint"
	// volumeGroup is given a new volume, which belongs to root. The model pods of an LLM use the same group.
	volumeGroup int64 = 2000
	// clockSkew is how far a node's clock may be behind the controller's.
	clockSkew = 30 * time.Second
)

// newJob returns the Job for a download under its usual name. It lacks an owner and the args of finishJob.
func newJob(d download, claim *corev1.PersistentVolumeClaim, platformAssignsIDs bool) *batchv1.Job {
	pod := jobPod(d, platformAssignsIDs)
	if !shared(claim) {
		pod.Affinity.PodAffinity = besideOtherUsers(d.claim)
	}
	own := labels.Set{FolderLabel: d.folder, claimLabel: digest(d.claim)}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name: "model-cache-" + digest(claim.UID, d.folder), Namespace: claim.Namespace,
			Labels: labels.Merge(own, labels.Set{volumeLabel: string(claim.UID), settingsLabel: digest(pod)}),
		},
		// The kubelet retries a failed download, as it does in a model's own pod, and its status keeps the cause.
		Spec: batchv1.JobSpec{BackoffLimit: new(int32(math.MaxInt32)), Template: corev1.PodTemplateSpec{
			// A mesh's proxy would keep the pod from finishing.
			ObjectMeta: metav1.ObjectMeta{
				Labels:      labels.Merge(own, labels.Set{"sidecar.istio.io/inject": "false"}),
				Annotations: map[string]string{"linkerd.io/inject": "disabled"},
			},
			Spec: pod,
		}},
	}
	if fetch := d.setting(fetchVariable); fetch != "" && !immovable.MatchString(d.uri) {
		job.Labels[fetchLabel] = fetch
	}
	job.Spec.Template.Spec.Containers[0].Args = []string{downloader, d.folder, d.uri}
	return job
}

// finishJob tells a Job which folders were in use at some time. It removes the others.
func finishJob(job *batchv1.Job, keep []string, listed time.Time) {
	c := &job.Spec.Template.Spec.Containers[0]
	c.Args = append(c.Args, job.Name, strings.Join(keep, " "), strconv.FormatInt(listed.Add(-clockSkew).Unix(), 10))
}

// jobPod takes from the model's pod where it may run and who it is, and nothing of its servers.
func jobPod(d download, platformAssignsIDs bool) corev1.PodSpec {
	model, c := d.pod.DeepCopy(), d.check.DeepCopy()
	c.Name, c.Command, c.Args = storage.InitializerName, shell(fillScript), nil
	c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool {
		return slices.Contains([]string{compileVariable, fetchVariable, accountVariable}, v.Name)
	})
	// Debian's sh would not pass on the variable with a host's headers, whose name has a dash.
	if slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return len(content.IsCIdentifier(v.Name)) > 0 }) {
		c.Command[0] = "/bin/bash"
	}
	for i, mount := range c.VolumeMounts {
		c.VolumeMounts[i].ReadOnly = mount.ReadOnly && mount.MountPath != claimPath
	}
	security := cmp.Or(model.SecurityContext, &corev1.PodSecurityContext{})
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	if ptr.Deref(cmp.Or(c.SecurityContext.RunAsUser, security.RunAsUser), 1) != 0 {
		c.SecurityContext.RunAsNonRoot = cmp.Or(c.SecurityContext.RunAsNonRoot, new(true))
	}
	if !platformAssignsIDs {
		security.FSGroup = cmp.Or(security.FSGroup, new(volumeGroup))
	}
	// The kubelet then lets the group change every file, so the Job can remove what a server has compiled.
	security.FSGroupChangePolicy = nil
	pod := corev1.PodSpec{
		Containers: []corev1.Container{*c}, Volumes: volumesOf(model, c), RestartPolicy: corev1.RestartPolicyOnFailure, SecurityContext: security,
		ServiceAccountName: d.setting(accountVariable), AutomountServiceAccountToken: model.AutomountServiceAccountToken,
		ImagePullSecrets: model.ImagePullSecrets, HostAliases: model.HostAliases, DNSPolicy: model.DNSPolicy, DNSConfig: model.DNSConfig,
		NodeSelector: model.NodeSelector, Tolerations: rolling.TolerationsOf(model), EnableServiceLinks: new(false),
		// Affinity to other pods is about the servers.
		Affinity: &corev1.Affinity{NodeAffinity: cmp.Or(model.Affinity, &corev1.Affinity{}).NodeAffinity},
	}
	for _, volume := range pod.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && source.ClaimName == d.claim {
			source.ReadOnly = false
		}
	}
	return pod
}

// besideOtherUsers keeps a Job on the node that has the volume. The Job's pod matches the term itself, so
// the scheduler places it freely if no other pod does.
func besideOtherUsers(claim string) *corev1.PodAffinity {
	return &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labels.Set{claimLabel: digest(claim)}},
	}}}
}
