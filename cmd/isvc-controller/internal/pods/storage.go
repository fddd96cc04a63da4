package pods

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

// Storage is where a component's files come from, and the credentials for that.
type Storage struct {
	Request storage.Request
	// Logs are the credentials of the store that the agent writes to.
	Logs storage.Credentials
	// Skipped is the problem with a Secret that the pods may not need. It may be nil.
	Skipped *problem.Problem
}

// origin is a component's single URI and its storage field, wherever its type keeps them.
type origin struct {
	uri, uriField string
	spec          *v1beta1.ModelStorageSpec
	specPath      *field.Path
}

func originOf(c *isvc.Component) origin {
	switch {
	case c.Model != nil:
		return origin{ptr.Deref(c.Model.StorageURI, ""), c.ModelPath.Child("storageUri").String(), c.Model.Storage, c.ModelPath.Child("storage")}
	case c.ART != nil:
		return origin{c.ART.StorageURI, c.Path.Child("art", "storageUri").String(), c.ART.Storage, c.Path.Child("art", "storage")}
	}
	if env := podspec.Env(c.Pod.Containers[0].Env, "STORAGE_URI"); env != nil {
		return origin{uri: env.Value, uriField: "the env STORAGE_URI in " + c.Path.Child("containers").String()}
	}
	return origin{}
}

// ReadStorage resolves a component's sources, and reads only the credentials that its pods will use.
// It needs no Input.Storage or Input.PredictorHost. Live are the pods that the component runs.
func ReadStorage(ctx context.Context, reader client.Reader, in Input, live ...*corev1.PodSpec) (Storage, error) {
	c, namespace, annotations := in.Component, in.Service.Namespace, in.Annotations()
	s := Storage{Request: storage.Request{
		Dialect: storage.Classic, Config: in.Config, Namespace: namespace, Annotations: annotations, ContainerName: c.StorageContainer,
	}}
	request, from := &s.Request, originOf(c)
	err := from.check(c)
	if err == nil && from.spec != nil {
		var uri string
		uri, request.Credentials, err = storage.ReadSpec(ctx, reader, in.Config, namespace, annotations, storage.Spec{
			Path: ptr.Deref(from.spec.Path, ""), Key: ptr.Deref(from.spec.Key, ""), Parameters: from.spec.Parameters, Field: from.specPath.String(),
		})
		if uri != "" {
			from.uri, from.uriField = uri, from.specPath.Child("path").String()
		}
	}
	if err != nil {
		return s, err
	}
	from.addSources(request, c)

	downloads := request.NeedsDownload(&c.Pod)
	if downloads {
		if request.Containers, err = storage.ReadContainers(ctx, reader); err != nil {
			return s, err
		}
	}
	var serviceAccountErr error
	switch serviceAccount := cmp.Or(c.Pod.ServiceAccountName, c.Pod.DeprecatedServiceAccount); {
	case from.spec == nil && (downloads || c.HasAgent()):
		if request.Credentials, serviceAccountErr = storage.ReadCredentials(ctx, reader, in.Config, namespace, serviceAccount, annotations); podneeds.Blocks(serviceAccountErr, live...) {
			return s, serviceAccountErr
		}
	case serviceAccount != "" && len(live) > 0:
		// The template does not depend on it, so files that lack it can still be rendered.
		if _, err := podneeds.ServiceAccount(ctx, reader, namespace, c.Path.String(), serviceAccount); err != nil {
			return s, err
		}
	}
	if store := in.logStore(); store != nil {
		if s.Logs, err = storage.ReadCredentials(ctx, reader, in.Config, namespace, cmp.Or(store.ServiceAccountName, "logger-sa"), nil); podneeds.Blocks(err, live...) {
			return s, err
		}
	}
	s.Skipped = problem.From(cmp.Or(serviceAccountErr, err))
	return s, nil
}

func (o origin) check(c *isvc.Component) error {
	byPath := o.spec != nil && ptr.Deref(o.spec.Path, "") != ""
	switch {
	case byPath && o.uri != "":
		return isvc.Invalid(o.specPath.Child("path"), "and %s both say where the model is; keep one", o.uriField)
	case len(c.StorageURIs) > 0 && (byPath || o.uri != ""):
		return isvc.Invalid(c.Path.Child("storageUris"), "is set together with a single URI or storage.path; move that into the list")
	case confidential(c) != nil && o.uri == "":
		return isvc.Invalid(c.ModelPath.Child("confidential"), "is enabled without a storageUri; set one")
	}
	return nil
}

func (o origin) addSources(request *storage.Request, c *isvc.Component) {
	if o.uri != "" {
		request.Sources = []storage.Source{{URI: o.uri, Field: o.uriField}}
	}
	for i, entry := range c.StorageURIs {
		request.Sources = append(request.Sources, storage.Source{URI: entry.URI, Path: entry.MountPath, Field: c.Path.Child("storageUris").Index(i).String()})
	}
	request.Listed, request.Confidential = len(c.StorageURIs) > 0, confidential(c)
}

func confidential(c *isvc.Component) *storage.Confidential {
	if c.Model == nil || c.Model.Confidential == nil || !c.Model.Confidential.Enabled {
		return nil
	}
	return &storage.Confidential{ResourceID: ptr.Deref(c.Model.Confidential.ResourceID, "")}
}

func (in Input) ignoredStorage() (notes []string) {
	c, request := in.Component, in.Storage.Request
	if request.NeedsDownload(&c.Pod) {
		return nil
	}
	if request.Confidential != nil {
		notes = append(notes, c.ModelPath.Child("confidential").String()+" applies to downloads, and this model is not downloaded")
	}
	if request.ContainerName != "" {
		notes = append(notes, c.Path.Child("storageContainerName").String()+" applies to downloads, and this model is not downloaded")
	}
	return notes
}

// WantsPuller reports whether KServe would load this predictor's models from TrainedModels.
func (in Input) WantsPuller() bool {
	c := in.Component
	if c.Type != v1beta1.PredictorComponent {
		return false
	}
	if len(c.Pod.Containers) > 0 {
		env := podspec.Env(c.Pod.Containers[0].Env, "MULTI_MODEL_SERVER")
		return env != nil && strings.EqualFold(env.Value, "true")
	}
	return len(in.Storage.Request.Sources) == 0 && c.Model.Storage == nil && c.Model.ModelFormat.Name != "huggingface"
}
