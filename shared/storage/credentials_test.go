package storage_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

// secret takes its data, and any annotations, as YAML pairs.
func secret(name, data string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, annotations: {%s}}, stringData: {%s}}",
		name, strings.Join(annotations, ", "), data)
}

// readCredentials resolves an account that lists all of secrets.
func readCredentials(t *testing.T, secrets ...string) storage.Credentials {
	t.Helper()
	reader := cluster(t, secrets...)
	var list corev1.SecretList
	if err := reader.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	account := &corev1.ServiceAccount{}
	account.Namespace = "team"
	for _, s := range list.Items {
		account.Secrets = append(account.Secrets, corev1.ObjectReference{Name: s.Name})
	}
	credentials, err := storage.ReadAccountCredentials(t.Context(), reader, settings(""), account, nil)
	if err != nil {
		t.Fatal(err)
	}
	return credentials
}

func TestEachKindOfSecret(t *testing.T) {
	const (
		key, keyRef = "AWS_SECRET_ACCESS_KEY: k", "AWS_SECRET_ACCESS_KEY<a/AWS_SECRET_ACCESS_KEY"
		s3          = "serving.kserve.io/s3-"
	)
	for name, tc := range map[string]struct{ secrets, want []string }{
		"S3 with annotations": {
			[]string{secret("a", key+", AWS_ACCESS_KEY_ID: i", s3+"endpoint: 'h:9000'", s3+"usehttps: '0'", s3+"region: $(X)")},
			[]string{
				"AWS_ACCESS_KEY_ID<a/AWS_ACCESS_KEY_ID", keyRef,
				"S3_USE_HTTPS=0", "S3_ENDPOINT=h:9000", "AWS_ENDPOINT_URL=http://h:9000", "AWS_DEFAULT_REGION=$$(X)",
			},
		},
		"an endpoint's scheme wins": {
			[]string{secret("a", key, s3+"endpoint: 'https://h'", s3+"usehttps: '0'")},
			[]string{keyRef, "S3_USE_HTTPS=1", "S3_ENDPOINT=h", "AWS_ENDPOINT_URL=https://h"},
		},
		"S3 settings in data are referred to": {
			[]string{secret("a", key+", S3_ENDPOINT: h, S3_USE_HTTPS: '0', AWS_DEFAULT_REGION: r")},
			[]string{
				keyRef, "S3_USE_HTTPS<a/S3_USE_HTTPS", "S3_ENDPOINT<a/S3_ENDPOINT",
				"AWS_ENDPOINT_URL=http://$(S3_ENDPOINT)", "AWS_DEFAULT_REGION<a/AWS_DEFAULT_REGION",
			},
		},
		"a URL in data is referred to": {
			[]string{secret("a", key+", S3_ENDPOINT: 'http://h'")},
			[]string{keyRef, "S3_USE_HTTPS=0", "AWS_ENDPOINT_URL<a/S3_ENDPOINT"},
		},
		"two S3 Secrets are not mixed": {[]string{secret("a", key), secret("b", key, s3+"endpoint: h")}, []string{keyRef}},
		"the old S3 keys": {
			[]string{secret("a", "awsAccessKeyID: i, awsSecretAccessKey: k")},
			[]string{"AWS_ACCESS_KEY_ID<a/awsAccessKeyID", "AWS_SECRET_ACCESS_KEY<a/awsSecretAccessKey"},
		},
		"only the first kind counts": {[]string{secret("a", key+", HF_TOKEN: t")}, []string{keyRef}},
		"Azure refers only to keys that exist": {
			[]string{secret("a", "AZ_CLIENT_ID: i, AZURE_CLIENT_ID: j, AZURE_ACCOUNT_NAME: z")},
			[]string{"AZURE_CLIENT_ID<a/AZ_CLIENT_ID", "AZURE_ACCOUNT_NAME<a/AZURE_ACCOUNT_NAME"},
		},
		"headers for two hosts": {
			[]string{secret("a", "https-host: a.io, headers: x"), secret("b", "https-host: b.io, headers: z")},
			[]string{"a.io-headers<a/headers", "b.io-headers<b/headers"},
		},
		"tokens, beside an unrelated Secret": {
			[]string{secret("a", "ca.crt: x"), secret("b", "HF_TOKEN: t"), secret("c", "MODELSCOPE_API_TOKEN: t"), secret("d", "AZURE_STORAGE_ACCESS_KEY: k")},
			[]string{"HF_TOKEN<b/HF_TOKEN", "MODELSCOPE_API_TOKEN<c/MODELSCOPE_API_TOKEN", "AZURE_STORAGE_ACCESS_KEY<d/AZURE_STORAGE_ACCESS_KEY"},
		},
		"files": {
			[]string{secret("a", "gcloud-application-credentials.json: x"), secret("b", "HDFS_NAMENODE: x")},
			[]string{
				"GOOGLE_APPLICATION_CREDENTIALS=/var/secrets/gcloud-application-credentials.json", "user-gcp-sa = secret a", "hdfs-secrets = secret b",
				"main: /var/secrets/ ro user-gcp-sa", "main: /var/secrets/kserve-hdfscreds ro hdfs-secrets",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podOf(t, "")
			readCredentials(t, tc.secrets...).AddTo(pod, &pod.Containers[0])
			if diff := cmp.Diff(tc.want, append(envLines(pod.Containers[0].Env), layout(pod)...)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWhereCredentialsComeFrom(t *testing.T) {
	reader := cluster(t, secret("listed", "HF_TOKEN: t"), secret("named", "HF_TOKEN: t"),
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}, secrets: [{name: listed}]}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: stale}, secrets: [{name: gone}]}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: role, annotations: {eks.amazonaws.com/role-arn: x, serving.kserve.io/s3-region: own}}}")
	cfg := config.Parse(map[string]string{config.KeyCredentials: `{"s3": {"s3Region": "shared", "s3VerifySSL": "0"}}`}, "system")
	for name, tc := range map[string]struct{ account, annotation, reason, want string }{
		"the account's Secrets":         {account: "reader", want: "HF_TOKEN<listed/HF_TOKEN"},
		"the annotation's alone":        {account: "stale", annotation: "named", want: "HF_TOKEN<named/HF_TOKEN"},
		"the annotation and no default": {annotation: "named", want: "HF_TOKEN<named/HF_TOKEN"},
		"an IAM role":                   {account: "role", want: "S3_VERIFY_SSL=0 AWS_DEFAULT_REGION=own"},
		"a missing account":             {account: "gone", reason: storage.ServiceAccountNotFound, want: "team/gone"},
		"a missing listed Secret":       {account: "stale", reason: storage.SecretNotFound, want: "ServiceAccount stale"},
		"an impossible Secret":          {annotation: "a/b", reason: storage.SecretNotFound, want: "annotation serving.kserve.io/storageSecretName"},
	} {
		t.Run(name, func(t *testing.T) {
			annotations := map[string]string{"serving.kserve.io/storageSecretName": tc.annotation}
			got, err := storage.ReadCredentials(t.Context(), reader, cfg, "team", tc.account, annotations)
			if tc.reason != "" {
				wantProblem(t, err, tc.reason, tc.want)
			} else if env := strings.Join(envLines(got.Env), " "); err != nil || env != tc.want {
				t.Errorf("got %q, %v", env, err)
			}
		})
	}
}

