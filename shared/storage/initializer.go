package storage

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/quartet-serving/quartet/internal/imageref"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

const stockInitializer = "kserve/storage-initializer"

// isStockInitializer also recognizes a mirror.
func isStockInitializer(image imageref.Ref) bool {
	return strings.HasSuffix(image.Repository, stockInitializer) && image.Tag != ""
}

// addDownloadAreas mounts in the consumers the volumes that the initializer will fill, and returns those mounts.
// Plain downloads share one, at their common parent. Each fetched image has its own.
func (b *builder) addDownloadAreas(sources []source) ([]corev1.VolumeMount, error) {
	wanted := only(sources, byFetch)
	if plain := only(sources, byDownload); len(plain) > 0 {
		shared := plain[0]
		for _, s := range plain {
			for shared.Path != s.Path && !below(s.Path, shared.Path) {
				if shared.Path = path.Dir(shared.Path); shared.Path == "/" {
					return nil, s.invalid("%s and %s have no common parent directory other than /; put all downloads below one directory", s.Path, plain[0].Path)
				}
			}
		}
		wanted = slices.Insert(wanted, 0, shared)
	}
	var areas []corev1.VolumeMount
	for _, s := range wanted {
		// Only a modelcar's directory is both ours and writable so far. Downloads can lie beside its link.
		if i := slices.IndexFunc(b.mounts, func(m corev1.VolumeMount) bool { return m.MountPath == s.Path && !m.ReadOnly }); i >= 0 {
			areas = append(areas, b.mounts[i])
			continue
		}
		name := provisionVolume
		if b.Listed || s.method == byFetch || slices.ContainsFunc(b.mounts, func(m corev1.VolumeMount) bool { return m.Name == name }) {
			name = s.Path
		}
		area := corev1.VolumeMount{Name: b.addScratch(name), MountPath: s.Path, ReadOnly: b.readOnly()}
		if err := b.mount(s, area); err != nil {
			return nil, err
		}
		areas = append(areas, area)
	}
	return areas, nil
}

// mountAreas gives the initializer the download areas, writable, and the mount points of the other sources.
func (b *builder) mountAreas(initializer *corev1.Container, areas []corev1.VolumeMount) {
	for _, area := range areas {
		initializer.VolumeMounts = append(initializer.VolumeMounts, corev1.VolumeMount{Name: area.Name, MountPath: area.MountPath})
	}
	for _, inner := range b.mounts {
		podspec.AddMountPoint(b.pod, initializer, areas, inner)
	}
}

// addOtherMountPoints is for the mounts that the consumers came with. One within a download may cover a
// file that the download brings, and a directory must not take that file's place.
func (b *builder) addOtherMountPoints(initializer *corev1.Container, downloads []source) {
	for _, i := range b.consumers {
		mounts := b.pod.Containers[i].VolumeMounts
		for _, m := range mounts {
			directory := path.Clean(m.MountPath)
			overlaps := func(s source) bool {
				return directory == s.Path || below(directory, s.Path) || below(s.Path, directory)
			}
			if !slices.ContainsFunc(downloads, overlaps) {
				podspec.AddMountPoint(b.pod, initializer, mounts, m)
			}
		}
	}
}

// takeOwnInitializer removes and returns the user's init container of our name, if there is one.
func (b *builder) takeOwnInitializer() *corev1.Container {
	i := slices.IndexFunc(b.pod.InitContainers, func(c corev1.Container) bool { return c.Name == InitializerName })
	if i < 0 {
		return nil
	}
	own := b.pod.InitContainers[i]
	b.pod.InitContainers = slices.Delete(b.pod.InitContainers, i, i+1)
	return &own
}

