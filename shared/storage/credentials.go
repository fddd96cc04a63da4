package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Credentials are what a container needs to reach a store. Keys, tokens and headers are held by reference, so
// Credentials are safe to log, and rotating a key changes no pod template.
type Credentials struct {
	Env     []corev1.EnvVar
	Volumes []corev1.Volume
	Mounts  []corev1.VolumeMount
	// CABundleConfigMap and CABundleFile say what to mount and where, which a pod cannot take by reference.
	CABundleConfigMap string
	CABundleFile      string
}

// AddTo gives the credentials to a container that is, or will be, in pod. What either already has stays.
func (c Credentials) AddTo(pod *corev1.PodSpec, container *corev1.Container) {
	podspec.DefaultEnv(&container.Env, c.Env...)
	for _, mount := range c.Mounts {
		podspec.AddMount(container, mount)
	}
	for _, volume := range c.Volumes {
		if !podspec.HasVolume(pod, volume.Name) {
			pod.Volumes = append(pod.Volumes, *volume.DeepCopy())
		}
	}
}

// ReadCredentials resolves the Secret that annotations name, or else the Secrets of the pod's ServiceAccount.
// An empty serviceAccountName means "default", which alone may be missing.
//
// If a Secret that the ServiceAccount lists is missing or malformed, or the annotated one has no usable key, the
// problem is returned together with the credentials of the others.
func ReadCredentials(
	ctx context.Context, reader client.Reader, cfg *config.Config, namespace, serviceAccountName string, annotations map[string]string,
) (Credentials, error) {
	var serviceAccount corev1.ServiceAccount
	key := client.ObjectKey{Namespace: namespace, Name: cmp.Or(serviceAccountName, "default")}
	switch err := reader.Get(ctx, key, &serviceAccount); {
	case client.IgnoreNotFound(err) != nil:
		return Credentials{}, fmt.Errorf("read ServiceAccount %s: %w", key, err)
	case err != nil && key.Name != "default":
		return Credentials{}, problem.New(ServiceAccountNotFound, "ServiceAccount %s does not exist; create it, or correct serviceAccountName", key)
	}
	serviceAccount.Namespace, serviceAccount.Name = key.Namespace, key.Name
	return ReadAccountCredentials(ctx, reader, cfg, &serviceAccount, annotations)
}

// ReadAccountCredentials is ReadCredentials for a ServiceAccount that the caller has, such as one yet to be created.
func ReadAccountCredentials(
	ctx context.Context, reader client.Reader, cfg *config.Config, serviceAccount *corev1.ServiceAccount, annotations map[string]string,
) (Credentials, error) {
	if err := cfg.Err(config.KeyCredentials); err != nil {
		return Credentials{}, err
	}
	if annotation := cfg.Credentials.StorageSecretNameAnnotation; annotations[annotation] != "" {
		return readAnnotatedCredentials(ctx, reader, cfg, serviceAccount, annotation, annotations[annotation])
	}
	found, read := newCollector(cfg.Credentials), map[string]bool{}
	var skipped podneeds.SkippedError
	for _, ref := range serviceAccount.Secrets {
		if read[ref.Name] {
			continue
		}
		read[ref.Name] = true
		secret, err := requireSecret(ctx, reader, serviceAccount.Namespace, ref.Name, "the secrets of ServiceAccount "+serviceAccount.Name)
		if err == nil {
			err = found.take(secret)
		}
		switch {
		case problem.Retryable(err) != nil:
			return Credentials{}, err
		case err != nil:
			skipped.Secrets, skipped.Err = append(skipped.Secrets, ref.Name), cmp.Or(skipped.Err, err)
		}
	}
	if skipped.Err != nil {
		return found.of(serviceAccount), &skipped
	}
	return found.of(serviceAccount), nil
}

func readAnnotatedCredentials(
	ctx context.Context, reader client.Reader, cfg *config.Config, serviceAccount *corev1.ServiceAccount, annotation, name string,
) (Credentials, error) {
	secret, err := requireSecret(ctx, reader, serviceAccount.Namespace, name, "annotation "+annotation)
	if err != nil {
		return Credentials{}, err
	}
	found := newCollector(cfg.Credentials)
	if err := found.take(secret); err != nil {
		return Credentials{}, err
	}
	if kindOf(cfg.Credentials, secret) == "" {
		// The model may be public, so the download is still tried.
		err = &podneeds.SkippedError{Err: problem.New(InvalidCredentials,
			"Secret %s, which annotation %s names, has no key that a download can use; name the key HF_TOKEN for Hugging Face, "+
				"%s for S3 or %s for Google Cloud Storage, or see the storage documentation for others",
			name, annotation, cfg.Credentials.S3.SecretAccessKeyName, cfg.Credentials.GCS.CredentialFileName)}
	}
	return found.of(serviceAccount), err
}

// requireSecret returns a problem for a Secret that does not exist. Origin says what names it.
func requireSecret(ctx context.Context, reader client.Reader, namespace, name, origin string) (*corev1.Secret, error) {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	secret, err := readSecret(ctx, reader, key)
	if secret == nil && err == nil {
		return nil, problem.New(SecretNotFound, "Secret %.320s does not exist; create it, or correct %s", key, origin)
	}
	return secret, err
}

// readSecret returns nil for a Secret that does not exist.
func readSecret(ctx context.Context, reader client.Reader, key client.ObjectKey) (*corev1.Secret, error) {
	// No Secret has such a name, and a client would fail in a way that looks worth retrying.
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return nil, nil
	}
	var secret corev1.Secret
	switch err := reader.Get(ctx, key, &secret); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	return &secret, nil
}

