package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Spec is the field storage of an InferenceService's component.
type Spec struct {
	Path       string
	Key        string
	Parameters map[string]string
	// Field is its place in the service, for messages: "spec.predictor.model.storage".
	Field string
}

// ReadSpec resolves spec against the storage Secret, and takes the place of ReadCredentials. The URI is empty if
// spec has no Path: the credentials then serve the component's own URIs.
func ReadSpec(
	ctx context.Context, reader client.Reader, cfg *config.Config, namespace string, annotations map[string]string, spec Spec,
) (uri string, credentials Credentials, err error) {
	if err := cfg.Err(config.KeyCredentials); err != nil {
		return "", Credentials{}, err
	}
	name := cmp.Or(annotations[cfg.Credentials.StorageSecretNameAnnotation], cfg.Credentials.StorageSpecSecretName)
	key := client.ObjectKey{Namespace: namespace, Name: name}
	secret, err := readSecret(ctx, reader, key)
	if err != nil {
		return "", Credentials{}, err
	}
	if secret == nil {
		if spec.Key != "" {
			return "", Credentials{}, problem.New(SecretNotFound, "Secret %.320s does not exist; create it with the entry that %s.key names", key, spec.Field)
		}
		secret = &corev1.Secret{}
		secret.Name = name
	}
	return spec.resolve(secret)
}

func (s Spec) resolve(secret *corev1.Secret) (string, Credentials, error) {
	key := cmp.Or(s.Key, strings.TrimSuffix("default_"+s.Parameters["type"], "_"))
	settings := map[string]string{}
	switch entry, found := secret.Data[key]; {
	case !found && s.Key != "":
		return "", Credentials{}, problem.New(InvalidCredentials, "%s.key: Secret %s has no entry %q; add it, or correct the key", s.Field, secret.Name, key)
	// The decoder's own message could quote the entry.
	case found && (json.Unmarshal(entry, &settings) != nil || settings == nil):
		return "", Credentials{}, problem.New(InvalidCredentials, "entry %q of Secret %s is not a JSON object of strings; correct it", key, secret.Name)
	}
	maps.Copy(settings, s.Parameters)

	missing := func(what string) error {
		return problem.New(problem.InvalidSpec, "%s needs %s; set it in its parameters, or in entry %q of Secret %s", s.Field, what, key, secret.Name)
	}
	var uri string
	switch kind, path := settings["type"], strings.TrimPrefix(s.Path, "/"); {
	case kind != SchemeS3 && kind != "hdfs" && kind != "webhdfs":
		return "", Credentials{}, missing("a type of s3, hdfs or webhdfs")
	case s.Path == "":
	case kind != SchemeS3:
		uri = kind + "://" + path
	case settings["bucket"] == "":
		return "", Credentials{}, missing("a bucket")
	default:
		uri = "s3://" + settings["bucket"] + "/" + path
	}

	c := Credentials{CABundleConfigMap: settings["cabundle_configmap"]}
	// Without a ConfigMap it may name a file of the image, which a mount would hide.
	if file := settings["ca_bundle"]; c.CABundleConfigMap != "" && strings.HasPrefix(file, "/") {
		c.CABundleFile = file
	}
	c.refer("STORAGE_CONFIG", secret, key)
	if len(s.Parameters) > 0 {
		parameters, _ := json.Marshal(s.Parameters) // Strings always encode.
		c.Env = append(c.Env, literal("STORAGE_OVERRIDE_CONFIG", string(parameters)))
	}
	c.set(envCABundleConfigMap, secret, setting{value: c.CABundleConfigMap})
	return uri, c, nil
}