// addInitializer appends the init container. Later layers win: ours, the storage container's, the user's,
// then defaults for whatever is still unset.
func (b *builder) addInitializer(downloads []source, areas []corev1.VolumeMount, own *corev1.Container) (Result, error) {
	chosen, skipped, err := b.chooseContainer(downloads)
	if err != nil {
		return Result{}, err
	}
	result, c := Result{Skipped: skipped}, b.baseInitializer(downloads, areas)
	server := &b.pod.Containers[b.consumers[0]]
	if chosen != nil {
		result.Container = chosen.Name
		c, err = customize(c, chosen.template)
	}
	if b.Dialect == LLM && !b.DownloadsApart {
		useServersResources(&c.Resources, server.Resources)
	}
	if own != nil && err == nil {
		result.Overridden = dropEntrypoint(own)
		c, err = customize(c, *own)
	}
	if err != nil {
		return result, downloads[0].invalid("the settings for container %s cannot be merged: %v", InitializerName, err)
	}
	if b.Dialect == Classic || slices.ContainsFunc(downloads, func(s source) bool { return s.uri.Scheme != SchemeHF || s.adapter }) {
		if result.UsesCABundleCopy, err = b.addCABundle(&c); err != nil {
			return result, err
		}
	}
	if err := cmp.Or(b.checkImage(c.Image, downloads), b.setInitializerUser(&c)); err != nil {
		return result, err
	}
	// A storage container may turn any URI into a Hugging Face download.
	if slices.ContainsFunc(downloads, func(s source) bool { return s.uri.Scheme == SchemeHF || !s.uri.stock() }) {
		inheritHubAccess(&c, server, b.Server)
		boundXetBuffer(&c)
		b.moveHubCache(&c)
	}
	b.addOtherMountPoints(&c, downloads)
	// The stock image is known not to run as root. Someone else's may, and must still start.
	stock := c.Image == b.Config.StorageInitializer.Image || isStockInitializer(imageref.Parse(c.Image))
	restrict(b.pod, &c, stock)
	b.pod.InitContainers = append(b.pod.InitContainers, c)
	return result, nil
}

func (b *builder) baseInitializer(downloads []source, areas []corev1.VolumeMount) corev1.Container {
	c := corev1.Container{
		Name:      InitializerName,
		Image:     b.Config.StorageInitializer.Image,
		Resources: *b.Config.StorageInitializer.Resources.DeepCopy(),
		// It writes no termination file, so the end of its log is the only record of a failure.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	b.mountAreas(&c, areas)
	for _, s := range downloads {
		c.Args = append(c.Args, podspec.Escape(s.uri.String()), podspec.Escape(s.Path))
	}
	b.Credentials.AddTo(b.pod, &c)
	if len(only(downloads, byFetch)) > 0 {
		b.addRegistryAccess(&c)
	}
	if b.Confidential != nil {
		c.Env = append(c.Env, literal("CONFIDENTIAL_ENABLED", "true"))
		if id := b.Confidential.ResourceID; id != "" {
			c.Env = append(c.Env, literal("CONFIDENTIAL_RESOURCE_ID", id))
		}
	}
	if len(b.AllowPatterns) > 0 {
		patterns, _ := json.Marshal(b.AllowPatterns) // Strings always encode.
		c.Env = append(c.Env, literal("STORAGE_ALLOW_PATTERNS", string(patterns)))
	}
	return c
}

// checkImage rejects the downloads that KServe's initializer learned in v0.21, if the image is older.
func (b *builder) checkImage(image string, downloads []source) error {
	ref := imageref.Parse(image)
	if v := ref.Version(); v == nil || !isStockInitializer(ref) || v.AtLeast(version.MajorMinor(0, 21)) {
		return nil
	}
	for _, s := range downloads {
		what := "modelscope://"
		if s.method == byFetch {
			what = "fetching an OCI image"
		} else if s.uri.Scheme != "modelscope" {
			continue
		}
		return s.invalid("%s needs %s:v0.21.0 or later, and the initializer is %s; set storageInitializer.image in ConfigMap %s/%s, "+
			"or name the image in a ClusterStorageContainer", what, stockInitializer, image, b.Config.SystemNamespace, config.Name)
	}
	return nil
}

// moveHubCache gives Hugging Face's client a cache that any user can write. The image's home belongs to its own user.
func (b *builder) moveHubCache(c *corev1.Container) {
	own, pod := cmp.Or(c.SecurityContext, &corev1.SecurityContext{}), cmp.Or(b.pod.SecurityContext, &corev1.PodSecurityContext{})
	if b.Config.Security.PlatformAssignsUserIDs || cmp.Or(own.RunAsUser, pod.RunAsUser) != nil {
		podspec.DefaultEnv(&c.Env, literal("HF_HOME", "/tmp/huggingface"))
	}
}

// dropEntrypoint clears what a user may not set on the initializer, and lists what was set.
func dropEntrypoint(c *corev1.Container) (dropped []string) {
	if len(c.Command) > 0 {
		dropped = append(dropped, "command")
	}
	if len(c.Args) > 0 {
		dropped = append(dropped, "args")
	}
	c.Command, c.Args = nil, nil
	return dropped
}

func (b *builder) setInitializerUser(c *corev1.Container) error {
	text, set := b.Annotations[InitializerUIDAnnotation]
	if !set {
		return nil
	}
	uid, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return problem.New(problem.InvalidSpec, `annotation %s is %.40q; write a user ID such as "1337"`, InitializerUIDAnnotation, text)
	}
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	c.SecurityContext.RunAsUser = new(int64(uid))
	return nil
}
