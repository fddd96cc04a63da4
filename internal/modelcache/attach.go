package modelcache

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quartet-serving/quartet/internal/imageref"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

//go:embed check.sh
var checkScript string

// Attach is storage.Attach, with the downloads taken from the cache if the service asks for that.
// Ignored says why they are not, although it does. The Jobs get the ServiceAccount that the template has
// now, so set one that is generated afterwards: it may not exist yet, and a Job can outlive it.
func (o Observed) Attach(service metav1.Object, template *corev1.PodTemplateSpec, req storage.Request) (result storage.Result, ignored []string, err error) {
	claim := service.GetAnnotations()[Annotation]
	if claim != "" && len(validation.IsDNS1123Subdomain(claim)) > 0 {
		return result, nil, problem.New(problem.InvalidSpec,
			"annotation %s is %.80q; write the name of a PersistentVolumeClaim in the service's namespace", Annotation, claim)
	}
	if misplaced := req.Annotations[Annotation]; misplaced != "" && misplaced != claim {
		ignored = append(ignored, "annotation "+Annotation+" applies to the whole service; move it to metadata.annotations")
	}
	if claim != "" && req.NeedsDownload(&template.Spec) {
		uncached, apart := template.Spec.DeepCopy(), req
		apart.DownloadsApart = true
		if result, err = storage.Attach(uncached, apart); err != nil {
			return result, nil, err
		}
		a := attachment{req: req, claim: claim, fetch: o.fetch(service), uncached: uncached}
		a.initializer = podspec.Container(uncached.InitContainers, storage.InitializerName)
		why := cmp.Or(a.unsuitable(), a.sharesDownloads(&template.Spec))
		if why == "" {
			return result, ignored, a.addTo(template)
		}
		ignored = append(ignored, "the model cache is not used, because "+why)
	}
	result, err = storage.Attach(&template.Spec, req)
	return result, ignored, err
}

// fetch changes only when a person gives the rollout annotation a new value. An automatic update or the
// annotation's removal keeps the one of the live templates or, after a stop, of the Jobs.
func (o Observed) fetch(service metav1.Object) string {
	if value := service.GetAnnotations()[names.RolloutAnnotation]; pinrecord.Manual(value) {
		return digest(value)
	}
	if len(o.running) > 0 {
		return o.running[0].setting(fetchVariable)
	}
	for _, j := range slices.Backward(o.jobs) {
		if fetch := j.Labels[fetchLabel]; fetch != "" && j.ownedBy(service) {
			return fetch
		}
	}
	return ""
}

// attachment moves one pod's downloads to the cache.
type attachment struct {
	req          storage.Request
	claim, fetch string
	// uncached is the pod as it would be without the cache, and initializer is its container.
	uncached    *corev1.PodSpec
	initializer *corev1.Container
}

// uris maps each directory that the initializer fills to its URI. Both are escaped for the kubelet.
func (a attachment) uris() map[string]string {
	uris := map[string]string{}
	for pair := range slices.Chunk(a.initializer.Args, 2) {
		uris[pair[len(pair)-1]] = pair[0]
	}
	return uris
}

func directoryOf(s storage.Source) string { return path.Clean(cmp.Or(s.Path, storage.ModelPath)) }

func within(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }

// unsuitable says why the pod has to download by itself, or nothing.
func (a attachment) unsuitable() string {
	c := a.initializer
	// A rebuild under another name counts too, since all that the cache relies on is its arguments.
	stock := c.Image == a.req.Config.StorageInitializer.Image || strings.HasSuffix(imageref.Parse(c.Image).Base(), storage.InitializerName)
	switch {
	case a.req.Confidential != nil:
		return "a confidential model must not be stored decrypted"
	case a.req.Annotations[storage.ReadOnlyAnnotation] == "false":
		return "annotation " + storage.ReadOnlyAnnotation + " lets the pods change the model's files"
	case !stock || len(c.Command) > 0 || a.replacedArgs():
		return "it needs KServe's storage initializer with its own command and args, and the download is set up with another"
	}
	uris := a.uris()
	for i, s := range a.req.Sources {
		if uris[podspec.Escape(directoryOf(s))] == "" {
			continue
		}
		if uri, _ := storage.ParseURI(s.URI); uri.Scheme == "" || uri.Scheme == "file" {
			return s.Field + " is a link into the initializer's image"
		}
		for j, other := range a.req.Sources {
			// No mount point can be made in a folder that is read-only.
			if i != j && within(directoryOf(other), directoryOf(s)) {
				return fmt.Sprintf("%s is mounted in the directory of %s; give each a directory of its own", other.Field, s.Field)
			}
		}
	}
	return ""
}

// sharesDownloads names a container of the user's own pod that mounts a volume which the cache would leave empty.
func (a attachment) sharesDownloads(pod *corev1.PodSpec) string {
	filled := a.filled()
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if i := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return filled[m.Name] }); i >= 0 && c.Name != storage.InitializerName {
			return fmt.Sprintf("container %s mounts the volume %s, which only a download in the pod fills", c.Name, c.VolumeMounts[i].Name)
		}
	}
	return ""
}

// filled tells the volumes that the initializer downloads to.
func (a attachment) filled() map[string]bool {
	filled := map[string]bool{}
	for directory := range a.uris() {
		for _, mount := range a.initializer.VolumeMounts {
			filled[mount.Name] = filled[mount.Name] || within(directory, podspec.Escape(mount.MountPath))
		}
	}
	return filled
}

