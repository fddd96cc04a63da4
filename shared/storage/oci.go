package storage

import (
	"cmp"
	"fmt"
	"path"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/config"
)

// modelcarCheck fails early, with a reason, on an image that holds no model.
const modelcarCheck = `[ -d /models ] && [ -n "$(ls -A /models)" ] || { echo "The model image has no files in /models." >&2; exit 1; }`

// addModelcars runs each image as a sidecar, whose files the consumers reach through /proc without a copy.
func (b *builder) addModelcars(sources []source) error {
	if len(sources) == 0 {
		return nil
	}
	b.pod.ShareProcessNamespace = new(true)
	user := b.shareUser()
	for _, i := range b.consumers {
		// The link may appear after the server has started.
		podspec.DefaultEnv(&b.pod.Containers[i].Env, literal("MODEL_INIT_MODE", "async"))
	}
	for n, s := range sources {
		suffix := ""
		if n > 0 {
			suffix = fmt.Sprintf("-%d", n)
		}
		parent := path.Dir(s.Path)
		if parent == "/" {
			return s.invalid("a modelcar cannot be linked at %s; use a path with a parent directory, such as %s", s.Path, ModelPath)
		}
		mount := corev1.VolumeMount{Name: b.addScratch(provisionVolume + suffix), MountPath: parent}
		if err := b.mount(s, mount); err != nil {
			return err
		}
		link := "ln -sf /proc/$$/root/models " + shellescape.Quote(s.Path) + " && sleep infinity"
		sidecar := b.modelcar("modelcar"+suffix, s.uri.Rest, link, user)
		sidecar.VolumeMounts = []corev1.VolumeMount{mount}
		b.pod.Containers = addContainer(b.pod.Containers, sidecar)
		b.pod.InitContainers = addContainer(b.pod.InitContainers, b.modelcar("modelcar-init"+suffix, s.uri.Rest, modelcarCheck, user))
	}
	return nil
}

// shareUser gives all consumers one user and returns it for the sidecars, since only a process's own user and
// group may follow /proc/<pid>/root. The server's user beats the configured one.
func (b *builder) shareUser() *corev1.SecurityContext {
	server := cmp.Or(b.pod.Containers[b.consumers[0]].SecurityContext, &corev1.SecurityContext{})
	pod := cmp.Or(b.pod.SecurityContext, &corev1.PodSecurityContext{})
	user := &corev1.SecurityContext{RunAsUser: cmp.Or(server.RunAsUser, pod.RunAsUser), RunAsGroup: server.RunAsGroup}
	if !b.Config.Security.PlatformAssignsUserIDs {
		if ptr.Deref(user.RunAsUser, 0) != 0 && pod.RunAsGroup == nil && podspec.Container(b.pod.Containers, "modelcar") == nil {
			user.RunAsGroup = b.sharedGroup()
		}
		user.RunAsUser = cmp.Or(user.RunAsUser, b.Config.StorageInitializer.ModelcarUID)
	}
	for _, i := range b.consumers {
		if c := &b.pod.Containers[i]; user.RunAsUser != nil {
			c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
			c.SecurityContext.RunAsUser = new(*user.RunAsUser)
			c.SecurityContext.RunAsGroup = cmp.Or(user.DeepCopy().RunAsGroup, c.SecurityContext.RunAsGroup)
		}
	}
	return user
}

// sharedGroup is the first that a consumer names. Without one, the server's image may give its user a group, while the
// model's image does not know that user, and gives it 0.
func (b *builder) sharedGroup() *int64 {
	for _, i := range b.consumers {
		if own := b.pod.Containers[i].SecurityContext; own != nil && own.RunAsGroup != nil {
			return own.RunAsGroup
		}
	}
	return new(int64(0))
}

func (b *builder) modelcar(name, image, script string, user *corev1.SecurityContext) corev1.Container {
	c := corev1.Container{
		Name:                     name,
		Image:                    image,
		Args:                     []string{"sh", "-c", podspec.Escape(script)},
		Resources:                *b.Config.StorageInitializer.ModelcarResources.DeepCopy(),
		SecurityContext:          user.DeepCopy(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	// A platform that assigns user IDs gives all containers of a pod the same one, which is not root.
	restrict(b.pod, &c, b.Config.Security.PlatformAssignsUserIDs)
	return c
}

// addContainer leaves a container that the user wrote out in its place.
func addContainer(containers []corev1.Container, c corev1.Container) []corev1.Container {
	if podspec.Container(containers, c.Name) != nil {
		return containers
	}
	return append(containers, c)
}

func (b *builder) addImageVolumes(sources []source) error {
	for _, s := range sources {
		name := b.addVolume(s.Path, corev1.VolumeSource{
			Image: &corev1.ImageVolumeSource{Reference: s.uri.Rest, PullPolicy: corev1.PullIfNotPresent},
		})
		if err := b.mount(s, corev1.VolumeMount{Name: name, MountPath: s.Path, SubPath: "models", ReadOnly: true}); err != nil {
			return err
		}
	}
	return nil
}

// addRegistryAccess lets the initializer pull with the pod's first pull secret.
func (b *builder) addRegistryAccess(c *corev1.Container) {
	if b.Config.StorageInitializer.OCIInsecureRegistry {
		podspec.DefaultEnv(&c.Env, literal("KSERVE_OCI_INSECURE_REGISTRY", "true"))
	}
	if len(b.pod.ImagePullSecrets) == 0 {
		return
	}
	const dir, file = "/mnt/oci-fetch-auth", "config.json"
	name := b.addVolume("kserve-oci-fetch-docker-config", corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
		SecretName: b.pod.ImagePullSecrets[0].Name,
		Items:      []corev1.KeyToPath{{Key: corev1.DockerConfigJsonKey, Path: file}},
		// Root owns the file and the initializer is not root. No other container mounts it.
		DefaultMode: new(int32(0o444)),
	}})
	podspec.AddMount(c, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: true})
	podspec.DefaultEnv(&c.Env, literal("KSERVE_OCI_DOCKER_CONFIG", path.Join(dir, file)))
}

// The reasons of the condition OciImageVolumeCompatible.
const (
	ImageVolumeUnsupported        = "ImageVolumeUnsupported"
	ImageVolumeSubPathUnsupported = "ImageVolumeSubPathUnsupported"
	ImageVolumeAlpha              = "ImageVolumeAlpha"
)

// ImageVolumeWarning says why a server of the given version, such as "v1.33.2-eks-1", may not run the configured
// native mode. The reason is empty if it can, if native is not the configured mode, or if the version is unknown.
func ImageVolumeWarning(cfg *config.Config, serverVersion string) (reason, message string) {
	v, err := version.ParseGeneric(serverVersion)
	if err != nil || cfg.StorageInitializer.OCIMode != config.OCINative {
		return "", ""
	}
	const fix = "upgrade to 1.35, or set storageInitializer.ociModelMode to modelcar"
	server := fmt.Sprintf("Kubernetes %d.%d", v.Major(), v.Minor())
	switch {
	case v.LessThan(version.MajorMinor(1, 31)):
		return ImageVolumeUnsupported, server + " has no image volumes; " + fix
	case v.LessThan(version.MajorMinor(1, 33)):
		return ImageVolumeSubPathUnsupported, server + " cannot mount a directory of an image volume; " + fix
	case v.LessThan(version.MajorMinor(1, 35)):
		return ImageVolumeAlpha, server + " has image volumes only with the ImageVolume feature gate; turn it on, " + fix
	default:
		return "", ""
	}
}
