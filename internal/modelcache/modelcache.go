// Package modelcache keeps downloaded models on a claim, for both kinds of service.
//
// A pod template says all that there is to know about its downloads: Attach gives it an init container
// that has the initializer's image and credentials, lists folders and URIs, and only checks that the folders
// are complete. Decide derives the Jobs from the templates after pinning, so a held update downloads nothing.
//
// A finished Job is the record that its folder is complete. It belongs to no controller. Every service
// that uses the folder is one of its owners, so Kubernetes deletes it with the last of them.
//
// A controller calls Watch once. In each reconcile it calls Store.Observe, Observed.Attach in place of
// storage.Attach, Observed.Decide before rolling.Decide, Apply before the writes, and the methods of Plan in its report.
package modelcache

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/storage"
)

// Annotation on a service names the claim that keeps its downloads.
const Annotation = names.Prefix + "model-cache"

// The stored formats. Templates and Jobs of earlier releases have them.
const (
	// claimLabel is on every pod that mounts a cache. Its value is a digest of the claim's name.
	claimLabel = names.Prefix + "model-cache-claim"
	// FolderLabel is on a Job and its pods. Its value is the name of the folder that they fill.
	FolderLabel = names.Prefix + "model-cache-folder"
	// volumeLabel holds the UID of a Job's claim, since a new claim of the same name is empty.
	volumeLabel = names.Prefix + "model-cache-volume"
	// settingsLabel is a digest of how a Job downloads: its image, credentials and nodes.
	settingsLabel = names.Prefix + "model-cache-settings"
	// fetchLabel is the fetchVariable of the template that a Job was made for.
	fetchLabel = names.Prefix + "model-cache-fetch"

	// checkContainer is the init container of a pod that uses the cache. Its args are pairs of a folder and a URI.
	checkContainer = "model-cache"
	// claimPath is where that container and the Job mount the claim, and rootVariable is the cache's directory below it.
	claimPath    = "/mnt/model-cache"
	rootVariable = "MODEL_CACHE"
	// fetchVariable is a digest of the rollout annotation with which a person last asked for a new download.
	fetchVariable = "MODEL_CACHE_FETCH"
	// accountVariable names the Job's ServiceAccount. It is empty for the namespace's default.
	accountVariable = "MODEL_CACHE_SERVICE_ACCOUNT"
)

// rootOf is the cache's directory in a claim. Claims that are backed by the same file system must neither
// use nor remove each other's folders.
func rootOf(namespace, claim string) string { return path.Join("model-cache", namespace, claim) }

var folderName = regexp.MustCompile(`^[0-9a-f]{20}$`)

// A download is one folder that a pod needs.
type download struct {
	claim, folder string
	// uri is escaped for the kubelet.
	uri   string
	pod   *corev1.PodSpec
	check *corev1.Container
}

func (d download) setting(variable string) string {
	if v := podspec.Env(d.check.Env, variable); v != nil {
		return v.Value
	}
	return ""
}

// downloadsOf returns nothing for a pod that does not use the cache.
func downloadsOf(pod *corev1.PodSpec) (downloads []download) {
	check := podspec.Container(pod.InitContainers, checkContainer)
	if check == nil || podspec.Env(check.Env, rootVariable) == nil {
		return nil
	}
	mount := slices.IndexFunc(check.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == claimPath })
	volume := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool {
		return mount >= 0 && v.Name == check.VolumeMounts[mount].Name && v.PersistentVolumeClaim != nil
	})
	for i := 0; volume >= 0 && i+1 < min(len(check.Args), 2*storage.MaxSources); i += 2 {
		// A user can write such a container too, and the folder's name goes into paths and labels.
		if folderName.MatchString(check.Args[i]) {
			downloads = append(downloads, download{pod.Volumes[volume].PersistentVolumeClaim.ClaimName, check.Args[i], check.Args[i+1], pod, check})
		}
	}
	return downloads
}

// downloadsOfWorkload returns nothing for an object that is no workload.
func downloadsOfWorkload(obj client.Object) []download {
	switch w := obj.(type) {
	case *appsv1.Deployment:
		return downloadsOf(&w.Spec.Template.Spec)
	case *lwsv1.LeaderWorkerSet:
		group := &w.Spec.LeaderWorkerTemplate
		if group.LeaderTemplate != nil {
			return append(downloadsOf(&group.LeaderTemplate.Spec), downloadsOf(&group.WorkerTemplate.Spec)...)
		}
		return downloadsOf(&group.WorkerTemplate.Spec)
	}
	return nil
}

// digest is short enough for a label, and for two to fit in a Job's name.
func digest(values ...any) string {
	raw, _ := json.Marshal(values) // Strings and API types always encode.
	return pinrecord.Digest(raw)[:20]
}