// replacedArgs reports whether a storage container has put its own args in place of the URIs and directories.
func (a attachment) replacedArgs() bool {
	uris := a.uris()
	for _, s := range a.req.Sources {
		delete(uris, podspec.Escape(directoryOf(s)))
	}
	return len(uris) > 0
}

// addTo mounts a folder of the claim in place of each download, and turns the initializer into the check.
func (a attachment) addTo(template *corev1.PodTemplateSpec) error {
	pod, root, uris := &template.Spec, rootOf(a.req.Namespace, a.claim), a.uris()
	check := *a.initializer.DeepCopy()
	check.Name, check.Command, check.Args = checkContainer, shell(checkScript), nil

	mounted := a.req
	mounted.Sources = slices.Clone(a.req.Sources)
	for i, s := range mounted.Sources {
		if uri := uris[podspec.Escape(directoryOf(s))]; uri != "" {
			folder := a.folderOf(uri)
			check.Args = append(check.Args, folder, uri)
			if !immovable.MatchString(uri) {
				podspec.SetEnv(&check.Env, fetchVariable, a.fetch)
			}
			mounted.Sources[i].URI, mounted.Sources[i].Volume = "pvc://"+path.Join(a.claim, root, folder, "files"), "model-cache-claim"
		}
	}
	if _, err := storage.Attach(pod, mounted); err != nil {
		return err
	}
	a.keepOtherMounts(pod, &check)

	volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == a.claim
	})]
	compiles := !volume.PersistentVolumeClaim.ReadOnly && a.addCompileCache(pod, &check, volume.Name)
	check.VolumeMounts = append(check.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: claimPath, ReadOnly: !compiles})
	podspec.SetEnv(&check.Env, rootVariable, path.Join(claimPath, root))
	podspec.SetEnv(&check.Env, accountVariable, cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount))
	pod.InitContainers = append(pod.InitContainers, check)
	metav1.SetMetaDataLabel(&template.ObjectMeta, claimLabel, digest(a.claim))
	return nil
}

// keepOtherMounts drops the volumes that the initializer would have filled, and gives the pod the rest, such as credentials.
func (a attachment) keepOtherMounts(pod *corev1.PodSpec, check *corev1.Container) {
	filled := a.filled()
	check.VolumeMounts = slices.DeleteFunc(check.VolumeMounts, func(m corev1.VolumeMount) bool { return filled[m.Name] })
	for _, volume := range volumesOf(a.uncached, check) {
		if !podspec.HasVolume(pod, volume.Name) {
			pod.Volumes = append(pod.Volumes, volume)
		}
	}
}

// volumesOf returns copies of the volumes that a container mounts.
func volumesOf(pod *corev1.PodSpec, c *corev1.Container) (volumes []corev1.Volume) {
	mounted := make(map[string]bool, len(c.VolumeMounts))
	for _, mount := range c.VolumeMounts {
		mounted[mount.Name] = true
	}
	for _, volume := range pod.Volumes {
		if mounted[volume.Name] {
			volumes = append(volumes, *volume.DeepCopy())
		}
	}
	return volumes
}

// shell returns a command that runs a script. Args reach it as parameters, and so stay text.
func shell(script string) []string { return []string{"/bin/sh", "-c", podspec.Escape(script), "--"} }

var (
	// immovable matches the URIs whose files cannot change: a commit on Hugging Face, and an image's digest.
	immovable = regexp.MustCompile(`^hf://.*:[0-9a-f]{40}$|^oci://.*@sha256:[0-9a-f]{64}$`)

	// endpointVariables say, by scheme, which server a URI refers to.
	endpointVariables = map[string][]string{
		storage.SchemeHF: {"HF_ENDPOINT"},
		storage.SchemeS3: {"AWS_ENDPOINT_URL", "S3_ENDPOINT", "STORAGE_CONFIG", "STORAGE_OVERRIDE_CONFIG"},
		"hdfs":           {"STORAGE_CONFIG", "STORAGE_OVERRIDE_CONFIG"},
		"webhdfs":        {"STORAGE_CONFIG", "STORAGE_OVERRIDE_CONFIG"},
		"modelscope":     {"MODELSCOPE_DOMAIN"},
	}
	patternVariables = []string{"STORAGE_ALLOW_PATTERNS", "STORAGE_IGNORE_PATTERNS"}
)

// folderOf hashes all that decides which files a download brings. A setting that comes from a Secret counts
// by the Secret's name and key. Changing this makes every service download again at its next update.
func (a attachment) folderOf(uri string) string {
	scheme, _, _ := strings.Cut(uri, "://")
	parts := []string{uri}
	if !immovable.MatchString(uri) {
		parts = append(parts, a.fetch)
	}
	for _, name := range slices.Concat(endpointVariables[scheme], patternVariables) {
		for _, v := range a.initializer.Env {
			if v.Name == name {
				parts = append(parts, digest(v))
			}
		}
	}
	for _, source := range a.initializer.EnvFrom {
		parts = append(parts, digest(source))
	}
	for _, volume := range volumesOf(a.uncached, a.initializer) {
		// The name node is in a mounted Secret.
		if volume.Secret != nil && strings.HasSuffix(scheme, "hdfs") {
			parts = append(parts, volume.Secret.SecretName)
		}
	}
	return digest(parts)
}