type unreachable struct{ client.Reader }

func (unreachable) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return errors.New("timeout")
}

// largeSecrets gives a Secret of 1 MiB for any name, and notes how many of them are ever in memory at once.
type largeSecrets struct {
	client.Reader
	given []weak.Pointer[byte]
	most  int
}

func (r *largeSecrets) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	runtime.GC()
	alive := slices.DeleteFunc(slices.Clone(r.given), func(p weak.Pointer[byte]) bool { return p.Value() == nil })
	data := make([]byte, 1<<20)
	r.given, r.most = append(r.given, weak.Make(&data[0])), max(r.most, len(alive))
	obj.(*corev1.Secret).Data = map[string][]byte{"HF_TOKEN": data}
	return nil
}

func TestAnAccountsSecretsAreReadOnceEachAndNotKept(t *testing.T) {
	account, reader := &corev1.ServiceAccount{}, &largeSecrets{}
	for i := range 20 {
		account.Secrets = append(account.Secrets, corev1.ObjectReference{Name: fmt.Sprint("s", i%10)})
	}
	_, err := storage.ReadAccountCredentials(t.Context(), reader, settings(""), account, nil)
	if err != nil || len(reader.given) != 10 || reader.most > 1 {
		t.Errorf("got %v after %d reads, with up to %d earlier Secrets in memory", err, len(reader.given), reader.most)
	}
}