// A collector takes each kind of credential whole from the first Secret of that kind. It keeps no Secret,
// since a ServiceAccount may list a thousand large ones.
type collector struct {
	cfg         config.Credentials
	credentials Credentials
	seen        map[secretKind]bool
}

func newCollector(cfg config.Credentials) *collector {
	return &collector{cfg: cfg, seen: map[secretKind]bool{}}
}

// take adds nothing of a malformed Secret, and reports one even if an earlier Secret has its kind.
func (c *collector) take(secret *corev1.Secret) error {
	kind := kindOf(c.cfg, secret)
	// Headers are per host, so several Secrets may bring them.
	if err := new(Credentials).add(c.cfg, kind, secret); err != nil || (c.seen[kind] && kind != httpsSecret) {
		return err
	}
	c.seen[kind] = true
	return c.credentials.add(c.cfg, kind, secret)
}

// of adds what the ServiceAccount itself gives, and returns the result.
func (c *collector) of(serviceAccount *corev1.ServiceAccount) Credentials {
	if _, hasRole := serviceAccount.Annotations["eks.amazonaws.com/role-arn"]; hasRole && !c.seen[s3Secret] {
		c.credentials.addS3Settings(c.cfg.S3, serviceAccount.Annotations, &corev1.Secret{})
	}
	return c.credentials
}

// secretKind is a kind of credential. Those that are one variable are named after it.
type secretKind string

const (
	s3Secret         secretKind = "s3"
	gcsSecret        secretKind = "gcs"
	azureSecret      secretKind = "azure"
	httpsSecret      secretKind = "https"
	hdfsSecret       secretKind = "hdfs"
	azureKeySecret   secretKind = "AZURE_STORAGE_ACCESS_KEY"
	hfSecret         secretKind = "HF_TOKEN"
	modelScopeSecret secretKind = "MODELSCOPE_API_TOKEN"
)

// kindOf returns the first kind whose marker key the Secret holds, or "".
func kindOf(cfg config.Credentials, secret *corev1.Secret) secretKind {
	for _, candidate := range []struct {
		kind    secretKind
		markers []string
	}{
		{s3Secret, []string{cfg.S3.SecretAccessKeyName, oldSecretAccessKey}},
		{gcsSecret, []string{cfg.GCS.CredentialFileName}},
		{azureSecret, []string{"AZ_CLIENT_ID", "AZURE_CLIENT_ID", "AZURE_ACCESS_TOKEN"}},
		{azureKeySecret, []string{string(azureKeySecret)}},
		{httpsSecret, []string{"https-host"}},
		{hdfsSecret, []string{"HDFS_NAMENODE"}},
		{hfSecret, []string{string(hfSecret)}},
		{modelScopeSecret, []string{string(modelScopeSecret)}},
	} {
		if firstKey(secret, candidate.markers...) != "" {
			return candidate.kind
		}
	}
	return ""
}

func (c *Credentials) add(cfg config.Credentials, kind secretKind, secret *corev1.Secret) error {
	switch kind {
	case s3Secret:
		c.refer("AWS_ACCESS_KEY_ID", secret, cfg.S3.AccessKeyIDName, oldAccessKeyID)
		c.refer("AWS_SECRET_ACCESS_KEY", secret, cfg.S3.SecretAccessKeyName, oldSecretAccessKey)
		c.addS3Settings(cfg.S3, secret.Annotations, secret)
	case gcsSecret:
		const dir = "/var/secrets/"
		c.mount("user-gcp-sa", dir, secret)
		podspec.DefaultEnv(&c.Env, literal("GOOGLE_APPLICATION_CREDENTIALS", dir+cfg.GCS.CredentialFileName))
	case azureSecret:
		for _, name := range []string{"SUBSCRIPTION_ID", "TENANT_ID", "CLIENT_ID", "CLIENT_SECRET"} {
			c.refer("AZURE_"+name, secret, "AZ_"+name, "AZURE_"+name)
		}
		for _, name := range []string{"STORAGE_ACCESS_KEY", "ACCESS_TOKEN", "ACCESS_EXPIRES_ON_SECONDS", "ACCOUNT_NAME", "SERVICE_URL"} {
			c.refer("AZURE_"+name, secret, "AZURE_"+name)
		}
	case httpsSecret:
		// The initializer looks the headers up under the host's name.
		host := strings.TrimSpace(string(secret.Data["https-host"]))
		if host == "" || len(host) > validation.DNS1123SubdomainMaxLength || len(validation.IsRelaxedEnvVarName(host)) > 0 {
			return problem.New(InvalidCredentials, "key https-host of Secret %s is not a host name; write one such as models.example.com", secret.Name)
		}
		c.refer(host+"-headers", secret, "headers")
	case hdfsSecret:
		c.mount("hdfs-secrets", "/var/secrets/kserve-hdfscreds", secret)
	case azureKeySecret, hfSecret, modelScopeSecret:
		c.refer(string(kind), secret, string(kind))
	}
	return nil
}

// refer sets a variable from the first of keys that exists. A reference to a missing key would keep the pod from starting.
func (c *Credentials) refer(name string, secret *corev1.Secret, keys ...string) {
	if key := firstKey(secret, keys...); key != "" {
		podspec.DefaultEnv(&c.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name},
			Key:                  key,
		}}})
	}
}

func (c *Credentials) mount(volume, dir string, secret *corev1.Secret) {
	c.Volumes = append(c.Volumes, corev1.Volume{
		Name:         volume,
		VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name}},
	})
	c.Mounts = append(c.Mounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
}

func firstKey(secret *corev1.Secret, keys ...string) string {
	i := slices.IndexFunc(keys, func(key string) bool { _, found := secret.Data[key]; return found })
	if i < 0 {
		return ""
	}
	return keys[i]
}
