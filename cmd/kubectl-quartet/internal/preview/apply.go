package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/crds"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/files"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/manifest"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Rejected is the reason of a blocker for an object that the API server would not accept.
const Rejected = "Rejected"

// otherInputs are the kinds beside Quartet's own that the controllers read and that people apply.
var otherInputs = []schema.GroupKind{
	{Kind: "ConfigMap"}, {Kind: "Secret"}, {Kind: "ServiceAccount"},
	{Group: "gateway.networking.k8s.io", Kind: "Gateway"}, {Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"},
	{Group: llm.PoolGroupV1, Kind: "InferencePool"},
}

// Edit is what applying some files would store.
type Edit struct {
	// Objects are those that the controllers read.
	Objects  []*unstructured.Unstructured
	Blockers []dryrun.Blocker
	// Installation is set if the files hold Quartet's own controllers, as a rendered chart does.
	Installation *cluster.Installation
}

// Apply has the API server apply the files as a dry run.
func Apply(ctx context.Context, c *cluster.Cluster, inputs []*files.File) (*Edit, error) {
	edit, seen := &Edit{}, map[string]manifest.Object{}
	var deployments []appsv1.Deployment
	for _, file := range inputs {
		if file.Err != nil {
			return nil, file.Err
		}
		for _, obj := range file.All {
			kind := obj.GroupVersionKind().GroupKind()
			var d appsv1.Deployment
			if kind == cluster.DeploymentKind.GroupKind() && runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &d) == nil {
				deployments = append(deployments, d)
			}
			if ours := kind.Group == api.Group && slices.Contains(crds.Kinds(), kind.Kind); !ours && !slices.Contains(otherInputs, kind) {
				continue
			}
			id := kind.String() + " " + client.ObjectKeyFromObject(obj).String()
			if first, twice := seen[id]; twice {
				return nil, obj.Wrap(fmt.Errorf("also defined in %s:%d; give only one of them", first.File, first.Line))
			}
			seen[id] = obj
			if err := edit.add(ctx, c, file, obj); err != nil {
				return nil, obj.Wrap(err)
			}
		}
	}
	for _, installation := range cluster.Installations(deployments) {
		edit.Installation = &installation
	}
	if len(seen) == 0 && edit.Installation == nil {
		return nil, errors.New("the input has no service, and nothing that a service reads; check each kind and apiVersion")
	}
	return edit, nil
}

func (e *Edit) add(ctx context.Context, c *cluster.Cluster, file *files.File, obj manifest.Object) error {
	stored, err := dryRun(ctx, c, obj.DeepCopy())
	if err == nil {
		// A dry run returns the live object's version, by which the controllers would take the edit for that object.
		stored.SetResourceVersion("1")
		e.Objects = append(e.Objects, stored)
	}
	if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		return err
	}
	// The server's own message for an unknown field quotes the whole object, so the CRDs are asked first.
	var violations []crds.Violation
	if obj.GroupVersionKind().Group == api.Group {
		if version, err := crds.Compile(obj.GroupVersionKind()); err == nil {
			violations = version.Admit(ctx, obj.DeepCopy())
		}
	}
	at := file.Locate(obj)
	if len(violations) == 0 {
		violations = []crds.Violation{{Field: at.Mention(err.Error()).Field, Message: err.Error()}}
	}
	for _, v := range violations {
		message := fmt.Sprintf("%s:%d: %s/%s: %s", file.Name, at.Field(v.Field).Line, obj.GetKind(), obj.GetName(), v.Message)
		e.Blockers = append(e.Blockers, dryrun.Blocker{Reason: Rejected, Message: message})
	}
	return nil
}

// dryRun applies an object in the way that its present owner would.
func dryRun(ctx context.Context, c *cluster.Cluster, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	// A file that was exported with kubectl get has these.
	for _, name := range []string{"resourceVersion", "uid", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", name)
	}
	delete(obj.Object, "status")
	strict, live := client.FieldValidation(metav1.FieldValidationStrict), watch.Unstructured(obj.GroupVersionKind())
	if err := c.Get(ctx, client.ObjectKeyFromObject(obj), live); apierrors.IsNotFound(err) {
		err := c.Create(ctx, obj, client.DryRunAll, strict)
		if apierrors.IsNotFound(err) {
			// Its namespace does not exist yet, and may be among the files.
			obj.SetUID(uuid.NewUUID())
			obj.SetGeneration(1)
			err = nil
		}
		return obj, err
	} else if err != nil {
		return nil, err
	}
	wanted, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	last := []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	if manager := applier(live); manager != "" && len(last) == 0 {
		return live, c.Patch(ctx, live, client.RawPatch(types.ApplyPatchType, wanted), client.DryRunAll, client.ForceOwnership, client.FieldOwner(manager), strict)
	}
	patch, err := threeWayPatch(last, wanted, live)
	if err != nil {
		return nil, err
	}
	return live, c.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch), client.DryRunAll, strict)
}

// applier names the last manager that wrote the object by server-side apply, if any did.
func applier(live *unstructured.Unstructured) (manager string) {
	for _, entry := range live.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			manager = entry.Manager
		}
	}
	return manager
}

// threeWayPatch is what client-side apply sends. With no record of what was last applied, as under
// Helm 3, the whole spec or data counts as that, so a field that the file lacks is seen to go.
func threeWayPatch(last, wanted []byte, live *unstructured.Unstructured) ([]byte, error) {
	current, err := live.MarshalJSON()
	if err == nil && len(last) == 0 {
		content := map[string]any{}
		for _, name := range []string{"spec", "data"} {
			if value, ok := live.Object[name]; ok {
				content[name] = value
			}
		}
		last, err = json.Marshal(content)
	}
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch(last, wanted, current)
}
