package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/spelling"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// Service is a service of either kind. It is not decoded, so one with a broken spec can be shown too.
type Service struct {
	*unstructured.Unstructured
	Kind   *Kind
	Status *api.Status
}

// NewService wraps a stored service.
func NewService(kind *Kind, stored *unstructured.Unstructured) *Service {
	return &Service{Unstructured: stored, Kind: kind, Status: status.Of[api.Status](stored)}
}

// String is KIND/NAME.
func (s *Service) String() string { return s.Kind.Ref(s.GetName()) }

// Args are the arguments with which a command finds the service from any namespace.
func (s *Service) Args() string { return s.String() + " -n " + s.GetNamespace() }

// Condition is zero if the service has none of that type.
func (s *Service) Condition(conditionType string) api.Condition {
	return ptr.Deref(status.Find(s.Status.Conditions, conditionType), api.Condition{})
}

// Is reports whether a condition is True.
func (s *Service) Is(conditionType string) bool {
	return s.Condition(conditionType).Status == metav1.ConditionTrue
}

// Text returns the string at a dotted path, or the empty string.
func (s *Service) Text(path string) string {
	text, _, _ := unstructured.NestedString(s.Object, strings.Split(path, ".")...)
	return text
}

// ModelName is the name by which OpenAI requests select the model, if the status or the spec says.
func (s *Service) ModelName() string {
	serving := ""
	if s.Kind == LLM {
		serving = s.Status.Annotations[history.ModelKey]
	}
	return cmp.Or(serving, modelname.Read(s.Status.Annotations).Base, s.Text("spec.model.name"))
}

// ErrNotInstalled means that the cluster serves neither kind of service.
var ErrNotInstalled = errors.New("the cluster has no CRD for services of either kind; install Quartet, or choose another --context")

// ArgumentError is a mistake in how a service was named.
type ArgumentError struct{ error }

// ParseRef splits NAME or KIND/NAME, and returns the kinds that it may be of.
func ParseRef(ref string) (kinds []*Kind, name string, err error) {
	kindName, name, qualified := strings.Cut(ref, "/")
	switch kind := kindNamed(kindName); {
	case !qualified && ref != "":
		return Kinds, ref, nil
	case kind == nil || name == "" || strings.Contains(name, "/"):
		return nil, "", ArgumentError{fmt.Errorf("%q names no service; write NAME, %s or %s", ref, LLM.Ref("NAME"), Classic.Ref("NAME"))}
	default:
		return []*Kind{kind}, name, nil
	}
}

// Find returns the service that NAME or KIND/NAME stands for.
func (c *Cluster) Find(ctx context.Context, namespace, ref string) (*Service, error) {
	kinds, name, err := ParseRef(ref)
	if err != nil {
		return nil, err
	}
	var found []*Service
	var forbidden error
	for _, kind := range kinds {
		stored := watch.Unstructured(kind.GroupVersionKind)
		switch err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, stored); {
		case err == nil:
			found = append(found, NewService(kind, stored))
		case apierrors.IsForbidden(err):
			forbidden = err
		case !Absent(err):
			return nil, err
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, ArgumentError{fmt.Errorf("namespace %s has a service of each kind named %s; write %s or %s", namespace, name, found[0], found[1])}
	case forbidden != nil:
		return nil, forbidden
	}
	return nil, c.notFound(ctx, namespace, ref, name)
}

func (c *Cluster) notFound(ctx context.Context, namespace, ref, name string) error {
	others, err := c.Services(ctx, client.InNamespace(namespace))
	if errors.Is(err, ErrNotInstalled) {
		return err
	}
	for _, other := range others {
		if spelling.Nearest(name, []string{other.GetName()}) != "" {
			return fmt.Errorf("namespace %s has no service %s; did you mean %s?", namespace, ref, other)
		}
	}
	return fmt.Errorf("namespace %s has no service %s; kubectl quartet status -A lists those of all namespaces", namespace, ref)
}

// Absent reports whether an error says that an object, or its whole kind, does not exist.
func Absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// Services lists both kinds, by namespace and name. A user may be allowed to read only one.
func (c *Cluster) Services(ctx context.Context, opts ...client.ListOption) ([]*Service, error) {
	var all []*Service
	listed, failure := false, ErrNotInstalled
	for _, kind := range Kinds {
		list := watch.UnstructuredList(kind.GroupVersionKind)
		switch err := c.List(ctx, list, opts...); {
		case err == nil:
			listed = true
		case apierrors.IsForbidden(err):
			failure = err
		case !Absent(err):
			return nil, err
		}
		for i := range list.Items {
			all = append(all, NewService(kind, &list.Items[i]))
		}
	}
	if !listed {
		return nil, failure
	}
	slices.SortStableFunc(all, func(a, b *Service) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all, nil
}

// Reread returns the service as it is now.
func (c *Cluster) Reread(ctx context.Context, s *Service) (*Service, error) {
	stored := watch.Unstructured(s.Kind.GroupVersionKind)
	if err := c.Get(ctx, client.ObjectKeyFromObject(s), stored); err != nil {
		return nil, err
	}
	return NewService(s.Kind, stored), nil
}

// Annotate sets one annotation of a service, or removes it if the value is nil.
func (c *Cluster) Annotate(ctx context.Context, s *Service, key string, value *string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]*string{key: value}}})
	if err != nil {
		return err
	}
	if err := c.Patch(ctx, s.Unstructured, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("annotate %s: %w", s, err)
	}
	return nil
}