func TestAnUnreadableAccountIsRetried(t *testing.T) {
	if _, err := storage.ReadCredentials(t.Context(), unreachable{}, settings(""), "team", "", nil); problem.Retryable(err) == nil {
		t.Errorf("got %v", err)
	}
}

func TestStorageSpec(t *testing.T) {
	reader := cluster(t, secret("storage-config", `
  default: '{"type": "webhdfs"}', broken: '{"secret_access_key": hunter2}',
  default_s3: '{"bucket": "b", "cabundle_configmap": "ca", "secret_access_key": "hunter2"}'`))
	type parameters = map[string]string
	for name, tc := range map[string]struct {
		spec                    storage.Spec
		namespace, reason, want string
	}{
		"the default entry": {spec: storage.Spec{Path: "/m"}, want: "webhdfs://m STORAGE_CONFIG<storage-config/default"},
		"no path":           {want: " STORAGE_CONFIG<storage-config/default"},
		"a type's entry keeps its bucket and bundle": {
			spec: storage.Spec{Path: "m", Parameters: parameters{"type": "s3"}},
			want: `s3://b/m STORAGE_CONFIG<storage-config/default_s3 STORAGE_OVERRIDE_CONFIG={"type":"s3"} AWS_CA_BUNDLE_CONFIGMAP=ca`,
		},
		"parameters need no Secret": {
			spec: storage.Spec{Path: "m", Parameters: parameters{"type": "s3", "bucket": "p"}}, namespace: "-empty",
			want: `s3://p/m STORAGE_OVERRIDE_CONFIG={"bucket":"p","type":"s3"}`,
		},
		"a key needs the Secret": {spec: storage.Spec{Key: "k"}, namespace: "-empty", reason: storage.SecretNotFound, want: "storage-config"},
		"a key needs its entry":  {spec: storage.Spec{Key: "k"}, reason: storage.InvalidCredentials, want: `no entry "k"`},
		"a broken entry":         {spec: storage.Spec{Key: "broken"}, reason: storage.InvalidCredentials, want: "not a JSON object"},
		"no type":                {spec: storage.Spec{Key: "default_s3"}, reason: problem.InvalidSpec, want: "needs a type"},
		"no bucket": {
			spec:   storage.Spec{Path: "m", Key: "default", Parameters: parameters{"type": "s3"}},
			reason: problem.InvalidSpec, want: "needs a bucket",
		},
	} {
		t.Run(name, func(t *testing.T) {
			uri, credentials, err := storage.ReadSpec(t.Context(), reader, settings(""), "team"+tc.namespace, nil, tc.spec)
			if strings.Contains(fmt.Sprint(uri, credentials, err), "hunter2") {
				t.Error("the Secret's value got out")
			}
			if tc.reason != "" {
				wantProblem(t, err, tc.reason, tc.want)
			} else if got := uri + " " + strings.Join(envLines(credentials.Env), " "); err != nil || got != tc.want {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
